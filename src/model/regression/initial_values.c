/* Initial values, from the response alone. */
#include "model/regression/laplace.h"

typedef struct {
  double mean, sd, mean_offset, least_offset;
} response_summary;

static double weight_of(const clb_glm_data *data, size_t i) {
  return data->weights == NULL ? 1 : data->weights[i];
}

static response_summary summarise_response(const clb_glm_data *data, double total_weight) {
  response_summary out = {0};
  if (total_weight == 0) return out;
  for (size_t i = 0; i < data->rows; i++) {
    const double share = weight_of(data, i) / total_weight;
    out.mean += share * data->y[i];
    if (data->offset == NULL) continue;
    out.mean_offset += share * data->offset[i];
    out.least_offset = i == 0 ? data->offset[i] : fmin(out.least_offset, data->offset[i]);
  }
  for (size_t i = 0; i < data->rows && clb_has_residual_scale(data->family); i++) {
    out.sd += weight_of(data, i) * (data->y[i] - out.mean) * (data->y[i] - out.mean);
  }
  out.sd = sqrt(out.sd / total_weight);
  return out;
}

static double typical_predictor(const clb_family *family, const response_summary *y) {
  if (family->link == CLB_LINK_IDENTITY) return y->mean - y->mean_offset;
  if (family->link == CLB_LINK_INVERSE) return 1 / y->mean - y->least_offset;
  if (family->link == CLB_LINK_LOG && y->mean > 0) return log(y->mean) - y->mean_offset;
  return -y->mean_offset;
}

/* Scalar i, which is an intercept or a slope. */
static double typical_coefficient(const clb_glm_layout *layout, size_t i, double predictor) {
  const clb_scalar *scalar = &layout->scalars[i];
  if (layout->total_weight == 0) return scalar->transform == CLB_EXP ? scalar->prior->scale : 0;
  const size_t j = i % layout->width;
  if (j == 0) return predictor;
  const double mean = layout->model->column_mean[j - 1], sd = layout->model->column_sd[j - 1];
  const double square = mean * mean + sd * sd;
  /* With no intercept, the slopes alone must make an inverse link's predictor positive. */
  const bool inverse = layout->family->link == CLB_LINK_INVERSE;
  if (inverse && !layout->centred && square > 0) return predictor * mean / square;
  return scalar->transform == CLB_EXP ? fmin(scalar->prior->scale, 0.1 / sqrt(square)) : 0;
}

/* Cutpoint k is the logit of the share of rows below it, with half a row added to each class. */
static double typical_dpar(const clb_glm_layout *layout, size_t k, const response_summary *y) {
  const clb_glm_data *data = layout->data;
  if (!clb_has_cutpoints(data->family)) {
    const clb_dpar *dpar = &data->family->dpars[k];
    return dpar->kind != CLB_DPAR_SCALE ? dpar->initial : y->sd > 0 ? y->sd : 1;
  }
  double below = (double)(k + 1) / 2, above = (double)(data->classes - k - 1) / 2;
  for (size_t i = 0; i < data->rows && layout->total_weight > 0; i++) {
    *(data->y[i] <= (double)k ? &below : &above) += weight_of(data, i);
  }
  return log(below / above) + y->mean_offset;
}

clb_status clb_glm_initialise(clb_glm_laplace *laplace, clb_error *err) {
  const clb_glm_layout *layout = laplace->layout;
  const response_summary y = summarise_response(layout->data, layout->total_weight);
  double before = 0;
  for (size_t i = 0; i < layout->scalar_count; i++) {
    const clb_scalar *scalar = &layout->scalars[i];
    if (scalar->transform == CLB_FIXED || scalar->transform == CLB_SINH) continue;
    const double value = scalar < layout->dpars
                             ? typical_coefficient(layout, i, typical_predictor(layout->family, &y))
                             : typical_dpar(layout, scalar->index - layout->first_dpar, &y);
    double x = value;
    if (scalar->transform == CLB_EXP) x = log(value > scalar->lower ? value - scalar->lower : 0.1);
    if (scalar->transform == CLB_ORDERED) x = clb_softplus_free(value - before);
    laplace->point.x[scalar->position] = x;
    before = value;
  }
  CLB_TRY(clb_glm_log_posterior(laplace, &laplace->point, err));
  if (isfinite(laplace->point.value)) return CLB_OK;
  return clb_fail(err, CLB_NUMERICAL,
                  "The likelihood is zero or overflows at the starting values. Check the offset "
                  "and any `constant()` prior, rescale the response, or use another link.");
}
