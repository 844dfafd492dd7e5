#include "glm/opencl/plan.h"

#include <string.h>

#include "glm/family.h"

enum {
  PORTABLE_TILE_BYTES = 32 << 10,
  MOST_PORTABLE_OUTPUTS = 16,
  FORMULA_PRODUCTS = 64,      /* multiply-adds that take about as long as a family's formula */
  CUTPOINT_BYTES = 256 << 20, /* for all work-items' sums by cutpoint */
  SLOT_BYTES = 256 << 20,     /* beyond this, fewer work-groups share the rows */
  BAND_BYTES = 1 << 30        /* for the split form's derivatives */
};

static void plan_portable(const clb_glm_data *data, const clb_device_info *info, size_t local_bytes,
                          clb_glm_plan *plan) {
  const size_t columns = data->dense_columns, items = plan->group_size;
  const size_t fitting = local_bytes / (CLB_BLOCK_ROWS * plan->real_bytes);
  const size_t most_outputs = clb_least(MOST_PORTABLE_OUTPUTS, fitting);
  plan->group_chains =
      clb_even_run(plan->chains, clb_least(most_outputs / data->predictors, items));
  const size_t outputs = plan->group_chains * data->predictors;
  const size_t runs = clb_pieces(outputs, CLB_OUTPUT_RUN);
  plan->stride = plan->is_cpu ? outputs : outputs | 1U; /* odd, to spread over the banks */
  plan->global_scratch = fitting < plan->stride;
  plan->private_predictors = data->family->support != CLB_SUPPORT_CLASSES;

  const size_t block_bytes = (columns + 1) * CLB_BLOCK_ROWS * plan->real_bytes;
  const size_t wanted = clb_power_below(clb_clamp(PORTABLE_TILE_BYTES / block_bytes, 2, 32));
  const size_t capacity = plan->global_scratch ? 4 : fitting / plan->stride;
  const size_t blocks = clb_least(clb_tuned_count(info->tuning.tile_blocks, wanted), capacity);
  plan->tile_rows = blocks * CLB_BLOCK_ROWS;
  plan->slice_size = plan->tile_rows * plan->stride;

  /* A processor's work-items run in turn, so slices would only add work there. */
  const size_t forward_tasks = plan->tile_rows / plan->span_rows * runs;
  const size_t slices = plan->is_cpu ? 1 : clb_least(items / forward_tasks, columns / 4);
  plan->column_slices = plan->global_scratch ? 1 : clb_clamp(slices, 1, capacity / blocks);
  plan->slice_columns = clb_pieces(columns, plan->column_slices);
  const size_t row_slices = plan->is_cpu ? 1 : items / ((columns / 2 + 1) * runs);
  plan->row_slices = clb_least(clb_power_below(row_slices), 32);

  /* At the end the scratch takes each work-item's sums of the value and by the dpars. */
  const size_t values = plan->column_slices * plan->slice_size, dpars = data->family->dpar_count;
  plan->scratch_bytes =
      plan->real_bytes * (plan->global_scratch ? values + (2 + dpars) * items
                                               : clb_most(values, clb_most(1 + dpars, 2) * items));
}

static size_t span_rows(const clb_glm_plan *plan, const clb_device_info *info) {
  /* Its check for uninitialised values crashes on vectors that are shuffled. */
  if (strcmp(info->platform_name, "Oclgrind") == 0) return 1;
  return plan->is_cpu ? CLB_PANEL_ROWS : 16 / plan->real_bytes;
}

/* Longer segments save launches, but one far longer than the others would finish last. */
static size_t segment_length(const clb_glm_data *data, const clb_glm_plan *plan) {
  const size_t columns = data->sparse.columns;
  if (plan->is_cpu || columns == 0) return CLB_USUAL_SEGMENT;
  return clb_power_below(
      clb_clamp(clb_sparse_entries(&data->sparse) / columns, CLB_USUAL_SEGMENT, 1024));
}

/* The rows in each part of X but the last, when a buffer may hold `buffer_bytes`. */
static size_t part_rows(const clb_glm_data *data, size_t buffer_bytes) {
  const size_t block_bytes = clb_most(data->dense_columns, 1) * CLB_BLOCK_ROWS * sizeof(double);
  const size_t blocks = clb_most(clb_pieces(data->rows, CLB_BLOCK_ROWS), 1);
  const size_t parts = clb_pieces(blocks, clb_most(buffer_bytes / block_bytes, 1));
  return clb_pieces(blocks, parts) * CLB_BLOCK_ROWS;
}

static size_t band_rows(const clb_glm_data *data, const clb_device_info *info,
                        const clb_glm_plan *plan, size_t buffer_bytes) {
  const size_t block_values = CLB_BLOCK_ROWS * plan->chains * data->predictors;
  const size_t entries = clb_sparse_entries(&data->sparse);
  const size_t products =
      2 * (data->dense_columns + clb_pieces(entries, data->rows)) + FORMULA_PRODUCTS;
  size_t blocks = clb_launch_products(info) / (block_values * products);
  if (plan->form == CLB_FORM_SPLIT) {
    const size_t bytes = clb_least(clb_least(BAND_BYTES, buffer_bytes), info->global_bytes / 32);
    blocks = clb_least(blocks, bytes / (block_values * plan->real_bytes));
  }
  return CLB_BLOCK_ROWS * clb_even_run(plan->part_rows / CLB_BLOCK_ROWS, clb_most(blocks, 1));
}

clb_glm_plan clb_glm_plan_make(const clb_glm_data *data, const clb_device_info *info,
                               clb_plan_request request) {
  const size_t buffer_bytes =
      clb_tuned_count(info->tuning.buffer_bytes, (size_t)info->max_buffer_bytes);
  /* Drivers keep a little local memory for themselves. */
  const size_t local_bytes =
      clb_least(clb_tuned_count(info->tuning.local_bytes, info->local_bytes), 48 << 10);
  const size_t usable_bytes = local_bytes - local_bytes / 32;
  clb_glm_plan plan = {.is_cpu = clb_tuned(info->tuning.cpu, info->is_cpu) != 0,
                       .single = request.single,
                       .rereads_chain = !info->is_gpu,
                       .real_bytes = clb_real_bytes(request.single),
                       .chains = clb_most(request.batch, 1),
                       .own_chains = 1,
                       .sparse_run = 4};
  plan.span_rows = span_rows(&plan, info);
  plan.segment_length =
      clb_most(clb_tuned(info->tuning.segment_length, segment_length(data, &plan)), 2);
  plan.part_rows = part_rows(data, clb_least(buffer_bytes, UINT32_MAX));
  if (data->sparse.columns > 0) {
    const size_t longest = clb_most(data->rows, clb_parameter_count(data));
    plan.chains =
        clb_even_run(plan.chains, buffer_bytes / (longest * data->predictors * plan.real_bytes));
  }

  const size_t most =
      clb_least(request.group_limit, clb_least(info->max_group_size, local_bytes / 32));
  plan.group_size =
      clb_power_below(clb_least(clb_tuned(info->tuning.group_size, plan.is_cpu ? 16 : 256), most));
  plan.fused_size = plan.group_size;
  size_t groups_per_unit =
      request.allow_shaped ? clb_glm_plan_shaped(data, info, usable_bytes, &plan) : 0;
  if (groups_per_unit == 0) {
    groups_per_unit = plan.is_cpu ? 2 : 512 / plan.group_size;
    plan_portable(data, info, plan.is_cpu ? usable_bytes : usable_bytes / 2, &plan);
  }
  plan.groups = clb_tuned_count(info->tuning.groups, info->compute_units * groups_per_unit);
  if (clb_has_cutpoints(data->family)) {
    const size_t group_bytes = plan.fused_size * clb_prepared_count(data) * plan.real_bytes;
    plan.groups = clb_clamp(clb_least(CUTPOINT_BYTES, buffer_bytes) / group_bytes, 1, plan.groups);
  }
  plan.band_rows = band_rows(data, info, &plan, buffer_bytes);
  return plan;
}

clb_glm_launch clb_glm_launch_for(const clb_glm_data *data, const clb_glm_plan *plan) {
  const size_t slot = (data->dense_columns + 1) * plan->chains * data->predictors;
  const size_t affordable = SLOT_BYTES / (plan->row_slices * slot * plan->real_bytes);
  const size_t filling = plan->groups / clb_pieces(plan->chains, plan->group_chains);
  const size_t rows = clb_least(plan->band_rows, data->rows);
  const size_t useful = clb_pieces(rows, clb_clamp(plan->tile_rows, CLB_BLOCK_ROWS, 64));
  clb_glm_launch launch = {.shares = clb_most(clb_least(filling, useful), 1)};
  if (plan->form == CLB_FORM_SPLIT) {
    const size_t tiles = data->dense_columns / plan->tile_rows + 1;
    launch.slots = clb_clamp(clb_least(filling / tiles, affordable), 1, launch.shares);
  } else {
    launch.shares = clb_clamp(affordable, 1, launch.shares);
    launch.slots = launch.shares * plan->row_slices;
  }
  /* Several work-items share an element's slots until there are enough to fill the device. */
  const size_t most_lanes = plan->is_cpu ? 1 : clb_least(plan->group_size, launch.slots / 4);
  const size_t items = 2 * plan->groups * plan->group_size;
  for (size_t lanes = 1; 2 * lanes <= most_lanes && slot * lanes < items; lanes *= 2) {
    launch.lane_bits++;
  }
  return launch;
}

/* Lanes shorten the wait for a long segment, and with few outputs they make neighbours read
 * neighbouring entries. A lane should have a few entries of its own. */
size_t clb_segment_lane_bits(const clb_glm_data *data, const clb_glm_plan *plan, size_t segments,
                             size_t entries) {
  if (plan->is_cpu) return 0;
  const size_t outputs = plan->chains * data->predictors,
               items = 4 * plan->groups * plan->group_size;
  const size_t wanted = clb_most(32 / outputs, items / clb_most(segments * outputs, 1));
  const size_t most = clb_least(32, plan->group_size);
  const size_t lanes = clb_least(clb_least(wanted, most), entries / clb_most(4 * segments, 1));
  size_t bits = 0;
  while ((size_t)2 << bits <= lanes) bits++;
  return bits;
}
