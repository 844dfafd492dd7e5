#include "opencl/glm_plan.h"

#include <stdlib.h>
#include <string.h>

#include "core/family.h"
#include "opencl/glm_dense.h"

enum {
  WARP = 32,
  UNIT_REGISTERS = 65536,         /* in a compute unit of every card with these tensor cores */
  UNIT_WARPS = 16,                /* more would leave each too few registers */
  SPILLED_REGISTERS = 16,         /* cost less than a second read of X */
  FEWEST_TENSOR_VALUES = 1 << 20, /* in X and the predictors; with fewer, a build never pays */
  FAMILY_REGISTERS = 48,          /* of a work-item, beside those of the products */
  MOST_OUTPUT_BLOCKS = 5,         /* of 8 outputs, in a warp's registers */
  MOST_SUM_BLOCKS = 6,            /* of 16 columns by 8 outputs, likewise */
  PORTABLE_TILE_BYTES = 32 << 10,
  MOST_PORTABLE_OUTPUTS = 16,
  MOST_PRIVATE_CUTPOINTS = 13,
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

static size_t tuned_count(const char *name, size_t usual) {
  return clb_most(clb_tuning(name, usual), 1);
}

static size_t clamp(size_t value, size_t low, size_t high) {
  return clb_most(low, clb_least(value, high));
}

static size_t power_below(size_t value) {
  size_t power = 1;
  while (power <= value / 2) power *= 2;
  return power;
}

/* The size of equal runs, each at most `most`, that cover `total`. */
static size_t even_run(size_t total, size_t most) {
  return total == 0 ? 1 : clb_pieces(total, clb_pieces(total, clb_most(most, 1)));
}

static size_t block_bytes(const clb_glm_data *data) {
  return (data->dense_columns + 1) * CLB_BLOCK_ROWS * sizeof(double);
}

/* The blocks of rows, over all column slices, whose predictors fit in `bytes`. */
static size_t scratch_blocks(const clb_glm_plan *plan, size_t bytes) {
  return bytes / (CLB_BLOCK_ROWS * plan->stride * sizeof(double));
}

static void plan_portable(const clb_glm_data *data, size_t local_bytes, clb_glm_plan *plan) {
  const size_t columns = data->dense_columns, items = plan->group_size;
  const size_t fitting = local_bytes / (CLB_BLOCK_ROWS * sizeof(double));
  const size_t most_outputs = clb_least(MOST_PORTABLE_OUTPUTS, fitting);
  plan->group_chains = even_run(plan->chains, clb_least(most_outputs / data->predictors, items));
  const size_t outputs = plan->group_chains * data->predictors;
  const size_t runs = clb_pieces(outputs, CLB_OUTPUT_RUN);
  plan->stride = plan->is_cpu ? outputs : outputs | 1U; /* odd, to spread over the banks */
  plan->global_scratch = scratch_blocks(plan, local_bytes) == 0;
  const size_t room = plan->global_scratch ? 4 : scratch_blocks(plan, local_bytes);
  const size_t wanted = clamp(PORTABLE_TILE_BYTES / block_bytes(data), 2, 32);
  plan->tile_blocks = clb_least(tuned_count("tile_blocks", power_below(wanted)), room);

  /* A processor's work-items run in turn, so slices would only add work there. */
  const size_t forward_tasks = plan->tile_blocks * CLB_BLOCK_ROWS / plan->span_rows * runs;
  const size_t slices = plan->is_cpu ? 1 : clb_least(items / forward_tasks, columns / 4);
  plan->column_slices = clamp(clb_tuning("column_slices", slices), 1, room / plan->tile_blocks);
  plan->slice_columns = clb_pieces(columns, plan->column_slices);
  const size_t row_slices = plan->is_cpu ? 1 : items / ((columns / 2 + 1) * runs);
  plan->row_slices = tuned_count("row_slices", clb_least(power_below(row_slices), 32));
}

/* A warp's registers come from its quarter of a compute unit. */
static size_t registers_for(size_t warps) {
  return clb_least(UNIT_REGISTERS / 4 / WARP / clb_pieces(warps, 4) / 8 * 8, 255);
}

/* The registers that a warp's patch takes, and what the family's step needs beside them. */
static size_t held_registers(const clb_glm_data *data, const clb_tensor_shape *tensor) {
  const size_t eighths =
      clb_least(2 * tensor->column_blocks, clb_pieces(data->dense_columns + 1, 8));
  const size_t patch = 4 * eighths * tensor->forward_blocks;
  return 2 * (patch + 4 * eighths * tensor->output_blocks) + FAMILY_REGISTERS;
}

/* Gives each warp a patch of the tile. Returns the work-groups on a unit, or 0 if none fits. */
static size_t plan_held(const clb_glm_data *data, size_t local_bytes, clb_glm_plan *plan) {
  clb_tensor_shape *tensor = &plan->tensor;
  const size_t blocks = clb_pieces(data->dense_columns + 1, 16);
  const size_t most_warps = tuned_count("warps", blocks > 8 && blocks <= 32 ? 16 : 8),
               room = scratch_blocks(plan, local_bytes);
  tensor->column_blocks = tuned_count("column_blocks", clb_pieces(blocks, most_warps));
  plan->column_slices = clb_pieces(blocks, tensor->column_blocks);
  if (plan->column_slices > room) return 0;
  plan->row_slices = clamp(most_warps / plan->column_slices, 1, room / plan->column_slices);
  const size_t warps = plan->column_slices * plan->row_slices;
  const size_t patch_blocks = data->dense_columns < 8 ? 4 : 2 / tensor->column_blocks;
  tensor->forward_blocks = clamp(clb_tuning("forward_blocks", patch_blocks), 1, room / warps);
  plan->tile_blocks = plan->row_slices * tensor->forward_blocks;
  plan->fused_size = warps * WARP;

  const size_t registers = held_registers(data, tensor);
  size_t groups = clb_most(UNIT_WARPS / warps, 1);
  while (groups > 1 && registers > registers_for(groups * warps)) groups--;
  const bool fits = registers <= registers_for(warps) + SPILLED_REGISTERS &&
                    (tensor->output_blocks <= 2 || plan->column_slices == 1);
  tensor->loads_early = clb_tuning("loads_early", 0);
  tensor->holds_tile = clb_tuning("holds_tile", fits);
  tensor->fetch_ahead = clb_tuning("fetch_ahead", 1 + tensor->loads_early);
  tensor->fetch_x = clb_tuning("fetch_x", !tensor->loads_early);
  return tensor->holds_tile ? tuned_count("groups_per_unit", groups) : 0;
}

/* X' d: gives each warp a run of columns, or a slice of the rows when columns are few. */
static void plan_streamed_backward(const clb_glm_data *data, clb_glm_plan *plan) {
  clb_tensor_shape *tensor = &plan->tensor;
  const size_t blocks = clb_pieces(data->dense_columns + 1, 16), warps = plan->fused_size / WARP;
  const size_t most = clb_most(MOST_SUM_BLOCKS / tensor->output_blocks, 1);
  tensor->keeps_sums = clb_tuning("keeps_sums", clb_pieces(blocks, warps) <= most);
  tensor->column_blocks = tensor->keeps_sums ? clb_pieces(blocks, warps)
                                             : tuned_count("column_blocks", clb_least(most, 2));
  plan->row_slices = power_below(warps / blocks);
  const size_t panels = tuned_count("backward_panels", tensor->column_blocks > 2 ? 2 : 4);
  tensor->backward_panels = clb_least(power_below(panels), 2 * plan->tile_blocks);
}

/* X b: gives each warp some blocks of rows, or a slice of the columns when the tile is short. */
static void plan_streamed_forward(const clb_glm_data *data, size_t room, clb_glm_plan *plan) {
  clb_tensor_shape *tensor = &plan->tensor;
  const size_t warps = plan->fused_size / WARP, most_blocks = 2;
  tensor->forward_blocks =
      tuned_count("forward_blocks", clamp(plan->tile_blocks / warps, 1, most_blocks));
  const size_t bundles = clb_pieces(plan->tile_blocks, tensor->forward_blocks);
  plan->column_slices = clamp(warps / bundles, 1, room / plan->tile_blocks);
  const size_t steps = clb_pieces(clb_pieces(data->dense_columns + 1, 4), plan->column_slices);
  plan->slice_columns = 4 * steps;
  const size_t step_doubles = 2 * tensor->forward_blocks + tensor->output_blocks;
  tensor->forward_steps = even_run(steps, clb_tuning("forward_steps", 24 / step_doubles));
}

/* Returns the work-groups on a unit. */
static size_t plan_streamed(const clb_glm_data *data, size_t local_bytes, clb_glm_plan *plan) {
  clb_tensor_shape *tensor = &plan->tensor;
  /* Many outputs need all of a warp's registers, and few need all the loads in flight. */
  const bool many = tensor->output_blocks > 3;
  const size_t warps = power_below(clamp(clb_tuning("warps", many                         ? 4
                                                             : tensor->output_blocks == 3 ? 8
                                                                                          : 16),
                                         1, 32));
  const size_t room = scratch_blocks(plan, local_bytes);
  plan->fused_size = warps * WARP;
  plan->tile_blocks = power_below(clb_least(tuned_count("tile_blocks", 16), room));
  plan_streamed_backward(data, plan);
  plan_streamed_forward(data, room, plan);
  tensor->fetch_ahead = clb_tuning("fetch_ahead", 1);
  tensor->fetch_x = clb_tuning("fetch_x", 0);
  return tuned_count("groups_per_unit", many ? 2 : UNIT_WARPS / warps);
}

static size_t plan_tensor(const clb_glm_data *data, const clb_device_info *info, size_t local_bytes,
                          clb_glm_plan *plan) {
  clb_tensor_shape *tensor = &plan->tensor;
  tensor->capability = clb_tuning("capability", info->nvidia_capability);
  const size_t most_chains =
      (size_t)8 * (data->predictors <= 2 ? 2 : MOST_OUTPUT_BLOCKS) / data->predictors;
  plan->group_chains =
      even_run(plan->chains, clamp(clb_tuning("group_chains", most_chains), 1, WARP));
  const size_t outputs = plan->group_chains * data->predictors;
  tensor->output_blocks = clb_pieces(outputs, 8);
  plan->stride = outputs <= 4 ? outputs : (outputs + 1) / 4 * 4 + 2; /* spreads over the banks */
  if (data->predictors > 4) plan->stride = outputs | 1U;
  plan->group_size = 256;
  tensor->cached_bytes = tuned_count("cached_megabytes", 24) << 20U;
  plan->private_predictors = clb_tuning("private_predictors", data->predictors <= 24);
  size_t groups = plan_held(data, local_bytes, plan);
  if (groups == 0) groups = plan_streamed(data, local_bytes, plan);
  tensor->registers = registers_for(groups * plan->fused_size / WARP);
  if (clb_prepared_count(data) <= MOST_PRIVATE_CUTPOINTS) {
    plan->private_cutpoints = clb_prepared_count(data);
  }
  return groups;
}

/* Other NVIDIA cards accept the instruction but run it no faster than plain arithmetic. */
static bool suits_tensor_cores(const clb_glm_data *data, const clb_device_info *info) {
  const unsigned capability = info->nvidia_capability;
  const size_t values = data->rows * (data->dense_columns + 8 * data->predictors);
  return (capability == 80 || capability == 90 || capability == 100) && data->predictors <= 64 &&
         clb_tuning("tensor", 1) > (values < FEWEST_TENSOR_VALUES ? 1U : 0U);
}

clb_glm_plan clb_glm_plan_make(const clb_glm_data *data, size_t batch, const clb_device_info *info,
                               size_t group_limit, bool allow_tensor) {
  const size_t buffer_bytes = tuned_count("buffer_bytes", (size_t)info->max_buffer_bytes);
  /* Drivers keep a little local memory for themselves. */
  const size_t local_bytes = clb_least(tuned_count("local_bytes", info->local_bytes), 48 << 10);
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
        even_run(plan.chains, buffer_bytes / (longest * data->predictors * sizeof(double)));
  }

  size_t groups_per_unit = 0;
  if (allow_tensor && suits_tensor_cores(data, info)) {
    groups_per_unit = plan_tensor(data, info, usable_bytes, &plan);
  } else {
    const size_t most = clb_least(group_limit, clb_least(info->max_group_size, local_bytes / 16));
    plan.group_size =
        power_below(clb_least(clb_tuning("group_size", plan.is_cpu ? 16 : 256), most));
    plan.fused_size = plan.group_size;
    groups_per_unit = tuned_count("groups_per_unit", plan.is_cpu ? 2 : 512 / plan.group_size);
    plan_portable(data, plan.is_cpu ? usable_bytes : usable_bytes / 2, &plan);
  }
  plan.groups = tuned_count("groups", info->compute_units * groups_per_unit);
  if (data->family->aux != CLB_AUX_CUTPOINTS) {
    plan.private_cutpoints = 0;
  } else {
    const size_t group_bytes = plan.fused_size * clb_prepared_count(data) * sizeof(double);
    plan.groups = clamp(clb_least(CUTPOINT_BYTES, buffer_bytes) / group_bytes, 1, plan.groups);
  }
  const size_t doubles = plan.column_slices * plan.tile_blocks * CLB_BLOCK_ROWS * plan.stride;
  plan.scratch_bytes = sizeof(double) * (plan.global_scratch ? doubles + plan.fused_size
                                                             : clb_most(doubles, plan.fused_size));
  return plan;
}
