/* Values per row and the information, at one parameter vector. */
#include <string.h>

#include "base/monitor.h"
#include "glm/opencl/pass.h"
#include "opencl/runtime.h"

/* Multiply-adds in one launch of the Gram kernel: a fraction of a second on a slow card. */
static const double gram_launch_work = 1e10;

static size_t padded_rows(size_t rows) { return clb_pieces(rows, CLB_BLOCK_ROWS) * CLB_BLOCK_ROWS; }

/* Many pairs of predictors may take several calls at one vector, so the predictors are kept. */
static clb_status predict(clb_opencl_pass *pass, const double *parameters, clb_error *err) {
  const clb_glm_data *data = pass->data;
  const size_t bytes = clb_parameter_count(data) * sizeof *parameters;
  const clb_glm_sizes one_chain = clb_glm_sizes_for(pass, 1, NULL);
  CLB_TRY(clb_glm_send(pass, &one_chain, parameters, err));
  if (pass->has_eta && memcmp(pass->eta_parameters, parameters, bytes) == 0) return CLB_OK;
  pass->has_eta = false;
  CLB_TRY(clb_glm_reserve(pass, CLB_GLM_ETA, data->rows * data->predictors, err));
  for (size_t i = 0; i < pass->columns.part_count; i++) {
    const clb_dense_part *part = &pass->columns.parts[i];
    const clb_glm_sizes sizes = clb_glm_sizes_for(pass, 1, part);
    clb_grid grid = clb_glm_cover(pass, part->rows);
    grid.groups[1] = data->predictors;
    CLB_TRY(CLB_LAUNCH(
        pass->kernels[CLB_KERNEL_PREDICT], grid, err, CLB_GLM_SIZES(sizes), CLB_BUFFER(part->x),
        CLB_BUFFER(pass->buffers[CLB_GLM_COEFFICIENTS]), CLB_BUFFER(pass->buffers[CLB_GLM_OFFSET]),
        CLB_BUFFER(pass->columns.row_start), CLB_BUFFER(pass->columns.row_column),
        CLB_BUFFER(pass->columns.row_value), CLB_BUFFER(pass->buffers[CLB_GLM_ETA])));
  }
  memcpy(pass->eta_parameters, parameters, bytes);
  pass->has_eta = true;
  return CLB_OK;
}

typedef struct {
  bool d_eta, d_y, information; /* at most one of the last two, which share CLB_GLM_ROW_VALUES */
  size_t a, b;
} wanted_terms;

static clb_status evaluate_rows(clb_opencl_pass *pass, wanted_terms wanted, clb_error *err) {
  const clb_glm_data *data = pass->data;
  const clb_glm_plan *plan = &pass->plan;
  clb_buffer *const *buffers = pass->buffers;
  const size_t rows = padded_rows(data->rows);
  const bool d_eta = wanted.d_eta || plan->global_scratch;
  if (d_eta) CLB_TRY(clb_glm_reserve(pass, CLB_GLM_D_ETA, data->rows * data->predictors, err));
  CLB_TRY(clb_glm_reserve(pass, CLB_GLM_ROW_VALUES, rows, err));
  const size_t fitting = plan->scratch_bytes / (data->predictors * plan->real_bytes);
  const size_t group_rows = clb_least(plan->group_size, fitting);
  const clb_glm_sizes sizes = clb_glm_sizes_for(pass, 1, NULL);
  return CLB_LAUNCH(
      pass->kernels[CLB_KERNEL_ROW_TERMS], clb_line(clb_pieces(rows, group_rows), plan->group_size),
      err, CLB_GLM_SIZES(sizes), CLB_VALUE(uint32_t, group_rows),
      CLB_BUFFER(buffers[CLB_GLM_COEFFICIENTS]), CLB_BUFFER(buffers[CLB_GLM_Y]),
      CLB_BUFFER(buffers[CLB_GLM_EXTRA]), CLB_BUFFER(buffers[CLB_GLM_WEIGHTS]),
      CLB_BUFFER(buffers[CLB_GLM_ETA]), CLB_VALUE(uint32_t, wanted.a),
      CLB_VALUE(uint32_t, wanted.b), CLB_BUFFER(d_eta ? buffers[CLB_GLM_D_ETA] : NULL),
      CLB_BUFFER(wanted.d_y ? buffers[CLB_GLM_ROW_VALUES] : NULL),
      CLB_BUFFER(wanted.information ? buffers[CLB_GLM_ROW_VALUES] : NULL), clb_glm_scratch(pass));
}

static clb_status fetch(clb_opencl_pass *pass, clb_glm_buffer which, size_t count, double *out,
                        clb_error *err) {
  if (out == NULL) return CLB_OK;
  return clb_read_reals(pass->placement, pass->buffers[which], 0, count, out, err);
}

clb_status clb_glm_rows(clb_pass *base, const double *parameters, const clb_row_values *out,
                        clb_error *err) {
  clb_opencl_pass *pass = (clb_opencl_pass *)base;
  const size_t rows = pass->data->rows, values = rows * pass->data->predictors;
  if (rows == 0) return CLB_OK;
  CLB_TRY(predict(pass, parameters, err));
  const wanted_terms wanted = {.d_eta = out->d_eta != NULL, .d_y = out->d_y != NULL};
  if (wanted.d_eta || wanted.d_y) CLB_TRY(evaluate_rows(pass, wanted, err));
  CLB_TRY(fetch(pass, CLB_GLM_ETA, values, out->eta, err));
  CLB_TRY(fetch(pass, CLB_GLM_D_ETA, values, out->d_eta, err));
  return fetch(pass, CLB_GLM_ROW_VALUES, rows, out->d_y, err);
}

/* If `paced`, each launch waits for the last, so that Ctrl-C leaves little in the queue. */
static clb_status add_part_to_gram(clb_opencl_pass *pass, const clb_dense_part *part,
                                   size_t columns, clb_grid grid, size_t launch_rows, bool paced,
                                   clb_error *err) {
  clb_glm_sizes sizes = clb_glm_sizes_for(pass, 1, part);
  sizes.columns = (unsigned)columns;
  const size_t rows = padded_rows(part->rows);
  for (size_t first = 0; first < rows; first += launch_rows) {
    if (paced && first > 0) {
      CLB_TRY(clb_device_finish(pass->placement.device, err));
      CLB_TRY(clb_poll(err));
    }
    CLB_TRY(CLB_LAUNCH(pass->kernels[CLB_KERNEL_GRAM], grid, err, CLB_GLM_SIZES(sizes),
                       CLB_BUFFER(part->x), CLB_BUFFER(pass->buffers[CLB_GLM_ROW_VALUES]),
                       CLB_VALUE(uint32_t, first),
                       CLB_VALUE(uint32_t, clb_least(first + launch_rows, rows)),
                       CLB_BUFFER(pass->buffers[CLB_GLM_GRAM_SLOTS])));
  }
  return CLB_OK;
}

typedef struct {
  size_t side, lanes, square_items, slot, slices;
} gram_shape;

static gram_shape shape_gram(const clb_glm_data *data, size_t columns, const clb_glm_plan *plan) {
  const size_t side = clb_pieces(columns + 1, CLB_GRAM_SIDE);
  const size_t lanes = CLB_PANEL_ROWS / plan->span_rows, squares = side * (side + 1) / 2;
  const size_t square_items = lanes * CLB_GRAM_ITEMS * CLB_GRAM_ITEMS;
  const size_t filling = clb_pieces(4 * plan->groups * plan->group_size, squares * square_items);
  return (gram_shape){side, lanes, square_items, squares * CLB_GRAM_SIDE * CLB_GRAM_SIDE,
                      clb_least(filling, clb_pieces(data->rows, 256))};
}

size_t clb_gram_slot_count(const clb_glm_data *data, const clb_glm_plan *plan) {
  const gram_shape shape = shape_gram(data, data->dense_columns, plan);
  return shape.slices * shape.lanes * shape.slot;
}

/* Of all dense columns; or of none, which gives the sum of W. */
static clb_status form_gram(clb_opencl_pass *pass, size_t columns, bool paced, clb_error *err) {
  const clb_glm_plan *plan = &pass->plan;
  const size_t order = columns + 1;
  const gram_shape shape = shape_gram(pass->data, columns, plan);
  /* A processor's work-items run in turn, so the rows of a launch must stay in its cache. */
  const double work = plan->is_cpu ? gram_launch_work / 100 : gram_launch_work;
  const size_t launch_rows = padded_rows(clb_most((size_t)(work / (double)shape.slot), 256));

  clb_grid grid = clb_glm_cover(pass, shape.side * shape.side * shape.square_items);
  grid.groups[1] = shape.slices;
  CLB_TRY(clb_glm_reserve(pass, CLB_GLM_GRAM_SLOTS, shape.slices * shape.lanes * shape.slot, err));
  CLB_TRY(clb_glm_reserve(pass, CLB_GLM_GRAM, order * order, err));
  for (size_t i = 0; i < pass->columns.part_count; i++) {
    CLB_TRY(
        add_part_to_gram(pass, &pass->columns.parts[i], columns, grid, launch_rows, paced, err));
  }
  return CLB_LAUNCH(pass->kernels[CLB_KERNEL_SUM_GRAM], clb_glm_cover(pass, order * order), err,
                    CLB_VALUE(uint32_t, order - 1), CLB_BUFFER(pass->buffers[CLB_GLM_GRAM_SLOTS]),
                    CLB_VALUE(uint32_t, shape.slices * shape.lanes),
                    CLB_BUFFER(pass->buffers[CLB_GLM_GRAM]));
}

static clb_status queue_pair(clb_opencl_pass *pass, const clb_information *pair, bool paced,
                             clb_error *err) {
  wanted_terms wanted = {.information = true};
  clb_pair_at(pair->first, &wanted.a, &wanted.b);
  CLB_TRY(evaluate_rows(pass, wanted, err));
  return pair->grams == NULL ? CLB_OK : form_gram(pass, pass->data->dense_columns, paced, err);
}

static clb_status inform_dpars(clb_opencl_pass *pass, const double *parameters, double *out,
                               clb_error *err) {
  const clb_family *family = pass->data->family;
  memset(out, 0, clb_dpar_pairs(pass->data) * sizeof *out);
  for (size_t a = 0; a < family->dpar_count && (family->traits & CLB_INFORMS_BY_ROW); a++) {
    for (size_t b = 0; b <= a; b++) {
      CLB_TRY(
          evaluate_rows(pass, (wanted_terms){.information = true, .a = a + 1, .b = b + 1}, err));
      CLB_TRY(form_gram(pass, 0, true, err));
      CLB_TRY(fetch(pass, CLB_GLM_GRAM, 1, out + clb_pair_index(a, b), err));
    }
  }
  clb_family_add_information(pass->data, &pass->constants, parameters, out);
  return CLB_OK;
}

/* Only the first pair is queued, since the pairs share their buffers. */
clb_status clb_glm_begin_information(clb_pass *base, const double *parameters,
                                     const clb_information *out, clb_error *err) {
  clb_opencl_pass *pass = (clb_opencl_pass *)base;
  CLB_TRY(predict(pass, parameters, err));
  CLB_TRY(queue_pair(pass, out, false, err));
  return clb_device_flush(pass->placement.device, err);
}

clb_status clb_glm_finish_information(clb_pass *base, const double *parameters,
                                      const clb_information *out, clb_error *err) {
  clb_opencl_pass *pass = (clb_opencl_pass *)base;
  const size_t order = pass->data->dense_columns + 1;
  for (size_t k = 0; k < out->count; k++) {
    const clb_information pair = clb_information_pair(pass->data, out, k);
    if (k > 0) CLB_TRY(clb_poll(err));
    if (k > 0) CLB_TRY(queue_pair(pass, &pair, true, err));
    CLB_TRY(fetch(pass, CLB_GLM_GRAM, order * order, pair.grams, err));
    CLB_TRY(fetch(pass, CLB_GLM_ROW_VALUES, pass->data->rows, pair.row_weights, err));
  }
  return out->dpars == NULL ? CLB_OK : inform_dpars(pass, parameters, out->dpars, err);
}

clb_status clb_glm_information(clb_pass *base, const double *parameters, const clb_information *out,
                               clb_error *err) {
  clb_opencl_pass *pass = (clb_opencl_pass *)base;
  if (pass->data->rows == 0) {
    clb_information_clear(pass->data, out);
    return CLB_OK;
  }
  CLB_TRY(predict(pass, parameters, err));
  CLB_TRY(queue_pair(pass, out, true, err));
  return clb_glm_finish_information(base, parameters, out, err);
}
