/* Moves bytes through pinned memory, which a GPU reaches several times faster than R's. Small
 * transfers take a piece of a ring. Large ones go through stages in turn, so that threads fill or
 * empty one while the device works on another. */
#include <string.h>

#include "base/bulk_copy.h"
#include "base/monitor.h"
#include "base/sizes.h"
#include "base/threads.h"
#include "opencl/device.h"

enum { RING_BYTES = 2 << 20, SMALL_BYTES = 512 << 10, PIECE_BYTES = 128 << 10, LINE_BYTES = 128 };

/* Pinning is slow, so the stages are no larger than full speed needs. */
enum { STAGE_BYTES = 8 << 20 };

static size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

static void forget_use(clb_pinned *pinned) {
  if (pinned->last_use != NULL) (void)clb_cl.clReleaseEvent(pinned->last_use);
  pinned->last_use = NULL;
}

/* The unmapping is queued behind any transfer that still uses the memory. */
static void unpin(clb_device *device, clb_pinned *pinned) {
  if (pinned->memory != NULL && !clb_driver_inherited()) {
    forget_use(pinned);
    (void)clb_cl.clEnqueueUnmapMemObject(device->queue, pinned->memory, pinned->host, 0, NULL,
                                         NULL);
    (void)clb_cl.clReleaseMemObject(pinned->memory);
  }
  *pinned = (clb_pinned){0};
}

void clb_staging_release(clb_device *device) {
  unpin(device, &device->ring);
  for (size_t i = 0; i < CLB_STAGES; i++) unpin(device, &device->stages[i]);
}

static clb_status pin(clb_device *device, clb_pinned *pinned, size_t bytes, clb_error *err) {
  if (pinned->bytes >= bytes) return CLB_OK;
  CLB_TRY(clb_device_finish(device, err)); /* mapping would wait too, but deaf to Ctrl-C */
  unpin(device, pinned);
  cl_int code = CL_SUCCESS;
  cl_mem memory = clb_cl.clCreateBuffer(device->context, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR,
                                        bytes, NULL, &code);
  CLB_TRY(clb_cl_check(code, "allocate pinned memory", err));
  char *host = clb_cl.clEnqueueMapBuffer(device->queue, memory, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE,
                                         0, bytes, 0, NULL, NULL, &code);
  if (code != CL_SUCCESS) (void)clb_cl.clReleaseMemObject(memory);
  CLB_TRY(clb_queue_check(device, code, "map pinned memory", err));
  *pinned = (clb_pinned){.memory = memory, .host = host, .bytes = bytes};
  return CLB_OK;
}

static clb_status take_from_ring(clb_device *device, size_t bytes, char **out, clb_error *err) {
  CLB_TRY(pin(device, &device->ring, RING_BYTES, err));
  if (device->ring_used + bytes > RING_BYTES) CLB_TRY(clb_device_finish(device, err));
  *out = device->ring.host + device->ring_used;
  device->ring_used += round_up(bytes, LINE_BYTES);
  return CLB_OK;
}

static clb_status check_range(const clb_buffer *buffer, size_t offset, size_t bytes,
                              clb_error *err) {
  CLB_TRY(clb_device_check(buffer->device, err));
  if (offset <= buffer->bytes && bytes <= buffer->bytes - offset) return CLB_OK;
  return clb_fail(err, CLB_BAD_INPUT, "%.0f bytes from byte %.0f do not fit a buffer of %.0f.",
                  (double)bytes, (double)offset, (double)buffer->bytes);
}

/* One stage's worth of a transfer, which threads share by pieces. */
typedef struct {
  clb_piece_task task;
  void *context;
  size_t first, bytes, piece;
  char *pinned;
} share;

static void run_piece(void *context, size_t index, size_t worker) {
  (void)worker;
  const share *job = context;
  const size_t start = index * job->piece;
  job->task(job->context, job->first + start, clb_least(job->piece, job->bytes - start),
            job->pinned + start);
}

static void run_pieces(share job, size_t threads) {
  clb_parallel_for(threads, clb_pieces(job.bytes, job.piece), run_piece, &job);
}

static void copy_bytes(void *source, size_t first, size_t bytes, void *out) {
  memcpy(out, (const char *)source + first, bytes);
}

static void stream_bytes(void *source, size_t first, size_t bytes, void *out) {
  clb_copy_past_cache(out, (const char *)source + first, bytes);
}

static clb_status await_stage(clb_device *device, clb_pinned *stage, clb_error *err) {
  if (stage->last_use == NULL) return CLB_OK;
  CLB_TRY(clb_queue_await(device, stage->last_use, err));
  forget_use(stage);
  return CLB_OK;
}

/* Readies the stages for `bytes` in turns of `turn_bytes`. */
static clb_status prepare_stages(clb_device *device, size_t turn_bytes, size_t bytes,
                                 clb_error *err) {
  const size_t stage_bytes = turn_bytes > STAGE_BYTES ? turn_bytes : STAGE_BYTES;
  for (size_t i = 0; i < CLB_STAGES && i * turn_bytes < bytes; i++) {
    CLB_TRY(pin(device, &device->stages[i], stage_bytes, err));
    CLB_TRY(await_stage(device, &device->stages[i], err));
  }
  return CLB_OK;
}

static clb_status send_small(clb_buffer *buffer, size_t offset, share job, size_t threads,
                             clb_error *err) {
  clb_device *device = buffer->device;
  CLB_TRY(take_from_ring(device, job.bytes, &job.pinned, err));
  run_pieces(job, threads);
  const cl_int code = clb_cl.clEnqueueWriteBuffer(device->queue, buffer->memory, CL_FALSE, offset,
                                                  job.bytes, job.pinned, 0, NULL, NULL);
  return clb_queue_check(device, code, "upload data", err);
}

static clb_status send_stages(clb_buffer *buffer, size_t offset, share job, size_t turn_bytes,
                              size_t threads, clb_error *err) {
  clb_device *device = buffer->device;
  const size_t bytes = job.bytes;
  for (size_t turn = 0; job.first < bytes; turn++, job.first += turn_bytes) {
    clb_pinned *stage = &device->stages[turn % CLB_STAGES];
    CLB_TRY(await_stage(device, stage, err));
    job.bytes = clb_least(turn_bytes, bytes - job.first);
    job.pinned = stage->host;
    run_pieces(job, threads);
    cl_int code =
        clb_cl.clEnqueueWriteBuffer(device->queue, buffer->memory, CL_FALSE, offset + job.first,
                                    job.bytes, stage->host, 0, NULL, &stage->last_use);
    if (code == CL_SUCCESS) code = clb_cl.clFlush(device->queue);
    CLB_TRY(clb_queue_check(device, code, "upload data", err));
    CLB_TRY(clb_poll(err));
  }
  return CLB_OK;
}

static clb_status send_large(clb_buffer *buffer, size_t offset, share job, size_t threads,
                             clb_error *err) {
  clb_device *device = buffer->device;
  const size_t turn_bytes =
      job.piece > STAGE_BYTES ? job.piece : STAGE_BYTES / job.piece * job.piece;
  CLB_TRY(prepare_stages(device, turn_bytes, job.bytes, err));
  /* One that fills the stages would wait for earlier work, whose time is not the transfer's. */
  if (job.bytes > CLB_STAGES * turn_bytes) CLB_TRY(clb_device_finish(device, err));
  const double start = clb_now();
  const clb_status status = send_stages(buffer, offset, job, turn_bytes, threads, err);
  device->counters.transfer_seconds += clb_now() - start;
  return status;
}

clb_status clb_buffer_produce(clb_buffer *buffer, size_t offset, size_t bytes, size_t grain,
                              clb_piece_task produce, void *context, size_t threads,
                              clb_error *err) {
  CLB_TRY(check_range(buffer, offset, bytes, err));
  if (bytes == 0) return CLB_OK;
  const size_t piece = round_up(PIECE_BYTES, grain == 0 ? 1 : clb_least(grain, bytes));
  const share job = {.task = produce, .context = context, .bytes = bytes, .piece = piece};
  CLB_TRY((bytes <= SMALL_BYTES ? send_small : send_large)(buffer, offset, job, threads, err));
  buffer->device->counters.uploaded_bytes += bytes;
  return CLB_OK;
}

clb_status clb_buffer_write(clb_buffer *buffer, size_t offset, size_t bytes, const void *source,
                            size_t threads, clb_error *err) {
  const clb_piece_task copy = bytes > SMALL_BYTES ? stream_bytes : copy_bytes;
  return clb_buffer_produce(buffer, offset, bytes, 1, copy, (void *)source, threads, err);
}

typedef struct {
  clb_buffer *buffer;
  size_t offset, bytes, threads;
  clb_sink sink;
} download;

/* The part from `first` on is now in `pinned`. */
static void consume_part(const download *job, size_t first, void *pinned) {
  const size_t bytes = clb_least(STAGE_BYTES, job->bytes - first);
  run_pieces((share){job->sink.consume, job->sink.context, first, bytes, PIECE_BYTES, pinned},
             job->threads);
}

static clb_status request(const download *job, size_t first, char *into, cl_event *done,
                          clb_error *err) {
  clb_device *device = job->buffer->device;
  cl_int code =
      clb_cl.clEnqueueReadBuffer(device->queue, job->buffer->memory, CL_FALSE, job->offset + first,
                                 clb_least(STAGE_BYTES, job->bytes - first), into, 0, NULL, done);
  if (code == CL_SUCCESS) code = clb_cl.clFlush(device->queue);
  return clb_queue_check(device, code, "download data", err);
}

/* The first touch of new pages can take longer than the device's work, so they go side by side. */
static void touch_destination(const download *job) {
  const size_t bytes = job->sink.fresh_bytes;
  if (bytes / job->threads >= CLB_HUGE_PAGE) clb_ask_for_huge_pages(job->sink.fresh, bytes);
  clb_touch_pages(job->sink.fresh, clb_least(bytes, STAGE_BYTES), job->threads);
}

static clb_status fetch_small(const download *job, clb_error *err) {
  clb_device *device = job->buffer->device;
  char *pinned = NULL;
  CLB_TRY(take_from_ring(device, job->bytes, &pinned, err));
  cl_event done = NULL;
  const clb_status status = request(job, 0, pinned, &done, err);
  if (status != CLB_OK && done != NULL) (void)clb_cl.clReleaseEvent(done);
  CLB_TRY(status);
  touch_destination(job);
  CLB_TRY(clb_queue_drain(device, done, err));
  consume_part(job, 0, pinned);
  return CLB_OK;
}

static clb_status request_turn(const download *job, size_t turn, clb_error *err) {
  if (turn * STAGE_BYTES >= job->bytes) return CLB_OK;
  clb_pinned *stage = &job->buffer->device->stages[turn % CLB_STAGES];
  return request(job, turn * STAGE_BYTES, stage->host, &stage->last_use, err);
}

/* Requests a turn for each stage, and waits for the work that was queued before them. */
static clb_status start_stages(const download *job, clb_error *err) {
  clb_device *device = job->buffer->device;
  CLB_TRY(prepare_stages(device, STAGE_BYTES, job->bytes, err));
  cl_event earlier = NULL;
  const cl_int code = clb_cl.clEnqueueMarkerWithWaitList(device->queue, 0, NULL, &earlier);
  CLB_TRY(clb_queue_check(device, code, "download data", err));
  for (size_t turn = 0; turn < CLB_STAGES; turn++) {
    const clb_status status = request_turn(job, turn, err);
    if (status != CLB_OK) (void)clb_cl.clReleaseEvent(earlier);
    CLB_TRY(status);
  }
  const double start = clb_now();
  touch_destination(job);
  device->counters.transfer_seconds += clb_now() - start;
  return clb_queue_drain(device, earlier, err);
}

static clb_status fetch_large(const download *job, clb_error *err) {
  clb_device *device = job->buffer->device;
  CLB_TRY(start_stages(job, err));
  const double start = clb_now();
  for (size_t turn = 0; turn * STAGE_BYTES < job->bytes; turn++) {
    clb_pinned *stage = &device->stages[turn % CLB_STAGES];
    CLB_TRY(await_stage(device, stage, err));
    consume_part(job, turn * STAGE_BYTES, stage->host);
    CLB_TRY(request_turn(job, turn + CLB_STAGES, err));
    CLB_TRY(clb_poll(err));
  }
  device->counters.transfer_seconds += clb_now() - start;
  return CLB_OK;
}

clb_status clb_buffer_consume(clb_buffer *buffer, size_t offset, size_t bytes, clb_sink sink,
                              size_t threads, clb_error *err) {
  CLB_TRY(check_range(buffer, offset, bytes, err));
  if (bytes == 0) return CLB_OK;
  const download job = {buffer, offset, bytes, threads > 1 ? threads : 1, sink};
  CLB_TRY((bytes <= SMALL_BYTES ? fetch_small : fetch_large)(&job, err));
  buffer->device->counters.downloaded_bytes += bytes;
  return CLB_OK;
}

static void keep_bytes(void *destination, size_t first, size_t bytes, void *in) {
  memcpy((char *)destination + first, in, bytes);
}

static void keep_past_cache(void *destination, size_t first, size_t bytes, void *in) {
  clb_copy_past_cache((char *)destination + first, in, bytes);
}

clb_status clb_buffer_read(clb_buffer *buffer, size_t offset, size_t bytes, void *destination,
                           size_t threads, clb_error *err) {
  const bool is_small = bytes <= SMALL_BYTES;
  const clb_sink sink = {is_small ? keep_bytes : keep_past_cache, destination, destination, bytes};
  return clb_buffer_consume(buffer, offset, bytes, sink, is_small ? 1 : threads, err);
}

clb_status clb_buffer_copy(clb_buffer *to, size_t to_offset, clb_buffer *from, size_t from_offset,
                           size_t bytes, clb_error *err) {
  CLB_TRY(check_range(to, to_offset, bytes, err));
  CLB_TRY(check_range(from, from_offset, bytes, err));
  if (bytes == 0) return CLB_OK;
  clb_device *device = to->device;
  const cl_int code = clb_cl.clEnqueueCopyBuffer(device->queue, from->memory, to->memory,
                                                 from_offset, to_offset, bytes, 0, NULL, NULL);
  return clb_queue_check(device, code, "copy on the device", err);
}

clb_status clb_buffer_zero(clb_buffer *buffer, size_t offset, size_t bytes, clb_error *err) {
  CLB_TRY(check_range(buffer, offset, bytes, err));
  if (bytes == 0) return CLB_OK;
  clb_device *device = buffer->device;
  const cl_uint zero = 0;
  const size_t width = (offset | bytes) % sizeof zero == 0 ? sizeof zero : 1;
  const cl_int code = clb_cl.clEnqueueFillBuffer(device->queue, buffer->memory, &zero, width,
                                                 offset, bytes, 0, NULL, NULL);
  return clb_queue_check(device, code, "clear device memory", err);
}
