/* Where a piece of work runs. */
#ifndef CLB_CORE_PLACEMENT_H
#define CLB_CORE_PLACEMENT_H

#include <stddef.h>

typedef struct clb_device clb_device; /* an open OpenCL device: opencl/runtime.h */
typedef struct clb_buffer clb_buffer; /* memory on one */

typedef struct {
  clb_device *device; /* NULL for the CPU back end */
  size_t threads;     /* host threads, at least 1; a device's host-side work uses them too */
} clb_placement;

#endif
