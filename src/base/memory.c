#include "base/memory.h"

#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, bytes) ((void)0)
#endif

enum { ALIGNMENT = 64 };

/* Stands just before each block. */
typedef struct {
  void *start;
  void *previous_in_arena;
  size_t bytes;
} header;

static atomic_size_t live_bytes;
static atomic_long until_failure = -1;

static header *header_of(void *block) { return (header *)block - 1; }

void *clb_allocate(size_t count, size_t size) {
  const size_t overhead = sizeof(header) + ALIGNMENT;
  if (atomic_load(&until_failure) >= 0 && atomic_fetch_sub(&until_failure, 1) == 0) return NULL;
  if (size != 0 && count > (PTRDIFF_MAX - overhead) / size) return NULL;
  const size_t bytes = count * size + overhead;
  char *start = calloc(bytes, 1);
  if (start == NULL) return NULL;
  char *block = start + overhead - ((uintptr_t)start + overhead) % ALIGNMENT;
  *header_of(block) = (header){.start = start, .bytes = bytes};
  /* The padding would hide a small overrun from AddressSanitizer. */
  ASAN_POISON_MEMORY_REGION(block + count * size, overhead - (size_t)(block - start));
  atomic_fetch_add(&live_bytes, bytes);
  return block;
}

void clb_free(void *block) {
  if (block == NULL) return;
  atomic_fetch_sub(&live_bytes, header_of(block)->bytes);
  free(header_of(block)->start);
}

void *clb_arena_take(clb_arena *arena, size_t count, size_t size) {
  void *block = arena->failed ? NULL : clb_allocate(count, size);
  if (block == NULL) {
    arena->failed = 1;
    return NULL;
  }
  header_of(block)->previous_in_arena = arena->last;
  arena->last = block;
  return block;
}

void clb_arena_release(clb_arena *arena) {
  while (arena->last != NULL) {
    void *block = arena->last;
    arena->last = header_of(block)->previous_in_arena;
    clb_free(block);
  }
  arena->failed = 0;
}

size_t clb_live_bytes(void) { return atomic_load(&live_bytes); }

long clb_fail_allocation_after(long successes) {
  return atomic_exchange(&until_failure, successes);
}
