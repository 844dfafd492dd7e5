/* The trials of dense algebra: operations so small that they launch little but the program on
 * trial, through the tables of both back ends. */
#include <math.h>

#include "linalg/opencl/state.h"
#include "opencl/trial.h"

enum { OPERANDS = 4, MOST_PIVOTS = 32 };

/* Entries are uniform about `mean`, and shrink with the rows so that products stay small. Then
 * `diagonal` is added `turn` rows below the diagonal, going round. */
typedef struct {
  int64_t rows, columns;
  double diagonal;
  int64_t turn;
  double mean;
} operand;

typedef struct {
  clb_status (*run)(clb_algebra *algebra, const clb_view *x, int variant, clb_error *err);
  int variant;
  int64_t batch;
  bool lower; /* only that triangle of the first operand is defined afterwards */
  operand operands[OPERANDS];
} algebra_exercise;

static clb_status move(clb_algebra *algebra, const clb_view *x, int variant, clb_error *err) {
  (void)variant;
  CLB_TRY(algebra->copy(algebra, x[0], clb_transposed(clb_lower(x[1])), err));
  return algebra->rescale(algebra, clb_upper(x[1]), -2, 0.5, err);
}

/* The variant's bits say whether it subtracts, and whether a and b are stored transposed. */
enum { SUBTRACTS = 1, TURNS_A = 2, TURNS_B = 4 };

static clb_status multiply(clb_algebra *algebra, const clb_view *x, int variant, clb_error *err) {
  return algebra->multiply(algebra, x[0], variant & SUBTRACTS ? CLB_SUBTRACT : CLB_SET,
                           variant & TURNS_A ? clb_transposed(x[1]) : x[1],
                           variant & TURNS_B ? clb_transposed(x[2]) : x[2], err);
}

static algebra_exercise product(int64_t rows, int64_t columns, int64_t depth, int variant) {
  const operand a[] = {{.rows = rows, .columns = depth}, {.rows = depth, .columns = rows}};
  const operand b[] = {{.rows = depth, .columns = columns}, {.rows = columns, .columns = depth}};
  return (algebra_exercise){multiply,
                            variant,
                            2,
                            false,
                            {{.rows = rows, .columns = columns},
                             a[(variant & TURNS_A) != 0],
                             b[(variant & TURNS_B) != 0]}};
}

static clb_status cholesky(clb_algebra *algebra, const clb_view *x, int variant, clb_error *err) {
  (void)variant;
  return algebra->cholesky(algebra, x[0], err);
}

static clb_status solve(clb_algebra *algebra, const clb_view *x, int upper, clb_error *err) {
  return algebra->solve_triangular(algebra, upper ? clb_upper(x[1]) : clb_lower(x[1]), upper, x[0],
                                   err);
}

static clb_status covariance(clb_algebra *algebra, const clb_view *x, int kind, clb_error *err) {
  const clb_gp_covariance_spec k = {(clb_covariance_kind)kind, x[1], x[2], x[3]};
  const bool is_square = x[0].at.rows == x[0].at.columns;
  return algebra->covariance(algebra, is_square ? clb_lower(x[0]) : x[0], &k, err);
}

static clb_status slopes(clb_algebra *algebra, const clb_view *x, int kind, clb_error *err) {
  const clb_gp_covariance_spec k = {(clb_covariance_kind)kind, x[1], x[1], x[3]};
  return algebra->covariance_slopes(algebra, x[0], &k, x[2], err);
}

static clb_status square_rows(clb_algebra *algebra, const clb_view *x, int variant,
                              clb_error *err) {
  (void)variant;
  return algebra->square_rows(algebra, x[0], x[1], err);
}

static clb_status lu(clb_algebra *algebra, const clb_view *x, int variant, clb_error *err) {
  (void)variant;
  int order[MOST_PIVOTS];
  double as_values[MOST_PIVOTS];
  CLB_TRY(algebra->lu(algebra, x[0], order, err));
  for (int64_t i = 0; i < x[0].at.rows; i++) as_values[i] = order[i];
  return algebra->write(algebra, x[1], as_values, err);
}

static clb_status qr(clb_algebra *algebra, const clb_view *x, int applies, clb_error *err) {
  CLB_TRY(algebra->qr(algebra, x[0], x[1], err));
  return applies ? algebra->apply_q(algebra, x[0], x[1], true, x[2], err) : CLB_OK;
}

/* Both back ends, and the trial that compares them. */
typedef struct {
  clb_trial *trial;
  clb_algebra *tables[2]; /* the CPU's, then the device's */
  clb_device_info info;   /* what the device's table believes */
} algebra_fixture;

static size_t value_count(const algebra_exercise *task, size_t k) {
  return (size_t)(task->operands[k].rows * task->operands[k].columns * task->batch);
}

static double *make_values(clb_trial *trial, const algebra_exercise *task, size_t k) {
  const operand x = task->operands[k];
  const double spread = 1 / sqrt((double)x.rows);
  double *values = clb_trial_values(trial, value_count(task, k), x.mean - spread, x.mean + spread);
  for (int64_t j = 0; values != NULL && j < x.columns * task->batch; j++) {
    values[j * x.rows + (j % x.columns + x.turn) % x.rows] += x.diagonal;
  }
  return values;
}

/* Replaces the values of the operands by those after the exercise. */
static clb_status perform(clb_algebra *algebra, const algebra_exercise *task, double *const *values,
                          size_t count, clb_error *err) {
  clb_view views[OPERANDS];
  for (size_t k = 0; k < count; k++) {
    const operand x = task->operands[k];
    CLB_TRY(algebra->take(algebra, x.rows, x.columns, task->batch, &views[k], err));
    CLB_TRY(algebra->write(algebra, views[k], values[k], err));
  }
  CLB_TRY(task->run(algebra, views, task->variant, err));
  for (size_t k = 0; k < count; k++) CLB_TRY(algebra->read(algebra, views[k], values[k], err));
  const operand x = task->operands[0];
  for (int64_t j = 0; task->lower && j < x.columns * task->batch; j++) {
    for (int64_t i = 0; i < j % x.columns; i++) values[0][j * x.rows + i] = 0;
  }
  return CLB_OK;
}

static clb_status compare(const algebra_fixture *both, algebra_exercise task, clb_error *err) {
  clb_trial *trial = both->trial;
  const clb_stream start = trial->stream;
  double *values[2][OPERANDS];
  size_t count = 0;
  while (count < OPERANDS && task.operands[count].rows > 0) count++;
  for (size_t side = 0; side < 2; side++) {
    trial->stream = start;
    for (size_t k = 0; k < count; k++) values[side][k] = make_values(trial, &task, k);
    if (trial->arena.failed) return clb_no_memory(err, "a trial of the kernels");
    CLB_TRY(perform(both->tables[side], &task, values[side], count, err));
  }
  for (size_t k = 0; k < count; k++) {
    clb_trial_compare(trial, values[1][k], values[0][k], value_count(&task, k), 1);
  }
  return CLB_OK;
}

#define SHAPE(height, width, ...) \
  { .rows = (height), .columns = (width), __VA_ARGS__ }
#define COMPARE(...) compare(both, (algebra_exercise){__VA_ARGS__}, err)

static clb_status try_copies(algebra_fixture *both, int64_t side, clb_error *err) {
  const int64_t rows = 2 * side + 5, columns = 4 * side + 3;
  return COMPARE(move, 0, 2, false, {SHAPE(rows, columns, ), SHAPE(columns, rows, )});
}

static clb_status try_thin_products(algebra_fixture *both, int64_t side, clb_error *err) {
  CLB_TRY(compare(both, product(side * side + 9, 3, 21, SUBTRACTS), err));
  CLB_TRY(compare(both, product(side + 3, 4, 75, TURNS_A), err));
  /* So deep a product is split. */
  return compare(both, product(2, 1, 65 * side * side, SUBTRACTS), err);
}

static clb_status try_triangles(algebra_fixture *both, int64_t side, clb_error *err) {
  const int64_t block = 4 * side - 3, items = side * side, tall = items - 5;
  const operand triangle = SHAPE(block, block, .diagonal = 4);
  CLB_TRY(COMPARE(cholesky, 0, 2, true, {triangle}));
  CLB_TRY(COMPARE(solve, false, 2, false, {SHAPE(block, items / 8 + 9, ), triangle}));
  return COMPARE(solve, true, 1, false, {SHAPE(tall, 3, ), SHAPE(tall, tall, )});
}

static clb_status try_covariances(algebra_fixture *both, int64_t side, clb_error *err) {
  enum { INPUTS = 9, FEW = 19 };
  const int64_t many = side * side + 9;
  const operand scales = SHAPE(2 + INPUTS, 1, .mean = 2), few = SHAPE(FEW, INPUTS, );
  for (int kind = CLB_EXP_QUAD; kind <= CLB_MATERN52; kind++) {
    const int64_t n = kind == CLB_EXP_QUAD ? many : FEW;
    const operand points = SHAPE(n, INPUTS, );
    CLB_TRY(COMPARE(covariance, kind, 1, n == FEW, {SHAPE(n, FEW, ), points, few, scales}));
    CLB_TRY(
        COMPARE(slopes, kind, 1, false, {SHAPE(2 + INPUTS, n, ), points, SHAPE(n, n, ), scales}));
  }
  return COMPARE(square_rows, 0, 2, false, {SHAPE(side + 3, 1, ), SHAPE(side + 3, 2 * side + 5, )});
}

static clb_status try_lu(algebra_fixture *both, int64_t side, clb_error *err) {
  const int64_t n = 2 * side - 1;
  return COMPARE(lu, 0, 1, false, {SHAPE(n, n, .diagonal = 4, .turn = 3), SHAPE(n, 1, )});
}

static clb_status try_qr(algebra_fixture *both, int64_t side, clb_error *err) {
  const int64_t rows = side * side + 37, width = 2 * side - 1, tall = 8 * side * side + 5;
  CLB_TRY(COMPARE(qr, false, 1, false, {SHAPE(rows, width, .diagonal = 1), SHAPE(width, 1, )}));
  /* With many groups for each compute unit, their records are folded. */
  both->info.compute_units = 1;
  return COMPARE(qr, true, 1, false,
                 {SHAPE(tall, 3, .diagonal = 1), SHAPE(3, 1, ), SHAPE(tall, 2, )});
}

typedef struct {
  const opencl_algebra *owner;
  algebra_program program;
  tiled_product tiled; /* for PROGRAM_TILES */
} algebra_subject;

/* Odd sizes and even ones, which may be loaded in pairs. */
static clb_status try_tiles(const algebra_fixture *both, tiled_product tiled, clb_error *err) {
  const int turns = (tiled.layout / 2 == 1 ? TURNS_A : 0) | (tiled.layout % 2 == 0 ? TURNS_B : 0);
  CLB_TRY(compare(both, product(tiled.rows + 9, tiled.columns + 5, 85, turns), err));
  return compare(both, product(tiled.rows + 2, tiled.columns + 6, 84, turns | SUBTRACTS), err);
}

/* The device gets a table of its own, since the owner may be in the middle of an operation. */
static clb_status exercise_program(algebra_fixture *both, const algebra_subject *tried,
                                   clb_error *err) {
  static clb_status (*const trials[])(algebra_fixture *, int64_t, clb_error *) = {
      [PROGRAM_COPY] = try_copies,
      [PROGRAM_THIN] = try_thin_products,
      [PROGRAM_TRIANGLE] = try_triangles,
      [PROGRAM_COVARIANCE] = try_covariances,
      [PROGRAM_LU] = try_lu,
      [PROGRAM_QR] = try_qr};
  const clb_placement placement = both->trial->placement;
  CLB_TRY(clb_cpu_algebra((clb_placement){.threads = 1}, &both->tables[0], err));
  CLB_TRY(clb_opencl_algebra(placement, &both->tables[1], err));
  opencl_algebra *own = (opencl_algebra *)both->tables[1];
  const opencl_algebra *owner = tried->owner;
  own->info = &both->info;
  own->capability = owner->capability;
  own->sides[tried->program] = owner->sides[tried->program];
  if (tried->program == PROGRAM_TILES) {
    const tiled_product tiled = tried->tiled;
    own->tried = &tried->tiled;
    own->products[tiled.tiling][tiled.layout] =
        clb_kernel_retain(owner->products[tiled.tiling][tiled.layout]);
    return try_tiles(both, tiled, err);
  }
  for (int k = first_kernel(tried->program); k < first_kernel(tried->program + 1); k++) {
    own->kernels[k] = clb_kernel_retain(owner->kernels[k]);
  }
  own->ready[tried->program] = true;
  return trials[tried->program](both, own->sides[tried->program], err);
}

static clb_status run_trial(clb_trial *trial, const void *context, clb_error *err) {
  const algebra_subject *tried = context;
  algebra_fixture both = {.trial = trial, .info = *tried->owner->info};
  const clb_status status = exercise_program(&both, tried, err);
  for (size_t side = 0; side < 2; side++) clb_algebra_close(both.tables[side]);
  return status;
}

clb_status clb_algebra_try_program(const opencl_algebra *self, algebra_program program,
                                   bool *agrees, clb_error *err) {
  const algebra_subject tried = {.owner = self, .program = program};
  const clb_candidate candidate = {
      .kernels = self->kernels + first_kernel(program),
      .kernel_count = (size_t)(first_kernel(program + 1) - first_kernel(program)),
      .run = run_trial,
      .context = &tried};
  return clb_try(self->table.placement, &candidate, agrees, err);
}

clb_status clb_algebra_try_tiles(const opencl_algebra *self, tiled_product tiled, bool *agrees,
                                 clb_error *err) {
  const algebra_subject tried = {self, PROGRAM_TILES, tiled};
  const clb_candidate candidate = {.kernels = &self->products[tiled.tiling][tiled.layout],
                                   .kernel_count = 1,
                                   .run = run_trial,
                                   .context = &tried};
  return clb_try(self->table.placement, &candidate, agrees, err);
}
