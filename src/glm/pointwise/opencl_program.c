/* On a GPU, a job gets one program with only what it uses, which is the quickest to build. A
 * processor's driver builds each kernel slowly, so there jobs and families share all they can. */
#include "glm/pointwise/opencl_program.h"

#include <stdio.h>

#include "glm/opencl/plan.h"
#include "posterior/opencl/reduce.h"

enum { LEAST_GROUP = 16, GPU_GROUP = 128, OPTIONS_SIZE = 512, MOST_FILES = 24 };

typedef struct {
  const char *files[MOST_FILES];
  char options[OPTIONS_SIZE];
  size_t file_count, length;
} pointwise_recipe;

static pointwise_recipe start_recipe(void) {
  pointwise_recipe program = {
      .files = {"glm/pointwise/device.cl", CLB_FAMILY_PRELUDE, "glm/pointwise/job.h"}};
  while (program.files[program.file_count] != NULL) program.file_count++;
  return program;
}

static void add_file(pointwise_recipe *program, const char *file) {
  program->files[program->file_count++] = file;
}

#define ADD_OPTIONS(program, ...)                                                \
  ((program)->length += (size_t)snprintf((program)->options + (program)->length, \
                                         OPTIONS_SIZE - (program)->length, __VA_ARGS__))

static void add_values(pointwise_recipe *program, const clb_pointwise_job *job, bool shared) {
  const clb_family *family = job->data->family;
  add_file(program, "math/rng.h");
  add_file(program, family->file);
  add_file(program, "glm/pointwise/values.h");
  add_file(program, "glm/pointwise/values.cl");
  ADD_OPTIONS(program, " -DFAMILY_VALUES=%s_values", family->key);
  if (shared) {
    ADD_OPTIONS(program, " -DQUANTITY=quantity");
  } else {
    ADD_OPTIONS(program, " -DQUANTITY=%d", (int)job->quantity);
  }
  if (job->data->classes > 0) {
    const bool ordered = family->support == CLB_SUPPORT_ORDERED;
    ADD_OPTIONS(program, " -DCLB_%s_VALUES", ordered ? "ORDERED" : "CATEGORICAL");
  } else {
    ADD_OPTIONS(program, " -DKEY=%s -DSTEM=%s -DDPARS=%d -DBY_Y=%d", family->key, family->stem,
                (int)family->dpar_count, (family->traits & CLB_FIXED_BY_Y) != 0);
  }
}

static void add_other_steps(pointwise_recipe *program, const clb_pointwise_job *job, bool shared,
                            size_t group) {
  add_file(program, "glm/pointwise/products.cl");
  add_file(program, "posterior/layout.h");
  add_file(program, "posterior/series.h");
  add_file(program, "posterior/group.cl");
  const bool is_loo = job->series.reduction == CLB_LOO;
  if (shared || is_loo) add_file(program, "posterior/loo.cl");
  if (shared || (!is_loo && job->series.reduction != CLB_KEEP_ALL)) {
    add_file(program, "posterior/summaries.cl");
  }
  ADD_OPTIONS(program, " -DGROUP_SIZE=%d -DIN_PLACE=%d", (int)group,
              job->data->device_dense != NULL);
}

static clb_status get_kernel(clb_placement placement, const pointwise_recipe *program,
                             const char *name, clb_kernel **out, clb_error *err) {
  const clb_program_source source = {program->files, NULL, program->options, placement.unoptimised};
  return name == NULL ? CLB_OK : clb_kernel_get(placement.device, &source, name, out, err);
}

static clb_status get_kernels(const clb_pointwise_job *job, clb_placement placement, bool shared,
                              clb_pointwise_kernels *out, clb_error *err) {
  pointwise_recipe steps = start_recipe(), apart = start_recipe();
  pointwise_recipe *values = shared ? &apart : &steps;
  add_other_steps(&steps, job, shared, out->group);
  if (job->quantity != CLB_LINEAR) {
    add_values(values, job, shared);
    CLB_TRY(get_kernel(placement, values, "pointwise_values", &out->steps[VALUES_KERNEL], err));
  }
  CLB_TRY(get_kernel(placement, &steps, "pointwise_products", &out->steps[PRODUCTS_KERNEL], err));
  CLB_TRY(get_kernel(placement, &steps, "pointwise_sparse", &out->steps[SPARSE_KERNEL], err));
  return get_kernel(placement, &steps, clb_reducer_kernel_name(job->series.reduction),
                    &out->steps[REDUCE_KERNEL], err);
}

static bool all_fit(const clb_pointwise_kernels *kernels) {
  for (size_t k = 0; k < POINTWISE_KERNELS; k++) {
    const clb_kernel *kernel = kernels->steps[k];
    if (kernel != NULL && clb_kernel_max_group(kernel) < kernels->group) return false;
  }
  return true;
}

clb_status clb_pointwise_build(const clb_pointwise_job *job, clb_placement placement,
                               clb_pointwise_kernels *out, clb_error *err) {
  const clb_device_info *info = clb_device_describe(placement.device);
  if (!info->has_double) {
    return clb_fail(err, CLB_NO_DEVICE,
                    "%s has no double precision, which predictions need. Use `device = cpu()`.",
                    info->name);
  }
  const bool is_cpu = clb_tuned(info->tuning.cpu, info->is_cpu) != 0;
  for (size_t group = is_cpu ? LEAST_GROUP : GPU_GROUP; group >= LEAST_GROUP; group /= 2) {
    if (group > info->max_group_size) continue;
    out->group = group;
    CLB_TRY(get_kernels(job, placement, is_cpu, out, err));
    if (all_fit(out)) return CLB_OK;
    clb_pointwise_kernels_release(out);
  }
  return clb_fail(err, CLB_NO_DEVICE, "%s cannot run work-groups of %d. Use `device = cpu()`.",
                  info->name, LEAST_GROUP);
}

void clb_pointwise_kernels_release(clb_pointwise_kernels *kernels) {
  for (size_t k = 0; k < POINTWISE_KERNELS; k++) clb_kernel_release(kernels->steps[k]);
  *kernels = (clb_pointwise_kernels){0};
}
