/* From linear predictors to the quantities of job.h, for one row and the draws in one `real`. It
 * follows the families' files. Arrays run over the draws, and are in the space CLB_ETA_SPACE. */

typedef struct {
  clb_point_row row;
  size_t classes, predictors;
  clb_bits key;
  CLB_ETA_SPACE const double *prepared; /* see clb_family_prepare() */
  CLB_ETA_SPACE const double *fixed;    /* the fixed part by y, for y below `fixed_count` */
  size_t fixed_count, table_stride;
  CLB_ETA_SPACE double *eta; /* by predictor; overwritten */
  CLB_ETA_SPACE double *out; /* by component */
  size_t eta_stride, out_stride;
} clb_row_draw;

/* A draw's key is its row's plus this times the draw's index. */
#define CLB_KEY_PER_DRAW 0xd1b54a32d192ed03

CLB_INLINE clb_bits clb_row_key(clb_bits seed, clb_long row) {
  return clb_key_child(clb_key_child(seed, 0), row);
}

CLB_INLINE real clb_prepared(const clb_row_draw *at, size_t index) {
  return clb_load(at->prepared + index * at->table_stride);
}

CLB_INLINE void clb_put(const clb_row_draw *at, size_t component, real value) {
  clb_store(at->out + component * at->out_stride, value);
}

CLB_INLINE void clb_put_log_lik(const clb_row_draw *at, real term, real fixed) {
  clb_put(at, 0, clb_times(clb_real(at->row.weight), term + (fixed + at->row.own_part)));
}

CLB_INLINE real clb_tabled_fixed(const clb_row_draw *at, double y) {
  return clb_load(at->fixed + (size_t)y * at->table_stride);
}

CLB_INLINE void clb_observe(const clb_row_draw *at, size_t dpars, clb_obs *obs) {
  *obs = (clb_obs){.y = clb_real(at->row.y), .extra = clb_real(at->row.extra), .predictors = 1};
  for (size_t k = 0, form = 0; k < dpars; k++, form += CLB_DPAR_FORMS) {
    obs->dpar[k] = (clb_dpar_value){clb_prepared(at, form), clb_prepared(at, form + 1),
                                    clb_prepared(at, form + 2)};
  }
  if (at->row.dpar_factor != 1)
    obs->dpar[0] = clb_dpar_forms(at->row.dpar_factor * obs->dpar[0].value);
}

/* Defines KEY_values() for a family that has a mean. */
#define CLB_DEFINE_VALUES(name, stem, dpars, by_y)                                   \
  CLB_INLINE void name##_values(clb_quantity quantity, const clb_row_draw *at) {     \
    const real eta = clb_load(at->eta);                                              \
    clb_obs obs;                                                                     \
    clb_observe(at, dpars, &obs);                                                    \
    if (quantity == CLB_LOG_LIK || quantity == CLB_LOG_LIK_EXPECTED) {               \
      const real fixed =                                                             \
          ((by_y) ? at->row.y >= (double)at->fixed_count : at->row.dpar_factor != 1) \
              ? stem##_fixed(&obs).value                                             \
              : clb_tabled_fixed(at, (by_y) ? at->row.y : 0);                        \
      real d_eta;                                                                    \
      clb_put_log_lik(at, name##_lpdf(&obs, &eta, &d_eta).value, fixed);             \
      if (quantity == CLB_LOG_LIK) return;                                           \
    }                                                                                \
    const real mean = name##_mean(eta);                                              \
    obs.extra = clb_real(at->row.trials);                                            \
    if (quantity == CLB_PREDICTED) {                                                 \
      clb_put(at, 0, stem##_rng(&obs, mean, at->key));                               \
    } else if (quantity == CLB_MEAN_VARIANCE) {                                      \
      clb_put(at, 0, (at->row.trials * mean));                                       \
      clb_put(at, 1, stem##_variance(&obs, mean));                                   \
    } else {                                                                         \
      clb_put(at, quantity == CLB_LOG_LIK_EXPECTED ? 1 : 0, mean);                   \
    }                                                                                \
  }

#ifdef CLB_ORDERED_VALUES
CLB_INLINE void ordered_logistic_values(clb_quantity quantity, const clb_row_draw *at) {
  const real eta = clb_load(at->eta);
  if (quantity == CLB_LOG_LIK) {
    clb_obs obs = {.predictors = 1};
    for (size_t k = 0; k < 2; k++) obs.dpar[k].value = clb_prepared(at, (size_t)at->row.y + k);
    real d_eta;
    clb_put_log_lik(at, ordered_logistic_lpdf(&obs, &eta, &d_eta).value,
                    clb_tabled_fixed(at, at->row.y));
  } else if (quantity == CLB_PREDICTED) {
    const real latent = ordered_logistic_latent(eta, at->key);
    real level = clb_select(latent >= -HUGE_VAL, 1.0, latent);
    for (size_t k = 1; k < at->classes; k++) {
      level += clb_select(latent > clb_prepared(at, k), 1.0, 0.0);
    }
    clb_put(at, 0, level);
  } else {
    for (size_t k = 0; k < at->classes; k++) {
      clb_put(at, k,
              ordered_logistic_probability(eta, clb_prepared(at, k), clb_prepared(at, k + 1)));
    }
  }
}
#endif

#ifdef CLB_CATEGORICAL_VALUES
/* With y = 0, categorical_lpdf() leaves minus the probabilities of the other classes. */
CLB_INLINE void categorical_values(clb_quantity quantity, const clb_row_draw *at) {
  const clb_obs obs = {.y = clb_real(quantity == CLB_LOG_LIK ? at->row.y : 0),
                       .predictors = at->predictors,
                       .stride = at->eta_stride * sizeof(double) / sizeof(real)};
  CLB_ETA_SPACE real *eta = (CLB_ETA_SPACE real *)at->eta;
  const clb_term term = categorical_lpdf(&obs, eta, eta);
  if (quantity == CLB_LOG_LIK) {
    clb_put_log_lik(at, term.value, clb_real(0));
  } else if (quantity == CLB_PREDICTED) {
    real left = clb_key_uniform(at->key, 0);
    real level = clb_select(term.excess >= 0, (double)at->classes, term.excess);
    for (size_t a = at->predictors; a > 0; a--) {
      left += clb_load(at->eta + (a - 1) * at->eta_stride);
      level -= clb_select(left > 0, 1.0, 0.0);
    }
    clb_put(at, 0, level);
  } else {
    clb_put(at, 0, clb_exp(term.value));
    for (size_t a = 0; a < at->predictors; a++) {
      clb_put(at, a + 1, -clb_load(at->eta + a * at->eta_stride));
    }
  }
}
#endif
