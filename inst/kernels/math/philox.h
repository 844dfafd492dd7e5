/* Counter-based random numbers: Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011). A number
 * depends only on its seed, stream and index. The normal transform uses nothing but correctly
 * rounded operations, so every device gives the same bits in a precision. It follows real.h,
 * and is not for vectors. */
#ifndef CLB_KERNELS_MATH_PHILOX_H
#define CLB_KERNELS_MATH_PHILOX_H

#ifndef __OPENCL_VERSION__
#include "kernels/math/real.h"
#endif

typedef clb_long clb_seed;

typedef struct {
  real even, odd;
} clb_random_pair;

/* The top 52 bits, centred in their interval, so that neither 0 nor 1 comes out. A float takes that
 * number's leading bits. */
CLB_INLINE real clb_open_unit(clb_word high, clb_word low) {
  clb_long odd = ((clb_long)high << 32 | low) >> 11 | 1;
#ifdef CLB_SINGLE
  const int excess = max(40 - (int)clz(odd), 0);
  odd = odd >> excess << excess;
#endif
  return (real)odd * 0x1p-53;
}

CLB_INLINE clb_random_pair clb_uniform_pair(clb_seed seed, clb_long stream, clb_long pair) {
  clb_word a = (clb_word)pair, b = (clb_word)(pair >> 32);
  clb_word c = (clb_word)stream, d = (clb_word)(stream >> 32);
  for (clb_word turn = 0; turn < 10; turn++) {
    const clb_long left = (clb_long)0xD2511F53U * a, right = (clb_long)0xCD9E8D57U * c;
    a = (clb_word)(right >> 32) ^ b ^ ((clb_word)seed + turn * 0x9E3779B9U);
    b = (clb_word)right;
    c = (clb_word)(left >> 32) ^ d ^ ((clb_word)(seed >> 32) + turn * 0xBB67AE85U);
    d = (clb_word)left;
  }
  return (clb_random_pair){clb_open_unit(a, b), clb_open_unit(c, d)};
}

/* fma() with constants is ambiguous to compilers that keep them in double precision. */
CLB_INLINE real clb_fma(real a, real b, real c) { return fma(a, b, c); }

/* log(x) = e log(2) + 2 atanh((m - 1) / (m + 1)), for x = m 2^e with m within sqrt(2) of 1. */
CLB_INLINE real clb_repeatable_log(real x) {
  const clb_real_bits to_next_power = 0x00095F619980C433 >> (52 - CLB_FRACTION_BITS);
  const clb_real_bits biased = (clb_to_bits(x) + to_next_power) >> CLB_FRACTION_BITS;
  const real m =
      clb_from_bits(clb_to_bits(x) - ((biased - CLB_EXPONENT_BIAS) << CLB_FRACTION_BITS));
  const real ratio = (m - 1) / (m + 1), square = ratio * ratio;
  real series = 2.0 / 21;
  series = clb_fma(clb_fma(clb_fma(series, square, 2.0 / 19), square, 2.0 / 17), square, 2.0 / 15);
  series = clb_fma(clb_fma(clb_fma(series, square, 2.0 / 13), square, 2.0 / 11), square, 2.0 / 9);
  series = clb_fma(clb_fma(clb_fma(series, square, 2.0 / 7), square, 2.0 / 5), square, 2.0 / 3);
  return clb_fma((real)biased - CLB_EXPONENT_BIAS, 0.69314718055994531,
                 ratio * clb_fma(series, square, 2.0));
}

/* Taylor's series, for angles within an eighth of a turn. */
CLB_INLINE real clb_repeatable_sine(real x) {
  const real square = -x * x;
  real series = clb_fma(1 / 1307674368000.0, square, 1 / 6227020800.0);
  series = clb_fma(clb_fma(clb_fma(series, square, 1 / 39916800.0), square, 1 / 362880.0), square,
                   1 / 5040.0);
  return x * clb_fma(clb_fma(clb_fma(series, square, 1 / 120.0), square, 1 / 6.0), square, 1.0);
}

/* Box and Muller's transform: a radius times the cosine and the sine of an angle. */
CLB_INLINE clb_random_pair clb_normal_pair(clb_seed seed, clb_long stream, clb_long pair) {
  const clb_random_pair uniform = clb_uniform_pair(seed, stream, pair);
  const real radius = sqrt(-2 * clb_repeatable_log(uniform.even));
  const int quarter = (int)rint(4 * uniform.odd);
  const real sine = clb_repeatable_sine((4 * uniform.odd - quarter) * (CLB_PI / 2));
  const real cosine = sqrt(clb_fma(-sine, sine, 1.0));
  const real reach = quarter & 2 ? -radius : radius;
  return (clb_random_pair){reach * (quarter & 1 ? -sine : cosine),
                           reach * (quarter & 1 ? cosine : sine)};
}

/* Users' kernels call these two. */
CLB_INLINE real clb_uniform(clb_seed seed, clb_long stream, clb_long index) {
  const clb_random_pair pair = clb_uniform_pair(seed, stream, index / 2);
  return index % 2 ? pair.odd : pair.even;
}

CLB_INLINE real clb_normal(clb_seed seed, clb_long stream, clb_long index) {
  const clb_random_pair pair = clb_normal_pair(seed, stream, index / 2);
  return index % 2 ? pair.odd : pair.even;
}

/* shift + scale * a standard uniform or normal number. */
typedef struct {
  clb_seed seed;
  clb_long stream, is_normal;
  real shift, scale;
} clb_distribution;

CLB_INLINE clb_random_pair clb_draw_pair(clb_distribution from, clb_long pair) {
  const clb_random_pair x = from.is_normal ? clb_normal_pair(from.seed, from.stream, pair)
                                           : clb_uniform_pair(from.seed, from.stream, pair);
  return (clb_random_pair){fma(x.even, from.scale, from.shift), fma(x.odd, from.scale, from.shift)};
}

#endif
