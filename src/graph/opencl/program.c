#include "graph/opencl/program.h"

#include "linalg/matrix_trial.h"
#include "linalg/storage.h"

_Static_assert((int)CLB_TRIAL_INPUTS >= (int)CLB_STAGE_INPUTS, "a trial makes up every input");

static const clb_shape trial_shape = {CLB_TRIAL_ROWS, CLB_TRIAL_COLUMNS};

static clb_status add_made_up_input(clb_fixture *own, const clb_stage *like, clb_step step,
                                    clb_graph *graph, clb_node *out, clb_error *err) {
  const size_t k = step.operands[0];
  clb_shape shape = trial_shape;
  if (step.operation == CLB_OP_ACROSS) shape.rows = 1;
  if (step.operation == CLB_OP_RECYCLE) {
    const bool is_column = clb_matrix_count(like->inputs[k]) == like->shape.rows;
    shape = (clb_shape){is_column ? CLB_TRIAL_ROWS : CLB_TRIAL_PERIOD, 1};
  }
  CLB_TRY(clb_fixture_input(own, k, shape.rows, shape.columns, err));
  *out = clb_graph_input(graph, own->inputs[k]);
  if (step.operation != CLB_OP_INPUT)
    *out = clb_graph_broadcast(graph, step.operation, *out, trial_shape);
  return CLB_OK;
}

/* Each step again, on made-up numbers. These nodes fuse into one stage with the same program. */
static clb_status add_steps(clb_fixture *own, const clb_stage *like, clb_graph *graph,
                            clb_node *last, clb_error *err) {
  const double *scalars = clb_fixture_values(own, CLB_STAGE_SCALARS);
  if (scalars == NULL) return clb_no_memory(err, "a trial of the kernels");
  clb_node nodes[CLB_STAGE_STEPS];
  for (size_t s = 0; s < like->step_count; s++) {
    const clb_step step = like->steps[s];
    if (step.operation > CLB_OP_SCALAR) {
      CLB_TRY(add_made_up_input(own, like, step, graph, last, err));
    } else if (step.operation == CLB_OP_SCALAR) {
      *last = clb_graph_scalar(graph, scalars[step.operands[0]]);
    } else {
      const clb_node operands[] = {nodes[step.operands[0]], nodes[step.operands[1]],
                                   nodes[step.operands[2]]};
      *last = clb_graph_elementwise(graph, step.operation, CLB_OPERANDS, operands);
    }
    nodes[s] = *last;
  }
  return CLB_OK;
}

static clb_status run_small(clb_fixture *own, const void *context, clb_error *err) {
  const clb_stage *like = context;
  if (!like->reduces) {
    CLB_TRY(clb_matrix_create(own->where, CLB_TRIAL_ROWS, CLB_TRIAL_COLUMNS, &own->result, err));
  }
  const clb_reduction reduction = {like->reduction.kind, like->reduction.margin, true};
  clb_graph graph = {.long_indexes = like->long_indexes};
  clb_matrix totals = {.host = own->out};
  clb_output output = {0, like->reduces ? &totals : own->result};
  clb_status status = add_steps(own, like, &graph, &output.node, err);
  if (status == CLB_OK && like->reduces)
    output.node = clb_graph_reduce(&graph, reduction, output.node);
  if (status == CLB_OK) status = clb_evaluate(&graph, 1, &output, own->where, err);
  clb_free(graph.nodes);
  /* Only a range's second number is a result. */
  if (reduction.margin == CLB_WHOLE && reduction.kind != CLB_RANGE) own->out[1] = 0;
  return status;
}

#define LIST_ACCURACY(name, symbol, accuracy, value) accuracy,
static const enum { STABLE, EXACT, INEXACT } accuracies[] = {CLB_R_OPERATIONS(LIST_ACCURACY)};

/* Whether a step that can magnify a last bit, as `==` does in exp(log(x)) == x, takes a value that
 * the back ends may round differently. */
static bool is_sensitive(const clb_stage *stage) {
  bool rounded[CLB_STAGE_STEPS] = {0};
  for (size_t s = 0; s < stage->step_count; s++) {
    const clb_step step = stage->steps[s];
    rounded[s] = stage->where.single;
    if (step.operation >= CLB_OP_SCALAR) continue;
    for (size_t k = 0; k < CLB_OPERANDS; k++) rounded[s] |= rounded[step.operands[k]];
    if (rounded[s] && accuracies[step.operation] != STABLE) return true;
    rounded[s] |= accuracies[step.operation] == INEXACT;
  }
  return false;
}

typedef struct {
  clb_stage_source source;
  const char *name;
} kernel_request;

static clb_status get_kernel(const void *context, clb_placement where, clb_kernel **out,
                             clb_error *err) {
  const kernel_request *wanted = context;
  const clb_stage_source *parts = &wanted->source;
  if (parts->text.failed) return clb_no_memory(err, "a kernel's source");
  const clb_program_source source = {parts->files, parts->text.bytes, parts->options,
                                     where.unoptimised};
  return clb_kernel_get(where.device, &source, wanted->name, out, err);
}

clb_status clb_build_stage(clb_stage *stage, clb_error *err) {
  kernel_request wanted = {.name = stage->reduces ? "reduce" : "map"};
  clb_write_source(stage, &wanted.source);
  const clb_exercise task = {run_small, stage, 0, is_sensitive(stage)};
  clb_status status = clb_try_builds((clb_builder){get_kernel, &wanted}, task, &stage->where, err);
  if (status == CLB_OK) status = get_kernel(&wanted, stage->where, &stage->kernel, err);
  wanted.name = "fold";
  if (status == CLB_OK && stage->reduces)
    status = get_kernel(&wanted, stage->where, &stage->fold_kernel, err);
  clb_free(wanted.source.text.bytes);
  return status;
}
