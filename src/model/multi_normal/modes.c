/* The modes of a regression of several responses. A coefficient's prior that is far from the data
 * can lose to them, or win and leave the difference to the residuals. */
#include <math.h>

#include "linalg/small.h"
#include "model/multi_normal/multi_normal.h"

/* Keeps the least squares of collinear columns finite. M'M is at most I. */
static const double ridge = 1e-12;

typedef struct {
  const clb_multi_normal_spec *spec;
  size_t p, q, chains;
  clb_arena *arena;
  double *k, *m;     /* the basis's two halves */
  double *estimates; /* of least squares */
  /* By coefficient: how many standard errors the estimate is from a prior that it is far out in,
   * or 0. */
  double *tension;
  bool *yields; /* by coefficient: the next start has it at its prior's centre */
  clb_target *last;
  size_t count;
} conflict;

static void subtract_fit(const conflict *sides, const double *z, double *residuals) {
  for (size_t at = 0; at < sides->p * sides->q; at++) {
    clb_add_scaled(sides->p, -z[at], sides->m + at % sides->p * sides->p,
                   residuals + at / sides->p * (sides->p + sides->q));
  }
}

/* Fills the estimates and the tensions. `work` has room for two p x p matrices and two of
 * residuals. */
static void measure(const conflict *sides, double *work) {
  const clb_multi_normal_spec *spec = sides->spec;
  const size_t p = sides->p, q = sides->q, rows = p + q;
  double *cholesky = work, *spread = cholesky + p * p, *z = spread + p * p,
         *residuals = z + rows * q;
  clb_product(true, false, p, p, p, sides->m, sides->m, cholesky);
  for (size_t j = 0; j < p; j++) cholesky[j * (p + 1)] += ridge;
  if (!clb_cholesky(p, cholesky) || !clb_upper_invert(p, cholesky)) return;
  clb_product(false, false, p, p, p, sides->k, cholesky, spread);
  for (size_t r = 0; r < q; r++) {
    clb_product(true, false, p, 1, p, sides->m, spec->residuals + r * rows, z + r * p);
    clb_upper_transposed_times(p, cholesky, z + r * p);
    clb_upper_times(p, cholesky, z + r * p);
  }
  clb_product(false, false, p, q, p, sides->k, z, sides->estimates);
  clb_add_scaled(p * q, 1, spec->coefficients, sides->estimates);
  clb_copy(rows * q, spec->residuals, residuals);
  subtract_fit(sides, z, residuals);
  for (size_t at = 0; at < p * q && spec->total_weight > (double)p; at++) {
    const clb_prior *prior = &spec->coefficient_priors[at];
    const double gap = fabs(sides->estimates[at] - prior->location),
                 *own = residuals + at / p * rows;
    if (prior->kind == CLB_FLAT || gap < 3 * prior->scale) continue;
    double variance = 0;
    for (size_t j = 0; j < p; j++) variance += pow(spread[at % p + j * p], 2);
    sides->tension[at] =
        gap / sqrt(variance * clb_dot(rows, own, own) / (spec->total_weight - (double)p));
  }
}

static bool is_tense(const conflict *sides, size_t at) { return sides->tension[at] > 3; }

/* Adds a target about the coefficients that `yields` describes, and their residuals. */
static clb_status add_start(conflict *sides, clb_error *err) {
  const clb_multi_normal_spec *spec = sides->spec;
  const size_t p = sides->p, q = sides->q, rows = p + q;
  if (sides->count == CLB_MOST_MODES) return CLB_OK;
  clb_multi_normal_spec *moved = CLB_TAKE(sides->arena, clb_multi_normal_spec, 1);
  clb_target *target = CLB_TAKE(sides->arena, clb_target, 1);
  double *coefficients = CLB_TAKE(sides->arena, double, (p * q)),
         *z = CLB_TAKE(sides->arena, double, (p * q));
  double *residuals = CLB_TAKE(sides->arena, double, (rows * q)),
         *factor = CLB_TAKE(sides->arena, double, (q * q));
  if (sides->arena->failed) return clb_no_memory(err, "the model");
  for (size_t at = 0; at < p * q; at++) {
    const bool yields = is_tense(sides, at) ? sides->yields[at] : sides->tension[at] > 0;
    coefficients[at] = yields ? spec->coefficient_priors[at].location : sides->estimates[at];
    z[at] = coefficients[at] - spec->coefficients[at];
  }
  for (size_t r = 0; r < q; r++) clb_upper_solve(p, sides->k, z + r * p);
  clb_copy(rows * q, spec->residuals, residuals);
  subtract_fit(sides, z, residuals);
  clb_product(true, false, q, q, rows, residuals, residuals, factor);
  clb_scale(q * q, 1 / spec->freedom, factor);
  for (size_t r = 0; r < q; r++) factor[r * (q + 1)] *= spec->separate ? 2 : 1 + 1e-12;
  if (!clb_cholesky(q, factor)) return CLB_OK;

  *moved = *spec;
  moved->coefficients = coefficients;
  moved->residuals = residuals;
  moved->factor = factor;
  moved->shift = z;
  moved->follow = false;
  moved->search = true;
  if (sides->count++ == 0) {
    target = sides->last;
  } else {
    sides->last->next_mode = target;
  }
  CLB_TRY(clb_multi_normal_target(moved, sides->chains, sides->arena, target, err));
  /* The expansion point's factor is the scale of the likelihood, of W and of A's columns. */
  for (size_t r = 0; r < q; r++) {
    target->log_jacobian += ((double)(p + r) - spec->total_weight) * log(factor[r * (q + 1)]);
  }
  sides->last = target;
  return CLB_OK;
}

/* A start in which the tense coefficients of a range yield, if there are `least` to `most`. */
static clb_status add_range(conflict *sides, size_t first, size_t end, size_t least, size_t most,
                            clb_error *err) {
  size_t yielding = 0;
  for (size_t at = 0; at < sides->p * sides->q; at++) {
    yielding += sides->yields[at] = at >= first && at < end && is_tense(sides, at);
  }
  return yielding >= least && yielding <= most ? add_start(sides, err) : CLB_OK;
}

/* None yields; all do; those of one response; and single ones, the least tense first. */
static clb_status add_starts(conflict *sides, size_t tense, clb_error *err) {
  const size_t size = sides->p * sides->q;
  CLB_TRY(add_range(sides, 0, 0, 0, 0, err));
  CLB_TRY(add_range(sides, 0, size, tense, tense, err));
  for (size_t at = 0; at < size; at += sides->p) {
    CLB_TRY(add_range(sides, at, at + sides->p, 2, tense - 1, err));
  }
  for (double floor = 3; sides->count < CLB_MOST_MODES;) {
    size_t next = size;
    for (size_t at = 0; at < size; at++) {
      if (sides->tension[at] > floor && (next == size || sides->tension[at] < sides->tension[next]))
        next = at;
    }
    if (next == size) break;
    floor = sides->tension[next];
    CLB_TRY(add_range(sides, next, next + 1, 1, tense - 1, err));
  }
  return CLB_OK;
}

clb_status clb_multi_normal_modes(const clb_multi_normal_spec *spec, size_t chains,
                                  clb_arena *arena, clb_target *target, clb_error *err) {
  const size_t p = spec->columns, q = spec->responses;
  CLB_TRY(clb_multi_normal_target(spec, chains, arena, target, err));
  if (p == 0) return CLB_OK;
  conflict sides = {.spec = spec,
                    .p = p,
                    .q = q,
                    .chains = chains,
                    .arena = arena,
                    .k = CLB_TAKE(arena, double, (p * p)),
                    .m = CLB_TAKE(arena, double, (p * p)),
                    .estimates = CLB_TAKE(arena, double, (p * q)),
                    .tension = CLB_TAKE(arena, double, (p * q)),
                    .yields = CLB_TAKE(arena, bool, (p * q)),
                    .last = target};
  double *work = CLB_TAKE(arena, double, (2 * (p * p + (p + q) * q)));
  if (arena->failed) return clb_no_memory(err, "the model");
  for (size_t j = 0; j < p; j++) {
    clb_copy(p, spec->basis + 2 * j * p, sides.k + j * p);
    clb_copy(p, spec->basis + (2 * j + 1) * p, sides.m + j * p);
  }
  measure(&sides, work);
  size_t tense = 0;
  for (size_t at = 0; at < p * q; at++) tense += is_tense(&sides, at);
  return tense > 0 ? add_starts(&sides, tense, err) : CLB_OK;
}
