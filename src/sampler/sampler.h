/* Exact MCMC on any target. docs/sampler.md describes the method. */
#ifndef CLB_SAMPLER_SAMPLER_H
#define CLB_SAMPLER_SAMPLER_H

#include <stdint.h>

#include "core/target.h"

typedef enum { CLB_AUTOMATIC, CLB_SPLIT_HMC, CLB_NUTS, CLB_INDEPENDENCE } clb_algorithm;

typedef struct {
  size_t chains, draws;
  size_t effect_draws; /* at most `draws` */
  size_t warmup;       /* 0: as long as it takes */
  size_t max_depth, threads;
  uint64_t seed;
  clb_algorithm algorithm;
  double acceptance; /* what step sizes aim at; 0 for the default */
} clb_control;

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
typedef struct {
  double *draws;                           /* draws x chains x outputs */
  double *effects;                         /* effect_draws x chains x effects */
  double *effect_mean, *effect_sd;         /* over all draws */
  double *statistics[CLB_STATISTIC_COUNT]; /* draws x chains */

  clb_algorithm algorithm;
  const char *switch_reason; /* static text, or NULL */
  size_t warmup, longest_stall;
  /* The sampler adds to these, so a model can enter its own set-up first. */
  double passes[CLB_PHASE_COUNT], seconds[CLB_PHASE_COUNT];
} clb_result;

CLB_MUST_USE clb_status clb_sample(const clb_target *target, const clb_control *control,
                                   clb_result *result, clb_error *err);

#endif
