#include "glm/opencl/columns.h"

#include <math.h>

#include "glm/family.h"
#include "glm/opencl/plan.h"

enum { STEPS = 256, SEGMENT_BUFFERS = 2 };

double clb_design_bytes(const clb_glm_data *data, size_t rows, size_t entries, bool single) {
  const size_t size = clb_real_bytes(single);
  const double padded = (double)(clb_pieces(rows, CLB_BLOCK_ROWS) * CLB_BLOCK_ROWS);
  const double dense = padded * (double)(data->dense_columns * size);
  if (data->sparse.columns == 0) return dense;
  /* Entries are held by rows and by columns, and a byte each covers their segments' starts. */
  const size_t per_entry = 2 * (sizeof(int) + (data->sparse.value != NULL ? size : 0)) + 1;
  return dense + (double)entries * (double)per_entry +
         (double)((rows + 4 * data->sparse.columns + 8) * sizeof(int));
}

/* Bounds on the buffers of gradient.c and rows.c that do not hold a value per row. */
static double workspace_reals(const clb_glm_data *data, const clb_glm_plan *plan, size_t entries) {
  const size_t order = data->dense_columns + 1, outputs = plan->chains * data->predictors;
  const size_t across = clb_pieces(plan->chains, plan->group_chains);
  const clb_glm_launch launch = clb_glm_launch_for(data, plan);
  const size_t down = launch.shares;
  double total = (double)launch.slots * (double)order * (double)outputs +
                 (double)(down * (1 + data->auxiliaries) * plan->chains);
  if (plan->form == CLB_FORM_SPLIT) total += (double)plan->band_rows * (double)outputs;
  total += (double)outputs * (double)(clb_prepared_count(data) + 2 * (size_t)CLB_PANEL_ROWS);
  total +=
      2 * (double)plan->chains * (double)(clb_parameter_count(data) + clb_prepared_count(data));
  if (clb_has_cutpoints(data->family) && plan->private_cutpoints == 0) {
    total += (double)(down * across * plan->fused_size * clb_prepared_count(data));
  }
  if (plan->global_scratch)
    total += (double)(down * across * clb_pieces(plan->scratch_bytes, plan->real_bytes));
  if (data->sparse.columns > 0) {
    const size_t segments =
        entries / clb_least(plan->segment_length, CLB_USUAL_SEGMENT) + data->sparse.columns;
    total += SEGMENT_BUFFERS * (double)segments * (double)outputs;
  }
  return total + (double)clb_gram_slot_count(data, plan) + (double)order * (double)order;
}

static bool has_capacity(const clb_glm_data *whole, size_t first, size_t rows, size_t batch,
                         clb_placement placement) {
  const clb_device_info *info = clb_device_describe(placement.device);
  clb_glm_data data = *whole;
  data.rows = rows;
  const size_t entries = clb_range_entries(&whole->sparse, first, rows);
  const size_t derivatives = data.predictors * (data.sparse.columns > 0 ? batch : 1);
  /* The response, the information's weights, and whichever of three other columns there are. A pass
   * about a reference has its expansion offsets in place of the weights and the linear predictors.
   */
  const size_t columns =
      2U + clb_family_has_extras(&data) + (data.weights != NULL) + (data.offset != NULL);
  /* A plan for one shape gives way to the portable one if it does not build. */
  double workspace = 0;
  for (int shaped = 0; shaped < 2; shaped++) {
    const clb_plan_request request = {batch, placement.single, shaped, info->max_group_size};
    const clb_glm_plan plan = clb_glm_plan_make(&data, info, request);
    workspace = fmax(workspace, workspace_reals(&data, &plan, entries));
  }
  const double padded = (double)(rows + CLB_BLOCK_ROWS);
  const double reals = workspace + padded * (double)(columns + data.predictors + derivatives);
  const double longest =
      fmax(padded * (double)(data.predictors + placement.single), (double)entries);
  const double size = (double)clb_real_bytes(placement.single);
  const double design = clb_design_bytes(&data, rows, entries, placement.single);
  return size * longest <= (double)info->max_buffer_bytes &&
         size * reals + design <= (double)clb_device_capacity(placement.device);
}

size_t clb_row_capacity(const clb_glm_data *data, size_t first, size_t count, size_t batch,
                        clb_placement placement) {
  if (count == 0 || has_capacity(data, first, count, batch, placement)) return count;
  const size_t step = clb_pieces(data->rows, (size_t)STEPS * CLB_BLOCK_ROWS) * CLB_BLOCK_ROWS;
  size_t fitting = 0, too_many = clb_pieces(count, step);
  while (too_many - fitting > 1) {
    const size_t middle = (fitting + too_many) / 2;
    if (has_capacity(data, first, middle * step, batch, placement)) {
      fitting = middle;
    } else {
      too_many = middle;
    }
  }
  return fitting * step;
}
