/* Jumps between modes. Each mode's metric takes it to about N(0, I), so a jump keeps those standard
 * coordinates and changes the metric. If both are good, the Metropolis ratio is that of the
 * modes' masses, in any dimension. */
#include <math.h>

#include "linalg/small.h"
#include "sampler/modes.h"

void clb_place_counterpart(const clb_ensemble *origin, const clb_chain_point *from,
                           const clb_ensemble *destination, clb_chain *chain) {
  const size_t n = origin->metric.dimension;
  const clb_proposal *old = &origin->adaptation.proposal, *new = &destination->adaptation.proposal;
  clb_copy(n, from->z, chain->trial.z);
  clb_proposal_to_standard(old, chain->trial.z + n - old->size);
  clb_proposal_from_standard(new, chain->trial.z + n - new->size);
}

double clb_log_volume(const clb_ensemble *ensemble) {
  const clb_proposal *proposal = &ensemble->adaptation.proposal;
  return ensemble->target->log_jacobian + clb_metric_log_determinant(&ensemble->metric) +
         clb_upper_log_determinant(proposal->size, proposal->factor);
}

/* The probability of proposing `to`. Square roots of the shares leave room for errors in them, and
 * a chain seldom spends a pass on modes that are all very light. */
static double jump_probability(const clb_modes *modes, size_t from, size_t to) {
  if (to == from || !modes->partition.live[to]) return 0;
  double total = 0;
  for (size_t m = 0; m < modes->partition.count; m++) {
    if (m != from && modes->partition.live[m]) total += sqrt(modes->share[m]);
  }
  return sqrt(modes->share[to]) / fmax(total, sqrt(modes->share[from]) / 4);
}

/* CLB_MOST_MODES stands for no jump. */
static size_t choose_destination(const clb_modes *modes, size_t from, clb_stream *stream) {
  double left = clb_stream_uniform(stream);
  for (size_t m = 0; m < modes->partition.count; m++) {
    left -= jump_probability(modes, from, m);
    if (left < 0) return m;
  }
  return CLB_MOST_MODES;
}

/* Marks the chains that `mode_of` puts elsewhere, and says whether any is left. */
static bool select_chains(const clb_modes *modes, const size_t *mode_of, size_t mode) {
  bool any = false;
  for (size_t k = 0; k < modes->ensembles->running; k++) {
    modes->idle[k] = mode_of[k] != mode;
    any |= mode_of[k] == mode;
  }
  return any;
}

static clb_status jump_into(clb_modes *modes, size_t to, clb_error *err) {
  clb_ensemble *destination = &modes->ensembles[to];
  CLB_TRY(clb_ensemble_log_density(destination, destination->running, modes->idle, err));
  for (size_t k = 0; k < destination->running; k++) {
    if (modes->idle[k]) continue;
    const size_t from = modes->mode_of[k];
    const clb_ensemble *origin = &modes->ensembles[from];
    clb_chain *chain = &destination->chains[k];
    const double log_ratio =
        chain->trial.lp + clb_log_volume(destination) - origin->chains[k].current.lp -
        clb_log_volume(origin) +
        log(jump_probability(modes, to, from) / jump_probability(modes, from, to));
    double probability = 0;
    if (!clb_metropolis(&modes->ensembles->chains[k].stream, log_ratio, &probability)) continue;
    if (chain->trial.outside) continue;
    clb_chain_accept(chain);
    modes->mode_of[k] = to;
  }
  return CLB_OK;
}

static clb_status jump(clb_modes *modes, clb_error *err) {
  for (size_t k = 0; k < modes->ensembles->running; k++) {
    const clb_ensemble *origin = &modes->ensembles[modes->mode_of[k]];
    const size_t to =
        choose_destination(modes, modes->mode_of[k], &modes->ensembles->chains[k].stream);
    modes->destination_of[k] = to;
    if (to == CLB_MOST_MODES) continue;
    clb_ensemble *destination = &modes->ensembles[to];
    clb_place_counterpart(origin, &origin->chains[k].current, destination, &destination->chains[k]);
  }
  for (size_t m = 0; m < modes->partition.count; m++) {
    if (select_chains(modes, modes->destination_of, m)) CLB_TRY(jump_into(modes, m, err));
  }
  return CLB_OK;
}

static void copy_streams(const clb_ensemble *from, const clb_ensemble *to) {
  for (size_t k = 0; k < from->running; k++) to->chains[k].stream = from->chains[k].stream;
}

static clb_status run_within(clb_modes *modes, clb_run run, clb_error *err) {
  run.idle = modes->idle;
  for (size_t m = 0; m < modes->partition.count; m++) {
    if (!select_chains(modes, modes->mode_of, m)) continue;
    clb_ensemble *ensemble = &modes->ensembles[m];
    copy_streams(modes->ensembles, ensemble);
    CLB_TRY(clb_ensemble_run(ensemble, &run, err));
    copy_streams(ensemble, modes->ensembles);
  }
  return CLB_OK;
}

clb_status clb_modes_run(clb_modes *modes, const clb_run *run, clb_error *err) {
  if (clb_partition_cells(&modes->partition) == 1) return run_within(modes, *run, err);
  clb_run step = *run;
  for (step.iterations = 1; step.before < run->before + run->iterations; step.before++) {
    CLB_TRY(jump(modes, err));
    CLB_TRY(run_within(modes, step, err));
  }
  return CLB_OK;
}
