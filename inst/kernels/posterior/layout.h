/* How the reductions lay out their inputs and results, compiled as both C and OpenCL C. A series is
 * one row's values of one component over all draws. */
#ifndef CLB_KERNELS_POSTERIOR_LAYOUT_H
#define CLB_KERNELS_POSTERIOR_LAYOUT_H

typedef struct {
  double share;      /* how often the row counts in a sum over rows */
  double efficiency; /* r_eff */
  double tail;       /* how many importance ratios are smoothed */
} clb_series_row;

enum { CLB_SUMMARY_MEAN, CLB_SUMMARY_SD, CLB_SUMMARY_QUANTILES };

enum {
  CLB_LOO_ELPD,
  CLB_LOO_MCSE,
  CLB_LOO_P,
  CLB_LOO_SHAPE,
  CLB_LOO_EFFECTIVE,
  CLB_LOO_EXPECTED /* only with a second component */
};

/* Scratch arrays that smoothing one tail takes on a device. */
enum { CLB_TAIL_ARRAYS = 5 };

/* Sums over rows are kept in slots, each of these arrays over the draws. */
enum { CLB_SLOTS = 64 };
enum { CLB_SLOT_ROWS, CLB_SLOT_MEAN, CLB_SLOT_SQUARES, CLB_SLOT_VARIANCE, CLB_SLOT_ARRAYS };

#endif
