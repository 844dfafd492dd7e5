/* Triangular solves, the Cholesky factorisation and its inverse. Each halves its matrix until a
 * block kernel can take it, which leaves nearly all the work to a few large products. */
#include "linalg/opencl/state.h"

static int64_t block_size(const opencl_algebra *self) { return 4 * self->sides[PROGRAM_TRIANGLE]; }

static bool has_few_columns(clb_view b) { return b.at.columns <= 8; }

/* Backwards along its rows, and along its columns too if asked. */
static clb_view reversed(clb_view v, bool columns) {
  v.at.offset += (v.at.rows - 1) * v.at.row_step;
  v.at.row_step *= -1;
  if (columns) {
    v.at.offset += (v.at.columns - 1) * v.at.column_step;
    v.at.column_step *= -1;
  }
  return v;
}

static clb_status solve_block(opencl_algebra *self, clb_view t, bool unit, clb_view b,
                              clb_error *err) {
  clb_kernel *kernel = self->kernels[has_few_columns(b) ? KERNEL_SOLVE_COLUMN : KERNEL_SOLVE_BLOCK];
  const int64_t items = group_items(self, PROGRAM_TRIANGLE);
  if (t.at.above != 0) {
    t = reversed(t, true);
    b = reversed(b, false);
  }
  const clb_grid grid = has_few_columns(b)
                            ? batch_grid(b.at.columns, items, b.batch)
                            : batch_grid(parts_of(b.at.columns, items / 8), items / 2, b.batch);
  return CLB_LAUNCH(kernel, grid, err, CLB_VIEW(t), CLB_VALUE(int32_t, unit), CLB_VIEW(b));
}

static clb_status solve_triangular(clb_algebra *table, clb_view t, bool unit, clb_view b,
                                   clb_error *err) {
  opencl_algebra *self = (opencl_algebra *)table;
  b = clb_occupied_columns(b, b);
  if (clb_view_empty(b)) return CLB_OK;
  CLB_TRY(clb_algebra_prepare(self, PROGRAM_TRIANGLE, err));
  const int64_t size = t.at.rows;
  const int64_t block = has_few_columns(b) ? group_items(self, PROGRAM_TRIANGLE) : block_size(self);
  if (size <= block) return solve_block(self, t, unit, b, err);
  return clb_solve_recursively(table, t, unit, b, halve(size, block), err);
}

static clb_status cholesky_panel(opencl_algebra *self, clb_view a, clb_error *err) {
  const clb_grid grid = batch_grid(1, group_items(self, PROGRAM_TRIANGLE), a.batch);
  const clb_view top = clb_lower(clb_block(a, 0, 0, a.at.columns, a.at.columns));
  CLB_TRY(CLB_LAUNCH(self->kernels[KERNEL_CHOLESKY_BLOCK], grid, err, CLB_VIEW(top)));
  return solve_triangular(&self->table, top, false,
                          clb_transposed(clb_full(clb_rest(a, a.at.columns, 0))), err);
}

/* Halves the columns only, so that each step works on all the rows under it at once.
 * NOLINTNEXTLINE(misc-no-recursion): the depth is the logarithm of the size */
static clb_status cholesky(clb_algebra *table, clb_view a, clb_error *err) {
  opencl_algebra *self = (opencl_algebra *)table;
  if (clb_view_empty(a)) return CLB_OK;
  CLB_TRY(clb_algebra_prepare(self, PROGRAM_TRIANGLE, err));
  a.at.rows = clb_min(a.at.rows, a.at.columns + a.at.below);
  if (a.at.columns <= block_size(self)) return cholesky_panel(self, a, err);
  const int64_t cut = halve(a.at.columns, block_size(self));
  CLB_TRY(cholesky(table, clb_block(a, 0, 0, a.at.rows, cut), err));
  const clb_view rest = clb_banded(clb_rest(a, cut, cut), a.at.below, 0);
  const int64_t reached = clb_min(rest.at.rows, a.at.below);
  const clb_view done = clb_block(a, cut, 0, reached, cut);
  CLB_TRY(table->multiply(table, clb_block(rest, 0, 0, reached, rest.at.columns), CLB_SUBTRACT,
                          done, clb_transposed(clb_block(done, 0, 0, rest.at.columns, cut)), err));
  return cholesky(table, rest, err);
}

static clb_status invert_cholesky(clb_algebra *table, clb_view factor, clb_view work,
                                  clb_error *err) {
  const clb_view inverse = clb_lower(work);
  CLB_TRY(clb_make_identity(table, work, err));
  CLB_TRY(solve_triangular(table, clb_lower(factor), false, inverse, err));
  return table->multiply(table, clb_lower(factor), CLB_SET, clb_transposed(inverse), inverse, err);
}

void clb_opencl_use_triangles(clb_algebra *table) {
  table->solve_triangular = solve_triangular;
  table->cholesky = cholesky;
  table->invert_cholesky = invert_cholesky;
}
