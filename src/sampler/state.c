/* The sampler's state between iterations, as plain numbers. docs/formats.md has the layout. */
#include <math.h>

#include "linalg/small.h"
#include "sampler/modes.h"

/* Raise this whenever the layout, or the meaning of the sampler's coordinates, changes. */
static const double state_format = 1;

/* One walk over the state measures, writes or reads it, so the three cannot disagree. */
typedef struct {
  double *out;
  const double *in;
  size_t at, size;
  bool broken; /* what was read is short, or does not fit the target */
} cursor;

static void pass_reals(cursor *walk, size_t count, double *values) {
  if (walk->out != NULL) clb_copy(count, values, walk->out + walk->at);
  if (walk->in != NULL) {
    walk->broken |= walk->at + count > walk->size;
    if (!walk->broken) clb_copy(count, walk->in + walk->at, values);
  }
  walk->at += count;
}

static void pass_count(cursor *walk, size_t *count, size_t least, size_t most) {
  double value = (double)*count;
  pass_reals(walk, 1, &value);
  walk->broken |= !(value >= (double)least && value <= (double)most);
  if (!walk->broken) *count = (size_t)value;
}

static void pass_constant(cursor *walk, double expected) {
  double value = expected;
  pass_reals(walk, 1, &value);
  walk->broken |= value != expected;
}

static void pass_adaptation(cursor *walk, clb_ensemble *ensemble) {
  clb_metric *metric = &ensemble->metric;
  clb_adaptation *adaptation = &ensemble->adaptation;
  clb_proposal *proposal = &adaptation->proposal;
  pass_constant(walk, state_format);
  pass_constant(walk, (double)metric->dimension);
  pass_constant(walk, (double)metric->moving);
  pass_constant(walk, (double)metric->dense_size);
  size_t algorithm = adaptation->algorithm;
  pass_count(walk, &algorithm, CLB_SPLIT_HMC, CLB_INDEPENDENCE);
  adaptation->algorithm = (clb_algorithm)algorithm;
  pass_count(walk, &adaptation->steps, 0, 1024);
  pass_count(walk, &adaptation->sweeps, algorithm == CLB_INDEPENDENCE, 1024);
  pass_reals(walk, 1, &adaptation->walk_scale);
  pass_count(walk, &metric->rank, 0, metric->moving);
  if (walk->in != NULL && !walk->broken) {
    clb_error ignored; /* the arena remembers a failure */
    metric->directions = CLB_TAKE(&ensemble->arena, double, (metric->moving * metric->rank));
    metric->weights = CLB_TAKE(&ensemble->arena, double, metric->rank);
    const size_t size = algorithm == CLB_INDEPENDENCE ? metric->dimension : proposal->size;
    walk->broken =
        clb_proposal_start(proposal, size, NULL, NULL, &ensemble->arena, &ignored) != CLB_OK;
  }
  pass_count(walk, &proposal->blocks, proposal->size > 0, proposal->size);
  pass_reals(walk, proposal->size, proposal->location);
  pass_reals(walk, proposal->size * proposal->size, proposal->factor);
  pass_reals(walk, metric->moving, metric->location);
  pass_reals(walk, metric->moving, metric->scale);
  for (size_t j = 0; j < metric->dense_size; j++)
    pass_reals(walk, j + 1, metric->factor + j * metric->dense_size);
  pass_reals(walk, metric->rank, metric->weights);
  pass_reals(walk, metric->moving * metric->rank, metric->directions);
}

static void pass_stream(cursor *walk, clb_stream *stream) {
  uint64_t any = 0;
  for (size_t word = 0; word < 4; word++) {
    size_t high = (size_t)(stream->state[word] >> 32),
           low = (size_t)(stream->state[word] & UINT32_MAX);
    pass_count(walk, &high, 0, UINT32_MAX);
    pass_count(walk, &low, 0, UINT32_MAX);
    any |= stream->state[word] = (uint64_t)high << 32 | low;
  }
  walk->broken |= any == 0; /* such a stream never leaves zero */
}

static void pass_records(cursor *walk, clb_recorder *recorder) {
  const clb_control *control = recorder->ensemble->control;
  const size_t thinned = recorder->ensemble->target->variables.thinned;
  pass_count(walk, &recorder->attempt, 1, CLB_MOST_ATTEMPTS);
  pass_count(walk, &recorder->result->done, 0, control->draws);
  for (size_t k = 0; k < recorder->ensemble->running; k++) {
    clb_chain_record *record = &recorder->chains[k];
    pass_count(walk, &record->thinned_draws, 0, control->thinned_draws);
    pass_count(walk, &record->stall, 0, control->draws);
    pass_count(walk, &record->longest_stall, 0, control->draws);
    pass_count(walk, &record->divergences, 0, control->draws);
    pass_reals(walk, thinned, record->mean);
    pass_reals(walk, thinned, record->squares);
  }
}

static void pass_flag(cursor *walk, bool *flag) {
  size_t value = *flag;
  pass_count(walk, &value, 0, 1);
  *flag = value > 0;
}

static void pass_division(cursor *walk, clb_modes *modes) {
  clb_partition *partition = &modes->partition;
  pass_constant(walk, -(double)partition->count); /* which no layout number equals */
  pass_flag(walk, &modes->trapped);
  pass_reals(walk, partition->count, modes->share);
  for (size_t m = 0; m < partition->count; m++) {
    pass_flag(walk, &partition->live[m]);
    walk->broken |= partition->live[m] && !(modes->share[m] > 0 && modes->share[m] <= 1);
    for (clb_border *border = partition->borders[m]; border < partition->borders[m] + m; border++) {
      pass_count(walk, &border->variable, 0, modes->ensembles->target->variables.unthinned - 1);
      pass_reals(walk, 1, &border->sign);
      pass_reals(walk, 1, &border->threshold);
    }
  }
}

/* A chain has a position in every live mode, of which only one counts. */
static void pass_positions(cursor *walk, clb_modes *modes, size_t chain) {
  const clb_partition *partition = &modes->partition;
  if (partition->count > 1) pass_count(walk, &modes->mode_of[chain], 0, partition->count - 1);
  walk->broken |= !partition->live[modes->mode_of[chain]];
  for (size_t m = 0; m < partition->count; m++) {
    if (!partition->live[m]) continue;
    clb_chain *own = &modes->ensembles[m].chains[chain];
    pass_reals(walk, 1, &own->step_size);
    pass_reals(walk, 1, &own->current.lp);
    pass_reals(walk, modes->ensembles[m].metric.dimension, own->current.z);
  }
}

static void pass_part(cursor *walk, size_t part, clb_modes *modes, clb_recorder *recorder) {
  if (part == CLB_TUNING && modes->partition.count > 1) pass_division(walk, modes);
  for (size_t m = 0; m < modes->partition.count && part == CLB_TUNING; m++) {
    if (modes->partition.live[m]) pass_adaptation(walk, &modes->ensembles[m]);
  }
  if (part == CLB_RECORDS) pass_records(walk, recorder);
  for (size_t k = 0; k < modes->ensembles->running; k++) {
    if (part == CLB_STREAMS) pass_stream(walk, &modes->ensembles->chains[k].stream);
    if (part == CLB_POSITIONS) pass_positions(walk, modes, k);
  }
}

clb_status clb_state_save(clb_modes *modes, clb_recorder *recorder, clb_error *err) {
  const clb_ensemble *ensemble = modes->ensembles;
  clb_result *result = recorder->result;
  const size_t parts = result->done < ensemble->control->draws ? CLB_STATE_PARTS : CLB_RECORDS;
  clb_state state = {0};
  clb_arena arena = {0};
  for (size_t part = 0; part < parts && !arena.failed; part++) {
    cursor measure = {0};
    pass_part(&measure, part, modes, recorder);
    cursor write = {.out = CLB_TAKE(&arena, double, measure.at)};
    pass_part(&write, part, modes, recorder);
    state.values[part] = write.out;
    state.sizes[part] = write.at;
  }
  const clb_status status = arena.failed ? clb_no_memory(err, "the sampler's state")
                                         : result->save(ensemble->control, result, &state, err);
  clb_arena_release(&arena);
  return status;
}

static bool read_part(size_t part, clb_modes *modes, clb_recorder *recorder) {
  const clb_state *state = &modes->ensembles->control->resume;
  cursor read = {.in = state->values[part], .size = state->sizes[part]};
  if (read.size == 0) return false;
  pass_part(&read, part, modes, recorder);
  return !read.broken && read.at == read.size;
}

/* Whether this target has the stored log density at each stored position. */
static clb_status check_positions(clb_ensemble *ensemble, bool *fits, clb_error *err) {
  const size_t chains = ensemble->control->chains;
  for (size_t k = 0; k < chains; k++) {
    clb_copy(ensemble->metric.dimension, ensemble->chains[k].current.z,
             ensemble->chains[k].trial.z);
  }
  CLB_TRY(clb_ensemble_log_density(ensemble, chains, NULL, err));
  for (size_t k = 0; k < chains; k++) {
    const clb_chain *chain = &ensemble->chains[k];
    *fits &= fabs(chain->trial.lp - chain->current.lp) < 1e-6 + 1e-11 * fabs(chain->current.lp);
  }
  return *fits ? clb_ensemble_settle(ensemble, -INFINITY, err) : CLB_OK;
}

clb_status clb_state_load(clb_modes *modes, clb_recorder *recorder, bool *tuned, clb_error *err) {
  const bool has_records = modes->ensembles->control->resume.sizes[CLB_RECORDS] > 0;
  if (!read_part(CLB_STREAMS, modes, recorder) ||
      (has_records && !read_part(CLB_RECORDS, modes, recorder))) {
    return clb_fail(err, CLB_BAD_INPUT,
                    "The sampler's stored state is damaged. Start the fit afresh.");
  }
  *tuned = read_part(CLB_TUNING, modes, recorder) && read_part(CLB_POSITIONS, modes, recorder);
  const clb_partition *partition = &modes->partition;
  for (size_t m = 0; m < partition->count; m++) {
    clb_ensemble *ensemble = &modes->ensembles[m];
    if (ensemble->arena.failed) return clb_no_memory(err, "the sampler's state");
    if (*tuned && partition->live[m]) CLB_TRY(check_positions(ensemble, tuned, err));
  }
  (*tuned ? clb_modes_confine : clb_modes_reset)(modes);
  for (size_t m = 0; m < partition->count; m++) {
    clb_ensemble *ensemble = &modes->ensembles[m];
    if (!*tuned) CLB_TRY(clb_ensemble_reset_adaptation(ensemble, err));
    if (ensemble->adaptation.algorithm == CLB_NUTS) CLB_TRY(clb_ensemble_use_nuts(ensemble, err));
  }
  return CLB_OK;
}
