/* Chooses the kernels' shapes from the device's properties and the data's, and builds them. */
#ifndef CLB_OPENCL_GLM_PLAN_H
#define CLB_OPENCL_GLM_PLAN_H

#include "core/glm_data.h"
#include "glm/launch.h"
#include "opencl/runtime.h"
#include "opencl/sizes.h"

/* The forms of the fused kernel. All but the first are built for one shape of data. */
typedef enum {
  CLB_FORM_PORTABLE,
  CLB_FORM_NARROW,
  CLB_FORM_WIDE,
  CLB_FORM_HELD,
  CLB_FORM_STREAMED
} clb_glm_form;

/* The build options of inst/kernels/glm/tensor.cl and its products. */
typedef struct {
  size_t capability, output_blocks, column_blocks;
  size_t forward_blocks, forward_steps, backward_blocks, backward_panels;
  bool keeps_sums, fetches_x;
} clb_tensor_shape;

/* Members that clb_glm_sizes has too mean the same here. */
typedef struct {
  clb_glm_form form;
  bool is_cpu;
  size_t group_size, fused_size; /* work-items in a work-group, and in one of the fused kernel */
  size_t groups;                 /* of the fused kernel, that fill the device */
  size_t span_rows;
  size_t chains, group_chains; /* at most, in a launch and in a work-group */
  size_t tile_blocks, column_slices, slice_columns, row_slices, stride;
  size_t step_rows;     /* of the wide form */
  size_t scratch_bytes; /* per work-group */
  bool global_scratch;
  size_t private_cutpoints, private_predictors;
  size_t part_rows, segment_length;
  size_t registers; /* of a work-item, on NVIDIA's cards; otherwise 0 */
  clb_tensor_shape tensor;
} clb_glm_plan;

enum { CLB_SLOT_BYTES = 256 << 20 }; /* beyond this, fewer work-groups share the rows */

/* The doubles that the curvature's partial sums take: glm_rows.c. */
size_t clb_gram_slot_count(const clb_glm_data *data, const clb_glm_plan *plan);

typedef enum {
  CLB_KERNEL_GRADIENT,
  CLB_KERNEL_ROW_TERMS,
  CLB_KERNEL_PREDICT, /* from here on, the same for every family */
  CLB_KERNEL_SUM_SLOTS,
  CLB_KERNEL_SUM_SEGMENTS,
  CLB_KERNEL_GRAM,
  CLB_KERNEL_SUM_GRAM,
  CLB_KERNEL_PACK,
  CLB_GLM_KERNELS
} clb_glm_kernel;

/* `group_limit` bounds the work-group beyond the device's own limit. */
clb_glm_plan clb_glm_plan_make(const clb_glm_data *data, size_t batch, const clb_device_info *info,
                               size_t group_limit, bool allow_shaped);

/* Chooses one of the forms for one shape and returns its work-groups on a compute unit; or returns
 * 0, and leaves `plan` alone, if none suits. */
size_t clb_glm_plan_shaped(const clb_glm_data *data, const clb_device_info *info,
                           size_t local_bytes, clb_glm_plan *plan);

/* The blocks of rows, over all column slices, whose predictors fit in `bytes`. */
static inline size_t clb_scratch_blocks(const clb_glm_plan *plan, size_t bytes) {
  return bytes / (CLB_BLOCK_ROWS * plan->stride * sizeof(double));
}

/* Finds a plan whose kernels build and launch. Whatever the status, the caller releases the
 * CLB_GLM_KERNELS `kernels`, which start as NULL. */
CLB_MUST_USE clb_status clb_glm_build(const clb_glm_data *data, size_t batch, clb_device *device,
                                      clb_glm_plan *plan, clb_kernel **kernels, clb_error *err);

#endif
