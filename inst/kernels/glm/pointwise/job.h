/* What the host tells the code that works through rows and draws, compiled as both C and OpenCL C.
 * A series is one row's values of one component over all draws. docs/internals/glm-pointwise.md has
 * more. */
#ifndef CLB_KERNELS_GLM_POINTWISE_JOB_H
#define CLB_KERNELS_GLM_POINTWISE_JOB_H

typedef enum {
  CLB_LINEAR,           /* a component for each predictor */
  CLB_EXPECTED,         /* the mean of one trial, or a component for each class's chance */
  CLB_PREDICTED,        /* classes count from 1 */
  CLB_LOG_LIK,          /* times the weight */
  CLB_LOG_LIK_EXPECTED, /* two components */
  CLB_MEAN_VARIANCE     /* two components, over all of a row's trials */
} clb_quantity;

typedef struct {
  double y, extra, trials, weight, offset;
  double first_factor, second_factor; /* of the prepared values, for the row's precision */
  double share;                       /* how often the row counts in a sum over rows */
  double own_part;                    /* of the log likelihood: what depends on the response only */
  double efficiency;                  /* r_eff */
  double tail;                        /* how many importance ratios are smoothed */
} clb_point_row;

enum { CLB_SUMMARY_MEAN, CLB_SUMMARY_SD, CLB_SUMMARY_QUANTILES };

enum {
  CLB_LOO_ELPD,
  CLB_LOO_MCSE,
  CLB_LOO_P,
  CLB_LOO_SHAPE,
  CLB_LOO_EFFECTIVE,
  CLB_LOO_EXPECTED /* only with CLB_LOG_LIK_EXPECTED */
};

/* Scratch arrays that smoothing one tail takes on a device. */
enum { CLB_TAIL_ARRAYS = 5 };

/* Sums over rows are kept in slots, each of these arrays over the draws. */
enum { CLB_SLOTS = 64 };
enum { CLB_SLOT_ROWS, CLB_SLOT_MEAN, CLB_SLOT_SQUARES, CLB_SLOT_VARIANCE, CLB_SLOT_ARRAYS };

#endif
