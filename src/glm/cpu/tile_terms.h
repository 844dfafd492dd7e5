/* The families' formulas over a tile's rows. Part of tile_steps.h. */
#ifndef CLB_GLM_CPU_TILE_TERMS_H
#define CLB_GLM_CPU_TILE_TERMS_H

#include "glm/cpu/tile.h"
#include "simd/vectors.h"

/* These need `real`. */
#include "glm/family.h"
#include "glm/family_table.h"

typedef struct {
  real value, d_first, excess;
} running_sums;

typedef struct {
  real first, second;
} term_arguments;

CLB_INLINE term_arguments arguments_at(const clb_term_rows *rows, const clb_aux_kind aux,
                                       size_t row) {
  if (aux != CLB_AUX_CUTPOINTS) {
    return (term_arguments){clb_real(rows->prepared[0]), clb_real(rows->prepared[1])};
  }
  term_arguments around;
  clb_look_up_pairs(rows->prepared, rows->classes, rows->y + row, &around.first, &around.second);
  return around;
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

/* Rows that add to the same place in memory wait for each other. With few classes that is most
 * rows, so their derivatives are kept, and then summed in a sweep for each cutpoint. */
enum { FEW_CLASSES = CLB_LANES == 2 ? 0 : CLB_LANES == 4 ? 6 : 12 };

typedef struct {
  real first[CLB_MAX_TILE / CLB_LANES], second[CLB_MAX_TILE / CLB_LANES];
} cutpoint_terms;

CLB_INLINE void sum_by_cutpoint(const clb_term_rows *rows, const cutpoint_terms *kept,
                                double *sums) {
  for (size_t k = 0; k + 1 < rows->classes; k++) {
    const real below = clb_real((double)(int)k), above = below + 1;
    real sum = clb_real(0);
    for (size_t at = 0; at < rows->count / CLB_LANES; at++) {
      const real y = clb_load(rows->y + at * CLB_LANES);
      sum += (real)(((y == below) & (clb_mask)kept->second[at]) |
                    ((y == above) & (clb_mask)kept->first[at]));
    }
    sums[3 + 2 * k] += clb_lane_sum(sum);
  }
}

CLB_INLINE void add_term(const clb_term_rows *rows, const clb_aux_kind aux, const bool plain,
                         const bool folds, size_t row, clb_term term, running_sums *running,
                         cutpoint_terms *kept, double *sums) {
  running->value += folds ? term.linear : weighted(rows, plain, row, term.value);
  if (folds) running->excess = clb_fold(running->excess, term.excess);
  clb_store(rows->eta + row, weighted(rows, plain, row, term.d_eta));
  const real d_first = weighted(rows, plain, row, term.d_first);
  if (aux == CLB_AUX_POSITIVE) running->d_first += d_first;
  if (aux != CLB_AUX_CUTPOINTS) return;
  const real d_second = weighted(rows, plain, row, term.d_second);
  if (rows->classes <= FEW_CLASSES) {
    kept->first[row / CLB_LANES] = d_first, kept->second[row / CLB_LANES] = d_second;
  } else {
    clb_add_to_pairs(sums + 2, rows->y + row, d_first, d_second);
  }
}

CLB_INLINE void finish_sums(const running_sums *running, const clb_aux_kind aux, const bool folds,
                            double *sums) {
  sums[0] += clb_lane_sum(folds ? running->value - clb_log1p(running->excess) : running->value);
  if (aux == CLB_AUX_POSITIVE) sums[2] += clb_lane_sum(running->d_first);
}

CLB_INLINE void store_description(const clb_term_rows *rows, size_t row, clb_term term, double *d_y,
                                  double *information) {
  clb_store(rows->eta + row, weighted(rows, false, row, term.d_eta));
  clb_store(d_y + row, weighted(rows, false, row, term.d_y));
  clb_store(information + row, weighted(rows, false, row, term.information));
}

/* A tile has at most 128 rows in a lane, so a folded excess stays below 4^128. */
#define DEFINE_TERM_STEPS(key, stem, aux, support, traits)                                         \
  CLB_INLINE clb_term key##_at(const clb_term_rows *rows, const bool folds, size_t row) {          \
    const term_arguments at = arguments_at(rows, aux, row);                                        \
    return key##_lpdf(clb_load(rows->y + row), folds ? clb_real(1) : clb_load(rows->extra + row),  \
                      clb_load(rows->eta + row), at.first, at.second);                             \
  }                                                                                                \
  CLB_INLINE void key##_sum_as(const clb_term_rows rows, const bool plain, double *sums,           \
                               clb_fetch *fetch) {                                                 \
    const bool folds = plain && (CLB_FOLDS & (traits)) != 0;                                       \
    cutpoint_terms kept;                                                                           \
    running_sums running = {{0}, {0}, {0}};                                                        \
    for (size_t row = 0; row < rows.count;) {                                                      \
      const size_t end = fetch_with_rows(&rows, row, (CLB_EXTRAS & (traits)) != 0, fetch);         \
      running_sums part = {{0}, {0}, running.excess};                                              \
      for (; row < end; row += CLB_LANES) {                                                        \
        add_term(&rows, aux, plain, folds, row, key##_at(&rows, folds, row), &part, &kept, sums);  \
      }                                                                                            \
      running =                                                                                    \
          (running_sums){running.value + part.value, running.d_first + part.d_first, part.excess}; \
    }                                                                                              \
    if ((aux) == CLB_AUX_CUTPOINTS && rows.classes <= FEW_CLASSES)                                 \
      sum_by_cutpoint(&rows, &kept, sums);                                                         \
    finish_sums(&running, aux, folds, sums);                                                       \
  }                                                                                                \
  static CLB_TARGET void key##_sum(const clb_term_rows *rows, double *sums, clb_fetch *fetch) {    \
    if (rows->weights == NULL) {                                                                   \
      key##_sum_as(*rows, true, sums, fetch);                                                      \
    } else {                                                                                       \
      key##_sum_as(*rows, false, sums, fetch);                                                     \
    }                                                                                              \
  }                                                                                                \
  static CLB_TARGET void key##_describe(const clb_term_rows *rows, size_t a, size_t b,             \
                                        double *d_y, double *information) {                        \
    (void)a, (void)b;                                                                              \
    for (size_t row = 0; row < rows->count; row += CLB_LANES) {                                    \
      store_description(rows, row, key##_at(rows, false, row), d_y, information);                  \
    }                                                                                              \
  }

CLB_SINGLE_FAMILIES(DEFINE_TERM_STEPS)

CLB_INLINE clb_term categorical_at(const clb_term_rows *rows, size_t row) {
  return categorical_lpdf(clb_load(rows->y + row), (real *)(void *)(rows->eta + row),
                          rows->predictors, CLB_TILE_STRIDE / CLB_LANES);
}

CLB_INLINE void categorical_weigh(const clb_term_rows *rows, size_t row) {
  for (size_t a = 0; a < rows->predictors; a++) {
    double *d_eta = rows->eta + a * CLB_TILE_STRIDE + row;
    clb_store(d_eta, weighted(rows, false, row, clb_load(d_eta)));
  }
}

static CLB_TARGET void categorical_sum(const clb_term_rows *rows, double *sums, clb_fetch *fetch) {
  const bool plain = rows->weights == NULL;
  const bool folds = plain && rows->predictors < 200; /* 200^128 is still finite */
  running_sums running = {{0}, {0}, {0}};
  for (size_t row = 0; row < rows->count; row += CLB_LANES) {
    if (row % FETCH_ROWS == 0) fetch_with_rows(rows, row, false, fetch);
    const clb_term term = categorical_at(rows, row);
    if (folds) {
      running.value += term.linear;
      running.excess = clb_fold(running.excess, term.excess);
    } else {
      running.value += weighted(rows, plain, row, term.linear - clb_log1p(term.excess));
      if (!plain) categorical_weigh(rows, row);
    }
  }
  finish_sums(&running, CLB_AUX_NONE, folds, sums);
}

static CLB_TARGET void categorical_describe(const clb_term_rows *rows, size_t a, size_t b,
                                            double *d_y, double *information) {
  for (size_t row = 0; row < rows->count; row += CLB_LANES) {
    categorical_at(rows, row);
    const real d_a = clb_load(rows->eta + a * CLB_TILE_STRIDE + row);
    const real d_b = clb_load(rows->eta + b * CLB_TILE_STRIDE + row);
    const real bend = categorical_information(clb_load(rows->y + row), d_a, d_b, a, b);
    clb_store(information + row, weighted(rows, false, row, bend));
    clb_store(d_y + row, clb_real(0));
    categorical_weigh(rows, row);
  }
}

#define DEFINE_FIXED_SUM(key, stem, aux, support, traits)                                      \
  static CLB_TARGET void key##_sum_fixed(const double *y, const double *weights, size_t count, \
                                         const double *prepared, double *sums) {               \
    const real first = clb_real(prepared[0]), second = clb_real(prepared[1]);                  \
    real value = clb_real(0), derivative = clb_real(0);                                        \
    for (size_t k = 0; k < count; k += CLB_LANES) {                                            \
      const real weight = clb_select(clb_within(k, count), clb_load(weights + k), 0.0);        \
      const clb_term term = stem##_fixed(clb_load(y + k), first, second);                      \
      value += clb_times(weight, term.value);                                                  \
      derivative += clb_times(weight, term.d_first);                                           \
    }                                                                                          \
    sums[0] += clb_lane_sum(value);                                                            \
    sums[1] += clb_lane_sum(derivative);                                                       \
  }
CLB_FAMILIES(DEFINE_FIXED_SUM)

#define AS_TERM_STEPS(key, stem, aux, support, traits) \
  {key##_sum, key##_describe, (aux) == CLB_AUX_POSITIVE ? key##_sum_fixed : NULL},
static const clb_term_steps terms[] = {CLB_FAMILIES(AS_TERM_STEPS)};

#endif
