/* Turns a plan into programs. */
#include <stdio.h>

#include "core/family.h"
#include "opencl/glm_plan.h"

#define SHARED_FILES "glm/launch.h", "glm/layout.cl"

static const char *const kernel_names[CLB_GLM_KERNELS] = {
    "glm_gradient",     "glm_row_terms", "glm_predict",  "glm_sum_slots",
    "glm_sum_segments", "glm_gram",      "glm_sum_gram", "glm_pack"};

/* The files that differ between the forms, by clb_glm_form. */
static const char *const form_files[][3] = {
    {"glm/products_portable.cl", "glm/sweep_tiles.cl"},
    {"glm/sweep_narrow.cl"},
    {"glm/sweep_wide.cl"},
    {"glm/tensor.cl", "glm/products_held.cl", "glm/sweep_tiles.cl"},
    {"glm/tensor.cl", "glm/products_streamed.cl", "glm/sweep_tiles.cl"}};

typedef struct {
  char text[1536];
  size_t length;
} option_list;

static void add_text(option_list *options, const char *first, const char *second,
                     const char *third) {
  const size_t room = sizeof options->text - options->length;
  const int length =
      snprintf(options->text + options->length, room, " %s%s%s", first, second, third);
  options->length += clb_least((size_t)length, room - 1);
}

static void add_number(option_list *options, const char *name, size_t value) {
  char digits[24];
  (void)snprintf(digits, sizeof digits, "%d", (int)value);
  add_text(options, name, "=", digits);
}

static void add_shape(option_list *options, const clb_glm_data *data, const clb_glm_plan *plan) {
  add_number(options, "-DCOLUMNS", data->dense_columns);
  add_number(options, "-DPREDICTORS", data->predictors);
  add_number(options, "-DHAS_OFFSET", data->offset != NULL);
  add_number(options, "-DHAS_WEIGHTS", data->weights != NULL);
  add_number(options, "-DHAS_EXTRA", clb_family_has_extras(data));
  add_number(options, "-DGROUP_CHAINS", plan->group_chains);
  add_number(options, "-DTILE_BLOCKS", plan->tile_blocks);
  add_number(options, "-DSTRIDE", plan->stride);
  add_number(options, "-DSCRATCH_VALUES", plan->scratch_bytes / sizeof(double));
  add_number(options, "-DCOLUMN_SLICES", plan->column_slices);
  add_number(options, "-DROW_SLICES", plan->row_slices);
  if (plan->registers > 0) add_number(options, "-cl-nv-maxrregcount", plan->registers);
  if (plan->form == CLB_FORM_WIDE) add_number(options, "-DSTEP_ROWS", plan->step_rows);
  if (plan->form < CLB_FORM_HELD) return;
  add_number(options, "-DSLICE_COLUMNS", plan->slice_columns);
  add_number(options, "-DOUTPUT_BLOCKS", plan->tensor.output_blocks);
  add_number(options, "-DCOLUMN_BLOCKS", plan->tensor.column_blocks);
  add_number(options, "-DFORWARD_BLOCKS", plan->tensor.forward_blocks);
  add_number(options, "-DFORWARD_STEPS", plan->tensor.forward_steps);
  add_number(options, "-DBACKWARD_BLOCKS", plan->tensor.backward_blocks);
  add_number(options, "-DBACKWARD_PANELS", plan->tensor.backward_panels);
  add_number(options, "-DKEEPS_SUMS", plan->tensor.keeps_sums);
}

static void add_fused_options(option_list *options, const clb_glm_data *data,
                              const clb_glm_plan *plan) {
  const clb_family *family = data->family;
  const bool categorical = family->support == CLB_SUPPORT_CLASSES;
  add_text(options, "-DTERM=", family->key, "_term");
  add_number(options, "-DCATEGORICAL", categorical);
  add_number(options, "-DCUTPOINTS", family->aux == CLB_AUX_CUTPOINTS);
  add_number(options, "-DPOSITIVE_AUXILIARY", family->aux == CLB_AUX_POSITIVE);
  /* A processor's driver builds slowly, so there one program serves all data of a family. */
  add_number(options, "-DFOLDS", !plan->is_cpu && clb_family_folds(data));
  add_number(options, "-DFUSED_SIZE", plan->fused_size);
  add_number(options, "-DPRIVATE_ROW",
             plan->form == CLB_FORM_NARROW || plan->form == CLB_FORM_WIDE);
  add_number(options, "-DPRIVATE_CUTPOINTS", plan->private_cutpoints);
  add_number(options, "-DPRIVATE_PREDICTORS", plan->private_predictors);
  add_number(options, "-DGLOBAL_SCRATCH", plan->global_scratch);
  add_number(options, "-DCAPABILITY", plan->tensor.capability);
  add_number(options, "-DFETCH_X", plan->tensor.fetches_x);
  if (plan->form != CLB_FORM_PORTABLE) {
    add_shape(options, data, plan);
  } else {
    add_text(options, "-DCOLUMN_SLICES=sizes.column_slices",
             " -DPREDICTORS=", categorical ? "sizes.predictors" : "1");
  }
}

static clb_status get_kernels(const clb_glm_data *data, const clb_glm_plan *plan,
                              clb_device *device, clb_kernel **kernels, clb_error *err) {
  option_list shared = {0};
  add_number(&shared, "-DGROUP_SIZE", plan->group_size);
  add_number(&shared, "-DSPAN_ROWS", plan->span_rows);
  add_number(&shared, "-DSPARSE", plan->form == CLB_FORM_PORTABLE || data->sparse.columns > 0);
  option_list options = shared;
  add_fused_options(&options, data, plan);

  /* On a GPU each program costs more than its kernels do, so there is only one. On a processor
   * the families share the kernels that do not depend on them. */
  const bool apart = plan->is_cpu;
  const char *files[24] = {SHARED_FILES, "glm/tile.cl", CLB_FAMILY_PRELUDE, data->family->file,
                           "glm/terms.cl"};
  const char **next = files;
  while (*next != NULL) next++;
  for (size_t i = 0; i < 3 && form_files[plan->form][i] != NULL; i++) {
    *next++ = form_files[plan->form][i];
  }
  *next++ = "glm/gradient.cl";
  *next++ = "glm/rows.cl";
  if (!apart) *next = "glm/support.cl";
  const char *const support_files[] = {SHARED_FILES, "glm/support.cl", NULL};
  const clb_program_source own = {files, NULL, options.text},
                           support = {support_files, NULL, shared.text};
  for (size_t i = 0; i < CLB_GLM_KERNELS; i++) {
    if (i == CLB_KERNEL_SUM_SEGMENTS && data->sparse.columns == 0) continue;
    CLB_TRY(clb_kernel_get(device, apart && i >= CLB_KERNEL_PREDICT ? &support : &own,
                           kernel_names[i], &kernels[i], err));
  }
  return CLB_OK;
}

/* NVIDIA's driver reports 256 for every kernel; there a shaped plan bounds the registers itself. */
static bool groups_fit(const clb_glm_plan *plan, clb_kernel *const *kernels) {
  for (size_t i = 0; i < CLB_GLM_KERNELS && plan->registers == 0; i++) {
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
  for (bool allow_shaped = true;; allow_shaped = false) {
    *plan = clb_glm_plan_make(data, batch, info, group_limit, allow_shaped);
    const clb_status status = get_kernels(data, plan, device, kernels, err);
    /* An older driver may not know the instruction. "shaped=2" shows its complaint. */
    const bool refused = status == CLB_BUILD_FAILED && plan->form != CLB_FORM_PORTABLE &&
                         clb_tuning("shaped", 1) < 2;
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
