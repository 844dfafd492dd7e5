#include "base/monitor.h"

#include <math.h>
#include <signal.h>
#include <time.h>

static const double seconds_between_reports = 0.1;
static clb_observer current_observer;
static double last_poll, last_progress;
static long until_interrupt = -1;
static bool is_hidden;

double clb_now(void) {
  struct timespec time;
  (void)clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

void clb_set_observer(clb_observer observer) { current_observer = observer; }

void clb_hide_progress(bool hidden) { is_hidden = hidden; }

clb_status clb_progress(const char *stage, size_t done, size_t total, clb_error *err) {
  if (is_hidden) stage = NULL;
  /* Separate clocks, so that frequent polls do not starve the progress bar. */
  double *last = stage == NULL ? &last_poll : &last_progress;
  if (until_interrupt >= 0 && until_interrupt-- == 0 && raise(SIGINT) == 0) *last = -INFINITY;
  const double now = clb_now();
  if (current_observer == NULL || now - *last < seconds_between_reports) return CLB_OK;
  *last = now;
  if (current_observer(stage, done, total)) return CLB_OK;
  return clb_fail(err, CLB_INTERRUPTED, "The work was interrupted.");
}

clb_status clb_poll(clb_error *err) { return clb_progress(NULL, 0, 0, err); }

long clb_interrupt_after(long polls) {
  const long left = until_interrupt;
  until_interrupt = polls;
  return left;
}
