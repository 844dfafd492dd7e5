/* How much of a regression's data a device has room for. */
#ifndef CLB_GLM_OPENCL_CAPACITY_H
#define CLB_GLM_OPENCL_CAPACITY_H

#include "glm/data.h"

/* The bytes that the columns of `rows` rows take on a device, with `entries` sparse entries. */
double clb_design_bytes(const clb_glm_data *data, size_t rows, size_t entries, bool single);

/* The most rows, of the `count` from `first`, over which a pass for `batch` vectors fits in what is
 * free of the device's budget. Below `count` it is a multiple of about a 256th of all the rows, so
 * that a small change in what the device holds seldom changes it. */
size_t clb_row_capacity(const clb_glm_data *data, size_t first, size_t count, size_t batch,
                        clb_placement placement);

#endif
