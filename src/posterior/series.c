#include "posterior/series.h"

#include <math.h>

enum { STRIDE_GRAIN = 16 };

size_t clb_statistic_count(const clb_series_job *job) {
  if (job->reduction == CLB_SUMMARISE) return CLB_SUMMARY_QUANTILES + job->quantiles;
  return job->reduction == CLB_LOO ? CLB_LOO_EXPECTED + job->components - 1 : 2;
}

size_t clb_series_result_count(const clb_series_job *job) {
  if (job->reduction == CLB_OVER_ROWS) return 2 * job->draw_count;
  if (job->reduction == CLB_KEEP_ALL) return job->rows * job->components * job->draw_count;
  return job->rows * clb_reduced_count(job) * clb_statistic_count(job);
}

/* As in the loo package, but one draw always stays outside. */
static double tail_length(size_t draws, double efficiency) {
  const double count = (double)draws;
  return fmin(ceil(fmin(0.2 * count, 3 * sqrt(count / efficiency))), count - 1);
}

void clb_series_prepare(clb_series_job *job, clb_arena *arena) {
  job->stride = (job->draw_count + STRIDE_GRAIN - 1) / STRIDE_GRAIN * STRIDE_GRAIN;
  double least = HUGE_VAL;
  for (size_t i = 0; i < job->efficiency_count; i++) least = fmin(least, job->efficiencies[i]);
  /* The grid of the Pareto fit, and a last vector's spare lanes, fit in the margin. */
  job->tail_capacity = (size_t)tail_length(job->draw_count, least) + 48;
  if (job->reduction == CLB_OVER_ROWS) {
    job->slots = CLB_TAKE(arena, double, (job->stride * CLB_SLOTS * CLB_SLOT_ARRAYS));
  }
}

/* Pools the slots' means and squares as Chan, Golub and LeVeque (1979) do. */
void clb_series_finish(const clb_series_job *job) {
  if (job->reduction != CLB_OVER_ROWS) return;
  for (size_t draw = 0; draw < job->draw_count; draw++) {
    double rows = 0, mean = 0, squares = 0, variance = 0;
    for (size_t slot = 0; slot < CLB_SLOTS; slot++) {
      const double *own = job->slots + slot * CLB_SLOT_ARRAYS * job->stride + draw;
      const double added = own[CLB_SLOT_ROWS * job->stride];
      if (added == 0) continue;
      const double step = own[CLB_SLOT_MEAN * job->stride] - mean, share = added / (rows + added);
      squares += own[CLB_SLOT_SQUARES * job->stride] + step * step * rows * share;
      mean += step * share;
      variance += own[CLB_SLOT_VARIANCE * job->stride];
      rows += added;
    }
    job->out[draw] = rows > 1 ? squares / (rows - 1) : (double)NAN;
    job->out[job->draw_count + draw] = variance / rows;
  }
}

clb_series_row clb_series_row_at(const clb_series_job *job, size_t row) {
  const double efficiency = job->efficiencies[job->efficiency_count > 1 ? row : 0];
  return (clb_series_row){.share = job->shares == NULL ? 1 : job->shares[row],
                          .efficiency = efficiency,
                          .tail = tail_length(job->draw_count, efficiency)};
}

void clb_series_store(const clb_series_job *job, size_t row, size_t component,
                      const double *statistics) {
  const size_t components = clb_reduced_count(job);
  for (size_t k = 0, count = clb_statistic_count(job); k < count; k++) {
    job->out[(k * components + component) * job->rows + row] = statistics[k];
  }
}
