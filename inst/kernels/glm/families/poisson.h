/* The Poisson distribution. extra is log(y), or 0 at 0. The term is measured from the mean that
 * fits the row exactly, so large counts lose no digits. */

CLB_INLINE void poisson_prepare(real aux, real *first, real *second) { *first = *second = aux; }

CLB_INLINE clb_row poisson_row(real y, real trials) {
  (void)trials;
  const clb_row row = {clb_log(clb_select(y == 0, 1.0, y)), clb_count_constant(y)};
  return row;
}

CLB_INLINE clb_term poisson_fixed(real y, real first, real second) {
  (void)y, (void)first, (void)second;
  return clb_zero_term();
}

CLB_INLINE clb_term poisson_log_lpdf(real y, real extra, real eta, real first, real second) {
  (void)first, (void)second;
  const real log_ratio = eta - extra, ratio = clb_exp(log_ratio);
  clb_term term = clb_zero_term();
  term.value = -clb_select(y == 0, ratio, y * clb_exp_gap(log_ratio, ratio));
  term.d_eta = -clb_select(y == 0, ratio, y * clb_exp_less_one(log_ratio, ratio));
  term.information = clb_select(y == 0, ratio, y * ratio);
  return term;
}

#ifdef CLB_PREDICTS

CLB_INLINE real poisson_log_mean(real eta) { return clb_exp(eta); }

CLB_INLINE real poisson_variance(real mean, real first, real second) {
  (void)first, (void)second;
  return mean;
}

CLB_INLINE real poisson_rng(real mean, real trials, real first, real second, clb_bits key) {
  (void)trials, (void)first, (void)second;
  return clb_draw_poisson(key, mean);
}

#endif
