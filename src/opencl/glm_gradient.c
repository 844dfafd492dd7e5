/* The value and gradient: one write, the fused kernel, the sums and one read. */
#include <math.h>
#include <string.h>

#include "opencl/glm_pass.h"

enum { SHORT_RESULT = 4096 }; /* doubles that are cheaper to copy than to read in two pieces */

static size_t slot_size(const clb_glm_sizes *sizes) {
  return (((size_t)sizes->columns + 1) * sizes->predictors + 1 + sizes->auxiliaries) *
         sizes->chains;
}

/* The order of a chain's sums must not depend on how many others are in the call, so all that
 * decides it is worked out for a full batch. */
static size_t full_slot_size(const clb_opencl_pass *pass) {
  const clb_glm_sizes full = clb_glm_sizes_for(pass, pass->plan.chains, NULL);
  return slot_size(&full);
}

static clb_grid fused_grid(const clb_opencl_pass *pass, const clb_glm_sizes *sizes) {
  const clb_glm_plan *plan = &pass->plan;
  const size_t across = clb_most(clb_pieces(plan->chains, plan->group_chains), 1);
  const size_t blocks = clb_pieces(pass->dense.parts[0].rows, CLB_BLOCK_ROWS);
  const size_t affordable =
      CLB_SLOT_BYTES / (plan->row_slices * full_slot_size(pass) * sizeof(double));
  const size_t useful = clb_least(clb_pieces(blocks, clb_least(plan->tile_blocks, 4)), affordable);
  const size_t down = clb_most(clb_least(plan->groups / across, useful), 1);
  return (clb_grid){{down, clb_pieces(sizes->chains, plan->group_chains)}, {plan->fused_size, 1}};
}

static clb_status reserve_for_fused(clb_opencl_pass *pass, const clb_glm_sizes *sizes,
                                    clb_grid grid, clb_error *err) {
  const clb_glm_plan *plan = &pass->plan;
  const size_t groups = grid.groups[0] * grid.groups[1];
  const size_t slots = grid.groups[0] * plan->row_slices;
  CLB_TRY(clb_glm_reserve(pass, CLB_GLM_SLOTS, slots * slot_size(sizes), err));
  if (pass->data->family->aux == CLB_AUX_CUTPOINTS && plan->private_cutpoints == 0) {
    const size_t count = groups * plan->fused_size * sizes->prepared;
    CLB_TRY(clb_glm_reserve(pass, CLB_GLM_CUTPOINT_SUMS, count, err));
  }
  if (plan->global_scratch) {
    const size_t count = groups * plan->scratch_bytes / sizeof(double);
    CLB_TRY(clb_glm_reserve(pass, CLB_GLM_SCRATCH, count, err));
  }
  if (sizes->sparse_columns > 0) {
    const size_t count = pass->data->rows * sizes->chains * sizes->predictors;
    CLB_TRY(clb_glm_reserve(pass, CLB_GLM_D_ETA, count, err));
  }
  return clb_glm_reserve(pass, CLB_GLM_RESULT,
                         sizes->chains * (clb_parameter_count(pass->data) + 1), err);
}

static clb_status launch_fused(clb_opencl_pass *pass, size_t chains, clb_grid grid,
                               clb_error *err) {
  const clb_glm_plan *plan = &pass->plan;
  clb_buffer *const *buffers = pass->buffers;
  const clb_device_sparse *sparse = &pass->sparse;
  /* A program for one shape declares its own. */
  const clb_arg scratch =
      plan->form == CLB_FORM_PORTABLE ? clb_glm_scratch(pass) : CLB_LOCAL(sizeof(double));
  clb_buffer *d_eta = pass->data->sparse.columns > 0 ? buffers[CLB_GLM_D_ETA] : NULL;
  for (size_t i = 0; i < pass->dense.count; i++) {
    const clb_dense_part *part = &pass->dense.parts[i];
    const clb_glm_sizes sizes = clb_glm_sizes_for(pass, chains, part);
    CLB_TRY(CLB_LAUNCH(
        pass->kernels[CLB_KERNEL_GRADIENT], grid, err, CLB_GLM_SIZES(sizes), CLB_BUFFER(part->x),
        CLB_BUFFER(buffers[CLB_GLM_COEFFICIENTS]), CLB_BUFFER(buffers[CLB_GLM_Y]),
        CLB_BUFFER(buffers[CLB_GLM_EXTRA]), CLB_BUFFER(buffers[CLB_GLM_WEIGHTS]),
        CLB_BUFFER(buffers[CLB_GLM_OFFSET]), CLB_BUFFER(sparse->row_start),
        CLB_BUFFER(sparse->row_column), CLB_BUFFER(sparse->row_value), CLB_BUFFER(d_eta),
        CLB_BUFFER(buffers[CLB_GLM_SLOTS]), CLB_BUFFER(buffers[CLB_GLM_CUTPOINT_SUMS]), scratch));
  }
  return CLB_OK;
}

/* Several work-items share an element's slots until there are enough to fill the device. */
static clb_status sum_slots(clb_opencl_pass *pass, const clb_glm_sizes *sizes, size_t slots,
                            clb_error *err) {
  const clb_glm_plan *plan = &pass->plan;
  const size_t most = plan->is_cpu ? 1 : clb_least(plan->group_size, slots / 4);
  const size_t items = 2 * plan->groups * plan->group_size;
  size_t lanes = 1;
  while (2 * lanes <= most && full_slot_size(pass) * lanes < items) lanes *= 2;
  return CLB_LAUNCH(pass->kernels[CLB_KERNEL_SUM_SLOTS],
                    clb_glm_cover(pass, slot_size(sizes) * lanes), err, CLB_GLM_SIZES(*sizes),
                    CLB_BUFFER(pass->buffers[CLB_GLM_SLOTS]), CLB_VALUE(uint32_t, slots),
                    CLB_VALUE(uint32_t, lanes), CLB_BUFFER(pass->buffers[CLB_GLM_RESULT]));
}

static clb_status sum_segments(clb_opencl_pass *pass, const clb_glm_sizes *sizes, clb_error *err) {
  const clb_device_sparse *sparse = &pass->sparse;
  clb_glm_buffer from = CLB_GLM_D_ETA;
  for (size_t level = 0; level < sparse->level_count; level++) {
    const clb_segments *segments = &sparse->levels[level];
    const size_t items = segments->count * sizes->chains * sizes->predictors;
    const bool is_last = level + 1 == sparse->level_count;
    clb_glm_buffer to = level % 2 == 0 ? CLB_GLM_EVEN_SEGMENTS : CLB_GLM_ODD_SEGMENTS;
    if (is_last) to = CLB_GLM_RESULT;
    CLB_TRY(clb_glm_reserve(pass, to, items, err));
    CLB_TRY(CLB_LAUNCH(
        pass->kernels[CLB_KERNEL_SUM_SEGMENTS], clb_glm_cover(pass, items), err,
        CLB_GLM_SIZES(*sizes), CLB_VALUE(uint32_t, segments->count), CLB_BUFFER(segments->start),
        CLB_BUFFER(level == 0 ? sparse->column_row : NULL),
        CLB_BUFFER(level == 0 ? sparse->column_value : NULL), CLB_BUFFER(pass->buffers[from]),
        CLB_VALUE(uint32_t, is_last), CLB_BUFFER(pass->buffers[to])));
    from = to;
  }
  return CLB_OK;
}

static clb_status read_result(clb_opencl_pass *pass, size_t chains, double *value, double *gradient,
                              clb_error *err) {
  clb_buffer *result = pass->buffers[CLB_GLM_RESULT];
  const size_t count = chains * clb_parameter_count(pass->data),
               threads = clb_glm_threads(pass, count);
  const size_t gradient_bytes = count * sizeof(double), value_bytes = chains * sizeof(double);
  if (pass->data->rows == 0) {
    memset(value, 0, value_bytes);
    memset(gradient, 0, gradient_bytes);
    return CLB_OK;
  }
  if (count + chains > SHORT_RESULT) {
    CLB_TRY(clb_buffer_read(result, 0, gradient_bytes, gradient, threads, err));
    return clb_buffer_read(result, gradient_bytes, value_bytes, value, 1, err);
  }
  double both[SHORT_RESULT];
  CLB_TRY(clb_buffer_read(result, 0, gradient_bytes + value_bytes, both, 1, err));
  memcpy(gradient, both, gradient_bytes);
  memcpy(value, both + count, value_bytes);
  return CLB_OK;
}

/* The sums over the rows, without the parts that core/family.h adds. */
static clb_status queue_sums(clb_opencl_pass *pass, size_t chains, const double *parameters,
                             clb_error *err) {
  const clb_glm_sizes sizes = clb_glm_sizes_for(pass, chains, NULL);
  const clb_grid grid = fused_grid(pass, &sizes);
  CLB_TRY(reserve_for_fused(pass, &sizes, grid, err));
  CLB_TRY(clb_glm_send(pass, chains, parameters, err));
  CLB_TRY(launch_fused(pass, chains, grid, err));
  CLB_TRY(sum_segments(pass, &sizes, err));
  return sum_slots(pass, &sizes, grid.groups[0] * pass->plan.row_slices, err);
}

static bool all_finite(const double *values, size_t count) {
  double probes[4] = {0}; /* zero times a value is NaN unless the value is finite */
  size_t i = 0;
  for (; i + 4 <= count; i += 4) {
    for (size_t k = 0; k < 4; k++) probes[k] += 0 * values[i + k];
  }
  for (; i < count; i++) probes[0] += 0 * values[i];
  return probes[0] + probes[1] + probes[2] + probes[3] == 0;
}

/* Checking many coefficients takes about as long as the kernels do, so it is done while they run,
 * and the family is shown only the auxiliaries. */
static clb_status finish_chains(clb_opencl_pass *pass, size_t chains, const double *parameters,
                                double *value, double *gradient, clb_error *err) {
  const size_t size = clb_parameter_count(pass->data),
               coefficients = size - pass->data->auxiliaries;
  for (size_t chain = 0; chain < chains; chain++)
    pass->finite[chain] = all_finite(parameters + chain * size, coefficients);
  CLB_TRY(read_result(pass, chains, value, gradient, err));
  clb_glm_data auxiliaries = *pass->data;
  auxiliaries.predictors = 0;
  for (size_t chain = 0; chain < chains; chain++) {
    const size_t first = chain * size + coefficients;
    clb_family_finish(&auxiliaries, &pass->constants, parameters + first, value + chain,
                      gradient + first);
    if (!pass->finite[chain]) value[chain] = (double)NAN;
  }
  return CLB_OK;
}

clb_status clb_glm_gradient(clb_pass *base, size_t count, const double *parameters, double *value,
                            double *gradient, clb_error *err) {
  clb_opencl_pass *pass = (clb_opencl_pass *)base;
  const size_t size = clb_parameter_count(pass->data);
  for (size_t first = 0; first < count; first += pass->plan.chains) {
    const size_t chains = clb_least(pass->plan.chains, count - first);
    if (pass->data->rows > 0) CLB_TRY(queue_sums(pass, chains, parameters + first * size, err));
    CLB_TRY(finish_chains(pass, chains, parameters + first * size, value + first,
                          gradient + first * size, err));
  }
  return CLB_OK;
}

/* When the chains need several launches, only the first runs apart from the host. */
clb_status clb_glm_begin_gradient(clb_pass *base, size_t count, const double *parameters,
                                  clb_error *err) {
  clb_opencl_pass *pass = (clb_opencl_pass *)base;
  if (count == 0) return CLB_OK;
  CLB_TRY(queue_sums(pass, clb_least(pass->plan.chains, count), parameters, err));
  return clb_device_flush(pass->placement.device, err);
}

clb_status clb_glm_finish_gradient(clb_pass *base, size_t count, const double *parameters,
                                   double *value, double *gradient, clb_error *err) {
  clb_opencl_pass *pass = (clb_opencl_pass *)base;
  if (count == 0) return CLB_OK;
  const size_t begun = clb_least(pass->plan.chains, count),
               skipped = begun * clb_parameter_count(pass->data);
  CLB_TRY(finish_chains(pass, begun, parameters, value, gradient, err));
  return clb_glm_gradient(base, count - begun, parameters + skipped, value + begun,
                          gradient + skipped, err);
}
