/* Split HMC with the resident coordinates on a device. The chains' own machines move the other
 * coordinates and make every decision, and the device repeats each move on its part. All chains
 * take the same kind of move at once; one whose trajectory failed waits for the others. */
#include <math.h>

#include "base/monitor.h"
#include "base/threads.h"
#include "linalg/small.h"
#include "sampler/ensemble.h"
#include "target/resident.h"

typedef struct {
  clb_ensemble *ensemble;
  const clb_resident *resident;
  const clb_run *run;
  size_t count, iteration;
  clb_metric metric; /* of the host's coordinates, without the directions */
  clb_move *moves;
  double *along, *kinetic, *updated;
  bool *over;
} lockstep;

/* Completes the device's products with the directions, and updates the host's part with them. */
static void apply_low_rank(const lockstep *step, size_t chain, double *x) {
  const clb_metric *metric = &step->ensemble->metric;
  const size_t n = step->metric.moving;
  double *along = step->along + chain * metric->rank;
  for (size_t k = 0; k < metric->rank; k++) {
    along[k] =
        metric->weights[k] * (along[k] + clb_dot(n, metric->directions + k * metric->moving, x));
  }
  for (size_t k = 0; k < metric->rank; k++) {
    clb_add_scaled(n, along[k], metric->directions + k * metric->moving, x);
  }
}

static clb_status move(const lockstep *step, unsigned kind, clb_error *err) {
  for (size_t k = 0; k < step->count; k++) {
    clb_chain *chain = &step->ensemble->chains[k];
    const double size = chain->step_size;
    const double seed =
        kind == CLB_MOVE_START ? floor(0x1p52 * clb_stream_uniform(&chain->stream)) : 0;
    step->moves[k] = (clb_move){size, cos(size), sin(size), seed, kind, step->moves[k].accepted};
  }
  clb_resident_chains *chains = step->resident->chains;
  CLB_TRY(chains->move(chains, step->count, step->moves, step->along, step->kinetic, err));
  for (size_t k = 0; k < step->count; k++) {
    clb_chain *chain = &step->ensemble->chains[k];
    step->moves[k].accepted = false;
    if (kind != CLB_MOVE_START) continue;
    chain->start_energy += step->kinetic[k];
    chain->statistics[CLB_ENERGY] = chain->start_energy;
  }
  return CLB_OK;
}

static clb_status to_target(const lockstep *step, clb_error *err) {
  const clb_metric *whole = &step->ensemble->metric;
  for (size_t k = 0; k < step->count; k++) {
    const double *z = step->ensemble->chains[k].trial.z;
    double *theta = step->ensemble->theta + k * whole->dimension;
    clb_copy(step->metric.moving, z, step->updated);
    apply_low_rank(step, k, step->updated);
    clb_metric_to_target(&step->metric, step->updated, theta);
    clb_copy(whole->dimension - whole->moving, z + whole->moving, theta + whole->moving);
  }
  return step->resident->chains->to_target(step->resident->chains, step->count, step->along, err);
}

/* Within a trajectory, a gradient that is not finite shows in the next step's value. */
static clb_status evaluate(const lockstep *step, unsigned kind, bool decisive, clb_error *err) {
  clb_ensemble *ensemble = step->ensemble;
  clb_resident_chains *chains = step->resident->chains;
  CLB_TRY(move(step, kind, err));
  CLB_TRY(to_target(step, err));
  ensemble->passes++;
  CLB_TRY(step->resident->log_density(step->resident->self, step->count, ensemble->theta,
                                      ensemble->lp, ensemble->gradient, err));
  CLB_TRY(chains->adjoint(chains, step->count, step->along, err));
  for (size_t k = 0; k < step->count; k++) {
    double *gradient = ensemble->chains[k].trial.gradient;
    clb_metric_adjoint(&step->metric, ensemble->gradient + k * ensemble->metric.dimension,
                       gradient);
    apply_low_rank(step, k, gradient);
  }
  CLB_TRY(chains->finish(chains, step->count, step->along, decisive ? step->kinetic : NULL, err));
  for (size_t k = 0; k < step->count; k++) {
    clb_chain *chain = &ensemble->chains[k];
    chain->resident_energy = decisive ? step->kinetic[k] : 0;
    const double probe = ensemble->lp[k] + chain->resident_energy +
                         clb_dot(step->metric.moving, chain->trial.gradient, chain->trial.gradient);
    chain->trial.lp = isfinite(probe) ? ensemble->lp[k] : -INFINITY;
  }
  return clb_poll(err);
}

static clb_status iterate(const lockstep *step, clb_error *err) {
  clb_chain *chains = step->ensemble->chains;
  const size_t jumps = clb_metropolis_moves(chains), moves = jumps + chains->adaptation->steps;
  for (size_t k = 0; k < step->count; k++) {
    clb_chain_begin(&chains[k]);
    step->over[k] = false;
  }
  for (size_t made = 0; made < moves; made++) {
    const unsigned within = made == jumps ? CLB_MOVE_START : CLB_MOVE_STEP;
    CLB_TRY(evaluate(step, made < jumps ? CLB_MOVE_STAY : within, made < jumps || made + 1 == moves,
                     err));
    for (size_t k = 0; k < step->count; k++) {
      const double *before = chains[k].current.z;
      if (!step->over[k]) step->over[k] = clb_chain_resume(&chains[k]);
      step->moves[k].accepted = chains[k].current.z != before;
    }
  }
  return CLB_OK;
}

static void return_to_current(const lockstep *step) {
  for (size_t k = 0; k < step->count; k++) clb_chain_reset_trial(&step->ensemble->chains[k]);
}

/* The points are evaluated afresh, so that a run depends only on what a checkpoint stores. */
static clb_status load(const lockstep *step, clb_error *err) {
  const clb_metric *metric = &step->ensemble->metric;
  const size_t first = step->resident->first;
  clb_resident_chains *chains = step->resident->chains;
  const clb_resident_metric part = {metric->location + first, metric->scale + first,
                                    metric->rank > 0 ? metric->directions + first : NULL,
                                    metric->rank, metric->moving};
  step->resident->reset(step->resident->self);
  CLB_TRY(chains->set_metric(chains, &part, err));
  for (size_t k = 0; k < step->count; k++) {
    CLB_TRY(chains->write(chains, k, step->ensemble->chains[k].current.z + first, err));
  }
  return_to_current(step);
  CLB_TRY(evaluate(step, CLB_MOVE_STAY, true, err));
  for (size_t k = 0; k < step->count; k++) {
    clb_swap_points(&step->ensemble->chains[k].current, &step->ensemble->chains[k].trial);
    step->moves[k].accepted = true;
  }
  return CLB_OK;
}

static clb_status read_points(const lockstep *step, clb_error *err) {
  clb_resident_chains *chains = step->resident->chains;
  const size_t first = step->resident->first;
  for (size_t k = 0; k < step->count; k++) {
    const clb_chain_point *current = &step->ensemble->chains[k].current;
    CLB_TRY(chains->read(chains, k, current->z + first, current->gradient + first, err));
  }
  return CLB_OK;
}

static void listen(void *context, size_t k, size_t worker) {
  (void)worker;
  const lockstep *step = context;
  clb_chain *chain = &step->ensemble->chains[k];
  chain->statistics[CLB_LOG_DENSITY] = chain->current.lp;
  step->run->listen(step->run->context, chain, step->run->before + step->iteration);
}

static clb_status end_iteration(lockstep *step, clb_error *err) {
  const clb_run *run = step->run;
  return_to_current(step);
  CLB_TRY(move(step, CLB_MOVE_STAY, err));
  const bool writes = run->write != NULL;
  if (!writes || step->iteration + 1 == run->iterations) CLB_TRY(read_points(step, err));
  clb_parallel_for(writes ? 1 : step->ensemble->control->threads, step->count, listen, step);
  if (writes) {
    CLB_TRY(to_target(step, err));
    CLB_TRY(run->write(run->context, step->ensemble, err));
  }
  return clb_progress(run->stage, run->before + step->iteration + 1, run->total, err);
}

static clb_status run_iterations(lockstep *step, clb_error *err) {
  CLB_TRY(load(step, err));
  for (; step->iteration < step->run->iterations; step->iteration++) {
    CLB_TRY(iterate(step, err));
    CLB_TRY(end_iteration(step, err));
  }
  for (size_t k = 0; k < step->count; k++) step->ensemble->chains[k].resident_energy = 0;
  return CLB_OK;
}

clb_status clb_lockstep_run(clb_ensemble *ensemble, const clb_run *run, clb_error *err) {
  const size_t count = ensemble->running, first = ensemble->target->resident->first;
  clb_arena arena = {0};
  lockstep step = {.ensemble = ensemble,
                   .resident = ensemble->target->resident,
                   .run = run,
                   .count = count,

                   .metric = ensemble->metric,
                   .moves = CLB_TAKE(&arena, clb_move, count),
                   .along = CLB_TAKE(&arena, double, (count * ensemble->metric.rank)),
                   .kinetic = CLB_TAKE(&arena, double, count),
                   .updated = CLB_TAKE(&arena, double, first),
                   .over = CLB_TAKE(&arena, bool, count)};
  ensemble->adaptation.moving = step.metric.moving = step.metric.dimension = first;
  step.metric.rank = 0;
  const clb_status status =
      arena.failed ? clb_no_memory(err, "the chains") : run_iterations(&step, err);
  ensemble->adaptation.moving = ensemble->metric.moving;
  clb_arena_release(&arena);
  return status;
}
