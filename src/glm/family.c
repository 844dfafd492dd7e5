#include "glm/family.h"

#include <string.h>

#include "base/sizes.h"
#include "base/threads.h"
#include "glm/family_table.h"

#define AS_INDEX(key, ...) INDEX_##key,
enum { CLB_FAMILIES(AS_INDEX) FAMILY_COUNT };

#define AS_FAMILY(key, stem, support, dpars, traits, name, link, ...)                   \
  {INDEX_##key, #key, #stem,        "glm/families/" #stem ".h", dpars, support, traits, \
   name,        link, {__VA_ARGS__}},
const clb_family clb_families[] = {CLB_FAMILIES(AS_FAMILY)};
const size_t clb_family_count = FAMILY_COUNT;

#define AS_FORMULAS(key, stem, ...) {stem##_row, stem##_fixed},
static const struct {
  clb_row (*row)(double y, double trials);
  clb_term (*fixed)(const clb_obs *obs);
} formulas[] = {CLB_FAMILIES(AS_FORMULAS)};

enum {
  SMALL_COUNTS = 64,   /* whole responses below this have their formulas evaluated once a call */
  TABULATED = 1 << 20, /* and below this are merged in the fixed part */
  TASK_ROWS = 16384,   /* are worth a thread's turn */
  SHARES = 64,         /* sums are split into at most so many parts, whatever the threads */
  LEAST_IN_SHARE = 512 /* of at least this many values */
};

static const double least_log_probability = -70;

const clb_family *clb_family_find(const char *key) {
  for (size_t i = 0; i < FAMILY_COUNT; i++) {
    if (strcmp(clb_families[i].key, key) == 0) return &clb_families[i];
  }
  return NULL;
}

void clb_family_rows(const clb_glm_data *data, size_t first, size_t count, double *extras,
                     double *constants) {
  const bool whole = data->trials == NULL && !clb_is_continuous(data->family);
  clb_row known[SMALL_COUNTS];
  bool is_known[SMALL_COUNTS] = {false};
  for (size_t i = 0; i < count; i++) {
    const double y = data->y[first + i];
    const bool is_small = whole && y < SMALL_COUNTS;
    const size_t slot = is_small ? (size_t)y : 0;
    if (!is_small || !is_known[slot]) {
      const double trials = data->trials == NULL ? 1 : data->trials[first + i];
      known[slot] = formulas[data->family->index].row(y, trials);
      is_known[slot] = is_small;
    }
    if (extras != NULL) extras[i] = known[slot].extra;
    if (constants != NULL) constants[i] = known[slot].value;
  }
}

typedef struct {
  const clb_glm_data *data;
  double *extras;
} extras_job;

static void fill_extras(void *context, size_t task, size_t worker) {
  (void)worker;
  const extras_job *job = context;
  const size_t first = task * TASK_ROWS, left = job->data->rows - first;
  clb_family_rows(job->data, first, clb_least(left, TASK_ROWS), job->extras + first, NULL);
}

const double *clb_family_extras(const clb_glm_data *data, size_t threads, clb_arena *arena) {
  if (data->trials != NULL || !clb_family_has_extras(data)) return data->trials;
  extras_job job = {data, CLB_TAKE(arena, double, data->rows)};
  if (job.extras == NULL) return NULL;
  clb_parallel_for(threads, clb_pieces(data->rows, TASK_ROWS), fill_extras, &job);
  return job.extras;
}

/* Each class's probability, with class 0 last; or its logarithm, where a float would lose it. */
static void offset_classes(size_t predictors, size_t stride, double *eta) {
  double top = 0, total = 0;
  eta[predictors * stride] = 0;
  for (size_t a = 0; a < predictors; a++) top = fmax(top, eta[a * stride]);
  for (size_t a = 0; a <= predictors; a++) total += exp(eta[a * stride] - top);
  const double log_total = top + log(total);
  for (size_t a = 0; a <= predictors; a++) {
    const double logged = eta[a * stride] - log_total;
    eta[a * stride] = logged < least_log_probability ? logged : exp(logged);
  }
}

void clb_family_expansion_offsets(const clb_glm_data *data, const double *reference, size_t first,
                                  size_t count, double *eta) {
  const clb_family *family = data->family;
  if (first == 0 && clb_has_cutpoints(family))
    clb_family_prepare(data, reference, eta + data->rows);
  for (size_t i = first; i < first + count; i++) {
    if (family->support == CLB_SUPPORT_CLASSES) {
      offset_classes(data->predictors, data->rows, eta + i);
    } else if (clb_is_location_scale(family)) {
      eta[i] -= data->y[i];
    } else if ((family->traits & CLB_EXTRAS) != 0) {
      eta[i] -= formulas[family->index].row(data->y[i], 1).extra;
    }
  }
}

/* The cutpoint below class k, which is infinite beyond the ends. */
static double cutpoint_below(const clb_glm_data *data, const double *cutpoints, size_t k) {
  return k == 0 ? -HUGE_VAL : k > data->auxiliaries ? HUGE_VAL : cutpoints[k - 1];
}

void clb_family_prepare(const clb_glm_data *data, const double *parameters, double *prepared) {
  const double *aux = parameters + clb_first_auxiliary(data);
  const double *start = data->reference ? data->reference + clb_first_auxiliary(data) : NULL;
  memset(prepared, 0, clb_prepared_count(data) * sizeof *prepared);
  for (size_t k = 0; k < data->family->dpar_count; k++) {
    const clb_dpar_value forms =
        start ? (clb_dpar_value){start[k], log(aux[k] / start[k]), 0} : clb_dpar_forms(aux[k]);
    memcpy(prepared + CLB_DPAR_FORMS * k, &forms, sizeof forms);
  }
  for (size_t k = 0; clb_has_cutpoints(data->family) && k <= data->classes; k++) {
    if (start == NULL) prepared[k] = cutpoint_below(data, aux, k);
    if (start != NULL && k < data->auxiliaries) prepared[k + 1] = aux[k] - start[k];
  }
}

static clb_obs observe(const clb_glm_data *data, const double *parameters, double y) {
  const double *aux = parameters + clb_first_auxiliary(data);
  clb_obs obs = {.y = y};
  for (size_t k = 0; k < data->family->dpar_count; k++) obs.dpar[k] = clb_dpar_forms(aux[k]);
  for (size_t k = 0; clb_has_cutpoints(data->family) && k < 2; k++) {
    obs.dpar[k].value = cutpoint_below(data, aux, (size_t)y + k);
  }
  return obs;
}

static clb_term fixed_at(const clb_glm_data *data, const double *parameters, double y) {
  const clb_obs obs = observe(data, parameters, y);
  return formulas[data->family->index].fixed(&obs);
}

double clb_family_fixed(const clb_glm_data *data, const double *parameters, double y) {
  return fixed_at(data, parameters, y).value;
}

typedef struct {
  const clb_glm_data *data;
  const clb_family_constants *constants;
  const double *parameters;
  size_t count, shares;
  double (*sums)[1 + CLB_MOST_DPARS]; /* by share: the value, and its derivatives by the dpars */
} shared_sum;

/* Adds the shares' first `count` sums to `totals`. */
static void sum_in_shares(shared_sum sum, size_t threads, clb_task task, size_t count,
                          double *totals) {
  double sums[SHARES][1 + CLB_MOST_DPARS];
  sum.sums = sums;
  sum.shares = clb_least(sum.count / LEAST_IN_SHARE + 1, SHARES);
  memset(sums, 0, sum.shares * sizeof *sums);
  clb_parallel_for(threads, sum.shares, task, &sum);
  for (size_t share = 0; share < sum.shares; share++) {
    for (size_t k = 0; k < count; k++) totals[k] += sums[share][k];
  }
}

static void sum_row_constants(void *context, size_t share, size_t worker) {
  (void)worker;
  shared_sum *sum = context;
  const double *weights = sum->data->weights;
  const size_t end = sum->count * (share + 1) / sum->shares;
  double total = 0, block[1024];
  for (size_t first = sum->count * share / sum->shares; first < end; first += 1024) {
    const size_t count = clb_least(end - first, 1024);
    clb_family_rows(sum->data, first, count, NULL, block);
    for (size_t i = 0; i < count; i++) {
      total += weights == NULL ? block[i] : clb_times(weights[first + i], block[i]);
    }
  }
  sum->sums[share][0] = total;
}

static void sum_fixed_parts(void *context, size_t share, size_t worker) {
  (void)worker;
  shared_sum *sum = context;
  const clb_family_constants *constants = sum->constants;
  const size_t first = sum->count * share / sum->shares,
               end = sum->count * (share + 1) / sum->shares;
  double *sums = sum->sums[share];
  if (constants->sum_fixed != NULL) {
    constants->sum_fixed(constants->values + first, constants->weights + first, end - first,
                         sum->parameters + clb_first_auxiliary(sum->data), sums);
    return;
  }
  clb_obs obs = observe(sum->data, sum->parameters, 0);
  for (size_t i = first; i < end; i++) {
    obs.y = constants->values[i];
    const clb_term term = formulas[sum->data->family->index].fixed(&obs);
    sums[0] += constants->weights[i] * term.value;
    for (size_t k = 0; k < CLB_MOST_DPARS; k++)
      sums[1 + k] += constants->weights[i] * term.d_dpar[k];
  }
}

/* Lists the distinct responses that have weight, or just 0 if the fixed part ignores y. */
static clb_status tabulate(const clb_glm_data *data, clb_arena *arena, clb_family_constants *out,
                           clb_error *err) {
  const bool by_y = (data->family->traits & CLB_FIXED_BY_Y) != 0;
  const double limit = fmin(TABULATED, 16 * (double)data->rows + (double)data->classes);
  size_t bins = 1, loose = 0;
  for (size_t i = 0; by_y && i < data->rows; i++) {
    if (data->y[i] >= limit) {
      loose++;
    } else if ((size_t)data->y[i] >= bins) {
      bins = (size_t)data->y[i] + 1;
    }
  }
  out->values = CLB_TAKE(arena, double, bins + loose + 8);
  out->weights = CLB_TAKE(arena, double, bins + loose + 8);
  if (arena->failed) return clb_no_memory(err, "the response's frequencies");
  size_t end = bins;
  for (size_t i = 0; i < data->rows; i++) {
    const double y = by_y ? data->y[i] : 0;
    const size_t bin = y >= limit ? end++ : (size_t)y;
    out->values[bin] = y;
    out->weights[bin] += data->weights == NULL ? 1 : data->weights[i];
  }
  for (size_t bin = 0; bin < end; bin++) {
    if (out->weights[bin] == 0) continue;
    out->values[out->count] = out->values[bin];
    out->weights[out->count++] = out->weights[bin];
  }
  return CLB_OK;
}

clb_status clb_family_constants_make(const clb_glm_data *data, size_t threads, clb_arena *arena,
                                     clb_family_constants *out, clb_error *err) {
  *out = (clb_family_constants){.threads = threads};
  const shared_sum sum = {.data = data, .count = data->rows};
  sum_in_shares(sum, data->rows < 50000 ? 1 : threads, sum_row_constants, 1, &out->row_sum);
  return data->auxiliaries == 0 ? CLB_OK : tabulate(data, arena, out, err);
}

static bool is_supported(const clb_glm_data *data, const double *parameters) {
  bool valid = true;
  for (size_t k = 0, count = clb_parameter_count(data); k < count; k++) {
    valid &= isfinite(parameters[k]) != 0;
  }
  const double *aux = parameters + clb_first_auxiliary(data);
  for (size_t k = 0; k < data->auxiliaries; k++) {
    valid &= aux[k] > (clb_has_cutpoints(data->family) ? cutpoint_below(data, aux, k) : 0);
  }
  return valid;
}

void clb_family_finish(const clb_glm_data *data, const clb_family_constants *constants,
                       const double *parameters, double *value, double *gradient) {
  if (!is_supported(data, parameters)) {
    *value = (double)NAN;
    return;
  }
  const size_t aux = clb_first_auxiliary(data), dpars = data->family->dpar_count;
  double *d_aux = gradient + aux, fixed[1 + CLB_MOST_DPARS] = {constants->row_sum};
  const shared_sum sum = {data, constants, parameters, .count = constants->count};
  if (dpars > 0) sum_in_shares(sum, constants->threads, sum_fixed_parts, 1 + dpars, fixed);
  for (size_t k = 0; k < dpars; k++) d_aux[k] = (d_aux[k] + fixed[1 + k]) / parameters[aux + k];
  for (size_t i = 0; clb_has_cutpoints(data->family) && i < constants->count; i++) {
    const size_t class = (size_t)constants->values[i];
    const clb_term term = fixed_at(data, parameters, constants->values[i]);
    fixed[0] += constants->weights[i] * term.value;
    if (class > 0) d_aux[class - 1] += constants->weights[i] * term.d_dpar[0];
    if (class < data->auxiliaries) d_aux[class] += constants->weights[i] * term.d_dpar[1];
  }
  *value += fixed[0];
}

void clb_family_add_information(const clb_glm_data *data, const clb_family_constants *constants,
                                const double *parameters, double *pairs) {
  clb_obs obs = observe(data, parameters, 0);
  for (obs.a = 1; obs.a <= data->family->dpar_count; obs.a++) {
    for (obs.b = 1; obs.b <= obs.a; obs.b++, pairs++) {
      for (size_t i = 0; i < constants->count; i++) {
        obs.y = constants->values[i];
        *pairs += constants->weights[i] * formulas[data->family->index].fixed(&obs).information;
      }
    }
  }
}

double clb_gamma_precisions_term(const clb_gamma_precisions *precisions, double shape,
                                 double *gradient) {
  double value = 0;
  for (size_t k = 0; k < precisions->count; k++) {
    const clb_density_part term = clb_gamma_constant(precisions->nodes[k] * shape);
    value += precisions->coefficients[k] * term.value;
    *gradient += precisions->coefficients[k] * term.d_log_shape / shape;
  }
  return value;
}
