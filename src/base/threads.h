/* A pool of worker threads. It is not OpenMP, whose GNU runtime hangs in a forked child, which
 * Apple's compiler lacks, and whose barriers stall when other programs hold the cores. */
#ifndef CLB_BASE_THREADS_H
#define CLB_BASE_THREADS_H

#include <stddef.h>

#include "base/status.h"

enum { CLB_MAX_THREADS = 256 };

/* `worker` is below the `threads` that was asked for, and no two running tasks share it. */
typedef void (*clb_task)(void *context, size_t index, size_t worker);

/* Runs task(context, i, worker) for each i below `count` on at most `threads` threads, the
 * caller among them, and returns when all are done. Which worker gets which index varies, so
 * repeatable sums are kept per index. Tasks must not poll or touch R. A call from inside a task
 * runs on that thread alone. */
void clb_parallel_for(size_t threads, size_t count, clb_task task, void *context);

/* clb_parallel_for() in rounds of at most `most` tasks, between which the user can interrupt. */
CLB_MUST_USE clb_status clb_run_rounds(size_t threads, size_t count, size_t most, clb_task task,
                                       void *context, clb_error *err);

/* The same for tasks of about a millisecond at most. */
static inline clb_status clb_run_tasks(size_t threads, size_t count, clb_task task, void *context,
                                       clb_error *err) {
  return clb_run_rounds(threads, count, 256 * threads, task, context, err);
}

/* Joins the workers; the next clb_parallel_for() starts new ones. */
void clb_threads_stop(void);

#endif
