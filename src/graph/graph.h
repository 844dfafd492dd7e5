/* An expression graph. Each node has a type and a shape, follows its operands, and stands once:
 * adding an equal node gives the earlier one. graph/plan.h computes nodes. */
#ifndef CLB_GRAPH_GRAPH_H
#define CLB_GRAPH_GRAPH_H

#include "base/matrix.h"
#include "base/status.h"
#include "kernels/graph/accumulator.h"
#include "kernels/graph/r_operations.h"

#define CLB_NAME_OPERATION(name, symbol, accuracy, value) CLB_OP_##name,
typedef enum {
  CLB_R_OPERATIONS(CLB_NAME_OPERATION) /* the elementwise operations come first */
  CLB_OP_SCALAR,
  CLB_OP_INPUT,
  CLB_OP_RECYCLE, /* repeats its operand's elements down the columns */
  CLB_OP_ACROSS,  /* has its operand's element j all down column j */
  CLB_OP_REDUCE
} clb_operation;

typedef enum {
  CLB_TYPE_SCALAR, /* one number, which suits any shape */
  CLB_TYPE_ARRAY,  /* numbers where the plan runs, in that precision */
  CLB_TYPE_TOTALS  /* doubles on the host, which are no operand */
} clb_node_type;

typedef struct {
  size_t rows, columns;
} clb_shape;

static inline size_t clb_shape_count(clb_shape shape) { return shape.rows * shape.columns; }

typedef enum { CLB_WHOLE, CLB_BY_ROW, CLB_BY_COLUMN } clb_margin;

/* A value for each row or column; or the whole's, and then its accumulator's second number. */
static inline size_t clb_total_count(clb_shape shape, clb_margin margin) {
  return margin == CLB_WHOLE ? 2 : margin == CLB_BY_ROW ? shape.rows : shape.columns;
}

typedef struct {
  clb_reduction_kind kind;
  clb_margin margin;
  bool skip_missing;
} clb_reduction;

typedef size_t clb_node; /* a position in the graph */
enum { CLB_OPERANDS = 3 };

typedef struct {
  clb_operation operation;
  clb_node_type type;
  clb_shape shape;
  clb_node operands[CLB_OPERANDS]; /* an operation that takes fewer repeats its first */
  double scalar;
  const clb_matrix *input;
  clb_reduction reduction;
  size_t bucket, next; /* the hash table's chains, as positions plus one */
} clb_node_record;

/* Start it as {0}, add nodes, and give `nodes` to clb_free() on every path. After a failure, nodes
 * are meaningless and clb_plan_create() gives the status. */
typedef struct {
  clb_node_record *nodes;
  size_t count, capacity;
  clb_status status;
  bool long_indexes; /* a trial's way to get the kernels of far larger shapes */
} clb_graph;

/* Equal scalars stay apart, or a kernel's text would depend on their values. */
clb_node clb_graph_scalar(clb_graph *graph, double value);
/* Each run of a plan reads what the matrix holds at the time. */
clb_node clb_graph_input(clb_graph *graph, const clb_matrix *matrix);
/* The operands are arrays of one shape, at least one, and scalars. */
clb_node clb_graph_elementwise(clb_graph *graph, clb_operation operation, size_t count,
                               const clb_node *operands);
/* `how` is CLB_OP_RECYCLE or CLB_OP_ACROSS, and the array is an input. */
clb_node clb_graph_broadcast(clb_graph *graph, clb_operation how, clb_node array, clb_shape shape);
/* The order of the additions depends only on the shape and the device. */
clb_node clb_graph_reduce(clb_graph *graph, clb_reduction reduction, clb_node array);

#endif
