#include "sampler/chain.h"

#include <math.h>

#include "linalg/small.h"

bool clb_metropolis(clb_stream *stream, double log_ratio, double *probability) {
  *probability = isnan(log_ratio) ? 0 : exp(fmin(log_ratio, 0));
  return clb_stream_uniform(stream) < *probability;
}

void clb_chain_accept(clb_chain *chain, const clb_target *target) {
  clb_swap_points(&chain->current, &chain->trial);
  if (target->hyper.accept != NULL) target->hyper.accept(target->self, chain->index);
}

static bool is_walk(const clb_chain *chain, const clb_adaptation *adaptation) {
  return adaptation->walk_scale > 0 && chain->moves_made / adaptation->proposal.blocks % 2 == 1;
}

static void begin_metropolis(clb_chain *chain, const clb_adaptation *adaptation) {
  const clb_proposal *proposal = &adaptation->proposal;
  chain->move_correction =
      clb_proposal_move(proposal, chain->moves_made % proposal->blocks,
                        is_walk(chain, adaptation) ? adaptation->walk_scale : 0, &chain->stream,
                        chain->trial.z + adaptation->target->dimension - proposal->size);
}

static void end_metropolis(clb_chain *chain, const clb_adaptation *adaptation) {
  const double log_ratio = chain->trial.lp - chain->current.lp + chain->move_correction;
  double probability = 0;
  if (clb_metropolis(&chain->stream, log_ratio, &probability) && !chain->trial.outside) {
    clb_chain_accept(chain, adaptation->target);
    chain->jumped = true;
  }
  const double share =
      (adaptation->walk_scale > 0 ? 2 : 1) / (double)clb_metropolis_moves(adaptation);
  *(is_walk(chain, adaptation) ? &chain->walk_acceptance : &chain->redraw_acceptance) +=
      share * probability;
  chain->moves_made++;
}

void clb_chain_reset_trial(clb_chain *chain, const clb_adaptation *adaptation) {
  const size_t hyper = adaptation->target->hyper.count,
               first = adaptation->target->dimension - hyper;
  clb_copy(adaptation->moving, chain->current.z, chain->trial.z);
  clb_copy(hyper, chain->current.z + first, chain->trial.z + first);
  chain->trial.outside = false;
}

static void begin_next_move(clb_chain *chain, const clb_adaptation *adaptation) {
  clb_chain_reset_trial(chain, adaptation);
  if (chain->moves_made < clb_metropolis_moves(adaptation)) {
    begin_metropolis(chain, adaptation);
    return;
  }
  const size_t n = adaptation->moving;
  clb_copy(n, chain->current.gradient, chain->trial.gradient);
  clb_stream_normals(&chain->stream, n, chain->momentum);
  chain->start_energy = clb_dot(n, chain->momentum, chain->momentum) / 2 - chain->current.lp;
  chain->statistics[CLB_ENERGY] = chain->start_energy;
  (adaptation->algorithm == CLB_NUTS ? clb_nuts_begin : clb_split_begin)(chain, adaptation);
}

void clb_chain_begin(clb_chain *chain, const clb_adaptation *adaptation) {
  clb_clear(CLB_STATISTIC_COUNT, chain->statistics);
  chain->moves_made = 0;
  chain->redraw_acceptance = chain->walk_acceptance = 0;
  chain->jumped = clb_metropolis_moves(adaptation) == 0;
  chain->moved = adaptation->algorithm == CLB_INDEPENDENCE;
  begin_next_move(chain, adaptation);
}

bool clb_chain_resume(clb_chain *chain, const clb_adaptation *adaptation) {
  if (chain->moves_made == clb_metropolis_moves(adaptation)) {
    chain->statistics[CLB_STEPS]++;
    return (adaptation->algorithm == CLB_NUTS ? clb_nuts_resume : clb_split_resume)(chain,
                                                                                    adaptation);
  }
  end_metropolis(chain, adaptation);
  if (adaptation->algorithm == CLB_INDEPENDENCE &&
      chain->moves_made == clb_metropolis_moves(adaptation)) {
    chain->statistics[CLB_ACCEPT] = chain->redraw_acceptance;
    chain->statistics[CLB_ENERGY] = -chain->current.lp;
    return true;
  }
  begin_next_move(chain, adaptation);
  return false;
}
