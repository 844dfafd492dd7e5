/* Coordinates that stay on a device. With many thousands of effects, moving them to and from the
 * host and updating them there takes several times as long as the pass. So a target may offer to
 * hold that part of every chain, and only sums over it then cross to the host.
 *
 * Chain k is always in place k, and its results do not depend on `count`. */
#ifndef CLB_TARGET_RESIDENT_H
#define CLB_TARGET_RESIDENT_H

#include "kernels/target/move.h"
#include "target/target.h"

/* The resident coordinates' part of the mass matrix: see sampler/metric.h. */
typedef struct {
  const double *location, *scale, *directions;
  size_t rank, stride; /* the number of directions, and the distance between them */
} clb_resident_metric;

/* The chains' current and trial points, and their momenta. `along` has a number for each chain and
 * direction: the products with the directions when it is written, and the multiples of them to
 * add when it is read. */
typedef struct clb_resident_chains clb_resident_chains;
struct clb_resident_chains {
  clb_status (*set_metric)(clb_resident_chains *self, const clb_resident_metric *metric,
                           clb_error *err);

  /* One chain's current point. */
  clb_status (*write)(clb_resident_chains *self, size_t chain, const double *z, clb_error *err);
  clb_status (*read)(clb_resident_chains *self, size_t chain, double *z, double *gradient,
                     clb_error *err);

  /* Sets the trial points. All moves are of one kind; a start also gives its kinetic energies. */
  clb_status (*move)(clb_resident_chains *self, size_t count, const clb_move *moves, double *along,
                     double *kinetic, clb_error *err);
  /* Hands the trial points to the target, in its coordinates. */
  clb_status (*to_target)(clb_resident_chains *self, size_t count, const double *along,
                          clb_error *err);
  /* Takes the target's gradients back, in two halves. Unless NULL, `kinetic` gets the energies
   * after a closing half kick; they are not finite where a gradient is not. */
  clb_status (*adjoint)(clb_resident_chains *self, size_t count, double *along, clb_error *err);
  clb_status (*finish)(clb_resident_chains *self, size_t count, const double *along,
                       double *kinetic, clb_error *err);
};

struct clb_resident {
  void *self;
  size_t first; /* the coordinates from here up to the hyperparameters are resident */
  clb_resident_chains *chains;

  /* Forgets all that it knows of the chains, since the host may have moved them. */
  void (*reset)(void *self);

  /* As a target's, at the points that to_target() handed over. The resident places of `theta` and
   * `gradient` are not used. */
  clb_log_density log_density;
  clb_write_array write_array;
};

#endif
