/* Ordered classes. first and second are the cutpoints below and above class y, infinite at the
 * ends. The class's probability is logistic(eta - first) logistic(second - eta) (1 - exp(first -
 * second)), a product, so nothing cancels. */

CLB_INLINE void ordered_logistic_prepare(real aux, real *first, real *second) {
  *first = *second = aux;
}

CLB_INLINE clb_row ordered_logistic_row(real y, real trials) {
  (void)y, (void)trials;
  return clb_plain_row();
}

CLB_INLINE clb_term ordered_logistic_fixed(real y, real first, real second) {
  (void)y;
  const real gap = first - second, outside = clb_exp(gap), inside = -clb_exp_less_one(gap, outside);
  clb_term term = clb_zero_term();
  term.value = clb_select(outside < 0.5, clb_log1p(-outside), clb_log(inside));
  term.d_second = outside / inside;
  term.d_first = -term.d_second;
  return term;
}

CLB_INLINE clb_term ordered_logistic_lpdf(real y, real extra, real eta, real first, real second) {
  (void)y, (void)extra;
  const real above = eta - first, below = second - eta;
  const real low_tail = clb_exp(-clb_abs(above)), high_tail = clb_exp(-clb_abs(below));
  clb_term term = clb_zero_term();
  term.linear = clb_below_zero(above) + clb_below_zero(below);
  term.excess = clb_fold(low_tail, high_tail);
  term.value = term.linear - clb_log1p(term.excess);
  const real both = 1 / (1 + term.excess);
  const real low = (1 + high_tail) * both, high = (1 + low_tail) * both;
  term.d_first = -clb_select(above < 0, 1.0, low_tail) * low;
  term.d_second = clb_select(below < 0, 1.0, high_tail) * high;
  term.d_eta = -(term.d_first + term.d_second);
  term.information = low_tail * low * low + high_tail * high * high;
  return term;
}

#ifdef CLB_PREDICTS

CLB_INLINE real ordered_logistic_probability(real eta, real first, real second) {
  const real inside = -clb_exp_less_one(first - second, clb_exp(first - second));
  return clb_logistic_at(eta - first).at_x * clb_logistic_at(second - eta).at_x * inside;
}

/* A draw's class is the number of cutpoints below this. */
CLB_INLINE real ordered_logistic_latent(real eta, clb_bits key) {
  const real uniform = clb_key_uniform(key, 0);
  return eta + clb_log(uniform / (1 - uniform));
}

#endif
