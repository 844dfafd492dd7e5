/* A plan's stages, and the back ends that run them. A stage is one pass over a shape, which stores
 * or reduces the value of its last step: a kernel on a device. */
#ifndef CLB_GRAPH_STAGE_H
#define CLB_GRAPH_STAGE_H

#include <stdatomic.h>

#include "base/memory.h"
#include "graph/plan.h"
#include "opencl/runtime.h"

/* Inputs and scalars fill the 1,024 bytes of arguments that every device allows. More steps would
 * take long to compile, and their blocks would leave the CPU's cache. */
enum { CLB_STAGE_INPUTS = 32, CLB_STAGE_SCALARS = 48, CLB_STAGE_STEPS = 96 };

typedef struct {
  uint8_t operation;              /* a clb_operation */
  uint8_t operands[CLB_OPERANDS]; /* earlier steps, or a position in `scalars` or `inputs` */
} clb_step;

typedef struct clb_stage {
  struct clb_stage *next;
  clb_placement where;
  clb_shape shape;
  size_t step_count, input_count, scalar_count;
  clb_step steps[CLB_STAGE_STEPS];
  const clb_matrix *inputs[CLB_STAGE_INPUTS]; /* each is loaded by one step */
  double scalars[CLB_STAGE_SCALARS];
  bool long_indexes, is_output, reduces;

  clb_matrix out;        /* an alias of an output's matrix, or of a temporary one */
  clb_matrix *temporary; /* owned by the last stage that writes to it */
  size_t last_reader;    /* the position of the last stage that needs `out` */

  clb_reduction reduction;
  size_t results, length;    /* how many results there are, and how many elements each has */
  size_t slices;             /* a result's accumulators lie at result + slice * results */
  clb_accumulator *partials; /* on the host */
  double scale;              /* a power of two, by which a sum multiplies each value */
  atomic_bool suspect;       /* a result is infinite or NaN, but not NA */

  size_t task_count, results_per_task, slice_length; /* on the CPU */
  double *workspace; /* the plan's: a block for each step and worker */
  size_t team_width; /* on a device */
  clb_kernel *kernel, *fold_kernel;
  clb_buffer *buffers[2];
} clb_stage;

/* No back end is given a stage with no elements. Only prepare() allocates. */
typedef struct {
  clb_status (*prepare)(clb_plan *plan, clb_stage *stage, clb_error *err);
  clb_status (*start)(clb_stage *stage, clb_error *err);
  clb_status (*collect)(clb_stage *stage, clb_error *err); /* a reduction's results */
} clb_graph_backend;

extern const clb_graph_backend clb_graph_cpu, clb_graph_opencl;

struct clb_plan {
  const clb_graph_backend *backend;
  clb_stage *first;
  clb_arena arena;
  double *workspace; /* for each stage in turn */
  size_t workspace_count;
};

CLB_MUST_USE clb_status clb_fuse(const clb_graph *graph, size_t count, const clb_output *outputs,
                                 clb_plan *plan, clb_error *err);

void clb_set_result(clb_stage *stage, size_t result, double value);
/* Merges `slices` accumulators for each result, and sets it. */
void clb_merge_partials(clb_stage *stage, size_t slices);

#endif
