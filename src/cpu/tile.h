/* The steps of a pass over one tile of rows, compiled once for each width of vector.
 *
 * A tile's dense columns are stored as strips: each strip holds two registers' worth of rows,
 * column after column. An output is one linear predictor of one parameter vector. Outputs go in
 * groups of four, and a group's coefficients and gradient are arrays [coefficient][4], intercept
 * first. */
#ifndef CLB_CPU_TILE_H
#define CLB_CPU_TILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "core/family.h"
#include "core/glm_data.h"

enum {
  CLB_LINE = 8, /* doubles in a cache line */
  CLB_GROUP = 4,
  CLB_MAX_TILE = 256,
  CLB_TILE_GRAIN = 16,               /* whole strips at every width */
  CLB_TILE_STRIDE = CLB_MAX_TILE + 8 /* from one output's values to the next's */
};

typedef struct {
  const double *x;
  size_t rows; /* whole strips; rows past the data's end are 0 */
  size_t columns;
  /* As many values that will be needed soon. Each product fetches half of them as it goes. */
  const double *next;
} clb_dense_tile;

/* A tile's sparse entries of one kind. Every row has at least `width`, and those come first, as
 * [rows / 4][width][4]. The rest follow with their rows. */
typedef struct {
  size_t width, rest;
  uint32_t *place; /* CLB_GROUP times the coefficient's index */
  double *value;   /* NULL for the entries that are 1 */
  uint8_t *rest_row;
} clb_entries;

typedef struct {
  clb_entries ones, others;
} clb_sparse_tile;

/* Rows of one parameter vector. `count` is a multiple of the lanes. */
typedef struct {
  size_t count;
  const double *y, *extra;
  const double *weights;  /* NULL is for rows of weight 1 that fold if their family does */
  const double *prepared; /* from clb_family_prepare() */
  size_t predictors;
  double *eta; /* replaced by the weighted derivatives */
} clb_term_rows;

typedef struct {
  /* Adds the value to sums[0], and the derivative by auxiliary k to sums[2 + k]. sums[1] and the
   * element after the last auxiliary's are scratch. */
  void (*sum)(const clb_term_rows *rows, double *sums);
  /* Writes the weighted d_y, and curvature between predictors a and b. Needs `weights`. */
  void (*describe)(const clb_term_rows *rows, size_t a, size_t b, double *d_y, double *curvature);
  clb_fixed_summer sum_fixed;
} clb_term_steps;

enum { CLB_FORMULA_ROWS = 32 };

/* Evaluates a family at `count` rows. `room` has CLB_FORMULA_ROWS numbers for each predictor. */
typedef double (*clb_formula_loop)(size_t count, size_t predictors, double y, double *room);

/* For cpu/ceilings.h. */
typedef struct {
  /* Goes through `runs` equal parts at once, and asks for each value `ahead` values early. */
  double (*read)(const double *x, size_t count, size_t runs, size_t ahead);
  double (*multiply_add)(size_t count, double factor);
  const clb_formula_loop *formulas; /* by the family's index */
} clb_ceiling_steps;

typedef struct {
  size_t lanes;
  /* Lays out `count` rows from `first` on, centred. */
  void (*gather)(const clb_glm_data *data, size_t first, size_t count, double *x);
  /* The first `outputs` of a group: eta = offset + intercept + x coefficients. */
  void (*forward)(const clb_dense_tile *tile, const double *offset, const double *coefficients,
                  size_t outputs, double *eta);
  /* Adds the gradient of coefficients [from, to). Fetches the same columns of the tile that
   * starts at `next` meanwhile. */
  void (*backward)(const clb_dense_tile *tile, size_t from, size_t to, const double *d_eta,
                   size_t outputs, double *gradient, const double *next);
  /* out = weights times coefficient `index`'s column. */
  void (*weigh)(const clb_dense_tile *tile, size_t index, const double *weights, double *out);
  /* These add to a whole group. `rows` is a multiple of 4. */
  void (*sparse_forward)(const clb_sparse_tile *tile, size_t rows, const double *coefficients,
                         double *eta);
  void (*sparse_backward)(const clb_sparse_tile *tile, size_t rows, const double *d_eta,
                          double *gradient);
  /* total += part, and then part = 0. */
  void (*drain)(double *total, double *part, size_t count);
  const clb_term_steps *terms; /* by the family's index */
  const clb_ceiling_steps *ceilings;
} clb_tile_steps;

extern const clb_tile_steps clb_tile_steps_2, clb_tile_steps_4, clb_tile_steps_8;

#endif
