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

  /* By slot of an evaluation. */
  double *theta, *lp, *gradient, *variables;
  size_t *chain_in_slot;
  size_t *iterations_done; /* by chain */
} clb_ensemble;

/* Release `arena` afterwards, whatever the status. */
CLB_MUST_USE clb_status clb_ensemble_start(clb_ensemble *ensemble, const clb_target *target,
                                           const clb_control *control, uint64_t first_stream,
                                           clb_error *err);

/* Puts the metric and the adaptation back to the target's own. */
CLB_MUST_USE clb_status clb_ensemble_reset_adaptation(clb_ensemble *ensemble, clb_error *err);
CLB_MUST_USE clb_status clb_ensemble_use_nuts(clb_ensemble *ensemble, clb_error *err);

/* Fills `variables` for the first `count` slots, to tell modes apart. */
CLB_MUST_USE clb_status clb_ensemble_locate(const clb_ensemble *ensemble, size_t count,
                                            clb_error *err);

/* Evaluates the `trial` points of the first `count` chains, but for any that are `idle`. */
CLB_MUST_USE clb_status clb_ensemble_log_density(clb_ensemble *ensemble, size_t count,
                                                 const bool *idle, clb_error *err);

/* Makes each chain's `trial` point its current one, first drawing it towards the mode until the
 * density there is finite and at least `floor`. */
CLB_MUST_USE clb_status clb_ensemble_settle(clb_ensemble *ensemble, double floor, clb_error *err);

typedef struct {
  const char *stage;    /* for the progress bar */
  size_t before, total; /* the stage's iterations before this run, and in all */
  size_t iterations;
  const bool *idle; /* NULL, or the chains to leave out; a resident ensemble has none */

  /* Both may be NULL. Worker threads `listen` after each of a chain's iterations, numbered in the
   * stage. The main thread may then `write` the chain's current point, before it moves again. */
  void (*listen)(void *context, clb_chain *chain, size_t iteration);
  clb_status (*write)(void *context, const clb_ensemble *ensemble, clb_error *err);
  void *context;
} clb_run;

/* The threads that pay for a task on each chain. */
size_t clb_ensemble_threads(const clb_ensemble *ensemble);

static inline bool clb_ensemble_is_resident(const clb_ensemble *ensemble) {
  return ensemble->target->resident != NULL && ensemble->adaptation.algorithm == CLB_SPLIT_HMC;
}

CLB_MUST_USE clb_status clb_ensemble_run(clb_ensemble *ensemble, const clb_run *run,
                                         clb_error *err);

/* lockstep.c: the same, if the ensemble is resident. The run has a listener, and `write` finds all
 * chains' points in `theta`. */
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
