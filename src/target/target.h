/* What a model shows the sampler: a log density over unconstrained parameters. */
#ifndef CLB_TARGET_TARGET_H
#define CLB_TARGET_TARGET_H

#include <stdbool.h>
#include <stddef.h>

#include "base/status.h"
#include "target/resident.h"

enum { CLB_MOST_MODES = 8 };

typedef struct clb_target clb_target;
struct clb_target {
  void *self;
  size_t dimension;

  /* The log density, up to a constant, at `count` points that stand one after another; `count` is
   * at most the number of chains. A point outside the support gets a value that is not finite.
   * `gradient` has `dimension` places a point, and is NULL only if `costly_gradient` is set. */
  clb_status (*log_density)(void *self, size_t count, const double *theta, double *lp,
                            double *gradient, clb_error *err);

  /* Writes the values to keep of a draw: `outputs`, then `effects`, of which a fit may keep fewer
   * draws. Worker threads call it, never two at once for one chain. */
  void (*write_array)(void *self, size_t chain, const double *theta, double *values);
  size_t outputs, effects;

  /* A point where the density is finite. */
  const double *mode;

  /* Optional: the Laplace approximation about `mode`. The first `dense_size` parameters have the
   * precision R'R, where R is the upper triangular `precision_cholesky`; the others are about
   * N(mode, 1). If that is NULL the sampler finds the mode and its Hessian. */
  const double *precision_cholesky;
  size_t dense_size;

  /* Optional: the last `hyper` coordinates have no gradient and move by Metropolis steps, with
   * standard deviations of about `hyper_scale`. Point k of every evaluation then belongs to chain
   * k, and accept() says that the chain accepted its latest values of them. */
  size_t hyper;
  const double *hyper_scale;
  void (*accept)(void *self, size_t chain);

  /* Optional: split HMC leaves most coordinates on a device. */
  const clb_resident *resident;

  /* Optional: the values that independence Metropolis may spend on a draw, if they are cheap. */
  size_t affordable_moves;

  /* Optional: the same posterior, with the same outputs, about another of its modes. The
   * coordinates may differ, and `log_jacobian` is then the constant that each one's density leaves
   * out. */
  const clb_target *next_mode;
  double log_jacobian;

  bool coupled;         /* the parameters after `dense_size` may be strongly correlated */
  bool costly_gradient; /* try independence Metropolis first */
  bool funnels;         /* take small steps, and use NUTS at the first sign of trouble */
  bool second_mode;     /* modes with mass were left out, and the user must be told */
};

#endif
