/* Plans the forms of the fused kernel that are built for one shape of data. What bounds them is a
 * work-item's registers: those that spill cost more than anything else here. */
#include "core/family.h"
#include "opencl/glm_plan.h"

enum {
  FEWEST_VALUES = 1 << 20, /* in X and the predictors; with fewer, a build never pays */
  WARP = 32,
  UNIT_REGISTERS = 65536,    /* in a compute unit of any recent NVIDIA card */
  UNIT_WARPS = 16,           /* more leave each too few registers for a tile */
  FAMILY_REGISTERS = 48,     /* of a work-item, beside those of the products */
  SPILLED_REGISTERS = 16,    /* cost less than a second read of X */
  MOST_OUTPUT_BLOCKS = 5,    /* of 8 outputs, in a warp's registers */
  MOST_SUM_BLOCKS = 6,       /* of 16 columns by 8 outputs, likewise */
  FEWEST_WIDE_COLUMNS = 768, /* fewer fit in a tile that is held */
  MOST_TENSOR_PREDICTORS = 64,
  MOST_PRIVATE_PREDICTORS = 24,
  MOST_PRIVATE_CUTPOINTS = 13
};

/* A warp's registers come from its quarter of a compute unit. */
static size_t registers_for(size_t warps) {
  return clb_least(UNIT_REGISTERS / 4 / WARP / clb_most(clb_pieces(warps, 4), 1) / 8 * 8, 255);
}

/* The most work-groups on a unit, up to `most`, that leave each work-item `registers`. */
static size_t groups_with(size_t registers, size_t warps, size_t most) {
  while (most > 1 && registers > registers_for(most * warps)) most--;
  return clb_tuned_count("groups_per_unit", most);
}

/* Each planner returns its work-groups on a unit, or 0 if its form does not suit. */

static size_t plan_narrow(const clb_glm_data *data, clb_glm_plan *plan) {
  /* The coefficients, the sums, and two spans of X. */
  const size_t doubles = 2 * (data->dense_columns + 1) * data->predictors + 4 * data->dense_columns;
  const size_t registers = 2 * doubles + FAMILY_REGISTERS;
  const bool fits =
      registers <= registers_for(UNIT_WARPS) + SPILLED_REGISTERS && data->predictors <= 4;
  if (clb_tuning("narrow", fits) == 0) return 0;
  plan->form = CLB_FORM_NARROW;
  plan->group_chains =
      clb_even_run(plan->chains, clb_least(clb_tuning("group_chains", WARP), plan->fused_size));
  plan->tile_blocks = plan->column_slices = plan->stride = 1;
  plan->row_slices = clb_pieces(plan->fused_size / plan->group_chains, WARP);
  const size_t warps = clb_pieces(plan->fused_size, WARP);
  return groups_with(registers, warps, clb_pieces((size_t)2 * UNIT_WARPS, warps));
}

static size_t plan_wide(const clb_glm_data *data, size_t local_bytes, clb_glm_plan *plan) {
  const size_t chains = clb_even_run(plan->chains, clb_tuning("group_chains", plan->chains));
  const size_t outputs = chains * data->predictors,
               columns = data->dense_columns / plan->fused_size + 1;
  const size_t rows = clb_tuning("step_rows", outputs <= 2 ? 8 : 4) < 8 ? 4 : 8;
  const size_t values = rows * outputs * (plan->fused_size + CLB_STEP_PARTS + 1);
  const size_t registers = 2 * columns * (rows + 2 * outputs) + FAMILY_REGISTERS;
  if (outputs > 4 || plan->fused_size < 32 || values * sizeof(double) > local_bytes) return 0;
  const bool suits = data->dense_columns >= FEWEST_WIDE_COLUMNS && plan->tensor.capability > 0 &&
                     registers <= registers_for(8);
  if (clb_tuning("wide", suits) == 0) return 0;
  plan->form = CLB_FORM_WIDE;
  plan->tensor.fetches_x = clb_tuning("fetch_x", 1) != 0;
  plan->group_chains = chains;
  plan->step_rows = rows;
  plan->tile_blocks = plan->column_slices = plan->row_slices = 1;
  plan->stride = clb_pieces(values, CLB_BLOCK_ROWS);
  return groups_with(registers, clb_pieces(plan->fused_size, WARP), 2);
}

static size_t column_blocks(const clb_glm_data *data) {
  return clb_pieces(data->dense_columns + 1, 16);
}

/* Gives each warp a patch of the tile. */
static size_t plan_held(const clb_glm_data *data, size_t room, clb_glm_plan *plan) {
  clb_tensor_shape *tensor = &plan->tensor;
  const size_t blocks = column_blocks(data);
  const size_t most_warps = clb_tuned_count("warps", blocks > 8 && blocks <= 32 ? UNIT_WARPS : 8);
  tensor->column_blocks = clb_most(clb_pieces(blocks, most_warps), 1);
  plan->column_slices = clb_most(clb_pieces(blocks, tensor->column_blocks), 1);
  if (plan->column_slices > room) return 0;
  plan->row_slices = clb_most(clb_least(most_warps, room) / plan->column_slices, 1);
  const size_t warps = plan->column_slices * plan->row_slices;
  const size_t patch_blocks = data->dense_columns < 8 ? 4 : 2 / tensor->column_blocks;
  tensor->forward_blocks = clb_clamp(clb_tuning("forward_blocks", patch_blocks), 1, room / warps);
  plan->tile_blocks = plan->row_slices * tensor->forward_blocks;
  plan->fused_size = warps * WARP;

  /* For 8 columns, a block of X takes 4 doubles, and so do a block's coefficients and sums. */
  const size_t eighths =
      clb_least(2 * tensor->column_blocks, clb_pieces(data->dense_columns + 1, 8));
  const size_t registers =
      8 * eighths * (tensor->forward_blocks + tensor->output_blocks) + FAMILY_REGISTERS;
  const bool fits = registers <= registers_for(warps) + SPILLED_REGISTERS &&
                    (tensor->output_blocks <= 2 || plan->column_slices == 1);
  if (clb_tuning("held", fits) == 0) return 0;
  plan->form = CLB_FORM_HELD;
  tensor->fetches_x = true;
  return groups_with(registers, warps, UNIT_WARPS / warps);
}

/* X' d: gives each warp a run of columns, or a slice of the rows when columns are few. */
static void plan_streamed_backward(const clb_glm_data *data, size_t warps, clb_glm_plan *plan) {
  clb_tensor_shape *tensor = &plan->tensor;
  const size_t blocks = column_blocks(data), share = clb_pieces(blocks, warps);
  const size_t most = clb_most(MOST_SUM_BLOCKS / clb_most(tensor->output_blocks, 1), 1);
  tensor->keeps_sums = clb_tuning("keeps_sums", share <= most) != 0;
  tensor->column_blocks =
      tensor->keeps_sums ? share : clb_tuned_count("column_blocks", clb_least(most, 2));
  plan->row_slices = clb_power_below(warps / clb_most(blocks, 1));
  tensor->backward_blocks = clb_least(tensor->column_blocks, clb_tuned_count("backward_blocks", 2));
  tensor->backward_panels = clb_least(4, 2 * plan->tile_blocks);
}

/* X b: gives each warp some blocks of rows, or a slice of the columns when the tile is short. */
static void plan_streamed_forward(const clb_glm_data *data, size_t warps, size_t room,
                                  clb_glm_plan *plan) {
  clb_tensor_shape *tensor = &plan->tensor;
  tensor->forward_blocks = clb_tuned_count("forward_blocks", plan->tile_blocks > warps ? 2 : 1);
  const size_t bundles = clb_most(clb_pieces(plan->tile_blocks, tensor->forward_blocks), 1);
  plan->column_slices = clb_clamp(warps / bundles, 1, room / plan->tile_blocks);
  const size_t steps = clb_pieces(clb_pieces(data->dense_columns + 1, 4), plan->column_slices);
  plan->slice_columns = 4 * steps;
  const size_t step_doubles = 2 * tensor->forward_blocks + tensor->output_blocks;
  tensor->forward_steps = clb_even_run(steps, clb_tuning("forward_steps", 24 / step_doubles));
}

/* Many outputs need the registers of few warps; few outputs need the loads of many. */
static size_t plan_streamed(const clb_glm_data *data, size_t room, clb_glm_plan *plan) {
  const size_t output_blocks = plan->tensor.output_blocks;
  const size_t usual_warps = output_blocks < 3 ? UNIT_WARPS : output_blocks == 3 ? 8 : 4;
  const size_t warps = clb_power_below(clb_least(clb_tuning("warps", usual_warps), 32));
  plan->form = CLB_FORM_STREAMED;
  plan->fused_size = warps * WARP;
  /* A short tile is still in the L2 cache for X' d, but a long one moves its sums less often. */
  const size_t tile_blocks = clb_tuning("tile_blocks", output_blocks == 1 ? 1 : 16);
  plan->tile_blocks = clb_power_below(clb_least(tile_blocks, room));
  plan_streamed_backward(data, warps, plan);
  plan_streamed_forward(data, warps, room, plan);
  return groups_with(FAMILY_REGISTERS + 24 * output_blocks, warps, UNIT_WARPS / warps);
}

static size_t plan_tensor(const clb_glm_data *data, const clb_device_info *info, size_t local_bytes,
                          clb_glm_plan *plan) {
  /* Other NVIDIA cards accept the instruction but run it no faster than plain arithmetic. */
  const unsigned capability = info->nvidia_capability;
  if (capability != 80 && capability != 90 && capability != 100) return 0;
  if (data->predictors > MOST_TENSOR_PREDICTORS || plan->group_size < 256) return 0;
  const size_t most_outputs = data->predictors <= 2 ? 16 : 8 * MOST_OUTPUT_BLOCKS;
  const size_t most_chains = clb_tuning("group_chains", most_outputs / data->predictors);
  plan->group_chains = clb_even_run(plan->chains, clb_least(most_chains, WARP));
  const size_t outputs = plan->group_chains * data->predictors;
  plan->tensor.output_blocks = clb_pieces(outputs, 8);
  /* These strides spread the products' reads, or many classes' own, over the banks. */
  plan->stride = outputs <= 4 ? outputs : (outputs + 1) / 4 * 4 + 2;
  if (data->predictors > 4) plan->stride = outputs | 1U;
  const size_t room = clb_scratch_blocks(plan, local_bytes);
  if (room == 0) return 0;
  const size_t groups = plan_held(data, room, plan);
  return groups > 0 ? groups : plan_streamed(data, room, plan);
}

size_t clb_glm_plan_shaped(const clb_glm_data *data, const clb_device_info *info,
                           size_t local_bytes, clb_glm_plan *plan) {
  const size_t values = data->rows * (data->dense_columns + 8 * data->predictors);
  if (plan->is_cpu || clb_tuning("shaped", 1) < (values < FEWEST_VALUES ? 2U : 1U)) return 0;
  clb_glm_plan shaped = *plan;
  shaped.tensor.capability = clb_tuning("capability", info->nvidia_capability);
  size_t groups = plan_narrow(data, &shaped);
  if (groups == 0) groups = plan_wide(data, local_bytes, &shaped);
  if (groups == 0) groups = plan_tensor(data, info, local_bytes, &shaped);
  if (groups == 0) return 0;
  shaped.private_predictors = data->predictors <= MOST_PRIVATE_PREDICTORS;
  if (data->family->aux == CLB_AUX_CUTPOINTS &&
      clb_prepared_count(data) <= MOST_PRIVATE_CUTPOINTS) {
    shaped.private_cutpoints = clb_prepared_count(data);
  }
  if (info->nvidia_capability > 0)
    shaped.registers = registers_for(groups * clb_pieces(shaped.fused_size, WARP));
  *plan = shaped;
  return groups;
}
