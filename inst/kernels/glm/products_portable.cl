/* The two products of a tile for any device. Sizes are known only at run time, so the gradient is
 * kept in the work-group's slots, where each element has one owner. */

#define SHARED_ROWS CLB_BLOCK_ROWS

typedef int product_state;

INLINE void start_products(clb_glm_sizes sizes, tile_view tile, product_state *state) {}
INLINE void finish_products(clb_glm_sizes sizes, tile_view tile, product_state *state) {}

/* scratch = [X 1] b, one column slice at a time. */
INLINE void multiply_forward(clb_glm_sizes sizes, tile_view tile, product_state *state) {
  const uint spans = tile.rows / SPAN_ROWS, runs = pieces(tile.outputs, CLB_OUTPUT_RUN);
  for (uint task = ITEM; task < spans * runs * sizes.column_slices; task += FUSED_SIZE) {
    const uint row = REMAINDER(task, spans) * SPAN_ROWS;
    const uint output = REMAINDER(task / spans, runs) * CLB_OUTPUT_RUN;
    const uint slice = task / spans / runs, last = tile.outputs - 1 - output;
    const uint end = min((slice + 1) * sizes.slice_columns, sizes.columns);
    global const real *x = tile.x + panel_index(tile.row + row, 0, sizes.columns);
    span sum[CLB_OUTPUT_RUN];
    EACH(k, CLB_OUTPUT_RUN) {
      sum[k] = slice == 0 ? coefficient(sizes, tile, sizes.columns, output + k) : 0;
    }
#pragma unroll 4
    for (uint column = slice * sizes.slice_columns; column < end; column++) {
      const span values = *(global const span *)(x + column * CLB_PANEL_ROWS);
      global const real *b = tile.coefficients + panel_index(column, output, output_count(sizes));
      EACH(k, CLB_OUTPUT_RUN) sum[k] += values * b[min(k, last) * CLB_PANEL_ROWS];
    }
    SCRATCH_SPACE real *to = tile.scratch + slice * sizes.slice_size + row * sizes.stride;
    EACH(k, CLB_OUTPUT_RUN) {
      if (k <= last) SPAN_SCATTER(sum[k], to + output + k, sizes.stride);
    }
  }
}

/* slots += [X 1]' scratch. A task takes two columns, to share its reads of the scratch. */
INLINE void multiply_backward(clb_glm_sizes sizes, tile_view tile, product_state *state) {
  const uint pairs = sizes.columns / 2 + 1, runs = pieces(tile.outputs, CLB_OUTPUT_RUN);
  global const real *x = tile.x + panel_index(tile.row, 0, sizes.columns);
  for (uint task = ITEM; task < pairs * runs * sizes.row_slices; task += FUSED_SIZE) {
    const uint column = REMAINDER(task, pairs);
    const uint output = REMAINDER(task / pairs, runs) * CLB_OUTPUT_RUN;
    const uint slice = task / pairs / runs, last = tile.outputs - 1 - output;
    span sum[2][CLB_OUTPUT_RUN] = {{0}};
#pragma unroll 2
    for (uint row = slice * SPAN_ROWS; row < tile.rows; row += sizes.row_slices * SPAN_ROWS) {
      const span near = span_of(x, row, column, sizes.columns);
      const span far = span_of(x, row, column + pairs, sizes.columns);
      SCRATCH_SPACE const real *from = tile.scratch + row * sizes.stride + output;
      EACH(k, CLB_OUTPUT_RUN) {
        const span d_eta = SPAN_GATHER(from + min(k, last), sizes.stride);
        sum[0][k] += near * d_eta;
        sum[1][k] += far * d_eta;
      }
    }
    global real *to = tile.slots + slice * slot_size(sizes) + (ulong)output * (sizes.columns + 1);
    EACH(side, 2) EACH(k, CLB_OUTPUT_RUN) {
      const uint own = column + side * pairs;
      if (own > sizes.columns || k > last) continue;
      add_to_slot(tile.starts_sums, to + k * (sizes.columns + 1) + own, span_total(sum[side][k]));
    }
  }
}
