/* The moments of a design's columns when each row counts as often as its weight. */
#ifndef CLB_GLM_WEIGHTED_MOMENTS_H
#define CLB_GLM_WEIGHTED_MOMENTS_H

#include "glm/data.h"

/* Writes a value for each dense and then each sparse column. Some weight must be positive. A column
 * that is constant where the weights are positive has a standard deviation of exactly 0. */
void clb_weighted_moments(const clb_glm_data *data, size_t threads, double *mean, double *sd);

#endif
