/* The value and gradient: one write, the fused kernel, the sums and one read. */
#include <math.h>
#include <string.h>

#include "glm/opencl/pass.h"
#include "glm/opencl/resident.h"

static clb_grid fused_grid(const clb_glm_plan *plan, clb_glm_launch launch, size_t chains) {
  return (clb_grid){{launch.shares, clb_pieces(chains, plan->group_chains)}, {plan->fused_size, 1}};
}

/* capacity.c counts these too. */
static clb_status reserve_for_sums(clb_opencl_pass *pass, const clb_glm_sizes *sizes,
                                   clb_glm_launch launch, clb_error *err) {
  const clb_glm_plan *plan = &pass->plan;
  const size_t chains = sizes->chains, outputs = chains * sizes->predictors;
  const size_t groups = launch.shares * clb_pieces(chains, plan->group_chains);
  const bool by_cutpoint = clb_has_cutpoints(pass->data->family) && plan->private_cutpoints == 0;
  const size_t counts[CLB_GLM_BUFFERS] = {
      [CLB_GLM_SLOTS] = launch.slots * (sizes->columns + 1) * outputs,
      [CLB_GLM_CHAIN_SLOTS] = launch.shares * (1 + sizes->auxiliaries) * chains,
      [CLB_GLM_PANELS] = plan->form == CLB_FORM_SPLIT ? plan->band_rows * outputs : 0,
      [CLB_GLM_CUTPOINT_SUMS] = by_cutpoint ? groups * plan->fused_size * sizes->prepared : 0,
      [CLB_GLM_SCRATCH] =
          plan->global_scratch ? groups * plan->scratch_bytes / plan->real_bytes : 0,
      [CLB_GLM_D_ETA] = sizes->sparse_columns > 0 ? pass->data->rows * outputs : 0,
      [CLB_GLM_RESULT] = clb_glm_result_count(sizes)};
  for (size_t i = 0; i < CLB_GLM_BUFFERS; i++) {
    if (counts[i] > 0) CLB_TRY(clb_glm_reserve(pass, (clb_glm_buffer)i, counts[i], err));
  }
  return CLB_OK;
}

/* Adds the rows that `sizes` names to the slots. */
static clb_status add_band(clb_opencl_pass *pass, clb_glm_sizes sizes, clb_glm_launch launch,
                           clb_buffer *x, clb_error *err) {
  const clb_glm_plan *plan = &pass->plan;
  clb_buffer *const *buffers = pass->buffers;
  const clb_device_columns *sparse = &pass->columns;
  /* A program for one shape declares its own. */
  const clb_arg scratch =
      plan->form == CLB_FORM_PORTABLE ? clb_glm_scratch(pass) : CLB_LOCAL(plan->real_bytes);
  clb_grid grid = fused_grid(plan, launch, sizes.chains);
  CLB_TRY(CLB_LAUNCH(pass->kernels[CLB_KERNEL_GRADIENT], grid, err, CLB_GLM_SIZES(sizes),
                     CLB_BUFFER(x), CLB_BUFFER(buffers[CLB_GLM_COEFFICIENTS]),
                     CLB_BUFFER(buffers[CLB_GLM_Y]), CLB_BUFFER(buffers[CLB_GLM_EXTRA]),
                     CLB_BUFFER(buffers[CLB_GLM_WEIGHTS]), CLB_BUFFER(buffers[CLB_GLM_OFFSET]),
                     CLB_BUFFER(sparse->row_start), CLB_BUFFER(sparse->row_column),
                     CLB_BUFFER(sparse->row_value), CLB_BUFFER(buffers[CLB_GLM_D_ETA]),
                     CLB_BUFFER(buffers[CLB_GLM_PANELS]), CLB_BUFFER(buffers[CLB_GLM_SLOTS]),
                     CLB_BUFFER(buffers[CLB_GLM_CHAIN_SLOTS]),
                     CLB_BUFFER(buffers[CLB_GLM_CUTPOINT_SUMS]), scratch));
  if (plan->form != CLB_FORM_SPLIT) return CLB_OK;
  grid.groups[0] = (sizes.columns / plan->tile_rows + 1) * grid.groups[1];
  grid.groups[1] = launch.slots;
  return CLB_LAUNCH(pass->kernels[CLB_KERNEL_BACKWARD], grid, err, CLB_GLM_SIZES(sizes),
                    CLB_BUFFER(x), CLB_BUFFER(buffers[CLB_GLM_PANELS]),
                    CLB_BUFFER(buffers[CLB_GLM_SLOTS]));
}

static clb_status add_rows(clb_opencl_pass *pass, clb_glm_sizes sizes, clb_glm_launch launch,
                           clb_error *err) {
  for (size_t i = 0; i < pass->columns.part_count; i++) {
    const clb_dense_part *part = &pass->columns.parts[i];
    for (size_t row = 0; row < part->rows; row += pass->plan.band_rows) {
      sizes.first_row = (unsigned)(part->first_row + row);
      sizes.skipped_rows = (unsigned)row;
      sizes.rows = (unsigned)clb_least(pass->plan.band_rows, part->rows - row);
      CLB_TRY(add_band(pass, sizes, launch, part->x, err));
    }
  }
  return CLB_OK;
}

static clb_status sum_slots(clb_opencl_pass *pass, const clb_glm_sizes *sizes,
                            clb_glm_launch launch, clb_error *err) {
  clb_buffer *const *buffers = pass->buffers;
  const size_t per_chain =
      ((size_t)sizes->columns + 1) * sizes->predictors + 1 + sizes->auxiliaries;
  return CLB_LAUNCH(pass->kernels[CLB_KERNEL_SUM_SLOTS],
                    clb_glm_cover(pass, per_chain * sizes->chains << launch.lane_bits), err,
                    CLB_GLM_SIZES(*sizes), CLB_BUFFER(buffers[CLB_GLM_SLOTS]),
                    CLB_VALUE(uint32_t, launch.slots), CLB_BUFFER(buffers[CLB_GLM_CHAIN_SLOTS]),
                    CLB_VALUE(uint32_t, launch.shares), CLB_VALUE(uint32_t, launch.lane_bits),
                    CLB_BUFFER(buffers[CLB_GLM_RESULT]));
}

static clb_status sum_segments(clb_opencl_pass *pass, const clb_glm_sizes *sizes,
                               clb_buffer *resident, clb_error *err) {
  const clb_device_columns *sparse = &pass->columns;
  clb_glm_buffer from = CLB_GLM_D_ETA;
  size_t summed =
      sparse->level_count > 0 ? (size_t)pass->data->sparse.start[sizes->sparse_columns] : 0;
  for (size_t level = 0; level < sparse->level_count; level++) {
    const clb_segments *segments = &sparse->levels[level];
    const size_t items = segments->count * sizes->chains * sizes->predictors;
    const bool is_last = level + 1 == sparse->level_count;
    const size_t lane_bits =
        clb_segment_lane_bits(pass->data, &pass->plan, segments->count, summed);
    clb_glm_buffer to = CLB_GLM_RESULT;
    if (!is_last) {
      to = level % 2 == 0 ? CLB_GLM_EVEN_SEGMENTS : CLB_GLM_ODD_SEGMENTS;
      CLB_TRY(clb_glm_reserve(pass, to, items, err));
    }
    CLB_TRY(CLB_LAUNCH(
        pass->kernels[CLB_KERNEL_SUM_SEGMENTS], clb_glm_cover(pass, items << lane_bits), err,
        CLB_GLM_SIZES(*sizes), CLB_VALUE(uint32_t, segments->count), CLB_VALUE(uint32_t, lane_bits),
        CLB_BUFFER(segments->start), CLB_BUFFER(level == 0 ? sparse->column_row : NULL),
        CLB_BUFFER(level == 0 ? sparse->column_value : NULL), CLB_BUFFER(pass->buffers[from]),
        CLB_VALUE(uint32_t, is_last), CLB_BUFFER(pass->buffers[to]), CLB_BUFFER(resident)));
    from = to;
    summed = segments->count;
  }
  return CLB_OK;
}

static clb_status take_resident(clb_opencl_pass *pass, const clb_glm_sizes *sizes,
                                clb_buffer *resident, clb_error *err) {
  if (sizes->host_columns == sizes->sparse_columns) return CLB_OK;
  clb_grid grid = clb_glm_cover(pass, sizes->sparse_columns - sizes->host_columns);
  grid.groups[1] = (size_t)sizes->chains * sizes->predictors;
  return CLB_LAUNCH(pass->kernels[CLB_KERNEL_TAKE_RESIDENT], grid, err, CLB_GLM_SIZES(*sizes),
                    CLB_BUFFER(resident), CLB_BUFFER(pass->buffers[CLB_GLM_COEFFICIENTS]));
}

/* The sums over the rows, without the parts that glm/family.h adds. */
static clb_status queue_sums(clb_opencl_pass *pass, const clb_glm_sizes *sizes,
                             const double *parameters, clb_buffer *resident, clb_error *err) {
  if (pass->data->rows == 0) return CLB_OK;
  const clb_glm_launch launch = clb_glm_launch_for(pass->data, &pass->plan);
  CLB_TRY(reserve_for_sums(pass, sizes, launch, err));
  CLB_TRY(clb_glm_send(pass, sizes, parameters, err));
  CLB_TRY(take_resident(pass, sizes, resident, err));
  CLB_TRY(add_rows(pass, *sizes, launch, err));
  CLB_TRY(sum_segments(pass, sizes, resident, err));
  return sum_slots(pass, sizes, launch, err);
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
static clb_status finish_chains(clb_opencl_pass *pass, const clb_glm_sizes *sizes,
                                const double *parameters, double *value, double *gradient,
                                clb_error *err) {
  const size_t chains = sizes->chains, size = clb_parameter_count(pass->data);
  const size_t per_output = clb_coefficient_count(pass->data);
  const size_t on_host = (size_t)1 + sizes->columns + sizes->host_columns;
  for (size_t chain = 0; chain < chains; chain++) {
    pass->finite[chain] = true;
    for (size_t a = 0; a < sizes->predictors; a++) {
      pass->finite[chain] &= all_finite(parameters + chain * size + a * per_output, on_host);
    }
  }
  if (pass->data->rows > 0) {
    CLB_TRY(clb_glm_receive(pass, sizes, value, gradient, err));
  } else {
    memset(value, 0, chains * sizeof *value);
    memset(gradient, 0, chains * size * sizeof *gradient);
  }
  clb_glm_data auxiliaries = *pass->data;
  auxiliaries.predictors = 0;
  for (size_t chain = 0; chain < chains; chain++) {
    const size_t first = (chain + 1) * size - sizes->auxiliaries;
    clb_family_finish(&auxiliaries, &pass->constants, parameters + first, value + chain,
                      gradient + first);
    if (!pass->finite[chain]) value[chain] = (double)NAN;
  }
  return CLB_OK;
}

/* For as many of `count` chains as one launch takes. */
static clb_glm_sizes launch_sizes(const clb_opencl_pass *pass, size_t count) {
  return clb_glm_sizes_for(pass, clb_least(pass->plan.chains, count), NULL);
}

clb_status clb_glm_gradient(clb_pass *base, size_t count, const double *parameters, double *value,
                            double *gradient, clb_error *err) {
  clb_opencl_pass *pass = (clb_opencl_pass *)base;
  const size_t size = clb_parameter_count(pass->data);
  for (size_t first = 0; first < count; first += pass->plan.chains) {
    const clb_glm_sizes sizes = launch_sizes(pass, count - first);
    CLB_TRY(queue_sums(pass, &sizes, parameters + first * size, NULL, err));
    CLB_TRY(finish_chains(pass, &sizes, parameters + first * size, value + first,
                          gradient + first * size, err));
  }
  return CLB_OK;
}

/* When the chains need several launches, only the first runs apart from the host. */
clb_status clb_glm_begin_gradient(clb_pass *base, size_t count, const double *parameters,
                                  clb_error *err) {
  clb_opencl_pass *pass = (clb_opencl_pass *)base;
  if (count == 0) return CLB_OK;
  const clb_glm_sizes sizes = launch_sizes(pass, count);
  CLB_TRY(queue_sums(pass, &sizes, parameters, NULL, err));
  return clb_device_flush(pass->placement.device, err);
}

clb_status clb_glm_finish_gradient(clb_pass *base, size_t count, const double *parameters,
                                   double *value, double *gradient, clb_error *err) {
  clb_opencl_pass *pass = (clb_opencl_pass *)base;
  if (count == 0) return CLB_OK;
  const clb_glm_sizes sizes = launch_sizes(pass, count);
  const size_t begun = sizes.chains, skipped = begun * clb_parameter_count(pass->data);
  CLB_TRY(finish_chains(pass, &sizes, parameters, value, gradient, err));
  return clb_glm_gradient(base, count - begun, parameters + skipped, value + begun,
                          gradient + skipped, err);
}

clb_status clb_glm_begin_resident(clb_pass *pass, size_t count, const double *parameters,
                                  size_t first_resident, clb_buffer *resident, clb_error *err) {
  if (count == 0) return CLB_OK;
  clb_glm_sizes sizes = launch_sizes((clb_opencl_pass *)pass, count);
  sizes.host_columns = (unsigned)first_resident;
  return queue_sums((clb_opencl_pass *)pass, &sizes, parameters, resident, err);
}

clb_status clb_glm_finish_resident(clb_pass *pass, size_t count, const double *parameters,
                                   size_t first_resident, double *value, double *gradient,
                                   clb_error *err) {
  if (count == 0) return CLB_OK;
  clb_glm_sizes sizes = launch_sizes((clb_opencl_pass *)pass, count);
  sizes.host_columns = (unsigned)first_resident;
  return finish_chains((clb_opencl_pass *)pass, &sizes, parameters, value, gradient, err);
}
