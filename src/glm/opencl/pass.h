/* The OpenCL back end's record of a pass, shared by the files that fill its table. */
#ifndef CLB_GLM_OPENCL_PASS_H
#define CLB_GLM_OPENCL_PASS_H

#include "glm/family.h"
#include "glm/opencl/columns.h"
#include "glm/opencl/plan.h"
#include "glm/pass.h"

/* Buffers that hold a value per row are NULL when the data has none. The others are made, or made
 * larger, by the first call that needs them. */
typedef enum {
  CLB_GLM_Y,
  CLB_GLM_EXTRA,
  CLB_GLM_WEIGHTS,
  CLB_GLM_OFFSET,
  CLB_GLM_COEFFICIENTS,
  CLB_GLM_SLOTS,
  CLB_GLM_CHAIN_SLOTS,
  CLB_GLM_PANELS, /* the split form's derivatives */
  CLB_GLM_RESULT,
  CLB_GLM_CUTPOINT_SUMS,
  CLB_GLM_SCRATCH,
  CLB_GLM_D_ETA,
  CLB_GLM_EVEN_SEGMENTS,
  CLB_GLM_ODD_SEGMENTS,
  CLB_GLM_ETA,
  CLB_GLM_ROW_VALUES, /* W, or the derivatives by y */
  CLB_GLM_GRAM_SLOTS,
  CLB_GLM_GRAM,
  CLB_GLM_BUFFERS
} clb_glm_buffer;

typedef struct {
  clb_pass pass;
  const clb_glm_data *data;
  clb_placement placement;
  clb_glm_plan plan;
  clb_kernel *kernels[CLB_GLM_KERNELS];
  clb_buffer *buffers[CLB_GLM_BUFFERS];
  clb_device_columns columns;

  clb_arena arena;
  clb_family_constants constants;
  double *prepared;       /* for each chain of a launch */
  bool *finite;           /* whether its coefficients are */
  double *eta_parameters; /* those of CLB_GLM_ETA, if `has_eta` */
  bool has_eta;
} clb_opencl_pass;

/* clb_opencl_pass_open() with a plan and its kernels, of which the pass takes references. */
CLB_MUST_USE clb_status clb_glm_open_planned(const clb_glm_data *data, clb_placement placement,
                                             const clb_glm_plan *plan, clb_kernel *const *kernels,
                                             clb_pass **out, clb_error *err);

/* Makes sure that one of the buffers holds `count` reals. Its contents may be lost. */
CLB_MUST_USE clb_status clb_glm_reserve(clb_opencl_pass *pass, clb_glm_buffer which, size_t count,
                                        clb_error *err);

/* exchange.c. Both go by the `chains` and `host_columns` of `sizes`, and leave the places of
 * other sparse columns alone. */

/* Sends parameter vectors to CLB_GLM_COEFFICIENTS, in the kernels' order. */
CLB_MUST_USE clb_status clb_glm_send(clb_opencl_pass *pass, const clb_glm_sizes *sizes,
                                     const double *parameters, clb_error *err);
/* Waits for CLB_GLM_RESULT, which has clb_glm_result_count() values, and deals them out. */
CLB_MUST_USE clb_status clb_glm_receive(clb_opencl_pass *pass, const clb_glm_sizes *sizes,
                                        double *value, double *gradient, clb_error *err);
size_t clb_glm_result_count(const clb_glm_sizes *sizes);

/* For a launch on one part of X, or on none if `part` is NULL. */
clb_glm_sizes clb_glm_sizes_for(const clb_opencl_pass *pass, size_t chains,
                                const clb_dense_part *part);

static inline clb_grid clb_glm_cover(const clb_opencl_pass *pass, size_t items) {
  return clb_line(clb_pieces(items, pass->plan.group_size), pass->plan.group_size);
}

/* The threads for moving `count` values: waking them takes longer than a short copy. */
static inline size_t clb_glm_threads(const clb_opencl_pass *pass, size_t count) {
  return count <= 40000 ? 1 : pass->placement.threads;
}

static inline clb_arg clb_glm_scratch(const clb_opencl_pass *pass) {
  return pass->plan.global_scratch ? CLB_BUFFER(pass->buffers[CLB_GLM_SCRATCH])
                                   : CLB_LOCAL(pass->plan.scratch_bytes);
}

#define CLB_GLM_SIZES(sizes) \
  ((clb_arg){.kind = CLB_ARG_VALUE, .value = &(sizes), .bytes = sizeof(clb_glm_sizes)})

/* The methods of glm/pass.h: gradient.c and rows.c. */
clb_status clb_glm_begin_gradient(clb_pass *base, size_t count, const double *parameters,
                                  clb_error *err);
clb_gradient_method clb_glm_gradient, clb_glm_finish_gradient;
clb_information_method clb_glm_information, clb_glm_begin_information, clb_glm_finish_information;
clb_rows_method clb_glm_rows;

#endif
