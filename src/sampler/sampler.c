/* The phases of a run. */
#include "sampler/sampler.h"

#include "core/monitor.h"
#include "sampler/state.h"

/* The chains wait for each other this often, which is when their state can be saved. */
enum { SEGMENT = 50 };
/* Saving takes at most about this share of the time. */
static const double saving_share = 0.05;

typedef struct {
  clb_ensemble ensemble;
  clb_recorder recorder;
  clb_result *result;
  bool tuned;
  double phase_start, next_save;
} job;

static void charge(job *run, clb_phase phase) {
  const double now = clb_now();
  run->result->passes[phase] += (double)run->ensemble.passes;
  run->result->seconds[phase] += now - run->phase_start;
  run->ensemble.passes = 0;
  run->phase_start = now;
}

static clb_status set_up(job *run, clb_error *err) {
  clb_ensemble *ensemble = &run->ensemble;
  clb_result *result = run->result;
  if (ensemble->control->resume.sizes[CLB_STREAMS] > 0) {
    CLB_TRY(clb_state_load(ensemble, &run->recorder, &run->tuned, err));
    result->algorithm = ensemble->tuning.algorithm;
    if (run->tuned) return CLB_OK;
    if (!ensemble->control->may_retune) {
      return clb_fail(err, CLB_BAD_INPUT,
                      "The earlier draws belong to other data or another model: their log density "
                      "has changed. Restore the inputs, or start the fit afresh.");
    }
  }
  result->algorithm = ensemble->control->algorithm;
  if (ensemble->target->root == NULL) {
    bool found = false;
    CLB_TRY(clb_find_mode(ensemble, &found, err));
    if (!found && result->algorithm == CLB_AUTOMATIC) {
      result->algorithm = CLB_NUTS;
      result->switch_reason = "no mode was found";
    }
  }
  return ensemble->target->coupled ? clb_find_ridges(ensemble, err) : CLB_OK;
}

static clb_status tune(clb_ensemble *ensemble, clb_result *result, clb_error *err) {
  if (ensemble->target->costly_gradient && result->algorithm == CLB_AUTOMATIC) {
    bool works = false;
    CLB_TRY(clb_tune_independence(ensemble, result, &works, err));
    if (works) {
      result->algorithm = CLB_INDEPENDENCE;
      return CLB_OK;
    }
  }
  return clb_warm_up(ensemble, result, err);
}

static clb_status save_if_due(job *run, clb_error *err) {
  const double start = clb_now();
  if (!run->ensemble.control->checkpoints || start < run->next_save) return CLB_OK;
  charge(run, CLB_SAMPLING);
  CLB_TRY(clb_state_save(&run->ensemble, &run->recorder, err));
  run->next_save = start + (clb_now() - start) / saving_share;
  return CLB_OK;
}

static clb_status fill_draws(job *run, clb_error *err) {
  const size_t draws = run->ensemble.control->draws;
  for (size_t *done = &run->result->done; *done < draws;) {
    CLB_TRY(save_if_due(run, err));
    const size_t length = draws - *done < SEGMENT ? draws - *done : SEGMENT;
    const clb_run segment = {length, clb_record_draw, &run->recorder, "Sampling", *done, draws,
                             true};
    CLB_TRY(clb_ensemble_run(&run->ensemble, &segment, err));
    *done += length;
  }
  clb_recorder_pool(&run->recorder);
  return CLB_OK;
}

/* Warm-up is too short to meet a rare steep region. If the draws met one, they count as warm-up and
 * are taken again with shorter steps, and with random walks among the Metropolis moves. */
static clb_status draw(job *run, clb_error *err) {
  const clb_control *control = run->ensemble.control;
  clb_tuning *tuning = &run->ensemble.tuning;
  clb_result *result = run->result;
  for (size_t *attempt = &run->recorder.attempt;; ++*attempt) {
    CLB_TRY(fill_draws(run, err));
    result->rough &=
        tuning->algorithm == CLB_SPLIT_HMC && control->warmup == 0 && *attempt < CLB_MOST_ATTEMPTS;
    if (control->attempts > 0 ? *attempt >= control->attempts : !result->rough) return CLB_OK;
    tuning->steps *= 2;
    tuning->sweeps *= 2;
    if (tuning->stride == 0) tuning->stride = 1;
    result->warmup += control->draws;
    result->done = 0;
  }
}

static clb_status run_phases(job *run, clb_error *err) {
  clb_ensemble *ensemble = &run->ensemble;
  CLB_TRY(clb_recorder_start(&run->recorder, ensemble, run->result, err));
  CLB_TRY(set_up(run, err));
  charge(run, CLB_SETUP);
  if (!run->tuned) CLB_TRY(tune(ensemble, run->result, err));
  if (ensemble->control->only_chain > 0)
    clb_ensemble_keep_one(ensemble, ensemble->control->only_chain - 1);
  charge(run, CLB_WARMUP);
  CLB_TRY(draw(run, err));
  charge(run, CLB_SAMPLING);
  return clb_state_save(ensemble, &run->recorder, err);
}

clb_status clb_sample(const clb_target *target, const clb_control *control, clb_result *result,
                      clb_error *err) {
  result->second_mode = target->second_mode;
  job run = {.result = result, .phase_start = clb_now()};
  clb_status status = clb_ensemble_start(&run.ensemble, target, control, err);
  if (status == CLB_OK) status = run_phases(&run, err);
  clb_arena_release(&run.ensemble.arena);
  return status;
}
