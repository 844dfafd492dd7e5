#include "base/floats.h"

#include <string.h>

#include "base/threads.h"
#include "kernels/math/na.h"

enum { BLOCK = 64, LEAST_SHARE = 1 << 16, MOST_SHARES = 64 };

/* The bits of the float that stands for a double. A conversion would drop the mark of NA. */
static uint32_t nan_bits(double x) { return CLB_SINGLE_NAN | (clb_is_na(x) ? CLB_NA_MARK : 0); }

static double nan_from(const float *x) {
  uint32_t bits = 0;
  memcpy(&bits, x, sizeof bits);
  return (bits & ~CLB_SINGLE_NAN & INT32_MAX) == CLB_NA_MARK ? clb_na() : clb_nan();
}

/* Each function converts whole blocks in a loop that compilers turn into vector instructions, and
 * goes over a block again if it holds a NaN. */

static void narrow_each(float *to, const double *from, size_t count) {
  for (size_t k = 0; k < count; k++) {
    to[k] = (float)from[k];
    if (isnan(from[k])) memcpy(to + k, &(uint32_t){nan_bits(from[k])}, sizeof *to);
  }
}

void clb_narrow(float *restrict to, const double *restrict from, size_t count) {
  for (; count >= BLOCK; count -= BLOCK, to += BLOCK, from += BLOCK) {
    int missing = 0;
    for (size_t k = 0; k < BLOCK; k++) to[k] = (float)from[k];
    for (size_t k = 0; k < BLOCK; k++) missing |= to[k] != to[k];
    if (missing) narrow_each(to, from, BLOCK);
  }
  narrow_each(to, from, count);
}

static void widen_each(double *to, const float *from, size_t count) {
  for (size_t k = 0; k < count; k++) to[k] = isnan(from[k]) ? nan_from(from + k) : from[k];
}

void clb_widen(double *restrict to, const float *restrict from, size_t count) {
  for (; count >= BLOCK; count -= BLOCK, to += BLOCK, from += BLOCK) {
    int missing = 0;
    for (size_t k = 0; k < BLOCK; k++) missing |= from[k] != from[k];
    for (size_t k = 0; k < BLOCK; k++) to[k] = from[k];
    if (missing) widen_each(to, from, BLOCK);
  }
  widen_each(to, from, count);
}

typedef struct {
  const double *values;
  size_t count, share;
  clb_magnitudes found[MOST_SHARES];
} float_search;

static void search_share(void *context, size_t index, size_t worker) {
  (void)worker;
  float_search *job = context;
  const size_t end = (index + 1) * job->share < job->count ? (index + 1) * job->share : job->count;
  clb_magnitudes found = {INFINITY, 0};
  for (size_t k = index * job->share; k < end; k++) {
    const double size = fabs(job->values[k]);
    if (size >= found.least && size <= found.greatest) continue;
    if (size < found.least && size > 0) found.least = size;
    if (size > found.greatest && isfinite(size)) found.greatest = size;
  }
  job->found[index] = found;
}

clb_magnitudes clb_find_magnitudes(const double *values, size_t count, size_t threads) {
  float_search job = {.values = values, .count = count, .share = LEAST_SHARE + count / MOST_SHARES};
  const size_t shares = (count + job.share - 1) / job.share;
  clb_parallel_for(threads, shares, search_share, &job);
  clb_magnitudes all = {INFINITY, 0};
  for (size_t k = 0; k < shares; k++) {
    all.least = fmin(all.least, job.found[k].least);
    all.greatest = fmax(all.greatest, job.found[k].greatest);
  }
  return all;
}
