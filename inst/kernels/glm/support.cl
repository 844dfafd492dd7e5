/* The kernels that lay out X, and those of the information. They are the same for every family. */

#if PACKS
/* Centres a column-major matrix and cuts it into panels. */
GLM_KERNEL glm_pack(global const real *matrix, global const real *centre, ulong all_rows,
                    uint columns, uint first_row, ulong values, global real *x) {
  const ulong index = get_global_id(0);
  if (index >= values) return;
  const ulong cell = index / CLB_PANEL_ROWS, column = REMAINDER(cell, columns);
  const ulong row = first_row + cell / columns * CLB_PANEL_ROWS + index % CLB_PANEL_ROWS;
  x[index] = row < all_rows ? matrix[column * all_rows + row] - centre[column] : 0;
}
#endif

/* The linear predictors of one chain, column-major. Axis 1 counts the predictors. */
GLM_KERNEL glm_predict(clb_glm_sizes sizes, global const real *x, global const real *coefficients,
                       global const real *offset, global const int *row_start,
                       global const int *row_column, global const real *row_value,
                       global real *eta) {
  const uint row = get_global_id(0), predictor = get_global_id(1);
  if (row >= sizes.rows) return;
  global const real *own = dense_of(sizes, coefficients, predictor);
  x += panel_index(row, 0, sizes.columns);
  real sum = own[panel_index(sizes.columns, 0, sizes.predictors)];
#pragma unroll 4
  for (uint j = 0; j < sizes.columns; j++) {
    sum += x[j * CLB_PANEL_ROWS] * own[panel_index(j, 0, sizes.predictors)];
  }
  const sparse_rows sparse = {row_start, row_column, row_value};
  if (offset) sum += offset[sizes.first_row + row];
  if (PRESENT(SPARSE, sizes.sparse_columns)) {
    sum += sparse_product(sizes, coefficients + sparse_start(sizes) + predictor, sparse,
                          sizes.first_row + row);
  }
  eta[(ulong)predictor * sizes.all_rows + sizes.first_row + row] = sum;
}

/* A slot of the Gram matrix holds the squares on and below the diagonal, row by row. */
INLINE ulong gram_index(uint square_row, uint square_column, uint i, uint j) {
  const ulong square = (ulong)square_row * (square_row + 1) / 2 + square_column;
  return (square * CLB_GRAM_SIDE + i) * CLB_GRAM_SIDE + j;
}

/* Adds rows [first, end) of [X 1]' W [X 1] to the slots, which row 0 starts. Axis 0 counts, fastest
 * first, the spans of a panel, the work-items of a square and the squares; axis 1 counts slices of
 * the rows. `weights` is padded with zeros like X. */
GLM_KERNEL glm_gram(clb_glm_sizes sizes, global const real *restrict x,
                    global const real *restrict weights, uint first, uint end,
                    global real *restrict partial) {
  const uint side = pieces(sizes.columns + 1, CLB_GRAM_SIDE);
  const ulong item = get_global_id(0) / PANEL_SPANS;
  const uint square = item / (CLB_GRAM_ITEMS * CLB_GRAM_ITEMS);
  if (square >= (ulong)side * side) return;
  const uint square_row = square / side, square_column = REMAINDER(square, side);
  const uint lane = get_global_id(0) % PANEL_SPANS;
  const uint i = item % CLB_GRAM_ITEMS, j = item / CLB_GRAM_ITEMS % CLB_GRAM_ITEMS;
  const uint left = square_row * CLB_GRAM_SIDE + i, right = square_column * CLB_GRAM_SIDE + j;
  if (square_column > square_row || max(left, right) > sizes.columns) return;

  span sum[CLB_GRAM_RUN][CLB_GRAM_RUN] = {{0}};
  ROLLED for (uint row = first + get_global_id(1) * CLB_PANEL_ROWS + lane * SPAN_ROWS; row < end;
              row += get_global_size(1) * CLB_PANEL_ROWS) {
    const span weight = *(global const span *)(weights + sizes.first_row + row);
    span weighted[CLB_GRAM_RUN];
#pragma unroll
    for (uint b = 0; b < CLB_GRAM_RUN; b++) {
      weighted[b] = weight * span_of(x, row, right + b * CLB_GRAM_ITEMS, sizes.columns);
    }
#pragma unroll
    for (uint a = 0; a < CLB_GRAM_RUN; a++) {
      const span plain = span_of(x, row, left + a * CLB_GRAM_ITEMS, sizes.columns);
#pragma unroll
      for (uint b = 0; b < CLB_GRAM_RUN; b++) sum[a][b] += plain * weighted[b];
    }
  }
  partial += (get_global_id(1) * PANEL_SPANS + lane) * gram_index(side, 0, 0, 0);
  partial += gram_index(square_row, square_column, i, j);
  EACH(a, CLB_GRAM_RUN) EACH(b, CLB_GRAM_RUN) {
    global real *to = partial + (a * CLB_GRAM_SIDE + b) * CLB_GRAM_ITEMS;
    *to = (sizes.first_row + first == 0 ? 0 : *to) + span_total(sum[a][b]);
  }
}

/* Adds up the slots into both triangles of [1 X]' W [1 X]. */
GLM_KERNEL glm_sum_gram(uint columns, global const real *partial, uint slots, global real *gram) {
  const ulong order = columns + 1, item = get_global_id(0);
  if (item >= order * order) return;
  const uint i = item / order, j = REMAINDER(item, order);
  if (j > i) return;
  const ulong size = gram_index(pieces(order, CLB_GRAM_SIDE), 0, 0, 0);
  partial += gram_index(i / CLB_GRAM_SIDE, j / CLB_GRAM_SIDE, i % CLB_GRAM_SIDE, j % CLB_GRAM_SIDE);
  real sum = 0;
#pragma unroll 4
  for (uint slot = 0; slot < slots; slot++) sum += partial[slot * size];
  const ulong a = i == columns ? 0 : i + 1, b = j == columns ? 0 : j + 1;
  gram[a * order + b] = sum;
  gram[b * order + a] = sum;
}
