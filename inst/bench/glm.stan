// The six classic regressions in Stan's *_glm forms, for cmdstan.R. The priors are clbayes's
// defaults, and the predictors come centred, as the intercept's prior requires.
data {
  // normal, Bernoulli, Poisson, negative binomial, ordinal, categorical
  int<lower=1, upper=6> family;
  int<lower=1> rows;
  int<lower=1> columns;
  int<lower=2> classes;
  matrix[rows, columns] x;
  vector[family == 1 ? rows : 0] y;
  array[family == 1 ? 0 : rows] int k;
  vector[columns] slope_scale;
  real response_mean;
  real response_scale;
}
transformed data {
  int predictors = family == 6 ? classes - 1 : 1;
}
parameters {
  vector[family == 5 ? 0 : predictors] intercept;
  array[predictors] vector[columns] slopes;
  vector<lower=0>[family == 1 || family == 4] auxiliary;
  ordered[family == 5 ? classes - 1 : 0] cutpoints;
}
model {
  intercept ~ normal(response_mean, 2.5 * response_scale);
  for (a in 1 : predictors) {
    slopes[a] ~ normal(0, slope_scale);
  }
  auxiliary ~ exponential(1 / response_scale);
  cutpoints ~ normal(0, 2.5);
  if (family == 1) {
    y ~ normal_id_glm(x, intercept[1], slopes[1], auxiliary[1]);
  } else if (family == 2) {
    k ~ bernoulli_logit_glm(x, intercept[1], slopes[1]);
  } else if (family == 3) {
    k ~ poisson_log_glm(x, intercept[1], slopes[1]);
  } else if (family == 4) {
    k ~ neg_binomial_2_log_glm(x, intercept[1], slopes[1], auxiliary[1]);
  } else if (family == 5) {
    k ~ ordered_logistic_glm(x, slopes[1], cutpoints);
  } else {
    matrix[columns, classes] all_slopes = rep_matrix(0, columns, classes);
    for (a in 1 : predictors) {
      all_slopes[ : , a + 1] = slopes[a];
    }
    k ~ categorical_logit_glm(x, append_row(0, intercept), all_slopes);
  }
}
