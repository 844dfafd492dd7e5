/* The kernels that are the same for every family. */

/* Centres a column-major matrix and cuts it into panels. */
GLM_KERNEL glm_pack(global const double *matrix, global const double *centre, ulong all_rows,
                    uint columns, uint first_row, ulong values, global double *x) {
  const ulong index = get_global_id(0);
  if (index >= values) return;
  const ulong cell = index / CLB_PANEL_ROWS, column = REMAINDER(cell, columns);
  const ulong row = first_row + cell / columns * CLB_PANEL_ROWS + index % CLB_PANEL_ROWS;
  x[index] = row < all_rows ? matrix[column * all_rows + row] - centre[column] : 0;
}

/* The linear predictors of one chain, column-major. Axis 1 counts the predictors. */
GLM_KERNEL glm_predict(clb_glm_sizes sizes, global const double *x,
                       global const double *coefficients, global const double *offset,
                       global const int *row_start, global const int *row_column,
                       global const double *row_value, global double *eta) {
  const uint row = get_global_id(0), predictor = get_global_id(1);
  if (row >= sizes.rows) return;
  global const double *own = coefficients + predictor;
  const ulong first = x_index(row, 0, sizes.columns);
  double sum = own[(ulong)sizes.columns * sizes.predictors];
#pragma unroll 4
  for (ulong j = 0; j < sizes.columns; j++) {
    sum += x[first + j * CLB_PANEL_ROWS] * own[j * sizes.predictors];
  }
  const sparse_rows sparse = {row_start, row_column, row_value};
  if (offset) sum += offset[sizes.first_row + row];
  if (PRESENT(SPARSE, sizes.sparse_columns)) {
    sum += sparse_product(sizes, own, sparse, sizes.first_row + row);
  }
  eta[(ulong)predictor * sizes.all_rows + sizes.first_row + row] = sum;
}

/* Where an output's coefficient `index` stands among the parameter vectors. */
GLM_INLINE ulong parameter_index(clb_glm_sizes sizes, uint output, ulong index) {
  const ulong coefficients = (ulong)sizes.columns + 1 + sizes.sparse_columns;
  return output * coefficients + (ulong)(output / sizes.predictors) * sizes.auxiliaries + index;
}

/* The result holds each chain's gradient, and then each chain's value. */
GLM_INLINE ulong result_index(clb_glm_sizes sizes, ulong element) {
  const uint outputs = output_count(sizes);
  if (element < slot_gradient_size(sizes)) {
    const ulong column = element / outputs;
    return parameter_index(sizes, REMAINDER(element, outputs),
                           column == sizes.columns ? 0 : column + 1);
  }
  const uint extra = element - slot_gradient_size(sizes);
  const uint chain = REMAINDER(extra, sizes.chains), quantity = extra / sizes.chains;
  if (quantity == 0) return parameter_index(sizes, outputs, chain);
  return parameter_index(sizes, (chain + 1) * sizes.predictors, quantity - 1) - sizes.auxiliaries;
}

/* Adds up the slots. `lanes` work-items share an element; it divides GROUP_SIZE. */
GLM_KERNEL glm_sum_slots(clb_glm_sizes sizes, global const double *partial, uint slots, uint lanes,
                         global double *result) {
  local double sums[GROUP_SIZE];
  const uint width = GROUP_SIZE / lanes, id = get_local_id(0), lane = id / width;
  const ulong size = slot_size(sizes),
              element = get_group_id(0) * (ulong)width + REMAINDER(id, width);
  double sum = 0;
  if (element < size) {
#pragma unroll 8
    for (uint slot = lane; slot < slots; slot += lanes) sum += partial[slot * size + element];
  }
  sums[id] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (lane > 0 || element >= size) return;
#pragma unroll 8
  for (uint other = 1; other < lanes; other++) sum += sums[other * width + id];
  result[result_index(sizes, element)] = sum;
}

#if SPARSE
/* One level of the sparse gradient: a work-item sums one output over one segment. The first level
 * reads d_eta through `row`; the last writes into the result. */
GLM_KERNEL glm_sum_segments(clb_glm_sizes sizes, uint count, global const int *restrict start,
                            global const int *restrict row, global const double *restrict value,
                            global const double *restrict in, uint is_last,
                            global double *restrict out) {
  const uint outputs = output_count(sizes);
  const ulong item = get_global_id(0), segment = item / outputs;
  if (segment >= count) return;
  const uint output = REMAINDER(item, outputs), end = start[segment + 1];
  double sum = 0;
  for (uint run = start[segment]; run < end; run += 8) {
    uint source[8];
    double factor[8];
#pragma unroll
    for (uint i = 0; i < 8; i++) {
      source[i] = run + i < end && row ? row[run + i] : run + i;
      factor[i] = run + i < end && value ? value[run + i] : 1;
    }
#pragma unroll
    for (uint i = 0; i < 8; i++) {
      sum += factor[i] * (run + i < end ? in[(ulong)source[i] * outputs + output] : 0);
    }
  }
  out[is_last ? parameter_index(sizes, output, sizes.columns + 1 + segment) : item] = sum;
}
#endif

/* A slot of the Gram matrix holds the squares on and below the diagonal, row by row. */
GLM_INLINE ulong gram_index(uint square_row, uint square_column, uint i, uint j) {
  const ulong square = (ulong)square_row * (square_row + 1) / 2 + square_column;
  return (square * CLB_GRAM_SIDE + i) * CLB_GRAM_SIDE + j;
}

/* Adds rows [first, end) of [X 1]' W [X 1] to the slots, which row 0 starts. Axis 0 counts, fastest
 * first, the spans of a panel, the work-items of a square and the squares; axis 1 counts slices of
 * the rows. `weights` is padded with zeros like X. */
GLM_KERNEL glm_gram(clb_glm_sizes sizes, global const double *restrict x,
                    global const double *restrict weights, uint first, uint end,
                    global double *restrict partial) {
  const uint side = pieces(sizes.columns + 1, CLB_GRAM_SIDE);
  const ulong item = get_global_id(0) / PANEL_SPANS;
  const ulong square = item / (CLB_GRAM_ITEMS * CLB_GRAM_ITEMS);
  if (square >= (ulong)side * side) return;
  const uint square_row = square / side, square_column = REMAINDER(square, side);
  const uint lane = get_global_id(0) % PANEL_SPANS;
  const uint i = item % CLB_GRAM_ITEMS, j = item / CLB_GRAM_ITEMS % CLB_GRAM_ITEMS;
  const uint left = square_row * CLB_GRAM_SIDE + i, right = square_column * CLB_GRAM_SIDE + j;
  if (square_column > square_row || max(left, right) > sizes.columns) return;

  span sum[CLB_GRAM_RUN][CLB_GRAM_RUN] = {{0}};
  for (uint row = first + get_global_id(1) * CLB_PANEL_ROWS + lane * SPAN_ROWS; row < end;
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
#pragma unroll
  for (uint a = 0; a < CLB_GRAM_RUN; a++) {
#pragma unroll
    for (uint b = 0; b < CLB_GRAM_RUN; b++) {
      global double *to = partial + gram_index(square_row, square_column, i + a * CLB_GRAM_ITEMS,
                                               j + b * CLB_GRAM_ITEMS);
      *to = (sizes.first_row + first == 0 ? 0 : *to) + span_total(sum[a][b]);
    }
  }
}

/* Adds up the slots into both triangles of [1 X]' W [1 X]. */
GLM_KERNEL glm_sum_gram(uint columns, global const double *partial, uint slots,
                        global double *gram) {
  const ulong order = columns + 1, item = get_global_id(0);
  if (item >= order * order) return;
  const uint i = item / order, j = REMAINDER(item, order);
  if (j > i) return;
  const ulong size = gram_index(pieces(order, CLB_GRAM_SIDE), 0, 0, 0);
  partial += gram_index(i / CLB_GRAM_SIDE, j / CLB_GRAM_SIDE, i % CLB_GRAM_SIDE, j % CLB_GRAM_SIDE);
  double sum = 0;
#pragma unroll 8
  for (uint slot = 0; slot < slots; slot++) sum += partial[slot * size];
  const ulong a = i == columns ? 0 : i + 1, b = j == columns ? 0 : j + 1;
  gram[a * order + b] = sum;
  gram[b * order + a] = sum;
}
