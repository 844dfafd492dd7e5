/* PSIS-LOO for one row's log likelihoods, whose smallest have the largest importance ratios. Only
 * the tail is sorted. Part of reduce_row.h. */
#ifndef CLB_POSTERIOR_CPU_PSIS_H
#define CLB_POSTERIOR_CPU_PSIS_H

#include <string.h>

#include "posterior/cpu/moments.h"

enum { SAMPLE_STEP = 16 };

typedef struct {
  size_t size, outside; /* its length, and the draws at the cutoff that it leaves out */
  double least, cutoff; /* log likelihoods: the smallest, and the smallest outside the tail */
  double *value;        /* in increasing order */
  double *excess, *work;
} tail_record;

/* A value that a few more than `wanted` are likely to stay under, judged from a sample. */
CLB_INLINE double guess_limit(const double *values, size_t count, size_t wanted, double *scratch) {
  const size_t size = count / SAMPLE_STEP, expected = wanted / SAMPLE_STEP;
  const size_t rank = expected + 2 + (size_t)(2 * sqrt((double)expected));
  if (rank >= size) return HUGE_VAL;
  for (size_t i = 0; i < size; i++) scratch[i] = values[i * SAMPLE_STEP];
  clb_sort_places(scratch, size, rank, rank + 1);
  return scratch[rank];
}

CLB_INLINE size_t collect(const double *values, size_t count, double limit, double *out) {
  size_t found = 0;
  for (size_t i = 0; i < count; i++) {
    out[found] = values[i];
    found += values[i] <= limit;
  }
  return found;
}

CLB_INLINE void sort_tail(const double *values, size_t count, tail_record *tail) {
  const double limit = guess_limit(values, count, tail->size, tail->value);
  size_t found = collect(values, count, limit, tail->value);
  if (found <= tail->size) found = collect(values, count, HUGE_VAL, tail->value);
  clb_sort_places(tail->value, found, 0, tail->size + 1);
  tail->least = tail->value[0];
  tail->cutoff = tail->value[tail->size];
  for (size_t i = tail->size; i < found; i++) tail->outside += tail->value[i] == tail->cutoff;
  const real edge = clb_exp(clb_real(tail->least - tail->cutoff));
  clb_store(tail->value + tail->size, clb_real(tail->cutoff));
  for (size_t i = 0; i < tail->size; i += CLB_LANES) { /* spare lanes get an excess of 0 */
    clb_store(tail->excess + i, clb_exp(tail->least - clb_load(tail->value + i)) - edge);
  }
}

/* The mean of log1p(-theta * excess). Factors share a logarithm, unless their product could
 * overflow or is so near 1 that it would lose digits. */
CLB_INLINE double shape_at(const tail_record *tail, double theta) {
  const double reach = fabs(theta) * tail->excess[0];
  const size_t run = (size_t)16 * CLB_LANES;
  real sum = clb_real(0);
  if (reach > 0.05 && reach < 1e15) {
    for (size_t first = 0; first < tail->size; first += run) {
      real product = clb_real(1);
      for (size_t i = first; i < first + run && i < tail->size; i += CLB_LANES) {
        product *= 1 - theta * clb_load(tail->excess + i);
      }
      sum += clb_log(product);
    }
  } else {
    for (size_t i = 0; i < tail->size; i += CLB_LANES) {
      sum += clb_log1p(-theta * clb_load(tail->excess + i));
    }
  }
  return clb_lane_sum(sum) / (double)tail->size;
}

CLB_INLINE clb_pareto fit_tail(const tail_record *tail) {
  const size_t size = tail->size, grid = clb_grid_size(size);
  if (size == 0 || !clb_can_smooth(size, tail->value[size - 1] - tail->least)) {
    return (clb_pareto){HUGE_VAL, 0};
  }
  const double largest = tail->excess[0], quartile = tail->excess[clb_quartile_place(size)];
  double top = -HUGE_VAL, total = 0, moment = 0;
  for (size_t j = 0; j < grid; j++) {
    const double theta = clb_grid_point(j, size, largest, quartile);
    tail->work[j] = clb_profile_likelihood(theta, shape_at(tail, theta), size);
    top = tail->work[j] > top ? tail->work[j] : top;
  }
  for (size_t j = 0; j < grid; j++) {
    const double weight = exp(tail->work[j] - top);
    total += weight;
    moment += weight * clb_grid_point(j, size, largest, quartile);
  }
  return clb_pareto_from(moment / total, shape_at(tail, moment / total), size);
}

/* Leaves the weights in `excess`, and the logs of weight over ratio in `work`. */
CLB_INLINE void smooth_tail(const tail_record *tail, clb_pareto fit) {
  const double edge = exp(tail->least - tail->cutoff);
  for (size_t i = 0; i < tail->size; i += CLB_LANES) {
    const real raw = tail->least - clb_load(tail->value + i);
    const real place = clb_count_from((double)i);
    const real logged = isfinite(fit.shape) ? clb_smoothed(place, tail->size, fit, edge) : raw;
    clb_store(tail->excess + i, clb_select(clb_within(i, tail->size), clb_exp(logged), 0.0));
    clb_store(tail->work + i, clb_select(clb_within(i, tail->size), logged - raw, -HUGE_VAL));
  }
}

/* Outside the tail, weight over ratio is 1. */
CLB_INLINE double log_product_sum(const tail_record *tail, size_t count) {
  const double top = tail->size == 0 ? 0 : fmax(find_range(tail->work, tail->size).high, 0);
  real sum = clb_real(0);
  for (size_t i = 0; i < tail->size; i += CLB_LANES) sum += clb_exp(clb_load(tail->work + i) - top);
  return top + log(clb_lane_sum(sum) + (double)(count - tail->size) * exp(-top));
}

/* The weighted sum of `expected` over the draws up to the cutoff. Those at it share their weights.
 * `seen` has room to count the tail's equal values. */
CLB_INLINE double weigh_tail(const tail_record *tail, const double *values, const double *expected,
                             size_t count, double *seen) {
  double sum = 0, tied_sum = 0;
  size_t tied = 0, below = 0;
  memset(seen, 0, tail->size * sizeof(double));
  for (size_t i = 0; i < count; i++) {
    if (values[i] == tail->cutoff) tied++, tied_sum += expected[i];
    if (values[i] >= tail->cutoff) continue;
    size_t place = 0;
    for (size_t span = tail->size; span > 1; span -= span / 2) {
      place += tail->value[place + span / 2 - 1] < values[i] ? span / 2 : 0;
    }
    sum += tail->excess[place + (size_t)seen[place]++] * expected[i];
    below++;
  }
  double tied_weight = (double)tail->outside * exp(tail->least - tail->cutoff);
  for (size_t i = below; i < tail->size; i++) tied_weight += tail->excess[i];
  return sum + tied_weight * tied_sum / (double)tied;
}

/* Replaces the values above the cutoff by their ratios and the others by -1, and returns the sum of
 * all weights. */
CLB_INLINE double take_ratios(const tail_record *tail, double *values, size_t count) {
  real sum = clb_real(0);
  for (size_t i = 0; i < count; i += CLB_LANES) {
    const real value = clb_load(values + i), ratio = clb_exp(tail->least - value);
    const clb_mask body = clb_within(i, count) & (value > tail->cutoff);
    sum += clb_select(body, ratio, 0.0);
    clb_store(values + i, clb_select(body, ratio, -1.0));
  }
  for (size_t i = 0; i < tail->size; i += CLB_LANES) sum += clb_load(tail->excess + i);
  return clb_lane_sum(sum) + (double)tail->outside * exp(tail->least - tail->cutoff);
}

CLB_INLINE void add_spread(const tail_record *tail, const double *ratios, size_t count,
                           clb_loo_sums *sums) {
  const double scale = 1 / sums->weights, even = exp(-sums->log_product);
  real squares = clb_real(0), deviations = clb_real(0);
  for (size_t i = 0; i < count; i += CLB_LANES) {
    const real ratio = clb_load(ratios + i), share = clb_select(ratio < 0, 0.0, ratio * scale);
    const real gap = clb_select(ratio < 0, 0.0, even - share);
    squares += share * share;
    deviations += gap * gap;
  }
  for (size_t i = 0; i < tail->size; i += CLB_LANES) {
    const real share = clb_load(tail->excess + i) * scale;
    const real gap = clb_exp(clb_load(tail->work + i) - sums->log_product) - share;
    squares += share * share;
    deviations += gap * gap;
  }
  const double edge = exp(tail->least - tail->cutoff) * scale, outside = (double)tail->outside;
  sums->squares = clb_lane_sum(squares) + outside * edge * edge;
  sums->deviations = clb_lane_sum(deviations) + outside * (even - edge) * (even - edge);
}

CLB_INLINE double weigh_body(const double *ratios, const double *expected, size_t count) {
  real sum = clb_real(0);
  for (size_t i = 0; i < count; i += CLB_LANES) {
    const real ratio = clb_load(ratios + i);
    sum += clb_select(ratio < 0, 0.0, ratio * clb_load(expected + i));
  }
  return clb_lane_sum(sum);
}

static CLB_TARGET void loo(const clb_series_job *job, const clb_series_row *inputs, double *series,
                           double *scratch, double *out) {
  const size_t count = job->draw_count;
  const series_range range = find_range(series, count);
  if (range.has_nan || !isfinite(range.low) || !isfinite(range.high)) {
    for (size_t k = 0; k < clb_statistic_count(job); k++) out[k] = (double)NAN;
    return;
  }
  tail_record tail = {.size = (size_t)inputs->tail};
  tail.excess = scratch;
  tail.work = scratch + job->tail_capacity;
  tail.value = scratch + 3 * job->tail_capacity;
  sort_tail(series, count, &tail);
  const clb_pareto fit = fit_tail(&tail);
  smooth_tail(&tail, fit);
  clb_loo_sums sums = {.least = tail.least,
                       .log_mean = log_mean_exp(series, count, range.high),
                       .log_product = log_product_sum(&tail, count)};
  const bool with_expected = job->components > 1;
  const double *expected = series + job->stride;
  const double in_tail =
      with_expected ? weigh_tail(&tail, series, expected, count, scratch + 2 * job->tail_capacity)
                    : 0;
  sums.weights = take_ratios(&tail, series, count);
  add_spread(&tail, series, count, &sums);
  clb_put_loo(sums, fit.shape, inputs->efficiency, out);
  if (with_expected) {
    out[CLB_LOO_EXPECTED] = (in_tail + weigh_body(series, expected, count)) / sums.weights;
  }
}

#endif
