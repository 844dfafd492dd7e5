/* A first guess at the unconstrained parameters, from the response alone. */
#include <math.h>
#include <string.h>

#include "glm/family.h"
#include "model/regression/model.h"

typedef struct {
  double mean, sd, mean_offset, least_offset;
} response_summary;

static double weight_of(const clb_glm_data *data, size_t i) {
  return data->weights == NULL ? 1 : data->weights[i];
}

static response_summary summarise_response(const clb_glm *model) {
  const clb_glm_data *data = model->data;
  response_summary out = {0};
  for (size_t i = 0; i < data->rows; i++) {
    const double share = weight_of(data, i) / model->total_weight;
    out.mean += share * data->y[i];
    if (data->offset == NULL) continue;
    out.mean_offset += share * data->offset[i];
    out.least_offset = i == 0 ? data->offset[i] : fmin(out.least_offset, data->offset[i]);
  }
  for (size_t i = 0; i < data->rows && model->gaussian; i++) {
    out.sd += weight_of(data, i) * (data->y[i] - out.mean) * (data->y[i] - out.mean);
  }
  out.sd = sqrt(out.sd / model->total_weight);
  return out;
}

static bool has_link(const clb_glm *model, const char *link) {
  return strcmp(strrchr(model->data->family->key, '_') == NULL
                    ? ""
                    : strrchr(model->data->family->key, '_') + 1,
                link) == 0;
}

static double typical_predictor(const clb_glm *model, const response_summary *y) {
  if (has_link(model, "identity")) return y->mean - y->mean_offset;
  if (has_link(model, "inverse")) return 1 / y->mean - y->least_offset;
  if (has_link(model, "log") && y->mean > 0) return log(y->mean) - y->mean_offset;
  return -y->mean_offset;
}

/* The logit of the share of rows in classes up to k, with half a row added to each class. */
static double typical_cutpoint(const clb_glm *model, size_t k) {
  const clb_glm_data *data = model->data;
  double below = (double)(k + 1) / 2, above = (double)(data->classes - k - 1) / 2;
  for (size_t i = 0; i < data->rows && model->total_weight > 0; i++) {
    *(data->y[i] <= (double)k ? &below : &above) += weight_of(data, i);
  }
  return log(below / above);
}

static double typical_slope(const clb_glm *model, const clb_scalar *scalar, size_t column,
                            double predictor) {
  const double mean = model->spec->column_mean[column], sd = model->spec->column_sd[column];
  const double square = mean * mean + sd * sd;
  /* With no intercept, the slopes alone must make an inverse link's predictor positive. */
  if (has_link(model, "inverse") && !model->centred && square > 0) return predictor * mean / square;
  if (scalar->transform != CLB_EXP) return 0;
  return fmin(scalar->prior->scale, 0.1 / sqrt(square));
}

static double typical_parameter(const clb_glm *model, size_t compact, const response_summary *y) {
  const clb_scalar *scalar = &model->scalars[compact];
  if (scalar->index >= model->first_dpar) {
    if (clb_has_cutpoints(model->data->family)) {
      return typical_cutpoint(model, scalar->index - model->first_dpar) + y->mean_offset;
    }
    return y->sd > 0 ? y->sd : 1;
  }
  if (model->total_weight == 0) return scalar->transform == CLB_EXP ? scalar->prior->scale : 0;
  const size_t column = compact % model->width;
  const double predictor = typical_predictor(model, y);
  return column == 0 ? predictor : typical_slope(model, scalar, column - 1, predictor);
}

clb_status clb_glm_start(clb_glm *model, clb_error *err) {
  const response_summary y =
      model->total_weight > 0 ? summarise_response(model) : (response_summary){0};
  double before = 0;
  for (size_t i = 0; i < model->scalar_count; i++) {
    const clb_scalar *scalar = &model->scalars[i];
    if (scalar->transform == CLB_FIXED || scalar->transform == CLB_SINH) continue;
    const double parameter = typical_parameter(model, i, &y);
    const double size = scalar->transform == CLB_ORDERED ? parameter - before : parameter;
    double *x = &model->expansion_point.x[scalar->position];
    *x = scalar->transform == CLB_IDENTITY ? parameter : log(size > 0 ? size : 0.1);
    if (scalar->transform == CLB_ORDERED) *x = size + log1p(-exp(-size));
    before = parameter;
  }
  CLB_TRY(clb_glm_log_density(model, &model->expansion_point, err));
  if (isfinite(model->expansion_point.value)) return CLB_OK;
  return clb_fail(err, CLB_NUMERICAL,
                  "The likelihood is zero or overflows at the starting values. Check the offset "
                  "and any `constant()` prior, rescale the response, or use another link.");
}
