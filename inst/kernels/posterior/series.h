/* The formulas that reduce a series, shared by both back ends. Pareto smoothing follows Vehtari,
 * Simpson, Gelman, Yao and Gabry (2024), with the fit of Zhang and Stephens (2009). Importance
 * ratios are scaled so that the largest is 1, and a tail lists them from the largest down. */

#ifndef CLB_ETA_SPACE
#define CLB_ETA_SPACE
#endif

/* Type 7 of R's quantile(), from the two order statistics around it. */
CLB_INLINE double clb_interpolate(double below, double above, double fraction) {
  return fraction > 0 && above != below ? (1 - fraction) * below + fraction * above : below;
}

/* `span` is the range of the tail's log ratios. */
CLB_INLINE int clb_can_smooth(size_t tail, double span) {
  return tail >= 5 && span >= 0x1p-52 / 100;
}

CLB_INLINE size_t clb_grid_size(size_t tail) { return 30 + (size_t)sqrt((double)tail); }

/* Where the tail's lower quartile stands, for a tail of at least 2. */
CLB_INLINE size_t clb_quartile_place(size_t tail) { return tail - (tail + 2) / 4; }

/* The candidate for theta = -shape / scale, from the largest excess and the lower quartile. */
CLB_INLINE double clb_grid_point(size_t index, size_t tail, double largest, double quartile) {
  const double spread = sqrt((double)clb_grid_size(tail) / ((double)index + 0.5));
  return 1 / largest + (1 - spread) / 3 / quartile;
}

/* `shape` is the mean of log1p(-theta * excess). */
CLB_INLINE double clb_profile_likelihood(double theta, double shape, size_t tail) {
  return (double)tail * (log(-theta / shape) - shape - 1);
}

typedef struct {
  double shape, scale; /* a tail with an infinite shape is left as it is */
} clb_pareto;

/* A weak prior draws the shape towards a half. */
CLB_INLINE clb_pareto clb_pareto_from(double theta, double shape, size_t tail) {
  const double shrunk = (shape * (double)tail + 5) / ((double)tail + 10);
  const clb_pareto fit = {isfinite(shrunk) ? shrunk : HUGE_VAL, -shape / theta};
  return fit;
}

/* The log weight at `place` in the tail. `cutoff` is the largest ratio outside it. */
CLB_INLINE real clb_smoothed(real place, size_t tail, clb_pareto fit, double cutoff) {
  const real depth = -clb_log((place + 0.5) / (double)tail), power = fit.shape * depth;
  const real excess = fit.shape == 0 ? depth : clb_exp_less_one(power, clb_exp(power)) / fit.shape;
  return clb_below_zero(clb_log(cutoff + fit.scale * excess));
}

/* Sums over all draws, with w the weights and v = w times the likelihood over its least value. */
typedef struct {
  double least;                /* log likelihood */
  double log_mean;             /* of the likelihood */
  double weights, log_product; /* sum(w) and log(sum(v)) */
  double squares, deviations;  /* of w / sum(w), and of its difference from v / sum(v) */
} clb_loo_sums;

CLB_INLINE void clb_put_loo(clb_loo_sums sums, double shape, double efficiency,
                            CLB_ETA_SPACE double *out) {
  const double elpd = sums.least + (sums.log_product - log(sums.weights));
  out[CLB_LOO_ELPD] = elpd;
  out[CLB_LOO_MCSE] = sqrt(log1p(sums.deviations / efficiency));
  out[CLB_LOO_P] = sums.log_mean - elpd;
  out[CLB_LOO_SHAPE] = shape;
  out[CLB_LOO_EFFECTIVE] = efficiency / sums.squares;
}

/* West's (1979) update of a slot with one more row, which counts `share` times. */
typedef struct {
  real rows, mean, squares, variance;
} clb_slot;

CLB_INLINE clb_slot clb_slot_add(clb_slot slot, double share, real mean, real variance) {
  if (share == 0) return slot;
  const real step = share * (mean - slot.mean);
  slot.rows += share;
  slot.mean += step / slot.rows;
  slot.squares += step * (mean - slot.mean);
  slot.variance += share * variance;
  return slot;
}
