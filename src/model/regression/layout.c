#include "model/regression/layout.h"

/* Sparse population-level coefficients join the dense Hessian up to the first count. Priors that
 * the effects' reparameterisation cannot carry keep them there up to the second. */
enum { NARROW_BY_CHOICE = 400, NARROW_BY_NEED = 4000 };

static void read_blocks(clb_glm_layout *layout) {
  const clb_regression *model = layout->model;
  for (size_t b = 0; b < model->block_count; b++) {
    const clb_coef_block *block = &model->blocks[b];
    if (block->kind == CLB_GROUP_BLOCK) {
      if (layout->group_count++ == 0) layout->groups = block;
      layout->hyper += clb_covariance_dimension(&block->covariance);
      continue;
    }
    if (block->kind == CLB_HORSESHOE_BLOCK) layout->shrunk += block->count;
    const size_t first = clb_block_prior(layout, block);
    for (size_t j = 0; j < block->count; j++) layout->priors[first + j] = block->priors[j];
  }
}

static clb_status choose_narrow(clb_glm_layout *layout, clb_error *err) {
  const size_t count = layout->model->sparse_fixed * layout->data->predictors;
  bool needed = false;
  for (size_t a = 0; a < layout->data->predictors; a++) {
    for (size_t j = 1 + layout->data->dense_columns; j <= layout->fixed; j++) {
      const clb_prior *prior = &layout->priors[clb_prior_number(layout, a, j)];
      needed |=
          prior->kind == CLB_FLAT || prior->kind == CLB_CONSTANT || clb_prior_is_positive(prior);
    }
  }
  if (needed && count > NARROW_BY_NEED) {
    return clb_fail(err, CLB_BAD_INPUT,
                    "Flat, constant and positive priors allow at most %d sparse coefficients, and "
                    "this model has %.0f. Use a normal, Student t, Laplace or horseshoe `prior`.",
                    NARROW_BY_NEED, (double)count);
  }
  layout->narrow = needed || count <= NARROW_BY_CHOICE ? layout->model->sparse_fixed : 0;
  return CLB_OK;
}

static clb_transform transform_for(const clb_glm_layout *layout, size_t index,
                                   const clb_prior *prior) {
  const bool is_coefficient = index < layout->first_dpar;
  if (prior->kind == CLB_CONSTANT) return CLB_FIXED;
  if (!is_coefficient && !clb_has_cutpoints(layout->family)) return CLB_EXP;
  if (index > layout->first_dpar) return CLB_ORDERED;
  if (clb_prior_is_positive(prior)) return CLB_EXP;
  /* With no likelihood to tame them, heavy tails need a scale on which they are light. */
  const bool heavy = layout->model->prior_only && prior->kind == CLB_STUDENT_T;
  return heavy && is_coefficient ? CLB_SINH : CLB_IDENTITY;
}

static void add_scalar(clb_glm_layout *layout, size_t index, size_t number) {
  const clb_prior *prior = &layout->priors[number];
  layout->scalars[layout->scalar_count++] =
      (clb_scalar){index, SIZE_MAX, number, transform_for(layout, index, prior), 0, prior};
}

static void list_scalars(clb_glm_layout *layout) {
  const clb_glm_data *data = layout->data;
  for (size_t a = 0; a < data->predictors; a++) {
    const clb_predictor *predictor = &layout->model->predictors[a];
    const size_t number = clb_prior_number(layout, a, 0);
    layout->priors[number] = predictor->intercept;
    for (size_t j = 0; j < layout->width; j++) add_scalar(layout, predictor->first + j, number + j);
  }
  layout->dpars = layout->scalars + layout->scalar_count;
  for (size_t k = 0; k < data->auxiliaries; k++) {
    const size_t number = clb_prior_number(layout, data->predictors, k);
    layout->priors[number] = layout->model->dpar_priors[k];
    add_scalar(layout, layout->first_dpar + k, number);
    if (k < layout->family->dpar_count) layout->dpars[k].lower = layout->family->dpars[k].lower;
  }
  if (layout->family->dpar_count == 0 || layout->dpars->transform == CLB_FIXED) return;
  layout->dispersion = layout->dpars;
  if (clb_has_residual_scale(layout->family)) layout->sigma = layout->dpars;
}

static void assign_positions(clb_glm_layout *layout) {
  const clb_scalar *hyper = layout->group_level > 0 ? layout->sigma : NULL;
  for (size_t i = 0; i < layout->scalar_count; i++) {
    clb_scalar *scalar = &layout->scalars[i];
    if (scalar->transform != CLB_FIXED && scalar != hyper) scalar->position = layout->population++;
  }
  const size_t scales = layout->shrunk > 0 ? layout->shrunk + 2 : 0;
  layout->first_hyper = layout->population + layout->group_level + scales;
  if (hyper != NULL) layout->dpars->position = layout->first_hyper;
  layout->hyper += hyper != NULL;
  layout->dimension = layout->first_hyper + layout->hyper;
}

/* Centring would make a wide design dense, so its intercept is sampled uncentred. */
static void place_uncentred(clb_glm_layout *layout, size_t *uncentred) {
  if (!layout->centred || layout->model->prior_only || !clb_glm_is_wide(layout)) return;
  for (size_t a = 0; a < layout->data->predictors; a++) {
    const clb_scalar *scalar =
        layout->model->intercept ? &layout->scalars[a * layout->width] : layout->dpars;
    if (scalar->transform != CLB_IDENTITY) return;
    uncentred[a] = scalar->position;
  }
  layout->uncentred = uncentred;
}

clb_status clb_glm_lay_out(clb_glm_layout *layout, const clb_regression *model, clb_arena *arena,
                           clb_error *err) {
  const clb_glm_data *data = &model->data;
  *layout = (clb_glm_layout){.model = model, .data = data, .family = data->family};
  layout->centred = model->intercept || clb_has_cutpoints(data->family);
  for (size_t i = 0; i < data->rows && !model->prior_only; i++) {
    layout->total_weight += data->weights == NULL ? 1 : data->weights[i];
  }
  layout->fixed = data->dense_columns + model->sparse_fixed;
  layout->stride = clb_coefficient_count(data);
  layout->first_dpar = data->predictors * layout->stride;
  layout->prior_count = clb_prior_number(layout, data->predictors, data->auxiliaries);
  layout->priors = CLB_TAKE(arena, clb_prior, layout->prior_count);
  if (arena->failed) return clb_no_memory(err, "the model");
  read_blocks(layout);
  CLB_TRY(choose_narrow(layout, err));
  layout->width = 1 + data->dense_columns + layout->narrow;
  layout->group_level = data->predictors * (layout->stride - layout->width);
  layout->scalars = CLB_TAKE(arena, clb_scalar, clb_parameter_count(data) - layout->group_level);
  size_t *uncentred = CLB_TAKE(arena, size_t, data->predictors);
  if (arena->failed) return clb_no_memory(err, "the model");
  list_scalars(layout);
  assign_positions(layout);
  place_uncentred(layout, uncentred);
  if (layout->dimension > 0) return CLB_OK;
  return clb_fail(err, CLB_BAD_INPUT,
                  "The model has no free parameter. Add a term, or drop a `constant()` prior.");
}

void clb_glm_make_points(const clb_glm_layout *layout, size_t count, clb_arena *arena,
                         clb_glm_point *points) {
  const size_t size = clb_parameter_count(layout->data);
  double *parameters = CLB_TAKE(arena, double, (count * size));
  double *gradient = CLB_TAKE(arena, double, (count * size));
  for (size_t k = 0; k < count && !arena->failed; k++) {
    points[k] = (clb_glm_point){.x = CLB_TAKE(arena, double, layout->dimension),
                                .gradient = CLB_TAKE(arena, double, layout->dimension),
                                .parameters = parameters + k * size,
                                .parameter_gradient = gradient + k * size};
  }
}
