/* Turns a plan into programs. */
#include <stdio.h>

#include "glm/family.h"
#include "glm/opencl/plan.h"
#include "opencl/trial.h"

static const char *const kernel_names[CLB_GLM_KERNELS] = {
    "glm_gradient",      "glm_backward", "glm_row_terms", "glm_sum_slots", "glm_sum_segments",
    "glm_take_resident", "glm_predict",  "glm_gram",      "glm_sum_gram",  "glm_pack"};

/* The files that differ between the forms, by clb_glm_form. */
static const char *const form_files[][2] = {{"glm/products_portable.cl", "glm/sweep_tiles.cl"},
                                            {"glm/sweep_narrow.cl"},
                                            {"glm/products_sliced.cl", "glm/sweep_tiles.cl"},
                                            {"glm/products_held.cl", "glm/sweep_tiles.cl"},
                                            {"glm/products_split.cl", "glm/sweep_split.cl"}};

typedef struct {
  char text[1536];
  size_t length;
} option_list;

static void add_text(option_list *options, const char *first, const char *second,
                     const char *third) {
  const size_t capacity = sizeof options->text - options->length;
  const int length =
      snprintf(options->text + options->length, capacity, " %s%s%s", first, second, third);
  options->length += clb_least((size_t)length, capacity - 1);
}

static void add_number(option_list *options, const char *name, size_t value) {
  char digits[24];
  (void)snprintf(digits, sizeof digits, "%d", (int)value);
  add_text(options, name, "=", digits);
}

static void add_shape(option_list *options, const clb_glm_data *data, const clb_glm_plan *plan) {
  const clb_form_shape *shape = &plan->shape;
  add_number(options, "-DCOLUMNS", data->dense_columns);
  add_number(options, "-DPREDICTORS", data->predictors);
  add_number(options, "-DHAS_OFFSET", data->offset != NULL);
  add_number(options, "-DHAS_WEIGHTS", data->weights != NULL);
  add_number(options, "-DHAS_EXTRA", clb_family_has_extras(data));
  add_number(options, "-DGROUP_CHAINS", plan->group_chains);
  add_number(options, "-DTILE_ROWS", plan->tile_rows);
  add_number(options, "-DSTRIDE", plan->stride);
  add_number(options, "-DSLICE_SIZE", plan->slice_size);
  add_number(options, "-DSCRATCH_VALUES", plan->scratch_bytes / plan->real_bytes);
  add_number(options, "-DCOLUMN_SLICES", plan->column_slices);
  add_number(options, "-DSUMMED_SLICES", shape->summed_slices);
  add_number(options, "-DROW_SLICES", plan->row_slices);
  add_number(options, "-DOWN_COLUMNS", shape->own_columns);
  add_number(options, "-DOWN_SPANS", shape->own_spans);
  add_number(options, "-DOWN_OUTPUTS", shape->own_outputs);
  add_number(options, "-DROW_BLOCKS", shape->row_blocks);
  add_number(options, "-DCOLUMN_BLOCKS", shape->column_blocks);
  add_number(options, "-DOUTPUT_BLOCKS", shape->output_blocks);
  add_number(options, "-DKEEPS_COEFFICIENTS", shape->keeps_coefficients);
  add_number(options, "-DTENSOR_CORES", shape->tensor_cores);
  add_number(options, "-DLOADS_AHEAD", shape->loads_ahead);
  add_number(options, "-DSTAGES", shape->stages);
  if (shape->registers > 0) add_number(options, "-cl-nv-maxrregcount", shape->registers);
}

static void add_remainder_options(option_list *options, const clb_glm_data *data) {
  const unsigned traits = data->family->traits;
  add_number(options, "-DBY_CLASS", data->family->support == CLB_SUPPORT_CLASSES);
  add_number(options, "-DFROM_Y", clb_is_location_scale(data->family));
  add_number(options, "-DFROM_EXTRA", (traits & CLB_EXTRAS) != 0);
  add_number(options, "-DNATURAL", (traits & CLB_NATURAL) != 0);
  add_number(options, "-DQUADRATIC", (traits & CLB_QUADRATIC) != 0);
  add_number(options, "-DLOGISTIC", (traits & CLB_LOGISTIC) != 0);
  add_number(options, "-DRECIPROCAL", data->family->link == CLB_LINK_INVERSE);
}

static void add_fused_options(option_list *options, const clb_glm_data *data,
                              const clb_glm_plan *plan) {
  const clb_family *family = data->family;
  add_text(options, "-DLPDF=", family->key, "_lpdf");
  add_number(options, "-DREADS_Y", clb_family_reads_y(data));
  if (data->reference != NULL) add_remainder_options(options, data);
  add_number(options, "-DCUTPOINTS", clb_has_cutpoints(family));
  add_number(options, "-DDPARS", family->dpar_count);
  /* A processor's driver builds slowly, so there one program serves all data of a family. */
  add_number(options, "-DFOLDS", !plan->is_cpu && !plan->single && clb_family_folds(data));
  /* It pays where a row takes several exponentials. */
  if (!plan->is_cpu && !plan->single && data->classes > 0) {
    add_text(options, "-DCLB_STRAIGHT_EXP", "", "");
  }
  add_number(options, "-DREREADS_CHAIN", plan->rereads_chain);
  add_number(options, "-DFUSED_SIZE", plan->fused_size);
  add_number(options, "-DOWN_CHAINS", plan->own_chains);
  add_number(options, "-DPRIVATE_CUTPOINTS", plan->private_cutpoints);
  add_number(options, "-DPRIVATE_PREDICTORS", plan->private_predictors);
  add_number(options, "-DGLOBAL_SCRATCH", plan->global_scratch);
  add_number(options, "-DCAPABILITY", plan->shape.capability);
  add_number(options, "-DSPARE_SLICE", plan->shape.spare_slice);
  add_number(options, "-DFETCHED_TILES", plan->shape.fetched_tiles);
  if (plan->form != CLB_FORM_PORTABLE) {
    add_shape(options, data, plan);
  } else {
    add_text(options, "-DCOLUMN_SLICES=sizes.column_slices -DSUMMED_SLICES=sizes.column_slices",
             " -DPREDICTORS=", plan->private_predictors ? "1" : "sizes.predictors");
  }
}

typedef struct {
  const char *names[32];
  size_t count;
} file_list;

static void add_file(file_list *files, const char *name) {
  if (name != NULL) files->names[files->count++] = name;
}

static void add_fused_files(file_list *files, const clb_glm_data *data, const clb_glm_plan *plan) {
  const char *const common[] = {CLB_FAMILY_PRELUDE, data->family->file, "glm/inputs.cl",
                                data->reference != NULL ? "glm/remainder.cl" : "glm/terms.cl",
                                "glm/sums.cl"};
  if (plan->shape.tensor_cores) add_file(files, "linalg/nvidia.cl");
  add_file(files, "glm/tile.cl");
  for (size_t i = 0; i < sizeof common / sizeof *common; i++) add_file(files, common[i]);
  for (size_t i = 0; i < 2; i++) add_file(files, form_files[plan->form][i]);
  add_file(files, "glm/gradient.cl");
  add_file(files, "glm/rows.cl");
}

static bool is_needed(clb_glm_kernel kernel, const clb_glm_data *data, const clb_glm_plan *plan) {
  if (kernel == CLB_KERNEL_PACK)
    return plan->form == CLB_FORM_PORTABLE || data->device_dense != NULL;
  if (kernel == CLB_KERNEL_BACKWARD) return plan->form == CLB_FORM_SPLIT;
  if (kernel == CLB_KERNEL_SUM_SEGMENTS || kernel == CLB_KERNEL_TAKE_RESIDENT) {
    return data->sparse.columns > 0;
  }
  return true;
}

static clb_status get_kernels(const clb_glm_data *data, const clb_glm_plan *plan,
                              clb_placement placement, clb_kernel **kernels, clb_error *err) {
  option_list shared = {0};
  add_text(&shared, clb_precision_options(plan->single), "", "");
  add_number(&shared, "-DGROUP_SIZE", plan->group_size);
  add_number(&shared, "-DSPAN_ROWS", plan->span_rows);
  add_number(&shared, "-DSPARSE", plan->form == CLB_FORM_PORTABLE || data->sparse.columns > 0);
  add_number(&shared, "-DPACKS", is_needed(CLB_KERNEL_PACK, data, plan));
  add_number(&shared, "-DSPARSE_RUN", plan->sparse_run);
  option_list options = shared;
  add_fused_options(&options, data, plan);

  /* A GPU's driver builds one program at a time, at a fixed cost each, so there is only one. On a
   * processor the families share the kernels that do not depend on them. */
  const bool apart = plan->is_cpu;
  file_list own_files = {{"math/real.h", "glm/launch.h", "glm/layout.cl"}, 3},
            shared_files = own_files;
  add_fused_files(&own_files, data, plan);
  add_file(apart ? &shared_files : &own_files, "glm/totals.cl");
  add_file(apart ? &shared_files : &own_files, "glm/support.cl");
  const clb_program_source own = {own_files.names, NULL, options.text, placement.unoptimised},
                           support = {shared_files.names, NULL, shared.text, placement.unoptimised};
  for (size_t i = 0; i < CLB_GLM_KERNELS; i++) {
    if (!is_needed((clb_glm_kernel)i, data, plan)) continue;
    CLB_TRY(clb_kernel_get(placement.device, apart && i >= CLB_KERNEL_SUM_SLOTS ? &support : &own,
                           kernel_names[i], &kernels[i], err));
  }
  return CLB_OK;
}

/* NVIDIA's driver reports 256 for every kernel; there a shaped plan bounds the registers itself. */
static bool groups_fit(const clb_glm_plan *plan, clb_kernel *const *kernels) {
  for (size_t i = 0; i < CLB_GLM_KERNELS && plan->shape.registers == 0; i++) {
    const bool is_fused = i == CLB_KERNEL_GRADIENT || i == CLB_KERNEL_BACKWARD;
    const size_t items = is_fused ? plan->fused_size : plan->group_size;
    if (kernels[i] != NULL && clb_kernel_max_group(kernels[i]) < items) return false;
  }
  return true;
}

clb_status clb_glm_build(const clb_glm_data *data, size_t batch, clb_placement placement,
                         clb_glm_plan *plan, clb_kernel **kernels, clb_error *err) {
  const clb_device_info *info = clb_device_describe(placement.device);
  if (!info->has_double && !placement.single) {
    return clb_fail(err, CLB_NO_DEVICE,
                    "%s has no double precision. Use `precision = \"single\"` or another device.",
                    info->name);
  }
  clb_plan_request request = {batch, placement.single, true, info->max_group_size};
  /* An older driver may not know an instruction. "shaped=2" shows its complaint. */
  const bool may_give_way = clb_tuned(info->tuning.shaped, 1) < 2;
  for (;; request.allow_shaped = false) {
    *plan = clb_glm_plan_make(data, info, request);
    const bool is_portable = plan->form == CLB_FORM_PORTABLE;
    const clb_status status = get_kernels(data, plan, placement, kernels, err);
    if (status != CLB_OK) {
      if (status != CLB_BUILD_FAILED || is_portable || !may_give_way) return status;
    } else if (plan->group_size > 1 && !groups_fit(plan, kernels)) {
      request.group_limit = plan->group_size / 2;
    } else {
      bool agrees = false;
      CLB_TRY(clb_glm_try(data, placement, plan, kernels, &agrees, err));
      if (agrees) return CLB_OK;
      if (placement.unoptimised || !may_give_way) {
        return clb_refuse_driver(placement.device, "this regression", err);
      }
      placement.unoptimised = is_portable;
    }
    for (size_t i = 0; i < CLB_GLM_KERNELS; i++) {
      clb_kernel_release(kernels[i]);
      kernels[i] = NULL;
    }
  }
}
