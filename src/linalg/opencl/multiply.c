/* Chooses a product's kernel, tiles and splits. Here b is transposed, as the kernels take it. */
#include <math.h>
#include <stdio.h>

#include "base/monitor.h"
#include "linalg/opencl/state.h"
#include "opencl/trial.h"

/* inst/kernels/linalg/multiply_plan.cl */
typedef struct {
  int64_t first_group, split_depth, split_step, adds, negates;
} multiply_plan;

typedef struct {
  clb_view a, b, c;
  clb_update update;
} dense_product;

typedef struct {
  int rows, columns, depth, part_rows, part_columns, stages; /* the kernel's build options */
  int resident;    /* how many groups it takes to keep a compute unit busy */
  double pace;     /* the time of a multiplication, relative to the best */
  double overhead; /* a group's start and end, as a depth */
} tiling;

/* One launch, or several if the work is long. */
typedef struct {
  clb_kernel *kernel;
  int64_t items, rows, columns, splits;
  int32_t slices; /* for the thin kernel; otherwise 0 */
} schedule;

enum { SMALL, LARGE, NARROW, THIN = 4, MOST_SPLITS = 512 };
enum { LONGEST_FLOAT_SUM = 1 << 13, SPLIT_ELEMENTS = 1 << 24 };

/* Other cards have one or two units for doubles in each compute unit, tensor cores or not. Those
 * for floats keep only 11 of their 24 bits. */
static bool has_tensor_cores(const opencl_algebra *self) {
  if (self->table.placement.single) return false;
  return self->capability == 80 || (self->capability >= 90 && self->capability <= 100);
}

static tiling tiling_of(const opencl_algebra *self, int size) {
  if (size == NARROW) {
    return has_tensor_cores(self) ? (tiling){32, 32, 16, 16, 16, 4, 6, 2, 24}
                                  : (tiling){32, 32, 16, 2, 2, 2, 6, 2, 16};
  }
  if (has_tensor_cores(self)) {
    return size == LARGE ? (tiling){128, 64, 8, 64, 32, 3, 2, 1, 60}
                         : (tiling){64, 64, 16, 32, 32, 2, 3, 1.04, 24};
  }
  const int tile = 4 * (int)self->sides[PROGRAM_TILES];
  return size == LARGE ? (tiling){128, 64, 16, 8, 8, 1, 2, 1, 30}
                       : (tiling){tile, tile, 8, 4, 4, 2, 3, 1.4, 16};
}

static int64_t items_of(const opencl_algebra *self, tiling t) {
  return (int64_t)(t.rows / t.part_rows) * (t.columns / t.part_columns) *
         (has_tensor_cores(self) ? 32 : 1);
}

static clb_status build_tiled(opencl_algebra *self, tiling t, int layout, clb_kernel **out,
                              clb_error *err) {
  static const char *const portable[] = {"math/real.h", "linalg/view.cl", "linalg/multiply_plan.cl",
                                         "linalg/multiply_portable.cl", NULL};
  static const char *const tensor[] = {"math/real.h",
                                       "linalg/view.cl",
                                       "linalg/multiply_plan.cl",
                                       "linalg/nvidia.cl",
                                       "linalg/multiply_tensor.cl",
                                       NULL};
  char options[320];
  (void)snprintf(options, sizeof options,
                 "-DROWS=%d -DCOLUMNS=%d -DDEPTH=%d -DPART_ROWS=%d -DPART_COLUMNS=%d -DSTAGES=%d "
                 "-DA_ALONG=%d -DB_ALONG=%d -DCAPABILITY=%u%s",
                 t.rows, t.columns, t.depth, t.part_rows, t.part_columns, t.stages, layout / 2,
                 layout % 2, self->capability, clb_real_options(self->table.placement));
  const clb_program_source source = {.files = has_tensor_cores(self) ? tensor : portable,
                                     .options = options,
                                     .unoptimised = self->unoptimised_tiles};
  return clb_kernel_get(self->table.placement.device, &source, "multiply", out, err);
}

static int64_t tile_count(clb_view c, int64_t rows, int64_t columns) {
  return parts_of(c.at.rows, rows) * parts_of(c.at.columns, columns);
}

/* Roughly how many tiles meet the band of c, in the whole batch. */
static int64_t busy_tiles(clb_view c, tiling t) {
  const int64_t under = clb_min(c.at.rows - c.at.below, c.at.columns);
  const int64_t over = clb_min(c.at.columns - c.at.above, c.at.rows);
  const int64_t corner = clb_max(0, clb_max(under, over));
  const int64_t idle = parts_of(corner, t.rows) * clb_max(0, parts_of(corner, t.columns) - 1) / 2;
  return clb_max(1, tile_count(c, t.rows, t.columns) - idle) * c.batch;
}

/* The time that a tiling takes with its best number of splits, in multiplications by one unit. */
static double tiling_cost(const opencl_algebra *self, const dense_product *p, tiling t,
                          int64_t *splits) {
  const double launch = 1e6, units = (double)self->info->compute_units;
  const double tiles = (double)busy_tiles(p->c, t), depth = (double)p->a.at.columns;
  /* Triangular operands make tiles unequal, so that the last round is short. */
  const bool uneven = clb_min(clb_min(p->a.at.above, p->a.at.below),
                              clb_min(p->b.at.above, p->b.at.below)) < p->a.at.columns / 2;
  double best = INFINITY;
  for (int64_t count = 1; count <= MOST_SPLITS; count += 1 + count / 16) {
    const double groups = tiles * (double)count, share = depth / (double)count;
    if (count > 1 && (share < 64 || groups > 4 * t.resident * units)) break;
    const double rounds = uneven ? fmax(1, groups / units) : ceil(groups / units);
    const double pace = rounds < t.resident ? 1.25 * t.pace : t.pace, area = t.rows * t.columns;
    const double adding = count > 1 ? launch + 64 * area * groups / units : 0;
    const double cost = rounds * area * pace * (share + t.overhead) + adding;
    if (cost < best) *splits = count;
    best = fmin(best, cost);
  }
  return best;
}

/* Builds and tries one of `products`. If that stays NULL, the next choice will be a safer one. */
static clb_status prepare_tiled(opencl_algebra *self, int size, int layout, clb_error *err) {
  const tiling t = tiling_of(self, size);
  clb_kernel **kernel = &self->products[size][layout];
  const clb_status status = build_tiled(self, t, layout, kernel, err);
  if (status != CLB_OK && status != CLB_BUILD_FAILED) return status;
  const bool fits = status != CLB_OK || (int64_t)clb_kernel_max_group(*kernel) >= items_of(self, t);
  const bool may_shrink =
      size != SMALL || (!has_tensor_cores(self) && self->sides[PROGRAM_TILES] > LEAST_SIDE);
  if (status == CLB_OK && (fits || !may_shrink)) {
    bool agrees = false;
    const tiled_product tiled = {size, layout, t.rows, t.columns};
    CLB_TRY(clb_algebra_try_tiles(self, tiled, &agrees, err));
    if (agrees) return CLB_OK;
  }
  clb_algebra_drop_tiles(self);
  if (fits && has_tensor_cores(self)) {
    clb_algebra_forgo_ptx(self);
  } else if (size != SMALL) {
    self->small_tiles_only = true;
  } else if (!fits && may_shrink) {
    self->small_tiles_only = true;
    self->sides[PROGRAM_TILES] /= 2;
  } else if (status != CLB_OK) {
    return status;
  } else if (self->unoptimised_tiles) {
    return clb_refuse_driver(self->table.placement.device, "a matrix product", err);
  } else {
    self->small_tiles_only = self->unoptimised_tiles = true;
  }
  return CLB_OK;
}

/* Leaves the kernel NULL if the choice did not work out, and will now be another. */
static clb_status schedule_tiled(opencl_algebra *self, const dense_product *p, schedule *s,
                                 clb_error *err) {
  int64_t splits[TILINGS] = {1, 1, 1};
  const double small = tiling_cost(self, p, tiling_of(self, SMALL), &splits[SMALL]);
  const double large = tiling_cost(self, p, tiling_of(self, LARGE), &splits[LARGE]);
  const bool narrow = clb_min(p->c.at.rows, p->c.at.columns) <= 32 &&
                      tiling_cost(self, p, tiling_of(self, NARROW), &splits[NARROW]) < small;
  const int best = narrow ? NARROW : small <= large ? SMALL : LARGE;
  const int size = self->tried != NULL      ? self->tried->tiling
                   : self->small_tiles_only ? SMALL
                                            : best;
  const tiling t = tiling_of(self, size);
  const int layout = 2 * (p->a.at.row_step != 1) + (p->b.at.row_step != 1);
  if (self->products[size][layout] == NULL) CLB_TRY(prepare_tiled(self, size, layout, err));
  *s = (schedule){
      self->products[size][layout], items_of(self, t), t.rows, t.columns, splits[size], 0};
  return CLB_OK;
}

static clb_status schedule_thin(opencl_algebra *self, const dense_product *p, schedule *s,
                                clb_error *err) {
  CLB_TRY(clb_algebra_prepare(self, PROGRAM_THIN, err));
  const int64_t items = group_items(self, PROGRAM_THIN);
  const int64_t depth = p->a.at.columns, wanted = 8 * (int64_t)self->info->compute_units;
  const bool along = p->a.at.column_step == 1;
  int64_t slices = 1;
  for (; slices < items && depth >= 8 * slices; slices *= 2) {
    const int64_t rows = items / slices;
    const bool few_groups = rows > 16 && parts_of(p->c.at.rows, rows) * p->c.batch < wanted;
    if (!along && !few_groups && rows < 2 * p->c.at.rows) break;
  }
  const int64_t rows = items / slices, groups = tile_count(p->c, rows, THIN) * p->c.batch;
  const int64_t splits = clb_min(clb_min(wanted / groups, depth / (64 * slices)), MOST_SPLITS);
  *s = (schedule){
      self->kernels[KERNEL_MULTIPLY_THIN], items, rows, THIN, clb_max(1, splits), (int32_t)slices};
  return CLB_OK;
}

/* A display's watchdog ends launches after 2 s, and a slow card's unit does 3e9 multiplications a
 * second. Cards with tensor cores for doubles drive no display. */
static int64_t groups_per_launch(const opencl_algebra *self, schedule s, int64_t depth,
                                 int64_t batch) {
  if (has_tensor_cores(self)) return INT32_MAX;
  const int64_t rounds = 1000000000 / (s.rows * s.columns * clb_max(depth, 64) * batch);
  return clb_max(1, rounds) * (int64_t)self->info->compute_units;
}

static clb_status launch(opencl_algebra *self, const dense_product *p, schedule s,
                         multiply_plan how, clb_error *err) {
  const int64_t groups = tile_count(p->c, s.rows, s.columns) * s.splits;
  const int64_t most = groups_per_launch(self, s, how.split_depth, p->c.batch);
  for (; how.first_group < groups; how.first_group += most) {
    const clb_arg args[] = {CLB_VIEW(p->a),
                            CLB_VIEW(p->b),
                            CLB_VIEW(p->c),
                            {.kind = CLB_ARG_VALUE, .value = &how, .bytes = sizeof how},
                            CLB_VALUE(int32_t, s.slices)};
    const clb_grid grid = batch_grid(clb_min(most, groups - how.first_group), s.items, p->c.batch);
    CLB_TRY(clb_launch(s.kernel, grid, args, s.slices > 0 ? 8 : 7, err));
  }
  return clb_poll(err);
}

/* The error of a running sum grows with its length, and one of floats stalls at 2^24 terms. So
 * their long sums are split, as far as the parts fit in a modest scratch space. */
static int64_t splits_for_accuracy(const opencl_algebra *self, const dense_product *p, schedule s) {
  const int64_t terms = p->a.at.columns / clb_max(s.slices, 1);
  const int64_t capacity = SPLIT_ELEMENTS / (p->c.at.rows * p->c.at.columns * p->c.batch);
  return self->table.placement.single ? clb_min(terms / LONGEST_FLOAT_SUM, capacity) : 1;
}

static clb_status run(opencl_algebra *self, const dense_product *p, schedule s, clb_error *err) {
  const clb_view c = p->c;
  const int64_t depth = p->a.at.columns;
  s.splits = clb_max(s.splits, splits_for_accuracy(self, p, s));
  multiply_plan how = {.split_depth = parts_of(depth, 16 * s.splits) * 16,
                       .adds = p->update != CLB_SET,
                       .negates = p->update == CLB_SUBTRACT};
  s.splits = parts_of(depth, how.split_depth);
  if (s.splits == 1) return launch(self, p, s, how, err);

  dense_product parts = *p;
  CLB_TRY(clb_algebra_scratch_view(self, SCRATCH_SPLITS, c.at.rows, c.at.columns,
                                   c.batch * s.splits, &parts.c, err));
  parts.c = clb_banded(clb_members(parts.c, 0, c.batch), c.at.below, c.at.above);
  how.split_step = c.batch * parts.c.at.batch_step;
  CLB_TRY(launch(self, &parts, s, (multiply_plan){0, how.split_depth, how.split_step, 0, 0}, err));
  CLB_TRY(clb_algebra_prepare(self, PROGRAM_THIN, err));
  return CLB_LAUNCH(self->kernels[KERNEL_ADD_SPLITS], element_grid(self, PROGRAM_THIN, c), err,
                    CLB_VIEW(parts.c), CLB_VIEW(c),
                    {.kind = CLB_ARG_VALUE, .value = &how, .bytes = sizeof how},
                    CLB_VALUE(int32_t, s.splits));
}

clb_status clb_opencl_multiply(clb_algebra *table, clb_view c, clb_update update, clb_view a,
                               clb_view b, clb_error *err) {
  opencl_algebra *self = (opencl_algebra *)table;
  if (clb_view_empty(c)) return CLB_OK;
  if (a.at.columns == 0) return update == CLB_SET ? table->rescale(table, c, 0, 0, err) : CLB_OK;
  /* The thin kernel wants few columns, and the tiled ones a column-major result. */
  const bool thin = clb_min(c.at.rows, c.at.columns) <= THIN;
  const bool turned = thin ? c.at.rows < c.at.columns : c.at.row_step != 1;
  const dense_product p = turned ? (dense_product){clb_transposed(b), a, clb_transposed(c), update}
                                 : (dense_product){a, clb_transposed(b), c, update};
  schedule s = {0};
  while (s.kernel == NULL) CLB_TRY((thin ? schedule_thin : schedule_tiled)(self, &p, &s, err));
  return run(self, &p, s, err);
}
