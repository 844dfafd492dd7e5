/* The regression's life, and its face to the sampler. */
#include "model/regression/regression.h"

#include <math.h>

#include "base/threads.h"
#include "glm/family.h"
#include "linalg/small.h"
#include "model/regression/group_level/resident.h"
#include "model/regression/modes.h"

clb_variables clb_glm_variables(const clb_glm_spec *spec) {
  size_t each = spec->intercept + spec->data.dense_columns + spec->sparse_fixed;
  for (size_t t = 0; t < spec->term_count; t++) {
    each += spec->terms[t].covariance.size * (spec->terms[t].covariance.size + 1) / 2;
  }
  return (clb_variables){spec->data.predictors * each + spec->data.auxiliaries,
                         spec->data.predictors * (spec->data.sparse.columns - spec->sparse_fixed)};
}

/* Points whose parameter vectors are adjacent, as a pass wants them. */
static void make_points(clb_glm *model, size_t count, clb_glm_point *points) {
  const size_t size = clb_parameter_count(model->data);
  double *parameters = CLB_TAKE(&model->arena, double, (count * size));
  double *gradient = CLB_TAKE(&model->arena, double, (count * size));
  for (size_t k = 0; k < count && !model->arena.failed; k++) {
    points[k] = (clb_glm_point){.x = CLB_TAKE(&model->arena, double, model->dimension),
                                .gradient = CLB_TAKE(&model->arena, double, model->dimension),
                                .parameters = parameters + k * size,
                                .parameter_gradient = gradient + k * size};
  }
}

clb_status clb_glm_open(const clb_glm_spec *spec, size_t chains, clb_placement placement,
                        clb_glm **out, clb_error *err) {
  clb_glm *model = *out = clb_allocate(1, sizeof(clb_glm));
  if (model == NULL) return clb_no_memory(err, "the model");
  *model = (clb_glm){.spec = spec,
                     .data = &spec->data,
                     .placement = placement,
                     .chains = chains,
                     .threads = placement.threads,
                     .on_device = placement.device != NULL};
  CLB_TRY(clb_glm_lay_out(model, err));
  CLB_TRY(clb_glm_check_priors(model, err));
  const size_t compact = clb_glm_compact_count(model);
  model->information = CLB_TAKE(&model->arena, double, (compact * compact));
  model->precision_cholesky =
      CLB_TAKE(&model->arena, double, (model->population * model->population));
  model->start = CLB_TAKE(&model->arena, double, model->dimension);
  model->points = CLB_TAKE(&model->arena, clb_glm_point, chains);
  make_points(model, chains, model->points);
  make_points(model, 1, &model->expansion_point);
  make_points(model, 1, &model->trial);
  if (model->arena.failed) return clb_no_memory(err, "the model");
  if (model->total_weight == 0) return clb_glm_drop_likelihood(model, err);
  model->reads_data = true;
  /* Single precision needs an expansion point, so the set-up that finds it runs on the CPU. */
  if (clb_has_single(placement)) placement = (clb_placement){.threads = placement.threads};
  return clb_pass_open(model->data, chains, placement, &model->pass, err);
}

void clb_glm_close(clb_glm *model) {
  if (model == NULL) return;
  clb_glm_close(model->next);
  if (model->resident != NULL) clb_effect_space_close(&model->resident->space);
  if (model->pass != NULL) model->pass->methods->close(model->pass);
  clb_arena_release(&model->arena);
  clb_free(model);
}

static void place_point(const clb_glm *model, size_t k, const double *theta) {
  clb_glm_point *point = &model->points[k];
  const size_t mapped = model->effects == NULL ? 0 : model->population + model->group_level;
  clb_copy(model->dimension - mapped, theta + mapped, point->x + mapped);
  if (model->effects != NULL) clb_effects_constrain(model->effects, k, theta, point);
  if (model->scaling != NULL) clb_scaling_constrain(model, theta, point->x);
  clb_glm_constrain(model, point);
}

typedef struct {
  const clb_glm *model;
  const double *theta;
  double *value, *gradient;
} evaluation;

static void before_pass(void *context, size_t k, size_t worker) {
  (void)worker;
  const evaluation *job = context;
  place_point(job->model, k, job->theta + k * job->model->dimension);
}

static void after_pass(void *context, size_t k, size_t worker) {
  (void)worker;
  const evaluation *job = context;
  const clb_glm *model = job->model;
  clb_glm_point point = model->points[k];
  point.value = job->value[k];
  point.gradient = job->gradient + k * model->dimension;
  clb_glm_adjoint(model, &point);
  if (model->effects != NULL) clb_effects_adjoint(model->effects, k, &point);
  if (model->scaling != NULL) {
    clb_scaling_adjoint(model, job->theta + k * model->dimension, &point);
  }
  job->value[k] = point.value;
}

static size_t point_threads(const clb_glm *model) {
  size_t work = 8 * model->horseshoe.count;
  if (model->effects != NULL) work += model->effects->work;
  if (model->scaling != NULL) work += model->population * model->population / 16;
  return work > 1500 ? model->threads : 1;
}

static clb_status evaluate(void *self, size_t count, const double *theta, double *value,
                           double *gradient, clb_error *err) {
  const clb_glm *model = self;
  evaluation job = {.model = model, .theta = theta, .value = value};
  job.gradient = gradient;
  const size_t threads = point_threads(model);
  clb_parallel_for(threads, count, before_pass, &job);
  CLB_TRY(model->pass->methods->gradient(model->pass, count, model->points->parameters, value,
                                         model->points->parameter_gradient, err));
  clb_parallel_for(threads, count, after_pass, &job);
  return CLB_OK;
}

/* Undoes the centring, so that draws are in the data's own units. */
void clb_glm_write_array(const clb_glm *model, size_t chain, double *values) {
  const clb_glm_data *data = model->data;
  const double *parameters = model->points[chain].parameters;
  double intercept = 0;
  for (size_t a = 0; a < data->predictors; a++) {
    const double *slopes = parameters + a * model->stride + 1;
    intercept = slopes[-1] - clb_dot(data->dense_columns, data->centre, slopes);
    if (model->spec->intercept) *values++ = intercept;
    clb_copy(model->fixed, slopes, values);
    values += model->fixed;
  }
  for (size_t k = 0; k < data->auxiliaries; k++) {
    const double shift = clb_has_cutpoints(data->family) ? intercept : 0;
    *values++ = parameters[model->first_dpar + k] - shift;
  }
  if (model->effects == NULL) return;
  values = clb_effects_write_covariances(model->effects, chain, values);
  const size_t count = model->stride - 1 - model->fixed;
  for (size_t a = 0; a < data->predictors; a++) {
    clb_glm_write_effects(model->spec, parameters + a * model->stride + 1 + model->fixed,
                          values + a * count);
  }
}

typedef struct {
  const clb_glm *model;
  const clb_draw_batch *draws;
  double *values;
  size_t width;
} writing;

static void write_draw(void *context, size_t k, size_t worker) {
  (void)worker;
  const writing *job = context;
  const size_t slot = job->draws->ids == NULL ? k : job->draws->ids[k].slot;
  place_point(job->model, slot, job->draws->theta + k * job->model->dimension);
  clb_glm_write_array(job->model, slot, job->values + k * job->width);
}

static clb_status write_array(void *self, const clb_draw_batch *draws, double *values,
                              clb_error *err) {
  (void)err;
  const clb_glm *model = self;
  writing job = {model, draws, NULL, clb_variable_count(clb_glm_variables(model->spec))};
  job.values = values;
  clb_parallel_for(point_threads(model), draws->count, write_draw, &job);
  return CLB_OK;
}

static void keep(void *self, size_t chain) {
  clb_effects_accept(((const clb_glm *)self)->effects, chain);
}

enum { NEWTON_LIMIT = 100, MOST_CYCLES = 40 };

static clb_status find_first_mode(clb_glm *model, clb_error *err) {
  const bool horseshoe = clb_glm_has_horseshoe(model);
  double *direction = model->start;
  if (horseshoe) clb_glm_reset_surrogates(model);
  CLB_TRY(clb_glm_start(model, err));
  CLB_TRY(clb_glm_check_rank(model, err));
  /* A wide design's slopes are still zero here, so they are shrunk later, with the effects. */
  const bool shrinking = horseshoe && model->narrow == model->spec->sparse_fixed;
  for (size_t round = 0; round < CLB_SHRINKING_ROUNDS && shrinking; round++) {
    CLB_TRY(clb_glm_newton(model, round == 0 ? 8 : 1, direction, err));
    clb_glm_shrink_surrogates(model);
    CLB_TRY(clb_glm_log_density(model, &model->expansion_point, err));
  }
  CLB_TRY(clb_glm_newton(model, NEWTON_LIMIT, direction, err));
  CLB_TRY(clb_glm_check_mode(model, direction, err));
  if (model->group_level == 0) return CLB_OK;
  CLB_TRY(clb_effects_create(model, err));
  const clb_settling how = {.cycles = MOST_CYCLES, .shrinks = horseshoe && !shrinking};
  return clb_effects_settle(model->effects, how, err);
}

static clb_status reparameterise(clb_glm *model, double *log_jacobian, clb_error *err) {
  const bool horseshoe = clb_glm_has_horseshoe(model), has_data = model->total_weight > 0;
  if (model->effects != NULL && has_data) clb_effects_shift_standard_deviations(model->effects);
  if (model->information_sigma > 0 && has_data)
    CLB_TRY(clb_glm_use_sufficient_statistics(model, err));
  if (has_data && clb_scaling_applies(model)) {
    CLB_TRY(clb_scaling_create(model, log_jacobian, err));
  }
  return horseshoe ? clb_glm_start_horseshoe(model, log_jacobian, err) : CLB_OK;
}

/* The target about the mode at the expansion point. */
static clb_status make_target(clb_glm *model, clb_target *target, clb_error *err) {
  double log_jacobian = 0;
  CLB_TRY(reparameterise(model, &log_jacobian, err));
  if (clb_has_single(model->placement) && model->reads_data) {
    CLB_TRY(clb_glm_start_single(model, err));
  }
  clb_glm_use_priors(model, false);
  clb_copy(model->dimension, model->expansion_point.x, model->start);
  *target =
      (clb_target){.self = model,
                   .dimension = model->dimension,
                   .log_density = evaluate,
                   .write_array = write_array,
                   .variables = clb_glm_variables(model->spec),
                   .laplace = {model->start, model->precision_cholesky, model->population, false},
                   .hints = {.funnels = clb_glm_has_horseshoe(model)},
                   .log_jacobian = log_jacobian};
  if (model->effects == NULL && model->scaling == NULL) return CLB_OK;

  /* These reparameterisations already whiten the population block; a small one is left dense for
   * warm-up to refine. */
  const size_t dense = target->laplace.dense_size =
      model->population <= 100 ? model->population : 0;
  double *identity = CLB_TAKE(&model->arena, double, (dense * dense));
  if (identity == NULL) return clb_no_memory(err, "the model");
  clb_set_identity(dense, identity);
  clb_clear(model->population + model->group_level, model->start);
  target->laplace.precision_cholesky = identity;
  target->log_jacobian -= clb_upper_log_determinant(model->population, model->precision_cholesky);
  if (model->effects == NULL) return CLB_OK;
  target->hyper = (clb_hyper_block){model->hyper, model->start + model->dimension - model->hyper,
                                    model->effects->hyper_scale, keep};
  target->laplace.coupled = model->effects->coupled;
  return CLB_OK;
}

/* Each mode needs its own expansion and reparameterisations, so it gets a model of its own. */
static clb_status add_mode(clb_glm *model, const clb_glm_mode *mode, clb_error *err) {
  CLB_TRY(clb_glm_open(model->spec, model->chains, model->placement, &model->next, err));
  if (model->group_level > 0) CLB_TRY(clb_effects_create(model->next, err));
  CLB_TRY(clb_glm_return_to(model->next, mode, err));
  return make_target(model->next, &model->next_target, err);
}

clb_status clb_glm_prepare(clb_glm *model, clb_target *target, double *passes, bool *incomplete,
                           clb_error *err) {
  clb_glm_modes found;
  CLB_TRY(find_first_mode(model, err));
  CLB_TRY(clb_glm_find_modes(model, &found, err));
  CLB_TRY(make_target(model, target, err));
  *incomplete = found.incomplete;
  *passes = (double)model->passes;
  for (size_t m = 1; m < found.count; m++) {
    CLB_TRY(add_mode(model, &found.modes[m], err));
    target->next_mode = &model->next_target;
    target = &model->next_target;
    model = model->next;
    *passes += (double)model->passes;
  }
  if (model->effects == NULL || found.count > 1) return CLB_OK;
  CLB_TRY(clb_resident_effects_open(model, err));
  if (model->resident == NULL) return CLB_OK;
  target->resident = &model->resident->table;
  return clb_effect_try(&model->resident->space, target, err);
}
