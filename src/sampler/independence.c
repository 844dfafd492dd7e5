/* Independence Metropolis, for a few parameters whose gradient costs several times their density.
 * Warm-up fits the proposal by importance sampling. */
#include <math.h>

#include "base/monitor.h"
#include "base/sizes.h"
#include "linalg/small.h"
#include "sampler/ensemble.h"

enum { LARGEST_DIMENSION = 12, USUAL_ROUNDS = 2, MOST_ROUNDS = 4, MOST_MOVES = 8 };
/* Shares of the importance sample that are effective. */
static const double fine_share = 0.75, usable_share = 0.35;

/* Draws and weighs `count` proposals. The weights add up to their effective number. */
static clb_status weigh_proposals(clb_ensemble *ensemble, size_t count, double *points,
                                  double *weights, double *effective, clb_error *err) {
  const size_t n = ensemble->metric.dimension, chains = ensemble->control->chains;
  double highest = -INFINITY;
  for (size_t first = 0; first < count; first += chains) {
    for (size_t k = 0; k < chains; k++) {
      clb_chain *chain = &ensemble->chains[k];
      weights[first + k] =
          -clb_proposal_draw(&ensemble->adaptation.proposal, &chain->stream, chain->trial.z);
      clb_copy(n, chain->trial.z, points + (first + k) * n);
    }
    CLB_TRY(clb_ensemble_log_density(ensemble, chains, NULL, err));
    for (size_t k = 0; k < chains; k++) {
      const clb_chain_point *trial = &ensemble->chains[k].trial;
      weights[first + k] += trial->outside ? -INFINITY : trial->lp;
      highest = fmax(highest, weights[first + k]);
    }
    CLB_TRY(clb_progress("Warm-up", first, count, err));
  }
  double total = 0;
  for (size_t i = 0; i < count; i++) {
    weights[i] = isfinite(highest) ? exp(weights[i] - highest) : 0;
    total += weights[i];
  }
  *effective = total > 0 ? total * total / clb_dot(count, weights, weights) : 0;
  if (total > 0) clb_scale(count, *effective / total, weights);
  return CLB_OK;
}

/* Starts each chain at a proposal chosen by weight, which is close to a draw from the target. */
static clb_status start_chains(clb_ensemble *ensemble, size_t count, const double *points,
                               const double *weights, double effective, clb_error *err) {
  const size_t n = ensemble->metric.dimension;
  for (size_t k = 0; k < ensemble->control->chains; k++) {
    clb_chain *chain = &ensemble->chains[k];
    double left = effective * clb_stream_uniform(&chain->stream);
    size_t chosen = 0;
    for (; chosen + 1 < count && left > weights[chosen]; chosen++) left -= weights[chosen];
    clb_copy(n, points + chosen * n, chain->trial.z);
  }
  return clb_ensemble_settle(ensemble, -INFINITY, err);
}

/* One, or pairs of a redraw and a random walk, which leaves a tail that proposals seldom reach. */
static size_t moves_per_draw(size_t affordable) {
  return affordable < 2 ? 1 : clb_least(affordable / 2 * 2, MOST_MOVES);
}

clb_status clb_tune_independence(clb_ensemble *ensemble, clb_result *result, bool *works,
                                 clb_error *err) {
  const size_t n = ensemble->metric.dimension, chains = ensemble->control->chains;
  *works = false;
  if (n > LARGEST_DIMENSION) return CLB_OK;
  const size_t asked = ensemble->control->warmup;
  const size_t moves = moves_per_draw(ensemble->target->hints.affordable_moves);
  const size_t iterations =
      asked > 0 ? (asked + 1) / USUAL_ROUNDS : (60 + 20 * n + chains - 1) / chains;
  const size_t count = iterations * moves * chains;
  clb_adaptation *adaptation = &ensemble->adaptation;
  const clb_adaptation hamiltonian = *adaptation;
  double *points = CLB_TAKE(&ensemble->arena, double, (count * n));
  double *weights = CLB_TAKE(&ensemble->arena, double, count);
  CLB_TRY(clb_proposal_start(&adaptation->proposal, n, NULL, NULL, &ensemble->arena, err));
  adaptation->algorithm = CLB_INDEPENDENCE;
  adaptation->proposal.blocks = 1;
  adaptation->sweeps = moves;
  adaptation->walk_scale = moves > 1 ? 2 / sqrt((double)n) : 0;

  double effective = 0;
  for (size_t round = 1; round <= (asked > 0 ? USUAL_ROUNDS : MOST_ROUNDS); round++) {
    CLB_TRY(weigh_proposals(ensemble, count, points, weights, &effective, err));
    result->warmup += iterations;
    /* A proposal that already fits well should not chase the noise of a small sample. */
    const double share = effective / (double)count;
    clb_proposal_refit(&adaptation->proposal, count, points, weights,
                       share > fine_share ? effective : 2 * (double)n);
    *works = share > usable_share;
    if (asked == 0 && (share > fine_share || (*works && round >= USUAL_ROUNDS))) break;
  }
  if (*works) return start_chains(ensemble, count, points, weights, effective, err);
  *adaptation = hamiltonian;
  return CLB_OK;
}
