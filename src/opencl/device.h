/* What the files behind runtime.h share, and what src/r needs to manage devices. */
#ifndef CLB_OPENCL_DEVICE_H
#define CLB_OPENCL_DEVICE_H

#include "opencl/discovery.h"
#include "opencl/loader.h"
#include "opencl/runtime.h"

enum { CLB_STAGES = 3, CLB_KEPT_VERDICTS = 512 };

struct clb_buffer {
  clb_device *device;
  cl_mem memory; /* NULL for 0 bytes */
  size_t bytes, references;
  clb_buffer *next; /* in the pool or in the data cache */
  bool cached;
  clb_content_key key;
};

/* Host memory that the device reaches directly. */
typedef struct {
  cl_mem memory;
  char *host;
  size_t bytes;
  cl_event last_use; /* or NULL */
} clb_pinned;

/* Sums since the device was first opened. */
typedef struct {
  uint64_t uploaded_bytes, downloaded_bytes, launches, builds, rejections, cache_hits;
  double setup_seconds, transfer_seconds;
} clb_counters;

typedef struct clb_program clb_program;

/* The outcome of a trial: trial.h. */
typedef struct {
  clb_content_key key;
  bool agrees;
} clb_verdict;

struct clb_device {
  clb_found_device found;
  cl_context context; /* NULL while closed */
  cl_command_queue queue;
  bool lost;
  bool on_trial;     /* so the data are not worth caching */
  size_t dependants; /* buffers and programs that exist */
  clb_counters counters;

  /* Both lists start with the most recently used. Live bytes include cached, but not pooled. */
  clb_buffer *pool, *cache;
  uint64_t budget, live_bytes, pooled_bytes, live_after_collection, live_after_full_collection;
  size_t largest_bytes; /* of any buffer since the last trim */

  clb_pinned ring, stages[CLB_STAGES];
  size_t ring_used; /* since the queue was last empty */

  clb_program *programs; /* the most recently used first */

  clb_verdict verdicts[CLB_KEPT_VERDICTS]; /* the latest in place of the oldest */
  size_t verdict_count;
};

/* device.c */

/* The device if it is open, or NULL. */
clb_device *clb_device_find(size_t platform, size_t index);
/* Fails in a forked process, and once the device is lost. */
CLB_MUST_USE clb_status clb_device_check(const clb_device *device, clb_error *err);
/* 0 restores the default. */
void clb_device_set_budget(clb_device *device, uint64_t bytes);
/* Frees what open devices keep for reuse: cached data, pooled buffers, pinned memory and, if
 * `programs`, those too. */
void clb_devices_trim(bool programs);
/* Also closes each device that no buffer or kernel depends on. */
void clb_devices_close(void);

/* queue.c */

/* Waits for an event, polling for interrupts. */
CLB_MUST_USE clb_status clb_queue_await(clb_device *device, cl_event event, clb_error *err);
/* The same for an event that follows every use of the ring; it then releases the event. */
CLB_MUST_USE clb_status clb_queue_drain(clb_device *device, cl_event last, clb_error *err);
/* clb_cl_check() for a call on the queue; finds out whether the device survived a failure. */
CLB_MUST_USE clb_status clb_queue_check(clb_device *device, cl_int code, const char *step,
                                        clb_error *err);

/* buffer.c */

/* Runs R's collector, on young objects only unless `full`. */
typedef clb_status (*clb_collector)(bool full, clb_error *err);
void clb_set_collector(clb_collector collector);
/* The bytes that only the data cache holds. */
uint64_t clb_cache_idle_bytes(const clb_device *device);
void clb_buffers_trim(clb_device *device);

/* transfer.c */

void clb_staging_release(clb_device *device);

/* compile.c */

/* Where the installed package keeps inst/kernels. */
void clb_set_kernel_folder(const char *folder);

/* Where binaries are kept; "" keeps none. PoCL has a cache of its own, and asking it for a binary
 * compiles everything a second time, so it uses this one only if `always`. */
void clb_set_binary_folder(const char *folder, bool always);

/* On CLB_OK the caller owns `*out`. No fault of the disk cache is an error. */
CLB_MUST_USE clb_status clb_compile(clb_device *device, const clb_program_source *source,
                                    cl_program *out, clb_error *err);

/* program.c */

void clb_programs_trim(clb_device *device);

#endif
