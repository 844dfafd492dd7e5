#include <stdio.h>
#include <string.h>

#include "base/floats.h"
#include "base/memory.h"
#include "matrix/expression_backends.h"
#include "matrix/launch.h"
#include "matrix/trial.h"

enum {
  MAX_OWN_ARGUMENTS = 9,
  MANY_STEPS = 32,
  ROWS_TOGETHER = 32,
  LEAST_TURNS = 4,
  FOLD_FACTOR = 64,    /* accumulators that one item of `fold` merges */
  HOST_PARTIALS = 2200 /* so few are merged sooner by the host than by one more launch */
};

static clb_placement place_of(const clb_expression *expression) {
  return expression->inputs[0]->placement;
}

static clb_device *device_of(const clb_expression *expression) {
  return expression->inputs[0]->placement.device;
}

/* Elements that an item loads at once: fewer with many inputs, which take registers. Where no
 * memory's delay has to be hidden, more would only make the build slower. */
static size_t unroll_for(const clb_expression *expression) {
  if (clb_device_describe(device_of(expression))->is_cpu || expression->step_count > MANY_STEPS) {
    return 2;
  }
  const size_t doubles = expression->input_count == 1 ? 8 : expression->input_count <= 4 ? 4 : 2;
  return place_of(expression).single ? 2 * doubles : doubles;
}

typedef struct {
  const clb_expression *expression;
  const clb_matrix_summary *summary; /* NULL if the expression is stored */
  const char *name;
} expression_request;

static clb_status get_kernel(const void *context, clb_placement where, clb_kernel **out,
                             clb_error *err) {
  static const char *const margins[] = {"WHOLE", "BY_ROW", "BY_COLUMN"};
  const expression_request *wanted = context;
  const clb_matrix_summary *summary = wanted->summary;
  const char *const files[] = {"math/real.h",
                               "math/na.h",
                               "math/special.h",
                               "graph/operations.h",
                               "graph/double_float.h",
                               "graph/accumulator.h",
                               "graph/expression.cl",
                               summary != NULL ? "graph/reduce.cl" : "graph/map.cl",
                               NULL};
  char text[CLB_EXPRESSION_TEXT], defines[64] = "", options[256];
  clb_expression_text(wanted->expression, text);
  if (summary != NULL) {
    (void)snprintf(defines, sizeof defines, "-D%s -DKIND=%d", margins[summary->margin],
                   (int)summary->kind);
  }
  (void)snprintf(options, sizeof options, "-DINDEX=%s -DUNROLL=%u %s %s",
                 clb_has_long_indexes(wanted->expression) ? "ulong" : "uint",
                 (unsigned)unroll_for(wanted->expression), defines, clb_real_options(where));
  const clb_program_source source = {files, text, options, where.unoptimised};
  return clb_kernel_get(where.device, &source, wanted->name, out, err);
}

/* `where` gets the build that passed its trial. */
static clb_status build(expression_request wanted, clb_placement *where, clb_kernel **out,
                        clb_error *err) {
  *where = place_of(wanted.expression);
  CLB_TRY(clb_try_expression((clb_builder){get_kernel, &wanted}, wanted.expression, wanted.summary,
                             where, err));
  return get_kernel(&wanted, *where, out, err);
}

/* Passes INPUT_PARAMETERS, then the kernel's `own` arguments. */
static clb_status launch(const clb_expression *expression, clb_kernel *kernel, clb_grid grid,
                         const clb_arg *own, size_t own_count, clb_error *err) {
  clb_arg args[CLB_MAX_INPUTS + 1 + MAX_OWN_ARGUMENTS];
  const bool single = place_of(expression).single;
  struct { /* clb_constants, in either precision */
    uint64_t counts[CLB_MAX_INPUTS];
    union {
      double doubles[CLB_MAX_SCALARS];
      float floats[CLB_MAX_SCALARS];
    } scalars;
  } constants = {0};
  if (single) {
    clb_narrow(constants.scalars.floats, expression->scalars, expression->scalar_count);
  } else {
    memcpy(&constants.scalars, expression->scalars, expression->scalar_count * sizeof(double));
  }
  for (size_t k = 0; k < CLB_MAX_INPUTS; k++) {
    const clb_matrix *input = expression->inputs[k < expression->input_count ? k : 0];
    args[k] = CLB_BUFFER(input->buffer);
    constants.counts[k] = clb_matrix_count(input);
  }
  const size_t bytes = sizeof constants.counts + CLB_MAX_SCALARS * clb_real_bytes(single);
  args[CLB_MAX_INPUTS] = (clb_arg){.kind = CLB_ARG_VALUE, .value = &constants, .bytes = bytes};
  memcpy(args + CLB_MAX_INPUTS + 1, own, own_count * sizeof(clb_arg));
  return clb_launch(kernel, grid, args, CLB_MAX_INPUTS + 1 + own_count, err);
}

clb_status clb_device_store(const clb_expression *expression, clb_matrix *out, clb_error *err) {
  clb_kernel *kernel = NULL;
  clb_placement where;
  CLB_TRY(build((expression_request){expression, NULL, "map"}, &where, &kernel, err));
  const size_t count = clb_matrix_count(out), items = clb_group_for(kernel);
  const clb_arg own[] = {CLB_VALUE(uint64_t, out->rows), CLB_VALUE(uint64_t, count),
                         CLB_BUFFER(out->buffer)};
  const clb_grid grid = clb_line(clb_pieces(count, items * unroll_for(expression)), items);
  const clb_status status = launch(expression, kernel, grid, own, sizeof own / sizeof *own, err);
  clb_kernel_release(kernel);
  return status;
}

/* A reduction under way: `slices` accumulators for each result, or the values once it is
 * `finished`. */
typedef struct {
  const clb_expression *expression;
  const clb_reduction_job *job;
  clb_placement where;
  clb_kernel *kernel;
  clb_buffer *buffer;
  size_t slices;
  bool finished;
  clb_accumulator *partials; /* on the host */
} reducer;

static clb_status make_room(reducer *state, size_t slices, clb_error *err) {
  state->slices = slices;
  state->finished = slices == 1 && state->job->summary.margin != CLB_WHOLE;
  const size_t size = state->finished ? sizeof(clb_double_float) : sizeof(clb_accumulator);
  state->buffer = NULL;
  return clb_buffer_create(device_of(state->expression), state->job->results * slices * size,
                           &state->buffer, err);
}

/* How many items of a group share a result, if `wanted` items are to run in all. */
static size_t team_width(const clb_reduction_job *job, size_t items, size_t unroll, size_t wanted) {
  size_t width = 1;
  if (job->summary.margin == CLB_BY_ROW) {
    /* Neighbouring rows make the memory transactions, so only spare items join a team. */
    const size_t most = clb_least(items / ROWS_TOGETHER, wanted / job->results);
    while (2 * width <= clb_least(most, job->length / (LEAST_TURNS * unroll))) width *= 2;
    return width;
  }
  /* Wide enough for whole memory transactions, but an item should have several turns to take. */
  while (width < items && width * unroll * (width < 8 ? 1 : 2) < job->length) width *= 2;
  return width;
}

static clb_status first_stage(reducer *state, clb_error *err) {
  const clb_reduction_job *job = state->job;
  const clb_expression *expression = state->expression;
  CLB_TRY(build((expression_request){expression, &job->summary, "reduce"}, &state->where,
                &state->kernel, err));
  const size_t items = clb_group_for(state->kernel), unroll = unroll_for(expression);
  /* Fewer groups for rows, which leave many more accumulators to be merged. */
  const size_t groups_per_unit = job->summary.margin == CLB_BY_ROW ? 4 : 8;
  const size_t wanted = groups_per_unit * CLB_MATRIX_GROUP *
                        clb_device_describe(device_of(expression))->compute_units;
  const size_t width = team_width(job, items, unroll, wanted);
  size_t slices =
      clb_least(wanted / (job->results * width), job->length / (LEAST_TURNS * width * unroll));
  if (slices == 0) slices = 1;
  CLB_TRY(make_room(state, slices, err));
  const clb_arg own[] = {CLB_VALUE(uint64_t, expression->rows),
                         CLB_VALUE(uint64_t, job->results),
                         CLB_VALUE(uint64_t, job->length),
                         CLB_VALUE(uint32_t, slices),
                         CLB_VALUE(uint32_t, width),
                         CLB_REAL(place_of(expression).single, job->scale),
                         CLB_VALUE(int32_t, job->summary.skip_missing),
                         CLB_VALUE(int32_t, state->finished),
                         CLB_BUFFER(state->buffer)};
  const clb_grid grid = clb_line(clb_pieces(job->results * slices * width, items), items);
  return launch(expression, state->kernel, grid, own, sizeof own / sizeof *own, err);
}

static clb_status fold_stage(reducer *state, clb_error *err) {
  clb_kernel_release(state->kernel);
  state->kernel = NULL;
  const expression_request wanted = {state->expression, &state->job->summary, "fold"};
  CLB_TRY(get_kernel(&wanted, state->where, &state->kernel, err));
  clb_buffer *partials = state->buffer;
  const size_t results = state->job->results, count = results * state->slices;
  clb_status status = make_room(state, clb_pieces(state->slices, FOLD_FACTOR), err);
  if (status == CLB_OK) {
    const size_t kept = results * state->slices, items = clb_group_for(state->kernel);
    status = CLB_LAUNCH(state->kernel, clb_line(clb_pieces(kept, items), items), err,
                        CLB_VALUE(uint64_t, count), CLB_VALUE(uint64_t, kept),
                        CLB_VALUE(int32_t, state->finished), CLB_BUFFER(partials),
                        CLB_BUFFER(state->buffer));
  }
  clb_buffer_release(partials);
  return status;
}

/* A device's clb_double_float has the size of a double in either precision. */
static void read_double_floats(bool single, void *to, const void *from, size_t count) {
  if (!single) {
    memcpy(to, from, count * sizeof(double));
    return;
  }
  for (size_t k = 0; k < count; k++) {
    const float *pair = (const float *)from + 2 * k;
    double value = (double)pair[0] + pair[1];
    if (isnan(value)) clb_widen(&value, pair, 1);
    memcpy((double *)to + k, &value, sizeof value);
  }
}

enum { RUN = 64 };

/* For RUN values, without a branch: only the greatest exponent carries into the sign. */
static bool are_finite(const double *values) {
  const uint64_t unit = (uint64_t)1 << 52, exponent = 0x7FF * unit;
  uint64_t carried = 0;
  for (size_t k = 0; k < RUN; k++) carried |= (clb_to_bits(values[k]) & exponent) + unit;
  return carried >> 63 == 0;
}

/* Pinned memory is not in the cache, so it is fetched ahead, a run at a time. */
static void keep_results(void *context, size_t first, size_t bytes, const void *in) {
  enum { AHEAD = 4 * RUN, LINE = 8 };
  const reducer *state = context;
  const double *from = in;
  double *out = state->job->out + first / sizeof *out;
  const size_t count = bytes / sizeof *out;
  bool suspect = false;
  for (size_t done = 0; done < count; done += RUN) {
    for (size_t k = done + AHEAD; k < clb_least(done + AHEAD + RUN, count); k += LINE) {
      __builtin_prefetch(from + k);
    }
    const size_t run = clb_least(RUN, count - done);
    read_double_floats(place_of(state->expression).single, out + done, from + done, run);
    if (run == RUN && are_finite(out + done)) continue;
    for (size_t k = done; k < done + run; k++) suspect |= clb_is_suspect(out[k]);
  }
  if (suspect) atomic_store(state->job->suspect, true);
}

static void keep_partials(void *context, size_t first, size_t bytes, const void *in) {
  const reducer *state = context;
  read_double_floats(place_of(state->expression).single, (char *)state->partials + first, in,
                     bytes / sizeof(double));
}

static clb_status reduce(reducer *state, clb_error *err) {
  const clb_reduction_job *job = state->job;
  const size_t threads = state->expression->inputs[0]->placement.threads;
  CLB_TRY(first_stage(state, err));
  while (!state->finished && job->results * state->slices > HOST_PARTIALS) {
    CLB_TRY(fold_stage(state, err));
  }
  if (state->finished) {
    const clb_sink sink = {keep_results, state, job->out, job->results * sizeof(double)};
    return clb_buffer_consume(state->buffer, 0, job->results * sizeof(clb_double_float), sink,
                              threads, err);
  }
  const size_t bytes = job->results * state->slices * sizeof(clb_accumulator);
  CLB_TRY(clb_buffer_consume(state->buffer, 0, bytes, (clb_sink){keep_partials, state, NULL, 0}, 1,
                             err));
  clb_finish_partials(job, state->partials, state->slices);
  return CLB_OK;
}

clb_status clb_device_reduce(const clb_expression *expression, const clb_reduction_job *job,
                             clb_error *err) {
  clb_accumulator partials[HOST_PARTIALS];
  reducer state = {.expression = expression, .job = job, .partials = partials};
  const clb_status status = reduce(&state, err);
  clb_kernel_release(state.kernel);
  clb_buffer_release(state.buffer);
  return status;
}
