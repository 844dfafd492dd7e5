/* The gamma distribution by its mean. first is the shape, and extra is log(y). */

CLB_INLINE void gamma_prepare(real shape, real *first, real *second) { *first = *second = shape; }

CLB_INLINE clb_row gamma_row(real y, real trials) {
  (void)trials;
  const real logged = clb_log(y);
  const clb_row row = {logged, -logged};
  return row;
}

CLB_INLINE clb_term gamma_fixed(real y, real first, real second) {
  (void)y, (void)second;
  clb_term term = clb_zero_term();
  term.value = 0.5 * clb_log(first) - CLB_LOG_ROOT_TWO_PI - clb_stirling_error(first);
  term.d_first = -first * clb_digamma_error(first);
  return term;
}

CLB_INLINE clb_term gamma_log_lpdf(real y, real extra, real eta, real first, real second) {
  (void)second;
  const real log_ratio = extra - eta, ratio = clb_exp(log_ratio);
  clb_term term = clb_zero_term();
  term.value = term.d_first = -first * clb_exp_gap(log_ratio, ratio);
  term.d_eta = first * clb_exp_less_one(log_ratio, ratio);
  term.d_y = -(term.d_eta + 1) / y;
  term.information = first * ratio;
  return term;
}

/* eta must be positive; elsewhere the logarithm is not finite. */
CLB_INLINE clb_term gamma_inverse_lpdf(real y, real extra, real eta, real first, real second) {
  (void)extra, (void)second;
  const real ratio = y * eta, mean = 1 / eta;
  clb_term term = clb_zero_term();
  term.value = term.d_first = first * (clb_log(ratio) + (1 - ratio));
  term.d_eta = first * (mean - y);
  term.d_y = (first - 1) / y - first * eta;
  term.information = first * mean * mean;
  return term;
}

#ifdef CLB_PREDICTS

CLB_INLINE real gamma_log_mean(real eta) { return clb_exp(eta); }

CLB_INLINE real gamma_inverse_mean(real eta) { return clb_select(eta > 0, 1 / eta, (double)NAN); }

CLB_INLINE real gamma_variance(real mean, real first, real second) {
  (void)second;
  return mean * mean / first;
}

CLB_INLINE real gamma_rng(real mean, real trials, real first, real second, clb_bits key) {
  (void)trials, (void)second;
  return mean * (clb_draw_gamma(key, first) / first);
}

#endif
