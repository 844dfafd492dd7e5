/* Metropolis proposals for coordinates that move without a gradient: location + factor' t, where t
 * holds independent Student t variables. */
#ifndef CLB_SAMPLER_PROPOSAL_H
#define CLB_SAMPLER_PROPOSAL_H

#include <stdbool.h>

#include "base/memory.h"
#include "base/random.h"

typedef struct {
  size_t size;
  size_t blocks; /* a move changes one of this many runs of t */
  double *location;
  double *factor; /* upper triangular */
  double *spare;  /* size x (size + 2), for refits */
} clb_proposal;

/* `scale` may be NULL for ones, and `location` for zeros. */
CLB_MUST_USE clb_status clb_proposal_start(clb_proposal *proposal, size_t size,
                                           const double *location, const double *scale,
                                           clb_arena *arena, clb_error *err);

/* In place: from x to t, and back. */
void clb_proposal_to_standard(const clb_proposal *proposal, double *x);
void clb_proposal_from_standard(const clb_proposal *proposal, double *x);

/* Redraws one block of x, or with a positive `walk_scale` takes a random-walk step in it. Returns
 * the log of q(old | new) / q(new | old). */
double clb_proposal_move(const clb_proposal *proposal, size_t block, double walk_scale,
                         clb_stream *stream, double *x);

/* Fits it to `count` points with weights (NULL for equal ones). The present covariance counts as
 * `inertia` points. */
void clb_proposal_refit(clb_proposal *proposal, size_t count, const double *points,
                        const double *weights, double inertia);

/* A new point, and its log density up to a constant. */
double clb_proposal_draw(const clb_proposal *proposal, clb_stream *stream, double *x);

#endif
