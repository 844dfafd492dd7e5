/* Gaussian-process regression with the latent values integrated out: docs/internals/gp.md.
 * K stands for the covariance of the responses, noise included, and L for its Cholesky factor. */
#ifndef CLB_MODEL_GP_GP_H
#define CLB_MODEL_GP_GP_H

#include <math.h>

#include "base/memory.h"
#include "linalg/algebra.h"

typedef struct {
  clb_covariance_kind kind;
  int64_t size, inputs;
  int64_t lengthscales;      /* 1, or one for each input */
  int64_t sides;             /* the columns of the linear mean, and 1 */
  const double *points;      /* size x inputs */
  const double *side_values; /* size x sides: the mean's columns, then the response */
} clb_gp_data;

/* What K adds to its diagonal. It is sigma^2, but for a smooth floor that keeps K definite when the
 * data have no noise. */
static inline double clb_gp_noise(double magnitude, double sigma) {
  return hypot(sigma * sigma, 1e-10 * magnitude * magnitude);
}

/* A set of hyperparameters is the magnitude, the length scales and sigma. */
static inline int64_t clb_gp_hyperparameters(const clb_gp_data *data) {
  return data->lengthscales + 2;
}

static inline bool clb_gp_same(const clb_gp_data *data, const double *set, const double *other) {
  for (int64_t j = 0; j < clb_gp_hyperparameters(data); j++) {
    if (set[j] != other[j]) return false;
  }
  return true;
}

/* Factors K for a batch of hyperparameters at once. */
typedef struct {
  clb_gp_data data;
  clb_algebra *algebra;
  clb_arena arena; /* for users of this too */
  clb_view points, new_points, sides;
  clb_view noisy, latent; /* a clb_covariance's scales, with and without sigma */
  /* Each member holds L; under it, the transposed sides times L'^-1; and under that, times L'^-1
   * too, the covariance of the new points with the old, or the identity if `inverts`. */
  clb_view stacks;
  bool inverts;
  double *scales, *diagonals; /* on the host: the scales last sent, and the diagonal of each L */
} clb_gp;

/* How many matrices of `cells` doubles to work on at once, up to `wanted`. Large ones gain nothing.
 */
int64_t clb_gp_batch(int64_t cells, int64_t wanted);

/* Call clb_gp_close() whatever this returns. New points that are NULL ask for the identity. */
CLB_MUST_USE clb_status clb_gp_open(clb_gp *gp, clb_placement placement, const clb_gp_data *data,
                                    const double *new_points, int64_t new_size, int64_t batch,
                                    clb_error *err);
void clb_gp_close(clb_gp *gp);

/* Like the algebra's take(), with columns that start at aligned addresses. */
CLB_MUST_USE clb_status clb_gp_take(clb_gp *gp, int64_t rows, int64_t columns, int64_t batch,
                                    clb_view *out, clb_error *err);

/* Queues the work for `count` sets of hyperparameters, which stand one after another. */
CLB_MUST_USE clb_status clb_gp_factor(clb_gp *gp, int64_t count, const double *hyperparameters,
                                      clb_error *err);
/* Waits, and fills `diagonals`. */
CLB_MUST_USE clb_status clb_gp_read_diagonals(clb_gp *gp, int64_t count, clb_error *err);
/* After that: half the log determinant of a member's K. It is not finite if K had no factor. */
double clb_gp_half_log_determinant(const clb_gp *gp, int64_t member);

#define clb_gp_indefinite(err)                                                                 \
  clb_fail(                                                                                    \
      err, CLB_NUMERICAL,                                                                      \
      "The Gaussian process's covariance is not positive definite in double precision. Bring " \
      "the priors or constants of the magnitude and sigma closer to the data's scale.")

/* The parts of the first `count` stacks. The last is L^-1 sides. */
clb_view clb_gp_lower(const clb_gp *gp, int64_t count);
clb_view clb_gp_crossed(const clb_gp *gp, int64_t count);
clb_view clb_gp_whitened(const clb_gp *gp, int64_t count);

#endif
