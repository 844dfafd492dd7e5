/* A device's table of dense algebra: its memory, and moving values between views. */
#include "base/memory.h"
#include "linalg/opencl/state.h"

clb_status clb_algebra_scratch(opencl_algebra *self, algebra_scratch slot, size_t bytes,
                               clb_error *err) {
  clb_buffer **buffer = &self->scratch[slot];
  if (*buffer != NULL && clb_buffer_bytes(*buffer) >= bytes) return CLB_OK;
  clb_buffer_release(*buffer);
  *buffer = NULL;
  /* Small requests are rounded up, so that a recursion's growing ones seldom allocate. */
  size_t rounded = 1 << 12;
  while (rounded < bytes && rounded < (1 << 24)) rounded *= 4;
  return clb_buffer_create(self->table.placement.device, rounded > bytes ? rounded : bytes, buffer,
                           err);
}

clb_status clb_algebra_scratch_view(opencl_algebra *self, algebra_scratch slot, int64_t rows,
                                    int64_t columns, int64_t batch, clb_view *out, clb_error *err) {
  CLB_TRY(
      clb_algebra_scratch(self, slot, (size_t)(rows * columns * batch) * self->real_bytes, err));
  *out = clb_view_packed(NULL, self->scratch[slot], rows, columns, batch);
  return CLB_OK;
}

static void close_algebra(clb_algebra *table) {
  opencl_algebra *self = (opencl_algebra *)table;
  for (int i = 0; i < KERNEL_COUNT; i++) clb_kernel_release(self->kernels[i]);
  clb_algebra_drop_tiles(self);
  for (int i = 0; i < SCRATCH_COUNT; i++) clb_buffer_release(self->scratch[i]);
  for (size_t i = 0; i < self->taken_count; i++) clb_buffer_release(self->taken[i]);
  clb_free(self);
}

static clb_status take(clb_algebra *table, int64_t rows, int64_t columns, int64_t batch,
                       clb_view *out, clb_error *err) {
  opencl_algebra *self = (opencl_algebra *)table;
  if (self->taken_count == MOST_TAKEN) return clb_no_memory(err, "another working matrix");
  clb_buffer **buffer = &self->taken[self->taken_count];
  CLB_TRY(clb_buffer_create(table->placement.device,
                            (size_t)(rows * columns * batch) * self->real_bytes, buffer, err));
  self->taken_count++;
  *out = clb_view_packed(NULL, *buffer, rows, columns, batch);
  return CLB_OK;
}

static clb_status copy(clb_algebra *table, clb_view to, clb_view from, clb_error *err) {
  opencl_algebra *self = (opencl_algebra *)table;
  if (clb_view_empty(to)) return CLB_OK;
  CLB_TRY(clb_algebra_prepare(self, PROGRAM_COPY, err));
  const int64_t side = self->sides[PROGRAM_COPY];
  const int64_t tiles = parts_of(to.at.rows, 2 * side) * parts_of(to.at.columns, 2 * side);
  return CLB_LAUNCH(self->kernels[KERNEL_COPY], batch_grid(tiles, side * side, to.batch), err,
                    CLB_VIEW(from), CLB_VIEW(to));
}

static clb_status rescale(clb_algebra *table, clb_view x, double factor, double term,
                          clb_error *err) {
  opencl_algebra *self = (opencl_algebra *)table;
  if (clb_view_empty(x)) return CLB_OK;
  CLB_TRY(clb_algebra_prepare(self, PROGRAM_COPY, err));
  return CLB_LAUNCH(self->kernels[KERNEL_RESCALE], element_grid(self, PROGRAM_COPY, x), err,
                    CLB_VIEW(x), CLB_REAL(table->placement.single, factor),
                    CLB_REAL(table->placement.single, term));
}

static size_t count_of(clb_view v) { return (size_t)(v.at.rows * v.at.columns * v.batch); }

static clb_status write_view(clb_algebra *table, clb_view to, const double *values,
                             clb_error *err) {
  if (clb_view_empty(to)) return CLB_OK;
  return clb_write_reals(table->placement, to.buffer, (size_t)to.at.offset, count_of(to), values,
                         err);
}

static bool is_packed(clb_view v) {
  const clb_view_layout l = v.at;
  return l.row_step == 1 && (l.columns == 1 || l.column_step == l.rows) &&
         (v.batch == 1 || l.batch_step == l.rows * l.columns) && l.below >= l.rows &&
         l.above >= l.columns;
}

static clb_status read_view(clb_algebra *table, clb_view from, double *values, clb_error *err) {
  if (clb_view_empty(from)) return CLB_OK;
  clb_view packed = from;
  if (!is_packed(from)) {
    CLB_TRY(clb_algebra_scratch_view((opencl_algebra *)table, SCRATCH_STAGING, from.at.rows,
                                     from.at.columns, from.batch, &packed, err));
    CLB_TRY(copy(table, packed, from, err));
  }
  return clb_read_reals(table->placement, packed.buffer, (size_t)packed.at.offset, count_of(packed),
                        values, err);
}

/* The most local memory that a kernel needs is that of solve_block. */
static bool side_fits(const clb_device_info *info, size_t side, size_t real_bytes) {
  return side * side <= info->max_group_size && 15 * side * side * real_bytes <= info->local_bytes;
}

clb_status clb_opencl_algebra(clb_placement placement, clb_algebra **out, clb_error *err) {
  const clb_device_info *info = clb_device_describe(placement.device);
  const size_t real_bytes = clb_real_bytes(placement.single);
  size_t side = 16;
  while (side > LEAST_SIDE && !side_fits(info, side, real_bytes)) side /= 2;
  if (!side_fits(info, side, real_bytes)) {
    return clb_fail(err, CLB_NO_DEVICE,
                    "Linear algebra needs work-groups of 16 items, which %s "
                    "does not offer. Use `device = cpu()`.",
                    info->name);
  }
  opencl_algebra *self = clb_allocate(1, sizeof *self);
  if (self == NULL) return clb_no_memory(err, "linear algebra");
  self->table = (clb_algebra){.placement = placement,
                              .close = close_algebra,
                              .take = take,
                              .write = write_view,
                              .read = read_view,
                              .copy = copy,
                              .rescale = rescale,
                              .multiply = clb_opencl_multiply};
  clb_opencl_use_triangles(&self->table);
  clb_opencl_use_panels(&self->table);
  clb_opencl_use_covariances(&self->table);
  self->info = info;
  self->real_bytes = real_bytes;
  for (int program = 0; program < PROGRAM_COUNT; program++) self->sides[program] = (int64_t)side;
  self->capability = clb_ptx_capability(info);
  self->small_tiles_only = !info->is_gpu || side < 16;
  *out = &self->table;
  return CLB_OK;
}
