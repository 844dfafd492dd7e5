#include "graph/graph.h"

#include <string.h>

#include "base/memory.h"

static bool have_one_shape(const clb_node_record *a, const clb_node_record *b) {
  return a->shape.rows == b->shape.rows && a->shape.columns == b->shape.columns;
}

static bool are_equal(const clb_node_record *a, const clb_node_record *b) {
  return a->operation == b->operation && a->type != CLB_TYPE_SCALAR && have_one_shape(a, b) &&
         memcmp(a->operands, b->operands, sizeof a->operands) == 0 && a->input == b->input &&
         a->reduction.kind == b->reduction.kind && a->reduction.margin == b->reduction.margin &&
         a->reduction.skip_missing == b->reduction.skip_missing;
}

static size_t *bucket_of(const clb_graph *graph, const clb_node_record *node) {
  uint64_t hash = node->operation + (uintptr_t)node->input;
  for (size_t k = 0; k < CLB_OPERANDS; k++) hash = (hash + node->operands[k]) * 0x9E3779B97F4A7C15U;
  return &graph->nodes[(hash >> 32) & (graph->capacity - 1)].bucket;
}

static clb_node append(clb_graph *graph, clb_node_record node) {
  size_t *bucket = bucket_of(graph, &node);
  node.next = *bucket;
  node.bucket = graph->nodes[graph->count].bucket;
  graph->nodes[graph->count] = node;
  *bucket = graph->count + 1;
  return graph->count++;
}

static void grow(clb_graph *graph) {
  const clb_graph old = *graph;
  graph->count = 0;
  graph->capacity = old.capacity == 0 ? 8 : 4 * old.capacity;
  graph->nodes = clb_allocate(graph->capacity, sizeof *graph->nodes);
  if (graph->nodes == NULL) graph->status = CLB_NO_HOST_MEMORY;
  for (size_t k = 0; graph->nodes != NULL && k < old.count; k++) append(graph, old.nodes[k]);
  clb_free(old.nodes);
}

static clb_node add(clb_graph *graph, clb_node_record node, bool is_valid) {
  if (!is_valid) graph->status = CLB_BAD_INPUT;
  if (graph->status == CLB_OK && graph->count == graph->capacity) grow(graph);
  if (graph->status != CLB_OK) return 0;
  for (size_t link = *bucket_of(graph, &node); link > 0; link = graph->nodes[link - 1].next) {
    if (are_equal(&node, &graph->nodes[link - 1])) return link - 1;
  }
  return append(graph, node);
}

clb_node clb_graph_scalar(clb_graph *graph, double value) {
  return add(graph, (clb_node_record){CLB_OP_SCALAR, CLB_TYPE_SCALAR, .scalar = value}, true);
}

clb_node clb_graph_input(clb_graph *graph, const clb_matrix *matrix) {
  const clb_shape shape = {matrix->rows, matrix->columns};
  return add(graph, (clb_node_record){CLB_OP_INPUT, CLB_TYPE_ARRAY, shape, .input = matrix}, true);
}

clb_node clb_graph_elementwise(clb_graph *graph, clb_operation operation, size_t count,
                               const clb_node *operands) {
  if (graph->status != CLB_OK) return 0;
  clb_node_record node = {.operation = operation, .type = CLB_TYPE_SCALAR};
  bool fits = true;
  for (size_t k = 0; k < CLB_OPERANDS; k++) {
    node.operands[k] = operands[k < count ? k : 0];
    const clb_node_record *operand = &graph->nodes[node.operands[k]];
    if (operand->type == CLB_TYPE_SCALAR) continue;
    if (node.type == CLB_TYPE_SCALAR) node.shape = operand->shape;
    node.type = CLB_TYPE_ARRAY;
    fits &= operand->type == CLB_TYPE_ARRAY && have_one_shape(&node, operand);
  }
  return add(graph, node, fits && node.type == CLB_TYPE_ARRAY);
}

clb_node clb_graph_broadcast(clb_graph *graph, clb_operation how, clb_node array, clb_shape shape) {
  if (graph->status != CLB_OK) return 0;
  const size_t count = clb_shape_count(graph->nodes[array].shape);
  const bool fits = how == CLB_OP_ACROSS ? count == shape.columns : count > 0;
  return add(graph,
             (clb_node_record){how, CLB_TYPE_ARRAY, shape, .operands = {array, array, array}},
             graph->nodes[array].input != NULL && (fits || clb_shape_count(shape) == 0));
}

clb_node clb_graph_reduce(clb_graph *graph, clb_reduction reduction, clb_node array) {
  if (graph->status != CLB_OK) return 0;
  const clb_node_record *of = &graph->nodes[array];
  clb_node_record node = {CLB_OP_REDUCE, CLB_TYPE_TOTALS, .operands = {array, array, array}};
  node.shape = (clb_shape){clb_total_count(of->shape, reduction.margin), 1};
  node.reduction = reduction;
  return add(graph, node, of->type == CLB_TYPE_ARRAY);
}
