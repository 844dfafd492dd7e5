/* What the kernels' hosts need of OpenCL: devices, buffers, programs and launches. Each device has
 * one in-order queue. Everything here is for the main thread only. */
#ifndef CLB_OPENCL_RUNTIME_H
#define CLB_OPENCL_RUNTIME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/overrides.h"
#include "base/placement.h"

/* Devices */

typedef struct {
  char name[256], vendor[256], platform_name[256], platform_version[256], version[256], driver[256];
  bool is_gpu, is_cpu, has_double, shares_host_memory;
  bool rounds_division;       /* it takes -cl-fp32-correctly-rounded-divide-sqrt */
  unsigned nvidia_capability; /* 10 * major + minor, so 90 on an H100; 0 for other vendors */
  size_t compute_units, max_group_size, local_bytes;
  uint64_t global_bytes, max_buffer_bytes;
  clb_overrides tuning; /* as they stood when R last named the device */
} clb_device_info;

/* Opens a device by its 0-based indexes, or finds it open. It lives until the package unloads. */
CLB_MUST_USE clb_status clb_device_open(size_t platform, size_t index, clb_device **out,
                                        clb_error *err);
const clb_device_info *clb_device_describe(const clb_device *device);
/* Starts what is queued, which a driver may otherwise hold back until a wait. */
CLB_MUST_USE clb_status clb_device_flush(clb_device *device, clb_error *err);
/* Waits for everything queued. */
CLB_MUST_USE clb_status clb_device_finish(clb_device *device, clb_error *err);

/* The most that buffers may still take once cached data is dropped. Dead R objects count as live.
 */
uint64_t clb_device_capacity(const clb_device *device);

/* Buffers are counted references. Releasing one that queued work uses is safe. */

/* The contents are undefined; 0 bytes is allowed. When the device's budget is short, cached data
 * is dropped and R's collector is run before it fails, so finalizers may run inside it. */
CLB_MUST_USE clb_status clb_buffer_create(clb_device *device, size_t bytes, clb_buffer **out,
                                          clb_error *err);
void clb_buffer_release(clb_buffer *buffer); /* NULL is allowed */
size_t clb_buffer_bytes(const clb_buffer *buffer);
clb_device *clb_buffer_device(const clb_buffer *buffer);

/* Offsets and sizes are in bytes, and transfers go through pinned memory. A write returns once
 * `source` may be reused, without waiting for the queue if it is small. A read waits. */
CLB_MUST_USE clb_status clb_buffer_write(clb_buffer *buffer, size_t offset, size_t bytes,
                                         const void *source, size_t threads, clb_error *err);
CLB_MUST_USE clb_status clb_buffer_read(clb_buffer *buffer, size_t offset, size_t bytes,
                                        void *destination, size_t threads, clb_error *err);
CLB_MUST_USE clb_status clb_buffer_copy(clb_buffer *to, size_t to_offset, clb_buffer *from,
                                        size_t from_offset, size_t bytes, clb_error *err);
CLB_MUST_USE clb_status clb_buffer_zero(clb_buffer *buffer, size_t offset, size_t bytes,
                                        clb_error *err);

/* Fills or reads `bytes` of pinned memory, which are those from `first` on in a transfer. */
typedef void (*clb_piece_task)(void *context, size_t first, size_t bytes, void *pinned);

/* Uploads bytes that are made on the way. Worker threads call `produce` for disjoint pieces, each
 * of which starts at a multiple of `grain`. */
CLB_MUST_USE clb_status clb_buffer_produce(clb_buffer *buffer, size_t offset, size_t bytes,
                                           size_t grain, clb_piece_task produce, void *context,
                                           size_t threads, clb_error *err);

/* The reverse. Each piece that worker threads `consume` starts at a multiple of 128. */
typedef struct {
  clb_piece_task consume;
  void *context;
  void *fresh; /* new memory that it will fill, to be touched while the device works; or NULL */
  size_t fresh_bytes;
} clb_sink;

CLB_MUST_USE clb_status clb_buffer_consume(clb_buffer *buffer, size_t offset, size_t bytes,
                                           clb_sink sink, size_t threads, clb_error *err);

/* Write and read a kernel's `real`s, which the host sees as doubles in either precision. `first`
 * and `count` are in elements. */
CLB_MUST_USE clb_status clb_write_reals(clb_placement where, clb_buffer *buffer, size_t first,
                                        size_t count, const double *values, clb_error *err);
CLB_MUST_USE clb_status clb_read_reals(clb_placement where, clb_buffer *buffer, size_t first,
                                       size_t count, double *values, clb_error *err);

/* The data cache: read-only buffers by a hash of their content, within the device's budget. */

typedef struct {
  uint64_t words[2];
} clb_content_key;

/* A new reference that the caller releases, or NULL. */
clb_buffer *clb_cache_find(clb_device *device, clb_content_key key);
/* The cache takes its own reference, or declines silently. */
void clb_cache_store(clb_content_key key, clb_buffer *buffer);

/* Programs */

typedef struct {
  const char *const *files; /* NULL-terminated paths under inst/kernels, joined in order; or NULL */
  const char *text;         /* generated source that follows the files; or NULL */
  const char *options;      /* such as "-DTILE=16"; or NULL */
  bool unoptimised;
} clb_program_source;

/* The options that choose the type `real` of math/real.h, and floating constants to match. */
#define CLB_SINGLE_OPTIONS " -DCLB_SINGLE -cl-single-precision-constant "
static inline const char *clb_precision_options(bool single) {
  return single ? CLB_SINGLE_OPTIONS : "";
}

/* The same for a placement, with quotients rounded as the host's would be. */
const char *clb_real_options(clb_placement where);

/* The compute capability for which to write PTX, the assembly of NVIDIA's cards, or 0 for the
 * portable kernels. The environment variable CLBAYES_PTX replaces the card's. */
unsigned clb_ptx_capability(const clb_device_info *info);

/* After a program with PTX failed to build: the capability is 0 from now on. */
void clb_forgo_ptx(void);

typedef struct clb_kernel clb_kernel;

/* Builds the program, or finds it in the memory or disk cache. On CLB_OK the caller holds a
 * reference, which keeps the kernel valid when the cache is cleared. */
CLB_MUST_USE clb_status clb_kernel_get(clb_device *device, const clb_program_source *source,
                                       const char *name, clb_kernel **out, clb_error *err);
clb_kernel *clb_kernel_retain(clb_kernel *kernel); /* NULL is allowed */
void clb_kernel_release(clb_kernel *kernel);       /* here too */
/* A number that no other kernel has, nor this one once its program is loaded again. */
uint64_t clb_kernel_serial(const clb_kernel *kernel);
/* The largest work-group that this built kernel allows; it can be below the device's. */
size_t clb_kernel_max_group(const clb_kernel *kernel);

/* Its reqd_work_group_size along `axis`, which is below 3; or 0 if it has none. */
size_t clb_kernel_required_group(const clb_kernel *kernel, size_t axis);

/* Builds the program and gives its kernels' names, separated by semicolons. */
CLB_MUST_USE clb_status clb_program_kernel_names(clb_device *device,
                                                 const clb_program_source *source, char *names,
                                                 size_t size, clb_error *err);

typedef struct {
  char name[256], type[256]; /* the type as in "double*" or "ulong" */
  enum { CLB_SPACE_PRIVATE, CLB_SPACE_GLOBAL, CLB_SPACE_CONSTANT, CLB_SPACE_LOCAL } space;
  bool is_const; /* what a pointer points to */
} clb_kernel_parameter;

size_t clb_kernel_parameter_count(const clb_kernel *kernel);
/* Needs "-cl-kernel-arg-info" among the program's options. */
CLB_MUST_USE clb_status clb_kernel_describe_parameter(const clb_kernel *kernel, size_t index,
                                                      clb_kernel_parameter *out, clb_error *err);

/* Launches */

typedef struct {
  enum { CLB_ARG_BUFFER, CLB_ARG_VALUE, CLB_ARG_LOCAL } kind;
  clb_buffer *buffer; /* may be NULL, which the kernel sees as a null pointer */
  const void *value;
  size_t bytes;
} clb_arg;

#define CLB_BUFFER(b) ((clb_arg){.kind = CLB_ARG_BUFFER, .buffer = (b)})
#define CLB_VALUE(type, v) \
  ((clb_arg){.kind = CLB_ARG_VALUE, .value = &(type){(type)(v)}, .bytes = sizeof(type)})
#define CLB_REAL(single, v) ((single) ? CLB_VALUE(float, v) : CLB_VALUE(double, v))
#define CLB_LOCAL(size) ((clb_arg){.kind = CLB_ARG_LOCAL, .bytes = (size)})

/* Work-groups, and work-items in each, along two axes. */
typedef struct {
  size_t groups[2], items[2];
} clb_grid;

static inline clb_grid clb_line(size_t groups, size_t items) {
  return (clb_grid){{groups, 1}, {items, 1}};
}

/* The most multiply-adds for one launch, which a display's watchdog would end after 2 s. */
size_t clb_launch_products(const clb_device_info *info);

/* Queues the kernel. A grid with no groups does nothing. */
CLB_MUST_USE clb_status clb_launch(clb_kernel *kernel, clb_grid grid, const clb_arg *args,
                                   size_t count, clb_error *err);

#define CLB_LAUNCH(kernel, grid, err, ...)                 \
  clb_launch(kernel, grid, (const clb_arg[]){__VA_ARGS__}, \
             sizeof((const clb_arg[]){__VA_ARGS__}) / sizeof(clb_arg), err)

#endif
