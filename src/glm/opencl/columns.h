/* A regression's columns on a device: docs/internals/glm-opencl.md. The dense ones are centred and
 * cut into panels. The sparse ones are held by rows for the linear predictor, and by columns, cut
 * into short segments, for the gradient. */
#ifndef CLB_GLM_OPENCL_COLUMNS_H
#define CLB_GLM_OPENCL_COLUMNS_H

#include "base/sizes.h"
#include "glm/data.h"
#include "kernels/glm/launch.h"
#include "opencl/runtime.h"

/* Consecutive rows that share one buffer. */
typedef struct {
  size_t first_row, rows;
  clb_buffer *x;
} clb_dense_part;

/* Enough for 2^31 entries in a column with segments of 2. */
enum { CLB_MAX_SEGMENT_LEVELS = 32 };

/* Segment s sums items [start[s], start[s + 1]) of the level before, or entries at the first. */
typedef struct {
  size_t count;
  clb_buffer *start;
} clb_segments;

/* It starts as {0}, and its owner releases it whatever the status. Both arrays of sparse values are
 * NULL when every entry is 1. */
typedef struct {
  size_t part_count;
  clb_dense_part *parts;
  size_t per_row;        /* the entries in each row, if `row_start` is NULL */
  clb_buffer *row_start; /* NULL when all rows are equally long */
  clb_buffer *row_column, *row_value;
  clb_buffer *column_row, *column_value;
  size_t level_count; /* the last level has one segment for each column */
  clb_segments levels[CLB_MAX_SEGMENT_LEVELS];
} clb_device_columns;

/* `pack` is the kernel glm_pack, needed only for `device_dense`. */
CLB_MUST_USE clb_status clb_dense_place(const clb_glm_data *data, clb_placement placement,
                                        size_t part_rows, clb_kernel *pack, size_t group_size,
                                        clb_device_columns *out, clb_error *err);
CLB_MUST_USE clb_status clb_sparse_place(const clb_glm_data *data, clb_placement placement,
                                         size_t segment_length, clb_device_columns *out,
                                         clb_error *err);
/* Leaves it as {0}. */
void clb_columns_release(clb_device_columns *columns);

/* capacity.c: how much a device has room for. */

/* The bytes that the columns of `rows` rows take on a device, with `entries` sparse entries. */
double clb_design_bytes(const clb_glm_data *data, size_t rows, size_t entries, bool single);

/* The most rows, of the `count` from `first`, over which a pass for `batch` vectors fits in what is
 * free of the device's budget. Below `count` it is a multiple of about a 256th of all the rows, so
 * that a small change in what the device holds seldom changes it. */
size_t clb_row_capacity(const clb_glm_data *data, size_t first, size_t count, size_t batch,
                        clb_placement placement);

#endif
