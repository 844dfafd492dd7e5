/* Reductions of a block's series. A work-group takes one series and writes its results side by
 * side. */

SERIES_KERNEL pointwise_summaries(global const double *series, uint count,
                                  global const double *probabilities, uint quantiles,
                                  global double *results) {
  local group_memory memory;
  global const double *values = series + get_group_id(0) * count;
  global double *out = results + get_group_id(0) * (CLB_SUMMARY_QUANTILES + quantiles);
  const double2 moments = find_moments(&memory, values, count);
  const group_range range = find_range(&memory, values, quantiles > 0 ? count : 0);
  for (uint q = 0; q < quantiles; q++) {
    const double place = (count - 1) * probabilities[q], rank = floor(place);
    const double2 around = find_rank(&memory, values, count, range, (uint)rank);
    if (get_local_id(0) == 0) {
      out[CLB_SUMMARY_QUANTILES + q] =
          range.has_nan ? NAN : clb_interpolate(around.x, around.y, place - rank);
    }
  }
  if (get_local_id(0) == 0) {
    out[CLB_SUMMARY_MEAN] = moments.x;
    out[CLB_SUMMARY_SD] = sqrt(moments.y);
  }
}

SERIES_KERNEL pointwise_waic(global const double *series, uint count, global double *results) {
  local group_memory memory;
  global const double *values = series + get_group_id(0) * count;
  const double variance = find_moments(&memory, values, count).y;
  const double high = find_range(&memory, values, count).high, top = isfinite(high) ? high : 0;
  double sum = 0;
  FOR_EACH(i, count) sum += exp(values[i] - top);
  sum = group_sum(&memory, (double4)(sum)).x;
  if (get_local_id(0) == 0)
    vstore2((double2)(top + log(sum / count), variance), get_group_id(0), results);
}

/* A work-item adds every CLB_SLOTS-th row to one slot at one draw. */
kernel void pointwise_slots(global const double *series, uint rows, uint count, uint stride,
                            global const clb_series_row *inputs, global double *slots) {
  const uint draw = get_global_id(0);
  if (draw >= count) return;
  global double *own = slots + get_global_id(1) * CLB_SLOT_ARRAYS * stride + draw;
  clb_slot slot = {own[CLB_SLOT_ROWS * stride], own[CLB_SLOT_MEAN * stride],
                   own[CLB_SLOT_SQUARES * stride], own[CLB_SLOT_VARIANCE * stride]};
  for (size_t row = get_global_id(1); row < rows; row += CLB_SLOTS) {
    slot = clb_slot_add(slot, inputs[row].share, series[row * count + draw],
                        series[(rows + row) * count + draw]);
  }
  own[CLB_SLOT_ROWS * stride] = slot.rows;
  own[CLB_SLOT_MEAN * stride] = slot.mean;
  own[CLB_SLOT_SQUARES * stride] = slot.squares;
  own[CLB_SLOT_VARIANCE * stride] = slot.variance;
}
