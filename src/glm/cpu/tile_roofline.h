/* Loops that do one thing each, as fast as the processor can. Part of tile_steps.h. */
#ifndef CLB_GLM_CPU_TILE_ROOFLINE_H
#define CLB_GLM_CPU_TILE_ROOFLINE_H

#include "glm/cpu/tile_terms.h"

static CLB_TARGET void read_runs(const double *x, size_t count, size_t runs, size_t ahead) {
  const size_t length = count / runs;
  real sums[CLB_LINE / CLB_LANES] = {{0}};
  for (size_t first = 0; first < length; first += CLB_LINE) {
    for (size_t at = first; at < count; at += length) {
      if (ahead > 0) __builtin_prefetch(x + at + ahead, 0, 2);
      CLB_UNROLL
      for (size_t k = 0; k < CLB_LINE / CLB_LANES; k++) sums[k] += clb_load(x + at + k * CLB_LANES);
    }
  }
  CLB_UNROLL
  for (size_t k = 0; k < CLB_LINE / CLB_LANES; k++) CLB_KEEP(sums[k]);
}

static CLB_TARGET void multiply_add(size_t count, double factor) {
  enum { SUMS = 12 }; /* enough to hide the delay of each */
  real sums[SUMS];
  CLB_UNROLL
  for (size_t k = 0; k < SUMS; k++) sums[k] = clb_count_from((double)k);
  for (size_t done = 0; done < count; done += (size_t)SUMS * CLB_LANES) {
    CLB_UNROLL
    for (size_t k = 0; k < SUMS; k++) {
      sums[k] = clb_multiply_add(sums[k], clb_real(factor), clb_real(factor));
    }
  }
  CLB_UNROLL
  for (size_t k = 0; k < SUMS; k++) CLB_KEEP(sums[k]);
}

/* No row waits for another, and whatever depends on the response alone leaves the loop. */
#define DEFINE_FORMULA(key, stem, support, dpars, traits, ...)                                 \
  static CLB_TARGET void key##_formula(size_t count, size_t predictors, double y,              \
                                       double *scratch) {                                      \
    const clb_obs obs = {                                                                      \
        .y = clb_real(y),                                                                      \
        .extra = clb_real((CLB_EXTRAS & (traits)) != 0 ? y / 2 : 1),                           \
        .dpar = {clb_dpar_forms(clb_real(y / 3)), clb_dpar_forms(clb_real(2 * y))},            \
        .predictors = predictors,                                                              \
        .stride = CLB_FORMULA_ROWS / CLB_LANES};                                               \
    real own = clb_count_from(4) / 8, d_own = own;                                             \
    for (size_t done = 0; done < count; done += CLB_LANES) {                                   \
      CLB_HIDE(own);                                                                           \
      /* Among classes, one row's derivatives are a much later row's predictors. */            \
      real *many = predictors_at(scratch, done % CLB_FORMULA_ROWS);                            \
      const clb_term term = (support) == CLB_SUPPORT_CLASSES ? key##_lpdf(&obs, many, many)    \
                                                             : key##_lpdf(&obs, &own, &d_own); \
      CLB_KEEP((CLB_FOLDS & (traits)) != 0 ? term.linear : term.value);                        \
      CLB_KEEP(term.excess);                                                                   \
      CLB_KEEP(d_own);                                                                         \
      for (size_t k = 0; k < CLB_MOST_DPARS; k++) CLB_KEEP(term.d_dpar[k]);                    \
    }                                                                                          \
  }
CLB_FAMILIES(DEFINE_FORMULA)

#define AS_FORMULA(key, ...) key##_formula,
static const clb_formula_loop formulas[] = {CLB_FAMILIES(AS_FORMULA)};

static const clb_roofline_steps roofline = {read_runs, multiply_add, formulas};

#endif
