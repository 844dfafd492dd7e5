/* Decides whether the effects stay on the device, and describes them to it. */
#include "glm/opencl/resident.h"
#include "model/regression/group_level/resident.h"

/* In effects that the host transforms in the same time: the device's launches and waits in an
 * evaluation, and those for each stage of the factor. */
enum { FIXED_COST = 6000, STAGE_COST = 800 };
/* The columns' products with each other are summed for every proposal of the hyperparameters. */
enum { MOST_COLUMNS = 48 };
/* Each such product is a work-group on a launch's second axis, which NVIDIA's driver limits. */
enum { MOST_GROUPS = 65535 };

typedef struct {
  clb_resident_effects *resident;
  clb_effect_constants constants;
  clb_arena scratch;
} planning;

static size_t highest_rank(const clb_effects *effects) {
  size_t rank = 0;
  for (size_t b = 0; b < effects->block_count; b++) rank = clb_most(rank, effects->blocks[b].rank);
  return rank;
}

/* All blocks as one matrix. */
static clb_status join_patterns(planning *plan, size_t *stages, clb_error *err) {
  const clb_effects *effects = plan->resident->effects;
  const size_t n = effects->layout->group_level;
  uint32_t *start = CLB_TAKE(&plan->scratch, uint32_t, n + 1);
  uint32_t *row = CLB_TAKE(&plan->scratch, uint32_t, effects->lower_count);
  uint32_t *block_of = CLB_TAKE(&plan->scratch, uint32_t, n);
  uint32_t *height = CLB_TAKE(&plan->scratch, uint32_t, n);
  if (plan->scratch.failed) return clb_no_memory(err, "the group effects");
  for (size_t b = 0; b < effects->block_count; b++) {
    const clb_block *block = &effects->blocks[b];
    for (size_t e = 0; e < block->pattern.columns; e++) {
      start[block->first_effect + e] = (uint32_t)(block->first_lower + block->pattern.start[e]);
      block_of[block->first_effect + e] = (uint32_t)b;
    }
    for (size_t k = 0; k < clb_sparse_entries(&block->pattern); k++) {
      row[block->first_lower - n + k] =
          (uint32_t)block->first_effect + (uint32_t)block->pattern.index[k];
    }
  }
  start[n] = (uint32_t)(n + effects->lower_count);
  plan->constants.shape = (clb_factor_shape){n, start, row};
  plan->constants.block_of = block_of;
  *stages = clb_schedule_heights(&plan->constants.shape, height);
  return CLB_OK;
}

/* Leaves as much again for the sampler's directions and the pass's work. */
static bool has_capacity(const planning *plan) {
  const clb_effect_space *space = &plan->resident->space;
  const double n = (double)space->size, lower = (double)plan->resident->effects->lower_count;
  const double terms = (double)clb_schedule_terms(&plan->constants.shape, CLB_FACTORISE);
  const double columns = (double)space->chains * n * (double)plan->resident->columns;
  const double values = (double)space->chains * (n + lower);
  const double bytes = 8 * (2 * (columns + values) + 10 * n * (double)(space->chains + 1)) +
                       20 * (terms + 2 * lower);
  return terms < UINT32_MAX / 2 && 2 * bytes < (double)clb_device_capacity(space->device) &&
         8 * (columns + values) + 12 * terms <
             (double)clb_device_describe(space->device)->max_buffer_bytes;
}

/* Where a chain's table has a group block's covariance: they follow the weight, in order. */
static size_t table_offset(const clb_glm_layout *layout, size_t group) {
  size_t squares = 0;
  for (size_t g = 0; g < group; g++) {
    squares += layout->groups[g].covariance.size * layout->groups[g].covariance.size;
  }
  return 1 + 2 * squares;
}

static void describe_piece(const planning *plan, const clb_piece *piece, clb_effect_place *places,
                           double *wide_priors, double *means) {
  const clb_glm_layout *layout = plan->resident->layout;
  const size_t predictors = layout->data->predictors, n = layout->group_level;
  for (size_t k = 0; k < piece->columns * predictors; k++) {
    const size_t e = piece->first_effect + k, a = k % predictors;
    const size_t column = piece->first_column + k / predictors;
    places[e].index = (uint32_t)((column - layout->narrow) * predictors + a);
    if (piece->term != NULL) {
      places[e].size = (uint32_t)piece->term->covariance.size;
      places[e].position = (uint32_t)(k / predictors % piece->term->covariance.size);
      places[e].covariance =
          (uint32_t)table_offset(layout, (size_t)(piece->term - layout->groups) + a);
      continue;
    }
    const clb_prior *prior =
        &layout->priors[clb_prior_number(layout, a, 1 + layout->data->dense_columns + column)];
    clb_copy(4, (const double[]){prior->kind, prior->location, prior->scale, prior->df},
             wide_priors + 4 * e);
    if (plan->resident->means > 0) {
      means[a * n + e] = layout->model->column_mean[layout->data->dense_columns + column];
    }
  }
}

static clb_status describe(planning *plan, clb_error *err) {
  clb_resident_effects *resident = plan->resident;
  const clb_glm_layout *layout = resident->layout;
  const clb_effects *effects = resident->effects;
  const size_t n = layout->group_level;
  clb_effect_place *places = CLB_TAKE(&plan->scratch, clb_effect_place, n + 1);
  double *point = CLB_TAKE(&plan->scratch, double, n);
  double *wide_priors = CLB_TAKE(&plan->scratch, double, clb_glm_is_wide(layout) ? 4 * n : 0);
  double *columns = CLB_TAKE(&plan->scratch, double, (n * resident->columns));
  if (plan->scratch.failed) return clb_no_memory(err, "the group effects");
  double *means = columns + n * resident->rank;
  for (size_t e = 0; e <= n; e++) places[e].lower = plan->constants.shape.start[e];
  for (size_t p = 0; p < effects->piece_count; p++) {
    describe_piece(plan, &effects->pieces[p], places, wide_priors, means);
  }
  for (size_t e = 0; e < n; e++) point[e] = effects->laplace->point.parameters[effects->indices[e]];
  for (size_t b = 0; b < effects->block_count; b++) {
    const clb_block *block = &effects->blocks[b];
    for (size_t k = 0; k < block->rank; k++) {
      clb_copy(block->pattern.columns, block->coupling + k * block->pattern.columns,
               columns + k * n + block->first_effect);
    }
  }
  clb_copy(n, effects->force, means + n * resident->means);
  for (size_t a = 0; a < resident->means; a++) {
    resident->expansion_shifts[a] = clb_dot(n, means + a * n, point);
  }
  plan->constants.places = places;
  plan->constants.information = effects->information;
  plan->constants.wide_precision = effects->wide_precision;
  plan->constants.expansion_point = point;
  plan->constants.wide_priors = clb_glm_is_wide(layout) ? wide_priors : NULL;
  plan->constants.columns = columns;
  return CLB_OK;
}

static clb_status create(planning *plan, clb_error *err) {
  clb_resident_effects *resident = plan->resident;
  const clb_glm_layout *layout = resident->layout;
  clb_arena *arena = resident->space.arena;
  const size_t chains = resident->space.chains, blocks = resident->space.blocks;
  const size_t columns = resident->columns, predictors = layout->data->predictors;
  size_t *block_start = CLB_TAKE(arena, size_t, blocks + 1);
  resident->expansion_shifts = CLB_TAKE(arena, double, predictors);
  resident->tables = CLB_TAKE(arena, double, (chains * plan->constants.table_size));
  resident->grams = CLB_TAKE(arena, double, (chains * blocks * columns * columns));
  resident->mean_multiples = CLB_TAKE(arena, double, (chains * blocks * columns));
  resident->multiples = CLB_TAKE(arena, double, (chains * blocks * columns));
  resident->weights = CLB_TAKE(arena, double, (chains * blocks));
  resident->products = CLB_TAKE(arena, double, (chains * columns));
  resident->shifts = CLB_TAKE(arena, double, (chains * predictors));
  resident->pulls = CLB_TAKE(arena, double, (chains * predictors));
  resident->fetched = CLB_TAKE(arena, double, (chains * layout->group_level));
  if (arena->failed) return clb_no_memory(err, "the group effects");
  for (size_t b = 0; b < blocks; b++) block_start[b] = resident->effects->blocks[b].first_effect;
  block_start[blocks] = layout->group_level;
  resident->space.block_start = block_start;
  CLB_TRY(describe(plan, err));
  clb_resident_effects_bind(resident);
  CLB_TRY(clb_effect_space_open(&resident->space, err));
  CLB_TRY(clb_effect_factor_open(&resident->factor, &resident->space, &plan->constants, err));
  return clb_effect_chains_open(&resident->space, &resident->table.chains, err);
}

/* The choice changes a seed's draws, so it rests on no timing. */
static bool pays(const clb_effects *effects, const clb_device *device, size_t stages) {
  const clb_device_info *info = clb_device_describe(device);
  const bool is_large = effects->work > FIXED_COST + STAGE_COST * stages;
  return clb_tuned(info->tuning.resident, info->is_gpu && is_large) > 0;
}

clb_status clb_resident_effects_open(clb_resident_effects *resident, const clb_glm_workspace *host,
                                     clb_target *target, clb_error *err) {
  const clb_glm_layout *layout = host->layout;
  const clb_effects *effects = host->reparameterisation->effects;
  const clb_pass *pass = host->likelihood->pass;
  const size_t chains = host->likelihood->chains, predictors = layout->data->predictors;
  const size_t means = clb_glm_is_wide(layout) && layout->centred ? predictors : 0;
  const size_t rank = highest_rank(effects), columns = rank + means + 1;
  if (pass == NULL || pass->resident_device == NULL || chains > pass->resident_batch ||
      layout->shrunk > 0 || layout->group_level + effects->lower_count > INT32_MAX ||
      columns > MOST_COLUMNS || chains * columns * columns > MOST_GROUPS ||
      !pays(effects, pass->resident_device, 0)) {
    return CLB_OK;
  }
  *resident = (clb_resident_effects){.layout = layout,
                                     .effects = effects,
                                     .host = host,
                                     .rank = rank,
                                     .means = means,
                                     .columns = columns};
  resident->space = (clb_effect_space){.device = pass->resident_device,
                                       .arena = host->likelihood->arena,
                                       .size = layout->group_level,
                                       .chains = chains,
                                       .blocks = effects->block_count,
                                       .threads = host->likelihood->placement.threads};
  planning plan = {.resident = resident,
                   .constants = {.predictors = predictors,
                                 .table_size = table_offset(layout, layout->group_count),
                                 .column_count = columns}};
  size_t stages = 0;
  clb_status status = join_patterns(&plan, &stages, err);
  const bool fits =
      status == CLB_OK && pays(effects, pass->resident_device, stages) && has_capacity(&plan);
  if (fits) status = create(&plan, err);
  clb_arena_release(&plan.scratch);
  if (!fits || status != CLB_OK) return status;
  target->resident = &resident->table;
  return clb_effect_try(&resident->space, target, err);
}
