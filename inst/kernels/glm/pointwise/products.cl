/* The linear predictors of a block of rows at every draw, as [predictor][row][draw]. `draws` has a
 * column for each parameter. */

/* With IN_PLACE, x is a device matrix of `x_rows` rows. Otherwise it is the gradient's panels. */
CLB_INLINE double8 load_cell(global const double *x, global const double *centre, ulong x_rows,
                             uint columns, ulong row, uint column) {
#if IN_PLACE
  double cell[CLB_PANEL_ROWS];
  for (uint i = 0; i < CLB_PANEL_ROWS; i++) cell[i] = x[column * x_rows + min(row + i, x_rows - 1)];
  return vload8(0, cell) - centre[column];
#else
  return ((global const double8 *)(x + row * columns))[column];
#endif
}

CLB_INLINE void store_cell(double8 sums, int rows, ulong stride, global double *to) {
  const double lanes[] = {sums.s0, sums.s1, sums.s2, sums.s3, sums.s4, sums.s5, sums.s6, sums.s7};
#pragma unroll
  for (int i = 0; i < CLB_PANEL_ROWS; i++) {
    if (i < rows) to[i * stride] = lanes[i];
  }
}

/* A work-item sums two panels of rows for two draws. */
kernel void pointwise_products(global const double *x, global const double *centre, ulong x_rows,
                               ulong first_in_x, uint rows, uint columns, uint predictors,
                               global const double *draws, uint draw_count, ulong coefficients,
                               global double *eta) {
  const uint one = get_global_id(0), half_count = (draw_count + 1) / 2;
  if (one >= half_count) return;
  const uint other = one + half_count < draw_count ? one + half_count : one;
  const uint first = get_global_id(1) / predictors * CLB_BLOCK_ROWS;
  const uint predictor = get_global_id(1) % predictors;
  global const double *own = draws + predictor * coefficients * draw_count;
  double8 one_low = own[one], one_high = one_low, other_low = own[other], other_high = other_low;
#pragma unroll 2
  for (uint j = 0; j < columns; j++) {
    const double8 low = load_cell(x, centre, x_rows, columns, first_in_x + first, j);
    const double8 high =
        load_cell(x, centre, x_rows, columns, first_in_x + first + CLB_PANEL_ROWS, j);
    own += draw_count;
    one_low += low * own[one];
    one_high += high * own[one];
    other_low += low * own[other];
    other_high += high * own[other];
  }
  global double *to = eta + ((ulong)predictor * rows + first) * draw_count;
  const int left = rows - first;
  store_cell(one_low, left, draw_count, to + one);
  store_cell(other_low, left, draw_count, to + other);
  to += (ulong)CLB_PANEL_ROWS * draw_count;
  store_cell(one_high, left - CLB_PANEL_ROWS, draw_count, to + one);
  store_cell(other_high, left - CLB_PANEL_ROWS, draw_count, to + other);
}

/* Adds the offset and the sparse part. Without `start`, every row has `per_row` entries. */
kernel void pointwise_sparse(global const clb_point_row *inputs, uint first_row, uint rows,
                             global const int *start, uint per_row, global const int *column,
                             global const double *value, uint columns, global const double *draws,
                             uint draw_count, ulong coefficients, global double *eta) {
  const uint draw = get_global_id(0), row = get_global_id(1) % rows;
  if (draw >= draw_count) return;
  const ulong predictor = get_global_id(1) / rows;
  global const double *own = draws + (predictor * coefficients + 1 + columns) * draw_count + draw;
  const uint first = start ? start[first_row + row] : (first_row + row) * per_row;
  const uint end = start ? start[first_row + row + 1] : first + per_row;
  double sum = inputs[row].offset;
  for (uint e = first; e < end; e++) {
    sum += (value ? value[e] : 1) * own[(ulong)column[e] * draw_count];
  }
  eta[(ulong)get_global_id(1) * draw_count + draw] += sum;
}
