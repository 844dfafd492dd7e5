/* The family's formula LPDF at one row of one chain. remainder.cl can take this file's place. */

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
  return categorical_lpdf(inputs.y, eta, PREDICTORS, 1);
#else
#if CUTPOINTS
  const real first = chain.all[(uint)inputs.y], second = chain.all[(uint)inputs.y + 1];
#elif REREADS_CHAIN
  const real first = chain.all[0], second = chain.all[1];
#else
  const real first = chain.first, second = chain.second;
#endif
  const clb_term term = LPDF(inputs.y, inputs.extra, *eta, first, second);
  *eta = term.d_eta;
  return term;
#endif
}
