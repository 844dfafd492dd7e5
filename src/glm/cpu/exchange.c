/* From the caller's parameter vectors to groups of outputs, and from the shares' sums back. With
 * thousands of coefficients this rivals the pass itself, so the threads share it too. */
#include <string.h>

#include "base/threads.h"
#include "glm/cpu/pass.h"

enum {
  PIECE = 4096,       /* coefficients of one group, over all shares, in a task */
  LEAST_SHARED = 8192 /* values that are worth waking other threads for */
};

typedef struct {
  const clb_cpu_pass *pass;
  const double *parameters;
  double *gradient;
} vectors_job;

typedef struct {
  size_t output;     /* the group's first */
  size_t first, end; /* coefficients */
  size_t at;         /* where they are among the groups' values */
} piece;

static size_t piece_length(const clb_cpu_pass *pass) { return PIECE / pass->share_count; }

static size_t pieces_in_group(const clb_cpu_pass *pass) {
  return clb_pieces(clb_coefficient_count(pass->layout.data), piece_length(pass));
}

static size_t piece_count(const clb_cpu_pass *pass) {
  return clb_group_count(pass->outputs.count) * pieces_in_group(pass);
}

static piece piece_at(const clb_cpu_pass *pass, size_t index) {
  const size_t length = clb_coefficient_count(pass->layout.data);
  const size_t group = index / pieces_in_group(pass);
  const size_t first = index % pieces_in_group(pass) * piece_length(pass),
               end = first + piece_length(pass);
  return (piece){group * CLB_GROUP, first, end < length ? end : length,
                 group * pass->outputs.group_size + first * pass->outputs.spacing};
}

/* Where an output's coefficients start in the caller's vectors. */
static size_t start_of(const clb_glm_data *data, size_t output) {
  return output * clb_coefficient_count(data) + output / data->predictors * data->auxiliaries;
}

static size_t threads_for(const clb_cpu_pass *pass, size_t copies) {
  const size_t values = clb_group_count(pass->outputs.count) * pass->outputs.group_size;
  return values * copies < LEAST_SHARED ? 1 : pass->threads;
}

static void load_piece(void *context, size_t index, size_t worker) {
  (void)worker;
  const vectors_job *job = context;
  const clb_cpu_pass *pass = job->pass;
  const piece part = piece_at(pass, index);
  const size_t spacing = pass->outputs.spacing, last = pass->outputs.count - 1;
  for (size_t k = 0; k < spacing; k++) { /* spare places repeat the last output */
    const size_t output = part.output + k < last ? part.output + k : last;
    const double *from = job->parameters + start_of(pass->layout.data, output);
    double *to = pass->coefficients + part.at + k;
    for (size_t j = part.first; j < part.end; j++, to += spacing) *to = from[j];
  }
}

void clb_cpu_pass_load(clb_cpu_pass *pass, size_t count, const double *parameters) {
  const clb_glm_data *data = pass->layout.data;
  const size_t outputs = count * data->predictors, spacing = outputs == 1 ? 1 : CLB_GROUP;
  pass->count = count;
  pass->outputs = (clb_outputs){outputs, spacing * clb_coefficient_count(data), spacing};
  vectors_job job = {pass, parameters, NULL};
  clb_parallel_for(threads_for(pass, 1), piece_count(pass), load_piece, &job);
  for (size_t v = 0; v < count; v++) {
    clb_family_prepare(data, parameters + v * clb_parameter_count(data),
                       pass->prepared + v * clb_prepared_count(data));
  }
}

/* Moves all shares' values to the first share's. */
static void add_shares(const clb_cpu_pass *pass, double *total, size_t count) {
  for (size_t share = 1; share < pass->share_count; share++) {
    pass->layout.steps->drain(total, total + share * pass->share_size, count);
  }
}

/* The task after the last piece adds the sums that are not the coefficients'. */
static void unload_piece(void *context, size_t index, size_t worker) {
  (void)worker;
  const vectors_job *job = context;
  const clb_cpu_pass *pass = job->pass;
  if (index == piece_count(pass)) {
    add_shares(pass, pass->sums, pass->count * clb_sums_per_vector(pass->layout.data));
    return;
  }
  const piece part = piece_at(pass, index);
  const size_t spacing = pass->outputs.spacing, count = (part.end - part.first) * spacing;
  double *total = pass->sums + pass->gradient_at + part.at;
  add_shares(pass, total, count);
  for (size_t k = 0; k < spacing && part.output + k < pass->outputs.count; k++) {
    double *to = job->gradient + start_of(pass->layout.data, part.output + k);
    const double *from = total + k;
    for (size_t j = part.first; j < part.end; j++, from += spacing) to[j] = *from;
  }
  memset(total, 0, count * sizeof(double));
}

void clb_cpu_pass_unload(const clb_cpu_pass *pass, const double *parameters, double *value,
                         double *gradient) {
  const clb_glm_data *data = pass->layout.data;
  const size_t size = clb_parameter_count(data);
  vectors_job job = {pass, parameters, gradient};
  clb_parallel_for(threads_for(pass, pass->share_count), piece_count(pass) + 1, unload_piece, &job);
  for (size_t v = 0; v < pass->count; v++) {
    const double *sums = pass->sums + v * clb_sums_per_vector(data);
    double *d_aux = gradient + (v + 1) * size - data->auxiliaries;
    value[v] = sums[0];
    for (size_t k = 0; k < data->auxiliaries; k++) {
      /* A cutpoint lies above one class and below the next. */
      d_aux[k] = clb_has_cutpoints(data->family) ? sums[3 + 2 * k] + sums[4 + 2 * k] : sums[2 + k];
    }
    clb_family_finish(data, &pass->constants, parameters + v * size, &value[v],
                      gradient + v * size);
  }
  memset(pass->sums, 0, pass->count * clb_sums_per_vector(data) * sizeof(double));
}
