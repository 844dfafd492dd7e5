/* Whether the kernels of device matrices may hold inline PTX, the assembly of NVIDIA's cards. */
#ifndef CLB_OPENCL_PTX_H
#define CLB_OPENCL_PTX_H

#include "opencl/runtime.h"

/* The compute capability to write for, or 0 for the portable kernels. The environment variable
 * CLBAYES_PTX replaces the card's. */
unsigned clb_ptx_capability(const clb_device_info *info);

/* After a program with PTX failed to build: the capability is 0 from now on. */
void clb_forgo_ptx(void);

#endif
