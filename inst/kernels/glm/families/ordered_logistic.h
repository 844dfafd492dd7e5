/* Ordered classes, with cutpoints that are infinite at the ends. A class's probability is
 * logistic(eta - lower) logistic(upper - eta) (1 - exp(lower - upper)), so nothing cancels. */

#define ordered_logistic_row clb_no_row

CLB_INLINE clb_term ordered_logistic_fixed(const clb_obs *obs) {
  const real gap = obs->dpar[0].value - obs->dpar[1].value;
  const real outside = clb_exp(gap), inside = -clb_exp_less_one(gap, outside);
  return (clb_term){.value = clb_select(outside < 0.5, clb_log1p(-outside), clb_log(inside)),
                    .d_dpar = {-(outside / inside), outside / inside}};
}

CLB_INLINE clb_term ordered_logistic_lpdf(const clb_obs *obs, const real *eta, real *d_eta) {
  const real above = *eta - obs->dpar[0].value, below = obs->dpar[1].value - *eta;
  const real low_tail = clb_exp(-clb_abs(above)), high_tail = clb_exp(-clb_abs(below));
  clb_term term = {.linear = clb_below_zero(above) + clb_below_zero(below),
                   .excess = clb_fold(low_tail, high_tail)};
  term.value = term.linear - clb_log1p(term.excess);
  const real both = 1 / (1 + term.excess);
  const real low = (1 + high_tail) * both, high = (1 + low_tail) * both;
  term.d_dpar[0] = -clb_select(above < 0, 1.0, low_tail) * low;
  term.d_dpar[1] = clb_select(below < 0, 1.0, high_tail) * high;
  term.information = low_tail * low * low + high_tail * high * high;
  *d_eta = -(term.d_dpar[0] + term.d_dpar[1]);
  return term;
}

#ifdef CLB_PREDICTS

CLB_INLINE real ordered_logistic_probability(real eta, real lower, real upper) {
  const real inside = -clb_exp_less_one(lower - upper, clb_exp(lower - upper));
  return clb_logistic_at(eta - lower).at_x * clb_logistic_at(upper - eta).at_x * inside;
}

/* A draw's class is the number of cutpoints below this. */
CLB_INLINE real ordered_logistic_latent(real eta, clb_bits key) {
  const real uniform = clb_key_uniform(key, 0);
  return eta + clb_log(uniform / (1 - uniform));
}

#endif
