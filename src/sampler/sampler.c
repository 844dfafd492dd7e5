/* The phases of a run. */
#include "sampler/sampler.h"

#include "base/monitor.h"
#include "sampler/modes.h"

/* The chains wait for each other this often, which is when their state can be saved. */
enum { SEGMENT = 50 };
/* Saving takes at most about this share of the time. */
static const double saving_share = 0.05;

typedef struct {
  const clb_control *control;
  clb_modes modes;
  const char *switch_reasons[CLB_MOST_MODES];
  clb_recorder recorder;
  clb_result *result;
  bool tuned;
  double phase_start, next_save;
} sampling_run;

static void charge(sampling_run *run, clb_phase phase) {
  const double now = clb_now();
  for (size_t m = 0; m < run->modes.partition.count; m++) {
    run->result->passes[phase] += (double)run->modes.ensembles[m].passes;
    run->modes.ensembles[m].passes = 0;
  }
  run->result->seconds[phase] += now - run->phase_start;
  run->phase_start = now;
}

static clb_status set_up(sampling_run *run, clb_error *err) {
  if (run->control->resume.sizes[CLB_STREAMS] > 0) {
    CLB_TRY(clb_state_load(&run->modes, &run->recorder, &run->tuned, err));
    if (run->tuned) return CLB_OK;
    if (!run->control->may_retune) {
      return clb_fail(err, CLB_BAD_INPUT,
                      "The earlier draws belong to other data or another model: their log density "
                      "has changed. Restore the inputs, or start the fit afresh.");
    }
  }
  for (size_t m = 0; m < run->modes.partition.count; m++) {
    clb_ensemble *ensemble = &run->modes.ensembles[m];
    bool found = true;
    if (ensemble->target->laplace.mode == NULL) CLB_TRY(clb_find_laplace(ensemble, &found, err));
    if (!found && run->control->algorithm == CLB_AUTOMATIC) {
      run->switch_reasons[m] = "no mode was found";
    }
    if (ensemble->target->laplace.coupled) CLB_TRY(clb_find_lanczos_directions(ensemble, err));
  }
  return clb_modes_divide(&run->modes, err);
}

static clb_status tune(clb_ensemble *ensemble, clb_result *result, clb_error *err) {
  if (ensemble->target->hints.costly_gradient && result->algorithm == CLB_AUTOMATIC) {
    bool works = false;
    CLB_TRY(clb_tune_independence(ensemble, result, &works, err));
    if (works) return CLB_OK;
  }
  return clb_warm_up(ensemble, result, err);
}

static clb_status tune_modes(sampling_run *run, clb_error *err) {
  clb_modes *modes = &run->modes;
  for (size_t m = 0; m < modes->partition.count; m++) {
    if (!modes->partition.live[m]) continue;
    clb_result own = {
        .algorithm = run->switch_reasons[m] == NULL ? run->control->algorithm : CLB_NUTS,
        .switch_reason = run->switch_reasons[m]};
    CLB_TRY(tune(&modes->ensembles[m], &own, err));
    run->switch_reasons[m] = own.switch_reason;
    run->result->warmup += own.warmup;
  }
  CLB_TRY(clb_modes_weigh(modes, run->result, err));
  run->result->switch_reason = run->switch_reasons[clb_modes_heaviest(modes) - modes->ensembles];
  return CLB_OK;
}

/* Makes one chain the first, and stops the others. */
static void keep_one_chain(clb_modes *modes, size_t chain) {
  for (size_t m = 0; m < modes->partition.count; m++) {
    clb_ensemble *ensemble = &modes->ensembles[m];
    ensemble->chains[0] = ensemble->chains[chain];
    ensemble->chains[0].index = 0;
    ensemble->running = 1;
  }
  modes->mode_of[0] = modes->mode_of[chain];
}

static clb_status save_if_due(sampling_run *run, clb_error *err) {
  const double start = clb_now();
  if (!run->control->checkpoints || start < run->next_save) return CLB_OK;
  charge(run, CLB_SAMPLING);
  CLB_TRY(clb_state_save(&run->modes, &run->recorder, err));
  run->next_save = start + (clb_now() - start) / saving_share;
  return CLB_OK;
}

static clb_status fill_draws(sampling_run *run, clb_error *err) {
  const size_t draws = run->control->draws;
  for (size_t *done = &run->result->done; *done < draws;) {
    CLB_TRY(save_if_due(run, err));
    const size_t length = draws - *done < SEGMENT ? draws - *done : SEGMENT;
    const clb_run segment = {"Sampling",
                             *done,
                             draws,
                             length,
                             .listen = clb_record_iteration,
                             .write = clb_record_draws,
                             .context = &run->recorder};
    CLB_TRY(clb_modes_run(&run->modes, &segment, err));
    *done += length;
  }
  clb_recorder_pool(&run->recorder);
  return CLB_OK;
}

/* Warm-up is too short to meet a rare steep region. If the draws met one, they count as warm-up and
 * are taken again with shorter steps, and with random walks among the Metropolis moves. */
static clb_status draw(sampling_run *run, clb_error *err) {
  const clb_control *control = run->control;
  clb_result *result = run->result;
  for (size_t *attempt = &run->recorder.attempt;; ++*attempt) {
    CLB_TRY(fill_draws(run, err));
    result->needs_rerun &=
        result->algorithm == CLB_SPLIT_HMC && control->warmup == 0 && *attempt < CLB_MOST_ATTEMPTS;
    if (control->attempts > 0 ? *attempt >= control->attempts : !result->needs_rerun) return CLB_OK;
    for (size_t m = 0; m < run->modes.partition.count; m++) {
      clb_adaptation *adaptation = &run->modes.ensembles[m].adaptation;
      if (adaptation->algorithm != CLB_SPLIT_HMC) continue;
      adaptation->steps *= 2;
      adaptation->sweeps *= 2;
      if (adaptation->walk_scale == 0) adaptation->walk_scale = 1;
    }
    result->warmup += control->draws;
    result->done = 0;
  }
}

/* With no parameter to move, the draws differ only by the random numbers of write_array(). */
static clb_status draw_fixed(sampling_run *run, clb_error *err) {
  clb_ensemble *ensemble = run->modes.ensembles;
  run->result->algorithm = ensemble->adaptation.algorithm = CLB_INDEPENDENCE;
  CLB_TRY(clb_ensemble_log_density(ensemble, 1, NULL, err));
  clb_chain still = {.statistics = {[CLB_LOG_DENSITY] = ensemble->lp[0], [CLB_ACCEPT] = 1}};
  for (size_t i = 0; i < run->control->draws; i++) {
    for (still.index = 0; still.index < clb_kept_chains(run->control); still.index++) {
      clb_record_iteration(&run->recorder, &still, i);
    }
    CLB_TRY(clb_record_draws(&run->recorder, ensemble, err));
    CLB_TRY(clb_poll(err));
  }
  return CLB_OK;
}

static clb_status run_phases(sampling_run *run, clb_error *err) {
  clb_modes *modes = &run->modes;
  CLB_TRY(clb_recorder_start(&run->recorder, modes->ensembles, run->result, err));
  if (modes->ensembles->target->dimension == 0) return draw_fixed(run, err);
  CLB_TRY(set_up(run, err));
  charge(run, CLB_SETUP);
  if (!run->tuned) CLB_TRY(tune_modes(run, err));
  run->result->algorithm = clb_modes_heaviest(modes)->adaptation.algorithm;
  run->result->trapped = modes->trapped;
  if (run->control->only_chain > 0) keep_one_chain(modes, run->control->only_chain - 1);
  charge(run, CLB_WARMUP);
  CLB_TRY(draw(run, err));
  charge(run, CLB_SAMPLING);
  return clb_state_save(modes, &run->recorder, err);
}

clb_status clb_sample(const clb_target *target, const clb_control *control, clb_result *result,
                      clb_error *err) {
  sampling_run run = {.control = control, .result = result, .phase_start = clb_now()};
  clb_status status = clb_modes_start(&run.modes, target, control, err);
  if (status == CLB_OK) status = run_phases(&run, err);
  clb_modes_release(&run.modes);
  return status;
}
