/* For tests: makes OpenCL calls fail, by replacing the table of functions. */
#ifndef CLB_TESTING_FAULTS_H
#define CLB_TESTING_FAULTS_H

#include <stdbool.h>

/* After `successes` more calls, the next fails with `code`; if `lasting`, so do all after it, as on
 * a lost device. Negative disarms. Returns the count that was left from the previous call, which
 * is negative if that failure happened. The loader must be open. */
long clb_fail_opencl_after(long successes, int code, bool lasting);

/* Objects made less objects released, since the first clb_fail_opencl_after(). */
long clb_live_opencl_objects(void);

#endif
