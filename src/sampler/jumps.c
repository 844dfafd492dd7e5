/* Jumps between modes. Each mode's tuning maps it to about N(0, I), so a jump keeps those standard
 * coordinates and changes the map. If both maps are good, the Metropolis ratio is that of the
 * modes' masses, in any dimension. */
#include <math.h>

#include "linalg/small.h"
#include "sampler/modes.h"

void clb_place_counterpart(const clb_ensemble *origin, const clb_chain_point *from,
                           const clb_ensemble *destination, clb_chain *chain) {
  const size_t n = origin->map.dimension;
  const clb_proposal *old = &origin->tuning.proposal, *new = &destination->tuning.proposal;
  clb_copy(n, from->z, chain->trial.z);
  clb_proposal_to_standard(old, chain->trial.z + n - old->size);
  clb_proposal_from_standard(new, chain->trial.z + n - new->size);
}

double clb_log_volume(const clb_ensemble *ensemble) {
  const clb_proposal *proposal = &ensemble->tuning.proposal;
  return ensemble->target->log_jacobian + clb_map_log_determinant(&ensemble->map) +
         clb_upper_log_determinant(proposal->size, proposal->factor);
}

/* The chance of proposing `to`. Roots of the shares leave room for errors in them, and a chain
 * seldom spends a pass on modes that are all very light. */
static double proposal_chance(const clb_rivals *rivals, size_t from, size_t to) {
  if (to == from || !rivals->partition.live[to]) return 0;
  double total = 0;
  for (size_t m = 0; m < rivals->partition.count; m++) {
    if (m != from && rivals->partition.live[m]) total += sqrt(rivals->share[m]);
  }
  return sqrt(rivals->share[to]) / fmax(total, sqrt(rivals->share[from]) / 4);
}

/* CLB_MOST_MODES stands for no jump. */
static size_t choose_destination(const clb_rivals *rivals, size_t from, clb_stream *stream) {
  double left = clb_stream_uniform(stream);
  for (size_t m = 0; m < rivals->partition.count; m++) {
    left -= proposal_chance(rivals, from, m);
    if (left < 0) return m;
  }
  return CLB_MOST_MODES;
}

/* Marks the chains that `modes` puts elsewhere, and says whether any is left. */
static bool select_chains(const clb_rivals *rivals, const size_t *modes, size_t mode) {
  bool any = false;
  for (size_t k = 0; k < rivals->ensembles->running; k++) {
    rivals->idle[k] = modes[k] != mode;
    any |= modes[k] == mode;
  }
  return any;
}

static clb_status jump_into(clb_rivals *rivals, size_t to, clb_error *err) {
  clb_ensemble *destination = &rivals->ensembles[to];
  CLB_TRY(clb_ensemble_evaluate_some(destination, rivals->idle, err));
  for (size_t k = 0; k < destination->running; k++) {
    if (rivals->idle[k]) continue;
    const size_t from = rivals->mode_of[k];
    const clb_ensemble *origin = &rivals->ensembles[from];
    clb_chain *chain = &destination->chains[k];
    const double log_ratio =
        chain->trial.value + clb_log_volume(destination) - origin->chains[k].current.value -
        clb_log_volume(origin) +
        log(proposal_chance(rivals, to, from) / proposal_chance(rivals, from, to));
    double probability = 0;
    if (!clb_metropolis(&rivals->ensembles->chains[k].stream, log_ratio, &probability)) continue;
    if (chain->trial.outside) continue;
    clb_swap_points(&chain->current, &chain->trial);
    if (destination->target->keep != NULL) destination->target->keep(destination->target->self, k);
    rivals->mode_of[k] = to;
  }
  return CLB_OK;
}

static clb_status jump(clb_rivals *rivals, clb_error *err) {
  for (size_t k = 0; k < rivals->ensembles->running; k++) {
    const clb_ensemble *origin = &rivals->ensembles[rivals->mode_of[k]];
    const size_t to =
        choose_destination(rivals, rivals->mode_of[k], &rivals->ensembles->chains[k].stream);
    rivals->destination_of[k] = to;
    if (to == CLB_MOST_MODES) continue;
    clb_ensemble *destination = &rivals->ensembles[to];
    clb_place_counterpart(origin, &origin->chains[k].current, destination, &destination->chains[k]);
  }
  for (size_t m = 0; m < rivals->partition.count; m++) {
    if (select_chains(rivals, rivals->destination_of, m)) CLB_TRY(jump_into(rivals, m, err));
  }
  return CLB_OK;
}

static void copy_streams(const clb_ensemble *from, const clb_ensemble *to) {
  for (size_t k = 0; k < from->running; k++) to->chains[k].stream = from->chains[k].stream;
}

static clb_status run_within(clb_rivals *rivals, const clb_run *run, const clb_ensemble **listened,
                             clb_error *err) {
  for (size_t m = 0; m < rivals->partition.count; m++) {
    if (!select_chains(rivals, rivals->mode_of, m)) continue;
    clb_ensemble *ensemble = &rivals->ensembles[m];
    *listened = ensemble;
    copy_streams(rivals->ensembles, ensemble);
    CLB_TRY(clb_ensemble_run_some(ensemble, run, rivals->idle, err));
    copy_streams(ensemble, rivals->ensembles);
  }
  return CLB_OK;
}

/* Tells a run's listener of one iteration, under its number in the whole run. */
typedef struct {
  const clb_run *run;
  size_t iteration;
} relay;

static void pass_on(void *context, clb_chain *chain, size_t iteration) {
  const relay *to = context;
  to->run->listen(to->run->context, chain, to->iteration + iteration);
}

clb_status clb_rivals_run(clb_rivals *rivals, const clb_run *run, const clb_ensemble **listened,
                          clb_error *err) {
  if (clb_partition_cells(&rivals->partition) == 1) return run_within(rivals, run, listened, err);
  for (relay to = {run, 0}; to.iteration < run->iterations; to.iteration++) {
    const clb_run step = {1,          pass_on,     &to, run->stage, run->before + to.iteration,
                          run->total, run->reports};
    CLB_TRY(jump(rivals, err));
    CLB_TRY(run_within(rivals, &step, listened, err));
  }
  return CLB_OK;
}
