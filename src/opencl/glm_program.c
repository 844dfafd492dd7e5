/* Turns a plan into programs. */
#include <stdio.h>

#include "core/family.h"
#include "opencl/glm_plan.h"

enum { OPTIONS_SIZE = 256, DEFINITIONS_SIZE = 1024 };

#define SHARED_FILES "glm/launch.h", "glm/layout.cl"

static const char *const kernel_names[CLB_GLM_KERNELS] = {
    "glm_gradient",     "glm_row_terms", "glm_predict",  "glm_sum_slots",
    "glm_sum_segments", "glm_gram",      "glm_sum_gram", "glm_pack"};

/* A processor's driver builds slowly, so there one program serves every shape of data. */
static void write_shared_options(const clb_glm_data *data, const clb_glm_plan *plan, char *out) {
  (void)snprintf(out, OPTIONS_SIZE, "-DGROUP_SIZE=%lu -DSPAN_ROWS=%lu -DSPARSE=%d",
                 (unsigned long)plan->group_size, (unsigned long)plan->span_rows,
                 plan->tensor.capability == 0 || data->sparse.columns > 0);
}

static void write_product_options(const clb_glm_data *data, const clb_glm_plan *plan, char *out) {
  const clb_tensor_shape *tensor = &plan->tensor;
  if (tensor->capability == 0) {
    (void)snprintf(
        out, DEFINITIONS_SIZE,
        "-DPREDICTORS=%s -DCOLUMN_SLICES=sizes.column_slices -DFETCH_AHEAD=0 -DFETCH_X=0",
        data->family->support == CLB_SUPPORT_CLASSES ? "sizes.predictors" : "1");
    return;
  }
  (void)snprintf(out, DEFINITIONS_SIZE,
                 "-DPREDICTORS=%d -DCOLUMN_SLICES=%d -DROW_SLICES=%d -DCAPABILITY=%d "
                 "-DOUTPUT_BLOCKS=%d -DFORWARD_BLOCKS=%d -DFORWARD_STEPS=%d -DCOLUMN_BLOCKS=%d "
                 "-DBACKWARD_PANELS=%d -DRESIDENT=%d -DFETCH_AHEAD=%d -DFETCH_X=%d "
                 "-cl-nv-maxrregcount=%d",
                 (int)data->predictors, (int)plan->column_slices, (int)plan->row_slices,
                 (int)tensor->capability, (int)tensor->output_blocks, (int)tensor->forward_blocks,
                 (int)tensor->forward_steps, (int)tensor->column_blocks,
                 (int)tensor->backward_panels, (int)tensor->resident, (int)tensor->fetch_ahead,
                 (int)tensor->fetch_x, (int)tensor->registers);
}

static clb_status get_kernels(const clb_glm_data *data, const clb_glm_plan *plan,
                              clb_device *device, clb_kernel **kernels, clb_error *err) {
  const clb_family *family = data->family;
  char shared[OPTIONS_SIZE], products[DEFINITIONS_SIZE], options[2 * DEFINITIONS_SIZE];
  write_shared_options(data, plan, shared);
  write_product_options(data, plan, products);
  (void)snprintf(options, sizeof options,
                 "%s %s -DTERM=%s_term -DCATEGORICAL=%d -DCUTPOINTS=%d -DPOSITIVE_AUXILIARY=%d "
                 "-DFOLDS=%d -DPRIVATE_CUTPOINTS=%d -DGLOBAL_SCRATCH=%d",
                 shared, products, family->key, family->support == CLB_SUPPORT_CLASSES,
                 family->aux == CLB_AUX_CUTPOINTS, family->aux == CLB_AUX_POSITIVE,
                 !plan->is_cpu && clb_family_folds(data), (int)plan->private_cutpoints,
                 plan->global_scratch);

  /* On a GPU each program costs more than its kernels do, so there is only one. On a processor
   * the families share the kernels that do not depend on them. */
  const bool apart = plan->is_cpu;
  const char *const files[] = {
      SHARED_FILES,
      "glm/tile.cl",
      CLB_FAMILY_PRELUDE,
      family->file,
      plan->tensor.capability == 0 ? "glm/products_portable.cl" : "glm/products_tensor.cl",
      "glm/gradient.cl",
      "glm/rows.cl",
      apart ? NULL : "glm/support.cl",
      NULL};
  const char *const support_files[] = {SHARED_FILES, "glm/support.cl", NULL};
  const clb_program_source own = {files, NULL, options}, support = {support_files, NULL, shared};
  for (size_t i = 0; i < CLB_GLM_KERNELS; i++) {
    if (i == CLB_KERNEL_SUM_SEGMENTS && data->sparse.columns == 0) continue;
    CLB_TRY(clb_kernel_get(device, apart && i >= CLB_KERNEL_PREDICT ? &support : &own,
                           kernel_names[i], &kernels[i], err));
  }
  return CLB_OK;
}

/* NVIDIA's driver reports 256 for every kernel; the tensor plan bounds the registers itself. */
static bool groups_fit(const clb_glm_plan *plan, clb_kernel *const *kernels) {
  for (size_t i = 0; i < CLB_GLM_KERNELS && plan->tensor.capability == 0; i++) {
    if (kernels[i] != NULL && clb_kernel_max_group(kernels[i]) < plan->group_size) return false;
  }
  return true;
}

clb_status clb_glm_build(const clb_glm_data *data, size_t batch, clb_device *device,
                         clb_glm_plan *plan, clb_kernel **kernels, clb_error *err) {
  const clb_device_info *info = clb_device_describe(device);
  if (!info->has_double) {
    return clb_fail(err, CLB_NO_DEVICE,
                    "%s has no double precision, which regressions need. Use `cpu()` or another "
                    "device.",
                    info->name);
  }
  size_t group_limit = info->max_group_size;
  for (bool allow_tensor = true;; allow_tensor = false) {
    *plan = clb_glm_plan_make(data, batch, info, group_limit, allow_tensor);
    const clb_status status = get_kernels(data, plan, device, kernels, err);
    /* An older driver may not know the instruction. "tensor=2" shows its complaint. */
    const bool refused =
        status == CLB_BUILD_FAILED && plan->tensor.capability > 0 && clb_tuning("tensor", 1) < 2;
    if (!refused) {
      if (status != CLB_OK || plan->group_size == 1 || groups_fit(plan, kernels)) return status;
      group_limit = plan->group_size / 2;
    }
    for (size_t i = 0; i < CLB_GLM_KERNELS; i++) {
      clb_kernel_release(kernels[i]);
      kernels[i] = NULL;
    }
  }
}
