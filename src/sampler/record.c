#include "sampler/record.h"

#include <math.h>

#include "base/sizes.h"
#include "base/threads.h"
#include "linalg/small.h"
#include "target/resident.h"

enum { LONGEST_HEALTHY_STALL = 25 };

clb_status clb_recorder_start(clb_recorder *recorder, clb_ensemble *ensemble, clb_result *result,
                              clb_error *err) {
  const size_t chains = ensemble->control->chains, thinned = ensemble->target->variables.thinned;
  clb_arena *arena = &ensemble->arena;
  *recorder =
      (clb_recorder){.ensemble = ensemble,
                     .result = result,
                     .chains = CLB_TAKE(arena, clb_chain_record, chains),
                     .attempt = 1,
                     .theta = CLB_TAKE(arena, double, (chains * ensemble->target->dimension)),
                     .ids = CLB_TAKE(arena, clb_draw_id, chains)};
  for (size_t k = 0; k < chains && !arena->failed; k++) {
    recorder->chains[k].mean = CLB_TAKE(arena, double, thinned);
    recorder->chains[k].squares = CLB_TAKE(arena, double, thinned);
  }
  return arena->failed ? clb_no_memory(err, "the draws") : CLB_OK;
}

void clb_record_iteration(void *recorder, clb_chain *chain, size_t draw) {
  const clb_recorder *out = recorder;
  clb_chain_record *record = &out->chains[chain->index];
  if (draw == 0) {
    record->thinned_draws = record->stall = record->longest_stall = record->divergences = 0;
    clb_clear(out->ensemble->target->variables.thinned, record->squares);
  }
  const size_t place = draw + out->ensemble->control->draws * chain->index;
  for (size_t k = 0; k < CLB_STATISTIC_COUNT; k++) {
    out->result->statistics[k][place] = chain->statistics[k];
  }
  record->divergences += chain->statistics[CLB_DIVERGENT] > 0;
  record->stall = chain->jumped && chain->moved ? 0 : record->stall + 1;
  if (record->stall > record->longest_stall) record->longest_stall = record->stall;
  record->waiting = true;
  record->draw = draw;
}

typedef struct {
  const clb_recorder *out;
  const clb_ensemble *ensemble;
} recording;

static void place_draw(void *context, size_t k, size_t worker) {
  (void)worker;
  const recording *job = context;
  const clb_metric *metric = &job->ensemble->metric;
  const clb_chain *chain = &job->ensemble->chains[job->out->ids[k].slot];
  clb_metric_to_target(metric, chain->current.z, job->out->theta + k * metric->dimension);
}

static void store_thinned(const clb_recorder *out, size_t slot, const double *values) {
  const clb_control *control = out->ensemble->control;
  clb_chain_record *record = &out->chains[slot];
  const size_t count = out->ensemble->target->variables.thinned;
  const double share = 1 / ((double)record->draw + 1);
  for (size_t j = 0; j < count; j++) {
    const double gap = values[j] - record->mean[j];
    record->mean[j] += share * gap;
    record->squares[j] += (1 - share) * gap * gap;
  }
  const size_t kept = record->thinned_draws, wanted = control->thinned_draws;
  if (kept == wanted || record->draw + 1 < (kept + 1) * control->draws / wanted) return;
  for (size_t j = 0; j < count; j++) {
    out->result->thinned[kept + wanted * (slot + clb_kept_chains(control) * j)] = values[j];
  }
  record->thinned_draws++;
}

static void store_draw(void *context, size_t k, size_t worker) {
  (void)worker;
  const recording *job = context;
  const clb_control *control = job->ensemble->control;
  const clb_variables variables = job->ensemble->target->variables;
  const double *values = job->ensemble->variables + k * clb_variable_count(variables);
  const size_t slot = job->out->ids[k].slot, step = control->draws * clb_kept_chains(control);
  double *row = job->out->result->draws + job->out->chains[slot].draw + control->draws * slot;
  for (size_t j = 0; j < variables.unthinned; j++) row[step * j] = values[j];
  store_thinned(job->out, slot, values + variables.unthinned);
}

clb_status clb_record_draws(void *recorder, const clb_ensemble *ensemble, clb_error *err) {
  const clb_recorder *out = recorder;
  const clb_control *control = ensemble->control;
  const clb_target *target = ensemble->target;
  clb_draw_batch draws = {.theta = out->theta, .ids = out->ids, .seed = control->seed};
  for (size_t k = 0; k < ensemble->running; k++) {
    if (!out->chains[k].waiting) continue;
    out->chains[k].waiting = false;
    const size_t chain = control->only_chain > 0 ? control->only_chain - 1 : k;
    out->ids[draws.count++] = (clb_draw_id){chain, control->earlier_draws + out->chains[k].draw, k};
  }
  if (draws.count == 0) return CLB_OK;
  recording job = {out, ensemble};
  const size_t threads = clb_ensemble_threads(ensemble);
  if (clb_ensemble_is_resident(ensemble)) {
    draws.theta = ensemble->theta;
    CLB_TRY(
        target->resident->write_array(target->resident->self, &draws, ensemble->variables, err));
  } else {
    clb_parallel_for(threads, draws.count, place_draw, &job);
    CLB_TRY(target->write_array(target->self, &draws, ensemble->variables, err));
  }
  clb_parallel_for(threads, draws.count, store_draw, &job);
  return CLB_OK;
}

void clb_recorder_pool(const clb_recorder *recorder) {
  const size_t chains = recorder->ensemble->running;
  const double draws = (double)recorder->ensemble->control->draws;
  const clb_chain_record *records = recorder->chains;
  clb_result *result = recorder->result;
  for (size_t j = 0; j < recorder->ensemble->target->variables.thinned; j++) {
    double mean = 0, squares = 0;
    for (size_t k = 0; k < chains; k++) mean += records[k].mean[j] / (double)chains;
    for (size_t k = 0; k < chains; k++) {
      const double gap = records[k].mean[j] - mean;
      squares += records[k].squares[j] + draws * gap * gap;
    }
    result->thinned_mean[j] = mean;
    result->thinned_sd[j] = sqrt(squares / (draws * (double)chains - 1));
  }
  size_t divergences = 0;
  result->longest_stall = 0;
  for (size_t k = 0; k < chains; k++) {
    divergences += records[k].divergences;
    result->longest_stall = clb_most(result->longest_stall, records[k].longest_stall);
  }
  result->needs_rerun = divergences > 0 || result->longest_stall > LONGEST_HEALTHY_STALL;
}
