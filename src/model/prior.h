/* Priors on single parameters. Densities leave out their constants, so truncating one at zero
 * needs no change. */
#ifndef CLB_MODEL_PRIOR_H
#define CLB_MODEL_PRIOR_H

#include <stdbool.h>

typedef enum {
  CLB_FLAT,
  CLB_NORMAL,
  CLB_STUDENT_T,
  CLB_LAPLACE,
  CLB_EXPONENTIAL,   /* with mean `scale` */
  CLB_INVERSE_GAMMA, /* with shape `df` */
  CLB_CONSTANT,      /* fixed at `location` */
  CLB_HORSESHOE,     /* a marker: model/horseshoe.h has the density */
  CLB_PRIOR_KINDS
} clb_prior_kind;

typedef struct {
  clb_prior_kind kind;
  double location, scale, df;
} clb_prior;

static inline bool clb_prior_is_positive(const clb_prior *prior) {
  return prior->kind == CLB_EXPONENTIAL || prior->kind == CLB_INVERSE_GAMMA;
}

/* The log density at x, whose derivative is added to `*gradient`. */
double clb_prior_log_density(const clb_prior *prior, double x, double *gradient);

/* The same for a positive parameter as a function of its log, with the Jacobian. */
double clb_prior_log_scale_density(const clb_prior *prior, double log_x, double *gradient);

/* A stand-in for minus the second derivative that is never negative. */
double clb_prior_curvature(const clb_prior *prior, double x);

/* The prior itself if it is smooth; for the Laplace, the normal of equal variance. */
clb_prior clb_prior_smoothed(const clb_prior *prior);

#endif
