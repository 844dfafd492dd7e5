/* A row's term less the plane that touches it at a reference, from the same formula LPDF. The
 * coefficients and the derivatives are changes from there, and the offsets are expansion offsets.
 * docs/internals/glm-single-precision.md explains the method. */

#if BY_CLASS

typedef int chain_inputs;
INLINE chain_inputs load_chain(global const real *prepared) { return 0; }

/* An offset is a class's probability, or the logarithm of one below exp(-70). Class 0 is last. */
#define OFFSET(a) ((a) == 0 ? inputs.offset : data.offset[(ulong)(a)*sizes.all_rows + row])
#define PROBABILITY(a) fmax(OFFSET(a), 0)
#define LOG_PROBABILITY(a) (OFFSET(a) < 0 ? OFFSET(a) : clb_log(OFFSET(a)))

/* Even after this change of its predictor, a probability too small to store adds nothing. */
#define LONGEST_CHANGE 30

/* With changes u whose mean under the probabilities p is 0, the remainder is -log(sum p exp(u)),
 * which is -log1p(sum p (exp(u) - 1 - u)): a sum of positive terms. */
INLINE clb_term row_term(clb_glm_sizes sizes, row_data data, uint row, row_inputs inputs,
                         chain_inputs chain, CLB_ETA_SPACE real *eta) {
  real mean = 0, top = 0;
  EACH_PREDICTOR(a) {
    mean += PROBABILITY(a) * eta[a];
    top = fmax(top, eta[a]);
  }
  clb_term change = clb_term_of(0);
  if (top - mean <= LONGEST_CHANGE) {
    real excess = PROBABILITY(PREDICTORS) * clb_exp_gap(-mean, clb_exp(-mean));
    EACH_PREDICTOR(a) {
      const real centred = eta[a] - mean, gap = clb_exp_gap(centred, clb_exp(centred));
      excess += PROBABILITY(a) * gap;
      eta[a] = gap + centred;
    }
    const real share = 1 / (1 + excess);
    EACH_PREDICTOR(a) eta[a] = PROBABILITY(a) * (excess - eta[a]) * share;
    change.value = -clb_log1p(excess);
    return change;
  }
  const real base = LOG_PROBABILITY(PREDICTORS);
  EACH_PREDICTOR(a) eta[a] += LOG_PROBABILITY(a) - base;
  const clb_obs first_class = {.predictors = PREDICTORS, .stride = 1};
  change.value = LPDF(&first_class, eta, eta).value - base + mean;
  EACH_PREDICTOR(a) eta[a] += PROBABILITY(a);
  return change;
}

#else

/* One panel of Simpson's rule is exact to rounding over this change of a predictor or cutpoint, or
 * of the logarithm of a dpar. */
#define PANEL_WIDTH 0.2
#define MOST_PANELS 32

#define ROW_DPARS (CUTPOINTS ? 2 : DPARS)

/* The straight way from the reference to a chain's dpars, or to a row's cutpoints. */
typedef struct {
  global const real *prepared;
  real start[CLB_MOST_DPARS];
  real step[CLB_MOST_DPARS];               /* in what d_dpar differentiates by */
  clb_dpar_value nodes[3][CLB_MOST_DPARS]; /* at the start, the middle and the end */
} chain_inputs;

INLINE void dpars_at(const chain_inputs *chain, real share, clb_dpar_value *dpar) {
  EACH(k, DPARS) dpar[k] = clb_dpar_forms(chain->start[k] * clb_exp(share * chain->step[k]));
  if (CUTPOINTS) EACH(k, 2) dpar[k].value = chain->start[k] + share * chain->step[k];
}

INLINE chain_inputs load_chain(global const real *prepared) {
  chain_inputs chain = {.prepared = prepared};
  EACH(k, DPARS) {
    chain.start[k] = prepared[CLB_DPAR_FORMS * k];
    chain.step[k] = prepared[CLB_DPAR_FORMS * k + 1];
  }
  EACH(node, 3) dpars_at(&chain, 0.5 * node, chain.nodes[node]);
  return chain;
}

typedef struct {
  clb_term term;
  real d_eta;
} way_point;

INLINE way_point point_at(real y, real extra, real eta, const clb_dpar_value *dpar) {
  clb_obs obs = {.y = y, .extra = extra, .predictors = 1};
  EACH(k, ROW_DPARS) obs.dpar[k] = dpar[k];
  const clb_term term = LPDF(&obs, &eta, &eta);
  return (way_point){term, eta};
}

/* How much steeper the term is along the way at `there` than at `start`. */
INLINE real steepening(way_point start, way_point there, real step, const chain_inputs *chain) {
  real rise = (there.d_eta - start.d_eta) * step;
  EACH(k, ROW_DPARS) rise += (there.term.d_dpar[k] - start.term.d_dpar[k]) * chain->step[k];
  return rise;
}

/* The logit's remainder is minus the trials times the series of a coin's cumulants, which costs
 * less than a single term. Each is given here as a multiple of the variance. */
INLINE clb_term logistic_series(real trials, real offset, real *eta) {
  const clb_logistic p = clb_logistic_at(offset);
  const real variance = p.at_x * p.at_minus_x, third = p.at_minus_x - p.at_x;
  const real fourth = 1 - 6 * variance, fifth = third * (1 - 12 * variance);
  const real sixth = 1 - 30 * variance * third * third;
  const real step = *eta, first_order = -trials * variance * step;
  const real cumulants[] = {sixth, fifth, fourth, third, 1};
  const real factorials[] = {720, 120, 24, 6, 2, 1};
  real height = 0, derivative = 0;
  EACH(k, 5) {
    height = height * step + cumulants[k] * (1 / factorials[k]);
    derivative = derivative * step + cumulants[k] * (1 / factorials[k + 1]);
  }
  *eta = first_order * derivative;
  return clb_term_of(first_order * step * height);
}

/* Near the reference, the term's values would cancel, so its derivative is integrated instead. A
 * weakly determined dpar moves all rows far at once, and takes more panels. */
INLINE clb_term row_term(clb_glm_sizes sizes, row_data data, uint row, row_inputs inputs,
                         chain_inputs chain, CLB_ETA_SPACE real *eta) {
  const real offset = inputs.offset, step = *eta, extra = FROM_EXTRA ? 0 : inputs.extra;
  if (LOGISTIC && fabs(step) <= PANEL_WIDTH) return logistic_series(extra, offset, eta);
  const real y = READS_Y ? inputs.y : NATURAL && offset > 0 ? extra : 0;
#if CUTPOINTS
  EACH(k, 2) {
    chain.start[k] = data.offset[(ulong)sizes.all_rows + (uint)y + k];
    chain.step[k] = chain.prepared[(uint)y + k];
  }
  EACH(node, 3) dpars_at(&chain, 0.5 * node, chain.nodes[node]);
#elif REREADS_CHAIN
  chain = load_chain(chain.prepared);
#endif
  const way_point start = point_at(y, extra, offset, chain.nodes[0]);
  const way_point end = point_at(y, extra, offset + step, chain.nodes[2]);
  clb_term change = clb_term_of(0);
  *eta = end.d_eta - start.d_eta;
  real reach = 0;
  EACH(k, ROW_DPARS) {
    change.d_dpar[k] = end.term.d_dpar[k] - start.term.d_dpar[k];
    reach = fmax(reach, fabs(chain.step[k]));
  }

  const real scale = RECIPROCAL ? offset : FROM_Y ? chain.start[0] : 1;
  const bool near = QUADRATIC || (!LOGISTIC && fabs(step) <= PANEL_WIDTH * scale);
  real rises = steepening(start, end, step, &chain);
  if (near && reach <= PANEL_WIDTH) {
    const way_point middle = point_at(y, extra, offset + 0.5 * step, chain.nodes[1]);
    change.value = (rises + 4 * steepening(start, middle, step, &chain)) * (1.0 / 6);
  } else if (near && reach <= MOST_PANELS * PANEL_WIDTH) {
    const uint pieces = 2 * (uint)ceil(reach / PANEL_WIDTH);
    ROLLED for (uint k = 1; k < pieces; k++) {
      const real share = (real)k / pieces;
      clb_dpar_value dpar[CLB_MOST_DPARS] = {{0}};
      dpars_at(&chain, share, dpar);
      const way_point there = point_at(y, extra, offset + share * step, dpar);
      rises += (k % 2 == 1 ? 4 : 2) * steepening(start, there, step, &chain);
    }
    change.value = rises / (3 * pieces);
  } else {
    const way_point flat = {clb_term_of(0), 0};
    change.value = (end.term.value - start.term.value) - steepening(flat, start, step, &chain);
  }
  return change;
}

#endif
