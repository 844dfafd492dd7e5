/* What the kernels of the resident effects get from the host, compiled as both C and OpenCL C. */
#ifndef CLB_KERNELS_GLM_GROUP_LEVEL_LAUNCH_H
#define CLB_KERNELS_GLM_GROUP_LEVEL_LAUNCH_H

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
