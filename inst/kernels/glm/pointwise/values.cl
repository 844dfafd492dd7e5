/* A work-item turns one row's linear predictors at one draw into a quantity, as
 * [component][row][draw]. The host defines FAMILY_VALUES, and the family's KEY, STEM, DPARS and
 * BY_Y if it has a mean. QUANTITY is a constant, or the argument. */

#ifdef KEY
#define EXPAND_VALUES(key, stem, dpars, by_y) CLB_DEFINE_VALUES(key, stem, dpars, by_y)
EXPAND_VALUES(KEY, STEM, DPARS, BY_Y)
#endif

kernel void pointwise_values(uint quantity, global const clb_point_row *inputs, uint first_row,
                             uint rows, uint draw_count, uint classes, uint predictors, ulong seed,
                             global const double *prepared, global const double *fixed,
                             uint fixed_count, uint table_stride, global double *eta,
                             global double *out) {
  const uint draw = get_global_id(0), row = get_global_id(1);
  if (draw >= draw_count) return;
  const size_t place = (size_t)row * draw_count + draw, stride = (size_t)rows * draw_count;
  const clb_bits key = QUANTITY == CLB_PREDICTED ? clb_row_key(seed, first_row + row) : 0;
  const clb_row_draw at = {.row = inputs[row],
                           .classes = classes,
                           .predictors = predictors,
                           .key = key + draw * CLB_KEY_PER_DRAW,
                           .prepared = prepared + draw,
                           .fixed = fixed + draw,
                           .fixed_count = fixed_count,
                           .table_stride = table_stride,
                           .eta = eta + place,
                           .out = out + place,
                           .eta_stride = stride,
                           .out_stride = stride};
  FAMILY_VALUES((clb_quantity)QUANTITY, &at);
}
