/* The chains of target/resident.h, on an OpenCL device. */
#include "glm/group_level/space.h"

enum { CURRENT_Z, CURRENT_GRADIENT, TRIAL_Z, TRIAL_GRADIENT, MOMENTUM, CHAIN_VECTORS };

typedef struct {
  clb_resident_chains table;
  clb_effect_space *space;
  clb_buffer *vectors[CHAIN_VECTORS];
  clb_buffer *metric, *directions, *moves;
  const double *host_directions; /* those on the device; a metric's never change */
  size_t rank;
} effect_chains;

static size_t vector_bytes(const effect_chains *own) { return own->space->size * sizeof(double); }

static clb_status set_map(clb_resident_chains *self, const clb_resident_metric *metric,
                          clb_error *err) {
  effect_chains *own = (effect_chains *)self;
  clb_effect_space *space = own->space;
  const size_t bytes = vector_bytes(own);
  CLB_TRY(clb_buffer_write(own->metric, 0, bytes, metric->location, space->threads, err));
  CLB_TRY(clb_buffer_write(own->metric, bytes, bytes, metric->scale, space->threads, err));
  if (metric->rank == own->rank && metric->directions == own->host_directions) return CLB_OK;
  CLB_TRY(clb_effect_reserve_sums(space, metric->rank + 1, err));
  CLB_TRY(clb_effect_buffer(space, &own->directions, metric->rank * bytes, NULL, err));
  for (size_t k = 0; k < metric->rank; k++) {
    CLB_TRY(clb_buffer_write(own->directions, k * bytes, bytes,
                             metric->directions + k * metric->stride, space->threads, err));
  }
  own->rank = metric->rank;
  own->host_directions = metric->directions;
  return CLB_OK;
}

static clb_status write_point(clb_resident_chains *self, size_t chain, const double *z,
                              clb_error *err) {
  const effect_chains *own = (effect_chains *)self;
  const size_t bytes = vector_bytes(own);
  return clb_buffer_write(own->vectors[CURRENT_Z], chain * bytes, bytes, z, own->space->threads,
                          err);
}

static clb_status read_point(clb_resident_chains *self, size_t chain, double *z, double *gradient,
                             clb_error *err) {
  const effect_chains *own = (effect_chains *)self;
  const size_t bytes = vector_bytes(own), threads = own->space->threads;
  CLB_TRY(clb_buffer_read(own->vectors[CURRENT_Z], chain * bytes, bytes, z, threads, err));
  return clb_buffer_read(own->vectors[CURRENT_GRADIENT], chain * bytes, bytes, gradient, threads,
                         err);
}

/* Gives a vector's products with the directions and the sums of the terms, if wanted. */
static clb_status read_sums(const effect_chains *own, size_t count, size_t vector, double *along,
                            double *kinetic, clb_error *err) {
  clb_effect_space *space = own->space;
  const size_t products = along == NULL ? 0 : count * own->rank;
  if (products > 0) {
    CLB_TRY(clb_effect_queue_dots(space, count,
                                  (clb_effect_columns){own->directions, own->rank, true},
                                  (clb_effect_columns){own->vectors[vector], 1, false}, err));
  }
  if (kinetic != NULL) CLB_TRY(clb_effect_queue_terms(space, count, err));
  CLB_TRY(clb_effect_read_sums(space, err));
  for (size_t k = 0; k < products; k++) along[k] = clb_effect_whole_sum(space, k);
  for (size_t k = 0; k < count && kinetic != NULL; k++) {
    kinetic[k] = clb_effect_whole_sum(space, products + k);
  }
  return CLB_OK;
}

static clb_status move(clb_resident_chains *self, size_t count, const clb_move *moves,
                       double *along, double *kinetic, clb_error *err) {
  effect_chains *own = (effect_chains *)self;
  clb_effect_space *space = own->space;
  clb_buffer *const *vectors = own->vectors;
  CLB_TRY(clb_effect_buffer(space, &own->moves, count * sizeof *moves, moves, err));
  CLB_TRY(CLB_EACH_EFFECT(space, CLB_CHAINS_MOVE, count, err, CLB_BUFFER(own->moves),
                          CLB_BUFFER(vectors[CURRENT_Z]), CLB_BUFFER(vectors[CURRENT_GRADIENT]),
                          CLB_BUFFER(vectors[TRIAL_Z]), CLB_BUFFER(vectors[TRIAL_GRADIENT]),
                          CLB_BUFFER(vectors[MOMENTUM]), CLB_BUFFER(space->terms)));
  return read_sums(own, count, TRIAL_Z, along, moves->kind == CLB_MOVE_START ? kinetic : NULL, err);
}

static clb_status send_along(const effect_chains *own, size_t count, const double *along,
                             clb_error *err) {
  return clb_effect_buffer(own->space, &own->space->multiples, count * own->rank * sizeof(double),
                           along, err);
}

static clb_status forward(clb_resident_chains *self, size_t count, const double *along,
                          clb_error *err) {
  const effect_chains *own = (effect_chains *)self;
  const clb_effect_space *space = own->space;
  CLB_TRY(send_along(own, count, along, err));
  return CLB_EACH_EFFECT(space, CLB_CHAINS_FORWARD, count, err, CLB_BUFFER(own->metric),
                         CLB_BUFFER(own->directions), CLB_VALUE(uint32_t, own->rank),
                         CLB_BUFFER(space->multiples), CLB_BUFFER(own->vectors[TRIAL_Z]),
                         CLB_BUFFER(space->vectors));
}

static clb_status pull_back(clb_resident_chains *self, size_t count, double *along,
                            clb_error *err) {
  const effect_chains *own = (effect_chains *)self;
  const clb_effect_space *space = own->space;
  CLB_TRY(CLB_EACH_EFFECT(space, CLB_CHAINS_SCALE, count, err, CLB_BUFFER(own->metric),
                          CLB_BUFFER(space->vectors), CLB_BUFFER(own->vectors[TRIAL_GRADIENT])));
  return read_sums(own, count, TRIAL_GRADIENT, along, NULL, err);
}

static clb_status finish(clb_resident_chains *self, size_t count, const double *along,
                         double *kinetic, clb_error *err) {
  const effect_chains *own = (effect_chains *)self;
  const clb_effect_space *space = own->space;
  if (own->rank == 0 && kinetic == NULL) return CLB_OK;
  CLB_TRY(send_along(own, count, along, err));
  CLB_TRY(CLB_EACH_EFFECT(space, CLB_CHAINS_FINISH, count, err, CLB_BUFFER(own->moves),
                          CLB_BUFFER(own->directions), CLB_VALUE(uint32_t, own->rank),
                          CLB_BUFFER(space->multiples), CLB_BUFFER(own->vectors[TRIAL_Z]),
                          CLB_BUFFER(own->vectors[TRIAL_GRADIENT]),
                          CLB_BUFFER(own->vectors[MOMENTUM]), CLB_BUFFER(space->terms)));
  return read_sums(own, count, TRIAL_GRADIENT, NULL, kinetic, err);
}

clb_status clb_effect_chains_open(clb_effect_space *space, clb_resident_chains **out,
                                  clb_error *err) {
  effect_chains *own = CLB_TAKE(space->arena, effect_chains, 1);
  if (own == NULL) return clb_no_memory(err, "the chains");
  *own =
      (effect_chains){.table = {set_map, write_point, read_point, move, forward, pull_back, finish},
                      .space = space};
  *out = &own->table;
  for (size_t k = 0; k < CHAIN_VECTORS; k++) {
    CLB_TRY(
        clb_effect_buffer(space, &own->vectors[k], space->chains * vector_bytes(own), NULL, err));
  }
  CLB_TRY(clb_effect_reserve_sums(space, 1, err));
  return clb_effect_buffer(space, &own->metric, 2 * vector_bytes(own), NULL, err);
}
