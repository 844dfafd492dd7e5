/* Writes each chain's draws into the result. */
#ifndef CLB_SAMPLER_RECORD_H
#define CLB_SAMPLER_RECORD_H

#include "sampler/ensemble.h"

typedef struct {
  double *theta, *values;
  double *effect_mean, *effect_squares; /* Welford's running sums */
  size_t effect_draws, stall, longest_stall, divergences;
} clb_chain_record;

typedef struct {
  const clb_ensemble *ensemble;
  clb_result *result;
  clb_chain_record *chains; /* in the ensemble's order */
  size_t attempt;           /* from 1 */
} clb_recorder;

CLB_MUST_USE clb_status clb_recorder_start(clb_recorder *recorder, clb_ensemble *ensemble,
                                           clb_result *result, clb_error *err);

/* A clb_listener, for runs that start at draw `result->done`. */
void clb_record_draw(void *recorder, clb_chain *chain, size_t iteration);

/* Fills the result's summaries over the running chains, once all draws are in. */
void clb_recorder_pool(const clb_recorder *recorder);

#endif
