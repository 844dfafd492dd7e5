/* The effects' reparameterisation and priors, for each chain's own hyperparameters. A chain's
 * `values` are a sparse LDL' factorisation: the n pivots D, and then the entries of LD below them
 * by column. Its `table` is the weight of the data's information, and then the covariances. */

/* The gradient of a group effect's log prior. Its share of the value goes to `*value`. */
CLB_INLINE double group_prior(clb_effect_place place, uint predictors, global const double *table,
                              global const double *effects, double *value) {
  global const double *inverse = table + place.covariance;
  global const double *level = effects + EFFECT - place.position * predictors;
  double gradient = 0;
  for (uint j = place.position; j < place.size; j++) {
    double standard = 0;
    for (uint i = 0; i <= j; i++) standard += inverse[i + j * place.size] * level[i * predictors];
    gradient -= inverse[place.position + j * place.size] * standard;
    if (j == place.position) *value = -standard * standard / 2;
  }
  return gradient;
}

/* Sets the matrix to factorise and the columns to solve for, the last of which is the gradient at
 * the expansion point. */
kernel void factor_assemble(uint n, uint predictors, global const clb_effect_place *places,
                            global const double *tables, uint table_size,
                            global const double *information, global const double *wide_precision,
                            global const double *expansion_point,
                            global const double *shared_columns, uint count, global double *values,
                            global double *columns) {
  if (EFFECT >= n) return;
  const clb_effect_place place = places[EFFECT];
  global const double *table = tables + CHAIN * table_size;
  global const double *precision =
      table + place.covariance + place.size * (place.size + place.position);
  values += CHAIN * places[n].lower;
  values[EFFECT] = table[0] * information[EFFECT] +
                   (place.size > 0 ? precision[place.position] : wide_precision[EFFECT]);
  for (uint k = place.lower; k < places[EFFECT + 1].lower; k++)
    values[k] = table[0] * information[k];
  for (uint i = place.position + 1; i < place.size; i++) {
    values[place.lower + (i - place.position) * predictors - 1] += precision[i];
  }
  columns += CHAIN * count * n;
  const ulong last = (ulong)(count - 1) * n + EFFECT;
  for (ulong at = EFFECT; at < last; at += n) columns[at] = shared_columns[at];
  double unused = 0;
  columns[last] = table[0] * shared_columns[last] +
                  group_prior(place, predictors, table, expansion_point, &unused);
}

/* One stage of a factorisation or a solve: `lanes` work-items subtract a sum of terms from one
 * place of x. Axis 1 runs over the chains and then their `count` vectors, which may be `values`. */
kernel void factor_subtract(uint first, uint sums, uint lanes, global const uint *place,
                            global const uint *start, global const clb_sparse_term *terms,
                            global const double *values, uint value_count, global double *x,
                            uint length, uint count) {
  local double scratch[GROUP_SIZE];
  const uint own = first + get_global_id(0) / lanes, lane = get_local_id(0) & (lanes - 1);
  const bool live = own < first + sums;
  values += (ulong)(get_group_id(1) / count) * value_count;
  x += (ulong)get_group_id(1) * length;
  double sum = 0;
  for (uint k = live ? start[own] + lane : 0, end = live ? start[own + 1] : 0; k < end;
       k += lanes) {
    const clb_sparse_term term = terms[k];
    sum += values[term.left] * x[term.right] / values[term.pivot];
  }
  sum = sum_lanes(scratch, lanes, sum);
  if (live && lane == 0) x[place[own]] -= sum;
}

/* Divides `count` vectors by the pivots' roots, and gives the logs of those if asked. */
kernel void factor_whiten(uint n, global const double *values, uint value_count, global double *x,
                          uint count, global double *log_diagonal) {
  if (EFFECT >= n) return;
  const double pivot = values[CHAIN * value_count + EFFECT], by = rsqrt(pivot);
  for (uint k = 0; k < count; k++) x[(CHAIN * count + k) * n + EFFECT] *= by;
  if (log_diagonal) log_diagonal[CHAIN * n + EFFECT] = log(pivot) / 2;
}

/* Adds its block's multiples of the columns to x; with `values`, it then whitens x. */
kernel void factor_combine(uint n, global const uint *block_of, uint blocks,
                           global const double *columns, uint count, global const double *multiples,
                           global const double *values, uint value_count, global double *x) {
  if (EFFECT >= n) return;
  const ulong at = CHAIN * n + EFFECT;
  const double sum = add_columns(x[at], n, columns + CHAIN * count * n, count,
                                 multiples + (CHAIN * blocks + block_of[EFFECT]) * count);
  x[at] = values ? sum * rsqrt(values[CHAIN * value_count + EFFECT]) : sum;
}

/* From changes to effects, both in their own order and in a pass's. */
kernel void factor_place(uint n, global const clb_effect_place *places,
                         global const double *expansion_point, global const double *changes,
                         global double *effects, global double *coefficients) {
  if (EFFECT >= n) return;
  coefficients[CHAIN * n + places[EFFECT].index] = effects[CHAIN * n + EFFECT] =
      expansion_point[EFFECT] + changes[CHAIN * n + EFFECT];
}

/* Adds the priors' gradient to the pass's, and gives each effect's share of their value. */
kernel void factor_priors(uint n, uint predictors, global const clb_effect_place *places,
                          global const double *tables, uint table_size,
                          global const double *wide_priors, global const double *effects,
                          global const double *by_parameter, global double *gradient,
                          global double *log_priors) {
  if (EFFECT >= n) return;
  const ulong at = CHAIN * n + EFFECT;
  const clb_effect_place place = places[EFFECT];
  double derivative = by_parameter[CHAIN * n + place.index], value = 0;
  if (place.size > 0) {
    derivative +=
        group_prior(place, predictors, tables + CHAIN * table_size, effects + CHAIN * n, &value);
  } else {
    const double4 packed = vload4(EFFECT, wide_priors);
    const clb_prior prior = {(clb_prior_kind)(int)packed.x, packed.y, packed.z, packed.w};
    value = clb_prior_log_density(&prior, effects[at], &derivative);
  }
  gradient[at] = derivative;
  log_priors[at] = value;
}
