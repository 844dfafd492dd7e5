/* `real` as a vector register, with the operations of math/real.h. A source file defines
 * CLB_LANES (2, 4 or 8 doubles) before it includes this; 4 and 8 need CLB_HAVE_X86_VECTORS, and
 * their code may run only where clb_cpu_lanes() allows it. */
#ifndef CLB_SIMD_VECTORS_H
#define CLB_SIMD_VECTORS_H

#include <stddef.h>

#ifndef CLB_LANES
#define CLB_LANES 2
#endif
#include "kernels/math/real.h"

#if CLB_LANES == 8 || defined(__aarch64__)
#define CLB_REGISTERS 32
#else
#define CLB_REGISTERS 16
#endif

#if CLB_LANES == 8
#include <immintrin.h>
#define CLB_TARGET __attribute__((target("avx512f,avx512dq,avx2,fma")))
#elif CLB_LANES == 4
#include <immintrin.h>
#define CLB_TARGET __attribute__((target("avx2,fma")))
#else
#ifdef __SSE2__
#include <emmintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif
#define CLB_TARGET
#endif

#define CLB_INLINE static inline __attribute__((always_inline)) CLB_TARGET
#define CLB_OUT_OF_LINE static __attribute__((noinline, unused)) CLB_TARGET
#define CLB_UNROLL _Pragma("GCC unroll 16")

/* At no cost, CLB_KEEP makes the compiler compute a vector that nothing reads, and CLB_HIDE makes
 * it forget what it knows of one. */
#if defined(__SSE2__)
#define CLB_REGISTER "x"
#elif defined(__aarch64__)
#define CLB_REGISTER "w"
#else
#define CLB_REGISTER "m"
#endif
#define CLB_KEEP(x)                              \
  do {                                           \
    const real kept = (x);                       \
    __asm__ volatile("" : : CLB_REGISTER(kept)); \
  } while (0)
#define CLB_HIDE(x) __asm__ volatile("" : "+" CLB_REGISTER(x))

typedef double real __attribute__((vector_size(8 * CLB_LANES)));
typedef __typeof__((real){0} < (real){0}) clb_mask;
typedef uint64_t clb_bits __attribute__((vector_size(8 * CLB_LANES)));
typedef double loose_real __attribute__((vector_size(8 * CLB_LANES), aligned(8), may_alias));
typedef int loose_integers __attribute__((vector_size(4 * CLB_LANES), aligned(4), may_alias));

#define clb_real(x) ((x) - (real){0})
#define clb_select(mask, yes, no) clb_blend(mask, clb_real(yes), clb_real(no))

#define clb_not(mask) (~(mask))
#define clb_from_bits(bits) ((real)(bits))

CLB_INLINE real clb_load(const double *from) { return *(const loose_real *)from; }
CLB_INLINE void clb_store(double *to, real x) { *(loose_real *)to = x; }

/* a * b + c. Left to itself, a compiler fuses this in some loops and not in others, and a chain's
 * bits would depend on how many run beside it. */
CLB_INLINE real clb_multiply_add(real a, real b, real c) {
#if CLB_LANES == 8
  return _mm512_fmadd_pd(a, b, c);
#elif CLB_LANES == 4
  return _mm256_fmadd_pd(a, b, c);
#elif defined(__aarch64__)
  return (real)vfmaq_f64((float64x2_t)c, (float64x2_t)a, (float64x2_t)b);
#else
  return a * b + c;
#endif
}

CLB_INLINE real clb_load_integers(const int *from) {
  return __builtin_convertvector(*(const loose_integers *)from, real);
}

typedef double clb_pair __attribute__((vector_size(16), aligned(8), may_alias));

/* table[index] and table[index + 1] for each of a register's worth of whole numbers below `count`.
 */
CLB_INLINE void clb_look_up_pairs(const double *table, size_t count, const double *index,
                                  real *first, real *second) {
  (void)count;
#define CLB_PAIR(lane) (*(const clb_pair *)(table + (int64_t)index[lane]))
#define CLB_PAIRS(lane) _mm256_set_m128d(CLB_PAIR((lane) + 2), CLB_PAIR(lane))
#if CLB_LANES == 8
  if (count <= CLB_LANES) {
    const __mmask8 present = (__mmask8)((1U << count) - 1);
    const __m512i places = _mm512_cvttpd_epi64(clb_load(index));
    *first = _mm512_permutexvar_pd(places, _mm512_maskz_loadu_pd(present, table));
    *second = _mm512_permutexvar_pd(places, _mm512_maskz_loadu_pd(present, table + 1));
    return;
  }
  const real even = _mm512_insertf64x4(_mm512_castpd256_pd512(CLB_PAIRS(0)), CLB_PAIRS(4), 1);
  const real odd = _mm512_insertf64x4(_mm512_castpd256_pd512(CLB_PAIRS(1)), CLB_PAIRS(5), 1);
  *first = _mm512_unpacklo_pd(even, odd), *second = _mm512_unpackhi_pd(even, odd);
#elif CLB_LANES == 4
  const real even = CLB_PAIRS(0), odd = CLB_PAIRS(1);
  *first = _mm256_unpacklo_pd(even, odd), *second = _mm256_unpackhi_pd(even, odd);
#else
  const clb_pair even = CLB_PAIR(0), odd = CLB_PAIR(1);
  *first = (real){even[0], odd[0]}, *second = (real){even[1], odd[1]};
#endif
}

/* Adds each lane of `first` to table[2 index], and of `second` to the element after it. */
CLB_INLINE void clb_add_to_pairs(double *table, const double *index, real first, real second) {
  clb_pair *pairs = (clb_pair *)table;
#if CLB_LANES == 2
  const real even = {first[0], second[0]}, odd = {first[1], second[1]};
#elif CLB_LANES == 4
  const real even = _mm256_unpacklo_pd(first, second), odd = _mm256_unpackhi_pd(first, second);
#else
  const real even = _mm512_unpacklo_pd(first, second), odd = _mm512_unpackhi_pd(first, second);
#endif
  CLB_UNROLL
  for (size_t lane = 0; lane < CLB_LANES; lane += 2) {
    pairs[(int64_t)index[lane]] += (clb_pair){even[lane], even[lane + 1]};
    pairs[(int64_t)index[lane + 1]] += (clb_pair){odd[lane], odd[lane + 1]};
  }
}

CLB_INLINE real clb_blend(clb_mask mask, real yes, real no) {
  return (real)((mask & (clb_mask)yes) | (~mask & (clb_mask)no));
}

/* One bit a lane, the first lane lowest. */
CLB_INLINE unsigned clb_mask_bits(clb_mask mask) {
#if CLB_LANES == 8
  return _mm512_movepi64_mask((__m512i)mask);
#elif CLB_LANES == 4
  return (unsigned)_mm256_movemask_pd((__m256d)mask);
#elif defined(__SSE2__)
  return (unsigned)_mm_movemask_pd((__m128d)mask);
#else
  return (unsigned)((mask[0] & 1) | (mask[1] & 2));
#endif
}

CLB_INLINE bool clb_any(clb_mask mask) { return clb_mask_bits(mask) != 0; }

CLB_INLINE bool clb_all(clb_mask mask) { return clb_mask_bits(mask) == (1U << CLB_LANES) - 1; }

CLB_INLINE real clb_abs(real x) { return (real)((clb_bits)x & (uint64_t)INT64_MAX); }

CLB_INLINE real clb_sqrt(real x) {
#if CLB_LANES == 8
  return _mm512_sqrt_pd(x);
#elif CLB_LANES == 4
  return _mm256_sqrt_pd(x);
#else
  return (real){sqrt(x[0]), sqrt(x[1])};
#endif
}

CLB_INLINE real clb_floor(real x) {
#if CLB_LANES == 8
  return _mm512_floor_pd(x);
#elif CLB_LANES == 4
  return _mm256_floor_pd(x);
#else
  return (real){floor(x[0]), floor(x[1])};
#endif
}

/* first, first + 1, ... */
CLB_INLINE real clb_count_from(double first) {
  static const double lanes[] = {0, 1, 2, 3, 4, 5, 6, 7};
  return clb_load(lanes) + first;
}

/* The lanes from `first` on that are below `count`. */
CLB_INLINE clb_mask clb_within(size_t first, size_t count) {
  return clb_count_from((double)(int64_t)first) < (double)(int64_t)count;
}

CLB_INLINE double clb_lane_sum(real x) {
  double sum = x[0];
  CLB_UNROLL
  for (int lane = 1; lane < CLB_LANES; lane++) sum += x[lane];
  return sum;
}

CLB_INLINE real clb_exp_remainder(real x); /* math/special.h */

/* log(2) in two parts; whole multiples of the first are exact. */
#define CLB_LOG_TWO_HIGH 0x1.62e42fee00000p-1
#define CLB_LOG_TWO_LOW 0x1.a39ef35793c76p-33

/* exp(x) 2^shift, where that is a normal number. Adding `rounder` leaves the nearest whole number
 * in the low bits. */
CLB_INLINE real clb_exp_shifted(real x, real shift) {
  const double rounder = 0x1.8p52;
  const real rounded = x * 1.4426950408889634074 + rounder, whole = rounded - rounder;
  const real rest = (x - whole * CLB_LOG_TWO_HIGH) - whole * CLB_LOG_TWO_LOW;
  const real near_one = (rest * rest) * clb_exp_remainder(rest) + rest + 1;
  return (real)((clb_bits)near_one + ((clb_bits)(rounded + shift) << 52));
}

/* Right to about one unit in the last place over the whole range, like the two logarithms. */
CLB_INLINE real clb_exp(real x) {
  const clb_mask vanishes = x < -745.2, plain = clb_abs(x) < 708;
  if (__builtin_expect(clb_all(plain | vanishes), 1)) {
    return clb_select(plain, clb_exp_shifted(x, clb_real(-0.0)), 0.0);
  }
  const real held = clb_select(x > 710, 710.0, x);
  const real shifted = clb_exp_shifted(held, clb_select(x < 0, 512.0, -512.0));
  const real result = shifted * clb_select(x < 0, 0x1p-512, 0x1p512);
  return clb_select(x >= -745.2, result, clb_select(vanishes, 0.0, x));
}

/* log((x + tiny) 2^shift) for a positive normal x below 2^1023. */
CLB_INLINE real clb_log_shifted(real x, real tiny, real shift) {
  const uint64_t one = 0x3ff0000000000000, root_half = 0x3fe6a09e667f3bcd;
  const clb_bits exponent = ((clb_bits)x + (one - root_half)) >> 52;
  const real whole = (real)(exponent | 0x4330000000000000) - (0x1p52 + 1023) + shift;
  const real scale = (real)((2046 - exponent) << 52);
  const real f = (x * scale - 1) + tiny * scale;
  /* log(1 + f) = 2 atanh(s), by a polynomial through Chebyshev's nodes. */
  const real s = f / (2 + f), z = s * s, w = z * z;
  real even = (0.14619343453512615 * w + 0.18182896183483085) * w + 0.28571428626570206;
  const real odd = (0.15331487235865734 * w + 0.2222221103781659) * w + 0.3999999999989819;
  even = even * w + 0.666666666666667;
  const real series = odd * z + even;
  return whole * CLB_LOG_TWO_HIGH + (f - (s * (f - z * series) - whole * CLB_LOG_TWO_LOW));
}

CLB_INLINE real clb_log_of_sum(real x, real tiny) {
  const clb_mask plain = (x >= 0x1p-1000) & (x <= 0x1p1000);
  if (__builtin_expect(clb_all(plain), 1)) return clb_log_shifted(x, tiny, clb_real(-0.0));
  const real scale = clb_select(plain, 1.0, clb_select(x < 1, 0x1p128, 0x1p-128));
  const real shift = clb_select(plain, 0.0, clb_select(x < 1, -128.0, 128.0));
  const real result = clb_log_shifted(x * scale, tiny * scale, shift);
  const real special = clb_select(x == 0, -HUGE_VAL, clb_select(x < 0, CLB_NAN, x));
  return clb_select((x > 0) & (x < HUGE_VAL), result, special);
}

CLB_INLINE real clb_log(real x) { return clb_log_of_sum(x, clb_real(0)); }

CLB_INLINE real clb_log1p(real x) {
  const real sum = 1 + x;
  return clb_log_of_sum(sum, x - (sum - 1));
}

#include "kernels/math/special.h"

#endif
