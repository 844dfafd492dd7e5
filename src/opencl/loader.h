/* Opens the OpenCL loader at run time, and keeps its drivers from harming the process. */
#ifndef CLB_OPENCL_LOADER_H
#define CLB_OPENCL_LOADER_H

#include <stdbool.h>

#include "base/status.h"
#include "opencl/api.h"

/* Every OpenCL call goes through this table, which clb_loader_open() fills. */
extern clb_cl_functions clb_cl;

/* An empty `library` means the system's usual loader. Does nothing once it has succeeded. */
CLB_MUST_USE clb_status clb_loader_open(const char *library, clb_error *err);
/* The name under which the loader was opened, or "". */
const char *clb_loader_name(void);
bool clb_library_exists(const char *library);

/* True in a fork of a process that had opened the loader, where any OpenCL call may hang. */
bool clb_driver_inherited(void);
CLB_MUST_USE clb_status clb_refuse_inherited_driver(clb_error *err);

/* Drivers replace R's signal handlers when they start and when they compile. Pairs do not nest. */
void clb_signals_save(void);
void clb_signals_restore(void);
/* Gives the drivers back their handler of SIGFPE, with which PoCL survives a kernel's division by
 * zero. It hides the host's too, so it waits until a user's kernel needs it. */
void clb_signals_allow_division(void);

/* Keeps this package's code in memory for good, because finalizers may outlive its namespace. */
void clb_pin_own_code(void);

/* CLB_OK for CL_SUCCESS. Otherwise words the failure: `step` ends "OpenCL failed to". */
CLB_MUST_USE clb_status clb_cl_check(cl_int code, const char *step, clb_error *err);
/* The same for a step of a build, where any failure but a shortage is the compiler's refusal. */
CLB_MUST_USE clb_status clb_cl_check_build(cl_int code, const char *step, clb_error *err);

#endif
