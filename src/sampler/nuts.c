/* The multinomial No-U-Turn sampler (Hoffman and Gelman, 2014; Betancourt, 2017). A stack stands
 * in for the recursion, so that the chain can stop at every leaf. */
#include <math.h>

#include "linalg/small.h"
#include "sampler/chain.h"

/* Consecutive leaves, in the order in which they were reached. */
typedef struct {
  double *first_momentum, *last_momentum, *momentum_sum;
  clb_chain_point candidate;
  double energy; /* of the candidate */
  double log_weight;
  size_t leaves;
} subtree;

struct clb_tree {
  subtree *stack; /* the bottom one is the trajectory so far, whose candidate is `current` */
  size_t height;
  clb_chain_point far_end; /* the end that is not growing */
  double *far_momentum;
  double direction;
};

clb_tree *clb_tree_create(const clb_adaptation *adaptation, clb_arena *arena) {
  const size_t n = adaptation->target->dimension, capacity = adaptation->max_depth + 1;
  clb_tree *tree = CLB_TAKE(arena, clb_tree, 1);
  subtree *stack = CLB_TAKE(arena, subtree, capacity);
  if (arena->failed) return NULL;
  *tree = (clb_tree){.stack = stack,
                     .far_end = clb_new_point(n, arena),
                     .far_momentum = CLB_TAKE(arena, double, n)};
  for (size_t k = 0; k < capacity; k++) {
    stack[k] = (subtree){.first_momentum = CLB_TAKE(arena, double, n),
                         .last_momentum = CLB_TAKE(arena, double, n),
                         .momentum_sum = CLB_TAKE(arena, double, n),
                         .candidate = clb_new_point(n, arena)};
  }
  return arena->failed ? NULL : tree;
}

static void swap_vectors(double **a, double **b) {
  double *held = *a;
  *a = *b;
  *b = held;
}

static void copy_point(const clb_adaptation *adaptation, const clb_chain_point *from,
                       clb_chain_point *to) {
  clb_copy(adaptation->target->dimension, from->z, to->z);
  clb_copy(adaptation->moving, from->gradient, to->gradient);
  to->lp = from->lp;
}

static void push_leaf(clb_chain *chain, double energy) {
  subtree *leaf = &chain->tree->stack[chain->tree->height++];
  clb_copy(chain->adaptation->moving, chain->momentum, leaf->first_momentum);
  clb_copy(chain->adaptation->moving, chain->momentum, leaf->last_momentum);
  clb_copy(chain->adaptation->moving, chain->momentum, leaf->momentum_sum);
  copy_point(chain->adaptation, &chain->trial, &leaf->candidate);
  leaf->energy = energy;
  leaf->log_weight = chain->trial.outside ? -1e300 : chain->start_energy - energy;
  leaf->leaves = 1;
}

/* Whether the subtree whose momenta add up to sum + more has turned back at either end. */
static bool turns(size_t n, const double *sum, const double *more, const double *one_end,
                  const double *other_end) {
  return clb_dot(n, sum, one_end) + clb_dot(n, more, one_end) <= 0 ||
         clb_dot(n, sum, other_end) + clb_dot(n, more, other_end) <= 0;
}

/* Joins the top two subtrees, and says whether the result has turned. */
static bool join(clb_chain *chain, size_t n) {
  clb_tree *tree = chain->tree;
  subtree *later = &tree->stack[--tree->height], *earlier = later - 1;
  const bool whole = tree->height == 1;
  const double high = fmax(earlier->log_weight, later->log_weight);
  const double total = high + log1p(exp(-fabs(earlier->log_weight - later->log_weight)));
  double probability = 0;
  /* Favouring the new half of the whole trajectory moves further and is still exact. */
  if (clb_metropolis(&chain->stream, later->log_weight - (whole ? earlier->log_weight : total),
                     &probability)) {
    clb_swap_points(whole ? &chain->current : &earlier->candidate, &later->candidate);
    earlier->energy = later->energy;
    chain->moved |= whole;
  }
  const bool turned = turns(n, earlier->momentum_sum, later->momentum_sum, earlier->first_momentum,
                            later->last_momentum) ||
                      turns(n, earlier->momentum_sum, later->first_momentum,
                            earlier->first_momentum, later->first_momentum) ||
                      turns(n, later->momentum_sum, earlier->last_momentum, earlier->last_momentum,
                            later->last_momentum);
  clb_add_scaled(n, 1, later->momentum_sum, earlier->momentum_sum);
  swap_vectors(&earlier->last_momentum, &later->last_momentum);
  earlier->log_weight = total;
  earlier->leaves += later->leaves;
  return turned;
}

static void choose_end(clb_chain *chain) {
  clb_tree *tree = chain->tree;
  if (clb_stream_uniform(&chain->stream) < 0.5) return;
  tree->direction = -tree->direction;
  clb_swap_points(&chain->trial, &tree->far_end);
  swap_vectors(&chain->momentum, &tree->far_momentum);
  swap_vectors(&tree->stack->first_momentum, &tree->stack->last_momentum);
}

static void half_kick(clb_chain *chain, size_t n) {
  const double step = chain->tree->direction * chain->step_size;
  clb_add_scaled(n, step / 2, chain->trial.gradient, chain->momentum);
}

static void begin_leaf(clb_chain *chain, size_t n) {
  half_kick(chain, n);
  clb_add_scaled(n, chain->tree->direction * chain->step_size, chain->momentum, chain->trial.z);
}

void clb_nuts_begin(clb_chain *chain) {
  clb_tree *tree = chain->tree;
  chain->statistics[CLB_STEP_SIZE] = chain->step_size;
  tree->height = 0;
  tree->direction = 1;
  push_leaf(chain, chain->start_energy);
  copy_point(chain->adaptation, &chain->current, &tree->far_end);
  clb_copy(chain->adaptation->moving, chain->momentum, tree->far_momentum);
  choose_end(chain);
  begin_leaf(chain, chain->adaptation->moving);
}

/* Adds the leaf just evaluated, and says whether the trajectory is over. */
static bool grow(clb_chain *chain) {
  const size_t n = chain->adaptation->moving;
  clb_tree *tree = chain->tree;
  half_kick(chain, n);
  const double energy = clb_dot(n, chain->momentum, chain->momentum) / 2 - chain->trial.lp;
  if (!isfinite(energy) || energy - chain->start_energy > CLB_DIVERGENCE) {
    chain->statistics[CLB_DIVERGENT] = 1;
    return true;
  }
  chain->statistics[CLB_ACCEPT] += exp(fmin(chain->start_energy - energy, 0));
  push_leaf(chain, energy);
  while (tree->height > 1 &&
         tree->stack[tree->height - 1].leaves == tree->stack[tree->height - 2].leaves) {
    const bool turned = join(chain, n);
    if (tree->height == 1) chain->statistics[CLB_DEPTH]++;
    if (turned) return true;
  }
  if (tree->height > 1) return false;
  if (chain->statistics[CLB_DEPTH] >= (double)chain->adaptation->max_depth) return true;
  choose_end(chain);
  return false;
}

bool clb_nuts_resume(clb_chain *chain) {
  if (!grow(chain)) {
    begin_leaf(chain, chain->adaptation->moving);
    return false;
  }
  double *statistics = chain->statistics;
  statistics[CLB_ACCEPT] /= statistics[CLB_STEPS];
  statistics[CLB_ENERGY] = chain->tree->stack->energy;
  statistics[CLB_ENERGY_ERROR] = statistics[CLB_ENERGY] - chain->start_energy;
  return true;
}
