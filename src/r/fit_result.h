/* What every fitting entry point shares: the sampler's settings, prior tables, and the result. */
#ifndef CLB_R_FIT_RESULT_H
#define CLB_R_FIT_RESULT_H

#include "model/prior.h"
#include "r/bridge.h"
#include "sampler/sampler.h"

size_t position_of(const char *name, const char *const *names, size_t count);
clb_control control_from_r(SEXP control, size_t threads);

/* A table of `length` priors, in memory that lasts until the .Call ends. */
const clb_prior *priors_from_r(SEXP table, size_t length);

/* Allocates the result list, which the caller protects, and points `result` into it. Call it
 * before acquiring anything. */
SEXP fit_result_create(const clb_control *control, clb_variables variables, clb_result *result);

/* Notes in that list that the draws miss a mode with mass. It allocates nothing. */
void fit_result_miss_modes(SEXP list);

/* Adds the run's description to that list, once everything is released. */
void fit_result_finish(SEXP list, const clb_result *result);

#endif
