/* The family's formula TERM at one row of one chain, and the row's numbers that it needs. */

typedef struct {
  global const real *y, *extra, *weights, *offset;
  sparse_rows sparse;
} row_data;

/* A row's own numbers, which are loaded a step before they are needed. */
typedef struct {
  real y, extra, weight, offset;
} row_inputs;

INLINE row_inputs load_inputs(row_data data, uint row) {
  const row_inputs inputs = {data.y[row],
                             !FOLDS && PRESENT(HAS_EXTRA, data.extra) ? data.extra[row] : 1,
                             !FOLDS && PRESENT(HAS_WEIGHTS, data.weights) ? data.weights[row] : 1,
                             PRESENT(HAS_OFFSET, data.offset) ? data.offset[row] : 0};
  return inputs;
}

/* Asks for what load_inputs() will read in `rows` rows from `row` on. */
INLINE void fetch_inputs(row_data data, uint row, uint rows) {
  const uint bytes = rows * sizeof(real);
  fetch_ahead(data.y + row, bytes);
  if (!FOLDS && PRESENT(HAS_EXTRA, data.extra)) fetch_ahead(data.extra + row, bytes);
  if (!FOLDS && PRESENT(HAS_WEIGHTS, data.weights)) fetch_ahead(data.weights + row, bytes);
  if (PRESENT(HAS_OFFSET, data.offset)) fetch_ahead(data.offset + row, bytes);
}

/* A chain's prepared auxiliaries, the first two of them in registers. */
typedef struct {
  global const real *all;
  real first, second;
} chain_inputs;

INLINE chain_inputs load_chain(global const real *prepared) {
  const chain_inputs chain = {prepared, prepared[0], prepared[1]};
  return chain;
}

/* `eta` holds the row's products with all columns, and gets the derivatives by them. Nothing is
 * weighted yet. */
INLINE clb_term row_term(clb_glm_sizes sizes, row_data data, uint row, row_inputs inputs,
                         chain_inputs chain, CLB_ETA_SPACE real *eta) {
  if (PRESENT(HAS_OFFSET, data.offset)) EACH_PREDICTOR(a) eta[a] += inputs.offset;
#if CATEGORICAL
  return categorical_term(inputs.y, eta, PREDICTORS, 1);
#else
#if CUTPOINTS
  const real first = chain.all[(uint)inputs.y], second = chain.all[(uint)inputs.y + 1];
#else
  const real first = chain.first, second = chain.second;
#endif
  const clb_term term = TERM(inputs.y, inputs.extra, *eta, first, second);
  *eta = term.d_eta;
  return term;
#endif
}
