/* Decides whether the effects stay on the device, and describes them to it. */
#include "glm/group_level/chains.h"
#include "glm/opencl/resident.h"
#include "linalg/small.h"
#include "model/regression/group_level/resident.h"

/* In effects that the host reparameterisations in the same time: the device's launches and waits in
 * an evaluation, and those for each stage of the factor. */
enum { FIXED_COST = 6000, STAGE_COST = 800 };
/* The columns' products with each other are summed for every proposal of the hyperparameters. */
enum { MOST_COLUMNS = 48 };
/* Each of those products is a work-group on a launch's second axis, which NVIDIA's driver limits.
 */
enum { MOST_GROUPS = 65535 };

typedef struct {
  clb_resident_effects *resident;
  clb_effect_constants constants;
  clb_arena scratch;
} planning;

static bool is_wide(const clb_glm *model) { return model->narrow < model->spec->sparse_fixed; }

static size_t highest_rank(const clb_effects *effects) {
  size_t rank = 0;
  for (size_t b = 0; b < effects->block_count; b++) rank = clb_most(rank, effects->blocks[b].rank);
  return rank;
}

/* All blocks as one matrix. */
static clb_status join_patterns(planning *plan, size_t *stages, clb_error *err) {
  const clb_effects *effects = plan->resident->model->effects;
  const size_t n = effects->model->group_level;
  uint32_t *start = CLB_TAKE(&plan->scratch, uint32_t, n + 1);
  uint32_t *row = CLB_TAKE(&plan->scratch, uint32_t, effects->lower_count);
  uint32_t *block_of = CLB_TAKE(&plan->scratch, uint32_t, n);
  uint32_t *height = CLB_TAKE(&plan->scratch, uint32_t, n);
  if (plan->scratch.failed) return clb_no_memory(err, "the group effects");
  for (size_t b = 0; b < effects->block_count; b++) {
    const clb_block *block = &effects->blocks[b];
    for (size_t e = 0; e < block->pattern.columns; e++) {
      start[block->first_effect + e] = (uint32_t)(n + block->first_lower + block->pattern.start[e]);
      block_of[block->first_effect + e] = (uint32_t)b;
    }
    for (size_t k = 0; k < clb_sparse_entries(&block->pattern); k++) {
      row[block->first_lower + k] =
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
static bool has_capacity(const planning *plan, const clb_device *device) {
  const clb_glm *model = plan->resident->model;
  const double n = (double)model->group_level, lower = (double)model->effects->lower_count;
  const double terms = (double)clb_schedule_terms(&plan->constants.shape, CLB_FACTORISE);
  const double columns = (double)model->chains * n * (double)plan->resident->columns;
  const double values = (double)model->chains * (n + lower);
  const double bytes = 8 * (2 * (columns + values) + 10 * n * (double)(model->chains + 1)) +
                       20 * (terms + 2 * lower);
  return terms < UINT32_MAX / 2 && 2 * bytes < (double)clb_device_capacity(device) &&
         8 * (columns + values) + 12 * terms <
             (double)clb_device_describe(device)->max_buffer_bytes;
}

/* Where a chain's table has a covariance: after the weight, by term and then predictor. */
static size_t table_offset(const clb_glm *model, size_t term, size_t predictor) {
  const clb_group_term *terms = model->spec->terms;
  size_t squares = 0;
  for (size_t t = 0; t < term; t++) squares += terms[t].covariance.size * terms[t].covariance.size;
  squares *= model->data->predictors;
  if (predictor > 0)
    squares += predictor * terms[term].covariance.size * terms[term].covariance.size;
  return 1 + 2 * squares;
}

static void describe_piece(const planning *plan, const clb_piece *piece, clb_effect_place *places,
                           double *wide_priors, double *means) {
  const clb_glm *model = plan->resident->model;
  const size_t predictors = model->data->predictors, n = model->group_level;
  for (size_t k = 0; k < piece->columns * predictors; k++) {
    const size_t e = piece->first_effect + k, a = k % predictors;
    const size_t column = piece->first_column + k / predictors;
    places[e].index = (uint32_t)((column - model->narrow) * predictors + a);
    if (piece->term != NULL) {
      places[e].size = (uint32_t)piece->term->covariance.size;
      places[e].position = (uint32_t)(k / predictors % piece->term->covariance.size);
      places[e].covariance =
          (uint32_t)table_offset(model, (size_t)(piece->term - model->spec->terms), a);
      continue;
    }
    const clb_prior *prior = clb_glm_prior(model, a, 1 + model->data->dense_columns + column);
    clb_copy(4, (const double[]){prior->kind, prior->location, prior->scale, prior->df},
             wide_priors + 4 * e);
    if (plan->resident->means > 0) {
      means[a * n + e] = model->spec->column_mean[model->data->dense_columns + column];
    }
  }
}

static clb_status describe(planning *plan, clb_error *err) {
  clb_resident_effects *resident = plan->resident;
  const clb_glm *model = resident->model;
  const clb_effects *effects = model->effects;
  const size_t n = model->group_level;
  clb_effect_place *places = CLB_TAKE(&plan->scratch, clb_effect_place, n + 1);
  double *information = CLB_TAKE(&plan->scratch, double, n + effects->lower_count);
  double *expansion_point = CLB_TAKE(&plan->scratch, double, n);
  double *wide_priors = CLB_TAKE(&plan->scratch, double, is_wide(model) ? 4 * n : 0);
  double *columns = CLB_TAKE(&plan->scratch, double, (n * resident->columns));
  if (plan->scratch.failed) return clb_no_memory(err, "the group effects");
  double *means = columns + n * resident->rank;
  for (size_t e = 0; e <= n; e++) places[e].lower = plan->constants.shape.start[e];
  for (size_t p = 0; p < effects->piece_count; p++) {
    describe_piece(plan, &effects->pieces[p], places, wide_priors, means);
  }
  clb_copy(n, effects->data_diagonal, information);
  clb_copy(effects->lower_count, effects->data_lower, information + n);
  for (size_t e = 0; e < n; e++)
    expansion_point[e] = model->expansion_point.parameters[effects->indices[e]];
  for (const clb_block *block = effects->blocks; block < effects->blocks + effects->block_count;
       block++) {
    for (size_t k = 0; k < block->rank; k++) {
      clb_copy(block->pattern.columns, block->coupling + k * block->pattern.columns,
               columns + k * n + block->first_effect);
    }
  }
  clb_copy(n, effects->force, means + n * resident->means);
  for (size_t a = 0; a < resident->means; a++) {
    resident->expansion_shifts[a] = clb_dot(n, means + a * n, expansion_point);
  }
  plan->constants.places = places;
  plan->constants.information = information;
  plan->constants.wide_precision = effects->wide_precision;
  plan->constants.expansion_point = expansion_point;
  plan->constants.wide_priors = is_wide(model) ? wide_priors : NULL;
  plan->constants.columns = columns;
  return CLB_OK;
}

static clb_status create(planning *plan, clb_device *device, clb_error *err) {
  clb_resident_effects *resident = plan->resident;
  clb_glm *model = resident->model;
  clb_arena *arena = &model->arena;
  const size_t chains = model->chains, blocks = model->effects->block_count;
  const size_t columns = resident->columns, predictors = model->data->predictors;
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
  resident->fetched = CLB_TAKE(arena, double, (chains * model->group_level));
  if (arena->failed) return clb_no_memory(err, "the group effects");
  for (size_t b = 0; b < blocks; b++) block_start[b] = model->effects->blocks[b].first_effect;
  block_start[blocks] = model->group_level;
  CLB_TRY(describe(plan, err));
  resident->space = (clb_effect_space){.device = device,
                                       .arena = arena,
                                       .size = model->group_level,
                                       .chains = chains,
                                       .blocks = blocks,
                                       .threads = model->threads,
                                       .block_start = block_start};
  model->resident = resident;
  clb_resident_effects_bind(resident);
  CLB_TRY(clb_effect_space_open(&resident->space, err));
  CLB_TRY(clb_effect_factor_open(&resident->factor, &resident->space, &plan->constants, err));
  return clb_effect_chains_open(&resident->space, &resident->table.chains, err);
}

/* The choice changes a seed's draws, so it rests on no timing. */
static bool pays(const clb_glm *model, const clb_device *device, size_t stages) {
  const clb_device_info *info = clb_device_describe(device);
  const bool is_large = model->effects->work > FIXED_COST + STAGE_COST * stages;
  return clb_tuned(info->tuning.resident, info->is_gpu && is_large) > 0;
}

clb_status clb_resident_effects_open(clb_glm *model, clb_error *err) {
  clb_device *device = model->pass->resident_device;
  if (device == NULL || model->chains > model->pass->resident_batch || model->horseshoe.count > 0 ||
      !pays(model, device, 0) || model->group_level + model->effects->lower_count > INT32_MAX) {
    return CLB_OK;
  }
  const size_t rank = highest_rank(model->effects), predictors = model->data->predictors;
  const size_t means = is_wide(model) && model->centred ? predictors : 0;
  const size_t columns = rank + means + 1;
  if (columns > MOST_COLUMNS || model->chains * columns * columns > MOST_GROUPS) return CLB_OK;
  clb_resident_effects *resident = CLB_TAKE(&model->arena, clb_resident_effects, 1);
  if (resident == NULL) return clb_no_memory(err, "the group effects");
  *resident =
      (clb_resident_effects){.model = model, .rank = rank, .means = means, .columns = columns};
  planning plan = {.resident = resident,
                   .constants = {.predictors = predictors,
                                 .table_size = table_offset(model, model->spec->term_count, 0),
                                 .column_count = resident->columns}};
  size_t stages = 0;
  clb_status status = join_patterns(&plan, &stages, err);
  if (status == CLB_OK && pays(model, device, stages) && has_capacity(&plan, device)) {
    status = create(&plan, device, err);
  }
  clb_arena_release(&plan.scratch);
  return status;
}
