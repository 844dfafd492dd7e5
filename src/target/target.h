/* What a model shows the sampler: a log density over unconstrained parameters, and the variables
 * that a draw of them gives. Only the main thread calls it, so it may use threads or a device. */
#ifndef CLB_TARGET_TARGET_H
#define CLB_TARGET_TARGET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/status.h"

enum { CLB_MOST_MODES = 8 };

/* The log density, up to a constant, at `count` points that stand one after another; `count` is at
 * most the number of chains. It is not finite outside the support. `gradient` has `dimension`
 * places a point, and is NULL only under the hint `costly_gradient`. */
typedef clb_status (*clb_log_density)(void *self, size_t count, const double *theta, double *lp,
                                      double *gradient, clb_error *err);

/* A fit keeps every draw of the first `unthinned` variables. Of the `thinned` ones after them it
 * keeps some draws, and the mean and standard deviation of all. */
typedef struct {
  size_t unthinned, thinned;
} clb_variables;

typedef struct {
  size_t chain, number; /* in the whole fit, from 0: with the seed, the key of its random numbers */
  size_t slot;          /* the chain's among those that run in this process */
} clb_draw_id;

/* At most one point of each chain. Without `ids` they are no draws, and only serve to tell modes
 * apart: point k has slot k, and a variable that needs random numbers is NaN. */
typedef struct {
  size_t count;
  const double *theta;
  const clb_draw_id *ids;
  uint64_t seed;
} clb_draw_batch;

/* Writes all the variables of each point, one point after another. */
typedef clb_status (*clb_write_array)(void *self, const clb_draw_batch *draws, double *values,
                                      clb_error *err);

/* The sampler seeks the mode from the first point, and starts the chains around it, unless there
 * is a point for each. */
typedef struct {
  const double *theta;
  bool by_chain;
} clb_inits;

/* The first `dense_size` parameters have the precision R'R, where R is the upper triangular
 * `precision_cholesky`. The others are about N(mode, 1). */
typedef struct {
  const double *mode, *precision_cholesky;
  size_t dense_size;
  bool coupled; /* those others may be strongly correlated */
} clb_laplace;

/* The last `count` parameters have no gradient, and move by Metropolis steps. Point k of every log
 * density then has slot k, and accept() says that its chain took its latest values of them. */
typedef struct {
  size_t count;
  const double *location, *scale; /* about their posterior means and standard deviations */
  void (*accept)(void *self, size_t slot);
} clb_hyper_block;

typedef struct {
  bool costly_gradient;    /* try independence Metropolis first */
  size_t affordable_moves; /* the log densities that it may then spend on a draw */
  bool funnels;            /* take small steps, and use NUTS at the first sign of trouble */
} clb_sampler_hints;

typedef struct clb_resident clb_resident;
typedef struct clb_target clb_target;
struct clb_target {
  void *self;
  size_t dimension; /* may be 0 */
  clb_variables variables;
  clb_log_density log_density;
  clb_write_array write_array;

  /* A target has one of these two. Like all the parts below, the other is left at zero. */
  clb_inits inits;
  clb_laplace laplace;

  clb_hyper_block hyper;        /* needs `laplace` */
  const clb_resident *resident; /* a block on a device: target/resident.h */
  clb_sampler_hints hints;

  /* The same posterior, with the same variables, about another of its modes. The parameters may
   * differ, and `log_jacobian` is then the constant that each one's density leaves out. */
  const clb_target *next_mode;
  double log_jacobian;
};

static inline size_t clb_variable_count(clb_variables variables) {
  return variables.unthinned + variables.thinned;
}

#endif
