#include "sampler/record.h"

#include <math.h>

#include "linalg/small.h"

enum { LONGEST_HEALTHY_STALL = 25 };

clb_status clb_recorder_start(clb_recorder *recorder, clb_ensemble *ensemble, clb_result *result,
                              clb_error *err) {
  const clb_target *target = ensemble->target;
  const size_t chains = ensemble->control->chains;
  clb_arena *arena = &ensemble->arena;
  *recorder = (clb_recorder){ensemble, result, CLB_TAKE(arena, clb_chain_record, chains), 1};
  for (size_t k = 0; k < chains && !arena->failed; k++) {
    recorder->chains[k] =
        (clb_chain_record){.theta = CLB_TAKE(arena, double, target->dimension),
                           .values = CLB_TAKE(arena, double, target->outputs + target->effects),
                           .effect_mean = CLB_TAKE(arena, double, target->effects),
                           .effect_squares = CLB_TAKE(arena, double, target->effects)};
  }
  return arena->failed ? clb_no_memory(err, "the draws") : CLB_OK;
}

static void record_effects(const clb_recorder *out, clb_chain_record *record, size_t column,
                           size_t draw) {
  const clb_control *control = out->ensemble->control;
  const clb_target *target = out->ensemble->target;
  const double *effects = record->values + target->outputs, share = 1 / ((double)draw + 1);
  for (size_t j = 0; j < target->effects; j++) {
    const double gap = effects[j] - record->effect_mean[j];
    record->effect_mean[j] += share * gap;
    record->effect_squares[j] += (1 - share) * gap * gap;
  }
  const size_t kept = record->effect_draws, wanted = control->effect_draws;
  if (kept == wanted || draw + 1 < (kept + 1) * control->draws / wanted) return;
  for (size_t j = 0; j < target->effects; j++) {
    out->result->effects[kept + wanted * (column + clb_kept_chains(control) * j)] = effects[j];
  }
  record->effect_draws++;
}

void clb_record_draw(void *recorder, clb_chain *chain, size_t iteration) {
  const clb_recorder *out = recorder;
  const clb_control *control = out->ensemble->control;
  const clb_target *target = out->ensemble->target;
  clb_chain_record *record = &out->chains[chain->index];
  const size_t draw = out->result->done + iteration, place = draw + control->draws * chain->index;
  if (draw == 0) {
    record->effect_draws = record->stall = record->longest_stall = record->divergences = 0;
    clb_clear(target->effects, record->effect_squares);
  }
  if (clb_ensemble_is_resident(out->ensemble)) {
    target->resident->write_array(target->resident->self, chain->index, record->values);
  } else {
    clb_metric_to_target(&out->ensemble->metric, chain->current.z, record->theta);
    target->write_array(target->self, chain->index, record->theta, record->values);
  }
  for (size_t j = 0; j < target->outputs; j++) {
    out->result->draws[place + control->draws * clb_kept_chains(control) * j] = record->values[j];
  }
  record_effects(out, record, chain->index, draw);
  for (size_t k = 0; k < CLB_STATISTIC_COUNT; k++) {
    out->result->statistics[k][place] = chain->statistics[k];
  }
  record->divergences += chain->statistics[CLB_DIVERGENT] > 0;
  record->stall = chain->jumped && chain->moved ? 0 : record->stall + 1;
  if (record->stall > record->longest_stall) record->longest_stall = record->stall;
}

void clb_recorder_pool(const clb_recorder *recorder) {
  const size_t chains = recorder->ensemble->running;
  const double draws = (double)recorder->ensemble->control->draws;
  const clb_chain_record *records = recorder->chains;
  clb_result *result = recorder->result;
  for (size_t j = 0; j < recorder->ensemble->target->effects; j++) {
    double mean = 0, squares = 0;
    for (size_t k = 0; k < chains; k++) mean += records[k].effect_mean[j] / (double)chains;
    for (size_t k = 0; k < chains; k++) {
      const double gap = records[k].effect_mean[j] - mean;
      squares += records[k].effect_squares[j] + draws * gap * gap;
    }
    result->effect_mean[j] = mean;
    result->effect_sd[j] = sqrt(squares / (draws * (double)chains - 1));
  }
  size_t divergences = 0;
  result->longest_stall = 0;
  for (size_t k = 0; k < chains; k++) {
    divergences += records[k].divergences;
    if (records[k].longest_stall > result->longest_stall)
      result->longest_stall = records[k].longest_stall;
  }
  result->needs_rerun = divergences > 0 || result->longest_stall > LONGEST_HEALTHY_STALL;
}
