/* The gamma distribution by its mean and shape. extra is log(y). */

CLB_INLINE clb_row gamma_row(real y, real trials) {
  (void)trials;
  const real logged = clb_log(y);
  return (clb_row){logged, -logged};
}

CLB_INLINE clb_term gamma_fixed(const clb_obs *obs) {
  const clb_dpar_value shape = obs->dpar[0];
  const clb_density_part part = clb_gamma_constant(shape.value);
  clb_term term = {.value = part.value, .d_dpar = {part.d_log_shape}};
  if (obs->a > 0) term.information = clb_trigamma(shape.value) - shape.inverse;
  return term;
}

CLB_INLINE clb_term gamma_log_lpdf(const clb_obs *obs, const real *eta, real *d_eta) {
  const real shape = obs->dpar[0].value, log_ratio = obs->extra - *eta, ratio = clb_exp(log_ratio);
  clb_term term = clb_term_of(-shape * clb_exp_gap(log_ratio, ratio));
  *d_eta = shape * clb_exp_less_one(log_ratio, ratio);
  term.d_dpar[0] = term.value;
  term.d_y = -(*d_eta + 1) / obs->y;
  term.information = shape * ratio;
  return term;
}

/* eta must be positive; elsewhere the logarithm is not finite. */
CLB_INLINE clb_term gamma_inverse_lpdf(const clb_obs *obs, const real *eta, real *d_eta) {
  const real shape = obs->dpar[0].value, ratio = obs->y * *eta, mean = 1 / *eta;
  clb_term term = clb_term_of(shape * (clb_log(ratio) + (1 - ratio)));
  term.d_dpar[0] = term.value;
  term.d_y = (shape - 1) / obs->y - shape * *eta;
  term.information = shape * mean * mean;
  *d_eta = shape * (mean - obs->y);
  return term;
}

#ifdef CLB_PREDICTS

CLB_INLINE real gamma_log_mean(real eta) { return clb_exp(eta); }

CLB_INLINE real gamma_inverse_mean(real eta) { return clb_select(eta > 0, 1 / eta, CLB_NAN); }

CLB_INLINE real gamma_variance(const clb_obs *obs, real mean) {
  return mean * mean / obs->dpar[0].value;
}

CLB_INLINE real gamma_rng(const clb_obs *obs, real mean, clb_bits key) {
  return mean * clb_gamma_rng(key, obs->dpar[0].value, obs->dpar[0].value);
}

#endif
