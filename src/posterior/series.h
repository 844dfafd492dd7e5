/* Reduces a quantity by row and draw, which any source makes in blocks of rows. Results do not
 * depend on the threads. */
#ifndef CLB_POSTERIOR_SERIES_H
#define CLB_POSTERIOR_SERIES_H

#include "base/memory.h"
#include "kernels/posterior/layout.h"

typedef enum {
  CLB_KEEP_ALL,  /* draws x rows x components */
  CLB_SUMMARISE, /* rows x components x statistics */
  CLB_LOO,       /* rows x statistics, of log likelihoods and perhaps of values to average */
  CLB_WAIC,      /* rows x (log mean exp, variance) */
  CLB_OVER_ROWS  /* draws x (variance of the first component, mean of the second) */
} clb_series_reduction;

typedef struct {
  clb_series_reduction reduction;
  size_t rows, draw_count, components;
  const double *probabilities; /* in increasing order */
  size_t quantiles;
  const double *efficiencies; /* r_eff: one for each row, or one for all */
  size_t efficiency_count;
  const double *shares; /* NULL, or how often each row counts in CLB_OVER_ROWS */
  double *out;          /* column-major */

  /* From clb_series_prepare(). */
  size_t stride; /* the draws, padded to whole strips */
  size_t tail_capacity;
  double *slots; /* for CLB_OVER_ROWS */
} clb_series_job;

/* For CLB_SUMMARISE, CLB_LOO and CLB_WAIC: the series that a row reduces, and the values of each.
 */
static inline size_t clb_reduced_count(const clb_series_job *job) {
  return job->reduction == CLB_SUMMARISE ? job->components : 1;
}
size_t clb_statistic_count(const clb_series_job *job);

/* The length of `out`. */
size_t clb_series_result_count(const clb_series_job *job);

/* The caller tests the arena. */
void clb_series_prepare(clb_series_job *job, clb_arena *arena);

/* Call it after the last block. */
void clb_series_finish(const clb_series_job *job);

clb_series_row clb_series_row_at(const clb_series_job *job, size_t row);

void clb_series_store(const clb_series_job *job, size_t row, size_t component,
                      const double *statistics);

#endif
