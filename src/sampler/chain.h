/* One chain, as a machine that asks for one evaluation at a time, so that a single pass over the
 * data can serve all chains. An iteration is some Metropolis moves, then a Hamiltonian one. */
#ifndef CLB_SAMPLER_CHAIN_H
#define CLB_SAMPLER_CHAIN_H

#include "sampler/proposal.h"
#include "sampler/sampler.h"

typedef struct {
  double *z, *gradient;
  double lp;    /* the log density */
  bool outside; /* its mode's cell: a trajectory may pass through it, and no move may end there */
} clb_chain_point;

/* What warm-up has settled, which all chains share. */
typedef struct {
  const clb_target *target;
  size_t moving; /* the coordinates with a gradient that the host moves */
  clb_algorithm algorithm;
  size_t steps, max_depth;
  clb_proposal proposal; /* over the last proposal.size coordinates */
  size_t sweeps;         /* of Metropolis moves over its blocks, in each iteration */
  double walk_scale;     /* if positive, odd sweeps are random walks of this size */
} clb_adaptation;

typedef struct clb_tree clb_tree;

typedef struct {
  size_t index;
  const clb_adaptation *adaptation;
  clb_stream stream;
  clb_chain_point current, trial; /* the caller evaluates trial.z between calls */
  double *momentum;
  clb_tree *tree; /* NUTS only */
  double step_size;

  size_t moves_made;
  double move_correction;
  double redraw_acceptance, walk_acceptance; /* the means over this iteration */
  double start_energy;
  double resident_energy; /* the kinetic energy on a device, at a trajectory's end */
  bool jumped, moved; /* by Metropolis and by the Hamiltonian move; true for a kind not in use */
  double statistics[CLB_STATISTIC_COUNT];
} clb_chain;

/* An energy error beyond this is a divergence. */
#define CLB_DIVERGENCE 1000.0

static inline size_t clb_metropolis_moves(const clb_chain *chain) {
  return chain->adaptation->sweeps * chain->adaptation->proposal.blocks;
}

/* Puts `trial` at `current`, in the coordinates that the host moves. */
void clb_chain_reset_trial(clb_chain *chain);

/* Makes `trial` the current point, with its hyperparameters. */
void clb_chain_accept(clb_chain *chain);

void clb_chain_begin(clb_chain *chain);
/* True when the iteration is over, and its draw is `current`. */
bool clb_chain_resume(clb_chain *chain);

/* The Hamiltonian moves, which start with the momentum drawn and `trial` at `current`. */
void clb_split_begin(clb_chain *chain);
bool clb_split_resume(clb_chain *chain);
void clb_nuts_begin(clb_chain *chain);
bool clb_nuts_resume(clb_chain *chain);

/* NULL if the arena fails. */
clb_tree *clb_tree_create(const clb_adaptation *adaptation, clb_arena *arena);

static inline clb_chain_point clb_new_point(size_t n, clb_arena *arena) {
  return (clb_chain_point){.z = CLB_TAKE(arena, double, n), .gradient = CLB_TAKE(arena, double, n)};
}

static inline void clb_swap_points(clb_chain_point *a, clb_chain_point *b) {
  const clb_chain_point held = *a;
  *a = *b;
  *b = held;
}

/* Draws against min(1, exp(log_ratio)), which it stores; NaN rejects. */
bool clb_metropolis(clb_stream *stream, double log_ratio, double *probability);

#endif
