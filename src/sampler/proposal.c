#include "sampler/proposal.h"

#include <math.h>

#include "linalg/small.h"

/* The t has 6 degrees of freedom, so its tails outlast the exponential ones of a log scale. At
 * this width it accepts most against a standard normal. */
static const double width = 0.93;
enum { LARGEST_BLOCK = 5 };

static double draw_t(clb_stream *stream) {
  double product = 1;
  for (size_t i = 0; i < 3; i++) product *= clb_stream_uniform(stream);
  return width * clb_stream_normal(stream) * sqrt(-3 / log(product));
}

static double log_t(double t) { return -3.5 * log1p(t * t / (6 * width * width)); }

clb_status clb_proposal_start(clb_proposal *proposal, size_t size, const double *location,
                              const double *scale, clb_arena *arena, clb_error *err) {
  *proposal = (clb_proposal){.size = size,
                             .blocks = (size + LARGEST_BLOCK - 1) / LARGEST_BLOCK,
                             .location = CLB_TAKE(arena, double, size),
                             .factor = CLB_TAKE(arena, double, (size * size)),
                             .spare = CLB_TAKE(arena, double, (size * (size + 2)))};
  if (arena->failed) return clb_no_memory(err, "the sampler's proposals");
  for (size_t j = 0; j < size; j++) {
    proposal->location[j] = location == NULL ? 0 : location[j];
    proposal->factor[j + j * size] = scale == NULL ? 1 : scale[j];
  }
  return CLB_OK;
}

void clb_proposal_to_standard(const clb_proposal *proposal, double *x) {
  clb_add_scaled(proposal->size, -1, proposal->location, x);
  clb_upper_transposed_solve(proposal->size, proposal->factor, x);
}

void clb_proposal_from_standard(const clb_proposal *proposal, double *x) {
  clb_upper_transposed_times(proposal->size, proposal->factor, x);
  clb_add_scaled(proposal->size, 1, proposal->location, x);
}

double clb_proposal_move(const clb_proposal *proposal, size_t block, double walk_scale,
                         clb_stream *stream, double *x) {
  const size_t n = proposal->size;
  clb_proposal_to_standard(proposal, x);
  double correction = 0;
  for (size_t j = block * n / proposal->blocks; j < (block + 1) * n / proposal->blocks; j++) {
    if (walk_scale > 0) {
      x[j] += walk_scale * clb_stream_normal(stream);
    } else {
      correction += log_t(x[j]);
      x[j] = draw_t(stream);
      correction -= log_t(x[j]);
    }
  }
  clb_proposal_from_standard(proposal, x);
  return correction;
}

double clb_proposal_draw(const clb_proposal *proposal, clb_stream *stream, double *x) {
  double log_density = 0;
  for (size_t j = 0; j < proposal->size; j++) {
    x[j] = draw_t(stream);
    log_density += log_t(x[j]);
  }
  clb_proposal_from_standard(proposal, x);
  return log_density;
}

void clb_proposal_refit(clb_proposal *proposal, size_t count, const double *points,
                        const double *weights, double inertia) {
  const size_t n = proposal->size;
  double *covariance = proposal->spare, *mean = covariance + n * n, *gap = mean + n, total = 0;
  clb_clear(n, mean);
  for (size_t i = 0; i < count; i++) {
    const double weight = weights == NULL ? 1 : weights[i];
    clb_add_scaled(n, weight, points + i * n, mean);
    total += weight;
  }
  if (!(total > 0)) return;
  clb_scale(n, 1 / total, mean);
  clb_product(true, false, n, n, n, proposal->factor, proposal->factor, covariance);
  clb_scale(n * n, inertia, covariance);
  for (size_t i = 0; i < count; i++) {
    const double weight = weights == NULL ? 1 : weights[i];
    for (size_t j = 0; j < n; j++) gap[j] = points[j + i * n] - mean[j];
    for (size_t j = 0; j < n; j++) clb_add_scaled(j + 1, weight * gap[j], gap, covariance + j * n);
  }
  clb_scale(n * n, 1 / (total + inertia), covariance);
  if (!clb_small_cholesky(n, covariance)) return;
  clb_copy(n * n, covariance, proposal->factor);
  clb_copy(n, mean, proposal->location);
}
