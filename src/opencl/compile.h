/* Turns kernel source into a built program, through a cache of binaries on disk. */
#ifndef CLB_OPENCL_COMPILE_H
#define CLB_OPENCL_COMPILE_H

#include "opencl/device.h"

/* Where the installed package keeps inst/kernels. */
void clb_set_kernel_folder(const char *folder);

/* Where binaries are kept; "" keeps none. PoCL has a cache of its own, and asking it for a binary
 * compiles everything a second time, so it uses this one only if `always`. */
void clb_set_binary_folder(const char *folder, bool always);

/* On CLB_OK the caller owns `*out`. No fault of the disk cache is an error. */
CLB_MUST_USE clb_status clb_compile(clb_device *device, const clb_program_source *source,
                                    cl_program *out, clb_error *err);

#endif
