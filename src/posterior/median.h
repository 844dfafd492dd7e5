/* Medians alone, for the many group effects whose full diagnostics would take seconds. */
#ifndef CLB_POSTERIOR_MEDIAN_H
#define CLB_POSTERIOR_MEDIAN_H

#include <stddef.h>

#include "base/status.h"

/* `values` holds `count` runs of `length` > 0 finite numbers. Writes each run's median and its
 * median absolute deviation, scaled as by R's mad(). */
CLB_MUST_USE clb_status clb_median_and_mad(const double *values, size_t length, size_t count,
                                           size_t threads, double *median, double *mad,
                                           clb_error *err);

#endif
