/* Builds the programs of dense algebra. */
#include <stdio.h>

#include "linalg/opencl/state.h"
#include "opencl/trial.h"

/* What follows math/real.h and linalg/view.cl in each program. */
static const char *const program_files[][2] = {
    [PROGRAM_COPY] = {"linalg/copy.cl"},
    [PROGRAM_THIN] = {"linalg/multiply_plan.cl", "linalg/multiply_thin.cl"},
    [PROGRAM_TRIANGLE] = {"linalg/triangle.cl"},
    [PROGRAM_COVARIANCE] = {"linalg/correlation.h", "linalg/covariance.cl"},
    [PROGRAM_LU] = {"linalg/panel.cl", "linalg/lu.cl"},
    [PROGRAM_QR] = {"linalg/panel.cl", "linalg/qr.cl"}};

#define KERNEL_NAME(constant, name) name,
static const char *const kernel_names[] = {ALGEBRA_KERNELS(KERNEL_NAME)};

void clb_algebra_drop_tiles(opencl_algebra *self) {
  for (int tiling = 0; tiling < TILINGS; tiling++) {
    for (int layout = 0; layout < LAYOUTS; layout++) {
      clb_kernel_release(self->products[tiling][layout]);
      self->products[tiling][layout] = NULL;
    }
  }
}

void clb_algebra_forgo_ptx(opencl_algebra *self) {
  clb_forgo_ptx();
  self->capability = 0;
  clb_algebra_drop_tiles(self);
}

static bool uses_ptx(const opencl_algebra *self, algebra_program program) {
  return self->capability > 0 && program >= PROGRAM_LU;
}

/* A kernel's own limit on its work-group can be below the device's; it then clears `fits`. */
static clb_status build(opencl_algebra *self, algebra_program program, bool unoptimised, bool *fits,
                        clb_error *err) {
  char options[192];
  (void)snprintf(options, sizeof options, "-DSIDE=%d -DITEMS=%d%s%s", (int)self->sides[program],
                 (int)group_items(self, program), uses_ptx(self, program) ? " -DRESIDENT" : "",
                 clb_real_options(self->table.placement));
  const char *const *own = program_files[program];
  const char *const files[] = {"math/real.h", "linalg/view.cl", own[0], own[1], NULL};
  const clb_program_source source = {files, NULL, options, unoptimised};
  for (int k = first_kernel(program); k < first_kernel(program + 1); k++) {
    clb_kernel **kernel = &self->kernels[k];
    clb_kernel_release(*kernel);
    *kernel = NULL;
    CLB_TRY(clb_kernel_get(self->table.placement.device, &source, kernel_names[k], kernel, err));
    *fits &= clb_kernel_required_group(*kernel, 0) <= clb_kernel_max_group(*kernel);
  }
  return CLB_OK;
}

clb_status clb_algebra_prepare(opencl_algebra *self, algebra_program program, clb_error *err) {
  for (bool unoptimised = false; !self->ready[program];) {
    bool fits = true;
    const clb_status status = build(self, program, unoptimised, &fits, err);
    if (status != CLB_OK && (status != CLB_BUILD_FAILED || !uses_ptx(self, program))) return status;
    if (status == CLB_OK && !fits && self->sides[program] > LEAST_SIDE) {
      self->sides[program] /= 2;
      continue;
    }
    if (status == CLB_OK) {
      CLB_TRY(clb_algebra_try_program(self, program, &self->ready[program], err));
    }
    if (self->ready[program]) break;
    if (uses_ptx(self, program)) {
      clb_algebra_forgo_ptx(self);
    } else if (unoptimised) {
      return clb_refuse_driver(self->table.placement.device, "dense linear algebra", err);
    } else {
      unoptimised = true;
    }
  }
  return CLB_OK;
}
