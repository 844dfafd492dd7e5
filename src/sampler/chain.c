#include "sampler/chain.h"

#include <math.h>

#include "linalg/small.h"

bool clb_metropolis(clb_stream *stream, double log_ratio, double *probability) {
  *probability = isnan(log_ratio) ? 0 : exp(fmin(log_ratio, 0));
  return clb_stream_uniform(stream) < *probability;
}

void clb_chain_accept(clb_chain *chain) {
  const clb_target *target = chain->adaptation->target;
  clb_swap_points(&chain->current, &chain->trial);
  if (target->hyper.accept != NULL) target->hyper.accept(target->self, chain->index);
}

static bool is_walk(const clb_chain *chain) {
  const clb_adaptation *adaptation = chain->adaptation;
  return adaptation->walk_scale > 0 && chain->moves_made / adaptation->proposal.blocks % 2 == 1;
}

static void begin_metropolis(clb_chain *chain) {
  const clb_proposal *proposal = &chain->adaptation->proposal;
  const double walk_scale = is_walk(chain) ? chain->adaptation->walk_scale : 0;
  double *x = chain->trial.z + chain->adaptation->target->dimension - proposal->size;
  chain->move_correction = clb_proposal_move(proposal, chain->moves_made % proposal->blocks,
                                             walk_scale, &chain->stream, x);
}

static void end_metropolis(clb_chain *chain) {
  const double log_ratio = chain->trial.lp - chain->current.lp + chain->move_correction;
  double probability = 0;
  if (clb_metropolis(&chain->stream, log_ratio, &probability) && !chain->trial.outside) {
    clb_chain_accept(chain);
    chain->jumped = true;
  }
  const double share =
      (chain->adaptation->walk_scale > 0 ? 2 : 1) / (double)clb_metropolis_moves(chain);
  *(is_walk(chain) ? &chain->walk_acceptance : &chain->redraw_acceptance) += share * probability;
  chain->moves_made++;
}

void clb_chain_reset_trial(clb_chain *chain) {
  const clb_target *target = chain->adaptation->target;
  const size_t hyper = target->hyper.count, first = target->dimension - hyper;
  clb_copy(chain->adaptation->moving, chain->current.z, chain->trial.z);
  clb_copy(hyper, chain->current.z + first, chain->trial.z + first);
  chain->trial.outside = false;
}

static void begin_next_move(clb_chain *chain) {
  clb_chain_reset_trial(chain);
  if (chain->moves_made < clb_metropolis_moves(chain)) {
    begin_metropolis(chain);
    return;
  }
  const size_t n = chain->adaptation->moving;
  clb_copy(n, chain->current.gradient, chain->trial.gradient);
  clb_stream_normals(&chain->stream, n, chain->momentum);
  chain->start_energy = clb_dot(n, chain->momentum, chain->momentum) / 2 - chain->current.lp;
  chain->statistics[CLB_ENERGY] = chain->start_energy;
  (chain->adaptation->algorithm == CLB_NUTS ? clb_nuts_begin : clb_split_begin)(chain);
}

void clb_chain_begin(clb_chain *chain) {
  clb_clear(CLB_STATISTIC_COUNT, chain->statistics);
  chain->moves_made = 0;
  chain->redraw_acceptance = chain->walk_acceptance = 0;
  chain->jumped = clb_metropolis_moves(chain) == 0;
  chain->moved = chain->adaptation->algorithm == CLB_INDEPENDENCE;
  begin_next_move(chain);
}

bool clb_chain_resume(clb_chain *chain) {
  if (chain->moves_made == clb_metropolis_moves(chain)) {
    chain->statistics[CLB_STEPS]++;
    return (chain->adaptation->algorithm == CLB_NUTS ? clb_nuts_resume : clb_split_resume)(chain);
  }
  end_metropolis(chain);
  if (chain->adaptation->algorithm == CLB_INDEPENDENCE &&
      chain->moves_made == clb_metropolis_moves(chain)) {
    chain->statistics[CLB_ACCEPT] = chain->redraw_acceptance;
    chain->statistics[CLB_ENERGY] = -chain->current.lp;
    return true;
  }
  begin_next_move(chain);
  return false;
}
