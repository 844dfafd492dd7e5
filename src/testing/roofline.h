/* What the processor does at best, on a number of threads: the limits that a pass is judged by.
 * Each function repeats its work for about `seconds` and gives the fastest time. */
#ifndef CLB_TESTING_ROOFLINE_H
#define CLB_TESTING_ROOFLINE_H

#include "base/status.h"
#include "glm/family.h"

/* For each byte of a block of `bytes`, by the best of several ways of reading it. */
CLB_MUST_USE clb_status clb_cpu_read_seconds(size_t bytes, size_t threads, double seconds,
                                             double *out, clb_error *err);

/* For one multiply-add of two doubles. */
double clb_cpu_multiply_add_seconds(size_t threads, double seconds);

/* For a family's value and derivatives at one row of one chain. */
CLB_MUST_USE clb_status clb_cpu_formula_seconds(const clb_family *family, size_t predictors,
                                                size_t threads, double seconds, double *out,
                                                clb_error *err);

#endif
