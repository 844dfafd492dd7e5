/* Sizes and launches the kernels of stages, and fetches their results. */
#include <string.h>

#include "base/floats.h"
#include "graph/opencl/program.h"

enum {
  GROUP = 256, /* the largest group; reduce.cl sizes its local arrays for it */
  MAX_OWN_ARGUMENTS = 9,
  ROWS_TOGETHER = 32,
  LEAST_TURNS = 4,
  FOLD_FACTOR = 64,    /* accumulators that one item of `fold` merges */
  HOST_PARTIALS = 2200 /* so few are merged sooner by the host than by one more launch */
};

static size_t group_for(const clb_kernel *kernel) {
  return clb_power_below(clb_least(GROUP, clb_kernel_max_group(kernel)));
}

/* Whether the device gives values, and not accumulators, once so many slices are left. */
static bool is_finished(const clb_stage *stage, size_t slices) {
  return slices == 1 && stage->reduction.margin != CLB_WHOLE;
}

static bool needs_fold(const clb_stage *stage, size_t slices) {
  return !is_finished(stage, slices) && stage->results * slices > HOST_PARTIALS;
}

static size_t bytes_for(const clb_stage *stage, size_t slices) {
  const size_t size =
      is_finished(stage, slices) ? sizeof(clb_double_float) : sizeof(clb_accumulator);
  return stage->results * slices * size;
}

/* How many items of a group share a result, if `wanted` items are to run in all. */
static size_t team_width(const clb_stage *stage, size_t items, size_t unroll, size_t wanted) {
  size_t width = 1;
  if (stage->reduction.margin == CLB_BY_ROW) {
    /* Neighbouring rows make the memory transactions, so only spare items join a team. */
    const size_t most = clb_least(items / ROWS_TOGETHER, wanted / stage->results);
    while (2 * width <= clb_least(most, stage->length / (LEAST_TURNS * unroll))) width *= 2;
    return width;
  }
  /* Wide enough for whole memory transactions, but an item should have several turns to take. */
  while (width < items && width * unroll * (width < 8 ? 1 : 2) < stage->length) width *= 2;
  return width;
}

static clb_status prepare(clb_plan *plan, clb_stage *stage, clb_error *err) {
  CLB_TRY(clb_build_stage(stage, err));
  if (!stage->reduces) return CLB_OK;
  clb_device *device = stage->where.device;
  /* Fewer groups for rows, which leave many more accumulators to be merged. */
  const size_t groups_per_unit = stage->reduction.margin == CLB_BY_ROW ? 4 : 8;
  const size_t wanted = groups_per_unit * GROUP * clb_device_describe(device)->compute_units;
  const size_t unroll = clb_stage_unroll(stage);
  const size_t width = stage->team_width =
      team_width(stage, group_for(stage->kernel), unroll, wanted);
  stage->slices = clb_clamp(wanted / (stage->results * width), 1,
                            stage->length / (LEAST_TURNS * width * unroll));
  stage->partials = CLB_TAKE(&plan->arena, clb_accumulator,
                             clb_least(stage->results * stage->slices, HOST_PARTIALS));
  CLB_TRY(clb_buffer_create(device, bytes_for(stage, stage->slices), &stage->buffers[0], err));
  if (!needs_fold(stage, stage->slices)) return CLB_OK;
  return clb_buffer_create(device, bytes_for(stage, clb_pieces(stage->slices, FOLD_FACTOR)),
                           &stage->buffers[1], err);
}

/* Passes INPUT_PARAMETERS, then the kernel's `own` arguments. */
static clb_status launch(const clb_stage *stage, size_t item_count, const clb_arg *own,
                         size_t own_count, clb_error *err) {
  clb_arg args[CLB_STAGE_INPUTS + 1 + MAX_OWN_ARGUMENTS];
  uint64_t constants[CLB_STAGE_INPUTS + CLB_STAGE_SCALARS] = {0}; /* clb_constants */
  const size_t slots = clb_input_slots(stage), items = group_for(stage->kernel);
  for (size_t k = 0; k < slots; k++) {
    const clb_matrix *input = stage->inputs[k < stage->input_count ? k : 0];
    args[k] = CLB_BUFFER(input->buffer);
    constants[k] = clb_matrix_count(input);
  }
  float floats[CLB_STAGE_SCALARS];
  const bool single = stage->where.single;
  if (single) clb_narrow(floats, stage->scalars, stage->scalar_count);
  memcpy(constants + slots, single ? (const void *)floats : stage->scalars,
         stage->scalar_count * clb_real_bytes(single));
  const size_t bytes = slots * sizeof *constants + clb_scalar_slots(stage) * clb_real_bytes(single);
  args[slots] = (clb_arg){.kind = CLB_ARG_VALUE, .value = constants, .bytes = bytes};
  memcpy(args + slots + 1, own, own_count * sizeof *own);
  const clb_grid grid = clb_line(clb_pieces(item_count, items), items);
  return clb_launch(stage->kernel, grid, args, slots + 1 + own_count, err);
}

static clb_status start(clb_stage *stage, clb_error *err) {
  if (!stage->reduces) {
    const clb_arg own[] = {CLB_VALUE(uint64_t, stage->shape.rows),
                           CLB_VALUE(uint64_t, stage->length), CLB_BUFFER(stage->out.buffer)};
    return launch(stage, clb_pieces(stage->length, clb_stage_unroll(stage)), own,
                  sizeof own / sizeof *own, err);
  }
  const clb_arg own[] = {CLB_VALUE(uint64_t, stage->shape.rows),
                         CLB_VALUE(uint64_t, stage->results),
                         CLB_VALUE(uint64_t, stage->length),
                         CLB_VALUE(uint32_t, stage->slices),
                         CLB_VALUE(uint32_t, stage->team_width),
                         CLB_REAL(stage->where.single, stage->scale),
                         CLB_VALUE(int32_t, stage->reduction.skip_missing),
                         CLB_VALUE(int32_t, is_finished(stage, stage->slices)),
                         CLB_BUFFER(stage->buffers[0])};
  return launch(stage, stage->results * stage->slices * stage->team_width, own,
                sizeof own / sizeof *own, err);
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
static void keep_results(void *context, size_t first, size_t bytes, void *in) {
  enum { AHEAD = 4 * RUN, LINE = 8 };
  clb_stage *stage = context;
  const double *from = in;
  const size_t offset = first / sizeof *from, count = bytes / sizeof *from;
  for (size_t done = 0; done < count; done += RUN) {
    for (size_t k = done + AHEAD; k < clb_least(done + AHEAD + RUN, count); k += LINE) {
      __builtin_prefetch(from + k);
    }
    const size_t run = clb_least(RUN, count - done);
    double scaled[RUN], *values = stage->scale == 1 ? stage->out.host + offset + done : scaled;
    read_double_floats(stage->where.single, values, from + done, run);
    if (stage->scale == 1 && run == RUN && are_finite(values)) continue;
    for (size_t k = 0; k < run; k++) clb_set_result(stage, offset + done + k, values[k]);
  }
}

static void keep_partials(void *context, size_t first, size_t bytes, void *in) {
  const clb_stage *stage = context;
  read_double_floats(stage->where.single, (char *)stage->partials + first, in,
                     bytes / sizeof(double));
}

/* Folds go back and forth between the stage's two buffers. */
static clb_status collect(clb_stage *stage, clb_error *err) {
  size_t slices = stage->slices, side = 0;
  for (; needs_fold(stage, slices); side = 1 - side) {
    const size_t count = stage->results * slices, items = group_for(stage->fold_kernel);
    slices = clb_pieces(slices, FOLD_FACTOR);
    const size_t kept = stage->results * slices;
    CLB_TRY(CLB_LAUNCH(stage->fold_kernel, clb_line(clb_pieces(kept, items), items), err,
                       CLB_VALUE(uint64_t, count), CLB_VALUE(uint64_t, kept),
                       CLB_VALUE(int32_t, is_finished(stage, slices)),
                       CLB_BUFFER(stage->buffers[side]), CLB_BUFFER(stage->buffers[1 - side])));
  }
  const size_t bytes = bytes_for(stage, slices);
  if (is_finished(stage, slices)) {
    const clb_sink sink = {keep_results, stage, stage->out.host, stage->scale == 1 ? bytes : 0};
    return clb_buffer_consume(stage->buffers[side], 0, bytes, sink, stage->where.threads, err);
  }
  const clb_sink sink = {keep_partials, stage, NULL, 0};
  CLB_TRY(clb_buffer_consume(stage->buffers[side], 0, bytes, sink, 1, err));
  clb_merge_partials(stage, slices);
  return CLB_OK;
}

const clb_graph_backend clb_graph_opencl = {prepare, start, collect};
