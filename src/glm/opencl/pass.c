/* Opens and closes a pass, and holds what its methods share. */
#include "glm/opencl/pass.h"

#include "opencl/content_key.h"

clb_status clb_glm_reserve(clb_opencl_pass *pass, clb_glm_buffer which, size_t count,
                           clb_error *err) {
  clb_buffer **buffer = &pass->buffers[which];
  const size_t bytes = count * pass->plan.real_bytes;
  if (*buffer != NULL && clb_buffer_bytes(*buffer) >= bytes) return CLB_OK;
  clb_buffer_release(*buffer);
  *buffer = NULL;
  return clb_buffer_create(pass->placement.device, bytes, buffer, err);
}

clb_glm_sizes clb_glm_sizes_for(const clb_opencl_pass *pass, size_t chains,
                                const clb_dense_part *part) {
  const clb_glm_data *data = pass->data;
  const clb_glm_plan *plan = &pass->plan;
  return (clb_glm_sizes){.first_row = part != NULL ? (unsigned)part->first_row : 0,
                         .rows = part != NULL ? (unsigned)part->rows : 0,
                         .all_rows = (unsigned)data->rows,
                         .columns = (unsigned)data->dense_columns,
                         .sparse_columns = (unsigned)data->sparse.columns,
                         .host_columns = (unsigned)data->sparse.columns,
                         .per_row = (unsigned)pass->columns.per_row,
                         .predictors = (unsigned)data->predictors,
                         .auxiliaries = (unsigned)data->auxiliaries,
                         .prepared = (unsigned)clb_prepared_count(data),
                         .chains = (unsigned)chains,
                         .group_chains = (unsigned)plan->group_chains,
                         .tile_rows = (unsigned)plan->tile_rows,
                         .column_slices = (unsigned)plan->column_slices,
                         .slice_columns = (unsigned)plan->slice_columns,
                         .row_slices = (unsigned)plan->row_slices,
                         .stride = (unsigned)plan->stride,
                         .slice_size = (unsigned)plan->slice_size};
}

static void close_pass(clb_pass *base) {
  clb_opencl_pass *pass = (clb_opencl_pass *)base;
  for (size_t i = 0; i < CLB_GLM_KERNELS; i++) clb_kernel_release(pass->kernels[i]);
  for (size_t i = 0; i < CLB_GLM_BUFFERS; i++) clb_buffer_release(pass->buffers[i]);
  clb_columns_release(&pass->columns);
  clb_arena_release(&pass->arena);
  clb_free(pass);
}

/* The kernels count rows, columns and outputs in 32 bits, and their products in 64. */
static clb_status check_sizes(const clb_glm_data *data, size_t batch, clb_error *err) {
  if (data->rows <= INT32_MAX && data->dense_columns < 1U << 24U &&
      batch * data->predictors < 1U << 22U) {
    return CLB_OK;
  }
  return clb_fail(err, CLB_BAD_INPUT,
                  "An OpenCL device takes fewer than 2^31 rows, 2^24 dense columns and 2^22 linear "
                  "predictors over all chains. Use `device = cpu()`.");
}

/* Uploads the numbers that a family's term reads for each row. */
static clb_status place_inputs(clb_opencl_pass *pass, clb_error *err) {
  const clb_glm_data *data = pass->data;
  clb_arena arena = {0};
  const double *const inputs[] = {
      [CLB_GLM_Y] = clb_family_reads_y(data) ? data->y : NULL,
      [CLB_GLM_EXTRA] = clb_family_extras(data, pass->placement.threads, &arena),
      [CLB_GLM_WEIGHTS] = data->weights,
      [CLB_GLM_OFFSET] = data->offset};
  clb_status status = arena.failed ? clb_no_memory(err, "the rows' values") : CLB_OK;
  for (size_t k = 0; k < sizeof inputs / sizeof *inputs && status == CLB_OK; k++) {
    if (inputs[k] == NULL) continue;
    const size_t count = k == CLB_GLM_OFFSET ? clb_offset_count(data) : data->rows;
    status = clb_upload_reals(pass->placement, inputs[k], count, &pass->buffers[k], err);
  }
  clb_arena_release(&arena);
  return status;
}

static clb_status fill_pass(clb_opencl_pass *pass, clb_error *err) {
  const clb_glm_data *data = pass->data;
  const clb_placement placement = pass->placement;
  const clb_glm_plan *plan = &pass->plan;
  pass->prepared = CLB_TAKE(&pass->arena, double, (plan->chains * clb_prepared_count(data)));
  pass->finite = CLB_TAKE(&pass->arena, bool, plan->chains);
  pass->eta_parameters = CLB_TAKE(&pass->arena, double, clb_parameter_count(data));
  if (pass->arena.failed) return clb_no_memory(err, "the parameters");
  CLB_TRY(clb_dense_place(data, placement, plan->part_rows, pass->kernels[CLB_KERNEL_PACK],
                          plan->group_size, &pass->columns, err));
  CLB_TRY(clb_sparse_place(data, placement, plan->segment_length, &pass->columns, err));
  CLB_TRY(place_inputs(pass, err));
  return clb_family_constants_make(data, placement.threads, &pass->arena, &pass->constants, err);
}

clb_status clb_glm_open_planned(const clb_glm_data *data, clb_placement placement,
                                const clb_glm_plan *plan, clb_kernel *const *kernels,
                                clb_pass **out, clb_error *err) {
  static const clb_pass_methods methods = {clb_glm_gradient, clb_glm_information, clb_glm_rows,
                                           close_pass};
  static const clb_async_methods async = {clb_glm_begin_gradient, clb_glm_finish_gradient,
                                          clb_glm_begin_information, clb_glm_finish_information};
  clb_opencl_pass *pass = clb_allocate(1, sizeof *pass);
  if (pass == NULL) return clb_no_memory(err, "a pass over the data");
  pass->pass.methods = &methods;
  pass->pass.async = &async;
  if (!plan->single && data->rows > 0) pass->pass.resident_device = placement.device;
  pass->pass.resident_batch = plan->chains;
  pass->data = data;
  pass->placement = placement;
  pass->plan = *plan;
  for (size_t i = 0; i < CLB_GLM_KERNELS; i++) pass->kernels[i] = clb_kernel_retain(kernels[i]);
  return clb_pass_hand_over(&pass->pass, fill_pass(pass, err), out);
}

clb_status clb_opencl_pass_open(const clb_glm_data *data, size_t batch, clb_placement placement,
                                clb_pass **out, clb_error *err) {
  CLB_TRY(check_sizes(data, batch, err));
  clb_glm_plan plan;
  clb_kernel *kernels[CLB_GLM_KERNELS] = {0};
  clb_status status = clb_glm_build(data, batch, placement, &plan, kernels, err);
  if (status == CLB_OK) status = clb_glm_open_planned(data, placement, &plan, kernels, out, err);
  for (size_t i = 0; i < CLB_GLM_KERNELS; i++) clb_kernel_release(kernels[i]);
  return status;
}
