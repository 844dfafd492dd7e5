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
  const struct {
    const char *name;
    size_t value;
  } options[] = {{"-DCOLUMNS", data->dense_columns},
                 {"-DPREDICTORS", data->predictors},
                 {"-DGROUP_CHAINS", plan->group_chains},
                 {"-DTILE_BLOCKS", plan->tile_blocks},
                 {"-DSTRIDE", plan->stride},
                 {"-DSCRATCH_VALUES", plan->scratch_bytes / sizeof(double)},
                 {"-DCOLUMN_SLICES", plan->column_slices},
                 {"-DSLICE_COLUMNS", plan->slice_columns},
                 {"-DROW_SLICES", plan->row_slices},
                 {"-DCAPABILITY", tensor->capability},
                 {"-DOUTPUT_BLOCKS", tensor->output_blocks},
                 {"-DFORWARD_BLOCKS", tensor->forward_blocks},
                 {"-DFORWARD_STEPS", tensor->forward_steps},
                 {"-DCOLUMN_BLOCKS", tensor->column_blocks},
                 {"-DBACKWARD_PANELS", tensor->backward_panels},
                 {"-DLOADS_EARLY", tensor->loads_early},
                 {"-DKEEPS_SUMS", tensor->keeps_sums},
                 {"-DFETCH_AHEAD", tensor->fetch_ahead},
                 {"-DFETCH_X", tensor->fetch_x},
                 {"-DPOLICY", clb_tuning("policy", 0)},
                 {"-DBOUND", clb_tuning("bound", 1)},
                 {"-DHAS_OFFSET", data->offset != NULL},
                 {"-DHAS_WEIGHTS", data->weights != NULL},
                 {"-DHAS_EXTRA", clb_family_has_extras(data)},
                 {"-cl-nv-maxrregcount", tensor->registers}};
  int length = 0;
  for (size_t i = 0; i < sizeof options / sizeof *options; i++) {
    length += snprintf(out + length, DEFINITIONS_SIZE - (size_t)length, " %s=%d", options[i].name,
                       (int)options[i].value);
  }
}

static clb_status get_kernels(const clb_glm_data *data, const clb_glm_plan *plan,
                              clb_device *device, clb_kernel **kernels, clb_error *err) {
  const clb_family *family = data->family;
  char shared[OPTIONS_SIZE], products[DEFINITIONS_SIZE], options[2 * DEFINITIONS_SIZE];
  write_shared_options(data, plan, shared);
  write_product_options(data, plan, products);
  (void)snprintf(options, sizeof options,
                 "%s %s -DFUSED_SIZE=%d -DTERM=%s_term -DCATEGORICAL=%d -DCUTPOINTS=%d "
                 "-DPOSITIVE_AUXILIARY=%d "
                 "-DFOLDS=%d -DPRIVATE_CUTPOINTS=%d -DPRIVATE_PREDICTORS=%d -DGLOBAL_SCRATCH=%d",
                 shared, products, (int)plan->fused_size, family->key,
                 family->support == CLB_SUPPORT_CLASSES, family->aux == CLB_AUX_CUTPOINTS,
                 family->aux == CLB_AUX_POSITIVE, !plan->is_cpu && clb_family_folds(data),
                 (int)plan->private_cutpoints, (int)plan->private_predictors, plan->global_scratch);

  /* On a GPU each program costs more than its kernels do, so there is only one. On a processor
   * the families share the kernels that do not depend on them. */
  const bool apart = plan->is_cpu;
  const char *files[12] = {SHARED_FILES, "glm/tile.cl", CLB_FAMILY_PRELUDE, family->file};
  const char **next = files;
  while (*next != NULL) next++;
  if (plan->tensor.capability == 0) {
    *next++ = "glm/products_portable.cl";
  } else {
    *next++ = "glm/tensor.cl";
    *next++ = plan->tensor.holds_tile ? "glm/products_held.cl" : "glm/products_streamed.cl";
  }
  *next++ = "glm/gradient.cl";
  *next++ = "glm/rows.cl";
  if (!apart) *next = "glm/support.cl";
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
