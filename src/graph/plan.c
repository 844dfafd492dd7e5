#include "base/monitor.h"
#include "graph/stage.h"
#include "linalg/storage.h"

/* Takes over the temporary matrix of an earlier stage, if one of that size is no longer needed. */
static clb_status place(const clb_plan *plan, clb_stage *stage, size_t position, clb_error *err) {
  for (clb_stage *old = plan->first; old != stage && stage->temporary == NULL; old = old->next) {
    if (old->last_reader < position &&
        clb_matrix_count(&old->out) == clb_shape_count(stage->shape)) {
      stage->temporary = old->temporary;
      old->temporary = NULL;
    }
  }
  if (stage->temporary == NULL) {
    CLB_TRY(clb_matrix_create(stage->where, stage->shape.rows, stage->shape.columns,
                              &stage->temporary, err));
  }
  stage->out = *stage->temporary;
  return CLB_OK;
}

clb_status clb_plan_create(const clb_graph *graph, size_t count, const clb_output *outputs,
                           clb_placement where, clb_plan **out, clb_error *err) {
  clb_plan *plan = *out = clb_allocate(1, sizeof *plan);
  if (graph->status == CLB_BAD_INPUT) {
    return clb_fail(err, CLB_BAD_INPUT, "The operands of an expression are non-conformable.");
  }
  if (plan == NULL || graph->status != CLB_OK) return clb_no_memory(err, "an expression's plan");
  plan->backend = where.device == NULL ? &clb_graph_cpu : &clb_graph_opencl;
  CLB_TRY(clb_fuse(graph, count, outputs, plan, err));
  size_t position = 0;
  for (clb_stage *stage = plan->first; stage != NULL; stage = stage->next, position++) {
    const size_t elements = clb_shape_count(stage->shape);
    stage->where = where;
    stage->results = stage->reduction.margin == CLB_WHOLE ? 1 : clb_matrix_count(&stage->out);
    stage->length = elements == 0 ? 0 : elements / stage->results;
    if (position > 0) CLB_TRY(clb_poll(err));
    if (!stage->is_output) CLB_TRY(place(plan, stage, position, err));
    if (elements > 0) CLB_TRY(plan->backend->prepare(plan, stage, err));
  }
  plan->workspace = CLB_TAKE(&plan->arena, double, plan->workspace_count);
  return plan->arena.failed ? clb_no_memory(err, "an expression's plan") : CLB_OK;
}

/* A partial sum can overflow although the mean, or even the total, fits in a double. R has a wider
 * type for that. Here the sums are taken again of smaller values. */
static clb_status collect(const clb_plan *plan, clb_stage *stage, clb_error *err) {
  if (stage->length == 0) {
    clb_merge_partials(stage, 0);
    return CLB_OK;
  }
  atomic_store(&stage->suspect, false);
  CLB_TRY(plan->backend->collect(stage, err));
  if (!accumulator_is_sum(stage->reduction.kind) || !atomic_load(&stage->suspect)) return CLB_OK;
  stage->scale = 0x1p-40;
  CLB_TRY(plan->backend->start(stage, err));
  return plan->backend->collect(stage, err);
}

clb_status clb_plan_run(clb_plan *plan, clb_error *err) {
  for (clb_stage *stage = plan->first; stage != NULL; stage = stage->next) {
    stage->scale = 1;
    stage->workspace = plan->workspace;
    if (stage != plan->first) CLB_TRY(clb_poll(err));
    if (stage->length > 0) CLB_TRY(plan->backend->start(stage, err));
  }
  for (clb_stage *stage = plan->first; stage != NULL; stage = stage->next) {
    if (stage->reduces) CLB_TRY(collect(plan, stage, err));
  }
  return CLB_OK;
}

void clb_plan_free(clb_plan *plan) {
  if (plan == NULL) return;
  for (clb_stage *stage = plan->first; stage != NULL; stage = stage->next) {
    clb_matrix_free(stage->temporary);
    clb_kernel_release(stage->kernel);
    clb_kernel_release(stage->fold_kernel);
    for (size_t k = 0; k < 2; k++) clb_buffer_release(stage->buffers[k]);
  }
  clb_arena_release(&plan->arena);
  clb_free(plan);
}

clb_status clb_evaluate(const clb_graph *graph, size_t count, const clb_output *outputs,
                        clb_placement where, clb_error *err) {
  clb_plan *plan = NULL;
  clb_status status = clb_plan_create(graph, count, outputs, where, &plan, err);
  if (status == CLB_OK) status = clb_plan_run(plan, err);
  clb_plan_free(plan);
  return status;
}
