/* A move of the parameters that stay on a device, compiled as both C and OpenCL C. */
#ifndef CLB_KERNELS_TARGET_MOVE_H
#define CLB_KERNELS_TARGET_MOVE_H

/* A trial point is the current one, a trajectory's first step from it, or its next step. */
enum { CLB_MOVE_STAY, CLB_MOVE_START, CLB_MOVE_STEP };

typedef struct {
  double step_size, cosine, sine;
  double seed; /* of a start's momentum: a whole number below 2^53 */
  unsigned int kind;
  unsigned int accepted; /* the last trial point first becomes the current one */
} clb_move;

#endif
