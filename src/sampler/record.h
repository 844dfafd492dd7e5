/* Writes each chain's draws into the result. */
#ifndef CLB_SAMPLER_RECORD_H
#define CLB_SAMPLER_RECORD_H

#include "sampler/ensemble.h"

typedef struct {
  double *mean, *squares; /* Welford's running sums of the thinned variables */
  size_t thinned_draws, stall, longest_stall, divergences;
  bool waiting; /* the chain's current point is a draw that is not written yet */
  size_t draw;  /* its number in this run */
} clb_chain_record;

typedef struct {
  const clb_ensemble *ensemble; /* the first mode's */
  clb_result *result;
  clb_chain_record *chains; /* in the ensemble's order */
  size_t attempt;           /* from 1 */
  double *theta;            /* of a batch */
  clb_draw_id *ids;
} clb_recorder;

CLB_MUST_USE clb_status clb_recorder_start(clb_recorder *recorder, clb_ensemble *ensemble,
                                           clb_result *result, clb_error *err);

/* A run's `listen` and `write`: the first records an iteration's statistics, and the second the
 * variables of the draws that wait. */
void clb_record_iteration(void *recorder, clb_chain *chain, size_t draw);
CLB_MUST_USE clb_status clb_record_draws(void *recorder, const clb_ensemble *ensemble,
                                         clb_error *err);

/* Fills the result's summaries over the running chains, once all draws are in. */
void clb_recorder_pool(const clb_recorder *recorder);

#endif
