/* Choices that the variable CLBAYES_TUNING takes over, as in "shaped=0,tile_blocks=2". They let
 * tests imitate other devices, and benchmarks try other shapes. See docs/internals/base.md. */
#ifndef CLB_BASE_OVERRIDES_H
#define CLB_BASE_OVERRIDES_H

#include <stdbool.h>
#include <stddef.h>

#include "base/status.h"

/* clang-format off */
#define CLB_OVERRIDES(X) \
  X(cpu) X(capability) X(group_size) X(local_bytes) X(buffer_bytes) \
  X(shaped) X(narrow) X(held) X(sliced) X(resident) \
  X(groups) X(group_chains) X(tile_blocks) X(segment_length) X(launch_products) X(block_rows) \
  X(blas_piece)
/* clang-format on */

typedef struct {
  bool is_set;
  size_t value;
} clb_override;

#define CLB_OVERRIDE_MEMBER(key) clb_override key;
typedef struct {
  CLB_OVERRIDES(CLB_OVERRIDE_MEMBER)
} clb_overrides;

/* `text` may be NULL. A key's first mention counts, and an unknown key is an error. */
CLB_MUST_USE clb_status clb_overrides_parse(const char *text, clb_overrides *out, clb_error *err);

static inline size_t clb_tuned(clb_override choice, size_t usual) {
  return choice.is_set ? choice.value : usual;
}

/* The same, but never 0. */
static inline size_t clb_tuned_count(clb_override choice, size_t usual) {
  return clb_tuned(choice, usual) > 0 ? clb_tuned(choice, usual) : 1;
}

#endif
