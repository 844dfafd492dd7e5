/* Summaries of draws, with the rank-normalised diagnostics of Vehtari, Gelman, Simpson, Carpenter
 * and Buerkner (2021) as the posterior package computes them. */
#ifndef CLB_POSTERIOR_DIAGNOSTICS_H
#define CLB_POSTERIOR_DIAGNOSTICS_H

#include <stddef.h>

#include "base/status.h"

typedef enum {
  CLB_MEAN,
  CLB_SD,
  CLB_MEDIAN,
  CLB_MAD,
  CLB_RHAT,
  CLB_ESS_BULK,
  CLB_ESS_TAIL,
  CLB_MCSE_MEAN,
  CLB_SUMMARY_COUNT
} clb_draw_summary;

typedef struct {
  const double *values; /* iterations x chains x parameters */
  size_t iterations, chains, parameters;
} clb_draws;

/* Fills `out`, parameters x (CLB_SUMMARY_COUNT + probability_count), with the summaries and then
 * the quantiles. What is not defined, such as R-hat for constant draws, is `missing`. */
CLB_MUST_USE clb_status clb_summarise(const clb_draws *draws, const double *probabilities,
                                      size_t probability_count, double missing, size_t threads,
                                      double *out, clb_error *err);

/* Only the medians and then the deviations, as by R's mad(), for the many group effects whose full
 * diagnostics would take seconds. There is at least one draw, and all are finite. */
CLB_MUST_USE clb_status clb_median_and_mad(const clb_draws *draws, size_t threads, double *out,
                                           clb_error *err);

#endif
