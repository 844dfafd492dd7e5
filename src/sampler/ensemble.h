/* All chains together: gathers the point that each wants, evaluates them in one call, and hands
 * the results back. */
#ifndef CLB_SAMPLER_ENSEMBLE_H
#define CLB_SAMPLER_ENSEMBLE_H

#include "sampler/chain.h"
#include "sampler/metric.h"
#include "sampler/partition.h"

typedef struct {
  const clb_target *target;
  const clb_control *control;
  clb_arena arena; /* owns everything below */
  clb_metric metric;
  clb_adaptation adaptation;
  clb_chain *chains;
  size_t running; /* the leading chains that clb_ensemble_run() moves */
  size_t passes;

  /* If set, the chains keep to one of its cells. */
  const clb_partition *partition;
  size_t cell;
  double *written; /* by chain, if the target has several modes */

  /* By slot of an evaluation. */
  double *theta, *lp, *gradient;
  size_t *chain_in_slot;
  size_t *iterations_done; /* by chain */
} clb_ensemble;

/* Release `arena` afterwards, whatever the status. */
CLB_MUST_USE clb_status clb_ensemble_start(clb_ensemble *ensemble, const clb_target *target,
                                           const clb_control *control, clb_error *err);

/* Puts the metric and the adaptation back to the target's own. */
CLB_MUST_USE clb_status clb_ensemble_reset_adaptation(clb_ensemble *ensemble, clb_error *err);
CLB_MUST_USE clb_status clb_ensemble_use_nuts(clb_ensemble *ensemble, clb_error *err);
/* Makes one chain the first, and stops the others. */
void clb_ensemble_keep_one(clb_ensemble *ensemble, size_t chain);

/* Fills the value and gradient of the `trial` point of the first `count` chains. */
CLB_MUST_USE clb_status clb_ensemble_evaluate(clb_ensemble *ensemble, size_t count, clb_error *err);
/* The same for the running chains that are not `idle`. */
CLB_MUST_USE clb_status clb_ensemble_evaluate_some(clb_ensemble *ensemble, const bool *idle,
                                                   clb_error *err);

/* Makes each chain's `trial` point its current one, first drawing it towards the mode until the
 * density there is finite and at least `floor`. */
CLB_MUST_USE clb_status clb_ensemble_settle(clb_ensemble *ensemble, double floor, clb_error *err);

/* Worker threads call it after each of a chain's iterations, counted from 0. */
typedef void (*clb_listener)(void *context, clb_chain *chain, size_t iteration);

typedef struct {
  size_t iterations;
  clb_listener listen;
  void *context;
  const char *stage;    /* for the progress bar */
  size_t before, total; /* the stage's iterations before this run, and in all */
  bool writes;          /* the listener needs write_array() of a draw, and not the point */
} clb_run;

static inline bool clb_ensemble_is_resident(const clb_ensemble *ensemble) {
  return ensemble->target->resident != NULL && ensemble->adaptation.algorithm == CLB_SPLIT_HMC;
}

CLB_MUST_USE clb_status clb_ensemble_run(clb_ensemble *ensemble, const clb_run *run,
                                         clb_error *err);
/* Leaves out the chains that are `idle`; a resident ensemble has none. */
CLB_MUST_USE clb_status clb_ensemble_run_some(clb_ensemble *ensemble, const clb_run *run,
                                              const bool *idle, clb_error *err);

/* lockstep.c: the same, if the ensemble is resident. */
CLB_MUST_USE clb_status clb_lockstep_run(clb_ensemble *ensemble, const clb_run *run,
                                         clb_error *err);

/* Steps of the set-up and warm-up, each in its own file. */

/* Sets the metric to the Laplace approximation. `found` is false if there seems to be no mode; the
 * metric is then as it was. */
CLB_MUST_USE clb_status clb_find_laplace(clb_ensemble *ensemble, bool *found, clb_error *err);

/* Gives the metric a low-rank update along the directions in which the target is still far from
 * N(0, I). */
CLB_MUST_USE clb_status clb_find_lanczos_directions(clb_ensemble *ensemble, clb_error *err);

/* Tunes independence Metropolis and starts the chains, if it `works` well enough here. */
CLB_MUST_USE clb_status clb_tune_independence(clb_ensemble *ensemble, clb_result *result,
                                              bool *works, clb_error *err);

/* Starts the chains and tunes a Hamiltonian sampler. */
CLB_MUST_USE clb_status clb_warm_up(clb_ensemble *ensemble, clb_result *result, clb_error *err);

#endif
