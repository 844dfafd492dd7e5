/* Chooses the kernels' shapes from the device's properties and the data's, and builds them. */
#ifndef CLB_GLM_OPENCL_PLAN_H
#define CLB_GLM_OPENCL_PLAN_H

#include "base/sizes.h"
#include "glm/data.h"
#include "kernels/glm/launch.h"
#include "opencl/runtime.h"

enum { CLB_USUAL_SEGMENT = 64 }; /* entries of a sparse column; long columns have longer ones */

/* The forms of the fused kernel. All but the first are built for one shape of data. */
typedef enum {
  CLB_FORM_PORTABLE,
  CLB_FORM_NARROW,
  CLB_FORM_SLICED,
  CLB_FORM_HELD,
  CLB_FORM_SPLIT
} clb_glm_form;

/* Build options of those forms, which their files in inst/kernels/glm describe. */
typedef struct {
  size_t capability; /* of an NVIDIA card; otherwise 0 */
  bool tensor_cores, spare_slice, keeps_coefficients, loads_ahead;
  size_t summed_slices, fetched_tiles;
  size_t own_columns, own_spans, own_outputs;
  size_t row_blocks, column_blocks, output_blocks, stages;
  size_t registers; /* of a work-item, on NVIDIA's cards; otherwise 0 */
} clb_form_shape;

/* Members that clb_glm_sizes has too mean the same here. */
typedef struct {
  clb_glm_form form;
  bool is_cpu, single;
  bool rereads_chain; /* for each row, since Intel's CPU runtime mixes up the work-items' copies of
                       * a negated value that outlives a barrier */
  size_t real_bytes;
  size_t group_size, fused_size; /* work-items in a work-group, and in one of the fused kernel */
  size_t groups;                 /* of the fused kernel, that fill the device */
  size_t span_rows;
  size_t chains, group_chains, own_chains; /* at most, in a launch, a work-group and a work-item */
  size_t tile_rows, column_slices, slice_columns, row_slices, stride, slice_size;
  size_t scratch_bytes; /* per work-group */
  bool global_scratch, private_predictors;
  size_t private_cutpoints;
  size_t part_rows, band_rows;       /* in a buffer of X, and in a launch */
  size_t segment_length, sparse_run; /* sparse entries that a work-item sums, and loads at once */
  clb_form_shape shape;
} clb_glm_plan;

/* How a full batch is launched. It decides the order of the sums, so fewer chains change nothing
 * but the runs of chains that are left out. */
typedef struct {
  size_t shares;    /* of the rows in the fused kernel, each with a chain slot */
  size_t slots;     /* of the dense gradient */
  size_t lane_bits; /* of glm_sum_slots */
} clb_glm_launch;

clb_glm_launch clb_glm_launch_for(const clb_glm_data *data, const clb_glm_plan *plan);

/* For a level of the sparse gradient that sums so many entries in so many segments. */
size_t clb_segment_lane_bits(const clb_glm_data *data, const clb_glm_plan *plan, size_t segments,
                             size_t entries);

/* The values that the information's partial sums take: rows.c. */
size_t clb_gram_slot_count(const clb_glm_data *data, const clb_glm_plan *plan);

typedef enum {
  CLB_KERNEL_GRADIENT,
  CLB_KERNEL_BACKWARD,
  CLB_KERNEL_ROW_TERMS,
  CLB_KERNEL_SUM_SLOTS, /* from here on, the same for every family */
  CLB_KERNEL_SUM_SEGMENTS,
  CLB_KERNEL_TAKE_RESIDENT,
  CLB_KERNEL_PREDICT,
  CLB_KERNEL_GRAM,
  CLB_KERNEL_SUM_GRAM,
  CLB_KERNEL_PACK,
  CLB_GLM_KERNELS
} clb_glm_kernel;

typedef struct {
  size_t batch;
  bool single, allow_shaped;
  size_t group_limit; /* bounds the work-group beyond the device's own limit */
} clb_plan_request;

clb_glm_plan clb_glm_plan_make(const clb_glm_data *data, const clb_device_info *info,
                               clb_plan_request request);

/* Chooses one of the forms for one shape and returns its work-groups on a compute unit; or returns
 * 0, and leaves `plan` alone, if none suits. */
size_t clb_glm_plan_shaped(const clb_glm_data *data, const clb_device_info *info,
                           size_t local_bytes, clb_glm_plan *plan);

/* Whether the kernels agree with the CPU on data like these: trial.c. */
CLB_MUST_USE clb_status clb_glm_try(const clb_glm_data *data, clb_placement placement,
                                    const clb_glm_plan *plan, clb_kernel *const *kernels,
                                    bool *agrees, clb_error *err);

/* Finds a plan whose kernels build, launch and pass their trial. Whatever the status, the caller
 * releases the CLB_GLM_KERNELS `kernels`, which start as NULL; those that the plan does not need
 * stay so. */
CLB_MUST_USE clb_status clb_glm_build(const clb_glm_data *data, size_t batch,
                                      clb_placement placement, clb_glm_plan *plan,
                                      clb_kernel **kernels, clb_error *err);

#endif
