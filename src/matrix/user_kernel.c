#include "matrix/user_kernel.h"

#include <stdio.h>

#include "matrix/launch.h"
#include "opencl/loader.h"

enum { OPTIONS_SIZE = 256 };

static clb_program_source source_of(clb_user_kernel user, char options[OPTIONS_SIZE]) {
  static const char *const files[] = {"math/real.h", "math/na.h", "math/philox.h", "matrix/user.h",
                                      NULL};
  (void)snprintf(options, OPTIONS_SIZE,
                 "-cl-kernel-arg-info -Dreal=clb_real -Dreal2=clb_real2 -Dreal4=clb_real4 "
                 "-Dreal8=clb_real8 -Dreal16=clb_real16 %s",
                 clb_real_options(user.placement));
  return (clb_program_source){.files = files, .text = user.text, .options = options};
}

static clb_status build(clb_user_kernel user, clb_kernel **out, clb_error *err) {
  char options[OPTIONS_SIZE];
  const clb_program_source source = source_of(user, options);
  clb_signals_allow_division();
  return clb_kernel_get(user.placement.device, &source, user.name, out, err);
}

clb_status clb_user_kernel_names(clb_user_kernel user, char *names, size_t size, clb_error *err) {
  char options[OPTIONS_SIZE];
  const clb_program_source source = source_of(user, options);
  return clb_program_kernel_names(user.placement.device, &source, names, size, err);
}

clb_status clb_user_kernel_describe(clb_user_kernel user, clb_kernel_parameter *parameters,
                                    size_t *count, clb_error *err) {
  clb_kernel *kernel = NULL;
  CLB_TRY(build(user, &kernel, err));
  *count = clb_kernel_parameter_count(kernel);
  clb_status status = CLB_OK;
  if (*count > CLB_MAX_PARAMETERS) {
    status = clb_fail(err, CLB_BAD_INPUT, "A kernel may have at most %d parameters.",
                      CLB_MAX_PARAMETERS);
  }
  for (size_t k = 0; k < *count && status == CLB_OK; k++) {
    status = clb_kernel_describe_parameter(kernel, k, parameters + k, err);
  }
  clb_kernel_release(kernel);
  return status;
}

static size_t largest_divisor(size_t number, size_t limit) {
  while (limit > 1 && number % limit != 0) limit--;
  return limit;
}

static clb_status choose_grid(const clb_kernel *kernel, const size_t size[2], const size_t group[2],
                              clb_grid *grid, clb_error *err) {
  size_t capacity = clb_group_for(kernel);
  for (size_t axis = 0; axis < 2; axis++) {
    const size_t required = clb_kernel_required_group(kernel, axis);
    size_t items = group[axis] ? group[axis] : required;
    if (required != 0 && (items != required || (group[axis] == 0 && size[axis] % items != 0))) {
      return clb_fail(err, CLB_BAD_INPUT,
                      "The kernel requires groups of %.0f along axis %d. Give that as `.group`, "
                      "which rounds `.size` up.",
                      (double)required, (int)axis + 1);
    }
    if (items == 0) {
      items = largest_divisor(size[axis], capacity);
      capacity /= items;
    }
    grid->items[axis] = items;
    grid->groups[axis] = clb_pieces(size[axis], items);
  }
  if (grid->items[0] * grid->items[1] <= clb_kernel_max_group(kernel)) return CLB_OK;
  return clb_fail(err, CLB_BAD_INPUT, "`.group` has %.0f items, but this kernel allows %.0f here.",
                  (double)(grid->items[0] * grid->items[1]), (double)clb_kernel_max_group(kernel));
}

/* The device would report an excess as a failure of its own. */
static clb_status check_local_memory(clb_user_kernel user, const clb_arg *args, size_t count,
                                     clb_error *err) {
  const size_t limit = clb_device_describe(user.placement.device)->local_bytes;
  size_t bytes = 0;
  for (size_t k = 0; k < count; k++) bytes += args[k].kind == CLB_ARG_LOCAL ? args[k].bytes : 0;
  if (bytes <= limit) return CLB_OK;
  return clb_fail(err, CLB_BAD_INPUT, "The local arrays take %.0f bytes, but the device has %.0f.",
                  (double)bytes, (double)limit);
}

clb_status clb_user_kernel_run(clb_user_kernel user, const size_t size[2], const size_t group[2],
                               const clb_arg *args, size_t count, clb_error *err) {
  CLB_TRY(check_local_memory(user, args, count, err));
  clb_kernel *kernel = NULL;
  CLB_TRY(build(user, &kernel, err));
  clb_grid grid;
  clb_status status = choose_grid(kernel, size, group, &grid, err);
  if (status == CLB_OK) status = clb_launch(kernel, grid, args, count, err);
  clb_kernel_release(kernel);
  return status;
}
