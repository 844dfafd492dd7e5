#include "sampler/chain.h"

#include <math.h>

#include "linalg/small.h"

bool clb_metropolis(clb_stream *stream, double log_ratio, double *probability) {
  *probability = isnan(log_ratio) ? 0 : exp(fmin(log_ratio, 0));
  return clb_stream_uniform(stream) < *probability;
}

static bool is_walk(const clb_chain *chain, const clb_adaptation *tuning) {
  return tuning->stride > 0 && chain->moves_made / tuning->proposal.blocks % 2 == 1;
}

static void begin_metropolis(clb_chain *chain, const clb_adaptation *tuning) {
  const clb_proposal *proposal = &tuning->proposal;
  chain->move_correction = clb_proposal_move(
      proposal, chain->moves_made % proposal->blocks, is_walk(chain, tuning) ? tuning->stride : 0,
      &chain->stream, chain->trial.z + tuning->target->dimension - proposal->size);
}

static void end_metropolis(clb_chain *chain, const clb_adaptation *tuning) {
  const double log_ratio = chain->trial.value - chain->current.value + chain->move_correction;
  double probability = 0;
  if (clb_metropolis(&chain->stream, log_ratio, &probability) && !chain->trial.outside) {
    clb_swap_points(&chain->current, &chain->trial);
    if (tuning->target->keep != NULL) tuning->target->keep(tuning->target->self, chain->index);
    chain->jumped = true;
  }
  const double share = (tuning->stride > 0 ? 2 : 1) / (double)clb_metropolis_moves(tuning);
  *(is_walk(chain, tuning) ? &chain->walk_acceptance : &chain->redraw_acceptance) +=
      share * probability;
  chain->moves_made++;
}

void clb_chain_reset_trial(clb_chain *chain, const clb_adaptation *tuning) {
  const size_t hyper = tuning->target->hyper, first = tuning->target->dimension - hyper;
  clb_copy(tuning->moving, chain->current.z, chain->trial.z);
  clb_copy(hyper, chain->current.z + first, chain->trial.z + first);
  chain->trial.outside = false;
}

static void begin_next_move(clb_chain *chain, const clb_adaptation *tuning) {
  clb_chain_reset_trial(chain, tuning);
  if (chain->moves_made < clb_metropolis_moves(tuning)) {
    begin_metropolis(chain, tuning);
    return;
  }
  const size_t n = tuning->moving;
  clb_copy(n, chain->current.gradient, chain->trial.gradient);
  clb_stream_normals(&chain->stream, n, chain->momentum);
  chain->start_energy = clb_dot(n, chain->momentum, chain->momentum) / 2 - chain->current.value;
  chain->statistics[CLB_ENERGY] = chain->start_energy;
  (tuning->algorithm == CLB_NUTS ? clb_nuts_begin : clb_split_begin)(chain, tuning);
}

void clb_chain_begin(clb_chain *chain, const clb_adaptation *tuning) {
  clb_clear(CLB_STATISTIC_COUNT, chain->statistics);
  chain->moves_made = 0;
  chain->redraw_acceptance = chain->walk_acceptance = 0;
  chain->jumped = clb_metropolis_moves(tuning) == 0;
  chain->moved = tuning->algorithm == CLB_INDEPENDENCE;
  begin_next_move(chain, tuning);
}

bool clb_chain_resume(clb_chain *chain, const clb_adaptation *tuning) {
  if (chain->moves_made == clb_metropolis_moves(tuning)) {
    chain->statistics[CLB_STEPS]++;
    return (tuning->algorithm == CLB_NUTS ? clb_nuts_resume : clb_split_resume)(chain, tuning);
  }
  end_metropolis(chain, tuning);
  if (tuning->algorithm == CLB_INDEPENDENCE && chain->moves_made == clb_metropolis_moves(tuning)) {
    chain->statistics[CLB_ACCEPT] = chain->redraw_acceptance;
    chain->statistics[CLB_ENERGY] = -chain->current.value;
    return true;
  }
  begin_next_move(chain, tuning);
  return false;
}
