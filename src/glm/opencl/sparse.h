/* A regression's sparse columns on a device: by rows for the linear predictor, and by columns, cut
 * into short segments, for the gradient. See docs/internals/glm-opencl.md. */
#ifndef CLB_GLM_OPENCL_SPARSE_H
#define CLB_GLM_OPENCL_SPARSE_H

#include "glm/data.h"
#include "opencl/runtime.h"

/* Enough for 2^31 entries in a column with segments of 2. */
enum { CLB_MAX_SEGMENT_LEVELS = 32 };

/* Segment s sums items [start[s], start[s + 1]) of the level before, or entries at the first. */
typedef struct {
  size_t count;
  clb_buffer *start;
} clb_segments;

/* Both arrays of values are NULL when every entry is 1. */
typedef struct {
  size_t per_row;        /* the entries in each row, if `row_start` is NULL */
  clb_buffer *row_start; /* NULL when all rows are equally long */
  clb_buffer *row_column, *row_value;
  clb_buffer *column_row, *column_value;
  size_t level_count; /* the last level has one segment for each column */
  clb_segments levels[CLB_MAX_SEGMENT_LEVELS];
} clb_device_sparse;

/* Whatever the status, the caller releases `out`, which starts as {0}. */
CLB_MUST_USE clb_status clb_sparse_place(const clb_glm_data *data, clb_placement placement,
                                         size_t segment_length, clb_device_sparse *out,
                                         clb_error *err);
void clb_sparse_release(clb_device_sparse *sparse);

#endif
