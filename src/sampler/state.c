#include "sampler/state.h"

#include <math.h>

#include "linalg/small.h"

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

static void pass_tuning(cursor *walk, clb_ensemble *ensemble) {
  clb_map *map = &ensemble->map;
  clb_adaptation *tuning = &ensemble->tuning;
  clb_proposal *proposal = &tuning->proposal;
  pass_constant(walk, state_format);
  pass_constant(walk, (double)map->dimension);
  pass_constant(walk, (double)map->moving);
  pass_constant(walk, (double)map->dense);
  size_t algorithm = tuning->algorithm;
  pass_count(walk, &algorithm, CLB_SPLIT_HMC, CLB_INDEPENDENCE);
  tuning->algorithm = (clb_algorithm)algorithm;
  pass_count(walk, &tuning->steps, 0, 1024);
  pass_count(walk, &tuning->sweeps, algorithm == CLB_INDEPENDENCE, 1024);
  pass_reals(walk, 1, &tuning->stride);
  pass_count(walk, &map->rank, 0, map->moving);
  if (walk->in != NULL && !walk->broken) {
    clb_error ignored; /* the arena remembers a failure */
    map->directions = CLB_TAKE(&ensemble->arena, double, (map->moving * map->rank));
    map->stretch = CLB_TAKE(&ensemble->arena, double, map->rank);
    const size_t size = algorithm == CLB_INDEPENDENCE ? map->dimension : proposal->size;
    walk->broken =
        clb_proposal_start(proposal, size, NULL, NULL, &ensemble->arena, &ignored) != CLB_OK;
  }
  pass_count(walk, &proposal->blocks, proposal->size > 0, proposal->size);
  pass_reals(walk, proposal->size, proposal->centre);
  pass_reals(walk, proposal->size * proposal->size, proposal->factor);
  pass_reals(walk, map->moving, map->centre);
  pass_reals(walk, map->moving, map->scale);
  for (size_t j = 0; j < map->dense; j++) pass_reals(walk, j + 1, map->factor + j * map->dense);
  pass_reals(walk, map->rank, map->stretch);
  pass_reals(walk, map->moving * map->rank, map->directions);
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

static void pass_position(cursor *walk, clb_chain *chain, size_t dimension) {
  pass_reals(walk, 1, &chain->step_size);
  pass_reals(walk, 1, &chain->current.value);
  pass_reals(walk, dimension, chain->current.z);
}

static void pass_records(cursor *walk, clb_recorder *recorder) {
  const clb_control *control = recorder->ensemble->control;
  const size_t effects = recorder->ensemble->target->effects;
  pass_count(walk, &recorder->attempt, 1, CLB_MOST_ATTEMPTS);
  pass_count(walk, &recorder->result->done, 0, control->draws);
  for (size_t k = 0; k < recorder->ensemble->running; k++) {
    clb_chain_record *record = &recorder->chains[k];
    pass_count(walk, &record->effect_draws, 0, control->effect_draws);
    pass_count(walk, &record->stall, 0, control->draws);
    pass_count(walk, &record->longest_stall, 0, control->draws);
    pass_count(walk, &record->divergences, 0, control->draws);
    pass_reals(walk, effects, record->effect_mean);
    pass_reals(walk, effects, record->effect_squares);
  }
}

static void pass_flag(cursor *walk, bool *flag) {
  size_t value = *flag;
  pass_count(walk, &value, 0, 1);
  *flag = value > 0;
}

static void pass_division(cursor *walk, clb_rivals *rivals) {
  clb_partition *partition = &rivals->partition;
  pass_constant(walk, -(double)partition->count); /* which no layout number equals */
  pass_flag(walk, &rivals->trapped);
  pass_reals(walk, partition->count, rivals->share);
  for (size_t m = 0; m < partition->count; m++) {
    pass_flag(walk, &partition->live[m]);
    walk->broken |= partition->live[m] && !(rivals->share[m] > 0 && rivals->share[m] <= 1);
    for (clb_border *border = partition->borders[m]; border < partition->borders[m] + m; border++) {
      pass_count(walk, &border->output, 0, rivals->ensembles->target->outputs - 1);
      pass_reals(walk, 1, &border->sign);
      pass_reals(walk, 1, &border->threshold);
    }
  }
}

/* A chain has a position in every live mode, of which only one counts. */
static void pass_positions(cursor *walk, clb_rivals *rivals, size_t chain) {
  const clb_partition *partition = &rivals->partition;
  if (partition->count > 1) pass_count(walk, &rivals->mode_of[chain], 0, partition->count - 1);
  walk->broken |= !partition->live[rivals->mode_of[chain]];
  for (size_t m = 0; m < partition->count; m++) {
    clb_ensemble *ensemble = &rivals->ensembles[m];
    if (partition->live[m]) pass_position(walk, &ensemble->chains[chain], ensemble->map.dimension);
  }
}

static void pass_part(cursor *walk, size_t part, clb_rivals *rivals, clb_recorder *recorder) {
  if (part == CLB_TUNING && rivals->partition.count > 1) pass_division(walk, rivals);
  for (size_t m = 0; m < rivals->partition.count && part == CLB_TUNING; m++) {
    if (rivals->partition.live[m]) pass_tuning(walk, &rivals->ensembles[m]);
  }
  if (part == CLB_RECORDS) pass_records(walk, recorder);
  for (size_t k = 0; k < rivals->ensembles->running; k++) {
    if (part == CLB_STREAMS) pass_stream(walk, &rivals->ensembles->chains[k].stream);
    if (part == CLB_POSITIONS) pass_positions(walk, rivals, k);
  }
}

clb_status clb_state_save(clb_rivals *rivals, clb_recorder *recorder, clb_error *err) {
  const clb_ensemble *ensemble = rivals->ensembles;
  clb_result *result = recorder->result;
  const size_t parts = result->done < ensemble->control->draws ? CLB_STATE_PARTS : CLB_RECORDS;
  clb_state state = {0};
  clb_arena arena = {0};
  for (size_t part = 0; part < parts && !arena.failed; part++) {
    cursor measure = {0};
    pass_part(&measure, part, rivals, recorder);
    cursor write = {.out = CLB_TAKE(&arena, double, measure.at)};
    pass_part(&write, part, rivals, recorder);
    state.values[part] = write.out;
    state.sizes[part] = write.at;
  }
  const clb_status status = arena.failed ? clb_no_memory(err, "the sampler's state")
                                         : result->save(ensemble->control, result, &state, err);
  clb_arena_release(&arena);
  return status;
}

static bool read_part(size_t part, clb_rivals *rivals, clb_recorder *recorder) {
  const clb_state *state = &rivals->ensembles->control->resume;
  cursor read = {.in = state->values[part], .size = state->sizes[part]};
  if (read.size == 0) return false;
  pass_part(&read, part, rivals, recorder);
  return !read.broken && read.at == read.size;
}

/* Whether this target has the stored log density at each stored position. */
static clb_status check_positions(clb_ensemble *ensemble, bool *fits, clb_error *err) {
  const size_t chains = ensemble->control->chains;
  for (size_t k = 0; k < chains; k++) {
    clb_copy(ensemble->map.dimension, ensemble->chains[k].current.z, ensemble->chains[k].trial.z);
  }
  CLB_TRY(clb_ensemble_evaluate(ensemble, chains, err));
  for (size_t k = 0; k < chains; k++) {
    const clb_chain *chain = &ensemble->chains[k];
    *fits &=
        fabs(chain->trial.value - chain->current.value) < 1e-6 + 1e-11 * fabs(chain->current.value);
  }
  return *fits ? clb_ensemble_settle(ensemble, -INFINITY, err) : CLB_OK;
}

clb_status clb_state_load(clb_rivals *rivals, clb_recorder *recorder, bool *tuned, clb_error *err) {
  const bool has_records = rivals->ensembles->control->resume.sizes[CLB_RECORDS] > 0;
  if (!read_part(CLB_STREAMS, rivals, recorder) ||
      (has_records && !read_part(CLB_RECORDS, rivals, recorder))) {
    return clb_fail(err, CLB_BAD_INPUT,
                    "The sampler's stored state is damaged. Start the fit afresh.");
  }
  *tuned = read_part(CLB_TUNING, rivals, recorder) && read_part(CLB_POSITIONS, rivals, recorder);
  const clb_partition *partition = &rivals->partition;
  for (size_t m = 0; m < partition->count; m++) {
    clb_ensemble *ensemble = &rivals->ensembles[m];
    if (ensemble->arena.failed) return clb_no_memory(err, "the sampler's state");
    if (*tuned && partition->live[m]) CLB_TRY(check_positions(ensemble, tuned, err));
  }
  (*tuned ? clb_rivals_confine : clb_rivals_reset)(rivals);
  for (size_t m = 0; m < partition->count; m++) {
    clb_ensemble *ensemble = &rivals->ensembles[m];
    if (!*tuned) CLB_TRY(clb_ensemble_forget_tuning(ensemble, err));
    if (ensemble->tuning.algorithm == CLB_NUTS) CLB_TRY(clb_ensemble_use_nuts(ensemble, err));
  }
  return CLB_OK;
}
