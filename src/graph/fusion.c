/* Cuts a graph into stages. A node joins the stage of each node that uses it, unless it is stored:
 * as an output, or because that stage would pass a limit. */
#include "base/sizes.h"
#include "graph/stage.h"

typedef struct {
  clb_stage *writer; /* of a stored node */
  size_t size;  /* no less than size_of() its stage; 0 for a scalar, an input or a stored node */
  uint8_t step; /* its place in the draft, if `sources` agrees */
} node_state;

typedef struct {
  const clb_graph *graph;
  clb_plan *plan;
  node_state *states;
  clb_stage **end, draft;
  size_t stage_count;
  clb_node sources[CLB_STAGE_STEPS]; /* of the draft's steps */
} fuser;

enum { NO_FIT = CLB_STAGE_STEPS, STEPS_PER_INPUT = CLB_STAGE_STEPS / CLB_STAGE_INPUTS };

static uint8_t add_step(fuser *self, clb_node node, clb_step step) {
  clb_stage *draft = &self->draft;
  if (draft->step_count == CLB_STAGE_STEPS) return NO_FIT;
  self->sources[draft->step_count] = node;
  draft->steps[draft->step_count] = step;
  return self->states[node].step = (uint8_t)draft->step_count++;
}

static uint8_t add_load(fuser *self, clb_node node, clb_operation how, clb_node stored) {
  clb_stage *draft = &self->draft, *writer = self->states[stored].writer;
  if (draft->input_count == CLB_STAGE_INPUTS) return NO_FIT;
  const clb_matrix *input = writer != NULL ? &writer->out : self->graph->nodes[stored].input;
  /* A sum that overflows runs again, after all other stages. */
  const size_t reader = draft->reduces ? SIZE_MAX : self->stage_count;
  if (writer != NULL && writer->last_reader < reader) writer->last_reader = reader;
  if (clb_matrix_count(input) == clb_shape_count(draft->shape)) how = CLB_OP_INPUT;
  draft->inputs[draft->input_count] = input;
  return add_step(self, node, (clb_step){(uint8_t)how, {(uint8_t)draft->input_count++}});
}

/* The step that gives the node's value, or NO_FIT. admit() has bounded the depth. */
static uint8_t visit(fuser *self, clb_node node) {
  clb_stage *draft = &self->draft;
  const clb_node_record *record = &self->graph->nodes[node];
  const uint8_t known = self->states[node].step;
  if (known < draft->step_count && self->sources[known] == node) return known;
  if (self->states[node].writer || record->input) return add_load(self, node, CLB_OP_INPUT, node);
  clb_step step = {(uint8_t)record->operation, {0}};
  if (step.operation > CLB_OP_INPUT)
    return add_load(self, node, step.operation, record->operands[0]);
  if (step.operation == CLB_OP_SCALAR) {
    if (draft->scalar_count == CLB_STAGE_SCALARS) return NO_FIT;
    draft->scalars[draft->scalar_count] = record->scalar;
    step.operands[0] = (uint8_t)draft->scalar_count++;
  }
  for (size_t k = 0; step.operation < CLB_OP_SCALAR && k < CLB_OPERANDS; k++) {
    step.operands[k] = visit(self, record->operands[k]);
    if (step.operands[k] == NO_FIT) return NO_FIT;
  }
  return add_step(self, node, step);
}

static clb_status store(fuser *self, clb_node node, const clb_matrix *output, clb_error *err);

/* Drafts the node's stage. The largest operands are stored until it fits, as it must in the end. */
static clb_status fit(fuser *self, clb_node node, clb_error *err) {
  const clb_node_record *record = &self->graph->nodes[node];
  clb_stage *draft = &self->draft;
  for (;;) {
    draft->reduces = record->operation == CLB_OP_REDUCE;
    const clb_node value = draft->reduces ? record->operands[0] : node;
    draft->shape = self->graph->nodes[value].shape;
    draft->step_count = draft->input_count = draft->scalar_count = 0;
    if (visit(self, value) != NO_FIT) return CLB_OK;
    clb_node largest = record->operands[0];
    for (size_t k = 1; k < CLB_OPERANDS; k++) {
      const clb_node operand = record->operands[k];
      if (self->states[operand].size > self->states[largest].size) largest = operand;
    }
    CLB_TRY(store(self, largest, NULL, err));
  }
}

static clb_status store(fuser *self, clb_node node, const clb_matrix *output, clb_error *err) {
  CLB_TRY(fit(self, node, err));
  clb_stage *stage = *self->end = CLB_TAKE(&self->plan->arena, clb_stage, 1);
  if (stage == NULL) return clb_no_memory(err, "an expression's plan");
  *stage = self->draft;
  const clb_node_record *record = &self->graph->nodes[node];
  stage->long_indexes = self->graph->long_indexes || clb_shape_count(stage->shape) > INT32_MAX;
  stage->reduction = record->reduction;
  stage->is_output = output != NULL;
  if (output != NULL) stage->out = *output;
  stage->out.rows = record->shape.rows;
  stage->out.columns = record->shape.columns;
  self->states[node] = (node_state){.writer = stage};
  self->end = &stage->next;
  self->stage_count++;
  return CLB_OK;
}

/* The share of its nearest limit that the draft takes, counted in steps. */
static size_t size_of(const clb_stage *draft) {
  const size_t inputs = draft->input_count * STEPS_PER_INPUT;
  const size_t scalars = draft->scalar_count * CLB_STAGE_STEPS / CLB_STAGE_SCALARS;
  return clb_most(draft->step_count, clb_most(inputs, scalars));
}

/* Makes the node fit a stage. The sum of its operands' sizes spares most nodes a draft. */
static clb_status admit(fuser *self, clb_node node, clb_error *err) {
  const clb_node *operands = self->graph->nodes[node].operands;
  size_t size = 1;
  for (size_t k = 0; k < CLB_OPERANDS; k++) {
    if (k > 0 && operands[k] == operands[0]) continue;
    size += clb_most(self->states[operands[k]].size, STEPS_PER_INPUT);
  }
  if (size > CLB_STAGE_STEPS) CLB_TRY(fit(self, node, err));
  self->states[node].size = size > CLB_STAGE_STEPS ? size_of(&self->draft) : size;
  return CLB_OK;
}

clb_status clb_fuse(const clb_graph *graph, size_t count, const clb_output *outputs, clb_plan *plan,
                    clb_error *err) {
  fuser self = {graph, plan, CLB_TAKE(&plan->arena, node_state, graph->count), .end = &plan->first};
  if (self.states == NULL) return clb_no_memory(err, "an expression's plan");
  for (clb_node node = 0; node < graph->count; node++) {
    const clb_node_record *record = &graph->nodes[node];
    if (record->type == CLB_TYPE_ARRAY && record->input == NULL) CLB_TRY(admit(&self, node, err));
    for (size_t k = 0; k < count; k++) {
      if (outputs[k].node == node) CLB_TRY(store(&self, node, outputs[k].matrix, err));
    }
  }
  return CLB_OK;
}
