/* The phases of a run, and the record of its draws. */
#include "sampler/sampler.h"

#include <math.h>

#include "core/linalg.h"
#include "core/monitor.h"
#include "sampler/ensemble.h"

enum { MOST_ATTEMPTS = 4, LONGEST_HEALTHY_STALL = 25 };

typedef struct {
  double *theta, *values;
  double *effect_mean, *effect_squares; /* Welford's running sums */
  size_t effect_draws, stall, longest_stall;
} chain_record;

typedef struct {
  const clb_ensemble *ensemble;
  clb_result *result;
  chain_record *chains;
} recorder;

static void record_effects(const recorder *out, size_t chain, size_t iteration) {
  const clb_control *control = out->ensemble->control;
  const clb_target *target = out->ensemble->target;
  chain_record *record = &out->chains[chain];
  const double *effects = record->values + target->outputs, share = 1 / ((double)iteration + 1);
  for (size_t j = 0; j < target->effects; j++) {
    const double gap = effects[j] - record->effect_mean[j];
    record->effect_mean[j] += share * gap;
    record->effect_squares[j] += (1 - share) * gap * gap;
  }
  const size_t kept = record->effect_draws, wanted = control->effect_draws;
  if (kept == wanted || iteration + 1 < (kept + 1) * control->draws / wanted) return;
  for (size_t j = 0; j < target->effects; j++) {
    out->result->effects[kept + wanted * (chain + control->chains * j)] = effects[j];
  }
  record->effect_draws++;
}

static void record_draw(void *context, clb_chain *chain, size_t iteration) {
  const recorder *out = context;
  const clb_control *control = out->ensemble->control;
  const clb_target *target = out->ensemble->target;
  chain_record *record = &out->chains[chain->index];
  if (iteration == 0) {
    record->effect_draws = record->stall = record->longest_stall = 0;
    clb_clear(target->effects, record->effect_squares);
  }
  const size_t draw = iteration + control->draws * chain->index;
  clb_map_forward(&out->ensemble->map, chain->current.z, record->theta);
  target->report(target->self, chain->index, record->theta, record->values);
  for (size_t j = 0; j < target->outputs; j++) {
    out->result->draws[draw + control->draws * control->chains * j] = record->values[j];
  }
  record_effects(out, chain->index, iteration);
  for (size_t k = 0; k < CLB_STATISTIC_COUNT; k++) {
    out->result->statistics[k][draw] = chain->statistics[k];
  }
  record->stall = chain->jumped && chain->moved ? 0 : record->stall + 1;
  if (record->stall > record->longest_stall) record->longest_stall = record->stall;
}

static void pool_chains(const recorder *out) {
  const size_t chains = out->ensemble->control->chains;
  const double draws = (double)out->ensemble->control->draws;
  clb_result *result = out->result;
  for (size_t j = 0; j < out->ensemble->target->effects; j++) {
    double mean = 0, squares = 0;
    for (size_t k = 0; k < chains; k++) mean += out->chains[k].effect_mean[j] / (double)chains;
    for (size_t k = 0; k < chains; k++) {
      const double gap = out->chains[k].effect_mean[j] - mean;
      squares += out->chains[k].effect_squares[j] + draws * gap * gap;
    }
    result->effect_mean[j] = mean;
    result->effect_sd[j] = sqrt(squares / (draws * (double)chains - 1));
  }
  result->longest_stall = 0;
  for (size_t k = 0; k < chains; k++) {
    const size_t stall = out->chains[k].longest_stall;
    if (stall > result->longest_stall) result->longest_stall = stall;
  }
}

/* Warm-up is too short to meet a rare steep region. If the draws met one, they count as warm-up and
 * are taken again with shorter steps, and with random walks among the Metropolis moves. */
static bool needs_shorter_steps(const clb_ensemble *ensemble, const clb_result *result) {
  const clb_control *control = ensemble->control;
  if (ensemble->tuning.algorithm != CLB_SPLIT_HMC || control->warmup > 0) return false;
  const double *divergent = result->statistics[CLB_DIVERGENT];
  return result->longest_stall > LONGEST_HEALTHY_STALL ||
         clb_dot(control->draws * control->chains, divergent, divergent) > 0;
}

static clb_status draw(clb_ensemble *ensemble, clb_result *result, clb_error *err) {
  const clb_target *target = ensemble->target;
  const clb_control *control = ensemble->control;
  clb_arena *arena = &ensemble->arena;
  recorder out = {ensemble, result, CLB_TAKE(arena, chain_record, control->chains)};
  for (size_t k = 0; k < control->chains && !arena->failed; k++) {
    out.chains[k] =
        (chain_record){.theta = CLB_TAKE(arena, double, target->dimension),
                       .values = CLB_TAKE(arena, double, target->outputs + target->effects),
                       .effect_mean = CLB_TAKE(arena, double, target->effects),
                       .effect_squares = CLB_TAKE(arena, double, target->effects)};
  }
  if (arena->failed) return clb_no_memory(err, "the draws");
  const clb_run run = {control->draws, record_draw, &out, "Sampling", 0, control->draws};
  for (size_t attempt = 1;; attempt++) {
    CLB_TRY(clb_ensemble_run(ensemble, &run, err));
    pool_chains(&out);
    if (attempt == MOST_ATTEMPTS || !needs_shorter_steps(ensemble, result)) return CLB_OK;
    ensemble->tuning.steps *= 2;
    ensemble->tuning.sweeps *= 2;
    if (ensemble->tuning.stride == 0) ensemble->tuning.stride = 1;
    result->warmup += control->draws;
  }
}

static clb_status set_up(clb_ensemble *ensemble, clb_result *result, clb_error *err) {
  result->algorithm = ensemble->control->algorithm;
  if (ensemble->target->root == NULL) {
    bool found = false;
    CLB_TRY(clb_find_mode(ensemble, &found, err));
    if (!found && result->algorithm == CLB_AUTOMATIC) {
      result->algorithm = CLB_NUTS;
      result->switch_reason = "no mode was found";
    }
  }
  return ensemble->target->coupled ? clb_find_ridges(ensemble, err) : CLB_OK;
}

static clb_status tune(clb_ensemble *ensemble, clb_result *result, clb_error *err) {
  if (ensemble->target->costly_gradient && result->algorithm == CLB_AUTOMATIC) {
    bool works = false;
    CLB_TRY(clb_tune_independence(ensemble, result, &works, err));
    if (works) {
      result->algorithm = CLB_INDEPENDENCE;
      return CLB_OK;
    }
  }
  return clb_warm_up(ensemble, result, err);
}

clb_status clb_sample(const clb_target *target, const clb_control *control, clb_result *result,
                      clb_error *err) {
  static clb_status (*const phases[CLB_PHASE_COUNT])(clb_ensemble *, clb_result *, clb_error *) = {
      [CLB_SETUP] = set_up, [CLB_WARMUP] = tune, [CLB_SAMPLING] = draw};
  clb_ensemble ensemble;
  clb_status status = clb_ensemble_start(&ensemble, target, control, err);
  for (size_t phase = CLB_SETUP; phase < CLB_PHASE_COUNT && status == CLB_OK; phase++) {
    const double start = clb_now();
    ensemble.passes = 0;
    status = phases[phase](&ensemble, result, err);
    result->passes[phase] += (double)ensemble.passes;
    result->seconds[phase] += clb_now() - start;
  }
  clb_arena_release(&ensemble.arena);
  return status;
}
