/* Lets long work be timed, shown and interrupted. For the main thread only. */
#ifndef CLB_BASE_MONITOR_H
#define CLB_BASE_MONITOR_H

#include <stdbool.h>
#include <stddef.h>

#include "base/status.h"

/* Seconds on a clock that never goes back. */
double clb_now(void);

/* CLB_INTERRUPTED if the work should stop. Cheap: call it at least twice a second. R's finalizers
 * may run inside it. */
CLB_MUST_USE clb_status clb_poll(clb_error *err);

/* clb_poll(), which also says that `done` of `total` steps of `stage` are finished. */
CLB_MUST_USE clb_status clb_progress(const char *stage, size_t done, size_t total, clb_error *err);

/* While hidden, clb_progress() only polls: for work inside a job that has its own steps. */
void clb_hide_progress(bool hidden);

/* The observer gets a NULL stage from clb_poll(), and returns false to stop the work. */
typedef bool (*clb_observer)(const char *stage, size_t done, size_t total);
void clb_set_observer(clb_observer observer);

/* For tests: the poll after `polls` more of them sends this process SIGINT; negative disarms.
 * Returns the count that was left from the previous call, which is negative if it was sent. */
long clb_interrupt_after(long polls);

#endif
