/* The Poisson distribution. extra is log(y), or 0 at 0. The term is measured from the mean that
 * fits the row exactly, so large counts lose no digits. */

CLB_INLINE clb_row poisson_row(real y, real trials) {
  (void)trials;
  return (clb_row){clb_log(clb_select(y == 0, 1.0, y)), clb_count_constant(y)};
}

#define poisson_fixed clb_no_fixed

CLB_INLINE clb_term poisson_log_lpdf(const clb_obs *obs, const real *eta, real *d_eta) {
  const real y = obs->y, log_ratio = *eta - obs->extra, ratio = clb_exp(log_ratio);
  *d_eta = -clb_select(y == 0, ratio, y * clb_exp_less_one(log_ratio, ratio));
  return (clb_term){.value = -clb_select(y == 0, ratio, y * clb_exp_gap(log_ratio, ratio)),
                    .information = clb_select(y == 0, ratio, y * ratio)};
}

#ifdef CLB_PREDICTS

CLB_INLINE real poisson_log_mean(real eta) { return clb_exp(eta); }

CLB_INLINE real poisson_variance(const clb_obs *obs, real mean) {
  (void)obs;
  return mean;
}

CLB_INLINE real poisson_rng(const clb_obs *obs, real mean, clb_bits key) {
  (void)obs;
  return clb_poisson_rng(key, mean);
}

#endif
