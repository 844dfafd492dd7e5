/* What a window of warm-up learns from the draws of all chains, and the refit that follows. */
#ifndef CLB_SAMPLER_WINDOW_H
#define CLB_SAMPLER_WINDOW_H

#include "sampler/ensemble.h"

typedef struct {
  clb_ensemble *ensemble;
  size_t capacity;              /* iterations */
  size_t full;                  /* leading coordinates whose whole covariance is learnt */
  size_t *count;                /* by chain */
  double *sums;                 /* by chain, kind of sum and coordinate */
  double *z, *gradient, *hyper; /* draws of the `full` coordinates and the hyperparameters */
  double *work;
} clb_window;

CLB_MUST_USE clb_status clb_window_start(clb_window *window, clb_ensemble *ensemble,
                                         size_t capacity, clb_error *err);
void clb_window_clear(clb_window *window);
/* Safe for different chains at once. */
void clb_window_add(clb_window *window, const clb_chain *chain);

/* The largest lag-1 autocorrelation of any coordinate with a gradient. */
double clb_window_autocorrelation(const clb_window *window);

/* Fits the metric to the draws and their gradients, and moves the chains to the new coordinates. */
CLB_MUST_USE clb_status clb_window_refit_metric(clb_window *window, clb_error *err);
void clb_window_refit_proposal(const clb_window *window, double inertia);

#endif
