/* The steps of a pass over one tile of rows, compiled once for each width of vector.
 *
 * A tile's dense columns are stored as strips: each strip holds two registers' worth of rows,
 * column after column. An output is one linear predictor of one parameter vector. Outputs go in
 * groups of four, and a group's coefficients and gradient are arrays [coefficient][4], intercept
 * first. */
#ifndef CLB_GLM_CPU_TILE_H
#define CLB_GLM_CPU_TILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/sizes.h"
#include "glm/family.h"

enum {
  CLB_LINE = 8, /* doubles in a cache line */
  CLB_GROUP = 4,
  CLB_MAX_TILE = 256,
  CLB_SHORT_TILE = 64, /* with fewer rows, adding up the lanes is much of a backward product */
  CLB_TILE_GRAIN = 16, /* whole strips at every width */
  CLB_TILE_STRIDE = CLB_MAX_TILE + 8 /* from one output's values to the next's */
};

typedef struct {
  const double *x;
  size_t rows; /* whole strips; rows past the data's end are 0 */
  size_t columns;
} clb_dense_tile;

/* Memory that will be needed soon. A step asks for `step` bytes of it with each unit of its work,
 * so that they arrive meanwhile. The unit of a product is one column of a strip for one group, and
 * that of a formula is one register of rows. */
typedef struct {
  const char *at, *end;
  size_t step;
} clb_fetch;

/* The steps still ask for one address, so it should be in the cache. */
static inline clb_fetch clb_no_fetch(const void *near) { return (clb_fetch){near, near, 0}; }

/* Where outputs have their coefficients or gradient. */
typedef struct {
  size_t count;
  size_t group_size; /* from one group to the next */
  size_t spacing;    /* from one coefficient to the next: CLB_GROUP, or 1 if `count` is */
} clb_outputs;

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
  bool has_runs; /* four rows often share a column, as when they are sorted by a factor */
} clb_sparse_tile;

/* Whether four rows' entries are in one column. */
static inline bool clb_is_run(const uint32_t place[4]) {
  return ((place[0] ^ place[1]) | (place[0] ^ place[2]) | (place[0] ^ place[3])) == 0;
}

/* Rows of one parameter vector. `count` is a multiple of the lanes. */
typedef struct {
  size_t count;
  const double *y, *extra;
  const double *weights;  /* NULL is for rows of weight 1 that fold if their family does */
  const double *prepared; /* from clb_family_prepare() */
  size_t predictors, classes;
  double *eta; /* `sum` replaces it by the weighted derivatives */
} clb_term_rows;

/* Where the weighted values of each row go, with the information of the pair (a, b). */
typedef struct {
  size_t a, b;
  double *d_eta, *d_y, *information;
} clb_description;

typedef struct {
  /* Adds the value to sums[0] and d_dpar to those from sums[2] on; with cutpoints, so that
   * sums[3 + 2 k] + sums[4 + 2 k] is the derivative by cutpoint k. */
  void (*sum)(const clb_term_rows *rows, double *sums, clb_fetch *fetch);
  void (*describe)(const clb_term_rows *rows, const clb_description *out); /* needs `weights` */
  clb_fixed_summer sum_fixed;
} clb_term_steps;

enum { CLB_FORMULA_ROWS = 64 };

/* Evaluates a family at `count` rows. `scratch` has CLB_FORMULA_ROWS numbers for each predictor. */
typedef void (*clb_formula_loop)(size_t count, size_t predictors, double y, double *scratch);

/* For testing/roofline.h. */
typedef struct {
  /* Goes through `runs` equal parts at once, and asks for each value `ahead` values early. */
  void (*read)(const double *x, size_t count, size_t runs, size_t ahead);
  void (*multiply_add)(size_t count, double factor);
  const clb_formula_loop *formulas; /* by the family's index */
} clb_roofline_steps;

typedef struct {
  size_t lanes;
  /* Lays out `count` rows from `first` on, centred. */
  void (*gather)(const clb_glm_data *data, size_t first, size_t count, double *x);
  /* eta = offset + intercept + x coefficients, where `offset` may be NULL. It may write up to the
   * end of the last group. */
  void (*forward)(const clb_dense_tile *tile, const double *offset, const double *coefficients,
                  clb_outputs outputs, double *eta, clb_fetch *fetch);
  /* Adds the gradient of coefficients [from, to). */
  void (*backward)(const clb_dense_tile *tile, size_t from, size_t to, const double *d_eta,
                   clb_outputs outputs, double *gradient, clb_fetch *fetch);
  /* The same for all of them. It may read `d_eta` up to the end of the last group. */
  void (*backward_all)(const clb_dense_tile *tile, const double *d_eta, clb_outputs outputs,
                       double *gradient, clb_fetch *fetch);
  /* out = weights times coefficient `index`'s column. */
  void (*weigh)(const clb_dense_tile *tile, size_t index, const double *weights, double *out);
  /* These add to the results of the two above. `rows` is a multiple of 4. */
  void (*sparse_forward)(const clb_sparse_tile *tile, size_t rows, const double *coefficients,
                         clb_outputs outputs, double *eta);
  void (*sparse_backward)(const clb_sparse_tile *tile, size_t rows, const double *d_eta,
                          clb_outputs outputs, double *gradient);
  /* total += part, and then part = 0. */
  void (*drain)(double *total, double *part, size_t count);
  const clb_term_steps *terms; /* by the family's index */
  const clb_roofline_steps *roofline;
} clb_tile_steps;

extern const clb_tile_steps clb_tile_steps_2, clb_tile_steps_4, clb_tile_steps_8;

#endif
