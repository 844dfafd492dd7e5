/* Buffers of a kernel's `real`, which the host sees as doubles in either precision. */
#ifndef CLB_OPENCL_REALS_H
#define CLB_OPENCL_REALS_H

#include "opencl/runtime.h"

/* `first` and `count` are in elements. Otherwise as clb_buffer_write() and clb_buffer_read(). */
CLB_MUST_USE clb_status clb_write_reals(clb_placement where, clb_buffer *buffer, size_t first,
                                        size_t count, const double *values, clb_error *err);
CLB_MUST_USE clb_status clb_read_reals(clb_placement where, clb_buffer *buffer, size_t first,
                                       size_t count, double *values, clb_error *err);

/* The build options for that precision, in which a quotient is rounded as the host's would be. */
const char *clb_real_options(clb_placement where);

#endif
