/* Draws from distributions. A draw is a function of its key and its parameters alone, so it does
 * not depend on blocks, threads or the other lanes of a vector. Keys are mixed with SplitMix64
 * (Steele, Lea and Flood 2014). A parameter outside its range gives NaN. It follows special.h. */
#ifndef CLB_KERNELS_MATH_RNG_H
#define CLB_KERNELS_MATH_RNG_H

#ifndef __OPENCL_VERSION__
#include "kernels/math/special.h"
#endif

/* The n-th key derived from `key`, which also serves as 64 random bits. */
CLB_INLINE clb_bits clb_key_child(clb_bits key, clb_long n) {
  key += (n + 1) * 0x9e3779b97f4a7c15;
  key = (key ^ (key >> 30)) * 0xbf58476d1ce4e5b9;
  key = (key ^ (key >> 27)) * 0x94d049bb133111eb;
  return key ^ (key >> 31);
}

/* From the top bits; never 0 or 1. */
CLB_INLINE real clb_bits_to_uniform(clb_bits bits) {
  const clb_long one = (clb_long)CLB_EXPONENT_BIAS << CLB_FRACTION_BITS;
  return clb_from_bits((bits >> (64 - CLB_FRACTION_BITS)) | one) -
         (1 - 0.5 / ((clb_long)1 << CLB_FRACTION_BITS));
}

CLB_INLINE real clb_key_uniform(clb_bits key, clb_long n) {
  return clb_bits_to_uniform(clb_key_child(key, n));
}

/* Marsaglia's polar method. */
CLB_OUT_OF_LINE real clb_std_normal_rng(clb_bits key) {
  real side = clb_real(0), square = clb_real(1);
  for (clb_long turn = 0; clb_any(square >= 1); turn++) {
    const clb_bits bits = clb_key_child(key, turn);
    const real u = 2 * clb_bits_to_uniform(bits) - 1, v = 2 * clb_bits_to_uniform(bits << 32) - 1;
    side = clb_select(square >= 1, u, side);
    square = clb_select(square >= 1, u * u + v * v, square);
  }
  return side * clb_sqrt(-2 * clb_log(square) / square);
}

CLB_INLINE real clb_normal_rng(clb_bits key, real mu, real sigma) {
  return mu + sigma * clb_std_normal_rng(key);
}

/* By Marsaglia and Tsang (2000). */
CLB_OUT_OF_LINE real clb_gamma_rng(clb_bits key, real shape, real rate) {
  const clb_mask valid = (shape > 0) & (shape < 1e300), small = shape < 1;
  const real d = clb_select(valid, clb_select(small, shape + 1, shape), 1.0) - 1.0 / 3;
  const real c = 1 / clb_sqrt(9 * d);
  real result = clb_real(0);
  for (clb_long turn = 1; clb_any(result == 0); turn += 2) {
    const real z = clb_std_normal_rng(clb_key_child(key, turn)), root = 1 + c * z;
    const real uniform = clb_key_uniform(key, turn + 1), cube = root * root * root;
    const clb_mask open = (result == 0) & (root > 0);
    clb_mask taken = uniform < 1 - 0.0331 * (z * z) * (z * z);
    if (clb_any(open & clb_not(taken))) {
      const real log_cube = 3 * clb_log1p(clb_select(open, c * z, 0.0));
      taken |= clb_log(uniform) < 0.5 * z * z - d * clb_exp_gap(log_cube, cube);
    }
    result = clb_select(open & taken, d * cube, result);
  }
  if (clb_any(small)) {
    result *= clb_select(small, clb_exp(clb_log(clb_key_uniform(key, 0)) / shape), 1.0);
  }
  return clb_select(valid, result / rate, CLB_NAN);
}

CLB_INLINE real clb_student_t_rng(clb_bits key, real nu, real mu, real sigma) {
  const real precision = clb_gamma_rng(clb_key_child(key, 0), 0.5 * nu, 0.5 * nu);
  return clb_normal_rng(clb_key_child(key, 1), mu, sigma / clb_sqrt(precision));
}

/* Counts with a mean below this are drawn by inversion. */
#define CLB_INVERTED_BELOW 10

/* The probability of 0 is `mass`, and that of k is (growth / k - decay) times that of k - 1. */
CLB_INLINE real clb_invert_count(clb_bits key, real mass, real growth, real decay) {
  real left = clb_key_uniform(key, 0) - mass, count = clb_real(0);
  for (int k = 1; clb_any((left > 0) & (mass > 1e-20)); k++) {
    count += clb_select((left > 0) & (mass > 1e-20), 1.0, 0.0);
    mass *= growth * (1.0 / k) - decay;
    left -= clb_above_zero(mass);
  }
  return count;
}

CLB_OUT_OF_LINE real clb_log_poisson(real count, real mean) {
  const real rise = (mean - count) / clb_at_least(count, clb_real(1));
  return clb_select(count == 0, -mean,
                    count * (clb_log1p(rise) - rise) + clb_count_constant(count));
}

/* Up to a constant. */
CLB_INLINE real clb_log_binomial(real count, real trials, real mean) {
  return clb_log_poisson(count, mean) + clb_log_poisson(trials - count, trials - mean);
}

/* Hormann's transformed rejection with squeeze (1993): PTRS and BTRS differ in these constants. */
typedef struct {
  real a, b, centre, squeeze, height;
  real mean, most, at_mode; /* of the distribution: its largest count, and a binomial's log mass */
} clb_hat;

/* Lanes where `result` is not negative keep it. */
CLB_OUT_OF_LINE real clb_reject_count(clb_bits key, clb_hat hat, bool binomial, real result) {
  for (clb_long turn = 1; clb_any(result < 0); turn += 2) {
    const real u = clb_key_uniform(key, turn) - 0.5, v = clb_key_uniform(key, turn + 1);
    const real margin = 0.5 - clb_abs(u), reach = hat.a / margin;
    const real proposed = clb_floor((2 * reach + hat.b) * u + hat.centre);
    const clb_mask open = (result < 0) & (proposed >= 0) & (proposed <= hat.most);
    const real count = clb_select(open, proposed, clb_floor(hat.centre));
    clb_mask taken = (margin >= 0.07) & (v <= hat.squeeze);
    if (clb_any(open & clb_not(taken))) {
      const real log_mass = binomial ? clb_log_binomial(count, hat.most, hat.mean) - hat.at_mode
                                     : clb_log_poisson(count, hat.mean);
      taken |= clb_log(v * hat.height / (reach / margin + hat.b)) <= log_mass;
    }
    result = clb_select(open & taken, count, result);
  }
  return result;
}

CLB_OUT_OF_LINE real clb_poisson_rng(clb_bits key, real mean) {
  const clb_mask small = (mean >= 0) & (mean < CLB_INVERTED_BELOW);
  const clb_mask large = (mean >= CLB_INVERTED_BELOW) & (mean < 1e30);
  real result = clb_select(large, -1.0, clb_select(mean >= 0, mean, CLB_NAN));
  if (clb_any(small)) {
    const real low = clb_select(small, mean, 0.0);
    result = clb_select(small, clb_invert_count(key, clb_exp(-low), low, clb_real(0)), result);
  }
  if (!clb_any(large)) return result;
  const real high = clb_select(large, mean, CLB_INVERTED_BELOW), b = 0.931 + 2.53 * clb_sqrt(high);
  const real a = 0.02483 * b - 0.059, squeeze = 0.9277 - 3.6224 / (b - 2);
  const real height = 1.1239 + 1.1328 / (b - 3.4);
  const clb_hat hat = {a, b, high + 0.43, squeeze, height, high, clb_real(1e300), clb_real(0)};
  return clb_reject_count(key, hat, false, result);
}

/* For a probability of at most a half and a mean that is not small. */
CLB_OUT_OF_LINE clb_hat clb_binomial_hat(real trials, real theta) {
  const real mean = trials * theta, spread = clb_sqrt(mean * (1 - theta)), b = 1.15 + 2.53 * spread;
  const real a = 0.0248 * b + 0.01 * theta - 0.0873, height = (2.83 + 5.1 / b) * spread;
  const real at_mode = clb_log_binomial(clb_floor(mean + theta), trials, mean);
  return (clb_hat){a, b, mean + 0.5, 0.92 - 4.2 / b, height, mean, trials, at_mode};
}

/* `trials` is the same in every lane. */
CLB_INLINE real clb_binomial_rng(clb_bits key, real trials, real theta) {
  const clb_mask valid = (theta >= 0) & (theta <= 1) & (trials >= 0) & (trials < 1e30);
  if (clb_any(trials == 1)) {
    return clb_select(valid, clb_select(clb_key_uniform(key, 0) < theta, 1.0, 0.0), CLB_NAN);
  }
  const real rare = clb_select(valid, clb_select(theta > 0.5, 1 - theta, theta), 0.0);
  const clb_mask large = valid & (trials * rare >= CLB_INVERTED_BELOW);
  const real low = clb_select(large, 0.0, rare), odds = low / (1 - low);
  real count = clb_invert_count(key, clb_exp(trials * clb_log1p(-low)), (trials + 1) * odds, odds);
  if (clb_any(large)) {
    const clb_hat hat = clb_binomial_hat(trials, clb_select(large, rare, 0.5));
    count = clb_reject_count(key, hat, true, clb_select(large, -1.0, count));
  }
  count = clb_at_most(count, trials);
  return clb_select(valid, clb_select(theta > 0.5, trials - count, count), CLB_NAN);
}

#endif
