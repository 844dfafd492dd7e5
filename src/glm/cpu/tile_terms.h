/* The families' formulas over a tile's rows. Part of tile_steps.h. */
#ifndef CLB_GLM_CPU_TILE_TERMS_H
#define CLB_GLM_CPU_TILE_TERMS_H

#include "glm/cpu/tile.h"
#include "simd/vectors.h"

/* This needs `real`. */
#include "glm/family_table.h"

/* The columns of a family's row in the table that its loops are compiled for. */
typedef struct {
  clb_support support;
  size_t dpars;
  unsigned traits;
} family_form;

typedef struct {
  real value, d_dpar[CLB_MOST_DPARS], excess;
} running_sums;

CLB_INLINE real *predictors_at(double *eta, size_t row) { return (real *)(void *)(eta + row); }

CLB_INLINE void observe(const clb_term_rows *rows, const family_form form, const bool folds,
                        size_t row, clb_obs *obs) {
  *obs = (clb_obs){.y = clb_load(rows->y + row),
                   .extra = folds ? clb_real(1) : clb_load(rows->extra + row),
                   .predictors = form.support == CLB_SUPPORT_CLASSES ? rows->predictors : 1,
                   .stride = CLB_TILE_STRIDE / CLB_LANES};
  CLB_UNROLL
  for (size_t k = 0; k < form.dpars; k++) {
    const double *forms = rows->prepared + CLB_DPAR_FORMS * k;
    obs->dpar[k] = (clb_dpar_value){clb_real(forms[0]), clb_real(forms[1]), clb_real(forms[2])};
  }
  if (form.support != CLB_SUPPORT_ORDERED) return;
  clb_look_up_pairs(rows->prepared, rows->classes, rows->y + row, &obs->dpar[0].value,
                    &obs->dpar[1].value);
}

enum { FETCH_ROWS = 32 };

/* A formula can take longer than the products, so it must keep the memory busy too. This asks for
 * the share of the next tile that goes with the FETCH_ROWS rows from `row` on, and returns their
 * end. */
CLB_INLINE size_t fetch_with_rows(const clb_term_rows *rows, size_t row, const bool has_extra,
                                  clb_fetch *fetch) {
  if (fetch->step > 0) {
    CLB_UNROLL
    for (size_t i = CLB_MAX_TILE; i < CLB_MAX_TILE + FETCH_ROWS; i += CLB_LINE) {
      __builtin_prefetch(rows->y + row + i, 0, 2);
      if (has_extra) __builtin_prefetch(rows->extra + row + i, 0, 2);
    }
    const char *at = fetch->at;
    fetch->at += FETCH_ROWS / CLB_LANES * fetch->step;
    for (; at < fetch->at; at += CLB_LINE * sizeof(double)) __builtin_prefetch(at, 0, 2);
  }
  return row + FETCH_ROWS < rows->count ? row + FETCH_ROWS : rows->count;
}

CLB_INLINE real weighted(const clb_term_rows *rows, const bool plain, size_t row, real x) {
  return plain ? x : clb_times(clb_load(rows->weights + row), x);
}

CLB_INLINE void weigh_derivatives(const clb_term_rows *rows, const clb_obs *obs, size_t row,
                                  real *d_eta) {
  for (size_t a = 0; a < obs->predictors; a++) {
    d_eta[a * obs->stride] = weighted(rows, false, row, d_eta[a * obs->stride]);
  }
}

/* Rows that add to the same place in memory wait for each other. With few classes that is most
 * rows, so their derivatives are kept, and then summed in a sweep for each cutpoint. */
enum { FEW_CLASSES = CLB_LANES == 2 ? 0 : CLB_LANES == 4 ? 6 : 12 };

typedef struct {
  real lower[CLB_MAX_TILE / CLB_LANES], upper[CLB_MAX_TILE / CLB_LANES];
} cutpoint_terms;

CLB_INLINE void sum_by_cutpoint(const clb_term_rows *rows, const cutpoint_terms *kept,
                                double *sums) {
  for (size_t k = 0; k + 1 < rows->classes; k++) {
    const real below = clb_real((double)(int)k), above = below + 1;
    real sum = clb_real(0);
    for (size_t at = 0; at < rows->count / CLB_LANES; at++) {
      const real y = clb_load(rows->y + at * CLB_LANES);
      sum += (real)(((y == below) & (clb_mask)kept->upper[at]) |
                    ((y == above) & (clb_mask)kept->lower[at]));
    }
    sums[3 + 2 * k] += clb_lane_sum(sum);
  }
}

CLB_INLINE void add_term(const clb_term_rows *rows, const family_form form, const bool plain,
                         size_t row, const clb_term *term, running_sums *running,
                         cutpoint_terms *kept, double *sums) {
  const bool folds = plain && (form.traits & CLB_FOLDS) != 0;
  running->value += folds ? term->linear : weighted(rows, plain, row, term->value);
  if (folds) running->excess = clb_fold(running->excess, term->excess);
  CLB_UNROLL
  for (size_t k = 0; k < form.dpars; k++)
    running->d_dpar[k] += weighted(rows, plain, row, term->d_dpar[k]);
  if (form.support != CLB_SUPPORT_ORDERED) return;
  const real lower = weighted(rows, plain, row, term->d_dpar[0]);
  const real upper = weighted(rows, plain, row, term->d_dpar[1]);
  if (rows->classes <= FEW_CLASSES) {
    kept->lower[row / CLB_LANES] = lower, kept->upper[row / CLB_LANES] = upper;
  } else {
    clb_add_to_pairs(sums + 2, rows->y + row, lower, upper);
  }
}

CLB_INLINE void add_part(running_sums *running, const running_sums *part, const size_t dpars) {
  running->value += part->value;
  running->excess = part->excess;
  CLB_UNROLL
  for (size_t k = 0; k < dpars; k++) running->d_dpar[k] += part->d_dpar[k];
}

CLB_INLINE void finish_sums(const running_sums *running, const size_t dpars, const bool folds,
                            double *sums) {
  sums[0] += clb_lane_sum(folds ? running->value - clb_log1p(running->excess) : running->value);
  CLB_UNROLL
  for (size_t k = 0; k < dpars; k++) sums[2 + k] += clb_lane_sum(running->d_dpar[k]);
}

#define DEFINE_TERM_STEPS(key, stem, support, dpars, traits, ...)                                \
  CLB_INLINE void key##_sum_as(const clb_term_rows rows, const bool plain, double *sums,         \
                               clb_fetch *fetch) {                                               \
    const family_form form = {support, dpars, traits};                                           \
    const bool folds = plain && (CLB_FOLDS & (traits)) != 0;                                     \
    cutpoint_terms kept;                                                                         \
    running_sums running = {.value = {0}};                                                       \
    for (size_t row = 0; row < rows.count;) {                                                    \
      const size_t end = fetch_with_rows(&rows, row, (CLB_EXTRAS & (traits)) != 0, fetch);       \
      running_sums part = {.excess = running.excess};                                            \
      for (; row < end; row += CLB_LANES) {                                                      \
        clb_obs obs;                                                                             \
        observe(&rows, form, folds, row, &obs);                                                  \
        real *eta = predictors_at(rows.eta, row);                                                \
        const clb_term term = key##_lpdf(&obs, eta, eta);                                        \
        if (!plain) weigh_derivatives(&rows, &obs, row, eta);                                    \
        add_term(&rows, form, plain, row, &term, &part, &kept, sums);                            \
      }                                                                                          \
      add_part(&running, &part, dpars);                                                          \
    }                                                                                            \
    if ((support) == CLB_SUPPORT_ORDERED && rows.classes <= FEW_CLASSES)                         \
      sum_by_cutpoint(&rows, &kept, sums);                                                       \
    finish_sums(&running, dpars, folds, sums);                                                   \
  }                                                                                              \
  static CLB_TARGET void key##_sum(const clb_term_rows *rows, double *sums, clb_fetch *fetch) {  \
    if (rows->weights == NULL) {                                                                 \
      key##_sum_as(*rows, true, sums, fetch);                                                    \
    } else {                                                                                     \
      key##_sum_as(*rows, false, sums, fetch);                                                   \
    }                                                                                            \
  }                                                                                              \
  static CLB_TARGET void key##_describe(const clb_term_rows *rows, const clb_description *out) { \
    for (size_t row = 0; row < rows->count; row += CLB_LANES) {                                  \
      clb_obs obs;                                                                               \
      observe(rows, (family_form){support, dpars, traits}, false, row, &obs);                    \
      obs.a = out->a, obs.b = out->b;                                                            \
      real *d_eta = predictors_at(out->d_eta, row);                                              \
      const clb_term term = key##_lpdf(&obs, predictors_at(rows->eta, row), d_eta);              \
      weigh_derivatives(rows, &obs, row, d_eta);                                                 \
      clb_store(out->d_y + row, weighted(rows, false, row, term.d_y));                           \
      clb_store(out->information + row, weighted(rows, false, row, term.information));           \
    }                                                                                            \
  }
CLB_FAMILIES(DEFINE_TERM_STEPS)

#define DEFINE_FIXED_SUM(key, stem, support, dpars, ...)                                          \
  static CLB_TARGET void key##_sum_fixed(const double *y, const double *weights, size_t count,    \
                                         const double *values, double *sums) {                    \
    const size_t dpar_count = dpars;                                                              \
    clb_obs obs = {.predictors = 1};                                                              \
    real totals[1 + CLB_MOST_DPARS] = {{0}};                                                      \
    for (size_t k = 0; k < dpar_count; k++) obs.dpar[k] = clb_dpar_forms(clb_real(values[k]));    \
    for (size_t i = 0; i < count; i += CLB_LANES) {                                               \
      const real weight = clb_select(clb_within(i, count), clb_load(weights + i), 0.0);           \
      obs.y = clb_load(y + i);                                                                    \
      const clb_term term = stem##_fixed(&obs);                                                   \
      totals[0] += clb_times(weight, term.value);                                                 \
      for (size_t k = 0; k < dpar_count; k++) totals[1 + k] += clb_times(weight, term.d_dpar[k]); \
    }                                                                                             \
    for (size_t k = 0; k <= dpar_count; k++) sums[k] += clb_lane_sum(totals[k]);                  \
  }
CLB_FAMILIES(DEFINE_FIXED_SUM)

#define AS_TERM_STEPS(key, stem, support, dpars, traits, ...) \
  {key##_sum, key##_describe,                                 \
   (dpars) > 0 && (CLB_FIXED_BY_Y & (traits)) != 0 ? key##_sum_fixed : NULL},
static const clb_term_steps terms[] = {CLB_FAMILIES(AS_TERM_STEPS)};

#endif
