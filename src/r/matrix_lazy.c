/* Lazy matrices. Such a handle has no address yet, and protects a recipe: a pairlist of a header
 * and the operands, which are handles or numbers. Computing it sets the address and drops the
 * recipe, so every copy of the R object gains. This is C because R would take longer to walk an
 * expression than a GPU takes to compute it. */
#include <string.h>

#include "base/memory.h"
#include "base/sizes.h"
#include "graph/plan.h"
#include "matrix/select.h"
#include "matrix/sparse.h"
#include "r/matrix_handle.h"

enum { OPERATION, ROWS, COLUMNS, STEPS, HELD, WAS_USED, POSITION, HEADER_LENGTH };
enum { TRANSPOSE = CLB_OP_REDUCE + 1, DENSIFY, OPERATION_COUNT };

/* When a part is computed early: docs/internals/matrix.md. Numbers and matrices count as steps. */
enum { MOST_STEPS = 256, STEPS_TO_REPEAT = 12, STEPS_TO_RECOMPUTE = 96 };
enum { MOST_HELD = 8, SMALL_VALUES = 1 << 20, MOST_HANDLES = CLB_OPERANDS * MOST_STEPS + 1 };

#define SYMBOL_OF(name, symbol, accuracy, value) symbol,
static const char *const symbols[OPERATION_COUNT] = {
    CLB_R_OPERATIONS(SYMBOL_OF)[CLB_OP_RECYCLE] = "recycle", [CLB_OP_ACROSS] = "across",
    [TRANSPOSE] = "t", [DENSIFY] = "densify"};

static bool is_lazy(SEXP node) {
  return TYPEOF(node) == EXTPTRSXP && TYPEOF(R_ExternalPtrProtected(node)) == LISTSXP;
}

static int *header(SEXP node) { return INTEGER(CAR(R_ExternalPtrProtected(node))); }
static SEXP operands_of(SEXP node) { return CDR(R_ExternalPtrProtected(node)); }

static clb_shape shape_of(SEXP node) {
  if (is_lazy(node)) return (clb_shape){(size_t)header(node)[ROWS], (size_t)header(node)[COLUMNS]};
  const clb_matrix *matrix = matrix_from_handle(node);
  return (clb_shape){matrix->rows, matrix->columns};
}

static bool was_used_with_over(int steps, SEXP node) {
  return is_lazy(node) && header(node)[WAS_USED] && header(node)[STEPS] > steps;
}

/* The handles of an expression, each once and after its operands. The first is a computed one. */
typedef struct {
  size_t count, numbers, held;
  SEXP handles[MOST_HANDLES];
  bool kept[MOST_HANDLES]; /* it gets its value when the expression runs */
} lazy_expression;

/* `count` if it is not there. A lazy handle remembers where it was last put. */
static size_t position_of(const lazy_expression *in, SEXP node) {
  if (is_lazy(node)) {
    const size_t last = (size_t)header(node)[POSITION];
    return last < in->count && in->handles[last] == node ? last : in->count;
  }
  size_t position = 0;
  while (position < in->count && in->handles[position] != node) position++;
  return position;
}

/* settle() has bounded the depth. */
static void walk(lazy_expression *to, SEXP node, bool user_is_new) {
  to->numbers += TYPEOF(node) != EXTPTRSXP;
  if (TYPEOF(node) != EXTPTRSXP || position_of(to, node) < to->count) return;
  if (is_lazy(node)) {
    int *fields = header(node);
    for (SEXP rest = operands_of(node); rest != R_NilValue; rest = CDR(rest)) {
      walk(to, CAR(rest), !fields[WAS_USED]);
    }
    fields[POSITION] = (int)to->count;
  } else {
    (void)matrix_from_handle(node); /* raises the error for a lost one */
    to->held++;
  }
  to->kept[to->count] = user_is_new && was_used_with_over(STEPS_TO_RECOMPUTE, node);
  to->handles[to->count++] = node;
}

static void list_handles(SEXP root, lazy_expression *out) {
  out->count = out->numbers = out->held = 0;
  out->handles[0] = root; /* which is refused later if it is no handle */
  walk(out, root, true);
}

/* `nodes` has the graph's node for each earlier handle. */
static clb_node add_handle(clb_graph *graph, const lazy_expression *in, const clb_node *nodes,
                           SEXP node) {
  if (!is_lazy(node)) return clb_graph_input(graph, matrix_from_handle(node));
  header(node)[WAS_USED] = true;
  clb_node operands[CLB_OPERANDS] = {0};
  size_t count = 0;
  for (SEXP rest = operands_of(node); rest != R_NilValue; rest = CDR(rest)) {
    operands[count++] = TYPEOF(CAR(rest)) == EXTPTRSXP
                            ? nodes[position_of(in, CAR(rest))]
                            : clb_graph_scalar(graph, Rf_asReal(CAR(rest)));
  }
  const clb_operation operation = (clb_operation)header(node)[OPERATION];
  return operation > CLB_OP_INPUT
             ? clb_graph_broadcast(graph, operation, operands[0], shape_of(node))
             : clb_graph_elementwise(graph, operation, count, operands);
}

/* The handle stays lazy until this memory is filled. An attempt that failed leaves it in place. */
static clb_matrix *give_memory(SEXP node, clb_placement where, clb_shape shape) {
  if (R_ExternalPtrAddr(node) == NULL) give_matrix(node, where, shape.rows, shape.columns);
  return R_ExternalPtrAddr(node);
}

/* Reduces the root into `totals`, or with no `reduction` gives it its value. */
static void evaluate(SEXP root, const clb_reduction *reduction, clb_matrix *totals) {
  lazy_expression work;
  list_handles(root, &work);
  if (reduction == NULL) work.kept[work.count - 1] = true;
  const clb_placement where = matrix_from_handle(work.handles[0])->placement;
  for (size_t k = 0; k < work.count; k++) {
    if (work.kept[k]) give_memory(work.handles[k], where, shape_of(work.handles[k]));
  }
  clb_graph graph = {0};
  clb_node nodes[MOST_HANDLES] = {0}, last = 0;
  clb_output outputs[MOST_HANDLES];
  size_t count = 0;
  for (size_t k = 0; k < work.count; k++) {
    nodes[k] = last = add_handle(&graph, &work, nodes, work.handles[k]);
    if (work.kept[k]) outputs[count++] = (clb_output){last, R_ExternalPtrAddr(work.handles[k])};
  }
  if (reduction != NULL) {
    outputs[count++] = (clb_output){clb_graph_reduce(&graph, *reduction, last), totals};
  }
  clb_error err;
  const clb_status status = clb_evaluate(&graph, count, outputs, where, &err);
  clb_free(graph.nodes);
  raise_on_failure(status, &err);
  for (size_t k = 0; k < work.count; k++) {
    if (work.kept[k]) R_SetExternalPtrProtected(work.handles[k], R_NilValue);
  }
}

static bool is_outside_graph(SEXP node) {
  return is_lazy(node) && header(node)[OPERATION] >= TRANSPOSE;
}

static const clb_matrix *force(SEXP node) {
  if (is_outside_graph(node)) {
    SEXP operand = CAR(operands_of(node));
    clb_error err;
    if (header(node)[OPERATION] == TRANSPOSE) {
      const clb_matrix *from = force(operand);
      clb_matrix *to = give_memory(node, from->placement, (clb_shape){from->columns, from->rows});
      raise_on_failure(clb_matrix_transpose(from, to, &err), &err);
    } else {
      const clb_sparse_matrix *from = handle_target(operand, SPARSE_TAG);
      clb_matrix *to = give_memory(node, from->placement, (clb_shape){from->rows, from->columns});
      raise_on_failure(clb_sparse_to_dense(from, to, &err), &err);
    }
    R_SetExternalPtrProtected(node, R_NilValue);
  }
  if (is_lazy(node)) evaluate(node, NULL, NULL);
  return matrix_from_handle(node);
}

SEXP ffi_matrix_force(SEXP node) {
  force(node);
  return node;
}

static int find_operation(const char *symbol) {
  for (int operation = 0; operation < OPERATION_COUNT; operation++) {
    if (symbols[operation] != NULL && strcmp(symbols[operation], symbol) == 0) return operation;
  }
  raise_bad_input("Device matrices have no `%s`. Use it on `as.matrix(x)`.", symbol);
}

static SEXP longest_operand(SEXP node) {
  SEXP longest = R_NilValue;
  for (SEXP rest = operands_of(node); rest != R_NilValue; rest = CDR(rest)) {
    SEXP next = CAR(rest);
    if (is_lazy(next) && (!is_lazy(longest) || header(next)[STEPS] > header(longest)[STEPS])) {
      longest = next;
    }
  }
  return longest;
}

static void measure(SEXP node) {
  lazy_expression work;
  list_handles(node, &work);
  header(node)[STEPS] = (int)(work.count + work.numbers);
  header(node)[HELD] = (int)work.held;
}

/* Computes a new node's operands until it is within the bounds, as it is once all are computed. */
static void settle(SEXP node) {
  int *fields = header(node), branches = 0;
  for (SEXP rest = operands_of(node); rest != R_NilValue; rest = CDR(rest)) {
    SEXP part = CAR(rest);
    const bool is_handle = TYPEOF(part) == EXTPTRSXP;
    const bool stays_lazy = fields[OPERATION] < CLB_OP_SCALAR && is_lazy(part) &&
                            !is_outside_graph(part) && !was_used_with_over(STEPS_TO_REPEAT, part);
    if (is_handle && !stays_lazy) force(part);
    fields[STEPS] += stays_lazy ? header(part)[STEPS] : 1;
    fields[HELD] += stays_lazy ? header(part)[HELD] : is_handle;
    branches += stays_lazy;
  }
  /* Those sums count what is shared twice, but spare most nodes a walk. */
  const size_t small = clb_pieces(SMALL_VALUES, clb_shape_count(shape_of(node)));
  const int most_held = (int)clb_most(MOST_HELD, small);
  if (branches > 1 || fields[STEPS] > MOST_STEPS || fields[HELD] > most_held) measure(node);
  while (fields[STEPS] > MOST_STEPS || fields[HELD] > most_held) {
    force(longest_operand(node));
    measure(node);
  }
}

SEXP ffi_matrix_lazy(SEXP symbol, SEXP dim, SEXP operands) {
  const int operation = find_operation(CHAR(STRING_ELT(symbol, 0)));
  SEXP recipe = PROTECT(Rf_allocList((int)XLENGTH(operands) + 1)), rest = CDR(recipe);
  SETCAR(recipe, Rf_allocVector(INTSXP, HEADER_LENGTH));
  for (R_xlen_t k = 0; k < XLENGTH(operands); k++, rest = CDR(rest))
    SETCAR(rest, VECTOR_ELT(operands, k));
  SEXP node = PROTECT(R_MakeExternalPtr(NULL, Rf_install(MATRIX_TAG), recipe));
  const int fields[HEADER_LENGTH] = {operation, INTEGER_RO(dim)[0], INTEGER_RO(dim)[1], 1};
  memcpy(header(node), fields, sizeof fields);
  if (operation < TRANSPOSE) settle(node);
  UNPROTECT(2);
  return node;
}

/* The node of which this is the lazy transpose, or NULL. */
SEXP ffi_matrix_untransposed(SEXP node) {
  return is_lazy(node) && header(node)[OPERATION] == TRANSPOSE ? CAR(operands_of(node))
                                                               : R_NilValue;
}

SEXP ffi_matrix_reduce(SEXP node, SEXP kind, SEXP margin, SEXP skip_missing) {
  clb_reduction reduction = {(clb_reduction_kind)Rf_asInteger(kind),
                             (clb_margin)Rf_asInteger(margin), Rf_asLogical(skip_missing) == TRUE};
  if (!Rf_isNull(ffi_matrix_untransposed(node))) {
    static const clb_margin flipped[] = {CLB_WHOLE, CLB_BY_COLUMN, CLB_BY_ROW};
    reduction.margin = flipped[reduction.margin];
    node = ffi_matrix_untransposed(node);
  }
  if (is_outside_graph(node)) force(node);
  const size_t count = clb_total_count(shape_of(node), reduction.margin);
  SEXP result = PROTECT(Rf_allocVector(REALSXP, (R_xlen_t)count));
  evaluate(node, &reduction, &(clb_matrix){.host = REAL(result)});
  UNPROTECT(1);
  return result;
}
