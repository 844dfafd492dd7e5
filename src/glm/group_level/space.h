/* What the resident chains and the effects' factor share on a device: the kernels, a vector for
 * each chain that they hand to each other, and sums over the effects. */
#ifndef CLB_GLM_GROUP_LEVEL_SPACE_H
#define CLB_GLM_GROUP_LEVEL_SPACE_H

#include "base/memory.h"
#include "base/sizes.h"
#include "opencl/runtime.h"
#include "target/resident.h"

typedef enum {
  CLB_EFFECTS_DOTS,
  CLB_CHAINS_MOVE,
  CLB_CHAINS_FORWARD,
  CLB_CHAINS_SCALE,
  CLB_CHAINS_FINISH,
  CLB_FACTOR_ASSEMBLE,
  CLB_FACTOR_SUBTRACT,
  CLB_FACTOR_WHITEN,
  CLB_FACTOR_COMBINE,
  CLB_FACTOR_PLACE,
  CLB_FACTOR_PRIORS,
  CLB_EFFECT_KERNELS
} clb_effect_kernel;

enum { CLB_MOST_EFFECT_BUFFERS = 48 };

typedef struct {
  clb_device *device;
  clb_arena *arena;
  size_t size, chains, blocks, threads;
  const size_t *block_start; /* blocks + 1 of them */

  size_t group_size;
  clb_kernel *kernels[CLB_EFFECT_KERNELS];
  clb_buffer **owned[CLB_MOST_EFFECT_BUFFERS];
  size_t owned_count;

  clb_buffer *vectors;   /* a point on its way to the target, or a gradient on its way back */
  clb_buffer *terms;     /* values that are about to be summed */
  clb_buffer *multiples; /* of columns, for the next kernel */

  /* A block's effects are summed in pieces, whose sums the host adds in order. */
  size_t pieces, *first_piece;
  clb_buffer *piece_start, *partial;
  double *host_partial;
  size_t most_sums, queued;
} clb_effect_space;

/* The members before `group_size` are set and the rest are zero. Close it whatever the status. */
CLB_MUST_USE clb_status clb_effect_space_open(clb_effect_space *space, clb_error *err);
void clb_effect_space_close(clb_effect_space *space);

/* Makes `*buffer`, a place that outlives the space, hold at least `bytes`; they come from `source`
 * unless that is NULL. The space releases it. */
CLB_MUST_USE clb_status clb_effect_buffer(clb_effect_space *space, clb_buffer **buffer,
                                          size_t bytes, const void *source, clb_error *err);

/* Columns of `size` effects: `count` for each chain, or for all of them if `shared`. */
typedef struct {
  clb_buffer *values;
  size_t count;
  bool shared;
} clb_effect_columns;

/* Makes room for this many queued sums of each chain. */
CLB_MUST_USE clb_status clb_effect_reserve_sums(clb_effect_space *space, size_t sums,
                                                clb_error *err);
/* Queues the product of each column of `a` with each of `b`, or a's own sums if b has no values. */
CLB_MUST_USE clb_status clb_effect_queue_dots(clb_effect_space *space, size_t count,
                                              clb_effect_columns a, clb_effect_columns b,
                                              clb_error *err);
/* Waits for the queued sums. They are numbered in the order of the calls, and in a call by chain,
 * a's column and b's. */
CLB_MUST_USE clb_status clb_effect_read_sums(clb_effect_space *space, clb_error *err);
double clb_effect_block_sum(const clb_effect_space *space, size_t sum, size_t block);
double clb_effect_whole_sum(const clb_effect_space *space, size_t sum);

static inline clb_status clb_effect_queue_terms(clb_effect_space *space, size_t count,
                                                clb_error *err) {
  return clb_effect_queue_dots(space, count, (clb_effect_columns){space->terms, 1, false},
                               (clb_effect_columns){NULL, 1, false}, err);
}

static inline clb_grid clb_effect_grid(const clb_effect_space *space, size_t items, size_t count) {
  return (clb_grid){{clb_pieces(items, space->group_size), count}, {space->group_size, 1}};
}

/* Launches a kernel with a work-item for each effect of `count` chains. */
#define CLB_EACH_EFFECT(space, kernel, count, err, ...)                                   \
  CLB_LAUNCH((space)->kernels[kernel], clb_effect_grid(space, (space)->size, count), err, \
             CLB_VALUE(uint32_t, (space)->size), __VA_ARGS__)

/* chains.c. `*out` lives as long as the space. */
CLB_MUST_USE clb_status clb_effect_chains_open(clb_effect_space *space, clb_resident_chains **out,
                                               clb_error *err);

/* Takes `resident` from the target if its results are not the host's, which then does that work. */
CLB_MUST_USE clb_status clb_effect_try(const clb_effect_space *space, clb_target *target,
                                       clb_error *err);

#endif
