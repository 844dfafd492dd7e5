#include "posterior/diagnostics.h"

#include <Rmath.h>
#include <math.h>

#include "base/memory.h"
#include "base/threads.h"
#include "linalg/small.h"
#include "posterior/mixing.h"
#include "posterior/ranks.h"

enum { MEDIANS_PER_POLL = 1024 };
static const double mad_to_sd = 1.4826;

typedef struct {
  clb_ranked *sorted, *folded;
  double *series, *work;
} workspace;

typedef struct {
  const clb_draws *draws;
  const double *probabilities;
  size_t probability_count;
  double missing;
  double *out;

  size_t count;
  size_t half, split_count; /* a chain of odd length loses its middle draw when it is split */
  size_t *split_place;      /* by draw; `split_count` for a lost one */
  double *scores;           /* normal scores, by twice the 0-based rank */
  workspace *workspaces;
} summary_job;

/* R's default quantile, to the bit, because draws are compared with it. */
static double quantile(const summary_job *job, const clb_ranked *sorted, double probability) {
  const double position = 1 + (double)(job->count - 1) * probability, below = floor(position);
  const double low = sorted[(size_t)below - 1].value;
  const double high = sorted[(size_t)ceil(position) - 1].value, share = position - below;
  return high == low ? low : (1 - share) * low + share * high;
}

/* Writes the normal scores of the ranks, with ties averaged, to the split chains. */
static void score_ranks(const summary_job *job, const clb_ranked *sorted, double *series) {
  for (size_t first = 0, end = 0, rank = 0; first < job->count; first = end) {
    size_t ties = 0;
    for (; end < job->count && sorted[end].value == sorted[first].value; end++) {
      ties += job->split_place[sorted[end].index] < job->split_count;
    }
    const double score = ties == 0 ? 0 : job->scores[2 * rank + ties - 1];
    for (size_t i = first; i < end; i++) series[job->split_place[sorted[i].index]] = score;
    rank += ties;
  }
}

/* Sorts the distances from the median, by merging outwards from it. */
static void fold(size_t count, const clb_ranked *sorted, double median, clb_ranked *folded) {
  for (size_t i = 0, below = count / 2, above = count / 2; i < count; i++) {
    const bool down = above == count || (below > 0 && median - sorted[below - 1].value <=
                                                          sorted[above].value - median);
    folded[i] = down ? sorted[--below] : sorted[above++];
    folded[i].value = fabs(folded[i].value - median);
  }
}

static double effective_size(const summary_job *job, const workspace *space) {
  return clb_effective_size(job->half, 2 * job->draws->chains, space->series, space->work);
}

static double quantile_ess(const summary_job *job, const workspace *space, const double *x,
                           double probability) {
  const double cut = quantile(job, space->sorted, probability);
  for (size_t i = 0; i < job->count; i++) space->series[job->split_place[i]] = x[i] <= cut;
  return effective_size(job, space);
}

static void diagnose(const summary_job *job, const workspace *space, const double *x, double *out) {
  const size_t halves = 2 * job->draws->chains;
  score_ranks(job, space->sorted, space->series);
  const double bulk = clb_rhat(job->half, halves, space->series);
  score_ranks(job, space->folded, space->series);
  const double tail = clb_rhat(job->half, halves, space->series);
  out[CLB_RHAT] = isnan(bulk + tail) ? NAN : fmax(bulk, tail);
  score_ranks(job, space->sorted, space->series);
  out[CLB_ESS_BULK] = effective_size(job, space);
  const double low = quantile_ess(job, space, x, 0.05), high = quantile_ess(job, space, x, 0.95);
  out[CLB_ESS_TAIL] = isnan(low + high) ? NAN : fmin(low, high);
  for (size_t i = 0; i < job->count; i++) space->series[job->split_place[i]] = x[i];
  out[CLB_MCSE_MEAN] = out[CLB_SD] / sqrt(effective_size(job, space));
}

static void summarise_finite(const summary_job *job, const workspace *space, const double *x,
                             double *out) {
  const double n = (double)job->count;
  for (size_t i = 0; i < job->count; i++) space->sorted[i] = (clb_ranked){x[i], i};
  clb_sort_ranked(job->count, space->sorted, space->folded);
  const double median = out[CLB_MEDIAN] = quantile(job, space->sorted, 0.5);
  fold(job->count, space->sorted, median, space->folded);
  out[CLB_MAD] = mad_to_sd * quantile(job, space->folded, 0.5);
  double sum = 0, squares = 0;
  for (size_t i = 0; i < job->count; i++) {
    sum += x[i] - median;
    squares += (x[i] - median) * (x[i] - median);
  }
  out[CLB_MEAN] = median + sum / n;
  out[CLB_SD] = sqrt((squares - sum * sum / n) / (n - 1));
  if (squares > 0) diagnose(job, space, x, out);
}

static void summarise_parameter(void *context, size_t parameter, size_t worker) {
  const summary_job *job = context;
  const workspace *space = &job->workspaces[worker];
  const size_t stride = job->draws->parameters;
  const double *x = job->draws->values + parameter * job->count;
  const bool finite = job->count > 0 && clb_all_finite(job->count, x);
  double summaries[CLB_SUMMARY_COUNT];
  for (size_t k = 0; k < CLB_SUMMARY_COUNT; k++) summaries[k] = NAN;
  if (finite) summarise_finite(job, space, x, summaries);
  double *out = job->out + parameter;
  for (size_t k = 0; k < CLB_SUMMARY_COUNT; k++) {
    out[k * stride] = isnan(summaries[k]) ? job->missing : summaries[k];
  }
  for (size_t k = 0; k < job->probability_count; k++) {
    out[(CLB_SUMMARY_COUNT + k) * stride] =
        finite ? quantile(job, space->sorted, job->probabilities[k]) : job->missing;
  }
}

static clb_status prepare(summary_job *job, size_t threads, clb_arena *arena, clb_error *err) {
  const size_t iterations = job->draws->iterations, half = job->half, n = job->split_count;
  job->split_place = CLB_TAKE(arena, size_t, job->count);
  job->scores = CLB_TAKE(arena, double, 2 * n);
  job->workspaces = CLB_TAKE(arena, workspace, threads);
  for (size_t k = 0; k < threads && !arena->failed; k++) {
    job->workspaces[k] = (workspace){
        CLB_TAKE(arena, clb_ranked, job->count), CLB_TAKE(arena, clb_ranked, job->count),
        CLB_TAKE(arena, double, n + 1), CLB_TAKE(arena, double, clb_mixing_work_size(half))};
  }
  if (arena->failed) return clb_no_memory(err, "the summaries of the draws");
  for (size_t draw = 0; draw < job->count; draw++) {
    const size_t i = draw % iterations, lost = iterations % 2;
    const size_t place = draw / iterations * 2 * half + (i < half ? i : i - lost);
    job->split_place[draw] = lost == 1 && i == half ? n : place;
  }
  for (size_t k = 0; k < n; k++) {
    job->scores[k] = Rf_qnorm5(((double)k / 2 + 0.625) / ((double)n + 0.25), 0, 1, 1, 0);
    job->scores[2 * n - 2 - k] = -job->scores[k];
  }
  return CLB_OK;
}

clb_status clb_summarise(const clb_draws *draws, const double *probabilities,
                         size_t probability_count, double missing, size_t threads, double *out,
                         clb_error *err) {
  summary_job job = {.draws = draws,
                     .probabilities = probabilities,
                     .probability_count = probability_count,
                     .missing = missing,
                     .count = draws->iterations * draws->chains,
                     .half = draws->iterations / 2,
                     .split_count = draws->iterations / 2 * 2 * draws->chains};
  job.out = out;
  if (threads > draws->parameters) threads = draws->parameters;
  const size_t between_polls = threads * (1 + 500000 / (job.count + 1));
  clb_arena arena = {0};
  clb_status status = prepare(&job, threads, &arena, err);
  if (status == CLB_OK) {
    status =
        clb_run_rounds(threads, draws->parameters, between_polls, summarise_parameter, &job, err);
  }
  clb_arena_release(&arena);
  return status;
}

static double median_in_place(double *x, size_t length) {
  double median;
  clb_find_quantiles(x, length, &(const double){0.5}, 1, &median);
  return median;
}

typedef struct {
  const clb_draws *draws;
  double *scratch, *out;
} median_job;

static void find_median(void *context, size_t parameter, size_t worker) {
  const median_job *job = context;
  const size_t count = job->draws->iterations * job->draws->chains;
  double *x = job->scratch + worker * count;
  clb_copy(count, job->draws->values + parameter * count, x);
  const double median = job->out[parameter] = median_in_place(x, count);
  for (size_t i = 0; i < count; i++) x[i] = fabs(x[i] - median);
  job->out[job->draws->parameters + parameter] = mad_to_sd * median_in_place(x, count);
}

clb_status clb_median_and_mad(const clb_draws *draws, size_t threads, double *out, clb_error *err) {
  double *scratch = clb_allocate(threads * draws->iterations * draws->chains, sizeof(double));
  if (scratch == NULL) return clb_no_memory(err, "the medians of the draws");
  const clb_status status = clb_run_rounds(threads, draws->parameters, MEDIANS_PER_POLL,
                                           find_median, &(median_job){draws, scratch, out}, err);
  clb_free(scratch);
  return status;
}
