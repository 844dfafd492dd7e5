/* Unordered classes. Class 0 has the linear predictor 0, and class a + 1 has predictor a. A kernel
 * whose predictors are not private defines CLB_ETA_SPACE first, and one that keeps them in
 * registers defines CLB_CLASS_LOOP to unroll the loops. */

#ifndef CLB_ETA_SPACE
#define CLB_ETA_SPACE
#endif
#ifndef CLB_CLASS_LOOP
#define CLB_CLASS_LOOP
#endif

#define categorical_row clb_no_row
#define categorical_fixed clb_no_fixed

CLB_INLINE real categorical_information(const clb_obs *obs, real d_a, real d_b) {
  const clb_mask is_a = obs->y == clb_real((int)obs->a + 1);
  const real probability = clb_select(is_a, 1 - d_a, -d_a);
  if (obs->a == obs->b) return probability * clb_select(is_a, d_a, 1 + d_a);
  return probability * clb_select(obs->y == clb_real((int)obs->b + 1), d_b - 1, d_b);
}

/* The other classes' probabilities are summed apart, so a nearly certain class keeps its digits. */
CLB_INLINE clb_term categorical_lpdf(const clb_obs *obs, CLB_ETA_SPACE const real *eta,
                                     CLB_ETA_SPACE real *d_eta) {
  const size_t count = obs->predictors, stride = obs->stride;
  const real y = obs->y;
  real top = clb_real(0), own_eta = clb_real(0), level = clb_real(0);
  CLB_CLASS_LOOP for (size_t a = 0; a < count; a++) {
    level += 1;
    top = clb_at_least(eta[a * stride], top);
    own_eta = clb_select(y == level, eta[a * stride], own_eta);
  }
  real own = clb_exp(-top), others = clb_select(y == 0, 0.0, own);
  level = clb_real(0);
  CLB_CLASS_LOOP for (size_t a = 0; a < count; a++) {
    level += 1;
    const real mass = clb_exp(eta[a * stride] - top);
    own = clb_select(y == level, mass, own);
    others += clb_select(y == level, 0.0, mass);
    d_eta[a * stride] = mass;
  }
  const real share = 1 / (own + others);
  level = clb_real(0);
  CLB_CLASS_LOOP for (size_t a = 0; a < count; a++) {
    level += 1;
    d_eta[a * stride] = clb_select(y == level, others, -d_eta[a * stride]) * share;
  }
  clb_term term = {.linear = own_eta - top, .excess = others + (own - 1)};
  term.value = term.linear - clb_log1p(term.excess);
  term.information = categorical_information(obs, d_eta[obs->a * stride], d_eta[obs->b * stride]);
  return term;
}
