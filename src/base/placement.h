/* Where a piece of work runs. */
#ifndef CLB_BASE_PLACEMENT_H
#define CLB_BASE_PLACEMENT_H

#include <stdbool.h>
#include <stddef.h>

typedef struct clb_device clb_device; /* an open OpenCL device: opencl/runtime.h */
typedef struct clb_buffer clb_buffer; /* memory on one */

/* A number of rows, and where they go. */
typedef struct {
  clb_device *device;
  size_t threads, rows;
  bool single;
} clb_shard;

typedef struct {
  clb_device *device; /* NULL for the CPU back end */
  size_t threads;     /* host threads, at least 1; a device's host-side work uses them too */
  bool single;        /* the device computes in single precision; never set for the CPU */

  /* NULL, or the parameter vector about which a regression's pass in single precision works. Such
   * a pass keeps far more digits nearby, and has no method but the gradient. */
  const double *reference;

  /* If there are any, a regression's pass takes its rows in this order. Other work ignores them. */
  size_t shard_count;
  const clb_shard *shards;

  size_t blas_piece; /* if over 64, the most multiply-adds in a call of BLAS or LAPACK */
  bool unoptimised;  /* programs are built so, after the usual build gave wrong results */
} clb_placement;

/* Whether any of the work is in single precision. */
static inline bool clb_has_single(clb_placement placement) {
  for (size_t k = 0; k < placement.shard_count; k++) placement.single |= placement.shards[k].single;
  return placement.single;
}

/* The size of a kernel's `real`: inst/kernels/math/real.h. */
static inline size_t clb_real_bytes(bool single) { return single ? sizeof(float) : sizeof(double); }

#endif
