#include "opencl/glm_plan.h"

#include <stdlib.h>
#include <string.h>

#include "core/family.h"
#include "opencl/glm_dense.h"

enum {
  PORTABLE_TILE_BYTES = 32 << 10,
  MOST_PORTABLE_OUTPUTS = 16,
  CUTPOINT_BYTES = 256 << 20 /* for all work-items' sums by cutpoint */
};

size_t clb_tuning(const char *name, size_t usual) {
  const size_t length = strlen(name);
  for (const char *at = getenv("CLBAYES_TUNING"); at != NULL; at = strchr(at, ',')) {
    if (*at == ',') at++;
    if (strncmp(at, name, length) == 0 && at[length] == '=') {
      return (size_t)strtoull(at + length + 1, NULL, 10);
    }
  }
  return usual;
}

static size_t block_bytes(const clb_glm_data *data) {
  return (data->dense_columns + 1) * CLB_BLOCK_ROWS * sizeof(double);
}

static void plan_portable(const clb_glm_data *data, size_t local_bytes, clb_glm_plan *plan) {
  const size_t columns = data->dense_columns, items = plan->group_size;
  const size_t fitting = local_bytes / (CLB_BLOCK_ROWS * sizeof(double));
  const size_t most_outputs = clb_least(MOST_PORTABLE_OUTPUTS, fitting);
  plan->group_chains =
      clb_even_run(plan->chains, clb_least(most_outputs / data->predictors, items));
  const size_t outputs = plan->group_chains * data->predictors;
  const size_t runs = clb_pieces(outputs, CLB_OUTPUT_RUN);
  plan->stride = plan->is_cpu ? outputs : outputs | 1U; /* odd, to spread over the banks */
  plan->global_scratch = clb_scratch_blocks(plan, local_bytes) == 0;
  const size_t room = plan->global_scratch ? 4 : clb_scratch_blocks(plan, local_bytes);
  const size_t wanted = clb_clamp(PORTABLE_TILE_BYTES / block_bytes(data), 2, 32);
  plan->tile_blocks = clb_least(clb_tuned_count("tile_blocks", clb_power_below(wanted)), room);

  /* A processor's work-items run in turn, so slices would only add work there. */
  const size_t forward_tasks = plan->tile_blocks * CLB_BLOCK_ROWS / plan->span_rows * runs;
  const size_t slices = plan->is_cpu ? 1 : clb_least(items / forward_tasks, columns / 4);
  plan->column_slices = clb_clamp(clb_tuning("column_slices", slices), 1, room / plan->tile_blocks);
  plan->slice_columns = clb_pieces(columns, plan->column_slices);
  const size_t row_slices = plan->is_cpu ? 1 : items / ((columns / 2 + 1) * runs);
  plan->row_slices = clb_tuned_count("row_slices", clb_least(clb_power_below(row_slices), 32));
}

clb_glm_plan clb_glm_plan_make(const clb_glm_data *data, size_t batch, const clb_device_info *info,
                               size_t group_limit, bool allow_shaped) {
  const size_t buffer_bytes = clb_tuned_count("buffer_bytes", (size_t)info->max_buffer_bytes);
  /* Drivers keep a little local memory for themselves. */
  const size_t local_bytes = clb_least(clb_tuned_count("local_bytes", info->local_bytes), 48 << 10);
  const size_t usable_bytes = local_bytes - local_bytes / 32;
  clb_glm_plan plan = {.is_cpu = clb_tuning("cpu", info->is_cpu) != 0,
                       .chains = clb_most(batch, 1)};
  plan.span_rows = plan.is_cpu ? CLB_PANEL_ROWS : 2;
  /* Its check for uninitialised values crashes on vectors that are shuffled. */
  if (strcmp(info->platform_name, "Oclgrind") == 0) plan.span_rows = 1;
  plan.segment_length = clb_most(clb_tuning("segment_length", 64), 2);
  /* A launch over at most 4 GB stays far below a display's watchdog. */
  plan.part_rows = clb_dense_part_rows(data, clb_least(buffer_bytes, UINT32_MAX));
  if (data->sparse.columns > 0) {
    const size_t longest = clb_most(data->rows, clb_parameter_count(data));
    plan.chains =
        clb_even_run(plan.chains, buffer_bytes / (longest * data->predictors * sizeof(double)));
  }

  const size_t most = clb_least(group_limit, clb_least(info->max_group_size, local_bytes / 16));
  plan.group_size =
      clb_power_below(clb_least(clb_tuning("group_size", plan.is_cpu ? 16 : 256), most));
  plan.fused_size = plan.group_size;
  size_t groups_per_unit = allow_shaped ? clb_glm_plan_shaped(data, info, usable_bytes, &plan) : 0;
  if (groups_per_unit == 0) {
    groups_per_unit = clb_tuned_count("groups_per_unit", plan.is_cpu ? 2 : 512 / plan.group_size);
    plan_portable(data, plan.is_cpu ? usable_bytes : usable_bytes / 2, &plan);
  }
  plan.groups = clb_tuned_count("groups", info->compute_units * groups_per_unit);
  if (data->family->aux == CLB_AUX_CUTPOINTS) {
    const size_t group_bytes = plan.fused_size * clb_prepared_count(data) * sizeof(double);
    plan.groups = clb_clamp(clb_least(CUTPOINT_BYTES, buffer_bytes) / group_bytes, 1, plan.groups);
  }
  const size_t doubles = plan.column_slices * plan.tile_blocks * CLB_BLOCK_ROWS * plan.stride;
  plan.scratch_bytes = sizeof(double) * (plan.global_scratch ? doubles + plan.fused_size
                                                             : clb_most(doubles, plan.fused_size));
  return plan;
}
