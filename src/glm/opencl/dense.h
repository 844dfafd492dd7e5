/* A regression's dense columns on a device, centred and cut into panels:
 * docs/internals/glm-opencl.md. */
#ifndef CLB_GLM_OPENCL_DENSE_H
#define CLB_GLM_OPENCL_DENSE_H

#include "base/sizes.h"
#include "glm/data.h"
#include "kernels/glm/launch.h"
#include "opencl/runtime.h"

/* Consecutive rows that share one buffer. */
typedef struct {
  size_t first_row, rows;
  clb_buffer *x;
} clb_dense_part;

typedef struct {
  size_t count;
  clb_dense_part *parts;
} clb_device_dense;

/* The rows in each part but the last, when a buffer may hold `buffer_bytes`. */
size_t clb_dense_part_rows(const clb_glm_data *data, size_t buffer_bytes);

/* `pack` is the kernel glm_pack, needed only for `device_dense`. Whatever the status, the caller
 * releases `out`, which starts as {0}. */
CLB_MUST_USE clb_status clb_dense_place(const clb_glm_data *data, clb_placement placement,
                                        size_t part_rows, clb_kernel *pack, size_t group_size,
                                        clb_device_dense *out, clb_error *err);
void clb_dense_release(clb_device_dense *dense);

#endif
