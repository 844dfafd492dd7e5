/* The binomial distribution. y counts the successes, and extra the trials. */

CLB_INLINE clb_row binomial_row(real y, real trials) {
  clb_row row = {trials, clb_real(0)};
  const real failures = trials - y;
  const clb_mask mixed = (y > 0) & (failures > 0);
  if (!clb_any(mixed)) return row;
  const real choices = y * clb_log1p(failures / y) + failures * clb_log1p(y / failures) +
                       clb_count_constant(y) + clb_count_constant(failures) -
                       clb_count_constant(trials);
  row.value = clb_select(mixed, choices, 0.0);
  return row;
}

#define binomial_fixed clb_no_fixed

CLB_INLINE clb_term binomial_logit_lpdf(const clb_obs *obs, const real *eta, real *d_eta) {
  const real failures = obs->extra - obs->y;
  const clb_logistic p = clb_logistic_at(*eta);
  const real linear = *eta * clb_select(*eta < 0, obs->y, -failures);
  *d_eta = obs->y * p.at_minus_x - failures * p.at_x;
  return (clb_term){.value = linear - obs->extra * clb_log1p(p.tail),
                    .information = obs->extra * p.at_x * p.at_minus_x,
                    .linear = linear,
                    .excess = p.tail};
}

/* Mills's ratio pnorm(-x) / dnorm(x) for x >= 0. Times x + 5, it is smooth in (x - 5) / (x + 5)
 * over the whole half line; the polynomial passes through Chebyshev's nodes there. */
CLB_INLINE real binomial_mills_ratio(real x) {
  const real r = 1 / (x + 5), t = 1 - 10 * r, s = t * t;
  real even = -1.9658975117262993e-09 * s + 2.3233082810126316e-08;
  real odd = -3.557387268980383e-10 * s + 3.31402066848201e-09;
  even = (even * s - 1.6895078588786817e-07) * s + 1.0865133209531299e-06;
  odd = (odd * s - 1.7716963082651295e-08) * s + 9.714014063729512e-08;
  even = (even * s - 6.940506858753588e-06) * s + 4.1812674011026156e-05;
  odd = (odd * s - 8.364769829555506e-07) * s + 9.975019887056722e-06;
  even = (even * s - 0.00014883252059344195) * s - 0.001999962068763271;
  odd = (odd * s - 0.00012473575030704642) * s + 0.0013658591836822514;
  even = (even * s + 0.05212550242204108) * s + 0.4136447157321585;
  odd = (odd * s - 0.007503282824110726) * s - 0.17325473408686237;
  even = (even * s + 1.2415470615738775) * s + 1.9280810471531575;
  odd = (odd * s - 0.7859110755465564) * s - 1.66786659518896;
  return (odd * t + even) * r;
}

/* Written for the likelier and the rarer outcome, whose log probability never underflows. */
CLB_INLINE clb_term binomial_probit_lpdf(const clb_obs *obs, const real *eta, real *d_eta) {
  const real far = clb_abs(*eta), ratio = binomial_mills_ratio(far);
  const real log_height = -0.5 * far * far - CLB_LOG_ROOT_TWO_PI, height = clb_exp(log_height);
  const real rare = clb_select(*eta < 0, obs->y, obs->extra - obs->y), likely = obs->extra - rare;
  const real small = height * ratio, large = 1 - small, both = 1 / (ratio * large);
  const real rare_derivative = large * both, likely_derivative = small * both;

  /* A 0/1 row needs one logarithm. `lost` is what rounding took from log(1 - small). */
  const real logged = clb_log(clb_select(rare > 0, ratio, large));
  const real lost = ((1 - large) - small) * ratio * both;
  real log_large = logged;
  if (clb_any((rare > 0) & (likely > 0))) log_large = clb_log(large);

  clb_term term = clb_term_of(clb_times(rare, log_height + logged) + likely * (log_large + lost));
  const real outward = likely * likely_derivative - rare * rare_derivative;
  *d_eta = clb_select(*eta < 0, -outward, outward);
  /* The difference cancels far out, where the expansion 1 - 1 / eta^2 is exact to rounding. */
  const real rare_information =
      clb_select(far > 1e3, 1 - ratio * ratio, rare_derivative * (rare_derivative - far));
  term.information =
      rare * rare_information + likely * likely_derivative * (likely_derivative + far);
  return term;
}

/* Success has the probability 1 - exp(-rate). For a small rate that is rate (1 + shortfall). */
CLB_INLINE clb_term binomial_cloglog_lpdf(const clb_obs *obs, const real *eta, real *d_eta) {
  const real y = obs->y, rate = clb_exp(*eta), survival = clb_exp(-rate);
  const clb_mask small = rate < CLB_EXP_RANGE;
  const real shortfall = clb_select(small, -rate * clb_exp_remainder(-rate), -survival);
  const real derivative = clb_select(small, survival, clb_times(survival, rate)) / (1 + shortfall);
  const real bend = clb_select(small, -shortfall / (1 + shortfall), derivative + rate - 1);
  const real failing = clb_times(obs->extra - y, rate);
  const real value = y * (clb_select(small, *eta, 0.0) + clb_log1p(shortfall)) - failing;
  *d_eta = y * derivative - failing;
  return (clb_term){.value = value, .information = y * clb_times(derivative, bend) + failing};
}

#ifdef CLB_PREDICTS

CLB_INLINE real binomial_logit_mean(real eta) { return clb_logistic_at(eta).at_x; }

CLB_INLINE real binomial_probit_mean(real eta) {
  const real height = clb_exp(-0.5 * eta * eta - CLB_LOG_ROOT_TWO_PI);
  const real small = height * binomial_mills_ratio(clb_abs(eta));
  return clb_select(eta < 0, small, 1 - small);
}

CLB_INLINE real binomial_cloglog_mean(real eta) {
  const real rate = clb_exp(eta);
  return -clb_exp_less_one(-rate, clb_exp(-rate));
}

CLB_INLINE real binomial_variance(const clb_obs *obs, real mean) {
  return obs->extra * (mean * (1 - mean));
}

CLB_INLINE real binomial_rng(const clb_obs *obs, real mean, clb_bits key) {
  return clb_binomial_rng(key, obs->extra, mean);
}

#endif
