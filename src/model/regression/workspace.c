#include "model/regression/workspace.h"

#include "base/threads.h"

typedef struct {
  const clb_glm_workspace *self;
  const double *theta;
  const clb_draw_id *ids;
  double *values, *gradient;
} evaluation;

static size_t chain_of(const evaluation *job, size_t k) {
  return job->ids == NULL ? k : job->ids[k].slot;
}

static void constrain(void *context, size_t k, size_t worker) {
  (void)worker;
  const evaluation *job = context;
  const clb_reparameterisation *own = job->self->reparameterisation;
  const clb_glm_layout *layout = own->layout;
  const double *theta = job->theta + k * layout->dimension;
  const size_t chain = chain_of(job, k);
  clb_glm_point *point = &job->self->points[chain];
  const size_t first = own->effects == NULL ? 0 : layout->population + layout->group_level;
  clb_copy(layout->dimension - first, theta + first, point->x + first);
  if (own->effects != NULL) clb_effects_constrain(own, &job->self->factors[chain], theta, point);
  if (own->scaling != NULL) clb_scaling_constrain(own, theta, point->x);
  clb_glm_constrain(layout, own->horseshoe, point);
}

static void adjoint(void *context, size_t k, size_t worker) {
  (void)worker;
  const evaluation *job = context;
  const clb_reparameterisation *own = job->self->reparameterisation;
  const clb_glm_layout *layout = own->layout;
  clb_glm_point point = job->self->points[k];
  point.value = job->values[k];
  point.gradient = job->gradient + k * layout->dimension;
  clb_glm_adjoint(layout, layout->priors, own->horseshoe, &point);
  if (own->effects != NULL) clb_effects_adjoint(own->effects, job->self->factors[k].in_use, &point);
  if (own->scaling != NULL) clb_scaling_adjoint(own, job->theta + k * layout->dimension, &point);
  job->values[k] = point.value;
}

static clb_status log_density(void *context, size_t count, const double *theta, double *lp,
                              double *gradient, clb_error *err) {
  const clb_glm_workspace *self = context;
  evaluation job = {.self = self, .theta = theta, .values = lp};
  job.gradient = gradient;
  clb_parallel_for(self->threads, count, constrain, &job);
  CLB_TRY(clb_likelihood_at(self->likelihood, count, self->points->parameters, lp,
                            self->points->parameter_gradient, err));
  clb_parallel_for(self->threads, count, adjoint, &job);
  return CLB_OK;
}

static void write_effects(const clb_coef_block *group, const double *effects, double *out) {
  const size_t size = group->covariance.size;
  if (group->uncentring == NULL) {
    clb_copy(group->count, effects, out);
    return;
  }
  clb_clear(group->count, out);
  for (size_t k = 0; k < group->count; k++) {
    clb_add_scaled(size, effects[k], group->uncentring + k % size * size, out + k - k % size);
  }
}

/* Undoes the centring, so that draws are in the data's own units. */
void clb_glm_write_draw(const clb_glm_workspace *self, size_t chain, double *values) {
  const clb_glm_layout *layout = self->layout;
  const clb_glm_data *data = layout->data;
  const double *parameters = self->points[chain].parameters;
  double intercept = 0;
  for (size_t a = 0; a < data->predictors; a++) {
    const double *slopes = parameters + layout->model->predictors[a].first + 1;
    intercept = slopes[-1] - clb_dot(data->dense_columns, data->centre, slopes);
    if (layout->model->intercept) *values++ = intercept;
    clb_copy(layout->fixed, slopes, values);
    values += layout->fixed;
  }
  const double shift = clb_has_cutpoints(data->family) ? intercept : 0;
  for (size_t k = 0; k < data->auxiliaries; k++)
    *values++ = parameters[layout->first_dpar + k] - shift;
  for (size_t g = 0; g < layout->group_count; g++) {
    const double *cholesky = self->factors[chain].in_use->covariances[g].cholesky;
    values = clb_covariance_write(&layout->groups[g].covariance, cholesky, values);
  }
  for (size_t g = 0; g < layout->group_count; g++) {
    const clb_coef_block *group = &layout->groups[g];
    const size_t population_before = (group->predictor + 1) * (1 + layout->fixed);
    write_effects(group, parameters + group->first, values + (group->first - population_before));
  }
}

static void write_one(void *context, size_t k, size_t worker) {
  const evaluation *job = context;
  constrain(context, k, worker);
  clb_glm_write_draw(job->self, chain_of(job, k), job->values + k * job->self->variable_count);
}

static clb_status write_array(void *context, const clb_draw_batch *draws, double *values,
                              clb_error *err) {
  (void)err;
  evaluation job = {.self = context, .theta = draws->theta, .ids = draws->ids};
  job.values = values;
  clb_parallel_for(job.self->threads, draws->count, write_one, &job);
  return CLB_OK;
}

static void accept_hyper(void *context, size_t chain) {
  clb_effects_accept(&((clb_glm_workspace *)context)->factors[chain]);
}

clb_status clb_glm_workspace_create(clb_glm_workspace *self,
                                    const clb_reparameterisation *reparameterisation,
                                    clb_target *target, clb_error *err) {
  const clb_glm_layout *layout = reparameterisation->layout;
  const clb_effects *effects = reparameterisation->effects;
  clb_likelihood *likelihood = reparameterisation->laplace->likelihood;
  clb_arena *arena = likelihood->arena;
  size_t work = 8 * layout->shrunk + (effects == NULL ? 0 : effects->work);
  if (reparameterisation->scaling != NULL) work += layout->population * layout->population / 16;
  *self = (clb_glm_workspace){.layout = layout,
                              .reparameterisation = reparameterisation,
                              .likelihood = likelihood,
                              .threads = work > 1500 ? likelihood->placement.threads : 1,
                              .variable_count = clb_variable_count(target->variables),
                              .points = CLB_TAKE(arena, clb_glm_point, likelihood->chains),
                              .factors = CLB_TAKE(arena, clb_chain_factors, likelihood->chains)};
  clb_glm_make_points(layout, likelihood->chains, arena, self->points);
  for (size_t k = 0; k < likelihood->chains && effects != NULL && !arena->failed; k++) {
    clb_factor_create(effects, &self->factors[k].kept, arena);
    clb_factor_create(effects, &self->factors[k].proposed, arena);
  }
  if (arena->failed) return clb_no_memory(err, "the chains");
  *target = (clb_target){.self = self,
                         .dimension = layout->dimension,
                         .variables = target->variables,
                         .log_density = log_density,
                         .write_array = write_array,
                         .laplace = reparameterisation->approximation,
                         .hints = {.funnels = layout->shrunk > 0},
                         .log_jacobian = reparameterisation->log_jacobian};
  if (effects == NULL) return CLB_OK;
  target->hyper = (clb_hyper_block){layout->hyper, target->laplace.mode + layout->first_hyper,
                                    reparameterisation->hyper_scale, accept_hyper};
  return CLB_OK;
}
