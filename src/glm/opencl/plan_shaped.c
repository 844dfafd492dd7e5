/* Plans the forms of the fused kernel that are built for one shape of data. What bounds them is a
 * work-item's registers, counted here in words of 32 bits: those that spill cost more than anything
 * else. */
#include "glm/family.h"
#include "glm/opencl/plan.h"

enum {
  FEWEST_VALUES = 1 << 20, /* in X and the predictors; with fewer, a build never pays */
  WARP = 32,
  UNIT_REGISTERS =
      65536,       /* in a compute unit of any recent NVIDIA card; others have about as many */
  UNIT_WARPS = 16, /* more leave each too few registers for a tile */
  FAMILY_REGISTERS = 48,  /* of a work-item, beside those of the products */
  SPILLED_REGISTERS = 16, /* cost less than a second read of X */
  MOST_SPARSE_RUN = 10,
  MOST_PREDICTORS = 64,
  MOST_PRIVATE_PREDICTORS = 24,
  MOST_PRIVATE_CUTPOINTS = 13
};

/* What a form's planner is given. It fills `plan` and returns the work-groups on a compute unit, or
 * returns 0 if its form does not suit. */
typedef struct {
  const clb_glm_data *data;
  const clb_overrides *tuning;
  size_t capacity; /* values in local memory */
  size_t words;    /* in a value */
  size_t scratch;  /* values that the form needs there, which the planner sets */
  clb_glm_plan plan;
} draft;

/* A warp's registers come from its quarter of a compute unit. */
static size_t registers_for(size_t warps) {
  return clb_least(UNIT_REGISTERS / 4 / WARP / clb_most(clb_pieces(warps, 4), 1) / 8 * 8, 255);
}

/* The most work-groups on a unit, up to `most_warps`, that leave each work-item `registers`. */
static size_t groups_with(const clb_glm_plan *plan, size_t registers, size_t most_warps) {
  const size_t warps = clb_most(clb_pieces(plan->fused_size, WARP), 1);
  size_t groups = clb_most(most_warps / warps, 1);
  while (groups > 1 && registers > registers_for(groups * warps)) groups--;
  return groups;
}

static size_t share_chains(draft *d, size_t most_outputs) {
  const size_t most = clb_tuned(d->tuning->group_chains, most_outputs / d->data->predictors);
  d->plan.group_chains = clb_even_run(d->plan.chains, clb_least(most, d->plan.fused_size));
  return d->plan.group_chains * d->data->predictors;
}

/* Each run of chains reads X, where the split form reads it twice and moves the derivatives. */
static bool reads_too_often(const draft *d) {
  const size_t runs = clb_pieces(d->plan.chains, d->plan.group_chains);
  const size_t columns = d->data->dense_columns, outputs = d->plan.chains * d->data->predictors;
  return runs * columns > 2 * (columns + outputs);
}

static size_t plan_narrow(draft *d) {
  clb_glm_plan *plan = &d->plan;
  const size_t columns = d->data->dense_columns, predictors = d->data->predictors;
  /* The coefficients and the sums of a chain, and two spans of X. */
  const size_t per_chain = d->words * 2 * (columns + 1) * predictors;
  const size_t span = d->words * plan->span_rows * columns, others = 2 * span + FAMILY_REGISTERS;
  const size_t most = registers_for(UNIT_WARPS) + SPILLED_REGISTERS;
  d->scratch = (columns + 1) * (plan->fused_size + 1);
  if (d->scratch > d->capacity) return 0;
  if (clb_tuned(d->tuning->narrow, per_chain + others <= most && predictors <= 4) == 0) return 0;
  plan->form = CLB_FORM_NARROW;
  (void)share_chains(d, WARP * predictors);
  /* A second chain shares the loads, and gives work while the first waits. */
  const bool pairs = plan->group_chains % 2 == 0 && 2 * per_chain + others <= most;
  plan->own_chains = pairs ? 2 : 1;
  if (clb_has_cutpoints(d->data->family) && plan->private_cutpoints == 0) {
    plan->own_chains = 1;
  }
  plan->group_chains = clb_pieces(plan->group_chains, plan->own_chains) * plan->own_chains;
  plan->shape.own_outputs = plan->own_chains * predictors;
  const size_t lanes = plan->fused_size * plan->own_chains / plan->group_chains;
  plan->tile_rows = lanes * plan->span_rows;
  plan->row_slices = clb_pieces(lanes, (size_t)2 * WARP);

  /* A span that is loaded ahead and then spilled makes the work-item wait for it all the same. With
   * one chain, memory is the limit, and requests to the cache only hinder it. */
  const size_t registers = plan->own_chains * per_chain + others;
  const size_t for_auxiliaries =
      d->words *
      (clb_has_cutpoints(d->data->family) ? 3 + plan->private_cutpoints : 3 * d->data->auxiliaries);
  const bool crowded = registers + plan->own_chains * for_auxiliaries > most || predictors > 1;
  const bool fetches = plan->shape.capability >= 90 && crowded && plan->group_chains > 1 &&
                       (d->data->family->traits & CLB_QUADRATIC) == 0;
  plan->shape.fetched_tiles = fetches ? 3 : 0;
  plan->shape.loads_ahead = !fetches && d->data->sparse.columns == 0;
  return groups_with(plan, clb_least(registers, 255) - SPILLED_REGISTERS, (size_t)2 * UNIT_WARPS);
}

/* Lays out the scratch of a form that takes tiles, and says whether it fits. */
static bool lay_out_tile(draft *d, size_t padding) {
  clb_glm_plan *plan = &d->plan;
  clb_form_shape *shape = &plan->shape;
  const size_t values = plan->tile_rows * plan->stride, slices = plan->column_slices;
  plan->slice_size = values + padding;
  shape->spare_slice = (slices + 1) * plan->slice_size <= d->capacity;
  d->scratch = (slices + shape->spare_slice) * plan->slice_size;
  /* Where few work-items have rows, all help to add up the slices first. */
  const size_t helpers = clb_clamp(plan->fused_size / values, 1, 16);
  const bool long_sums = slices * d->data->predictors > 24 && slices >= 4 * helpers &&
                         2 * plan->tile_rows * plan->group_chains <= plan->fused_size;
  shape->summed_slices = long_sums ? helpers : slices;
  shape->fetched_tiles = shape->capability >= 90;
  return d->scratch <= d->capacity;
}

/* Tries `lanes` work-items side by side in a panel, each with `rows` rows and `registers`. */
static bool slice_columns(draft *d, size_t lanes, size_t rows, size_t registers) {
  clb_glm_plan *plan = &d->plan;
  clb_form_shape *shape = &plan->shape;
  const size_t columns = d->data->dense_columns + 1, runs = plan->stride / shape->own_outputs;
  const size_t per_column = d->words * (rows + 2 * shape->own_outputs);
  const size_t most_columns = clb_least((registers - FAMILY_REGISTERS) / per_column, 16);
  const size_t fewest_slices = clb_pieces(columns, most_columns);
  const size_t most_slices = plan->fused_size / (lanes * runs);
  if (most_columns == 0 || fewest_slices > most_slices) return false;
  size_t panels = lanes * rows < CLB_PANEL_ROWS ? 1 : clb_power_below(most_slices / fewest_slices);
  shape->own_columns = clb_pieces(columns, most_slices / panels);
  shape->own_spans = rows / plan->span_rows;
  plan->column_slices = clb_pieces(columns, shape->own_columns);
  for (; panels > 0; panels /= 2) {
    plan->tile_rows = panels * lanes * rows;
    if (!lay_out_tile(d, 1)) continue;
    /* At the end the scratch takes one output's sums. */
    const size_t sums = runs * panels * lanes * plan->column_slices * shape->own_columns;
    d->scratch = clb_most(d->scratch, sums);
    if (d->scratch <= d->capacity) return true;
  }
  return false;
}

static size_t slice_outputs(draft *d, size_t most_outputs) {
  clb_glm_plan *plan = &d->plan;
  const size_t outputs = share_chains(d, most_outputs);
  if (clb_tuned(d->tuning->sliced, !reads_too_often(d)) == 0) return 0;
  plan->form = CLB_FORM_SLICED;
  plan->shape.own_outputs = clb_even_run(outputs, 4);
  plan->stride = clb_pieces(outputs, plan->shape.own_outputs) * plan->shape.own_outputs;
  /* Whole panels load best, but each lane of one repeats the coefficients and sums. */
  const size_t span = 4 / d->words;
  const size_t ways[][2] = {{CLB_PANEL_ROWS / span, span}, {2, 4}, {1, 8}, {1, 4}};
  const size_t budgets[] = {registers_for(UNIT_WARPS) + 8, registers_for(8)};
  for (size_t b = 0; b < (plan->shape.capability > 0 ? 2U : 1U); b++) {
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++) {
      if (!slice_columns(d, ways[i][0], ways[i][1], budgets[b])) continue;
      return groups_with(plan, budgets[b] - 8, UNIT_WARPS);
    }
  }
  return 0;
}

static size_t plan_sliced(draft *d) {
  size_t groups = 0;
  for (size_t outputs = 32; outputs >= 4 && groups == 0; outputs /= 2)
    groups = slice_outputs(d, outputs);
  return groups;
}

/* Gives each warp a patch of the tile. */
static size_t hold_patches(draft *d, size_t most_warps) {
  clb_glm_plan *plan = &d->plan;
  clb_form_shape *shape = &plan->shape;
  const size_t columns = d->data->dense_columns + 1, blocks = clb_pieces(columns, 16);
  const size_t capacity = d->capacity / (CLB_BLOCK_ROWS * plan->stride);
  shape->column_blocks = clb_most(clb_pieces(blocks, most_warps), 1);
  plan->column_slices = clb_most(clb_pieces(blocks, shape->column_blocks), 1);
  if (plan->column_slices > capacity) return 0;
  plan->row_slices = clb_most(clb_least(most_warps, capacity) / plan->column_slices, 1);
  const size_t warps = plan->column_slices * plan->row_slices;
  const size_t row_blocks = columns <= 8 ? 4 : 2 / shape->column_blocks;
  shape->row_blocks = clb_clamp(row_blocks, 1, capacity / warps);
  plan->tile_rows = plan->row_slices * shape->row_blocks * CLB_BLOCK_ROWS;
  const size_t multiple = clb_least(most_warps, 4); /* a compute unit has four quarters */
  plan->fused_size = clb_pieces(warps, multiple) * multiple * WARP;
  if (!lay_out_tile(d, 0)) return 0;

  /* For 8 columns, a block of X takes 4 doubles, and a block's coefficients and sums 2 each. */
  const size_t eighths = clb_least(2 * shape->column_blocks, clb_pieces(columns, 8));
  const size_t coefficients = 4 * eighths * shape->output_blocks;
  size_t registers = 8 * eighths * shape->row_blocks + coefficients + FAMILY_REGISTERS;
  const size_t most = registers_for(plan->fused_size / WARP) + SPILLED_REGISTERS;
  shape->keeps_coefficients = registers + coefficients <= most;
  if (shape->keeps_coefficients) registers += coefficients;
  if (clb_tuned(d->tuning->held, registers <= most && !reads_too_often(d)) == 0) return 0;
  return groups_with(plan, registers, UNIT_WARPS);
}

static size_t plan_held(draft *d) {
  clb_glm_plan *plan = &d->plan;
  if (!plan->shape.tensor_cores) return 0;
  plan->form = CLB_FORM_HELD;
  const size_t predictors = d->data->predictors,
               outputs = share_chains(d, predictors <= 2 ? 16 : 24);
  plan->shape.output_blocks = clb_pieces(outputs, 8);
  /* These strides spread the products' reads, or many classes' own, over the banks. */
  plan->stride = outputs <= 4 ? outputs : (outputs + 1) / 4 * 4 + 2;
  if (predictors > 4) plan->stride = outputs | 1U;
  const size_t blocks = clb_pieces(d->data->dense_columns + 1, 16);
  /* Few outputs leave the registers for many warps. With more, small work-groups wait less. */
  size_t warps = blocks > 8 && blocks <= 32 && outputs <= 8 ? UNIT_WARPS : 8;
  if (blocks <= 8 && blocks > 4 && outputs > 8 && outputs <= 16) warps = 4;
  return hold_patches(d, warps);
}

static size_t plan_split(draft *d) {
  clb_glm_plan *plan = &d->plan;
  clb_form_shape *shape = &plan->shape;
  if (plan->fused_size < WARP) return 0;
  plan->form = CLB_FORM_SPLIT;
  plan->private_predictors = true;
  const size_t most_warps = plan->fused_size / WARP, most_blocks = 5;
  const size_t outputs = share_chains(d, 8 * most_blocks * clb_least(most_warps, 2));
  const size_t blocks = clb_pieces(outputs, 8), output_warps = clb_pieces(blocks, most_blocks);
  if (output_warps > clb_least(most_warps, 2)) return 0;
  shape->output_blocks = clb_pieces(blocks, output_warps);
  shape->row_blocks = 2;
  size_t row_warps = clb_least(4, most_warps / clb_most(output_warps, 1));
  for (; row_warps > 0; row_warps /= 2) {
    plan->tile_rows = row_warps * shape->row_blocks * CLB_BLOCK_ROWS;
    const size_t stage = 8 * (plan->tile_rows + 8 * shape->output_blocks * output_warps);
    shape->stages = clb_least(d->capacity / stage, shape->tensor_cores ? 8 : 2);
    d->scratch = shape->stages * stage;
    plan->fused_size = row_warps * output_warps * WARP;
    if (shape->stages < 2 || plan->group_chains > plan->fused_size) continue;
    return groups_with(plan, registers_for(UNIT_WARPS), UNIT_WARPS);
  }
  return 0;
}

static draft first_draft(const clb_glm_data *data, const clb_device_info *info, size_t local_bytes,
                         const clb_glm_plan *plan) {
  draft d = {data, &info->tuning, local_bytes / plan->real_bytes, plan->single ? 1 : 2, 0, *plan};
  d.plan.column_slices = d.plan.row_slices = d.plan.stride = d.plan.shape.summed_slices = 1;
  d.plan.private_predictors = data->predictors <= MOST_PRIVATE_PREDICTORS;
  /* At the end the scratch takes each work-item's sums by cutpoint. */
  const size_t prepared = clb_prepared_count(data);
  if (clb_has_cutpoints(data->family) && prepared <= MOST_PRIVATE_CUTPOINTS &&
      prepared * 2 * plan->fused_size <= d.capacity) {
    d.plan.private_cutpoints = prepared;
  }
  /* Other NVIDIA cards accept the instruction but run it no faster than plain arithmetic. */
  const size_t capability = clb_tuned(info->tuning.capability, info->nvidia_capability);
  d.plan.shape.capability = capability;
  d.plan.shape.tensor_cores = (capability == 80 || capability == 90 || capability == 100) &&
                              !plan->single && plan->group_size >= 256;
  return d;
}

size_t clb_glm_plan_shaped(const clb_glm_data *data, const clb_device_info *info,
                           size_t local_bytes, clb_glm_plan *plan) {
  static size_t (*const planners[])(draft *) = {plan_narrow, plan_held, plan_sliced, plan_split};
  const size_t values = data->rows * (data->dense_columns + 8 * data->predictors);
  if (plan->is_cpu || data->predictors > MOST_PREDICTORS) return 0;
  if (clb_tuned(info->tuning.shaped, 1) < (values < FEWEST_VALUES ? 2U : 1U)) return 0;
  for (size_t i = 0; i < sizeof planners / sizeof *planners; i++) {
    draft d = first_draft(data, info, local_bytes, plan);
    const size_t groups = planners[i](&d);
    if (groups == 0) continue;
    *plan = d.plan;
    if (data->sparse.columns > 0) {
      const size_t entries = clb_sparse_entries(&data->sparse);
      const size_t per_row = clb_clamp(clb_pieces(entries, clb_most(data->rows, 1)), 1, 1000);
      plan->sparse_run = clb_even_run(per_row, MOST_SPARSE_RUN);
    }
    const size_t own_sums = clb_most(plan->private_cutpoints, 1 + data->family->dpar_count);
    const size_t chain_sums = clb_most(own_sums, 2) * plan->fused_size;
    plan->scratch_bytes = clb_most(d.scratch, chain_sums) * plan->real_bytes;
    plan->shape.tensor_cores &= plan->form >= CLB_FORM_HELD;
    if (info->nvidia_capability > 0) {
      plan->shape.registers = registers_for(groups * clb_pieces(plan->fused_size, WARP));
    }
    return groups;
  }
  return 0;
}
