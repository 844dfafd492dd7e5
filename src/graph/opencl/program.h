/* A stage's program. It holds no scalar's value and no size, so one build serves them all. */
#ifndef CLB_GRAPH_OPENCL_PROGRAM_H
#define CLB_GRAPH_OPENCL_PROGRAM_H

#include "base/sizes.h"
#include "base/text.h"
#include "graph/stage.h"

/* The lengths of the arrays in clb_constants: a power of two, and an even number but 0. */
static inline size_t clb_input_slots(const clb_stage *stage) {
  return clb_power_below(2 * stage->input_count - 1);
}
static inline size_t clb_scalar_slots(const clb_stage *stage) {
  return 2 * clb_most(clb_pieces(stage->scalar_count, 2), 1);
}

/* The elements that an item loads at once. */
size_t clb_stage_unroll(const clb_stage *stage);

typedef struct {
  const char *files[9];
  char options[256];
  clb_text text; /* which the caller tests and frees */
} clb_stage_source;

void clb_write_source(const clb_stage *stage, clb_stage_source *out);

/* Sets the stage's kernels, from a build that has passed its trial against the CPU. */
CLB_MUST_USE clb_status clb_build_stage(clb_stage *stage, clb_error *err);

#endif
