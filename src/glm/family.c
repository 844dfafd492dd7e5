#include "glm/family.h"

#include <string.h>

#include "base/threads.h"
#include "glm/family_table.h"

#define AS_INDEX(key, stem, aux, support, traits) INDEX_##key,
enum { CLB_FAMILIES(AS_INDEX) FAMILY_COUNT };

#define AS_FAMILY(key, stem, aux, support, traits) \
  {INDEX_##key, #key, #stem, "glm/families/" #stem ".h", aux, support, traits},
static const clb_family families[] = {CLB_FAMILIES(AS_FAMILY)};

#define AS_FORMULAS(key, stem, aux, support, traits) {stem##_prepare, stem##_row, stem##_fixed},
static const struct {
  void (*prepare)(double aux, double *first, double *second);
  clb_row (*row)(double y, double trials);
  clb_term (*fixed)(double y, double first, double second);
} formulas[] = {CLB_FAMILIES(AS_FORMULAS)};

enum {
  SMALL_COUNTS = 64,   /* whole responses below this have their formulas evaluated once a call */
  TABULATED = 1 << 20, /* and below this are merged in the fixed part */
  SHARES = 64,         /* sums are split into at most so many parts, whatever the threads */
  LEAST_IN_SHARE = 512 /* of at least this many values */
};

static const double least_log_probability = -70;

const clb_family *clb_family_find(const char *key) {
  for (size_t i = 0; i < FAMILY_COUNT; i++) {
    if (strcmp(families[i].key, key) == 0) return &families[i];
  }
  return NULL;
}

/* Either output may be NULL. */
static void describe_rows(const clb_glm_data *data, size_t first, size_t count, double *extras,
                          double *constants) {
  const clb_support support = data->family->support;
  const bool whole =
      data->trials == NULL && support != CLB_SUPPORT_REAL && support != CLB_SUPPORT_POSITIVE;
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

void clb_family_extras(const clb_glm_data *data, size_t first, size_t count, double *out) {
  if (data->trials != NULL) {
    memcpy(out, data->trials + first, count * sizeof(double));
  } else {
    describe_rows(data, first, count, out, NULL);
  }
}

void clb_family_row_constants(const clb_glm_data *data, size_t first, size_t count, double *out) {
  describe_rows(data, first, count, NULL, out);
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

void clb_family_expansion_offsets(const clb_glm_data *data, size_t first, size_t count,
                                  double *eta) {
  const clb_family *family = data->family;
  for (size_t i = first; i < first + count; i++) {
    if (family->support == CLB_SUPPORT_CLASSES) {
      offset_classes(data->predictors, data->rows, eta + i);
    } else if ((family->traits & CLB_QUADRATIC) != 0) {
      eta[i] -= data->y[i];
    } else if ((family->traits & CLB_EXTRAS) != 0) {
      eta[i] -= formulas[family->index].row(data->y[i], 1).extra;
    }
  }
}

static size_t first_auxiliary(const clb_glm_data *data) {
  return data->predictors * clb_coefficient_count(data);
}

/* The terms' `first` and `second` for the response y. */
static void arguments_at(const clb_glm_data *data, const double *parameters, double y,
                         double *first, double *second) {
  const double *aux = parameters + first_auxiliary(data);
  if (data->family->aux == CLB_AUX_CUTPOINTS) {
    const size_t class = (size_t)y;
    *first = class == 0 ? -HUGE_VAL : aux[class - 1];
    *second = class == data->auxiliaries ? HUGE_VAL : aux[class];
  } else {
    formulas[data->family->index].prepare(data->auxiliaries > 0 ? aux[0] : 1, first, second);
  }
}

static void prepare_changes(const clb_glm_data *data, const double *parameters, double *prepared) {
  const double *aux = parameters + first_auxiliary(data);
  const double *start = data->reference + first_auxiliary(data);
  prepared[0] = prepared[clb_prepared_count(data) - 1] = 0;
  if (data->family->aux == CLB_AUX_POSITIVE) {
    prepared[0] = start[0];
    prepared[1] = log(aux[0] / start[0]);
    return;
  }
  for (size_t k = 0; k < data->auxiliaries; k++) prepared[k + 1] = aux[k] - start[k];
}

void clb_family_prepare(const clb_glm_data *data, const double *parameters, double *prepared) {
  if (data->reference != NULL) {
    prepare_changes(data, parameters, prepared);
    return;
  }
  for (size_t k = 0; k + 1 < clb_prepared_count(data); k++) {
    arguments_at(data, parameters, (double)k, &prepared[k], &prepared[k + 1]);
  }
}

static clb_term fixed_at(const clb_glm_data *data, const double *parameters, double y) {
  double first, second;
  arguments_at(data, parameters, y, &first, &second);
  return formulas[data->family->index].fixed(y, first, second);
}

double clb_family_fixed(const clb_glm_data *data, const double *parameters, double y) {
  return fixed_at(data, parameters, y).value;
}

typedef struct {
  const clb_glm_data *data;
  const clb_family_constants *constants;
  const double *parameters;
  size_t count, shares;
  double values[SHARES], derivatives[SHARES];
} shared_sum;

static void sum_in_shares(shared_sum *sum, size_t threads, clb_task task, double *value,
                          double *derivative) {
  sum->shares = sum->count / LEAST_IN_SHARE < SHARES ? sum->count / LEAST_IN_SHARE + 1 : SHARES;
  clb_parallel_for(threads, sum->shares, task, sum);
  for (size_t share = 0; share < sum->shares; share++) {
    *value += sum->values[share];
    if (derivative != NULL) *derivative += sum->derivatives[share];
  }
}

static void sum_row_constants(void *context, size_t share, size_t worker) {
  (void)worker;
  shared_sum *sum = context;
  const double *weights = sum->data->weights;
  const size_t end = sum->count * (share + 1) / sum->shares;
  double total = 0, block[1024];
  for (size_t first = sum->count * share / sum->shares; first < end; first += 1024) {
    const size_t count = end - first < 1024 ? end - first : 1024;
    clb_family_row_constants(sum->data, first, count, block);
    for (size_t i = 0; i < count; i++) {
      total += weights == NULL ? block[i] : clb_times(weights[first + i], block[i]);
    }
  }
  sum->values[share] = total;
}

static void sum_fixed_parts(void *context, size_t share, size_t worker) {
  (void)worker;
  shared_sum *sum = context;
  const clb_family_constants *constants = sum->constants;
  const size_t first = sum->count * share / sum->shares,
               end = sum->count * (share + 1) / sum->shares;
  double prepared[2], sums[2] = {0, 0};
  arguments_at(sum->data, sum->parameters, 0, &prepared[0], &prepared[1]);
  if (constants->sum_fixed != NULL) {
    constants->sum_fixed(constants->values + first, constants->weights + first, end - first,
                         prepared, sums);
  }
  for (size_t k = first; constants->sum_fixed == NULL && k < end; k++) {
    const clb_term term =
        formulas[sum->data->family->index].fixed(constants->values[k], prepared[0], prepared[1]);
    sums[0] += constants->weights[k] * term.value;
    sums[1] += constants->weights[k] * term.d_first;
  }
  sum->values[share] = sums[0];
  sum->derivatives[share] = sums[1];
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
  shared_sum sum = {.data = data, .count = data->rows};
  sum_in_shares(&sum, data->rows < 50000 ? 1 : threads, sum_row_constants, &out->row_sum, NULL);
  return data->family->aux == CLB_AUX_NONE ? CLB_OK : tabulate(data, arena, out, err);
}

static bool is_supported(const clb_glm_data *data, const double *parameters) {
  bool finite = true;
  for (size_t k = 0, count = clb_parameter_count(data); k < count; k++) {
    finite &= isfinite(parameters[k]) != 0;
  }
  const double *aux = parameters + first_auxiliary(data);
  if (data->family->aux == CLB_AUX_POSITIVE) return finite && aux[0] > 0;
  for (size_t k = 1; k < data->auxiliaries; k++) finite &= aux[k] > aux[k - 1];
  return finite;
}

void clb_family_finish(const clb_glm_data *data, const clb_family_constants *constants,
                       const double *parameters, double *value, double *gradient) {
  if (!is_supported(data, parameters)) {
    *value = (double)NAN;
    return;
  }
  double *d_aux = gradient + first_auxiliary(data), fixed = constants->row_sum;
  if (data->family->aux == CLB_AUX_POSITIVE) {
    shared_sum sum = {
        .data = data, .constants = constants, .parameters = parameters, .count = constants->count};
    sum_in_shares(&sum, constants->threads, sum_fixed_parts, &fixed, d_aux);
    d_aux[0] /= parameters[first_auxiliary(data)];
  } else if (data->family->aux == CLB_AUX_CUTPOINTS) {
    for (size_t k = 0; k < constants->count; k++) {
      const size_t class = (size_t)constants->values[k];
      const clb_term term = fixed_at(data, parameters, constants->values[k]);
      fixed += constants->weights[k] * term.value;
      if (class > 0) d_aux[class - 1] += constants->weights[k] * term.d_first;
      if (class < data->auxiliaries) d_aux[class] += constants->weights[k] * term.d_second;
    }
  }
  *value += fixed;
}
