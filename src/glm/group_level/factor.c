#include "glm/group_level/factor.h"

/* A work-item takes about this many terms of an average sum, and at most about this many of any. */
enum { USUAL_TERMS = 4, MOST_TERMS = 32 };

static clb_effect_stage plan_stage(const clb_schedule *schedule, size_t stage, size_t group_size) {
  const size_t first = schedule->first_sum[stage], end = schedule->first_sum[stage + 1];
  size_t longest = 0;
  for (size_t k = first; k < end; k++) {
    longest = clb_most(longest, schedule->start[k + 1] - schedule->start[k]);
  }
  const size_t mean = clb_pieces(schedule->start[end] - schedule->start[first], end - first);
  const size_t lanes = clb_most(mean / USUAL_TERMS, longest / MOST_TERMS);
  return (clb_effect_stage){first, end - first, clb_power_below(clb_least(lanes, group_size))};
}

static clb_status send_schedule(clb_effect_space *space, const clb_schedule *schedule,
                                clb_effect_schedule *out, clb_error *err) {
  if (schedule->stages == 0) return CLB_OK;
  out->stages = CLB_TAKE(space->arena, clb_effect_stage, schedule->stages);
  if (out->stages == NULL) return clb_no_memory(err, "the group effects");
  out->count = schedule->stages;
  for (size_t s = 0; s < out->count; s++)
    out->stages[s] = plan_stage(schedule, s, space->group_size);
  const size_t sums = schedule->first_sum[out->count], terms = schedule->start[sums];
  CLB_TRY(clb_effect_buffer(space, &out->place, sums * sizeof(uint32_t), schedule->place, err));
  CLB_TRY(
      clb_effect_buffer(space, &out->start, (sums + 1) * sizeof(uint32_t), schedule->start, err));
  return clb_effect_buffer(space, &out->terms, terms * sizeof(clb_sparse_term), schedule->terms,
                           err);
}

static clb_status place_schedules(clb_effect_factor *factor, const clb_factor_shape *shape,
                                  clb_error *err) {
  clb_status status = CLB_OK;
  for (size_t kind = 0; kind < CLB_SCHEDULE_KINDS && status == CLB_OK; kind++) {
    clb_arena scratch = {0};
    clb_schedule schedule;
    status = clb_schedule_build(shape, (clb_schedule_kind)kind, &scratch, &schedule, err);
    if (status == CLB_OK)
      status = send_schedule(factor->space, &schedule, &factor->schedules[kind], err);
    clb_arena_release(&scratch);
  }
  return status;
}

clb_status clb_effect_factor_open(clb_effect_factor *factor, clb_effect_space *space,
                                  const clb_effect_constants *constants, clb_error *err) {
  const size_t n = space->size, columns = constants->column_count, vector = n * sizeof(double);
  const size_t value_count = constants->shape.start[n], values = value_count * sizeof(double);
  *factor = (clb_effect_factor){.space = space,
                                .predictors = constants->predictors,
                                .table_size = constants->table_size,
                                .column_count = columns,
                                .value_count = value_count};
  const struct {
    clb_buffer **buffer;
    size_t bytes;
    const void *source;
  } arrays[] = {{&factor->places, (n + 1) * sizeof(clb_effect_place), constants->places},
                {&factor->block_of, n * sizeof(uint32_t), constants->block_of},
                {&factor->information, values, constants->information},
                {&factor->wide_precision, vector, constants->wide_precision},
                {&factor->expansion_point, vector, constants->expansion_point},
                {&factor->wide_priors, constants->wide_priors == NULL ? 0 : 4 * vector,
                 constants->wide_priors},
                {&factor->shared, columns * vector, constants->columns},
                {&factor->values, space->chains * values, NULL},
                {&factor->columns, space->chains * columns * vector, NULL},
                {&factor->effects, space->chains * vector, NULL},
                {&factor->coefficients, space->chains * vector, NULL}};
  for (size_t k = 0; k < sizeof arrays / sizeof *arrays; k++) {
    CLB_TRY(clb_effect_buffer(space, arrays[k].buffer, arrays[k].bytes, arrays[k].source, err));
  }
  CLB_TRY(clb_effect_reserve_sums(space, columns * columns + 1, err));
  return place_schedules(factor, &constants->shape, err);
}

static clb_effect_columns columns_of(const clb_effect_factor *factor) {
  return (clb_effect_columns){factor->columns, factor->column_count, false};
}

static clb_effect_columns vectors_of(const clb_effect_factor *factor) {
  return (clb_effect_columns){factor->space->vectors, 1, false};
}

static clb_status run_schedule(const clb_effect_factor *factor, clb_schedule_kind kind,
                               size_t count, clb_effect_columns x, clb_error *err) {
  const clb_effect_space *space = factor->space;
  const clb_effect_schedule *schedule = &factor->schedules[kind];
  const size_t length = kind == CLB_FACTORISE ? factor->value_count : space->size;
  for (size_t s = 0; s < schedule->count; s++) {
    const clb_effect_stage *stage = &schedule->stages[s];
    CLB_TRY(CLB_LAUNCH(space->kernels[CLB_FACTOR_SUBTRACT],
                       clb_effect_grid(space, stage->sums * stage->lanes, count * x.count), err,
                       CLB_VALUE(uint32_t, stage->first), CLB_VALUE(uint32_t, stage->sums),
                       CLB_VALUE(uint32_t, stage->lanes), CLB_BUFFER(schedule->place),
                       CLB_BUFFER(schedule->start), CLB_BUFFER(schedule->terms),
                       CLB_BUFFER(factor->values), CLB_VALUE(uint32_t, factor->value_count),
                       CLB_BUFFER(x.values), CLB_VALUE(uint32_t, length),
                       CLB_VALUE(uint32_t, x.count)));
  }
  return CLB_OK;
}

/* x becomes inv(L) x. */
static clb_status solve(const clb_effect_factor *factor, size_t count, clb_effect_columns x,
                        clb_buffer *log_diagonal, clb_error *err) {
  CLB_TRY(run_schedule(factor, CLB_SOLVE, count, x, err));
  return CLB_EACH_EFFECT(factor->space, CLB_FACTOR_WHITEN, count, err, CLB_BUFFER(factor->values),
                         CLB_VALUE(uint32_t, factor->value_count), CLB_BUFFER(x.values),
                         CLB_VALUE(uint32_t, x.count), CLB_BUFFER(log_diagonal));
}

clb_status clb_effect_factor_set(clb_effect_factor *factor, size_t count, const double *tables,
                                 clb_error *err) {
  clb_effect_space *space = factor->space;
  CLB_TRY(clb_effect_buffer(space, &factor->tables, count * factor->table_size * sizeof(double),
                            tables, err));
  CLB_TRY(CLB_EACH_EFFECT(space, CLB_FACTOR_ASSEMBLE, count, err,
                          CLB_VALUE(uint32_t, factor->predictors), CLB_BUFFER(factor->places),
                          CLB_BUFFER(factor->tables), CLB_VALUE(uint32_t, factor->table_size),
                          CLB_BUFFER(factor->information), CLB_BUFFER(factor->wide_precision),
                          CLB_BUFFER(factor->expansion_point), CLB_BUFFER(factor->shared),
                          CLB_VALUE(uint32_t, factor->column_count), CLB_BUFFER(factor->values),
                          CLB_BUFFER(factor->columns)));
  CLB_TRY(run_schedule(factor, CLB_FACTORISE, count, (clb_effect_columns){factor->values, 1, false},
                       err));
  CLB_TRY(solve(factor, count, columns_of(factor), space->terms, err));
  CLB_TRY(clb_effect_queue_dots(space, count, columns_of(factor), columns_of(factor), err));
  return clb_effect_queue_terms(space, count, err);
}

clb_status clb_effect_factor_project(const clb_effect_factor *factor, size_t count,
                                     clb_error *err) {
  return clb_effect_queue_dots(factor->space, count, columns_of(factor), vectors_of(factor), err);
}

static clb_status combine(const clb_effect_factor *factor, size_t count, const double *multiples,
                          bool whiten, clb_error *err) {
  clb_effect_space *space = factor->space;
  const size_t bytes = count * space->blocks * factor->column_count * sizeof(double);
  CLB_TRY(clb_effect_buffer(space, &space->multiples, bytes, multiples, err));
  return CLB_EACH_EFFECT(space, CLB_FACTOR_COMBINE, count, err, CLB_BUFFER(factor->block_of),
                         CLB_VALUE(uint32_t, space->blocks), CLB_BUFFER(factor->columns),
                         CLB_VALUE(uint32_t, factor->column_count), CLB_BUFFER(space->multiples),
                         CLB_BUFFER(whiten ? factor->values : NULL),
                         CLB_VALUE(uint32_t, factor->value_count), CLB_BUFFER(space->vectors));
}

clb_status clb_effect_factor_add(const clb_effect_factor *factor, size_t count,
                                 const double *multiples, clb_error *err) {
  return combine(factor, count, multiples, false, err);
}

clb_status clb_effect_factor_place(const clb_effect_factor *factor, size_t count,
                                   const double *multiples, clb_error *err) {
  CLB_TRY(combine(factor, count, multiples, true, err));
  CLB_TRY(run_schedule(factor, CLB_SOLVE_TRANSPOSED, count, vectors_of(factor), err));
  return CLB_EACH_EFFECT(factor->space, CLB_FACTOR_PLACE, count, err, CLB_BUFFER(factor->places),
                         CLB_BUFFER(factor->expansion_point), CLB_BUFFER(factor->space->vectors),
                         CLB_BUFFER(factor->effects), CLB_BUFFER(factor->coefficients));
}

clb_status clb_effect_factor_adjoint(const clb_effect_factor *factor, size_t count,
                                     clb_error *err) {
  clb_effect_space *space = factor->space;
  CLB_TRY(CLB_EACH_EFFECT(space, CLB_FACTOR_PRIORS, count, err,
                          CLB_VALUE(uint32_t, factor->predictors), CLB_BUFFER(factor->places),
                          CLB_BUFFER(factor->tables), CLB_VALUE(uint32_t, factor->table_size),
                          CLB_BUFFER(factor->wide_priors), CLB_BUFFER(factor->effects),
                          CLB_BUFFER(factor->coefficients), CLB_BUFFER(space->vectors),
                          CLB_BUFFER(space->terms)));
  CLB_TRY(solve(factor, count, vectors_of(factor), NULL, err));
  CLB_TRY(clb_effect_factor_project(factor, count, err));
  return clb_effect_queue_terms(space, count, err);
}
