/* The two products of a tile for any device. Sizes are known only at run time, so the gradient is
 * kept in the work-group's slots, where each element has one owner. */

typedef int product_state;

GLM_INLINE void start_products(clb_glm_sizes sizes, tile_view tile, product_state *state) {}
GLM_INLINE void finish_products(clb_glm_sizes sizes, tile_view tile, product_state *state) {}

/* scratch = [X 1] b, one column slice at a time. */
GLM_INLINE void multiply_forward(clb_glm_sizes sizes, tile_view tile, product_state *state) {
  const uint spans = tile.blocks * (CLB_BLOCK_ROWS / SPAN_ROWS), width = output_count(sizes);
  const uint runs = pieces(tile.outputs, CLB_OUTPUT_RUN);
  for (uint task = get_local_id(0); task < spans * runs * sizes.column_slices; task += FUSED_SIZE) {
    const uint row = REMAINDER(task, spans) * SPAN_ROWS;
    const uint output = REMAINDER(task / spans, runs) * CLB_OUTPUT_RUN;
    const uint slice = task / spans / runs, last = tile.outputs - 1 - output;
    const uint end = min((slice + 1) * sizes.slice_columns, sizes.columns);
    const ulong first = x_index(row, 0, sizes.columns);
    global const double *intercepts = tile.coefficients + (ulong)sizes.columns * width + output;
    span sum[CLB_OUTPUT_RUN];
#pragma unroll
    for (uint k = 0; k < CLB_OUTPUT_RUN; k++) sum[k] = slice == 0 ? intercepts[min(k, last)] : 0;
#pragma unroll 4
    for (ulong column = slice * sizes.slice_columns; column < end; column++) {
      const span x = *(global const span *)(tile.x + first + column * CLB_PANEL_ROWS);
      global const double *b = tile.coefficients + column * width + output;
#pragma unroll
      for (uint k = 0; k < CLB_OUTPUT_RUN; k++) sum[k] += x * b[min(k, last)];
    }
    SCRATCH_SPACE double *to = tile.scratch + slice * slice_size(sizes) + row * sizes.stride;
#pragma unroll
    for (uint k = 0; k < CLB_OUTPUT_RUN; k++) {
      if (k <= last) SPAN_SCATTER(sum[k], to + output + k, sizes.stride);
    }
  }
}

/* slots += [X 1]' scratch. A task takes two columns, to share its reads of the scratch. */
GLM_INLINE void multiply_backward(clb_glm_sizes sizes, tile_view tile, product_state *state) {
  const uint pairs = sizes.columns / 2 + 1, runs = pieces(tile.outputs, CLB_OUTPUT_RUN);
  for (uint task = get_local_id(0); task < pairs * runs * sizes.row_slices; task += FUSED_SIZE) {
    const uint column = REMAINDER(task, pairs);
    const uint output = REMAINDER(task / pairs, runs) * CLB_OUTPUT_RUN;
    const uint slice = task / pairs / runs, last = tile.outputs - 1 - output;
    span sum[2][CLB_OUTPUT_RUN] = {{0}};
#pragma unroll 2
    for (uint row = slice * SPAN_ROWS; row < tile.blocks * CLB_BLOCK_ROWS;
         row += sizes.row_slices * SPAN_ROWS) {
      const span near = span_of(tile.x, row, column, sizes.columns);
      const span far = span_of(tile.x, row, column + pairs, sizes.columns);
      SCRATCH_SPACE const double *from = tile.scratch + row * sizes.stride + output;
#pragma unroll
      for (uint k = 0; k < CLB_OUTPUT_RUN; k++) {
        const span d_eta = SPAN_GATHER(from + min(k, last), sizes.stride);
        sum[0][k] += near * d_eta;
        sum[1][k] += far * d_eta;
      }
    }
#pragma unroll
    for (uint side = 0; side < 2; side++) {
      const ulong own = column + side * pairs;
      global double *to = tile.slots + slice * slot_size(sizes) + own * output_count(sizes);
#pragma unroll
      for (uint k = 0; k < CLB_OUTPUT_RUN; k++) {
        if (own > sizes.columns || k > last) continue;
        to[output + k] = (tile.starts_sums ? 0 : to[output + k]) + span_total(sum[side][k]);
      }
    }
  }
}
