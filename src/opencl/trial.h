/* Drivers' compilers have bugs, so a program is held against the CPU before its results are used.
 * Its trial runs on made-up numbers of modest size, where rounding cannot pass for a fault. */
#ifndef CLB_OPENCL_TRIAL_H
#define CLB_OPENCL_TRIAL_H

#include "base/memory.h"
#include "base/random.h"
#include "opencl/runtime.h"

typedef struct {
  clb_placement placement; /* with one thread and no reference */
  clb_arena arena;         /* released after the trial */
  clb_stream stream;
  bool agrees;
} clb_trial;

typedef struct {
  clb_kernel *const *kernels; /* at least one is not NULL */
  size_t kernel_count;
  const size_t *shape; /* whatever else decides the work-items' ways through them */
  size_t shape_count;
  clb_status (*run)(clb_trial *trial, const void *context, clb_error *err);
  const void *context;
} clb_candidate;

/* Runs the trial, unless these builds have had it in this shape since they were loaded. Of the
 * device's counters it changes only those of the set-up. */
CLB_MUST_USE clb_status clb_try(clb_placement placement, const clb_candidate *candidate,
                                bool *agrees, clb_error *err);

bool clb_is_on_trial(const clb_device *device);

/* Uniform numbers, or NULL if the arena fails. */
double *clb_trial_values(clb_trial *trial, size_t count, double low, double high);

/* Clears `agrees` if a value differs by more than rounding, on the scale of its size plus `floor`.
 */
void clb_trial_compare(clb_trial *trial, const double *found, const double *wanted, size_t count,
                       double floor);

/* The failure when no safer build is left. `work` ends "gives wrong results for". */
CLB_MUST_USE clb_status clb_refuse_driver(const clb_device *device, const char *work,
                                          clb_error *err);

#endif
