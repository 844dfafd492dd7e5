#include "matrix/launch.h"

enum { GROUPS_PER_UNIT = 256 };

size_t clb_group_for(const clb_kernel *kernel) {
  return clb_power_below(clb_least(CLB_MATRIX_GROUP, clb_kernel_max_group(kernel)));
}

typedef struct {
  const char *file, *name;
} request;

static clb_status get_kernel(const void *context, clb_placement where, clb_kernel **out,
                             clb_error *err) {
  const request *wanted = context;
  const char *const files[] = {"math/real.h", "math/na.h", "math/philox.h", wanted->file, NULL};
  const clb_program_source source = {files, NULL, clb_real_options(where), where.unoptimised};
  return clb_kernel_get(where.device, &source, wanted->name, out, err);
}

clb_status clb_launch_looping(clb_placement where, const char *file, const char *name,
                              size_t groups, const clb_arg *args, size_t count, clb_error *err) {
  if (groups == 0) return CLB_OK;
  const request wanted = {file, name};
  CLB_TRY(clb_try_looping((clb_builder){get_kernel, &wanted}, name, &where, err));
  clb_kernel *kernel = NULL;
  CLB_TRY(get_kernel(&wanted, where, &kernel, err));
  groups = clb_least(groups, GROUPS_PER_UNIT * clb_device_describe(where.device)->compute_units);
  const clb_status status =
      clb_launch(kernel, clb_line(groups, clb_group_for(kernel)), args, count, err);
  clb_kernel_release(kernel);
  return status;
}
