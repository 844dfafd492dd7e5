/* Defines the table SERIES_STEPS for vectors of CLB_LANES doubles. */
#define CLB_PREDICTS
#define CLB_ORDERED_VALUES
#define CLB_CATEGORICAL_VALUES

#include "glm/pointwise/series.h"
#include "simd/vectors.h"

/* These need `real`. */
#include "glm/family_table.h"
#include "kernels/glm/pointwise/values.h"

static CLB_TARGET void add_scaled(double *to, const double *from, double factor, size_t count) {
  size_t i = 0;
  for (; i + CLB_LANES <= count; i += CLB_LANES) {
    clb_store(to + i, clb_load(to + i) + factor * clb_load(from + i));
  }
  for (; i < count; i++) to[i] += factor * from[i];
}

CLB_INLINE clb_row_draw first_point(const clb_draw_run *run) {
  const clb_pointwise_job *job = run->job;
  clb_bits key = clb_row_key((clb_bits){0} + job->seed, run->row);
  for (size_t lane = 0; lane < CLB_LANES; lane++) {
    key[lane] += (run->first_draw + lane) * CLB_KEY_PER_DRAW;
  }
  return (clb_row_draw){.row = *run->inputs,
                        .classes = job->data->classes,
                        .predictors = job->data->predictors,
                        .key = key,
                        .prepared = job->prepared + run->first_draw,
                        .fixed = job->fixed + run->first_draw,
                        .fixed_count = job->fixed_count,
                        .table_stride = job->stride,
                        .eta = run->eta,
                        .out = run->out,
                        .eta_stride = run->eta_stride,
                        .out_stride = run->out_stride};
}

CLB_INLINE void advance(clb_row_draw *at) {
  at->key += (clb_long)CLB_LANES * CLB_KEY_PER_DRAW;
  at->prepared += CLB_LANES;
  at->fixed += CLB_LANES;
  at->eta += CLB_LANES;
  at->out += CLB_LANES;
}

#define DEFINE_VALUES(key, stem, support, dpars, traits, ...) \
  CLB_DEFINE_VALUES(key, stem, dpars, (CLB_FIXED_BY_Y & (traits)) != 0)
CLB_MEAN_FAMILIES(DEFINE_VALUES)

/* The log likelihood gets a loop of its own, which keeps its constants in registers. The other
 * loop names its quantities, so that it holds no second copy of that formula. */
#define DEFINE_RUN(key, ...)                                                              \
  static CLB_TARGET void key##_run(const clb_draw_run *run) {                             \
    const clb_quantity wanted = run->job->quantity;                                       \
    const bool has_log_lik = wanted == CLB_LOG_LIK || wanted == CLB_LOG_LIK_EXPECTED;     \
    const bool is_mean = wanted != CLB_PREDICTED && wanted != CLB_MEAN_VARIANCE;          \
    const clb_quantity other = is_mean ? CLB_EXPECTED : wanted;                           \
    const double *end = run->eta + run->count;                                            \
    clb_row_draw at = first_point(run);                                                   \
    for (; has_log_lik && at.eta < end; advance(&at)) key##_values(CLB_LOG_LIK, &at);     \
    at = first_point(run);                                                                \
    at.out += has_log_lik * at.out_stride;                                                \
    for (; wanted != CLB_LOG_LIK && at.eta < end; advance(&at)) key##_values(other, &at); \
  }
CLB_FAMILIES(DEFINE_RUN)

#define AS_RUN(key, ...) key##_run,
static void (*const runs[])(const clb_draw_run *) = {CLB_FAMILIES(AS_RUN)};

const clb_series_steps SERIES_STEPS = {.add_scaled = add_scaled, .values = runs};
