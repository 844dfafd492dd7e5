/* Loops that do one thing each, as fast as the processor can. Each returns a sum of its results, so
 * that the compiler keeps the work. Part of tile_steps.h. */
#ifndef CLB_CPU_TILE_CEILINGS_H
#define CLB_CPU_TILE_CEILINGS_H

#include "cpu/tile_terms.h"

static CLB_TARGET double read_runs(const double *x, size_t count, size_t runs, size_t ahead) {
  const size_t length = count / runs;
  real sums[CLB_LINE / CLB_LANES] = {{0}};
  for (size_t first = 0; first < length; first += CLB_LINE) {
    for (size_t at = first; at < count; at += length) {
      if (ahead > 0) __builtin_prefetch(x + at + ahead, 0, 2);
      CLB_UNROLL
      for (size_t k = 0; k < CLB_LINE / CLB_LANES; k++) sums[k] += clb_load(x + at + k * CLB_LANES);
    }
  }
  for (size_t k = 1; k < CLB_LINE / CLB_LANES; k++) sums[0] += sums[k];
  return clb_lane_sum(sums[0]);
}

static CLB_TARGET double multiply_add(size_t count, double factor) {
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
  for (size_t k = 1; k < SUMS; k++) sums[0] += sums[k];
  return clb_lane_sum(sums[0]);
}

CLB_INLINE void keep_term(clb_term term, const bool folds, running_sums *running) {
  running->value += folds ? term.linear : term.value;
  if (folds) running->excess = clb_fold(running->excess, term.excess);
  CLB_KEEP(term.d_eta);
  CLB_KEEP(term.d_first);
  CLB_KEEP(term.d_second);
}

/* The response is the same in every row, so whatever depends on it alone leaves the loop. */
#define DEFINE_FORMULA(key, stem, aux, support, traits)                               \
  static CLB_TARGET double key##_formula(size_t count, size_t predictors, double y,   \
                                         double *room) {                              \
    (void)predictors;                                                                 \
    const bool folds = (CLB_FOLDS & (traits)) != 0;                                   \
    const real extra = clb_real((CLB_EXTRAS & (traits)) != 0 ? room[0] : 1);          \
    const real first = clb_real(y / 2), second = clb_real(2 * y);                     \
    running_sums running = {{0}, {0}, {0}};                                           \
    real eta = clb_count_from(4) / 8;                                                 \
    for (size_t done = 0; done < count; done += CLB_LANES, eta += 1e-9) {             \
      keep_term(key##_term(clb_real(y), extra, eta, first, second), folds, &running); \
    }                                                                                 \
    return room[0] = 0, clb_lane_sum(running.value + running.excess);                 \
  }
CLB_SINGLE_FAMILIES(DEFINE_FORMULA)

/* One row's derivatives are a later row's predictors. */
static CLB_TARGET double categorical_formula(size_t count, size_t predictors, double y,
                                             double *room) {
  running_sums running = {{0}, {0}, {0}};
  for (size_t done = 0; done < count; done += CLB_LANES) {
    real *eta = (real *)(void *)(room + done % CLB_FORMULA_ROWS);
    keep_term(categorical_term(clb_real(y), eta, predictors, CLB_FORMULA_ROWS / CLB_LANES), true,
              &running);
  }
  return clb_lane_sum(running.value + running.excess);
}

#define AS_FORMULA(key, stem, aux, support, traits) key##_formula,
static const clb_formula_loop formulas[] = {CLB_FAMILIES(AS_FORMULA)};

static const clb_ceiling_steps ceilings = {read_runs, multiply_add, formulas};

#endif
