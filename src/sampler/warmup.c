/* Warm-up: windows of iterations that adapt the step size and the mass matrix, until nothing is
 * left to gain. Split HMC is tried first, and NUTS takes over where it does badly. */
#include <math.h>

#include "linalg/small.h"
#include "sampler/window.h"

static const size_t ladder[] = {1, 2, 3, 4, 6, 8, 12, 16, 24, 32};
enum { RUNGS = sizeof ladder / sizeof *ladder, CHECKS = 5, USUAL_WINDOWS = 3, MOST_WINDOWS = 6 };
enum { MOST_SWEEPS = 8 };

static const size_t nuts_windows[] = {25, 50, 100, 200, 75};
enum { NUTS_WINDOWS = sizeof nuts_windows / sizeof *nuts_windows, NUTS_ITERATIONS = 450 };

/* Sums over a chain's iterations in one run. */
typedef struct {
  double accept, divergent, redraw, walk;
} warmup_counts;

/* Nesterov's dual averaging of the log step size, with Hoffman and Gelman's constants. */
typedef struct {
  double mu, mean_error, mean;
} dual_averaging;

typedef struct {
  clb_ensemble *ensemble;
  clb_window window;
  double acceptance;
  size_t iterations, planned;
  size_t rung;
  warmup_counts *totals;
  dual_averaging *averagings;
} warmup;

static void update_step_size(dual_averaging *averaging, clb_chain *chain, double acceptance,
                             double count) {
  const double miss = acceptance - chain->statistics[CLB_ACCEPT];
  averaging->mean_error += (miss - averaging->mean_error) / (count + 10);
  const double log_step = fmin(averaging->mu - sqrt(count) * averaging->mean_error / 0.05, 20);
  averaging->mean += (log_step - averaging->mean) * pow(count, -0.75);
  chain->step_size = exp(log_step);
}

static void listen(void *context, clb_chain *chain, size_t iteration) {
  warmup *state = context;
  warmup_counts *sum = &state->totals[chain->index];
  sum->accept += chain->statistics[CLB_ACCEPT];
  sum->divergent += chain->statistics[CLB_DIVERGENT];
  sum->redraw += chain->redraw_acceptance;
  sum->walk += chain->walk_acceptance;
  clb_window_add(&state->window, chain);
  if (state->ensemble->adaptation.algorithm == CLB_NUTS) {
    update_step_size(&state->averagings[chain->index], chain, state->acceptance,
                     (double)(iteration - state->iterations) + 1);
  }
}

/* Runs all chains, and gives the means over their iterations. */
static clb_status run(warmup *state, size_t iterations, warmup_counts *mean, clb_error *err) {
  const size_t chains = state->ensemble->control->chains;
  for (size_t k = 0; k < chains; k++) state->totals[k] = (warmup_counts){0};
  const size_t end = state->iterations + iterations;
  if (state->planned < end) state->planned = end;
  const clb_run plan = {"Warm-up",  state->iterations, state->planned,
                        iterations, .listen = listen,  .context = state};
  CLB_TRY(clb_ensemble_run(state->ensemble, &plan, err));
  state->iterations = end;
  *mean = (warmup_counts){0};
  const double share = 1 / (double)(chains * iterations);
  for (size_t k = 0; k < chains; k++) {
    mean->accept += share * state->totals[k].accept;
    mean->divergent += share * state->totals[k].divergent;
    mean->redraw += share * state->totals[k].redraw;
    mean->walk += share * state->totals[k].walk;
  }
  clb_adaptation *adaptation = &state->ensemble->adaptation;
  if (adaptation->walk_scale > 0)
    adaptation->walk_scale = fmin(adaptation->walk_scale * exp(2 * (mean->walk - 0.35)), 3);
  return CLB_OK;
}

static clb_status start_at_inits(clb_ensemble *ensemble, clb_error *err) {
  for (size_t k = 0; k < ensemble->control->chains; k++) {
    const double *theta = ensemble->target->inits.theta + k * ensemble->target->dimension;
    clb_metric_from_target(&ensemble->metric, theta, ensemble->chains[k].trial.z);
  }
  return clb_ensemble_settle(ensemble, -INFINITY, err);
}

/* Chains start further apart than the target is wide, so that R-hat means something. */
static clb_status scatter_chains(clb_ensemble *ensemble, clb_error *err) {
  const clb_metric *metric = &ensemble->metric;
  const clb_target *target = ensemble->target;
  clb_chain_point *origin = &ensemble->chains->trial;
  clb_clear(metric->moving, origin->z);
  clb_copy(target->hyper.count, target->hyper.location, origin->z + metric->moving);
  CLB_TRY(clb_ensemble_log_density(ensemble, 1, NULL, err));
  /* Where a tail is much steeper than a normal's, no step size could leave a start far down it. */
  const double floor = origin->lp - 30 - 4 * (double)metric->dimension;
  for (size_t k = 0; k < ensemble->control->chains; k++) {
    clb_chain *chain = &ensemble->chains[k];
    clb_stream_normals(&chain->stream, metric->moving, chain->trial.z);
    clb_scale(metric->dense_size, 2, chain->trial.z);
    (void)clb_proposal_draw(&ensemble->adaptation.proposal, &chain->stream,
                            chain->trial.z + metric->moving);
  }
  return clb_ensemble_settle(ensemble, floor, err);
}

/* Gets every chain moving, however many steps that takes. */
static clb_status approach(warmup *state, size_t iterations, clb_error *err) {
  clb_adaptation *adaptation = &state->ensemble->adaptation;
  adaptation->steps = 4;
  for (size_t i = 0; i < iterations; i++) {
    warmup_counts mean;
    CLB_TRY(run(state, 1, &mean, err));
    bool stuck = false;
    for (size_t k = 0; k < state->ensemble->control->chains; k++) {
      stuck |= state->totals[k].accept < 0.1;
    }
    if (stuck && adaptation->steps < ladder[RUNGS - 1]) adaptation->steps *= 2;
    if (!stuck && adaptation->steps > 2) adaptation->steps /= 2;
  }
  for (state->rung = 0; ladder[state->rung] < adaptation->steps;) state->rung++;
  return CLB_OK;
}

/* Enough Metropolis sweeps for most iterations to accept one, with random walks beside the
 * redraws if those seldom succeed. */
static void choose_sweeps(clb_adaptation *adaptation, double redraw_acceptance) {
  if (adaptation->proposal.size == 0) return;
  const bool walking = redraw_acceptance < 0.2;
  adaptation->sweeps = walking ? MOST_SWEEPS : (size_t)ceil(0.95 / redraw_acceptance);
  adaptation->walk_scale = walking ? (adaptation->walk_scale > 0 ? adaptation->walk_scale : 1) : 0;
}

/* One window of split HMC, which goes up or down the ladder at each of its checks. `outcome`
 * has the acceptance at the last rung tried, and the other means over the whole window. */
static clb_status split_window(warmup *state, size_t iterations, warmup_counts *outcome,
                               clb_error *err) {
  double accept[RUNGS] = {0}, visits[RUNGS] = {0};
  const double enough = state->acceptance, plenty = enough + (1 - enough) / 4;
  *outcome = (warmup_counts){0};
  clb_window_clear(&state->window);
  for (size_t check = 0; check < CHECKS; check++) {
    const size_t rung = state->rung;
    const size_t length = (check + 1) * iterations / CHECKS - check * iterations / CHECKS;
    if (length == 0) continue;
    state->ensemble->adaptation.steps = ladder[rung];
    warmup_counts mean;
    CLB_TRY(run(state, length, &mean, err));
    /* A divergence costs the user a warning, so it counts for many rejections. */
    accept[rung] += (mean.accept - 10 * mean.divergent - accept[rung]) / ++visits[rung];
    outcome->accept = accept[rung];
    outcome->divergent += mean.divergent / CHECKS;
    outcome->redraw += mean.redraw / CHECKS;
    if (accept[rung] < enough) {
      if (rung + 1 < RUNGS) state->rung += accept[rung] < 0.3 && rung + 2 < RUNGS ? 2 : 1;
    } else if (rung > 0 && check + 1 < CHECKS &&
               (visits[rung - 1] > 0 ? accept[rung - 1] >= enough : accept[rung] > plenty)) {
      state->rung--;
    }
  }
  state->ensemble->adaptation.steps = ladder[state->rung];
  return CLB_OK;
}

static const char *find_trouble(const warmup *state, const warmup_counts *outcome) {
  const clb_target *target = state->ensemble->target;
  if (outcome->divergent > (target->hints.funnels ? 0 : 0.004))
    return "split HMC diverged in warm-up";
  if (outcome->accept < state->acceptance && state->rung == RUNGS - 1) {
    return "split HMC rejected too many proposals in warm-up";
  }
  /* Hyperparameters can slow the other coordinates down, and NUTS would not help with that. */
  const double limit = state->ensemble->metric.moving > 100 ? 0.7 : 0.55;
  if (target->hyper.count == 0 && clb_window_autocorrelation(&state->window) > limit) {
    return "split HMC mixed slowly in warm-up";
  }
  return NULL;
}

/* `trouble` says why NUTS should take over, or is NULL. */
static clb_status tune_split(warmup *state, size_t window_length, const char **trouble,
                             clb_error *err) {
  clb_ensemble *ensemble = state->ensemble;
  const size_t asked = ensemble->control->warmup;
  const bool has_hyper = ensemble->target->hyper.count > 0;
  state->planned = asked > 0 ? asked : 10 + USUAL_WINDOWS * window_length;
  CLB_TRY(approach(state, state->planned - USUAL_WINDOWS * window_length, err));
  for (size_t done = 1; done <= MOST_WINDOWS && window_length > 0; done++) {
    warmup_counts outcome;
    CLB_TRY(split_window(state, window_length, &outcome, err));
    *trouble = find_trouble(state, &outcome);
    if (has_hyper) {
      clb_window_refit_proposal(&state->window, done == 1 ? 200 : 60);
      if (done > 1) choose_sweeps(&ensemble->adaptation, outcome.redraw);
    }
    const bool ideal = !has_hyper && state->rung == 0 && outcome.accept > 0.93;
    const bool good = *trouble == NULL && (!has_hyper || outcome.redraw >= 0.2);
    if (asked > 0 ? done == USUAL_WINDOWS : good && (ideal || done >= USUAL_WINDOWS)) break;
    if (done < MOST_WINDOWS) CLB_TRY(clb_window_refit_metric(&state->window, err));
  }
  return CLB_OK;
}

static void restart_dual_averaging(warmup *state, double step_size) {
  for (size_t k = 0; k < state->ensemble->control->chains; k++) {
    state->ensemble->chains[k].step_size = step_size;
    state->averagings[k] = (dual_averaging){.mu = log(2 * step_size), .mean = log(step_size)};
  }
}

static clb_status tune_nuts(warmup *state, size_t iterations, clb_error *err) {
  clb_ensemble *ensemble = state->ensemble;
  const size_t chains = ensemble->control->chains;
  CLB_TRY(clb_ensemble_use_nuts(ensemble, err));
  const size_t start = state->iterations;
  state->planned = start + iterations;
  restart_dual_averaging(state, 0.25);
  for (size_t w = 0, reached = 0; w < NUTS_WINDOWS; w++) {
    reached += nuts_windows[w];
    const size_t length = start + reached * iterations / NUTS_ITERATIONS - state->iterations;
    if (length == 0) continue;
    clb_window_clear(&state->window);
    warmup_counts mean;
    CLB_TRY(run(state, length, &mean, err));
    double log_step = 0;
    for (size_t k = 0; k < chains; k++) log_step += state->averagings[k].mean / (double)chains;
    restart_dual_averaging(state, exp(log_step));
    if (w + 1 == NUTS_WINDOWS) {
      choose_sweeps(&ensemble->adaptation, mean.redraw);
    } else {
      if (ensemble->target->hyper.count > 0) clb_window_refit_proposal(&state->window, 60);
      CLB_TRY(clb_window_refit_metric(&state->window, err));
    }
  }
  return CLB_OK;
}

clb_status clb_warm_up(clb_ensemble *ensemble, clb_result *result, clb_error *err) {
  const clb_control *control = ensemble->control;
  const bool funnels = ensemble->target->hints.funnels;
  const size_t chains = control->chains, asked = control->warmup;
  /* A window pools about 200 draws, however many chains give them. */
  const size_t split_length = asked > 0 ? asked * 5 / 16 : 200 / (chains < 4 ? chains : 4);
  const size_t nuts_length = asked > 0 ? asked : NUTS_ITERATIONS;
  const size_t capacity = split_length + nuts_length / 2 + 1;
  warmup state = {.ensemble = ensemble,
                  .acceptance = funnels ? 0.95 : 0.8,
                  .totals = CLB_TAKE(&ensemble->arena, warmup_counts, chains),
                  .averagings = CLB_TAKE(&ensemble->arena, dual_averaging, chains)};
  if (control->acceptance > 0) state.acceptance = control->acceptance;
  CLB_TRY(clb_window_start(&state.window, ensemble, capacity, err));
  if (ensemble->target->hyper.count > 0) {
    ensemble->adaptation.sweeps = 2;
    ensemble->adaptation.walk_scale = 1;
  }
  CLB_TRY((ensemble->target->inits.by_chain ? start_at_inits : scatter_chains)(ensemble, err));

  if (result->algorithm != CLB_NUTS) {
    const char *trouble = NULL;
    CLB_TRY(tune_split(&state, split_length, &trouble, err));
    const bool switching = trouble != NULL && control->algorithm == CLB_AUTOMATIC;
    result->algorithm = switching ? CLB_NUTS : CLB_SPLIT_HMC;
    if (switching) result->switch_reason = trouble;
  }
  /* NUTS that was not asked for has a hard target, so it goes carefully. */
  if (control->algorithm == CLB_AUTOMATIC && control->acceptance == 0) {
    state.acceptance = funnels ? 0.98 : 0.95;
  }
  if (result->algorithm == CLB_NUTS) CLB_TRY(tune_nuts(&state, nuts_length, err));
  result->warmup += state.iterations;
  return CLB_OK;
}
