/* The negative binomial distribution with variance mean + mean^2 / phi. The term is a binomial's
 * with log odds log(mean / phi). Phi's information is the observed one: the expected is a series.
 */

CLB_INLINE clb_row neg_binomial_2_row(real y, real trials) {
  return (clb_row){trials, clb_count_constant(y)};
}

/* With the row's constant, this is lgamma(y + phi) - lgamma(phi) - lgamma(y + 1). */
CLB_INLINE clb_term neg_binomial_2_fixed(const clb_obs *obs) {
  const real y = obs->y, phi = obs->dpar[0].value, growth = clb_log1p(y / phi), total = y + phi;
  clb_term term = clb_term_of(clb_times(y, clb_log1p(phi / y)) + (phi - 0.5) * growth +
                              (clb_stirling_error(total) - clb_stirling_error(phi)));
  term.d_dpar[0] = phi * (growth + (clb_digamma_error(total) - clb_digamma_error(phi)));
  if (obs->a > 0) term.information = clb_trigamma(phi) - clb_trigamma(total);
  return term;
}

CLB_INLINE clb_term neg_binomial_2_log_lpdf(const clb_obs *obs, const real *eta, real *d_eta) {
  const real y = obs->y, phi = obs->dpar[0].value, odds = *eta - obs->dpar[0].logged;
  const clb_logistic share = clb_logistic_at(odds);
  const real p = share.at_x, q = share.at_minus_x;
  const real spread = clb_log1p(share.tail), at_zero = -phi * (clb_above_zero(odds) + spread);
  clb_term term = clb_term_of(y * (clb_below_zero(odds) - spread) + at_zero);
  *d_eta = y * q - phi * p;
  term.d_dpar[0] = at_zero - *d_eta;
  term.information = obs->a == 0 ? (y + phi) * p * q : -(y * q * q / phi + p * p) / phi;
  return term;
}

#ifdef CLB_PREDICTS

CLB_INLINE real neg_binomial_2_log_mean(real eta) { return clb_exp(eta); }

CLB_INLINE real neg_binomial_2_variance(const clb_obs *obs, real mean) {
  return mean + mean * mean / obs->dpar[0].value;
}

CLB_INLINE real neg_binomial_2_rng(const clb_obs *obs, real mean, clb_bits key) {
  const real phi = obs->dpar[0].value, rate = mean * clb_gamma_rng(clb_key_child(key, 0), phi, phi);
  return clb_poisson_rng(clb_key_child(key, 1), rate);
}

#endif
