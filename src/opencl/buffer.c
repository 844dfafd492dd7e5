/* Device memory: the budget, a pool of freed buffers, and the data cache. */
#include <string.h>

#include "base/memory.h"
#include "opencl/device.h"

enum { POOL_BUFFERS = 128, CACHE_BUFFERS = 256, BUFFERS_PER_COLLECTION = 16, MEGABYTE = 1 << 20 };

static clb_collector collect;

void clb_set_collector(clb_collector collector) { collect = collector; }

/* How much dead R objects may hold before R's collector is asked to look for them.
 * A collection takes as long as a GPU needs to fill several large buffers, and what is in
 * use during one needs a far slower one later. So with large buffers they are made rare. */
static uint64_t slack(const clb_device *device) {
  const bool shared = device->found.info.shares_host_memory;
  const uint64_t usual = (uint64_t)MEGABYTE * (shared ? 256 : 2048);
  const uint64_t several = shared ? 0 : (uint64_t)BUFFERS_PER_COLLECTION * device->largest_bytes;
  const uint64_t most = several > usual ? several : usual;
  return device->budget / 6 < most ? device->budget / 6 : most;
}

static void destroy(clb_buffer *buffer) {
  if (buffer->memory != NULL && !clb_driver_inherited()) {
    (void)clb_cl.clReleaseMemObject(buffer->memory);
  }
  buffer->device->dependants--;
  clb_free(buffer);
}

/* Keeps the most recently freed buffers that fit in `bytes`. */
static void shrink_pool(clb_device *device, uint64_t bytes) {
  size_t kept = 0;
  device->pooled_bytes = 0;
  for (clb_buffer **link = &device->pool; *link != NULL;) {
    clb_buffer *buffer = *link;
    if (kept < POOL_BUFFERS && device->pooled_bytes + buffer->bytes <= bytes) {
      kept++;
      device->pooled_bytes += buffer->bytes;
      link = &buffer->next;
    } else {
      *link = buffer->next;
      destroy(buffer);
    }
  }
}

/* The queue is in order, so work that still uses the buffer ends before its next owner's starts. */
static clb_buffer *take_from_pool(clb_device *device, size_t bytes) {
  for (clb_buffer **link = &device->pool; *link != NULL; link = &(*link)->next) {
    clb_buffer *buffer = *link;
    if (buffer->bytes != bytes) continue;
    *link = buffer->next;
    device->pooled_bytes -= bytes;
    return buffer;
  }
  return NULL;
}

void clb_buffer_release(clb_buffer *buffer) {
  if (buffer == NULL || --buffer->references > 0) return;
  clb_device *device = buffer->device;
  device->live_bytes -= buffer->bytes;
  /* Reuse would hide uninitialised reads from Oclgrind. */
  if (device->lost || strcmp(device->found.info.platform_name, "Oclgrind") == 0) {
    destroy(buffer);
    return;
  }
  buffer->next = device->pool;
  device->pool = buffer;
  shrink_pool(device, 2 * slack(device));
}

size_t clb_buffer_bytes(const clb_buffer *buffer) { return buffer->bytes; }

clb_device *clb_buffer_device(const clb_buffer *buffer) { return buffer->device; }

static void evict(clb_buffer **link) {
  clb_buffer *buffer = *link;
  *link = buffer->next;
  buffer->cached = false;
  clb_buffer_release(buffer);
}

/* Drops the least recently used entry that nothing else holds; false if there is none. */
static bool evict_idle(clb_device *device) {
  clb_buffer **oldest = NULL;
  for (clb_buffer **link = &device->cache; *link != NULL; link = &(*link)->next) {
    if ((*link)->references == 1) oldest = link;
  }
  if (oldest != NULL) evict(oldest);
  return oldest != NULL;
}

static clb_buffer **find_entry(clb_device *device, clb_content_key key) {
  for (clb_buffer **link = &device->cache; *link != NULL; link = &(*link)->next) {
    if (memcmp(&(*link)->key, &key, sizeof key) == 0) return link;
  }
  return NULL;
}

clb_buffer *clb_cache_find(clb_device *device, clb_content_key key) {
  clb_buffer **link = find_entry(device, key);
  if (link == NULL) return NULL;
  clb_buffer *buffer = *link;
  *link = buffer->next;
  buffer->next = device->cache;
  device->cache = buffer;
  device->counters.cache_hits++;
  buffer->references++;
  return buffer;
}

uint64_t clb_cache_idle_bytes(const clb_device *device) {
  uint64_t bytes = 0;
  for (const clb_buffer *entry = device->cache; entry != NULL; entry = entry->next) {
    if (entry->references == 1) bytes += entry->bytes;
  }
  return bytes;
}

void clb_cache_store(clb_content_key key, clb_buffer *buffer) {
  clb_device *device = buffer->device;
  if (device->on_trial || buffer->cached || find_entry(device, key) != NULL) return;
  size_t entries = 0;
  for (const clb_buffer *entry = device->cache; entry != NULL; entry = entry->next) entries++;
  if (entries >= CACHE_BUFFERS && !evict_idle(device)) return;
  /* Old data should not fill a card that others share, nor the host's own memory. */
  const uint64_t most_idle = device->budget / (device->found.info.shares_host_memory ? 8 : 4);
  while (clb_cache_idle_bytes(device) > most_idle) (void)evict_idle(device);
  buffer->key = key;
  buffer->cached = true;
  buffer->next = device->cache;
  buffer->references++;
  device->cache = buffer;
}

void clb_buffers_trim(clb_device *device) {
  while (device->cache != NULL) evict(&device->cache);
  shrink_pool(device, 0);
  while (device->pool != NULL) destroy(take_from_pool(device, 0));
  device->largest_bytes = 0;
  device->live_after_collection = device->live_after_full_collection = device->live_bytes;
}

uint64_t clb_device_capacity(const clb_device *device) {
  const uint64_t held = device->live_bytes - clb_cache_idle_bytes(device);
  return held < device->budget ? device->budget - held : 0;
}

static clb_status run_collector(clb_device *device, bool full, clb_error *err) {
  if (collect != NULL) CLB_TRY(collect(full, err));
  device->live_after_collection = device->live_bytes;
  if (full) device->live_after_full_collection = device->live_bytes;
  return CLB_OK;
}

/* R cannot see device memory, so its collector is run here as that memory grows: the cheap pass
 * often, and the full one when what the cheap ones left has doubled. */
static clb_status collect_if_grown(clb_device *device, clb_error *err) {
  uint64_t *cheap = &device->live_after_collection, *full = &device->live_after_full_collection;
  if (*cheap > device->live_bytes) *cheap = device->live_bytes;
  if (*full > device->live_bytes) *full = device->live_bytes;
  const uint64_t allowed = slack(device);
  if (device->live_bytes <= *cheap + *cheap / 4 + allowed) return CLB_OK;
  CLB_TRY(run_collector(device, false, err));
  if (device->live_bytes <= 2 * (*full + allowed)) return CLB_OK;
  return run_collector(device, true, err);
}

static clb_status fit_budget(clb_device *device, size_t bytes, clb_error *err) {
  if (device->live_bytes + bytes <= device->budget) return CLB_OK;
  if (bytes <= device->budget) CLB_TRY(run_collector(device, true, err));
  if (bytes > clb_device_capacity(device)) {
    return clb_fail(err, CLB_NO_DEVICE_MEMORY,
                    "%s has no room for %.6g MB: %.6g MB of its budget of %.6g MB are free. Remove "
                    "device matrices that you no longer need, raise the option "
                    "`clbayes.memory_budget`, or use `device = cpu()`.",
                    device->found.info.name, (double)bytes / 1e6,
                    (double)clb_device_capacity(device) / 1e6, (double)device->budget / 1e6);
  }
  while (device->live_bytes + bytes > device->budget && evict_idle(device)) continue;
  return CLB_OK;
}

/* Drivers allocate at first use. Touching a large buffer brings a failure here, where it can be
 * mended. */
static cl_int allocate(clb_buffer *buffer) {
  clb_device *device = buffer->device;
  cl_int code = CL_SUCCESS;
  cl_mem memory =
      clb_cl.clCreateBuffer(device->context, CL_MEM_READ_WRITE, buffer->bytes, NULL, &code);
  if (code != CL_SUCCESS) return code;
  if (buffer->bytes >= MEGABYTE) {
    const cl_uint zero = 0;
    code = clb_cl.clEnqueueFillBuffer(device->queue, memory, &zero, sizeof zero, 0, sizeof zero, 0,
                                      NULL, NULL);
  }
  if (code == CL_SUCCESS) {
    buffer->memory = memory;
  } else {
    (void)clb_cl.clReleaseMemObject(memory);
  }
  return code;
}

/* A released buffer keeps its memory until the queued work that uses it has ended. */
static clb_status allocate_or_evict(clb_buffer *buffer, clb_error *err) {
  clb_device *device = buffer->device;
  const uint64_t needed = device->live_bytes + buffer->bytes;
  if (needed + device->pooled_bytes > device->budget) {
    shrink_pool(device, needed < device->budget ? device->budget - needed : 0);
    CLB_TRY(clb_device_finish(device, err));
  }
  cl_int code = allocate(buffer);
  if (code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_RESOURCES ||
      code == CL_OUT_OF_HOST_MEMORY) {
    CLB_TRY(run_collector(device, true, err));
    clb_buffers_trim(device);
    CLB_TRY(clb_device_finish(device, err));
    code = allocate(buffer);
  }
  /* Mesa's driver says this of a full device. One that is lost would not have finished above. */
  if (code == CL_OUT_OF_RESOURCES) code = CL_MEM_OBJECT_ALLOCATION_FAILURE;
  return clb_queue_check(device, code, "allocate device memory", err);
}

static clb_status new_buffer(clb_device *device, size_t bytes, clb_buffer **out, clb_error *err) {
  clb_buffer *buffer = clb_allocate(1, sizeof *buffer);
  if (buffer == NULL) return clb_no_memory(err, "a device buffer's record");
  *buffer = (clb_buffer){.device = device, .bytes = bytes};
  device->dependants++;
  const clb_status status = bytes == 0 ? CLB_OK : allocate_or_evict(buffer, err);
  if (status == CLB_OK) {
    *out = buffer;
  } else {
    destroy(buffer);
  }
  return status;
}

clb_status clb_buffer_create(clb_device *device, size_t bytes, clb_buffer **out, clb_error *err) {
  CLB_TRY(clb_device_check(device, err));
  const clb_device_info *info = &device->found.info;
  if (bytes > info->max_buffer_bytes) {
    return clb_fail(err, CLB_NO_DEVICE_MEMORY,
                    "A block of %.4g MB is needed, but the largest that %s allows is %.4g MB. "
                    "Split the data, or use `device = cpu()`.",
                    (double)bytes / 1e6, info->name, (double)info->max_buffer_bytes / 1e6);
  }
  if (bytes > device->largest_bytes) device->largest_bytes = bytes;
  CLB_TRY(collect_if_grown(device, err));
  CLB_TRY(fit_budget(device, bytes, err));
  clb_buffer *buffer = take_from_pool(device, bytes);
  if (buffer == NULL) CLB_TRY(new_buffer(device, bytes, &buffer, err));
  buffer->references = 1;
  device->live_bytes += bytes;
  *out = buffer;
  return CLB_OK;
}
