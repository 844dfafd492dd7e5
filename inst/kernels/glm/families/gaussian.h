/* The normal distribution. first is 1 / sigma. */

CLB_INLINE void gaussian_prepare(real sigma, real *first, real *second) {
  *first = 1 / sigma;
  *second = sigma;
}

CLB_INLINE clb_row gaussian_row(real y, real trials) {
  (void)y, (void)trials;
  return clb_plain_row();
}

CLB_INLINE clb_term gaussian_fixed(real y, real first, real second) {
  (void)y, (void)second;
  clb_term term = clb_zero_term();
  term.value = clb_log(first) - CLB_LOG_ROOT_TWO_PI;
  term.d_first = clb_real(-1);
  return term;
}

CLB_INLINE clb_term gaussian_identity_lpdf(real y, real extra, real eta, real first, real second) {
  (void)extra, (void)second;
  const real score = (y - eta) * first;
  clb_term term = clb_zero_term();
  term.d_first = score * score;
  term.value = -0.5 * term.d_first;
  term.d_eta = score * first;
  term.d_y = -term.d_eta;
  term.information = first * first;
  return term;
}

CLB_INLINE clb_term gaussian_log_lpdf(real y, real extra, real eta, real first, real second) {
  const real mean = clb_exp(eta);
  clb_term term = gaussian_identity_lpdf(y, extra, mean, first, second);
  term.d_eta *= mean;
  term.information = (mean * first) * (mean * first);
  return term;
}

#ifdef CLB_PREDICTS

CLB_INLINE real gaussian_identity_mean(real eta) { return eta; }

CLB_INLINE real gaussian_log_mean(real eta) { return clb_exp(eta); }

CLB_INLINE real gaussian_variance(real mean, real first, real second) {
  (void)mean, (void)first;
  return second * second;
}

CLB_INLINE real gaussian_rng(real mean, real trials, real first, real second, clb_bits key) {
  (void)trials, (void)first;
  return mean + second * clb_draw_normal(key);
}

#endif
