/* LU and QR. Both halve their columns down to a narrow panel, whose kernel needs its work-groups to
 * agree once per column: inst/kernels/linalg/panel.cl. */
#include "linalg/opencl/state.h"

typedef struct {
  int64_t first, last, slots, slot_size;
} panel_steps;

static const double absent = -0x1.5a5a5ap127;

#define STEPS(s) ((clb_arg){.kind = CLB_ARG_VALUE, .value = &(s), .bytes = sizeof(panel_steps)})
#define SCRATCH(slot) CLB_BUFFER(self->scratch[slot])

enum { PANELS_PER_BLOCK = 8, MOST_RECORDS = 256 };

static int64_t panel_width(const opencl_algebra *self, algebra_program program) {
  return 2 * self->sides[program];
}

/* The steps of a panel's first launch. OpenCL does not promise that groups run at the same time,
 * but NVIDIA's cards do so when each can have a compute unit. */
static clb_status first_steps(opencl_algebra *self, algebra_program program, int64_t groups,
                              int64_t width, panel_steps *s, clb_error *err) {
  const bool waits =
      self->capability > 0 && groups > 1 && groups <= (int64_t)self->info->compute_units;
  *s = (panel_steps){.last = waits || groups == 1 ? width : 0,
                     .slots = waits ? 2 * panel_width(self, program) : 2,
                     .slot_size = (groups + 1) * (panel_width(self, program) + 2)};
  clb_view exchange;
  CLB_TRY(
      clb_algebra_scratch_view(self, SCRATCH_EXCHANGE, s->slot_size, s->slots, 1, &exchange, err));
  return waits ? self->table.rescale(&self->table, exchange, 0, absent, err) : CLB_OK;
}

/* Factors `width` columns from the diagonal's entry `first` down, and swaps whole rows of `a`. */
static clb_status lu_panel(opencl_algebra *self, clb_view a, int64_t first, int64_t width,
                           clb_error *err) {
  const int64_t items = group_items(self, PROGRAM_LU);
  const clb_view rows = clb_rest(a, first, 0),
                 panel = clb_block(rows, 0, first, rows.at.rows, width);
  const int64_t groups = parts_of(rows.at.rows, items);
  panel_steps s;
  CLB_TRY(first_steps(self, PROGRAM_LU, groups, width, &s, err));
  for (; s.first <= width; s.first = ++s.last) {
    CLB_TRY(CLB_LAUNCH(self->kernels[KERNEL_LU_PANEL], batch_grid(groups, items, 1), err,
                       CLB_VIEW(panel), STEPS(s), SCRATCH(SCRATCH_EXCHANGE),
                       SCRATCH(SCRATCH_POSITIONS), SCRATCH(SCRATCH_MOVES)));
  }
  const int64_t moves = 2 * panel_width(self, PROGRAM_LU) * (a.at.columns + 1);
  return CLB_LAUNCH(self->kernels[KERNEL_PERMUTE_ROWS],
                    batch_grid(parts_of(moves, items), items, 1), err, CLB_VIEW(rows),
                    SCRATCH(SCRATCH_ORDER), CLB_VALUE(int32_t, first), SCRATCH(SCRATCH_MOVES),
                    CLB_VALUE(int32_t, width));
}

/* NOLINTNEXTLINE(misc-no-recursion): the depth is the logarithm of the size */
static clb_status lu_columns(opencl_algebra *self, clb_view a, int64_t first, int64_t width,
                             clb_error *err) {
  clb_algebra *table = &self->table;
  if (width <= panel_width(self, PROGRAM_LU)) return lu_panel(self, a, first, width, err);
  const int64_t cut = halve(width, panel_width(self, PROGRAM_LU)), middle = first + cut;
  const int64_t under = a.at.rows - middle;
  const clb_view beside = clb_block(a, first, middle, cut, width - cut);
  CLB_TRY(lu_columns(self, a, first, cut, err));
  CLB_TRY(table->solve_triangular(table, clb_lower(clb_block(a, first, first, cut, cut)), true,
                                  beside, err));
  CLB_TRY(table->multiply(table, clb_block(a, middle, middle, under, width - cut), CLB_SUBTRACT,
                          clb_block(a, middle, first, under, cut), beside, err));
  return lu_columns(self, a, middle, width - cut, err);
}

static clb_status lu(clb_algebra *table, clb_view a, int *order, clb_error *err) {
  opencl_algebra *self = (opencl_algebra *)table;
  if (clb_view_empty(a)) return CLB_OK;
  CLB_TRY(clb_algebra_prepare(self, PROGRAM_LU, err));
  const size_t bytes = (size_t)a.at.rows * sizeof(int), threads = table->placement.threads;

  CLB_TRY(clb_algebra_scratch(self, SCRATCH_POSITIONS, bytes, err));
  CLB_TRY(clb_algebra_scratch(self, SCRATCH_MOVES,
                              2 * (size_t)panel_width(self, PROGRAM_LU) * sizeof(int), err));
  CLB_TRY(clb_algebra_scratch(self, SCRATCH_ORDER, bytes, err));
  for (int i = 0; i < a.at.rows; i++) order[i] = i;
  CLB_TRY(clb_buffer_write(self->scratch[SCRATCH_ORDER], 0, bytes, order, threads, err));
  CLB_TRY(lu_columns(self, a, 0, a.at.rows, err));
  return clb_buffer_read(self->scratch[SCRATCH_ORDER], 0, bytes, order, threads, err);
}

#define SCALES(v) CLB_BUFFER((v).buffer), CLB_VALUE(int64_t, (v).at.offset)

static clb_status qr_panel(opencl_algebra *self, clb_view a, clb_view scales, clb_error *err) {
  const int64_t items = group_items(self, PROGRAM_QR);
  const int64_t groups = parts_of(a.at.rows, items), width = panel_width(self, PROGRAM_QR);
  panel_steps s;
  CLB_TRY(first_steps(self, PROGRAM_QR, groups, a.at.columns, &s, err));
  for (; s.first <= a.at.columns; s.first = ++s.last) {
    const bool folds =
        s.first == s.last && groups > clb_min(MOST_RECORDS, 8 * (int64_t)self->info->compute_units);
    CLB_TRY(CLB_LAUNCH(self->kernels[KERNEL_QR_PANEL], batch_grid(groups, items, 1), err,
                       CLB_VIEW(a), STEPS(s), SCRATCH(SCRATCH_EXCHANGE),
                       CLB_VALUE(int32_t, folds ? 1 : groups), SCALES(scales)));
    if (!folds) continue;
    CLB_TRY(CLB_LAUNCH(self->kernels[KERNEL_FOLD_RECORDS], batch_grid(width, items, 1), err,
                       SCRATCH(SCRATCH_EXCHANGE),
                       CLB_VALUE(int64_t, s.last % 2 * s.slot_size + width),
                       CLB_VALUE(int32_t, groups)));
  }
  return CLB_OK;
}

/* Gives V and S, for which the product of the reflectors in `factors` is I - V S^-1 V'. */
static clb_status block_reflector(opencl_algebra *self, clb_view factors, clb_view scales,
                                  clb_view *v, clb_view *s, clb_error *err) {
  const int64_t rows = factors.at.rows, count = factors.at.columns;
  CLB_TRY(clb_algebra_scratch_view(self, SCRATCH_REFLECTORS, rows + rows % 2, count, 1, v, err));
  CLB_TRY(clb_algebra_scratch_view(self, SCRATCH_GRAM, count, count, 1, s, err));
  *v = clb_block(*v, 0, 0, rows, count);
  *s = clb_upper(*s);
  CLB_TRY(CLB_LAUNCH(self->kernels[KERNEL_UNPACK_REFLECTORS], element_grid(self, PROGRAM_QR, *v),
                     err, CLB_VIEW(factors), SCALES(scales), CLB_VIEW(*v)));
  CLB_TRY(clb_opencl_multiply(&self->table, *s, CLB_SET, clb_transposed(*v), *v, err));
  return CLB_LAUNCH(self->kernels[KERNEL_SET_REFLECTOR_DIAGONAL],
                    element_grid(self, PROGRAM_QR, clb_diagonal(*s)), err, CLB_VIEW(*s),
                    SCALES(scales));
}

static clb_status reflect(opencl_algebra *self, clb_view factors, clb_view scales, bool transposed,
                          clb_view b, clb_error *err) {
  clb_algebra *table = &self->table;
  if (clb_view_empty(b)) return CLB_OK;
  clb_view v, s, projection;
  CLB_TRY(block_reflector(self, factors, scales, &v, &s, err));
  CLB_TRY(clb_algebra_scratch_view(self, SCRATCH_PROJECTION, v.at.columns, b.at.columns, 1,
                                   &projection, err));
  CLB_TRY(table->multiply(table, projection, CLB_SET, clb_transposed(v), b, err));
  CLB_TRY(
      table->solve_triangular(table, transposed ? clb_transposed(s) : s, false, projection, err));
  return table->multiply(table, b, CLB_SUBTRACT, v, projection, err);
}

/* NOLINTNEXTLINE(misc-no-recursion): each level halves the width of a block */
static clb_status qr_blocks(opencl_algebra *self, clb_view a, clb_view scales, int64_t width,
                            clb_error *err) {
  const int64_t count = clb_min(a.at.rows, a.at.columns);
  for (int64_t first = 0; first < count; first += width) {
    const clb_view block =
        clb_block(a, first, first, a.at.rows - first, clb_min(width, count - first));
    const clb_view own = clb_rest(scales, first, 0);
    CLB_TRY(width == panel_width(self, PROGRAM_QR) ? qr_panel(self, block, own, err)
                                                   : qr_blocks(self, block, own, width / 2, err));
    CLB_TRY(reflect(self, block, own, true, clb_rest(a, first, first + block.at.columns), err));
  }
  return CLB_OK;
}

static clb_status qr(clb_algebra *table, clb_view a, clb_view scales, clb_error *err) {
  opencl_algebra *self = (opencl_algebra *)table;
  if (clb_view_empty(a)) return CLB_OK;
  CLB_TRY(clb_algebra_prepare(self, PROGRAM_QR, err));

  return qr_blocks(self, a, scales, PANELS_PER_BLOCK * panel_width(self, PROGRAM_QR), err);
}

static clb_status apply_q(clb_algebra *table, clb_view factors, clb_view scales, bool transposed,
                          clb_view b, clb_error *err) {
  opencl_algebra *self = (opencl_algebra *)table;
  if (clb_view_empty(b) || scales.at.rows == 0) return CLB_OK;
  CLB_TRY(clb_algebra_prepare(self, PROGRAM_QR, err));
  const int64_t width = PANELS_PER_BLOCK * panel_width(self, PROGRAM_QR), count = scales.at.rows;
  const int64_t blocks = parts_of(count, width);
  for (int64_t i = 0; i < blocks; i++) {
    const int64_t first = (transposed ? i : blocks - 1 - i) * width;
    const clb_view block =
        clb_block(factors, first, first, factors.at.rows - first, clb_min(width, count - first));
    const int64_t zero_columns = transposed ? 0 : clb_max(0, first - b.at.below);
    CLB_TRY(reflect(self, block, clb_rest(scales, first, 0), transposed,
                    clb_full(clb_rest(b, first, zero_columns)), err));
  }
  return CLB_OK;
}

void clb_opencl_use_panels(clb_algebra *table) {
  table->lu = lu;
  table->qr = qr;
  table->apply_q = apply_q;
}
