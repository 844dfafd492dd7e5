#include "base/bulk_copy.h"

#include <stdint.h>
#include <string.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif
#ifdef __linux__
#include <sys/mman.h>
#endif

#include "base/threads.h"

/* The bytes from `address` to the next multiple of `unit`. */
static size_t distance_to_boundary(const void *address, size_t unit) {
  return (unit - (uintptr_t)address % unit) % unit;
}

#ifdef __SSE2__

/* The processor fetches ahead within each page, so several runs keep more reads in flight. */
enum { LINE = 64, RUNS = 4, AHEAD = 1024 };

static void stream_lines(char *to, const char *from, size_t run) {
  for (size_t line = 0; line < run; line += LINE) {
    for (size_t at = line; at < RUNS * run; at += run) {
      if (line + AHEAD < run) __builtin_prefetch(from + at + AHEAD, 0, 2);
      for (size_t i = at; i < at + LINE; i += sizeof(__m128i)) {
        _mm_stream_si128((void *)(to + i), _mm_loadu_si128((const void *)(from + i)));
      }
    }
  }
  _mm_sfence();
}

void clb_copy_past_cache(void *to, const void *from, size_t bytes) {
  const size_t to_line = distance_to_boundary(to, LINE), head = to_line < bytes ? to_line : bytes;
  const size_t run = (bytes - head) / RUNS / LINE * LINE, tail = head + RUNS * run;
  memcpy(to, from, head);
  stream_lines((char *)to + head, (const char *)from + head, run);
  memcpy((char *)to + tail, (const char *)from + tail, bytes - tail);
}

#else

void clb_copy_past_cache(void *to, const void *from, size_t bytes) { memcpy(to, from, bytes); }

#endif

void clb_ask_for_huge_pages(void *block, size_t bytes) {
  const size_t page = CLB_HUGE_PAGE, head = distance_to_boundary(block, page);
  if (bytes < head + page) return;
#ifdef MADV_HUGEPAGE
  (void)madvise((char *)block + head, (bytes - head) / page * page, MADV_HUGEPAGE);
#endif
}

enum { COPY_BLOCK = 2 << 20 };

typedef struct {
  char *to;
  const char *from;
  size_t bytes;
} copying;

static void copy_block(void *context, size_t block, size_t worker) {
  (void)worker;
  const copying *job = context;
  const size_t first = block * COPY_BLOCK, left = job->bytes - first;
  memcpy(job->to + first, job->from + first, left < COPY_BLOCK ? left : COPY_BLOCK);
}

void clb_copy_in_parallel(void *to, const void *from, size_t bytes, size_t threads) {
  clb_ask_for_huge_pages(to, bytes);
  clb_parallel_for(threads, (bytes + COPY_BLOCK - 1) / COPY_BLOCK, copy_block,
                   &(copying){to, from, bytes});
}

enum { SMALL_PAGE = 4096, LEAST_SHARE = 256 << 10 };

typedef struct {
  char *block;
  size_t bytes, share;
} pages;

static void touch_share(void *context, size_t index, size_t worker) {
  (void)worker;
  const pages *job = context;
  const size_t end = (index + 1) * job->share;
  for (size_t at = index * job->share; at < end && at < job->bytes; at += SMALL_PAGE) {
    job->block[at] = 0;
  }
}

void clb_touch_pages(void *block, size_t bytes, size_t threads) {
  if (bytes < SMALL_PAGE) return;
  /* One long run each, or all threads would wait for the same huge page. */
  const size_t most = 1 + bytes / LEAST_SHARE,
               shares = threads > 0 && threads < most ? threads : most;
  pages job = {block, bytes, (bytes + shares - 1) / shares};
  clb_parallel_for(shares, shares, touch_share, &job);
}

void *clb_take_large(clb_arena *arena, size_t count, size_t size) {
  void *block = clb_arena_take(arena, count, size);
  if (block != NULL) clb_ask_for_huge_pages(block, count * size);
  return block;
}
