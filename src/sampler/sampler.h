/* Exact MCMC on any target. docs/internals/sampler.md describes the method. */
#ifndef CLB_SAMPLER_SAMPLER_H
#define CLB_SAMPLER_SAMPLER_H

#include <stdint.h>

#include "target/target.h"

typedef enum { CLB_AUTOMATIC, CLB_SPLIT_HMC, CLB_NUTS, CLB_INDEPENDENCE } clb_algorithm;

enum { CLB_TUNING, CLB_STREAMS, CLB_POSITIONS, CLB_RECORDS, CLB_STATE_PARTS };

/* What a run needs to go on. Streams and positions stand chain after chain. */
typedef struct {
  const double *values[CLB_STATE_PARTS];
  size_t sizes[CLB_STATE_PARTS];
} clb_state;

enum { CLB_MOST_ATTEMPTS = 4 };

typedef struct {
  size_t chains, draws;
  size_t thinned_draws; /* at most `draws` */
  size_t earlier_draws; /* of each chain, in the fit that this run adds to */
  size_t warmup;        /* 0: as long as it takes */
  size_t max_depth, threads;
  uint64_t seed;
  clb_algorithm algorithm;
  double acceptance; /* what step sizes aim at; 0 for the default */

  clb_state resume;  /* empty for a new run */
  bool may_retune;   /* if that state's positions do not fit the target, warm up again */
  bool checkpoints;  /* save the state along the way, and not only at the end */
  size_t only_chain; /* if positive, all chains warm up and only this one, from 1, draws */
  size_t attempts;   /* if positive, the draws are taken exactly this many times */
  void *owner;       /* for the caller's use */
} clb_control;

static inline size_t clb_kept_chains(const clb_control *control) {
  return control->only_chain > 0 ? 1 : control->chains;
}

typedef enum {
  CLB_LOG_DENSITY,
  CLB_ACCEPT,
  CLB_ENERGY,
  CLB_ENERGY_ERROR,
  CLB_STEP_SIZE,
  CLB_STEPS,
  CLB_DEPTH,
  CLB_DIVERGENT,
  CLB_STATISTIC_COUNT
} clb_statistic;

typedef enum { CLB_UPLOAD, CLB_SETUP, CLB_WARMUP, CLB_SAMPLING, CLB_PHASE_COUNT } clb_phase;

/* The caller owns the arrays, and starts the rest at zero. */
typedef struct clb_result clb_result;
struct clb_result {
  double *draws;                           /* draws x chains x unthinned variables */
  double *thinned;                         /* thinned_draws x chains x thinned variables */
  double *thinned_mean, *thinned_sd;       /* over all draws */
  double *statistics[CLB_STATISTIC_COUNT]; /* draws x chains */

  clb_algorithm algorithm;
  const char *switch_reason; /* static text, or NULL */
  size_t warmup, longest_stall;
  size_t done;      /* draws of each chain so far */
  bool trapped;     /* jumps fail for a mode with mass */
  bool needs_rerun; /* the draws call for another attempt */
  /* The sampler adds to these, so a model can enter its own set-up first. */
  double passes[CLB_PHASE_COUNT], seconds[CLB_PHASE_COUNT];

  /* Gets the state, which lasts only for the call, at each checkpoint and at the end. */
  clb_status (*save)(const clb_control *control, const clb_result *result, const clb_state *state,
                     clb_error *err);
  void *owner;
};

CLB_MUST_USE clb_status clb_sample(const clb_target *target, const clb_control *control,
                                   clb_result *result, clb_error *err);

#endif
