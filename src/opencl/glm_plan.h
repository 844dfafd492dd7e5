/* Chooses the kernels' shapes from the device's properties and the data's, and builds them. */
#ifndef CLB_OPENCL_GLM_PLAN_H
#define CLB_OPENCL_GLM_PLAN_H

#include "core/glm_data.h"
#include "opencl/runtime.h"

/* The build options of inst/kernels/glm/tensor.cl and its products. */
typedef struct {
  size_t capability; /* 0 for the portable products */
  size_t output_blocks, forward_blocks, forward_steps, column_blocks, backward_panels;
  size_t cached_bytes;
  size_t holds_tile, loads_early, keeps_sums, fetch_ahead, fetch_x, registers;
} clb_tensor_shape;

/* Members that clb_glm_sizes has too mean the same here. */
typedef struct {
  bool is_cpu;
  size_t group_size, fused_size; /* work-items in a work-group, and in one of the fused kernel */
  size_t groups;                 /* of the fused kernel, that fill the device */
  size_t span_rows;
  size_t chains, group_chains; /* at most, in a launch and in a work-group */
  size_t tile_blocks, column_slices, slice_columns, row_slices, stride;
  size_t scratch_bytes; /* per work-group */
  bool global_scratch;
  size_t private_cutpoints, private_predictors;
  size_t part_rows, segment_length;
  clb_tensor_shape tensor;
} clb_glm_plan;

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
                               size_t group_limit, bool allow_tensor);

/* Finds a plan whose kernels build and launch. Whatever the status, the caller releases the
 * CLB_GLM_KERNELS `kernels`, which start as NULL. */
CLB_MUST_USE clb_status clb_glm_build(const clb_glm_data *data, size_t batch, clb_device *device,
                                      clb_glm_plan *plan, clb_kernel **kernels, clb_error *err);

/* The number that the variable CLBAYES_TUNING gives to `name`, as in "tensor=0,tile_blocks=2", or
 * else `usual`. It lets tests imitate other devices, and benchmarks try other shapes. */
size_t clb_tuning(const char *name, size_t usual);

#endif
