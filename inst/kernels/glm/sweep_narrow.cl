/* With few columns, a work-item keeps its chain's coefficients and sums in registers and takes a
 * span of rows at a time, with no tile and no barrier. It loads each span a step ahead. */

typedef struct {
  span x[COLUMNS + 1];
  row_inputs inputs[SPAN_ROWS];
} narrow_rows;

/* Beyond the end it repeats the last rows. */
GLM_INLINE void load_span(clb_glm_sizes sizes, global const double *x, row_data data, uint row,
                          narrow_rows *to) {
  const uint last = sizes.rows - 1;
  EACH(j, COLUMNS + 1) to->x[j] = span_of(x, min(row, last / SPAN_ROWS * SPAN_ROWS), j, COLUMNS);
  EACH(i, SPAN_ROWS) to->inputs[i] = load_inputs(data, sizes.first_row + min(row + i, last));
}

GLM_INLINE void sweep_rows(clb_glm_sizes sizes, global const double *x, row_data data,
                           tile_view tile, chain_sums *sums, CUTPOINT_SPACE double *cutpoint_sums) {
  const uint width = output_count(sizes), step = get_num_groups(0) * sums->lanes * SPAN_ROWS;
  const uint output = min(sums->chain * PREDICTORS, tile.outputs - PREDICTORS);
  const uint end = has_rows(sizes, tile, sums) ? sizes.rows : 0;
  double coefficients[PREDICTORS][COLUMNS + 1], gradient[PREDICTORS][COLUMNS + 1] = {{0}};
  EACH(a, PREDICTORS) EACH(j, COLUMNS + 1) {
    coefficients[a][j] = tile.coefficients[j * width + output + a];
  }
  uint row = (get_group_id(0) * sums->lanes + sums->lane) * SPAN_ROWS;
  narrow_rows next;
  load_span(sizes, x, data, row, &next);
#pragma unroll 1
  for (; row < end; row += step) {
    const narrow_rows now = next;
    load_span(sizes, x, data, row + step, &next);
    EACH(i, SPAN_ROWS) {
      if (row + i >= end) break;
      double eta[PREDICTORS];
      EACH(a, PREDICTORS) {
        eta[a] = coefficients[a][COLUMNS];
        EACH(j, COLUMNS) eta[a] += span_row(now.x[j], i) * coefficients[a][j];
      }
      evaluate_row(sizes, tile, data, sizes.first_row + row + i, now.inputs[i], eta, sums,
                   cutpoint_sums);
      EACH(a, PREDICTORS) EACH(j, COLUMNS + 1) gradient[a][j] += span_row(now.x[j], i) * eta[a];
    }
  }
  EACH(a, PREDICTORS) EACH(j, COLUMNS + 1) {
    store_lane_sums(sizes, tile, gradient[a][j], tile.slots + j * width + a, PREDICTORS);
  }
}
