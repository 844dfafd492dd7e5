/* The trial of the resident effects' kernels. Their schedules are those of one model, so it runs on
 * that model, near its mode. */
#include <math.h>

#include "glm/group_level/space.h"
#include "kernels/math/philox.h"
#include "linalg/small.h"
#include "opencl/trial.h"
#include "target/resident.h"

enum { RANK = 2 };

/* The two factorisations lose different digits of a real model's Hessian. */
static const double slack = 1e3;

typedef struct {
  const clb_target *target;
  size_t count, size; /* of the chains, and of a chain's resident part */
} effects_subject;

/* The host's copy of what the device does. Arrays are by chain. */
typedef struct {
  clb_trial *trial;
  const clb_target *target;
  clb_resident_chains *chains;
  size_t count, size;
  clb_resident_metric metric;
  clb_move *moves;
  double *z, *gradient, *momentum, *multiples, *kinetic;
  double *found, *found_kinetic; /* the device's latest results */
} shadow;

static void compare_vector(const shadow *own, const double *found, const double *wanted,
                           size_t count) {
  const double size = sqrt(clb_dot(count, wanted, wanted) / (double)clb_most(count, 1));
  clb_trial_compare(own->trial, found, wanted, count, slack * (1 + size));
}

static void compare_products(const shadow *own, const double *vectors) {
  for (size_t chain = 0; chain < own->count; chain++) {
    const double *vector = vectors + chain * own->size;
    const double size = sqrt(clb_dot(own->size, vector, vector) / (double)own->size);
    for (size_t k = 0; k < RANK; k++) {
      const double wanted = clb_dot(own->size, own->metric.directions + k * own->size, vector);
      clb_trial_compare(own->trial, own->found + chain * RANK + k, &wanted, 1, slack * (1 + size));
    }
  }
}

static void add_multiples(const shadow *own, size_t chain, double *vector) {
  for (size_t k = 0; k < RANK; k++) {
    clb_add_scaled(own->size, own->multiples[chain * RANK + k],
                   own->metric.directions + k * own->size, vector);
  }
}

static void rotate(const shadow *own, size_t chain) {
  const clb_move move = own->moves[chain];
  const bool starts = move.kind == CLB_MOVE_START;
  double *z = own->z + chain * own->size, *momentum = own->momentum + chain * own->size;
  const double *gradient = own->gradient + chain * own->size;
  own->kinetic[chain] = 0;
  for (size_t e = 0; e < own->size; e++) {
    const double before = starts ? clb_normal((clb_seed)move.seed, 0, e) : momentum[e];
    const double kicked = before + move.step_size / (starts ? 2 : 1) * (gradient[e] + z[e]);
    own->kinetic[chain] += before * before / 2;
    momentum[e] = kicked * move.cosine - z[e] * move.sine;
    z[e] = z[e] * move.cosine + kicked * move.sine;
  }
}

static clb_status try_move(const shadow *own, unsigned kind, clb_error *err) {
  for (size_t chain = 0; chain < own->count; chain++) {
    const double size = 1 / (double)(2 + chain);
    own->moves[chain] =
        (clb_move){size, cos(size), sin(size), (double)chain, kind, kind == CLB_MOVE_START};
    if (kind != CLB_MOVE_STAY) rotate(own, chain);
  }
  CLB_TRY(
      own->chains->move(own->chains, own->count, own->moves, own->found, own->found_kinetic, err));
  compare_products(own, own->z);
  if (kind == CLB_MOVE_START) compare_vector(own, own->found_kinetic, own->kinetic, own->count);
  return CLB_OK;
}

static clb_status try_finish(const shadow *own, clb_error *err) {
  for (size_t chain = 0; chain < own->count; chain++) {
    const clb_move move = own->moves[chain];
    add_multiples(own, chain, own->gradient + chain * own->size);
    own->kinetic[chain] = 0;
    for (size_t e = chain * own->size; e < (chain + 1) * own->size; e++) {
      const double kicked = own->momentum[e] + move.step_size / 2 * (own->gradient[e] + own->z[e]);
      const double last = move.kind == CLB_MOVE_STAY ? own->gradient[e] : kicked;
      own->kinetic[chain] += last * last / 2;
    }
  }
  CLB_TRY(own->chains->finish(own->chains, own->count, own->multiples, own->found_kinetic, err));
  compare_vector(own, own->found_kinetic, own->kinetic, own->count);
  return CLB_OK;
}

/* Turns uniform noise into a chain's point, whose resident part is the image of its z. */
static void place_point(const shadow *own, size_t chain, double *theta) {
  const clb_target *target = own->target;
  const size_t first = target->resident->first;
  clb_multiply_each(target->hyper.count, target->hyper.scale, theta + first + own->size,
                    theta + first + own->size);
  clb_add_scaled(target->dimension, 1, target->laplace.mode, theta);
  clb_copy(own->size, own->z + chain * own->size, theta + first);
  add_multiples(own, chain, theta + first);
  clb_multiply_each(own->size, own->metric.scale, theta + first, theta + first);
  clb_add_scaled(own->size, 1, own->metric.location, theta + first);
}

static clb_status try_evaluation(const shadow *own, clb_error *err) {
  const clb_target *target = own->target;
  const clb_resident *resident = target->resident;
  const size_t count = own->count, dimension = target->dimension;
  double *theta = clb_trial_values(own->trial, count * dimension, -0.3, 0.3);
  double *wanted = CLB_TAKE(&own->trial->arena, double, (count * (1 + dimension)));
  double *found = CLB_TAKE(&own->trial->arena, double, (count * (1 + dimension)));
  if (own->trial->arena.failed) return clb_no_memory(err, "a trial of the kernels");
  for (size_t chain = 0; chain < count; chain++) place_point(own, chain, theta + chain * dimension);
  /* The host goes first, or it would take the device's factor for its own. */
  CLB_TRY(target->log_density(target->self, count, theta, wanted, wanted + count, err));
  CLB_TRY(own->chains->to_target(own->chains, count, own->multiples, err));
  resident->reset(resident->self);
  CLB_TRY(resident->log_density(resident->self, count, theta, found, found + count, err));
  clb_trial_compare(own->trial, found, wanted, count, slack + (double)own->size);
  for (size_t chain = 0, at = count; chain < count; chain++, at += dimension) {
    compare_vector(own, found + at, wanted + at, resident->first);
    clb_multiply_each(own->size, own->metric.scale, wanted + at + resident->first,
                      own->gradient + chain * own->size);
  }
  CLB_TRY(own->chains->adjoint(own->chains, count, own->found, err));
  compare_products(own, own->gradient);
  return CLB_OK;
}

static clb_status try_trajectory(const shadow *own, clb_error *err) {
  clb_resident_chains *chains = own->chains;
  CLB_TRY(chains->set_metric(chains, &own->metric, err));
  for (size_t k = 0; k < own->count; k++) {
    CLB_TRY(chains->write(chains, k, own->z + k * own->size, err));
  }
  CLB_TRY(try_move(own, CLB_MOVE_STAY, err));
  CLB_TRY(try_evaluation(own, err));
  CLB_TRY(try_finish(own, err));
  CLB_TRY(try_move(own, CLB_MOVE_START, err));
  for (size_t k = 0; k < own->count; k++) {
    CLB_TRY(chains->read(chains, k, own->found + own->size, own->found, err));
    compare_vector(own, own->found, own->gradient + k * own->size, own->size);
  }
  CLB_TRY(try_move(own, CLB_MOVE_STEP, err));
  CLB_TRY(try_finish(own, err));
  /* The device knows directions by their address, and these are about to be freed. */
  const clb_resident_metric plain = {.location = own->metric.location, .scale = own->metric.scale};
  return chains->set_metric(chains, &plain, err);
}

static clb_status run_trial(clb_trial *trial, const void *context, clb_error *err) {
  const effects_subject *tried = context;
  const size_t count = tried->count, size = tried->size;
  const double unit = 1 / sqrt((double)size);
  clb_arena *arena = &trial->arena;
  shadow own = {.trial = trial,
                .target = tried->target,
                .chains = tried->target->resident->chains,
                .count = count,
                .size = size,
                .metric = {.rank = RANK, .stride = size},
                .moves = CLB_TAKE(arena, clb_move, count),
                .gradient = CLB_TAKE(arena, double, (count * size)),
                .momentum = CLB_TAKE(arena, double, (count * size)),
                .kinetic = CLB_TAKE(arena, double, count),
                .found = CLB_TAKE(arena, double, (count * RANK + 2 * size)),
                .found_kinetic = CLB_TAKE(arena, double, count)};
  own.metric.location = clb_trial_values(trial, size, -0.1, 0.1);
  own.metric.scale = clb_trial_values(trial, size, 0.5, 1);
  own.metric.directions = clb_trial_values(trial, RANK * size, -unit, unit);
  own.z = clb_trial_values(trial, count * size, -0.3, 0.3);
  own.multiples = clb_trial_values(trial, count * RANK, -0.3, 0.3);
  return arena->failed ? clb_no_memory(err, "a trial of the kernels") : try_trajectory(&own, err);
}

clb_status clb_effect_try(const clb_effect_space *space, clb_target *target, clb_error *err) {
  const effects_subject tried = {target, space->chains, space->size};
  const size_t shape[] = {space->chains,       space->size,       space->blocks,
                          target->hyper.count, target->dimension, space->group_size};
  const clb_candidate candidate = {
      space->kernels, CLB_EFFECT_KERNELS, shape, sizeof shape / sizeof *shape, run_trial, &tried};
  bool agrees = false;
  CLB_TRY(clb_try((clb_placement){.device = space->device}, &candidate, &agrees, err));
  if (!agrees) target->resident = NULL;
  return CLB_OK;
}
