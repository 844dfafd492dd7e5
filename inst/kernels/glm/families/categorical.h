/* Unordered classes. Class 0 has the linear predictor 0, and class a + 1 has eta[a * stride], for
 * a below `count`. A kernel whose predictors are not private defines CLB_ETA_SPACE first,
 * and one that keeps them in registers defines CLB_CLASS_LOOP to unroll the loops. */

#ifndef CLB_ETA_SPACE
#define CLB_ETA_SPACE
#endif
#ifndef CLB_CLASS_LOOP
#define CLB_CLASS_LOOP
#endif

CLB_INLINE void categorical_prepare(real aux, real *first, real *second) { *first = *second = aux; }

CLB_INLINE clb_row categorical_row(real y, real trials) {
  (void)y, (void)trials;
  return clb_plain_row();
}

CLB_INLINE clb_term categorical_fixed(real y, real first, real second) {
  (void)y, (void)first, (void)second;
  return clb_zero_term();
}

/* Replaces each predictor by the derivative by it. Sets value, linear and excess. The probabilities
 * of the other classes are summed apart, so a class that is nearly certain keeps its digits. */
CLB_INLINE clb_term categorical_lpdf(real y, CLB_ETA_SPACE real *eta, size_t count, size_t stride) {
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
    eta[a * stride] = mass;
  }
  const real share = 1 / (own + others);
  level = clb_real(0);
  CLB_CLASS_LOOP for (size_t a = 0; a < count; a++) {
    level += 1;
    eta[a * stride] = clb_select(y == level, others, -eta[a * stride]) * share;
  }
  clb_term term = clb_zero_term();
  term.linear = own_eta - top;
  term.excess = others + (own - 1);
  term.value = term.linear - clb_log1p(term.excess);
  return term;
}

/* The information between predictors a and b, from the derivatives that categorical_lpdf() left. */
CLB_INLINE real categorical_information(real y, real d_a, real d_b, size_t a, size_t b) {
  const clb_mask is_a = y == clb_real((int)a + 1), is_b = y == clb_real((int)b + 1);
  const real probability = clb_select(is_a, 1 - d_a, -d_a);
  if (a == b) return probability * clb_select(is_a, d_a, 1 + d_a);
  return probability * clb_select(is_b, d_b - 1, d_b);
}
