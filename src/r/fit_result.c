#include "r/fit_result.h"

#include <R_ext/Memory.h>
#include <limits.h>
#include <math.h>
#include <string.h>

#include "linalg/small.h"

static const char *const algorithm_names[] = {[CLB_AUTOMATIC] = "auto",
                                              [CLB_SPLIT_HMC] = "split_hmc",
                                              [CLB_NUTS] = "nuts",
                                              [CLB_INDEPENDENCE] = "independence"};

#define AS_NAME(kind, name, density) [kind] = (name),
static const char *const prior_names[CLB_PRIOR_KINDS] = {[CLB_FLAT] = "flat",
                                                         [CLB_CONSTANT] = "constant",
                                                         [CLB_HORSESHOE] = "hs",
                                                         CLB_DISTRIBUTIONS(AS_NAME)};

static const char *state_names[] = {"tuning", "streams", "positions", "records", ""};

size_t position_of(const char *name, const char *const *names, size_t count) {
  for (size_t i = 0; i < count; i++) {
    if (strcmp(name, names[i]) == 0) return i;
  }
  raise_bad_input("\"%s\" is not a known prior, algorithm, kernel or task.", name);
}

static size_t optional_size(SEXP list, const char *name) {
  return Rf_isNull(list_field(list, name)) ? 0 : field_size(list, name);
}

static void read_continuation(SEXP control, clb_control *out) {
  SEXP state = list_field(control, "state");
  for (size_t part = 0; part < CLB_STATE_PARTS; part++) {
    out->resume.sizes[part] = (size_t)Rf_xlength(list_field(state, state_names[part]));
    out->resume.values[part] =
        field_reals_or_null(state, state_names[part], out->resume.sizes[part]);
  }
  out->may_retune = optional_size(control, "may_retune") > 0;
  out->checkpoints = Rf_isFunction(list_field(control, "save"));
  out->only_chain = optional_size(control, "only_chain");
  out->attempts = optional_size(control, "attempts");
  if (out->only_chain > out->chains || out->attempts > CLB_MOST_ATTEMPTS)
    raise_bad_input("There is no such chain or attempt.");
}

clb_control control_from_r(SEXP control, size_t threads) {
  const char *algorithm = field_string(control, "algorithm");
  clb_control out = {
      .owner = control,
      .chains = field_size(control, "chains"),
      .draws = field_size(control, "draws"),
      .earlier_draws = optional_size(control, "earlier_draws"),
      .thinned_draws = field_size(control, "effect_draws"),
      .warmup = field_size(control, "warmup"),
      .max_depth = field_size(control, "max_treedepth"),
      .threads = threads,
      .seed = (uint64_t)(int64_t)fmod(field_real(control, "seed"), 0x1p62),
      .algorithm = (clb_algorithm)position_of(algorithm, algorithm_names, CLB_INDEPENDENCE),
      .acceptance = field_real(control, "adapt_delta")};
  if (out.chains == 0 || out.draws == 0 || (double)out.chains * (double)out.draws > INT_MAX) {
    raise_bad_input("`chains` times `draws` must be from 1 to %d.", INT_MAX);
  }
  if (out.thinned_draws > out.draws) raise_bad_input("`effect_draws` must not exceed `draws`.");
  if (out.max_depth < 1 || out.max_depth > 30) {
    raise_bad_input("`max_treedepth` must be from 1 to 30.");
  }
  read_continuation(control, &out);
  return out;
}

const clb_prior *priors_from_r(SEXP table, size_t length) {
  if (length == 0) return NULL;
  SEXP kinds = list_field(table, "kind");
  if (TYPEOF(kinds) != STRSXP || (size_t)XLENGTH(kinds) != length) {
    raise_bad_input("Expected %.0f priors.", (double)length);
  }
  const double *location = field_reals(table, "location", length);
  const double *scale = field_reals(table, "scale", length), *df = field_reals(table, "df", length);
  clb_prior *priors = (clb_prior *)R_alloc(length, sizeof(clb_prior));
  for (size_t i = 0; i < length; i++) {
    const char *kind = CHAR(STRING_ELT(kinds, (R_xlen_t)i));
    priors[i] = (clb_prior){(clb_prior_kind)position_of(kind, prior_names, CLB_PRIOR_KINDS),
                            location[i], scale[i], df[i]};
  }
  return priors;
}

/* Sets an element that the list has, and returns its value. */
static SEXP set_field(SEXP list, const char *name, SEXP value) {
  PROTECT(value);
  SEXP names = Rf_getAttrib(list, R_NamesSymbol);
  UNPROTECT(1);
  R_xlen_t at = 0;
  while (strcmp(name, CHAR(STRING_ELT(names, at))) != 0) at++;
  return SET_VECTOR_ELT(list, at, value);
}

/* An array that starts with the draws of an `earlier` list, if there is one. A checkpoint is
 * written before the array is full, so the rest must be defined too. */
static double *set_draws(SEXP list, const char *name, SEXP array, SEXP earlier,
                         const clb_control *control) {
  double *values = REAL(set_field(list, name, array));
  const size_t count = (size_t)XLENGTH(array);
  if (!Rf_isNull(earlier)) {
    clb_copy(count, field_reals(earlier, name, count), values);
  } else if (control->checkpoints) {
    clb_clear(count, values);
  }
  return values;
}

typedef struct {
  const clb_control *control;
  const clb_result *result;
  const clb_state *state;
} saving;

/* Puts the state in the list, and hands an unfinished list to the control's `save` function. */
static SEXP store_state(void *context) {
  const saving *job = context;
  SEXP list = job->result->owner;
  SEXP state = set_field(list, "state", Rf_mkNamed(VECSXP, state_names));
  for (size_t part = 0; part < CLB_STATE_PARTS; part++) {
    const size_t size = job->state->sizes[part];
    clb_copy(size, job->state->values[part],
             REAL(set_field(state, state_names[part], Rf_allocVector(REALSXP, (R_xlen_t)size))));
  }
  if (job->state->sizes[CLB_RECORDS] == 0) return R_NilValue;
  fit_result_finish(list, job->result);
  Rf_eval(PROTECT(Rf_lang2(list_field(job->control->owner, "save"), list)), R_BaseEnv);
  UNPROTECT(1);
  return R_NilValue;
}

static clb_status save_state(const clb_control *control, const clb_result *result,
                             const clb_state *state, clb_error *err) {
  saving job = {control, result, state};
  return call_guarded(store_state, &job, err);
}

SEXP fit_result_create(const clb_control *control, clb_variables variables, clb_result *result) {
  const char *fields[] = {"draws",     "effects",       "effect_mean", "effect_sd",     "sampler",
                          "algorithm", "switch_reason", "warmup",      "longest_stall", "passes",
                          "seconds",   "rough",         "second_mode", "state",         ""};
  const char *statistics[] = {"log_density",  "accept",    "energy",
                              "energy_error", "step_size", "steps",
                              "depth",        "divergent", ""};
  if (clb_variable_count(variables) > INT_MAX) raise_bad_input("There are too many parameters.");
  const int unthinned = (int)variables.unthinned, thinned = (int)variables.thinned;
  const int draws = (int)control->draws, chains = (int)clb_kept_chains(control);
  SEXP list = PROTECT(Rf_mkNamed(VECSXP, fields)), earlier = list_field(control->owner, "earlier");
  *result = (clb_result){.save = save_state, .owner = list};
  result->draws = set_draws(list, "draws", Rf_alloc3DArray(REALSXP, draws, chains, unthinned),
                            earlier, control);
  result->thinned = set_draws(
      list, "effects", Rf_alloc3DArray(REALSXP, (int)control->thinned_draws, chains, thinned),
      earlier, control);
  result->thinned_mean =
      set_draws(list, "effect_mean", Rf_allocVector(REALSXP, thinned), earlier, control);
  result->thinned_sd =
      set_draws(list, "effect_sd", Rf_allocVector(REALSXP, thinned), earlier, control);
  LOGICAL(set_field(list, "second_mode", Rf_allocVector(LGLSXP, 1)))[0] = false;
  SEXP sampler = set_field(list, "sampler", Rf_mkNamed(VECSXP, statistics));
  for (size_t k = 0; k < CLB_STATISTIC_COUNT; k++) {
    result->statistics[k] =
        set_draws(sampler, statistics[k], Rf_allocMatrix(REALSXP, draws, chains),
                  list_field(earlier, "sampler"), control);
  }
  UNPROTECT(1);
  return list;
}

void fit_result_miss_modes(SEXP list) { LOGICAL(list_field(list, "second_mode"))[0] = true; }

void fit_result_finish(SEXP list, const clb_result *result) {
  const char *phases[] = {"upload", "setup", "warmup", "sampling", ""};
  const char *reason = result->switch_reason == NULL ? "" : result->switch_reason;
  set_field(list, "algorithm", Rf_mkString(algorithm_names[result->algorithm]));
  set_field(list, "switch_reason", Rf_mkString(reason));
  if (result->trapped) fit_result_miss_modes(list);
  set_field(list, "rough", Rf_ScalarLogical(result->needs_rerun));
  set_field(list, "warmup", Rf_ScalarReal((double)result->warmup));
  set_field(list, "longest_stall", Rf_ScalarReal((double)result->longest_stall));
  memcpy(REAL(set_field(list, "passes", Rf_mkNamed(REALSXP, phases + CLB_SETUP))),
         result->passes + CLB_SETUP, (CLB_PHASE_COUNT - CLB_SETUP) * sizeof(double));
  memcpy(REAL(set_field(list, "seconds", Rf_mkNamed(REALSXP, phases))), result->seconds,
         sizeof result->seconds);
}
