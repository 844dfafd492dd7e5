/* Between the caller's parameter vectors and the kernels' buffers, whose orders glm/launch.h and
 * glm/layout.cl give. Threads work on pieces of pinned memory, so nothing is copied twice. */
#include <string.h>

#include "glm/opencl/pass.h"

typedef struct {
  const clb_opencl_pass *pass;
  clb_glm_sizes sizes;
  size_t outputs, per_output, per_chain;
  const double *parameters;
  double *value, *gradient;
} exchange;

static exchange start_exchange(const clb_opencl_pass *pass, const clb_glm_sizes *sizes) {
  return (exchange){.pass = pass,
                    .sizes = *sizes,
                    .outputs = (size_t)sizes->chains * sizes->predictors,
                    .per_output = clb_coefficient_count(pass->data),
                    .per_chain = clb_parameter_count(pass->data)};
}

/* Where an output's intercept stands among the vectors. */
static size_t output_start(const exchange *job, size_t output) {
  return output * job->per_output + output / job->sizes.predictors * job->sizes.auxiliaries;
}

/* Writes `count` values to `out`, from `place` on and `step` apart. */
static inline void put(const exchange *job, const double *values, size_t count, void *out,
                       size_t place, size_t step) {
  if (job->pass->plan.single) {
    for (size_t i = 0; i < count; i++) ((float *)out)[place + i * step] = (float)values[i];
  } else if (step == 1) {
    memcpy((double *)out + place, values, count * sizeof *values);
  } else {
    for (size_t i = 0; i < count; i++) ((double *)out)[place + i * step] = values[i];
  }
}

/* Each of the three parts writes its lines [first, end), of a value for every output, to `out`. */

static void put_prepared(const exchange *job, size_t first, size_t end, void *out) {
  const size_t used = (size_t)job->sizes.chains * job->sizes.prepared,
               skipped = first * job->outputs;
  memset(out, 0, (end - first) * job->outputs * job->pass->plan.real_bytes);
  if (skipped >= used) return;
  put(job, job->pass->prepared + skipped, clb_least(used, end * job->outputs) - skipped, out, 0, 1);
}

static void put_dense(const exchange *job, size_t first, size_t end, void *out) {
  const size_t columns = job->sizes.columns, bytes = job->pass->plan.real_bytes;
  const size_t last = columns / CLB_PANEL_ROWS * CLB_PANEL_ROWS; /* the intercept's panel */
  if (end > last) {
    memset((char *)out + (last - first) * job->outputs * bytes, 0,
           CLB_PANEL_ROWS * job->outputs * bytes);
  }
  for (size_t output = 0; output < job->outputs; output++) {
    const double *from = job->parameters + output_start(job, output);
    size_t place = output * CLB_PANEL_ROWS;
    for (size_t column = first; column < clb_least(end, last); column += CLB_PANEL_ROWS) {
      put(job, from + 1 + column, CLB_PANEL_ROWS, out, place, 1);
      place += CLB_PANEL_ROWS * job->outputs;
    }
    if (end <= last) continue;
    put(job, from + 1 + last, columns - last, out, place, 1);
    put(job, from, 1, out, place + columns - last, 1);
  }
}

static void put_sparse(const exchange *job, size_t first, size_t end, void *out) {
  enum { RUN = 256 }; /* columns whose lines stay in the cache */
  for (size_t column = first; column < end; column += RUN) {
    for (size_t output = 0; output < job->outputs; output++) {
      put(job, job->parameters + output_start(job, output) + 1 + job->sizes.columns + column,
          clb_least(RUN, end - column), out, (column - first) * job->outputs + output,
          job->outputs);
    }
  }
}

/* A piece starts at a whole panel. */
static void arrange(void *context, size_t first_byte, size_t bytes, void *piece) {
  static void (*const parts[])(const exchange *, size_t, size_t, void *) = {put_prepared, put_dense,
                                                                            put_sparse};
  const exchange *job = context;
  const size_t line = job->outputs * job->pass->plan.real_bytes;
  const size_t first = first_byte / line, end = first + bytes / line;
  const size_t starts[] = {0, CLB_BEFORE_DENSE(job->sizes), CLB_BEFORE_SPARSE(job->sizes), end};
  for (size_t i = 0; i < 3; i++) {
    const size_t from = clb_most(starts[i], first), to = clb_least(starts[i + 1], end);
    if (from >= to) continue;
    parts[i](job, from - starts[i], to - starts[i], (char *)piece + (from - first) * line);
  }
}

clb_status clb_glm_send(clb_opencl_pass *pass, const clb_glm_sizes *sizes, const double *parameters,
                        clb_error *err) {
  exchange job = start_exchange(pass, sizes);
  job.parameters = parameters;
  for (size_t chain = 0; chain < sizes->chains; chain++) {
    clb_family_prepare(pass->data, parameters + chain * job.per_chain,
                       pass->prepared + chain * sizes->prepared);
  }
  const size_t before = CLB_BEFORE_SPARSE(*sizes), sent = before + sizes->host_columns;
  const size_t line = job.outputs * pass->plan.real_bytes;
  CLB_TRY(clb_glm_reserve(pass, CLB_GLM_COEFFICIENTS,
                          (before + sizes->sparse_columns) * job.outputs, err));
  return clb_buffer_produce(pass->buffers[CLB_GLM_COEFFICIENTS], 0, sent * line,
                            CLB_PANEL_ROWS * line, arrange, &job,
                            clb_glm_threads(pass, sent * job.outputs), err);
}

size_t clb_glm_result_count(const clb_glm_sizes *sizes) {
  const size_t per_output = (size_t)sizes->columns + 1 + sizes->host_columns;
  return (per_output * sizes->predictors + 1 + sizes->auxiliaries) * sizes->chains;
}

/* Where value `index` of the result belongs, and how many from there on stay together. */
static double *destination(const exchange *job, size_t index, size_t *run) {
  const size_t columns = job->sizes.columns, auxiliaries = job->sizes.auxiliaries;
  const size_t dense = (columns + 1) * job->outputs, sums = (1 + auxiliaries) * job->sizes.chains;
  if (index < dense) {
    const size_t column = index % (columns + 1);
    *run = clb_most(columns - column, 1);
    return job->gradient + output_start(job, index / (columns + 1)) + (column + 1) % (columns + 1);
  }
  index -= dense;
  if (index < sums) {
    const size_t chain = index / (1 + auxiliaries), k = index % (1 + auxiliaries);
    *run = k == 0 ? 1 : 1 + auxiliaries - k;
    return k == 0 ? job->value + chain : job->gradient + (chain + 1) * job->per_chain - *run;
  }
  const size_t sparse = clb_most(job->sizes.host_columns, 1), column = (index - sums) % sparse;
  *run = sparse - column;
  return job->gradient + output_start(job, (index - sums) / sparse) + 1 + columns + column;
}

static void deal_out(void *context, size_t first_byte, size_t bytes, void *piece) {
  const exchange *job = context;
  const size_t size = job->pass->plan.real_bytes, count = bytes / size;
  for (size_t done = 0, run = 0; done < count; done += run) {
    double *to = destination(job, first_byte / size + done, &run);
    run = clb_least(run, count - done);
    if (job->pass->plan.single) {
      for (size_t i = 0; i < run; i++) to[i] = (double)((const float *)piece)[done + i];
    } else {
      memcpy(to, (const double *)piece + done, run * sizeof *to);
    }
  }
}

clb_status clb_glm_receive(clb_opencl_pass *pass, const clb_glm_sizes *sizes, double *value,
                           double *gradient, clb_error *err) {
  exchange job = start_exchange(pass, sizes);
  job.value = value;
  job.gradient = gradient;
  const size_t count = clb_glm_result_count(sizes);
  return clb_buffer_consume(pass->buffers[CLB_GLM_RESULT], 0, count * pass->plan.real_bytes,
                            (clb_sink){.consume = deal_out, .context = &job},
                            clb_glm_threads(pass, count), err);
}
