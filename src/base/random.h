/* Sequential random numbers for the sampler: xoshiro256++ (Blackman and Vigna, 2021). Each chain
 * owns a stream, so draws do not depend on threads. */
#ifndef CLB_BASE_RANDOM_H
#define CLB_BASE_RANDOM_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
  uint64_t state[4];
} clb_stream;

/* For the main thread; the stream may then move to any other. */
clb_stream clb_stream_start(uint64_t seed, uint64_t index);

double clb_stream_uniform(clb_stream *stream); /* never 0 or 1 */
double clb_stream_normal(clb_stream *stream);
void clb_stream_normals(clb_stream *stream, size_t count, double *out);

#endif
