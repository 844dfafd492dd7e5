/* Between R's doubles and the floats of a device in single precision. NA stays NA. */
#ifndef CLB_BASE_FLOATS_H
#define CLB_BASE_FLOATS_H

#include <stddef.h>

void clb_narrow(float *to, const double *from, size_t count);
void clb_widen(double *to, const float *from, size_t count);

/* The least and the greatest magnitude among finite values other than 0: Inf and 0 if none. */
typedef struct {
  double least, greatest;
} clb_magnitudes;

clb_magnitudes clb_find_magnitudes(const double *values, size_t count, size_t threads);

#endif
