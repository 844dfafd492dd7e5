/* What the kernels of the resident effects get from the host, compiled as both C and OpenCL C. */
#ifndef CLB_KERNELS_GLM_GROUP_LEVEL_LAUNCH_H
#define CLB_KERNELS_GLM_GROUP_LEVEL_LAUNCH_H

/* A trial point is the current one, a trajectory's first step from it, or its next step. */
enum { CLB_MOVE_STAY, CLB_MOVE_START, CLB_MOVE_STEP };

typedef struct {
  double step_size, cosine, sine;
  double seed; /* of a start's momentum: a whole number below 2^53 */
  unsigned int kind;
  unsigned int accepted; /* the last trial point first becomes the current one */
} clb_move;

typedef struct {
  unsigned int index;      /* among a chain's resident coefficients in a pass */
  unsigned int size;       /* the coefficients of its group term; 0 for a wide design's slope */
  unsigned int position;   /* among those */
  unsigned int covariance; /* where a chain's table has the inverse Cholesky factor, and then the
                              precision */
  unsigned int lower;      /* where its column starts among the factor's values */
} clb_effect_place;

/* A term of a sum in a sparse factorisation or solve: values[left] x[right] / values[pivot]. */
typedef struct {
  unsigned int left, right, pivot;
} clb_sparse_term;

#endif
