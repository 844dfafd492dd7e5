#include "matrix/trial.h"

#include <string.h>

#include "matrix/random_fill.h"
#include "matrix/select.h"
#include "matrix/storage.h"
#include "opencl/trial.h"

enum { ROWS = 301, COLUMNS = 7, PERIOD = 5, MOST_RESULTS = ROWS * COLUMNS };

/* One back end's turn. */
typedef struct {
  clb_trial *trial;
  clb_placement where;
  clb_matrix *inputs[CLB_MAX_INPUTS], *result;
  clb_sparse_matrix *sparse[2];
  double *out; /* MOST_RESULTS zeros, for `result` or a reduction's values */
} matrix_fixture;

typedef struct {
  clb_status (*run)(matrix_fixture *own, const void *context, clb_error *err);
  const void *context;
  size_t shape;
  bool is_sensitive; /* a right build can differ from the CPU by more than rounding */
} matrix_exercise;

/* Floats, so that both precisions start from the same numbers. */
static double *make_values(const matrix_fixture *own, size_t count) {
  double *values = clb_trial_values(own->trial, count, 0.5, 1.5);
  for (size_t k = 0; values != NULL && k < count; k++) values[k] = (float)values[k];
  return values;
}

static clb_status make_input(matrix_fixture *own, size_t k, size_t rows, size_t columns,
                             clb_error *err) {
  const double *values = make_values(own, rows * columns);
  if (values == NULL) return clb_no_memory(err, "a trial of the kernels");
  CLB_TRY(clb_matrix_create(own->where, rows, columns, &own->inputs[k], err));
  return clb_matrix_write(own->inputs[k], values, err);
}

static clb_status perform(clb_trial *trial, const matrix_exercise *task, clb_placement where,
                          double **out, clb_error *err) {
  trial->stream = clb_stream_start(1, 0);
  matrix_fixture own = {.trial = trial, .where = where};
  *out = own.out = CLB_TAKE(&trial->arena, double, MOST_RESULTS);
  if (own.out == NULL) return clb_no_memory(err, "a trial of the kernels");
  clb_status status = task->run(&own, task->context, err);
  if (status == CLB_OK && own.result != NULL) status = clb_matrix_read(own.result, own.out, err);
  for (size_t k = 0; k < CLB_MAX_INPUTS; k++) clb_matrix_free(own.inputs[k]);
  for (size_t k = 0; k < 2; k++) clb_sparse_free(own.sparse[k]);
  clb_matrix_free(own.result);
  for (size_t k = 0; trial->placement.single && k < MOST_RESULTS; k++) {
    own.out[k] = (float)own.out[k];
  }
  return status;
}

static clb_status compare(clb_trial *trial, const matrix_exercise *task, clb_placement where,
                          clb_error *err) {
  double *wanted = NULL, *found = NULL;
  CLB_TRY(perform(trial, task, (clb_placement){.threads = 1}, &wanted, err));
  CLB_TRY(perform(trial, task, where, &found, err));
  trial->agrees = true;
  clb_trial_compare(trial, found, wanted, MOST_RESULTS, 10);
  return CLB_OK;
}

/* A sensitive exercise convicts a build only if the safer one does better. */
static clb_status run_trial(clb_trial *trial, const void *context, clb_error *err) {
  const matrix_exercise *task = context;
  clb_placement where = trial->placement;
  CLB_TRY(compare(trial, task, where, err));
  if (trial->agrees || !task->is_sensitive || where.unoptimised) return CLB_OK;
  where.unoptimised = true;
  CLB_TRY(compare(trial, task, where, err));
  trial->agrees = !trial->agrees;
  return CLB_OK;
}

static clb_status try_builds(clb_builder builder, matrix_exercise task, clb_placement *where,
                             clb_error *err) {
  if (clb_is_on_trial(where->device)) return CLB_OK;
  for (int unoptimised = where->unoptimised; unoptimised < 2; unoptimised++) {
    where->unoptimised = unoptimised;
    clb_kernel *kernel = NULL;
    CLB_TRY(builder.get(builder.context, *where, &kernel, err));
    bool agrees = false;
    const clb_candidate candidate = {&kernel, 1, &task.shape, 1, run_trial, &task};
    const clb_status status = clb_try(*where, &candidate, &agrees, err);
    clb_kernel_release(kernel);
    if (status != CLB_OK || agrees) return status;
  }
  return clb_refuse_driver(where->device, "an operation on a device matrix", err);
}

typedef struct {
  const clb_expression *expression;
  const clb_matrix_summary *summary;
} trial_evaluation;

static clb_status evaluate(matrix_fixture *own, const void *context, clb_error *err) {
  const trial_evaluation *real_job = context;
  const clb_expression *like = real_job->expression;
  clb_expression small = *like;
  small.rows = ROWS;
  small.columns = COLUMNS;
  small.long_indexes = clb_has_long_indexes(like);
  const double *scalars = make_values(own, CLB_MAX_SCALARS);
  if (scalars == NULL) return clb_no_memory(err, "a trial of the kernels");
  memcpy(small.scalars, scalars, sizeof small.scalars);
  for (size_t s = 0; s < like->step_count; s++) {
    const clb_operation leaf = like->steps[s].operation;
    if (leaf <= CLB_LEAF_SCALAR) continue;
    const size_t k = like->steps[s].operands[0];
    const size_t period = clb_matrix_count(like->inputs[k]) == like->rows ? ROWS : PERIOD;
    const size_t count = leaf == CLB_LEAF_MATRIX   ? MOST_RESULTS
                         : leaf == CLB_LEAF_ACROSS ? COLUMNS
                                                   : period;
    CLB_TRY(make_input(own, k, count, 1, err));
    small.inputs[k] = own->inputs[k];
  }
  if (real_job->summary == NULL) return clb_expression_store(&small, &own->result, err);
  clb_matrix_summary summary = *real_job->summary;
  summary.skip_missing = true;
  CLB_TRY(clb_expression_reduce(&small, summary, own->out, err));
  /* Only a range's second number is a result. */
  if (summary.margin == CLB_WHOLE && summary.kind != CLB_RANGE) own->out[1] = 0;
  return CLB_OK;
}

/* Whether a step that can magnify a last bit, as `==` does in exp(log(x)) == x, takes a value that
 * the back ends may round differently. */
static bool is_sensitive(const clb_expression *expression, bool single) {
  bool rounded[CLB_MAX_STEPS] = {0};
  for (size_t s = 0; s < expression->step_count; s++) {
    const clb_step step = expression->steps[s];
    if (step.operation >= CLB_LEAF_SCALAR) {
      rounded[s] = single;
      continue;
    }
    for (size_t k = 0; k < 3; k++) rounded[s] |= rounded[step.operands[k]];
    if (rounded[s] && step.operation > CLB_OP_multiply) return true;
    rounded[s] |= step.operation == CLB_OP_power || step.operation >= CLB_OP_round;
  }
  return false;
}

clb_status clb_try_expression(clb_builder builder, const clb_expression *expression,
                              const clb_matrix_summary *summary, clb_placement *where,
                              clb_error *err) {
  const matrix_exercise task = {evaluate, &(trial_evaluation){expression, summary}, 0,
                                is_sensitive(expression, where->single)};
  return try_builds(builder, task, where, err);
}

/* If the real matrix has rows that are cut into pieces, the first row here is one. */
static clb_status multiply(matrix_fixture *own, const void *context, clb_error *err) {
  enum { WIDTH = CLB_SPARSE_BLOCK + 77, GAP = 23, MOST_ENTRIES = WIDTH + ROWS * (WIDTH / GAP + 1) };
  const clb_sparse_matrix *like = context;
  int *start = CLB_TAKE(&own->trial->arena, int, ROWS + 1);
  int *index = CLB_TAKE(&own->trial->arena, int, MOST_ENTRIES);
  const double *values = like->value.bytes > 0 ? make_values(own, MOST_ENTRIES) : NULL;
  if (own->trial->arena.failed) return clb_no_memory(err, "a trial of the kernels");
  int entries = 0;
  for (int i = 0; i < ROWS; i++) {
    const int gap = i == 0 && like->long_count > 0 ? 1 : GAP + i % 3;
    for (int j = i % GAP; j < WIDTH; j += gap) index[entries++] = j;
    start[i + 1] = entries;
  }
  const clb_sparse rows = {WIDTH, ROWS, start, index, values};
  CLB_TRY(clb_sparse_create(own->where, rows, like->tiled.count > 0, own->sparse, err));
  CLB_TRY(make_input(own, 0, WIDTH, 3, err));
  return clb_sparse_multiply(own->sparse[0], own->inputs[0], &own->result, err);
}

clb_status clb_try_sparse(clb_builder builder, const clb_sparse_matrix *sparse,
                          clb_placement *where, clb_error *err) {
  const size_t shape = 2 * (size_t)(sparse->value.bytes > 0) + (sparse->long_count > 0);
  return try_builds(builder, (matrix_exercise){multiply, sparse, shape, false}, where, err);
}

static clb_status move(matrix_fixture *own, const void *name, clb_error *err) {
  static const double listed[] = {4, 0, 44, 2};
  const clb_selection selection = {{.count = 37, .first = 3}, {.count = 4, .listed = listed}};
  CLB_TRY(make_input(own, 0, 43, 45, err));
  const clb_matrix *x = own->inputs[0];
  if (strcmp(name, "transpose") == 0) return clb_matrix_transpose(x, &own->result, err);
  if (strcmp(name, "gather") == 0) return clb_matrix_gather(x, selection, &own->result, err);
  CLB_TRY(clb_matrix_copy(x, &own->result, err));
  CLB_TRY(make_input(own, 1, PERIOD, 1, err));
  return clb_matrix_scatter(own->result, selection, own->inputs[1], err);
}

static clb_status draw(matrix_fixture *own, const void *is_normal, clb_error *err) {
  const clb_distribution from = {1, 2, *(const bool *)is_normal, 0.5, 2};
  CLB_TRY(clb_matrix_create(own->where, ROWS, COLUMNS, &own->result, err));
  return clb_matrix_fill_random(own->result, from, err);
}

clb_status clb_try_looping(clb_builder builder, const char *name, clb_placement *where,
                           clb_error *err) {
  if (strcmp(name, "fill_random") != 0) {
    return try_builds(builder, (matrix_exercise){move, name, 0, false}, where, err);
  }
  CLB_TRY(try_builds(builder, (matrix_exercise){draw, &(bool){false}, 0, false}, where, err));
  return try_builds(builder, (matrix_exercise){draw, &(bool){true}, 1, false}, where, err);
}
