/* The family's formula LPDF at one row of one chain. remainder.cl can take this file's place. */

/* A chain's prepared values. Those of the dpars are in registers too. */
typedef struct {
  global const real *all;
  clb_dpar_value dpar[CLB_MOST_DPARS];
} chain_inputs;

INLINE chain_inputs load_chain(global const real *prepared) {
  chain_inputs chain = {.all = prepared};
  if (!CUTPOINTS) load_dpars(prepared, 0, chain.dpar);
  return chain;
}

/* `eta` holds the row's products with all columns, and gets the derivatives by them. Nothing is
 * weighted yet. */
INLINE clb_term row_term(clb_glm_sizes sizes, row_data data, uint row, row_inputs inputs,
                         chain_inputs chain, CLB_ETA_SPACE real *eta) {
  if (PRESENT(HAS_OFFSET, data.offset)) EACH_PREDICTOR(a) eta[a] += inputs.offset;
  clb_obs obs = {.y = inputs.y, .extra = inputs.extra, .predictors = PREDICTORS, .stride = 1};
  EACH(k, DPARS) obs.dpar[k] = chain.dpar[k];
  if (CUTPOINTS || REREADS_CHAIN) load_dpars(chain.all, inputs.y, obs.dpar);
  return LPDF(&obs, eta, eta);
}
