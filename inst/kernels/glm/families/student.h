/* Student's t by its location, sigma and degrees of freedom nu. */

#define student_row clb_no_row

/* The Fisher information. */
CLB_INLINE real student_dpar_information(const clb_obs *obs) {
  const real inverse = obs->dpar[0].inverse, nu = obs->dpar[1].value, both = (nu + 1) * (nu + 3);
  if (obs->a == 1) return 2 * nu / (nu + 3) * inverse * inverse;
  if (obs->b == 1) return -2 * inverse / both;
  const real gap = clb_trigamma(0.5 * nu) - clb_trigamma(0.5 * nu + 0.5);
  /* The difference cancels for a large nu, where it tends to 3.5 / nu^4. */
  return clb_select(nu < 1000, 0.25 * gap - (nu + 5) / (2 * nu * both), 3.5 / (nu * nu * both));
}

CLB_INLINE clb_term student_fixed(const clb_obs *obs) {
  const clb_density_part part = clb_student_t_constant(obs->dpar[1].value, obs->dpar[0].inverse);
  clb_term term = {.value = part.value, .d_dpar = {part.d_log_scale, part.d_log_shape}};
  if (obs->a > 0) term.information = student_dpar_information(obs);
  return term;
}

/* An outlier's observed information is negative. The weight of reweighted least squares never is,
 * and is scaled here to have the Fisher information as its mean. */
CLB_INLINE clb_term student_identity_lpdf(const clb_obs *obs, const real *eta, real *d_eta) {
  const real inverse = obs->dpar[0].inverse, nu = obs->dpar[1].value, residual = obs->y - *eta;
  const clb_density_part part = clb_student_t_kernel(residual, nu, inverse);
  const real z = residual * inverse, weight = (nu + 1) / (nu + z * z) * inverse * inverse;
  *d_eta = -part.d_y;
  return (clb_term){.value = part.value,
                    .d_dpar = {part.d_log_scale, part.d_log_shape},
                    .d_y = part.d_y,
                    .information = weight * (nu + 1) / (nu + 3)};
}

#ifdef CLB_PREDICTS

CLB_INLINE real student_identity_mean(real eta) { return eta; }

/* It is infinite up to 2 degrees of freedom. */
CLB_INLINE real student_variance(const clb_obs *obs, real mean) {
  (void)mean;
  const real sigma = obs->dpar[0].value, nu = obs->dpar[1].value;
  return sigma * sigma * nu / clb_above_zero(nu - 2);
}

CLB_INLINE real student_rng(const clb_obs *obs, real mean, clb_bits key) {
  return clb_student_t_rng(key, obs->dpar[1].value, mean, obs->dpar[0].value);
}

#endif
