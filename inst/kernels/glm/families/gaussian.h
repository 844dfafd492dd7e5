/* The normal distribution by its mean and sigma. */

#define gaussian_row clb_no_row

CLB_INLINE clb_term gaussian_fixed(const clb_obs *obs) {
  const real inverse = obs->dpar[0].inverse;
  const clb_density_part part = clb_normal_constant(inverse);
  return (clb_term){
      .value = part.value, .d_dpar = {part.d_log_scale}, .information = 2 * inverse * inverse};
}

CLB_INLINE clb_term gaussian_identity_lpdf(const clb_obs *obs, const real *eta, real *d_eta) {
  const real inverse = obs->dpar[0].inverse;
  const clb_density_part part = clb_normal_kernel(obs->y - *eta, inverse);
  *d_eta = -part.d_y;
  return (clb_term){.value = part.value,
                    .d_dpar = {part.d_log_scale},
                    .d_y = part.d_y,
                    .information = inverse * inverse};
}

CLB_INLINE clb_term gaussian_log_lpdf(const clb_obs *obs, const real *eta, real *d_eta) {
  const real mean = clb_exp(*eta), scaled = mean * obs->dpar[0].inverse;
  clb_term term = gaussian_identity_lpdf(obs, &mean, d_eta);
  *d_eta *= mean;
  term.information = scaled * scaled;
  return term;
}

#ifdef CLB_PREDICTS

CLB_INLINE real gaussian_identity_mean(real eta) { return eta; }

CLB_INLINE real gaussian_log_mean(real eta) { return clb_exp(eta); }

CLB_INLINE real gaussian_variance(const clb_obs *obs, real mean) {
  (void)mean;
  return obs->dpar[0].value * obs->dpar[0].value;
}

CLB_INLINE real gaussian_rng(const clb_obs *obs, real mean, clb_bits key) {
  return clb_normal_rng(key, mean, obs->dpar[0].value);
}

#endif
