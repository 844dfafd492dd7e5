/* PSIS-LOO. A work-group takes one row's log likelihoods, whose smallest have the largest
 * importance ratios. Barriers stand outside all conditions, so a row that cannot be smoothed goes
 * through the same steps. */

/* A row's scratch, CLB_TAIL_ARRAYS arrays. */
typedef struct {
  uint size, below;     /* its length, and how many of it are strictly below the cutoff */
  double least, cutoff; /* log likelihoods: the smallest, and the smallest outside the tail */
  global double *value, *draw; /* in increasing order */
  global double *excess, *work, *work_draw;
} group_tail;

/* The order in which items find the tail varies, so ties are ranked by their draws. */
CLB_INLINE uint sort_tail(local group_memory *memory, global const double *values, uint count,
                          group_tail tail) {
  if (get_local_id(0) == 0) memory->found = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  FOR_EACH(i, count) {
    if (values[i] < tail.cutoff) {
      const uint place = atomic_inc(&memory->found);
      tail.work[place] = values[i];
      tail.work_draw[place] = i;
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  const uint below = memory->found;
  FOR_FEW(i, tail.size) {
    const double value = i < below ? tail.work[i] : tail.cutoff;
    const double draw = i < below ? tail.work_draw[i] : 0;
    uint rank = i < below ? 0 : i;
    for (uint k = 0; k < (i < below ? below : 0); k++) {
      const double other = tail.work[k];
      rank += other < value || (other == value && tail.work_draw[k] < draw);
    }
    tail.value[rank] = value;
    tail.draw[rank] = draw;
    tail.excess[rank] = exp(tail.least - value) - exp(tail.least - tail.cutoff);
  }
  barrier(CLK_GLOBAL_MEM_FENCE);
  return below;
}

CLB_INLINE clb_pareto fit_tail(local group_memory *memory, group_tail tail) {
  const bool smooth =
      tail.size > 0 && clb_can_smooth(tail.size, tail.value[tail.size - 1] - tail.least);
  const uint grid = smooth ? clb_grid_size(tail.size) : 0;
  const double largest = smooth ? tail.excess[0] : 1;
  const double quartile = smooth ? tail.excess[clb_quartile_place(tail.size)] : 1;
  double top = -INFINITY;
  FOR_FEW(j, grid) {
    const double theta = clb_grid_point(j, tail.size, largest, quartile);
    double sum = 0;
#pragma unroll 1
    for (uint i = 0; i < tail.size; i++) sum += log1p(-theta * tail.excess[i]);
    tail.work[j] = clb_profile_likelihood(theta, sum / tail.size, tail.size);
    top = fmax(top, tail.work[j]);
  }
  top = group_max(memory, (double4)(top)).x;
  double4 sums = 0;
  FOR_FEW(j, grid) {
    const double weight = exp(tail.work[j] - top);
    sums.x += weight;
    sums.y += weight * clb_grid_point(j, tail.size, largest, quartile);
  }
  sums = group_sum(memory, sums);
  const double theta = sums.y / sums.x; /* NaN without a grid */
  double sum = 0;
  FOR_FEW(i, tail.size) sum += log1p(-theta * tail.excess[i]);
  return clb_pareto_from(theta, group_sum(memory, (double4)(sum)).x / tail.size, tail.size);
}

/* Leaves the log weights in `work`, and returns the tail's sum of weights and the log of the sum,
 * over all `count` draws, of weight over ratio. */
CLB_INLINE double2 smooth_tail(local group_memory *memory, group_tail tail, clb_pareto fit,
                               uint count) {
  double top = 0;
  FOR_FEW(i, tail.size) {
    const double raw = tail.least - tail.value[i];
    tail.work[i] =
        isfinite(fit.shape) ? clb_smoothed(i, tail.size, fit, exp(tail.least - tail.cutoff)) : raw;
    top = fmax(top, tail.work[i] - raw);
  }
  top = group_max(memory, (double4)(top)).x;
  double4 sums = 0;
  FOR_FEW(i, tail.size) {
    sums.x += exp(tail.work[i]);
    sums.y += exp(tail.work[i] - (tail.least - tail.value[i]) - top);
  }
  sums = group_sum(memory, sums);
  return (double2)(sums.x, top + log(sums.y + (count - tail.size) * exp(-top)));
}

/* The series is overwritten. */
SERIES_KERNEL pointwise_loo(global double *series, uint rows, uint count, uint with_expected,
                            global const clb_series_row *inputs, global double *scratch,
                            uint capacity, global double *results) {
  local group_memory memory;
  const size_t row = get_group_id(0);
  global double *values = series + row * count, *own = scratch + row * capacity * CLB_TAIL_ARRAYS;
  global const double *expected = with_expected ? values + (size_t)rows * count : values;
  const group_range range = find_range(&memory, values, count);
  const bool finite = !range.has_nan && isfinite(range.low) && isfinite(range.high);
  const uint used = finite ? count : 0;
  group_tail tail = {finite ? (uint)inputs[row].tail : 0,
                     0,
                     range.low,
                     0,
                     own,
                     own + capacity,
                     own + 2 * capacity,
                     own + 3 * capacity,
                     own + 4 * capacity};
  tail.cutoff = find_rank(&memory, values, count, range, tail.size).x;
  tail.below = sort_tail(&memory, values, used, tail);
  const clb_pareto fit = fit_tail(&memory, tail);
  const double2 smoothed = smooth_tail(&memory, tail, fit, count);

  /* The ratios above the cutoff, the likelihoods, and the draws at the cutoff with their means. */
  double4 body = 0;
  FOR_EACH(i, used) {
    const double value = values[i], ratio = exp(tail.least - value);
    const double tied = value == tail.cutoff;
    body += (double4)(value > tail.cutoff ? ratio : 0, exp(value - range.high), tied,
                      tied * expected[i]);
    values[i] = value > tail.cutoff ? ratio : -1;
  }
  body = group_sum(&memory, body);
  const double outside = body.z - (tail.size - tail.below), tied_mean = body.w / body.z;
  const double edge = exp(tail.least - tail.cutoff), weights = body.x + outside * edge + smoothed.x;
  const double scale = 1 / weights, even = exp(-smoothed.y);

  double4 spread = 0;
  FOR_EACH(i, used) {
    const double share = values[i] * scale;
    if (values[i] >= 0)
      spread += (double4)(share * share, (even - share) * (even - share), share * expected[i], 0);
  }
  FOR_FEW(i, tail.size) {
    const double share = exp(tail.work[i]) * scale;
    const double gap = exp(tail.work[i] - (tail.least - tail.value[i]) - smoothed.y) - share;
    const double mean = with_expected && i < tail.below ? expected[(uint)tail.draw[i]] : tied_mean;
    spread += (double4)(share * share, gap * gap, share * mean, 0);
  }
  const double share = edge * scale;
  spread =
      group_sum(&memory, spread) +
      outside * (double4)(share * share, (even - share) * (even - share), share * tied_mean, 0);

  if (get_local_id(0) != 0) return;
  global double *out = results + row * (CLB_LOO_EXPECTED + with_expected);
  const clb_loo_sums sums = {
      tail.least, range.high + log(body.y / count), weights, smoothed.y, spread.x, spread.y};
  clb_put_loo(sums, fit.shape, inputs[row].efficiency, out);
  if (with_expected) out[CLB_LOO_EXPECTED] = spread.z;
  for (uint k = 0; !finite && k < CLB_LOO_EXPECTED + with_expected; k++) out[k] = NAN;
}
