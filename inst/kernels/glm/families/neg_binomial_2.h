/* The negative binomial distribution with variance mean + mean^2 / phi. first is phi and second
 * its logarithm. The term is a binomial's with log odds log(mean / phi). */

CLB_INLINE void neg_binomial_2_prepare(real phi, real *first, real *second) {
  *first = phi;
  *second = clb_log(phi);
}

CLB_INLINE clb_row neg_binomial_2_row(real y, real trials) {
  (void)trials;
  const clb_row row = {clb_real(1), clb_count_constant(y)};
  return row;
}

/* With the row's constant, this is lgamma(y + phi) - lgamma(phi) - lgamma(y + 1). */
CLB_INLINE clb_term neg_binomial_2_fixed(real y, real first, real second) {
  (void)second;
  const real growth = clb_log1p(y / first), total = y + first;
  clb_term term = clb_zero_term();
  term.value = clb_times(y, clb_log1p(first / y)) + (first - 0.5) * growth +
               (clb_stirling_error(total) - clb_stirling_error(first));
  term.d_first = first * (growth + (clb_digamma_error(total) - clb_digamma_error(first)));
  return term;
}

CLB_INLINE clb_term neg_binomial_2_log_lpdf(real y, real extra, real eta, real first, real second) {
  (void)extra;
  const real odds = eta - second;
  const clb_logistic share = clb_logistic_at(odds);
  const real spread = clb_log1p(share.tail), at_zero = -first * (clb_above_zero(odds) + spread);
  clb_term term = clb_zero_term();
  term.value = y * (clb_below_zero(odds) - spread) + at_zero;
  term.d_eta = y * share.at_minus_x - first * share.at_x;
  term.d_first = at_zero - term.d_eta;
  term.information = (y + first) * share.at_x * share.at_minus_x;
  return term;
}

#ifdef CLB_PREDICTS

CLB_INLINE real neg_binomial_2_log_mean(real eta) { return clb_exp(eta); }

CLB_INLINE real neg_binomial_2_variance(real mean, real first, real second) {
  (void)second;
  return mean + mean * mean / first;
}

CLB_INLINE real neg_binomial_2_rng(real mean, real trials, real first, real second, clb_bits key) {
  (void)trials, (void)second;
  const real rate = mean * (clb_draw_gamma(clb_key_child(key, 0), first) / first);
  return clb_draw_poisson(clb_key_child(key, 1), rate);
}

#endif
