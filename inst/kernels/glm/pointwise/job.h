/* What the host tells the code that works through rows and draws, compiled as both C and OpenCL C.
 */
#ifndef CLB_KERNELS_GLM_POINTWISE_JOB_H
#define CLB_KERNELS_GLM_POINTWISE_JOB_H

typedef enum {
  CLB_LINEAR,           /* a component for each predictor */
  CLB_EXPECTED,         /* the mean of one trial, or each class's probability */
  CLB_PREDICTED,        /* classes count from 1 */
  CLB_LOG_LIK,          /* times the weight */
  CLB_LOG_LIK_EXPECTED, /* two components */
  CLB_MEAN_VARIANCE     /* two components, over all of a row's trials */
} clb_quantity;

typedef struct {
  double y, extra, trials, weight, offset;
  double dpar_factor; /* of the first dpar, for the row's precision */
  double own_part;    /* of the log likelihood: what depends on the response only */
} clb_point_row;

#endif
