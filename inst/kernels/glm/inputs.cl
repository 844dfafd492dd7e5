/* The numbers that a row's term needs beside its linear predictors. */

typedef struct {
  global const real *y, *extra, *weights, *offset;
  sparse_rows sparse;
} row_data;

/* A row's own numbers, which are loaded a step before they are needed. */
typedef struct {
  real y, extra, weight, offset;
} row_inputs;

INLINE row_inputs load_inputs(row_data data, uint row) {
  const row_inputs inputs = {READS_Y ? data.y[row] : 0,
                             !FOLDS && PRESENT(HAS_EXTRA, data.extra) ? data.extra[row] : 1,
                             !FOLDS && PRESENT(HAS_WEIGHTS, data.weights) ? data.weights[row] : 1,
                             PRESENT(HAS_OFFSET, data.offset) ? data.offset[row] : 0};
  return inputs;
}

/* A row's dpars, or its two cutpoints, from a chain's prepared values. */
INLINE void load_dpars(global const real *prepared, real y, clb_dpar_value *dpar) {
  EACH(k, DPARS) {
    global const real *forms = prepared + CLB_DPAR_FORMS * k;
    dpar[k] = (clb_dpar_value){forms[0], forms[1], forms[2]};
  }
  if (CUTPOINTS) EACH(k, 2) dpar[k].value = prepared[(uint)y + k];
}

/* Asks for what load_inputs() will read in `rows` rows from `row` on. */
INLINE void fetch_inputs(row_data data, uint row, uint rows) {
  const uint bytes = rows * sizeof(real);
  if (READS_Y) fetch_ahead(data.y + row, bytes);
  if (!FOLDS && PRESENT(HAS_EXTRA, data.extra)) fetch_ahead(data.extra + row, bytes);
  if (!FOLDS && PRESENT(HAS_WEIGHTS, data.weights)) fetch_ahead(data.weights + row, bytes);
  if (PRESENT(HAS_OFFSET, data.offset)) fetch_ahead(data.offset + row, bytes);
}
