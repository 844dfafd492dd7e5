/* Kernels that users write. Their source follows math/na.h and math/philox.h. */
#ifndef CLB_MATRIX_USER_KERNEL_H
#define CLB_MATRIX_USER_KERNEL_H

#include "opencl/runtime.h"

enum { CLB_MAX_PARAMETERS = 128 };

typedef struct {
  clb_placement placement;
  const char *text, *name;
} clb_user_kernel;

/* The kernels in the text, separated by semicolons; `name` is not read. */
CLB_MUST_USE clb_status clb_user_kernel_names(clb_user_kernel user, char *names, size_t size,
                                              clb_error *err);

/* `parameters` has room for CLB_MAX_PARAMETERS. */
CLB_MUST_USE clb_status clb_user_kernel_describe(clb_user_kernel user,
                                                 clb_kernel_parameter *parameters, size_t *count,
                                                 clb_error *err);

/* Queues `size` work-items along two axes. With a `group` of zeros, one that divides the size is
 * chosen, so that no item lies beyond it. Otherwise the size is rounded up to whole groups. */
CLB_MUST_USE clb_status clb_user_kernel_run(clb_user_kernel user, const size_t size[2],
                                            const size_t group[2], const clb_arg *args,
                                            size_t count, clb_error *err);

#endif
