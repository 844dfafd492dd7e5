#include "base/random.h"

#include "kernels/math/rng.h"

/* Marsaglia and Tsang's (2000) ziggurat: layers of equal area under exp(-x^2 / 2). */
enum { LAYERS = 256 };
static const double tail_start = 3.6541528853610088, layer_area = 4.928673233974658e-3;
static double layer_width[LAYERS + 1], layer_floor[LAYERS + 1];

static void build_layers(void) {
  layer_width[1] = tail_start;
  layer_floor[1] = exp(-tail_start * tail_start / 2);
  layer_width[0] = layer_area / layer_floor[1];
  for (size_t i = 2; i < LAYERS; i++) {
    layer_floor[i] = layer_floor[i - 1] + layer_area / layer_width[i - 1];
    layer_width[i] = sqrt(-2 * log(layer_floor[i]));
  }
  layer_floor[LAYERS] = 1;
}

clb_stream clb_stream_start(uint64_t seed, uint64_t index) {
  if (layer_width[0] == 0) build_layers();
  const clb_bits key = clb_key_child(clb_key_child(seed, 0) + index, 0);
  clb_stream stream;
  for (size_t i = 0; i < 4; i++) stream.state[i] = clb_key_child(key, i);
  return stream;
}

static uint64_t rotate(uint64_t bits, int by) { return (bits << by) | (bits >> (64 - by)); }

static inline uint64_t next_bits(clb_stream *stream) {
  uint64_t *s = stream->state;
  const uint64_t result = rotate(s[0] + s[3], 23) + s[0], shifted = s[1] << 17;
  s[2] ^= s[0];
  s[3] ^= s[1];
  s[1] ^= s[2];
  s[0] ^= s[3];
  s[2] ^= shifted;
  s[3] = rotate(s[3], 45);
  return result;
}

double clb_stream_uniform(clb_stream *stream) { return clb_bits_to_uniform(next_bits(stream)); }

static double beyond_tail_start(clb_stream *stream) {
  for (;;) {
    const double excess = -log(clb_stream_uniform(stream)) / tail_start;
    if (-2 * log(clb_stream_uniform(stream)) > excess * excess) return tail_start + excess;
  }
}

static inline double next_normal(clb_stream *stream) {
  for (;;) {
    const uint64_t bits = next_bits(stream);
    const size_t layer = bits % LAYERS;
    const double x = (2 * clb_bits_to_uniform(bits) - 1) * layer_width[layer];
    if (fabs(x) < layer_width[layer + 1]) return x;
    if (layer == 0) return copysign(beyond_tail_start(stream), x);
    const double height = layer_floor[layer + 1] - layer_floor[layer];
    if (layer_floor[layer] + height * clb_stream_uniform(stream) < exp(-x * x / 2)) return x;
  }
}

double clb_stream_normal(clb_stream *stream) { return next_normal(stream); }

void clb_stream_normals(clb_stream *stream, size_t count, double *out) {
  for (size_t i = 0; i < count; i++) out[i] = next_normal(stream);
}
