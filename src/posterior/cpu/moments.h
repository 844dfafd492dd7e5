/* Moments, ranges and quantiles of a series. Part of reduce_row.h. */
#ifndef CLB_POSTERIOR_CPU_MOMENTS_H
#define CLB_POSTERIOR_CPU_MOMENTS_H

#include "posterior/ranks.h"
#include "posterior/series.h"
#include "simd/vectors.h"

/* These need `real`. */
#include "kernels/posterior/series.h"

typedef struct {
  double low, high;
  bool has_nan;
} series_range;

CLB_INLINE series_range find_range(const double *values, size_t count) {
  real low = clb_real(values[0]), high = low;
  clb_mask ordered = low <= HUGE_VAL;
  for (size_t i = 0; i < count; i += CLB_LANES) {
    const real value = clb_select(clb_within(i, count), clb_load(values + i), values[0]);
    low = clb_at_most(low, value);
    high = clb_at_least(high, value);
    ordered &= value <= HUGE_VAL;
  }
  series_range range = {low[0], high[0], clb_any(~ordered)};
  for (size_t lane = 1; lane < CLB_LANES; lane++) {
    range.low = low[lane] < range.low ? low[lane] : range.low;
    range.high = high[lane] > range.high ? high[lane] : range.high;
  }
  return range;
}

CLB_INLINE double find_mean(const double *values, size_t count) {
  real sum = clb_real(0);
  for (size_t i = 0; i < count; i += CLB_LANES) {
    sum += clb_select(clb_within(i, count), clb_load(values + i), 0.0);
  }
  return clb_lane_sum(sum) / (double)count;
}

CLB_INLINE double find_variance(const double *values, size_t count, double mean) {
  real sum = clb_real(0);
  for (size_t i = 0; i < count; i += CLB_LANES) {
    const real step = clb_select(clb_within(i, count), clb_load(values + i) - mean, 0.0);
    sum += step * step;
  }
  return count > 1 ? clb_lane_sum(sum) / (double)(count - 1) : (double)NAN;
}

CLB_INLINE double log_mean_exp(const double *values, size_t count, double high) {
  const double top = isfinite(high) ? high : 0;
  real sum = clb_real(0);
  for (size_t i = 0; i < count; i += CLB_LANES) {
    sum += clb_select(clb_within(i, count), clb_exp(clb_load(values + i) - top), 0.0);
  }
  return top + log(clb_lane_sum(sum) / (double)count);
}

static CLB_TARGET void summarise(const clb_series_job *job, double *series, double *out) {
  const size_t count = job->draw_count;
  const double mean = find_mean(series, count);
  out[CLB_SUMMARY_MEAN] = mean;
  out[CLB_SUMMARY_SD] = sqrt(find_variance(series, count, mean));
  out += CLB_SUMMARY_QUANTILES;
  if (isnan(mean) && find_range(series, count).has_nan) {
    for (size_t q = 0; q < job->quantiles; q++) out[q] = (double)NAN;
  } else {
    clb_find_quantiles(series, count, job->probabilities, job->quantiles, out);
  }
}

static CLB_TARGET void waic(const clb_series_job *job, const double *series, double *out) {
  const size_t count = job->draw_count;
  out[0] = log_mean_exp(series, count, find_range(series, count).high);
  out[1] = find_variance(series, count, find_mean(series, count));
}

static CLB_TARGET void add_to_slot(const clb_series_job *job, const double *series, double share,
                                   double *slot) {
  const size_t stride = job->stride;
  for (size_t i = 0; i < stride; i += CLB_LANES) {
    double *rows = slot + CLB_SLOT_ROWS * stride + i, *mean = slot + CLB_SLOT_MEAN * stride + i;
    double *squares = slot + CLB_SLOT_SQUARES * stride + i;
    double *variance = slot + CLB_SLOT_VARIANCE * stride + i;
    const clb_slot before = {clb_load(rows), clb_load(mean), clb_load(squares), clb_load(variance)};
    const clb_slot after =
        clb_slot_add(before, share, clb_load(series + i), clb_load(series + stride + i));
    clb_store(rows, after.rows);
    clb_store(mean, after.mean);
    clb_store(squares, after.squares);
    clb_store(variance, after.variance);
  }
}

#endif
