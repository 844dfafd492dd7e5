/* A pass in single precision about a reference. The CPU gives the log likelihood's value and
 * gradient there in double precision, once, and the device only what that plane leaves out:
 * docs/internals/glm-single-precision.md. */
#include <math.h>

#include "base/sizes.h"
#include "base/threads.h"
#include "glm/design.h"
#include "glm/family.h"
#include "glm/pass.h"
#include "linalg/small.h"

enum { OFFSET_BLOCK = 4096, THREADED_SIZE = 20000 };

typedef struct {
  clb_pass base;
  clb_arena arena;
  size_t threads;
  clb_glm_data changes; /* the device's data */
  clb_pass *device;
  const double *basis; /* U of clb_orthogonalise_columns(), or NULL */

  /* The reference, and the plane that touches the sum of the terms there. Its derivative by a dpar
   * is by the logarithm. */
  double *reference, *derivatives;
  double height;

  /* By vector of the call at hand. */
  double *steps, *plane;
} remainder_pass;

typedef struct {
  const remainder_pass *pass;
  const double *parameters;
  double *value, *gradient;
} call;

static void take_step(void *context, size_t k, size_t worker) {
  (void)worker;
  const remainder_pass *pass = ((const call *)context)->pass;
  const clb_glm_data *data = &pass->changes;
  const size_t size = clb_parameter_count(data), aux = clb_first_auxiliary(data);
  const double *own = ((const call *)context)->parameters + k * size;
  double *step = pass->steps + k * size;
  clb_copy(size, own, step);
  clb_add_scaled(size, -1, pass->reference, step);
  for (size_t j = size - data->family->dpar_count; j < size; j++)
    step[j] = log(own[j] / pass->reference[j]);
  pass->plane[k] = pass->height + clb_dot(size, pass->derivatives, step);
  clb_copy(data->auxiliaries, own + aux, step + aux);
  for (size_t a = 0; a < data->predictors && pass->basis != NULL; a++) {
    clb_upper_times(data->dense_columns + 1, pass->basis, step + a * clb_coefficient_count(data));
  }
}

static void add_plane(void *context, size_t k, size_t worker) {
  (void)worker;
  const call *job = context;
  const remainder_pass *pass = job->pass;
  const clb_glm_data *data = &pass->changes;
  const size_t size = clb_parameter_count(data), linear = size - data->family->dpar_count;
  double *gradient = job->gradient + k * size;
  for (size_t a = 0; a < data->predictors && pass->basis != NULL; a++) {
    clb_upper_transposed_times(data->dense_columns + 1, pass->basis,
                               gradient + a * clb_coefficient_count(data));
  }
  job->value[k] += pass->plane[k];
  clb_add_scaled(linear, 1, pass->derivatives, gradient);
  for (size_t j = linear; j < size; j++)
    gradient[j] += pass->derivatives[j] / job->parameters[k * size + j];
}

static size_t threads_for(const remainder_pass *pass) {
  const size_t order = pass->basis != NULL ? pass->changes.dense_columns : 0;
  return clb_parameter_count(&pass->changes) + order * order > THREADED_SIZE ? pass->threads : 1;
}

static clb_status begin_gradient(clb_pass *base, size_t count, const double *parameters,
                                 clb_error *err) {
  const remainder_pass *pass = (remainder_pass *)base;
  clb_parallel_for(threads_for(pass), count, take_step, &(call){pass, parameters, NULL, NULL});
  return pass->device->async->begin_gradient(pass->device, count, pass->steps, err);
}

static clb_status finish_gradient(clb_pass *base, size_t count, const double *parameters,
                                  double *value, double *gradient, clb_error *err) {
  const remainder_pass *pass = (remainder_pass *)base;
  clb_pass *device = pass->device;
  CLB_TRY(device->async->finish_gradient(device, count, pass->steps, value, gradient, err));
  clb_parallel_for(threads_for(pass), count, add_plane, &(call){pass, parameters, value, gradient});
  return CLB_OK;
}

static clb_status find_gradient(clb_pass *base, size_t count, const double *parameters,
                                double *value, double *gradient, clb_error *err) {
  CLB_TRY(begin_gradient(base, count, parameters, err));
  return finish_gradient(base, count, parameters, value, gradient, err);
}

static void close_pass(clb_pass *base) {
  remainder_pass *pass = (remainder_pass *)base;
  if (pass->device != NULL) pass->device->methods->close(pass->device);
  clb_arena_release(&pass->arena);
  clb_free(pass);
}

typedef struct {
  const clb_glm_data *data;
  const double *reference;
  double *offsets;
} offsets_job;

static void offset_block(void *context, size_t block, size_t worker) {
  (void)worker;
  const offsets_job *job = context;
  const size_t first = block * OFFSET_BLOCK, left = job->data->rows - first;
  clb_family_expansion_offsets(job->data, job->reference, first, clb_least(left, OFFSET_BLOCK),
                               job->offsets);
}

/* The device's pass adds the parts of the log likelihood that the host keeps, so the plane must
 * not hold them too. */
static clb_status leave_out_fixed_parts(remainder_pass *pass, const clb_glm_data *data,
                                        clb_error *err) {
  const size_t aux = clb_first_auxiliary(data);
  clb_family_constants constants;
  CLB_TRY(clb_family_constants_make(data, pass->threads, &pass->arena, &constants, err));
  double fixed = 0, *by_fixed = pass->steps;
  clb_family_finish(data, &constants, pass->reference, &fixed, by_fixed);
  pass->height -= fixed;
  clb_add_scaled(data->auxiliaries, -1, by_fixed + aux, pass->derivatives + aux);
  for (size_t j = aux; j < aux + data->family->dpar_count; j++)
    pass->derivatives[j] *= pass->reference[j];
  return CLB_OK;
}

static clb_status expand(remainder_pass *pass, const clb_glm_data *data, double *offsets,
                         clb_error *err) {
  clb_pass *exact = NULL;
  CLB_TRY(clb_cpu_pass_open(data, 1, pass->threads, &exact, err));
  clb_status status =
      exact->methods->gradient(exact, 1, pass->reference, &pass->height, pass->derivatives, err);
  if (status == CLB_OK) {
    status = exact->methods->rows(exact, pass->reference, &(clb_row_values){.eta = offsets}, err);
  }
  exact->methods->close(exact);
  CLB_TRY(status);
  if (!isfinite(pass->height)) {
    return clb_fail(err, CLB_NUMERICAL,
                    "The likelihood is zero at the reference of single precision. Use double "
                    "precision or `device = cpu()`.");
  }
  clb_parallel_for(pass->threads, (data->rows + OFFSET_BLOCK - 1) / OFFSET_BLOCK, offset_block,
                   &(offsets_job){data, pass->reference, offsets});
  return leave_out_fixed_parts(pass, data, err);
}

static clb_status fill_pass(remainder_pass *pass, const clb_glm_data *data, size_t batch,
                            clb_placement placement, const clb_pass_opener *opener,
                            clb_error *err) {
  const size_t size = clb_parameter_count(data);
  clb_arena *arena = &pass->arena;
  pass->reference = CLB_TAKE(arena, double, size);
  pass->derivatives = CLB_TAKE(arena, double, size);
  pass->steps = CLB_TAKE(arena, double, (batch * size));
  pass->plane = CLB_TAKE(arena, double, batch);
  pass->changes = *data;
  pass->changes.reference = pass->reference;
  double *offsets = CLB_TAKE(arena, double, clb_offset_count(&pass->changes));
  if (arena->failed) return clb_no_memory(err, "the reference");
  pass->changes.offset = offsets;
  clb_copy(size, placement.reference, pass->reference);
  CLB_TRY(expand(pass, data, offsets, err));
  if (opener != NULL) return opener->open(opener->context, &pass->changes, &pass->device, err);
  CLB_TRY(clb_orthogonalise_columns(&pass->changes, pass->threads, arena, &pass->basis, err));
  return clb_opencl_pass_open(&pass->changes, batch, placement, &pass->device, err);
}

clb_status clb_remainder_pass_open(const clb_glm_data *data, size_t batch, clb_placement placement,
                                   const clb_pass_opener *opener, clb_pass **out, clb_error *err) {
  static const clb_pass_methods methods = {.gradient = find_gradient, .close = close_pass};
  static const clb_async_methods async = {.begin_gradient = begin_gradient,
                                          .finish_gradient = finish_gradient};
  remainder_pass *pass = clb_allocate(1, sizeof *pass);
  if (pass == NULL) return clb_no_memory(err, "a pass over the data");
  pass->base = (clb_pass){.methods = &methods, .async = &async};
  pass->threads = placement.threads;
  return clb_pass_hand_over(&pass->base, fill_pass(pass, data, batch, placement, opener, err), out);
}
