#include "sampler/ensemble.h"

#include <math.h>

#include "base/monitor.h"
#include "base/threads.h"
#include "linalg/small.h"

clb_status clb_ensemble_reset_adaptation(clb_ensemble *ensemble, clb_error *err) {
  const clb_target *target = ensemble->target;
  const size_t moving = target->dimension - target->hyper.count;
  ensemble->adaptation = (clb_adaptation){.target = target,
                                          .moving = moving,
                                          .algorithm = CLB_SPLIT_HMC,
                                          .max_depth = ensemble->control->max_depth};
  CLB_TRY(clb_metric_start(&ensemble->metric, target, &ensemble->arena, err));
  return clb_proposal_start(&ensemble->adaptation.proposal, target->hyper.count,
                            target->hyper.location, target->hyper.scale, &ensemble->arena, err);
}

clb_status clb_ensemble_use_nuts(clb_ensemble *ensemble, clb_error *err) {
  ensemble->adaptation.algorithm = CLB_NUTS;
  for (size_t k = 0; k < ensemble->control->chains; k++) {
    ensemble->chains[k].tree = clb_tree_create(&ensemble->adaptation, &ensemble->arena);
  }
  return ensemble->arena.failed ? clb_no_memory(err, "NUTS") : CLB_OK;
}

clb_status clb_ensemble_start(clb_ensemble *ensemble, const clb_target *target,
                              const clb_control *control, uint64_t first_stream, clb_error *err) {
  const size_t n = target->dimension, chains = control->chains;
  *ensemble = (clb_ensemble){.target = target, .control = control, .running = chains};
  clb_arena *arena = &ensemble->arena;
  CLB_TRY(clb_ensemble_reset_adaptation(ensemble, err));
  ensemble->theta = CLB_TAKE(arena, double, (chains * n));
  ensemble->gradient = CLB_TAKE(arena, double, (chains * n));
  ensemble->lp = CLB_TAKE(arena, double, chains);
  ensemble->variables = CLB_TAKE(arena, double, (chains * clb_variable_count(target->variables)));
  ensemble->chain_in_slot = CLB_TAKE(arena, size_t, chains);
  ensemble->iterations_done = CLB_TAKE(arena, size_t, chains);
  ensemble->chains = CLB_TAKE(arena, clb_chain, chains);
  for (size_t k = 0; k < chains && !arena->failed; k++) {
    ensemble->chains[k] = (clb_chain){.index = k,
                                      .adaptation = &ensemble->adaptation,
                                      .stream = clb_stream_start(control->seed, first_stream + k),
                                      .current = clb_new_point(n, arena),
                                      .trial = clb_new_point(n, arena),
                                      .momentum = CLB_TAKE(arena, double, n)};
  }
  return arena->failed ? clb_no_memory(err, "the chains") : CLB_OK;
}

/* Threads pay only when a chain's own arithmetic takes several microseconds. */
size_t clb_ensemble_threads(const clb_ensemble *ensemble) {
  const clb_metric *metric = &ensemble->metric;
  const size_t work =
      metric->dense_size * metric->dense_size + (16 + 4 * metric->rank) * metric->dimension;
  return work + 16 * ensemble->target->variables.thinned > 30000 ? ensemble->control->threads : 1;
}

static bool wants_gradient(const clb_ensemble *ensemble) {
  return ensemble->adaptation.algorithm != CLB_INDEPENDENCE;
}

clb_status clb_ensemble_locate(const clb_ensemble *ensemble, size_t count, clb_error *err) {
  const clb_draw_batch points = {.count = count, .theta = ensemble->theta};
  return ensemble->target->write_array(ensemble->target->self, &points, ensemble->variables, err);
}

static clb_status log_densities(clb_ensemble *ensemble, size_t count, clb_error *err) {
  const clb_target *target = ensemble->target;
  ensemble->passes++;
  CLB_TRY(target->log_density(target->self, count, ensemble->theta, ensemble->lp,
                              wants_gradient(ensemble) ? ensemble->gradient : NULL, err));
  return ensemble->partition == NULL ? CLB_OK : clb_ensemble_locate(ensemble, count, err);
}

static void send(const clb_ensemble *ensemble, const clb_chain *chain, size_t slot) {
  clb_metric_to_target(&ensemble->metric, chain->trial.z,
                       ensemble->theta + slot * ensemble->metric.dimension);
}

static bool is_outside(const clb_ensemble *ensemble, size_t slot) {
  if (ensemble->partition == NULL) return false;
  const size_t width = clb_variable_count(ensemble->target->variables);
  return clb_partition_cell(ensemble->partition, ensemble->variables + slot * width) !=
         ensemble->cell;
}

static void receive(const clb_ensemble *ensemble, clb_chain *chain, size_t slot) {
  const clb_metric *metric = &ensemble->metric;
  double value = ensemble->lp[slot];
  if (wants_gradient(ensemble)) {
    double *gradient = chain->trial.gradient;
    clb_metric_adjoint(metric, ensemble->gradient + slot * metric->dimension, gradient);
    if (!isfinite(clb_dot(metric->moving, gradient, gradient))) value = -INFINITY;
  }
  chain->trial.lp = isfinite(value) ? value : -INFINITY;
  chain->trial.outside = isfinite(value) && is_outside(ensemble, slot);
}

/* Sends the trial points of the chains that are not idle, and returns the number of slots. A target
 * that ties slots to chains gets an idle chain's present point, which costs it the least. */
static size_t fill_slots(const clb_ensemble *ensemble, size_t count, const bool *idle) {
  size_t slots = 0;
  for (size_t k = 0; k < count; k++) {
    if (idle != NULL && idle[k]) {
      if (ensemble->target->hyper.count == 0) continue;
      clb_chain_reset_trial(&ensemble->chains[k]);
    }
    ensemble->chain_in_slot[slots] = k;
    send(ensemble, &ensemble->chains[k], slots++);
  }
  return slots;
}

clb_status clb_ensemble_log_density(clb_ensemble *ensemble, size_t count, const bool *idle,
                                    clb_error *err) {
  const size_t slots = fill_slots(ensemble, count, idle);
  CLB_TRY(log_densities(ensemble, slots, err));
  for (size_t slot = 0; slot < slots; slot++) {
    const size_t k = ensemble->chain_in_slot[slot];
    if (idle == NULL || !idle[k]) receive(ensemble, &ensemble->chains[k], slot);
  }
  return clb_poll(err);
}

static void halve_towards_mode(const clb_ensemble *ensemble, double *z) {
  const size_t moving = ensemble->metric.moving;
  clb_scale(moving, 0.5, z);
  for (size_t j = moving; j < ensemble->metric.dimension; j++) {
    z[j] = (z[j] + ensemble->target->hyper.location[j - moving]) / 2;
  }
}

clb_status clb_ensemble_settle(clb_ensemble *ensemble, double floor, clb_error *err) {
  const size_t chains = ensemble->control->chains;
  for (size_t attempt = 0; attempt < 80; attempt++) {
    CLB_TRY(clb_ensemble_log_density(ensemble, chains, NULL, err));
    bool settled = true;
    for (size_t k = 0; k < chains; k++) {
      clb_chain_point *trial = &ensemble->chains[k].trial;
      if (isfinite(trial->lp) && trial->lp >= floor && !trial->outside) continue;
      halve_towards_mode(ensemble, trial->z);
      settled = false;
    }
    if (!settled) continue;
    for (size_t k = 0; k < chains; k++) clb_chain_accept(&ensemble->chains[k]);
    return CLB_OK;
  }
  return clb_fail(err, CLB_NUMERICAL,
                  "The log density or its gradient is not finite near the starting point. Rescale "
                  "the data, or choose priors or starting values that suit it.");
}

typedef struct {
  clb_ensemble *ensemble;
  const clb_run *run;
} running;

static void advance_slot(void *context, size_t slot, size_t worker) {
  (void)worker;
  const running *job = context;
  const clb_run *run = job->run;
  clb_ensemble *ensemble = job->ensemble;
  clb_chain *chain = &ensemble->chains[ensemble->chain_in_slot[slot]];
  size_t *done = &ensemble->iterations_done[chain->index];
  if (*done == run->iterations) return;
  receive(ensemble, chain, slot);
  if (clb_chain_resume(chain)) {
    chain->statistics[CLB_LOG_DENSITY] = chain->current.lp;
    if (run->listen != NULL) run->listen(run->context, chain, run->before + *done);
    if (++*done == run->iterations) return;
    clb_chain_begin(chain);
  }
  send(ensemble, chain, slot);
}

/* Frees the slots of chains that are done, unless the target ties slots to chains. */
static size_t drop_finished(clb_ensemble *ensemble, size_t slots, size_t iterations) {
  const size_t n = ensemble->metric.dimension;
  if (ensemble->target->hyper.count > 0) return slots;
  for (size_t slot = slots; slot-- > 0;) {
    if (ensemble->iterations_done[ensemble->chain_in_slot[slot]] < iterations) continue;
    if (slot == --slots) continue;
    ensemble->chain_in_slot[slot] = ensemble->chain_in_slot[slots];
    clb_copy(n, ensemble->theta + slots * n, ensemble->theta + slot * n);
  }
  return slots;
}

clb_status clb_ensemble_run(clb_ensemble *ensemble, const clb_run *run, clb_error *err) {
  if (clb_ensemble_is_resident(ensemble)) return clb_lockstep_run(ensemble, run, err);
  const size_t chains = ensemble->running, threads = clb_ensemble_threads(ensemble);
  for (size_t k = 0; k < chains; k++) {
    const bool moves = run->idle == NULL || !run->idle[k];
    ensemble->iterations_done[k] = moves ? 0 : run->iterations;
    if (moves) clb_chain_begin(&ensemble->chains[k]);
  }
  running job = {ensemble, run};
  for (size_t slots = fill_slots(ensemble, chains, run->idle), done = 0;
       done < chains * run->iterations;) {
    CLB_TRY(log_densities(ensemble, slots, err));
    clb_parallel_for(threads, slots, advance_slot, &job);
    if (run->write != NULL) CLB_TRY(run->write(run->context, ensemble, err));
    slots = drop_finished(ensemble, slots, run->iterations);
    done = 0;
    for (size_t k = 0; k < chains; k++) done += ensemble->iterations_done[k];
    CLB_TRY(clb_progress(run->stage, run->before + done / chains, run->total, err));
  }
  return CLB_OK;
}
