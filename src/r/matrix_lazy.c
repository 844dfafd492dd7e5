/* Lazy matrices. Such a handle has no address yet, and protects a recipe: a list of a header and
 * the operands, which are handles or numbers. Computing it sets the address and drops the recipe,
 * so every copy of the R object gains. This is C because R would take longer to walk an
 * expression than a GPU takes to compute it. */
#include <string.h>

#include "linalg/storage.h"
#include "matrix/expression.h"
#include "matrix/select.h"
#include "matrix/sparse.h"
#include "r/matrix_handle.h"

enum { OPERATION, ROWS, COLUMNS, STEPS, WAS_USED, HEADER_LENGTH };
enum { TRANSPOSE = CLB_LEAF_ACROSS + 1, DENSIFY, OPERATION_COUNT };

/* A loop that updates a matrix and looks at it each turn would build an ever longer kernel. So an
 * expression of more steps than this, which was already run once, is stored when it is built on. */
enum { STEPS_TO_REPEAT = 12 };

#define SYMBOL_OF(name, symbol, value) symbol,
static const char *const symbols[OPERATION_COUNT] = {
    CLB_OPERATIONS(SYMBOL_OF)[CLB_LEAF_SCALAR] = "",
    [CLB_LEAF_MATRIX] = "",
    [CLB_LEAF_RECYCLED] = "recycle",
    [CLB_LEAF_ACROSS] = "across",
    [TRANSPOSE] = "t",
    [DENSIFY] = "densify"};

static bool is_lazy(SEXP node) {
  return TYPEOF(node) == EXTPTRSXP && TYPEOF(R_ExternalPtrProtected(node)) == VECSXP;
}

static int *header(SEXP node) { return INTEGER(VECTOR_ELT(R_ExternalPtrProtected(node), 0)); }
static size_t arity(SEXP node) { return (size_t)XLENGTH(R_ExternalPtrProtected(node)) - 1; }

static SEXP operand(SEXP node, size_t k) {
  return VECTOR_ELT(R_ExternalPtrProtected(node), (R_xlen_t)k + 1);
}

/* An expression, and the node that each of its steps came from. */
typedef struct {
  clb_expression expression;
  SEXP nodes[CLB_MAX_STEPS];
} lazy_plan;

enum { NO_ROOM = CLB_MAX_STEPS };

static const clb_matrix *force(SEXP node);

static size_t add_step(lazy_plan *to, SEXP node, clb_step step) {
  clb_expression *expression = &to->expression;
  if (expression->step_count == CLB_MAX_STEPS) return NO_ROOM;
  to->nodes[expression->step_count] = node;
  expression->steps[expression->step_count] = step;
  return expression->step_count++;
}

static size_t add_input(lazy_plan *to, SEXP node, const clb_matrix *input, clb_operation kind) {
  clb_expression *expression = &to->expression;
  if (expression->input_count == CLB_MAX_INPUTS) return NO_ROOM;
  if (kind == CLB_LEAF_RECYCLED &&
      clb_matrix_count(input) == expression->rows * expression->columns) {
    kind = CLB_LEAF_MATRIX;
  }
  expression->inputs[expression->input_count] = input;
  return add_step(to, node, (clb_step){kind, {expression->input_count++}});
}

/* The step that gives the node's value, or NO_ROOM. */
static size_t visit(lazy_plan *to, SEXP node) {
  clb_expression *expression = &to->expression;
  if (TYPEOF(node) !=
      EXTPTRSXP) { /* equal numbers stay apart, or the kernel would depend on them */
    if (expression->scalar_count == CLB_MAX_SCALARS) return NO_ROOM;
    expression->scalars[expression->scalar_count] = Rf_asReal(node);
    return add_step(to, node, (clb_step){CLB_LEAF_SCALAR, {expression->scalar_count++}});
  }
  for (size_t s = 0; s < expression->step_count; s++) {
    if (to->nodes[s] == node) return s;
  }
  if (!is_lazy(node) || header(node)[OPERATION] >= TRANSPOSE) {
    return add_input(to, node, force(node), CLB_LEAF_MATRIX);
  }
  clb_step step = {(clb_operation)header(node)[OPERATION], {0}};
  if (step.operation > CLB_LEAF_SCALAR) {
    return add_input(to, node, force(operand(node, 0)), step.operation);
  }
  for (size_t k = 0; k < 3; k++) {
    step.operands[k] = k < arity(node) ? visit(to, operand(node, k)) : step.operands[0];
    if (step.operands[k] == NO_ROOM) return NO_ROOM;
  }
  return add_step(to, node, step);
}

static SEXP longest_operand(SEXP node) {
  SEXP longest = R_NilValue;
  for (size_t k = 0; k < arity(node); k++) {
    SEXP next = operand(node, k);
    if (is_lazy(next) && (!is_lazy(longest) || header(next)[STEPS] > header(longest)[STEPS])) {
      longest = next;
    }
  }
  return longest;
}

/* Computes operands until the rest fits one kernel, as three computed ones always do. */
static void make_plan(SEXP node, lazy_plan *out) {
  clb_expression *expression = &out->expression;
  expression->rows = is_lazy(node) ? (size_t)header(node)[ROWS] : force(node)->rows;
  expression->columns = is_lazy(node) ? (size_t)header(node)[COLUMNS] : force(node)->columns;
  expression->long_indexes = false;
  for (;;) {
    expression->step_count = expression->input_count = expression->scalar_count = 0;
    if (visit(out, node) != NO_ROOM) return;
    force(longest_operand(node));
  }
}

static void mark_used(const lazy_plan *used) {
  for (size_t s = 0; s < used->expression.step_count; s++) {
    if (is_lazy(used->nodes[s])) header(used->nodes[s])[WAS_USED] = true;
  }
}

static clb_status compute(SEXP node, clb_matrix **out, clb_error *err) {
  if (header(node)[OPERATION] == TRANSPOSE) {
    return clb_matrix_transpose(force(operand(node, 0)), out, err);
  }
  if (header(node)[OPERATION] == DENSIFY) {
    return clb_sparse_to_dense(handle_target(operand(node, 0), SPARSE_TAG), out, err);
  }
  lazy_plan work;
  make_plan(node, &work);
  mark_used(&work);
  return clb_expression_store(&work.expression, out, err);
}

static const clb_matrix *force(SEXP node) {
  if (is_lazy(node)) {
    prepare_matrix_handle(node);
    clb_matrix *matrix = NULL;
    clb_error err;
    const clb_status status = compute(node, &matrix, &err);
    finish_matrix_handle(node, matrix, status, &err);
    R_SetExternalPtrProtected(node, R_NilValue);
  }
  return matrix_from_handle(node);
}

SEXP ffi_matrix_force(SEXP node) {
  force(node);
  return node;
}

static int find_operation(const char *symbol) {
  for (int operation = 0; operation < OPERATION_COUNT; operation++) {
    if (strcmp(symbols[operation], symbol) == 0) return operation;
  }
  raise_bad_input("Device matrices have no `%s`. Use it on `as.matrix(x)`.", symbol);
}

/* Planning a new node at once keeps the depth, and the matrices that it holds on to, bounded. */
static void settle(SEXP node) {
  for (size_t k = 0; k < arity(node); k++) {
    SEXP part = operand(node, k);
    if (is_lazy(part) && header(part)[WAS_USED] && header(part)[STEPS] > STEPS_TO_REPEAT)
      force(part);
  }
  lazy_plan work;
  make_plan(node, &work);
  header(node)[STEPS] = (int)work.expression.step_count;
}

SEXP ffi_matrix_lazy(SEXP symbol, SEXP dim, SEXP operands) {
  const int operation = find_operation(CHAR(STRING_ELT(symbol, 0)));
  SEXP recipe = PROTECT(Rf_allocVector(VECSXP, XLENGTH(operands) + 1));
  SET_VECTOR_ELT(recipe, 0, Rf_allocVector(INTSXP, HEADER_LENGTH));
  for (R_xlen_t k = 0; k < XLENGTH(operands); k++) {
    SET_VECTOR_ELT(recipe, k + 1, VECTOR_ELT(operands, k));
  }
  SEXP node = PROTECT(R_MakeExternalPtr(NULL, Rf_install(MATRIX_TAG), recipe));
  const int fields[HEADER_LENGTH] = {operation, INTEGER_RO(dim)[0], INTEGER_RO(dim)[1], 1, false};
  memcpy(header(node), fields, sizeof fields);
  if (operation < TRANSPOSE) settle(node);
  UNPROTECT(2);
  return node;
}

/* The node of which this is the lazy transpose, or NULL. */
SEXP ffi_matrix_untransposed(SEXP node) {
  return is_lazy(node) && header(node)[OPERATION] == TRANSPOSE ? operand(node, 0) : R_NilValue;
}

SEXP ffi_matrix_reduce(SEXP node, SEXP kind, SEXP margin, SEXP skip_missing) {
  clb_matrix_summary summary = {(clb_matrix_reduction)Rf_asInteger(kind),
                                (clb_margin)Rf_asInteger(margin),
                                Rf_asLogical(skip_missing) == TRUE};
  if (!Rf_isNull(ffi_matrix_untransposed(node))) {
    static const clb_margin flipped[] = {CLB_WHOLE, CLB_BY_COLUMN, CLB_BY_ROW};
    summary.margin = flipped[summary.margin];
    node = operand(node, 0);
  }
  lazy_plan work;
  make_plan(node, &work);
  mark_used(&work);
  const size_t lengths[] = {2, work.expression.rows, work.expression.columns};
  SEXP result = PROTECT(Rf_allocVector(REALSXP, (R_xlen_t)lengths[summary.margin]));
  clb_error err;
  raise_on_failure(clb_expression_reduce(&work.expression, summary, REAL(result), &err), &err);
  UNPROTECT(1);
  return result;
}
