/* Decides which modes are sampled, and what share of the mass each has. */
#include "sampler/modes.h"

#include <math.h>

#include "linalg/small.h"

enum { OUTLINE_DRAWS = 32, WEIGHING_DRAWS = 160, WEIGHING_ROUNDS = 200 };

/* A mode whose Laplace approximation is this many log units lighter than another's is not tuned. */
static const double hopeless_gap = 10;
/* Less than one of the usual 4000 draws. */
static const double least_share = 1e-4;
/* The user is told if a mode with this share forgets its chains more slowly than at this rate. */
static const double notable_share = 0.01, least_jump_rate = 0.02;

clb_status clb_modes_start(clb_modes *modes, const clb_target *target, const clb_control *control,
                           clb_error *err) {
  for (; target != NULL && modes->partition.count < CLB_MOST_MODES; target = target->next_mode) {
    const uint64_t mode = modes->partition.count++;
    clb_ensemble *ensemble = &modes->ensembles[mode];
    CLB_TRY(clb_ensemble_start(ensemble, target, control, mode << 32, err));
  }
  clb_arena *arena = &modes->ensembles->arena;
  modes->mode_of = CLB_TAKE(arena, size_t, control->chains);
  modes->destination_of = CLB_TAKE(arena, size_t, control->chains);
  modes->idle = CLB_TAKE(arena, bool, control->chains);
  if (arena->failed) return clb_no_memory(err, "the chains");
  clb_modes_reset(modes);
  return CLB_OK;
}

void clb_modes_release(clb_modes *modes) {
  for (size_t m = 0; m < modes->partition.count; m++) {
    clb_arena_release(&modes->ensembles[m].arena);
  }
}

void clb_modes_reset(clb_modes *modes) {
  modes->trapped = false;
  for (size_t m = 0; m < modes->partition.count; m++) {
    modes->partition.live[m] = true;
    modes->share[m] = m == 0;
    modes->ensembles[m].partition = NULL;
  }
  for (size_t k = 0; k < modes->ensembles->control->chains; k++) modes->mode_of[k] = 0;
}

void clb_modes_confine(clb_modes *modes) {
  const bool several = clb_partition_cells(&modes->partition) > 1;
  for (size_t m = 0; m < modes->partition.count; m++) {
    modes->ensembles[m].partition = several ? &modes->partition : NULL;
    modes->ensembles[m].cell = m;
  }
}

static size_t largest(size_t count, const double *values) {
  size_t best = 0;
  for (size_t m = 1; m < count; m++) best = values[m] > values[best] ? m : best;
  return best;
}

const clb_ensemble *clb_modes_heaviest(const clb_modes *modes) {
  return &modes->ensembles[largest(modes->partition.count, modes->share)];
}

static void place_standard(const clb_ensemble *ensemble, double *z) {
  const clb_proposal *proposal = &ensemble->adaptation.proposal;
  clb_proposal_from_standard(proposal, z + ensemble->metric.dimension - proposal->size);
}

/* The log mass of a mode's Laplace approximation, and the variables of some draws from it. */
static clb_status outline(clb_ensemble *ensemble, double *log_mass, double *variables,
                          clb_error *err) {
  const size_t n = ensemble->metric.dimension, width = ensemble->target->variables.unthinned;
  clb_chain *chain = ensemble->chains;
  clb_clear(n, chain->trial.z);
  place_standard(ensemble, chain->trial.z);
  CLB_TRY(clb_ensemble_log_density(ensemble, 1, NULL, err));
  *log_mass = chain->trial.lp + clb_log_volume(ensemble);
  for (size_t i = 0; i < OUTLINE_DRAWS; i++) {
    clb_stream_normals(&chain->stream, n, chain->trial.z);
    place_standard(ensemble, chain->trial.z);
    clb_metric_to_target(&ensemble->metric, chain->trial.z, ensemble->theta);
    CLB_TRY(clb_ensemble_locate(ensemble, 1, err));
    clb_copy(width, ensemble->variables, variables + i * width);
  }
  return CLB_OK;
}

clb_status clb_modes_divide(clb_modes *modes, clb_error *err) {
  clb_partition *partition = &modes->partition;
  if (partition->count == 1) return CLB_OK;
  const size_t width = modes->ensembles->target->variables.unthinned, size = OUTLINE_DRAWS * width;
  double *variables = CLB_TAKE(&modes->ensembles->arena, double, (partition->count * size));
  if (variables == NULL) return clb_no_memory(err, "the posterior's modes");
  double log_mass[CLB_MOST_MODES] = {0};
  for (size_t m = 0; m < partition->count; m++) {
    CLB_TRY(outline(&modes->ensembles[m], &log_mass[m], variables + m * size, err));
  }
  const double floor = log_mass[largest(partition->count, log_mass)] - hopeless_gap;
  for (size_t m = 0; m < partition->count; m++) {
    /* A target that brings its own approximation has been weighed by its model. */
    if (modes->ensembles[m].target->laplace.mode == NULL && log_mass[m] < floor) {
      partition->live[m] = false;
    }
    for (size_t earlier = 0; earlier < m && partition->live[m]; earlier++) {
      if (!partition->live[earlier]) continue;
      const double distance =
          clb_border_place(width, OUTLINE_DRAWS, variables + earlier * size, variables + m * size,
                           &partition->borders[m][earlier]);
      if (distance < 1) partition->live[log_mass[m] > log_mass[earlier] ? earlier : m] = false;
    }
  }
  clb_modes_confine(modes);
  return CLB_OK;
}

/* Draws from each live mode, and the log density of their counterparts in every mode. */
typedef struct {
  clb_modes *modes;
  size_t iterations, draws; /* for each mode */
  double *densities;        /* by the draw's mode, the draw, and the counterpart's mode */
  double log_mass[CLB_MOST_MODES];
} weighing;

static double *densities_of(const weighing *job, size_t mode, size_t draw) {
  return job->densities + (mode * job->draws + draw) * job->modes->partition.count;
}

static clb_status look_across(const weighing *job, size_t from, size_t to, size_t first_draw,
                              clb_error *err) {
  const clb_ensemble *origin = &job->modes->ensembles[from];
  clb_ensemble *destination = &job->modes->ensembles[to];
  const size_t chains = origin->control->chains;
  for (size_t k = 0; k < chains; k++) {
    clb_place_counterpart(origin, &origin->chains[k].current, destination, &destination->chains[k]);
  }
  if (to != from) CLB_TRY(clb_ensemble_log_density(destination, chains, NULL, err));
  const double volume = clb_log_volume(destination);
  for (size_t k = 0; k < chains; k++) {
    const clb_chain_point *point =
        to == from ? &origin->chains[k].current : &destination->chains[k].trial;
    densities_of(job, from, first_draw + k)[to] = point->outside ? -INFINITY : point->lp + volume;
  }
  return CLB_OK;
}

/* The mean log density is a first estimate of the log mass: the modes' entropies are alike. */
static clb_status survey(weighing *job, size_t mode, clb_error *err) {
  const clb_partition *partition = &job->modes->partition;
  clb_ensemble *ensemble = &job->modes->ensembles[mode];
  const size_t chains = ensemble->control->chains;
  for (size_t i = 0; i < job->iterations; i++) {
    const clb_run step = {"Weighing the modes", i, job->iterations, .iterations = 1};
    CLB_TRY(clb_ensemble_run(ensemble, &step, err));
    for (size_t to = 0; to < partition->count; to++) {
      if (partition->live[to]) CLB_TRY(look_across(job, mode, to, i * chains, err));
    }
  }
  for (size_t i = 0; i < job->draws; i++) {
    job->log_mass[mode] += densities_of(job, mode, i)[mode] / (double)job->draws;
  }
  return CLB_OK;
}

/* Turns log weights into shares of 1. */
static void normalise(const clb_partition *partition, double *weights) {
  double highest = -INFINITY, total = 0;
  for (size_t m = 0; m < partition->count; m++) {
    if (partition->live[m]) highest = fmax(highest, weights[m]);
  }
  for (size_t m = 0; m < partition->count; m++) {
    total += weights[m] = partition->live[m] ? exp(weights[m] - highest) : 0;
  }
  clb_scale(partition->count, 1 / total, weights);
}

/* A round of bridge sampling (Meng and Wong, 1996). At the true masses, each mode claims as many of
 * the pooled draws as it gave. */
static void bridge(weighing *job) {
  const clb_partition *partition = &job->modes->partition;
  double claimed[CLB_MOST_MODES] = {0}, claims[CLB_MOST_MODES] = {0};
  for (size_t from = 0; from < partition->count; from++) {
    for (size_t i = 0; i < job->draws && partition->live[from]; i++) {
      const double *densities = densities_of(job, from, i);
      for (size_t m = 0; m < partition->count; m++) claims[m] = densities[m] - job->log_mass[m];
      normalise(partition, claims);
      clb_add_scaled(partition->count, 1 / (double)job->draws, claims, claimed);
    }
  }
  for (size_t m = 0; m < partition->count; m++) {
    if (partition->live[m]) job->log_mass[m] += log(fmax(claimed[m], 1e-300));
  }
}

/* How often a draw of one mode would jump to the heaviest of the others. */
static double acceptance_from(const weighing *job, size_t mode) {
  const size_t count = job->modes->partition.count;
  double others[CLB_MOST_MODES] = {0}, mean = 0;
  clb_copy(count, job->modes->share, others);
  others[mode] = -1;
  const size_t to = largest(count, others);
  for (size_t i = 0; i < job->draws; i++) {
    const double *densities = densities_of(job, mode, i);
    mean += exp(fmin(densities[to] - densities[mode], 0)) / (double)job->draws;
  }
  return mean;
}

static clb_status weigh(weighing *job, clb_error *err) {
  clb_modes *modes = job->modes;
  clb_partition *partition = &modes->partition;
  for (size_t m = 0; m < partition->count; m++) {
    if (partition->live[m]) CLB_TRY(survey(job, m, err));
  }
  for (size_t round = 0; round < WEIGHING_ROUNDS; round++) bridge(job);
  clb_copy(partition->count, job->log_mass, modes->share);
  normalise(partition, modes->share);
  const size_t heaviest = largest(partition->count, modes->share);
  for (size_t m = 0; m < partition->count; m++) {
    const double share = modes->share[m];
    if (m != heaviest && share > notable_share) {
      modes->trapped |= acceptance_from(job, m) < least_jump_rate;
    }
    partition->live[m] = share >= least_share;
  }
  return CLB_OK;
}

/* In proportion to the shares, so that the draws are about right even where jumps fail. */
static void deal_chains(clb_modes *modes) {
  const size_t chains = modes->ensembles->control->chains;
  double reached = 0;
  for (size_t m = 0; m < modes->partition.count; m++) {
    if (!modes->partition.live[m]) continue;
    for (size_t k = (size_t)round(reached * (double)chains); k < chains; k++) modes->mode_of[k] = m;
    reached += modes->share[m];
  }
}

clb_status clb_modes_weigh(clb_modes *modes, clb_result *result, clb_error *err) {
  const size_t count = modes->partition.count, chains = modes->ensembles->control->chains;
  for (size_t m = 0; m < count; m++) modes->share[m] = modes->partition.live[m];
  if (clb_partition_cells(&modes->partition) > 1) {
    weighing job = {.modes = modes, .iterations = (WEIGHING_DRAWS + chains - 1) / chains};
    job.draws = job.iterations * chains;
    job.densities = CLB_TAKE(&modes->ensembles->arena, double, (count * count * job.draws));
    if (job.densities == NULL) return clb_no_memory(err, "the posterior's modes");
    CLB_TRY(weigh(&job, err));
    result->warmup += job.iterations;
  }
  clb_modes_confine(modes);
  deal_chains(modes);
  return CLB_OK;
}
