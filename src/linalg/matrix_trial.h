/* A trial (opencl/trial.h) that is one small job on made-up matrices, on both back ends. */
#ifndef CLB_LINALG_MATRIX_TRIAL_H
#define CLB_LINALG_MATRIX_TRIAL_H

#include "base/matrix.h"
#include "opencl/trial.h"

enum { CLB_TRIAL_ROWS = 301, CLB_TRIAL_COLUMNS = 7, CLB_TRIAL_PERIOD = 5, CLB_TRIAL_INPUTS = 32 };
enum { CLB_TRIAL_VALUES = CLB_TRIAL_ROWS * CLB_TRIAL_COLUMNS };

/* One back end's turn. It owns the matrices. */
typedef struct {
  clb_trial *trial;
  clb_placement where;
  clb_matrix *inputs[CLB_TRIAL_INPUTS], *result;
  double *out; /* CLB_TRIAL_VALUES zeros, for `result` or a reduction's values */
} clb_fixture;

/* Floats, so that both precisions start from the same numbers; or NULL if the arena fails. */
double *clb_fixture_values(const clb_fixture *own, size_t count);
CLB_MUST_USE clb_status clb_fixture_input(clb_fixture *own, size_t k, size_t rows, size_t columns,
                                          clb_error *err);

typedef struct {
  clb_status (*run)(clb_fixture *own, const void *context, clb_error *err);
  const void *context;
  size_t shape;
  bool is_sensitive; /* a right build can differ from the CPU by more than rounding */
} clb_exercise;

typedef struct {
  clb_status (*get)(const void *context, clb_placement where, clb_kernel **out, clb_error *err);
  const void *context;
} clb_builder;

/* Asks in `where` for a safer build if the kernel needs one. */
CLB_MUST_USE clb_status clb_try_builds(clb_builder builder, clb_exercise task, clb_placement *where,
                                       clb_error *err);

#endif
