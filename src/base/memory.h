/* All host memory below src/r comes from here, so that leaks are counted and tests can make any
 * allocation fail. Blocks are zeroed and aligned to 64 bytes. */
#ifndef CLB_BASE_MEMORY_H
#define CLB_BASE_MEMORY_H

#include <stddef.h>

#include "base/status.h"

/* NULL on failure or overflow. A count of zero gives a valid block. Thread-safe. */
void *clb_allocate(size_t count, size_t size);
void clb_free(void *block);

/* The failure to return when clb_allocate() gave NULL. `purpose` ends "not enough memory for". */
#define clb_no_memory(err, purpose) \
  clb_fail(err, CLB_NO_HOST_MEMORY, \
           "There is not enough memory for %s. Free some, or make the job smaller.", purpose)

/* Owns many blocks that are freed together. Start it as {0}, take blocks, test `failed` once
 * before touching any, and release it on every path. One thread may use it at a time. */
typedef struct {
  void *last;
  int failed;
} clb_arena;

void *clb_arena_take(clb_arena *arena, size_t count, size_t size);
void clb_arena_release(clb_arena *arena);
#define CLB_TAKE(arena, type, count) ((type *)clb_arena_take(arena, count, sizeof(type)))

size_t clb_live_bytes(void);

/* For tests: the allocation after `successes` more of them fails; negative disarms. Returns the
 * count that was left from the previous call, which is negative if that failure happened. */
long clb_fail_allocation_after(long successes);

#endif
