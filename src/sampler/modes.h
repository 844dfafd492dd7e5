/* A posterior with several modes has an ensemble for each, with its own coordinates and adaptation.
 * An ensemble keeps to its mode's cell, and a chain passes from one to another by Metropolis jumps.
 * With one mode, all of this comes down to the one ensemble. */
#ifndef CLB_SAMPLER_MODES_H
#define CLB_SAMPLER_MODES_H

#include "sampler/record.h"

typedef struct {
  clb_partition partition;
  /* Between runs the chains' random streams are the first ensemble's, even if it is not live. */
  clb_ensemble ensembles[CLB_MOST_MODES];
  double share[CLB_MOST_MODES]; /* of the mass, as warm-up estimated it */
  bool trapped;                 /* jumps fail for a mode with mass */
  size_t *mode_of;              /* by chain */
  size_t *destination_of;       /* by chain: where its latest jump aimed */
  bool *idle;                   /* by chain: whether it sits out the step in hand */
} clb_modes;

/* Call clb_modes_release() afterwards, whatever the status. */
CLB_MUST_USE clb_status clb_modes_start(clb_modes *modes, const clb_target *target,
                                        const clb_control *control, clb_error *err);
void clb_modes_release(clb_modes *modes);

/* Makes every mode live again, and frees the ensembles from their cells. */
void clb_modes_reset(clb_modes *modes);
/* Keeps the ensembles to their cells, if there are several. */
void clb_modes_confine(clb_modes *modes);
const clb_ensemble *clb_modes_heaviest(const clb_modes *modes);

/* Once each metric is at its mode: drops the modes that are repeats or far too light, and divides
 * the posterior among the rest. */
CLB_MUST_USE clb_status clb_modes_divide(clb_modes *modes, clb_error *err);

/* Once each is tuned: estimates the shares, drops the modes with next to none, and deals the chains
 * out to the rest. */
CLB_MUST_USE clb_status clb_modes_weigh(clb_modes *modes, clb_result *result, clb_error *err);

/* jumps.c */

/* Puts a chain's `trial` at the point that stands in its own mode as `from` does in another. */
void clb_place_counterpart(const clb_ensemble *origin, const clb_chain_point *from,
                           const clb_ensemble *destination, clb_chain *chain);
/* What turns an ensemble's values into the log density of its standard coordinates, up to a
 * constant that all modes share. */
double clb_log_volume(const clb_ensemble *ensemble);

/* As clb_ensemble_run(), with a jump before each iteration. */
CLB_MUST_USE clb_status clb_modes_run(clb_modes *modes, const clb_run *run, clb_error *err);

/* state.c */

/* Hands the state to the result's `save`. The records are left out once all draws are in. */
CLB_MUST_USE clb_status clb_state_save(clb_modes *modes, clb_recorder *recorder, clb_error *err);

/* Loads the control's `resume`. If the chains' positions do not belong to this target, `tuned` is
 * false and only the random streams and the records are loaded. */
CLB_MUST_USE clb_status clb_state_load(clb_modes *modes, clb_recorder *recorder, bool *tuned,
                                       clb_error *err);

#endif
