/* The host's half of the resident effects. With W = inv(L) times the columns, every low-rank term
 * (docs/internals/regression.md) is W times a few numbers, and those follow from W'W and from one
 * product W'x. So an evaluation waits for the device once before the pass and once after it. */
#include "model/regression/group_level/resident.h"

#include "base/threads.h"
#include "glm/opencl/resident.h"

/* One chain's numbers for one block. */
typedef struct {
  const clb_block *block;
  const clb_block_factor *update;
  double *gram, *mean, *multiples, *weight, *products;
} block_view;

/* The host's record of a chain's proposed factor holds the covariances and the updates. */
static clb_factor *factor_of(const clb_resident_effects *resident, size_t chain) {
  return &resident->host->factors[chain].proposed;
}

static block_view view_of(const clb_resident_effects *resident, size_t chain, size_t b) {
  const size_t m = resident->columns, at = chain * resident->space.blocks + b;
  return (block_view){.block = &resident->effects->blocks[b],
                      .update = &factor_of(resident, chain)->blocks[b],
                      .gram = resident->grams + at * m * m,
                      .mean = resident->mean_multiples + at * m,
                      .multiples = resident->multiples + at * m,
                      .weight = resident->weights + at,
                      .products = resident->products + chain * m};
}

/* Adds to `multiples` those that the update adds to a vector whose W'x is `products`. */
static void add_update(const block_view *view, bool transposed, const double *products,
                       double *multiples) {
  const size_t rank = clb_update_rank(view->block);
  clb_copy(rank, products, view->update->work);
  clb_low_rank_solve(view->update, rank, transposed);
  clb_add_scaled(rank, *view->weight, view->update->work, multiples);
}

/* W'(x + W multiples), from the device's W'x. */
static void set_products(const clb_resident_effects *resident, size_t chain, size_t b) {
  const block_view view = view_of(resident, chain, b);
  const size_t m = resident->columns;
  for (size_t k = 0; k < m; k++) {
    view.products[k] = clb_effect_block_sum(&resident->space, chain * m + k, b) +
                       clb_dot(m, view.gram + k * m, view.multiples);
  }
}

static void set_table(const clb_resident_effects *resident, size_t chain, const double *hyper) {
  clb_effects_propose(resident->host->reparameterisation, &resident->host->factors[chain], hyper,
                      false);
  clb_factor *factor = factor_of(resident, chain);
  double *table = resident->tables + chain * resident->factor.table_size;
  *table++ = factor->sigma_ratio * factor->sigma_ratio;
  for (size_t k = 0; k < resident->layout->group_count; k++) {
    const clb_coef_block *term = &resident->layout->groups[k];
    const size_t square = term->covariance.size * term->covariance.size;
    clb_copy(square, factor->covariances[k].inverse, table);
    clb_copy(square, factor->covariances[k].precision, table + square);
    table += 2 * square;
    factor->log_density -= (double)term->levels * factor->covariances[k].log_determinant;
  }
}

static void set_updates(const clb_resident_effects *resident, size_t count, size_t chain) {
  const clb_effect_space *space = &resident->space;
  const size_t m = resident->columns;
  clb_factor *factor = factor_of(resident, chain);
  factor->log_density -= clb_effect_whole_sum(space, count * m * m + chain);
  for (size_t b = 0; b < space->blocks; b++) {
    const block_view view = view_of(resident, chain, b);
    const size_t rank = clb_update_rank(view.block);
    for (size_t k = 0; k < m * m; k++)
      view.gram[k] = clb_effect_block_sum(space, chain * m * m + k, b);
    for (size_t j = 0; j < rank; j++) {
      clb_copy(rank, view.gram + j * m, view.update->r_plus_identity + j * rank);
    }
    *view.weight = factor->sigma_ratio * factor->sigma_ratio;
    factor->log_density += clb_low_rank_set(view.update, rank, view.weight);
    clb_clear(m, view.mean);
    view.mean[m - 1] = 1;
    add_update(&view, true, view.gram + (m - 1) * m, view.mean);
  }
}

static const double *hyper_of(const clb_glm_layout *layout, const double *theta, size_t chain) {
  return theta + (chain + 1) * layout->dimension - layout->hyper;
}

static bool is_factorised(const clb_resident_effects *resident, size_t count, const double *theta) {
  bool same = count <= resident->factorised;
  for (size_t chain = 0; chain < count && same; chain++) {
    const double *hyper = hyper_of(resident->layout, theta, chain);
    for (size_t k = 0; k < resident->layout->hyper; k++) {
      same &= factor_of(resident, chain)->hyper[k] == hyper[k];
    }
  }
  return same;
}

static clb_status factorise(clb_resident_effects *resident, size_t count, const double *theta,
                            clb_error *err) {
  if (is_factorised(resident, count, theta)) return CLB_OK;
  for (size_t k = 0; k < count; k++) set_table(resident, k, hyper_of(resident->layout, theta, k));
  CLB_TRY(clb_effect_factor_set(&resident->factor, count, resident->tables, err));
  CLB_TRY(clb_effect_read_sums(&resident->space, err));
  for (size_t k = 0; k < count; k++) set_updates(resident, count, k);
  resident->factorised = count;
  return CLB_OK;
}

typedef struct {
  clb_resident_effects *resident;
  size_t count;
  const double *theta;
  double *value, *gradient;
} resident_evaluation;

static clb_glm_point point_of(const clb_resident_effects *resident, size_t chain) {
  clb_glm_point point = resident->host->points[chain];
  if (clb_glm_is_wide(resident->layout)) {
    point.wide_shifts = resident->shifts + chain * resident->layout->data->predictors;
    point.wide_pulls = resident->pulls + chain * resident->layout->data->predictors;
  }
  return point;
}

static void place_population(void *context, size_t chain, size_t worker) {
  (void)worker;
  const resident_evaluation *job = context;
  const clb_resident_effects *resident = job->resident;
  const clb_glm_layout *layout = resident->layout;
  const size_t d = layout->population;
  const double *theta = job->theta + chain * layout->dimension;
  clb_glm_point point = point_of(resident, chain);
  clb_copy(layout->hyper, theta + layout->first_hyper, point.x + layout->first_hyper);
  clb_copy(d, resident->effects->population_force, point.x);
  clb_add_scaled(d, 1 / factor_of(resident, chain)->sigma_ratio, theta, point.x);
  clb_copy(resident->means, resident->expansion_shifts, point.wide_shifts);
  for (size_t b = 0; b < resident->space.blocks; b++) {
    const block_view view = view_of(resident, chain, b);
    clb_copy(resident->columns, view.mean, view.multiples);
    set_products(resident, chain, b);
    add_update(&view, false, view.products, view.multiples);
    set_products(resident, chain, b);
    for (size_t k = 0; k < view.block->rank; k++) {
      clb_add_scaled(d, -view.products[k], view.block->directions + k * d, point.x);
    }
    clb_add_scaled(resident->means, 1, view.products + resident->rank, point.wide_shifts);
  }
  clb_effects_place_population(resident->effects, &point);
  clb_glm_constrain(layout, NULL, &point);
}

static void population_adjoint(void *context, size_t chain, size_t worker) {
  (void)worker;
  const resident_evaluation *job = context;
  const clb_resident_effects *resident = job->resident;
  const clb_glm_layout *layout = resident->layout;
  const clb_factor *factor = factor_of(resident, chain);
  const size_t d = layout->population;
  clb_glm_point point = point_of(resident, chain);
  point.value = job->value[chain];
  point.gradient = job->gradient + chain * layout->dimension;
  if (point.wide_pulls != NULL) clb_clear(layout->data->predictors, point.wide_pulls);
  clb_glm_adjoint(layout, layout->priors, NULL, &point);
  job->value[chain] =
      point.value + factor->log_density +
      clb_effect_whole_sum(&resident->space, job->count * resident->columns + chain);
  clb_upper_transposed_solve(d, resident->effects->laplace->precision_cholesky, point.gradient);
  for (size_t b = 0; b < resident->space.blocks; b++) {
    const block_view view = view_of(resident, chain, b);
    clb_clear(resident->columns, view.multiples);
    for (size_t k = 0; k < view.block->rank; k++) {
      view.multiples[k] = -clb_dot(d, view.block->directions + k * d, point.gradient);
    }
    clb_copy(resident->means, point.wide_pulls, view.multiples + resident->rank);
    set_products(resident, chain, b);
    add_update(&view, true, view.products, view.multiples);
  }
  clb_scale(d, 1 / factor->sigma_ratio, point.gradient);
}

static void for_each_chain(resident_evaluation *job, clb_task task) {
  const size_t threads = job->resident->layout->population > 150 ? job->resident->space.threads : 1;
  clb_parallel_for(threads, job->count, task, job);
}

static clb_status place(resident_evaluation *job, clb_error *err) {
  clb_resident_effects *resident = job->resident;
  CLB_TRY(factorise(resident, job->count, job->theta, err));
  CLB_TRY(clb_effect_factor_project(&resident->factor, job->count, err));
  CLB_TRY(clb_effect_read_sums(&resident->space, err));
  for_each_chain(job, place_population);
  return clb_effect_factor_place(&resident->factor, job->count, resident->multiples, err);
}

static clb_status log_density(void *self, size_t count, const double *theta, double *value,
                              double *gradient, clb_error *err) {
  clb_resident_effects *resident = self;
  const clb_glm_layout *layout = resident->layout;
  const clb_glm_point *points = resident->host->points;
  clb_pass *pass = resident->host->likelihood->pass;
  resident_evaluation job = {.resident = resident, .count = count, .theta = theta, .value = value};
  job.gradient = gradient;
  CLB_TRY(place(&job, err));
  CLB_TRY(clb_glm_begin_resident(pass, count, points->parameters, layout->narrow,
                                 resident->factor.coefficients, err));
  CLB_TRY(clb_effect_factor_adjoint(&resident->factor, count, err));
  CLB_TRY(clb_glm_finish_resident(pass, count, points->parameters, layout->narrow, value,
                                  points->parameter_gradient, err));
  CLB_TRY(clb_effect_read_sums(&resident->space, err));
  for_each_chain(&job, population_adjoint);
  return clb_effect_factor_add(&resident->factor, count, resident->multiples, err);
}

static void write_draw(void *context, size_t chain, size_t worker) {
  (void)worker;
  const resident_evaluation *job = context;
  const clb_glm_workspace *host = job->resident->host;
  const clb_glm_layout *layout = host->layout;
  const size_t predictors = layout->data->predictors;
  const double *fetched = job->resident->fetched + chain * layout->group_level;
  for (size_t a = 0; a < predictors; a++) {
    double *effects = host->points[chain].parameters + a * layout->stride + layout->width;
    for (size_t k = 0; k < layout->stride - layout->width; k++)
      effects[k] = fetched[k * predictors + a];
  }
  clb_glm_write_draw(host, chain, job->value + chain * host->variable_count);
}

static clb_status write_array(void *self, const clb_draw_batch *draws, double *values,
                              clb_error *err) {
  clb_resident_effects *resident = self;
  resident_evaluation job = {.resident = resident, .count = draws->count, .theta = draws->theta};
  job.value = values;
  CLB_TRY(place(&job, err));
  CLB_TRY(clb_buffer_read(resident->factor.coefficients, 0,
                          job.count * resident->space.size * sizeof(double), resident->fetched,
                          resident->space.threads, err));
  clb_parallel_for(resident->space.threads, job.count, write_draw, &job);
  return CLB_OK;
}

static void reset(void *self) { ((clb_resident_effects *)self)->factorised = 0; }

void clb_resident_effects_bind(clb_resident_effects *resident) {
  resident->table = (clb_resident){.self = resident,
                                   .first = resident->layout->population,
                                   .reset = reset,
                                   .log_density = log_density,
                                   .write_array = write_array};
}
