#include "glm/group_level/space.h"

#include <stdio.h>

enum { LARGEST_GROUP = 256, USUAL_PIECES = 64 };

static clb_status get_kernels(clb_effect_space *space, clb_error *err) {
  static const char *const names[CLB_EFFECT_KERNELS] = {
      "effects_dots",   "chains_move",     "chains_forward",  "chains_scale",
      "chains_finish",  "factor_assemble", "factor_subtract", "factor_whiten",
      "factor_combine", "factor_place",    "factor_priors"};
  static const char *const files[] = {"math/real.h",
                                      "math/philox.h",
                                      "target/move.h",
                                      "glm/group_level/launch.h",
                                      "math/special.h",
                                      "math/distributions.h",
                                      "math/prior.h",
                                      "glm/group_level/vectors.cl",
                                      "glm/group_level/chains.cl",
                                      "glm/group_level/factor.cl",
                                      NULL};
  char options[32];
  (void)snprintf(options, sizeof options, "-DGROUP_SIZE=%d", LARGEST_GROUP);
  const clb_program_source source = {.files = files, .options = options};
  const clb_override asked = clb_device_describe(space->device)->tuning.group_size;
  size_t most = clb_least(clb_tuned_count(asked, LARGEST_GROUP), LARGEST_GROUP);
  for (size_t k = 0; k < CLB_EFFECT_KERNELS; k++) {
    CLB_TRY(clb_kernel_get(space->device, &source, names[k], &space->kernels[k], err));
    most = clb_least(most, clb_kernel_max_group(space->kernels[k]));
  }
  space->group_size = clb_power_below(most);
  return CLB_OK;
}

static clb_status cut_pieces(clb_effect_space *space, clb_error *err) {
  const size_t length = clb_most(8 * space->group_size, clb_pieces(space->size, USUAL_PIECES));
  uint32_t *start = CLB_TAKE(space->arena, uint32_t, space->size / length + space->blocks + 1);
  space->first_piece = CLB_TAKE(space->arena, size_t, space->blocks + 1);
  if (space->arena->failed) return clb_no_memory(err, "the group effects");
  for (size_t b = 0; b < space->blocks; b++) {
    for (size_t e = space->block_start[b]; e < space->block_start[b + 1]; e += length) {
      start[space->pieces++] = (uint32_t)e;
    }
    space->first_piece[b + 1] = space->pieces;
  }
  start[space->pieces] = (uint32_t)space->size;
  return clb_effect_buffer(space, &space->piece_start, (space->pieces + 1) * sizeof *start, start,
                           err);
}

clb_status clb_effect_space_open(clb_effect_space *space, clb_error *err) {
  const size_t bytes = space->chains * space->size * sizeof(double);
  CLB_TRY(get_kernels(space, err));
  CLB_TRY(cut_pieces(space, err));
  CLB_TRY(clb_effect_buffer(space, &space->vectors, bytes, NULL, err));
  CLB_TRY(clb_effect_buffer(space, &space->terms, bytes, NULL, err));
  return clb_effect_buffer(space, &space->multiples, sizeof(double), NULL, err);
}

void clb_effect_space_close(clb_effect_space *space) {
  for (size_t k = 0; k < space->owned_count; k++) clb_buffer_release(*space->owned[k]);
  for (size_t k = 0; k < CLB_EFFECT_KERNELS; k++) clb_kernel_release(space->kernels[k]);
}

clb_status clb_effect_buffer(clb_effect_space *space, clb_buffer **buffer, size_t bytes,
                             const void *source, clb_error *err) {
  if (*buffer == NULL || clb_buffer_bytes(*buffer) < bytes) {
    clb_buffer *larger = NULL;
    CLB_TRY(clb_buffer_create(space->device, bytes, &larger, err));
    if (*buffer == NULL) space->owned[space->owned_count++] = buffer;
    clb_buffer_release(*buffer);
    *buffer = larger;
  }
  if (source == NULL || bytes == 0) return CLB_OK;
  return clb_buffer_write(*buffer, 0, bytes, source, space->threads, err);
}

clb_status clb_effect_reserve_sums(clb_effect_space *space, size_t sums, clb_error *err) {
  if (sums <= space->most_sums) return CLB_OK;
  const size_t count = sums * space->chains * space->pieces;
  space->host_partial = CLB_TAKE(space->arena, double, count);
  if (space->arena->failed) return clb_no_memory(err, "the group effects");
  space->most_sums = sums;
  return clb_effect_buffer(space, &space->partial, count * sizeof(double), NULL, err);
}

clb_status clb_effect_queue_dots(clb_effect_space *space, size_t count, clb_effect_columns a,
                                 clb_effect_columns b, clb_error *err) {
  const size_t first = space->queued * space->pieces, sums = count * a.count * b.count;
  space->queued += sums;
  const clb_grid grid = {{space->pieces, sums}, {space->group_size, 1}};
  return CLB_LAUNCH(space->kernels[CLB_EFFECTS_DOTS], grid, err, CLB_VALUE(uint32_t, space->size),
                    CLB_BUFFER(space->piece_start), CLB_BUFFER(a.values),
                    CLB_VALUE(uint64_t, a.shared ? 0 : a.count * space->size),
                    CLB_VALUE(uint32_t, a.count), CLB_BUFFER(b.values),
                    CLB_VALUE(uint32_t, b.count), CLB_BUFFER(space->partial),
                    CLB_VALUE(uint64_t, first));
}

clb_status clb_effect_read_sums(clb_effect_space *space, clb_error *err) {
  const size_t bytes = space->queued * space->pieces * sizeof(double);
  space->queued = 0;
  if (bytes == 0) return CLB_OK;
  return clb_buffer_read(space->partial, 0, bytes, space->host_partial, 1, err);
}

static double add_pieces(const clb_effect_space *space, size_t sum, size_t first, size_t end) {
  double total = 0;
  for (size_t k = first; k < end; k++) total += space->host_partial[sum * space->pieces + k];
  return total;
}

double clb_effect_block_sum(const clb_effect_space *space, size_t sum, size_t block) {
  return add_pieces(space, sum, space->first_piece[block], space->first_piece[block + 1]);
}

double clb_effect_whole_sum(const clb_effect_space *space, size_t sum) {
  return add_pieces(space, sum, 0, space->pieces);
}
