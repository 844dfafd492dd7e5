#include "posterior/mixing.h"

#include <math.h>

#include "linalg/small.h"

/* Good chains need a few lags. Past this many, all of them are cheaper by Fourier transform. */
enum { DIRECT_LAGS = 256 };

typedef struct {
  double within; /* the mean of the chains' variances */
  double pooled; /* that, shrunk, plus the variance of their means */
} variances;

static variances centre_chains(size_t length, size_t chains, double *x) {
  double within = 0, grand_mean = 0, between = 0;
  const double n = (double)length;
  for (size_t k = 0; k < chains; k++) {
    double *chain = x + k * length, mean = 0;
    for (size_t i = 0; i < length; i++) mean += chain[i] - chain[0];
    mean = chain[0] + mean / n;
    for (size_t i = 0; i < length; i++) chain[i] -= mean;
    within += clb_dot(length, chain, chain) / ((n - 1) * (double)chains);
    const double gap = mean - grand_mean;
    grand_mean += gap / (double)(k + 1);
    between += gap * (mean - grand_mean);
  }
  return (variances){within, within * (n - 1) / n + between / (double)(chains - 1)};
}

double clb_rhat(size_t length, size_t chains, double *x) {
  if (length < 2) return NAN;
  const variances spread = centre_chains(length, chains, x);
  return sqrt(spread.pooled / spread.within);
}

static size_t padded_length(size_t length) {
  size_t n = 2;
  while (n < 2 * length) n *= 2;
  return n;
}

size_t clb_mixing_work_size(size_t length) { return 3 * padded_length(length); }

static void fourier_transform(size_t n, double *real, double *imaginary) {
  for (size_t i = 1, j = 0; i < n; i++) {
    size_t bit = n / 2;
    for (; (j & bit) != 0; bit /= 2) j ^= bit;
    j ^= bit;
    if (i >= j) continue;
    const double held = real[i]; /* the input is real */
    real[i] = real[j];
    real[j] = held;
  }
  clb_clear(n, imaginary);
  for (size_t half = 1; half < n; half *= 2) {
    for (size_t k = 0; k < half; k++) {
      const double angle = -3.141592653589793 * (double)k / (double)half;
      const double cosine = cos(angle), sine = sin(angle);
      for (size_t i = k, j = k + half; j < n; i += 2 * half, j += 2 * half) {
        const double a = cosine * real[j] - sine * imaginary[j];
        const double b = sine * real[j] + cosine * imaginary[j];
        real[j] = real[i] - a;
        imaginary[j] = imaginary[i] - b;
        real[i] += a;
        imaginary[i] += b;
      }
    }
  }
}

/* Leaves the lagged products, summed over chains, at the start of `work`. */
static void all_lagged_products(size_t length, size_t chains, const double *x, double *work) {
  const size_t n = padded_length(length);
  double *power = work, *real = work + n, *imaginary = real + n;
  clb_clear(n, power);
  for (size_t k = 0; k < chains; k++) {
    clb_clear(n, real);
    clb_copy(length, x + k * length, real);
    fourier_transform(n, real, imaginary);
    for (size_t i = 0; i < n; i++) power[i] += real[i] * real[i] + imaginary[i] * imaginary[i];
  }
  fourier_transform(n, power, imaginary);
  clb_scale(length, 1 / (double)n, power);
}

/* Lags must be asked for in order. */
static double autocorrelation(size_t length, size_t chains, const double *x, variances spread,
                              size_t lag, double *work) {
  if (lag == DIRECT_LAGS) all_lagged_products(length, chains, x, work);
  double products = lag < DIRECT_LAGS ? 0 : work[lag];
  for (size_t k = 0; k < chains && lag < DIRECT_LAGS; k++) {
    products += clb_dot(length - lag, x + k * length, x + k * length + lag);
  }
  return 1 - (spread.within - products / (double)(length * chains)) / spread.pooled;
}

/* Geyer's initial monotone sequence. */
double clb_effective_size(size_t length, size_t chains, double *x, double *work) {
  if (length < 3) return NAN;
  const variances spread = centre_chains(length, chains, x);
  if (!(spread.pooled > 0)) return NAN;
  double even = 1, pair = 1 + autocorrelation(length, chains, x, spread, 1, work);
  double ceiling = INFINITY, sum = 0;
  size_t lag = 0;
  while (lag + 5 < length && pair > 0) {
    ceiling = fmin(ceiling, pair);
    sum += ceiling;
    lag += 2;
    even = autocorrelation(length, chains, x, spread, lag, work);
    pair = even + autocorrelation(length, chains, x, spread, lag + 1, work);
  }
  if (lag == 0) sum = 1;
  const double draws = (double)(length * chains);
  return draws / fmax(2 * sum - 1 + (even > 0 || pair >= 0 ? even : 0), 1 / log10(draws));
}
