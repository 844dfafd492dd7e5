/* A row's term less the plane that touches it at a reference, from the same formula LPDF. The
 * coefficients are changes from the reference, and the offsets are
 * clb_family_expansion_offsets()'s. The derivatives are changes too.
 * docs/internals/glm-single-precision.md explains the method. */

#if CATEGORICAL

typedef int chain_inputs;
INLINE chain_inputs load_chain(global const real *prepared) { return 0; }

/* An expansion offset is a class's probability, or the logarithm of one below exp(-70). Class 0 is
 * last. */
#define OFFSET(a) ((a) == 0 ? inputs.offset : data.offset[(ulong)(a)*sizes.all_rows + row])
#define PROBABILITY(a) fmax(OFFSET(a), 0)
#define LOG_PROBABILITY(a) (OFFSET(a) < 0 ? OFFSET(a) : clb_log(OFFSET(a)))

/* Even after this change of its predictor, a probability that was too small to store adds nothing.
 */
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
  clb_term change = clb_zero_term();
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
  change.value = categorical_lpdf(0, eta, PREDICTORS, 1).value - base + mean;
  EACH_PREDICTOR(a) eta[a] += PROBABILITY(a);
  return change;
}

#else

/* One panel of Simpson's rule is exact to rounding over this change of a predictor or cutpoint, or
 * of the logarithm of an auxiliary. */
#define PANEL_WIDTH 0.2
#define MOST_PANELS 32

/* The straight way from the reference to a chain's auxiliaries, as LPDF reads them. */
typedef struct {
  global const real *prepared;
  real start;                   /* a positive auxiliary at the reference */
  real first_step, second_step; /* in what d_first and d_second differentiate by */
  real first[3], second[3];     /* at the start, the middle and the end */
} chain_inputs;

INLINE void auxiliaries_at(chain_inputs chain, real share, real *first, real *second) {
#if CUTPOINTS
  *first = chain.first[0] + share * chain.first_step;
  *second = chain.second[0] + share * chain.second_step;
#else
  PREPARE(chain.start * clb_exp(share * chain.first_step), first, second);
#endif
}

INLINE chain_inputs with_nodes(chain_inputs chain) {
  EACH(k, 3) {
    real first, second;
    auxiliaries_at(chain, 0.5 * k, &first, &second);
    chain.first[k] = first;
    chain.second[k] = second;
  }
  return chain;
}

INLINE chain_inputs load_chain(global const real *prepared) {
  chain_inputs chain = {prepared, 1, 0, 0, {0, 0, 0}, {0, 0, 0}};
  if (!POSITIVE_AUXILIARY) return chain;
  chain.start = prepared[0];
  chain.first_step = prepared[1];
  return with_nodes(chain);
}

/* How much steeper the term is along the way at `there` than at `start`. */
INLINE real steepening(clb_term start, clb_term there, real step, chain_inputs chain) {
  real rise = (there.d_eta - start.d_eta) * step;
  if (POSITIVE_AUXILIARY || CUTPOINTS) rise += (there.d_first - start.d_first) * chain.first_step;
  if (CUTPOINTS) rise += (there.d_second - start.d_second) * chain.second_step;
  return rise;
}

/* The logit's remainder is minus the trials times the series of a coin's cumulants, which costs
 * less than a single term. Each is given here as a multiple of the variance. */
INLINE clb_term logistic_series(real trials, real offset, real *eta) {
  const clb_logistic probability = clb_logistic_at(offset);
  const real variance = probability.at_x * probability.at_minus_x,
             third = probability.at_minus_x - probability.at_x;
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
  clb_term change = clb_zero_term();
  change.value = first_order * step * height;
  *eta = first_order * derivative;
  return change;
}

/* Near the reference, the term's values would cancel, so its derivative is integrated instead. A
 * weakly determined auxiliary moves all rows far at once, and takes more panels. */
INLINE clb_term row_term(clb_glm_sizes sizes, row_data data, uint row, row_inputs inputs,
                         chain_inputs chain, CLB_ETA_SPACE real *eta) {
  const real offset = inputs.offset, step = *eta, extra = FROM_EXTRA ? 0 : inputs.extra;
  if (LOGISTIC && fabs(step) <= PANEL_WIDTH) return logistic_series(extra, offset, eta);
  const real y = READS_Y ? inputs.y : NATURAL && offset > 0 ? extra : 0;
#if CUTPOINTS
  global const real *cutpoints = data.offset + sizes.all_rows + (uint)y;
  chain.first[0] = cutpoints[0];
  chain.second[0] = cutpoints[1];
  chain.first_step = chain.prepared[(uint)y];
  chain.second_step = chain.prepared[(uint)y + 1];
  chain = with_nodes(chain);
#elif REREADS_CHAIN
  chain = load_chain(chain.prepared);
#endif
  const clb_term start = LPDF(y, extra, offset, chain.first[0], chain.second[0]);
  const clb_term end = LPDF(y, extra, offset + step, chain.first[2], chain.second[2]);
  clb_term change = clb_zero_term();
  *eta = end.d_eta - start.d_eta;
  change.d_first = end.d_first - start.d_first;
  change.d_second = end.d_second - start.d_second;

  const real reach = fmax(fabs(chain.first_step), fabs(chain.second_step));
  const bool near =
      QUADRATIC || (!LOGISTIC && fabs(step) <= PANEL_WIDTH * (RECIPROCAL ? offset : 1));
  real rises = steepening(start, end, step, chain);
  if (near && reach <= PANEL_WIDTH) {
    const clb_term middle = LPDF(y, extra, offset + 0.5 * step, chain.first[1], chain.second[1]);
    change.value = (rises + 4 * steepening(start, middle, step, chain)) * (1.0 / 6);
  } else if (near && reach <= MOST_PANELS * PANEL_WIDTH) {
    const uint pieces = 2 * (uint)ceil(reach / PANEL_WIDTH);
    ROLLED for (uint k = 1; k < pieces; k++) {
      const real share = (real)k / pieces;
      real first, second;
      auxiliaries_at(chain, share, &first, &second);
      const clb_term there = LPDF(y, extra, offset + share * step, first, second);
      rises += (k % 2 == 1 ? 4 : 2) * steepening(start, there, step, chain);
    }
    change.value = rises / (3 * pieces);
  } else {
    change.value = (end.value - start.value) - steepening(clb_zero_term(), start, step, chain);
  }
  return change;
}

#endif
