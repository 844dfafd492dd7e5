/* An elementwise expression over matrices, computed in one pass with no temporaries: by a
 * generated kernel on a device, and block by block on the host. */
#ifndef CLB_MATRIX_EXPRESSION_H
#define CLB_MATRIX_EXPRESSION_H

#include "base/matrix.h"
#include "base/status.h"
#include "kernels/graph/accumulator.h"
#include "kernels/graph/operations.h"

enum { CLB_MAX_STEPS = 64 };

#define CLB_NAME_OPERATION(name, symbol, value) CLB_OP_##name,
typedef enum {
  CLB_OPERATIONS(CLB_NAME_OPERATION)
  /* The leaves. Their first operand is a position in `scalars` or `inputs`. */
  CLB_LEAF_SCALAR,
  CLB_LEAF_MATRIX,   /* an input with as many elements as the result */
  CLB_LEAF_RECYCLED, /* a shorter input, repeated */
  CLB_LEAF_ACROSS    /* an input with one element for each column */
} clb_operation;

typedef struct {
  clb_operation operation;
  size_t operands[3]; /* earlier steps; an operation that takes fewer repeats its first */
} clb_step;

/* The last step is the result. There is at least one input, each has one step, and all are in one
 * place. */
typedef struct {
  size_t rows, columns;
  size_t step_count, input_count, scalar_count;
  clb_step steps[CLB_MAX_STEPS];
  const clb_matrix *inputs[CLB_MAX_INPUTS];
  double scalars[CLB_MAX_SCALARS];
  bool long_indexes; /* a trial's way to get the kernel of a far larger expression */
} clb_expression;

static inline bool clb_has_long_indexes(const clb_expression *expression) {
  return expression->long_indexes || expression->rows * expression->columns > INT32_MAX;
}

typedef enum { CLB_WHOLE, CLB_BY_ROW, CLB_BY_COLUMN } clb_margin;

typedef struct {
  clb_matrix_reduction kind;
  clb_margin margin;
  bool skip_missing;
} clb_matrix_summary;

CLB_MUST_USE clb_status clb_expression_store(const clb_expression *expression, clb_matrix **out,
                                             clb_error *err);

/* Writes one value for each row or column to the host; for CLB_WHOLE, the value and then the
 * accumulator's second number. The order of the additions depends only on the shape and the device.
 */
CLB_MUST_USE clb_status clb_expression_reduce(const clb_expression *expression,
                                              clb_matrix_summary summary, double *out,
                                              clb_error *err);

#endif
