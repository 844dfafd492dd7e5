/* Filling blocks of host memory that are far larger than the caches. */
#ifndef CLB_BASE_BULK_COPY_H
#define CLB_BASE_BULK_COPY_H

#include "base/memory.h"

/* memcpy() for one thread's piece of such a block. The C library sees only the piece, so it would
 * read each line of `to` into the cache before overwriting it. */
void clb_copy_past_cache(void *to, const void *from, size_t bytes);

enum { CLB_HUGE_PAGE = 2 << 20 };

/* Advice for memory that is about to be written in full: the first touch of small pages costs
 * several times the copy. Does nothing for small blocks, or where the system has no such advice. */
void clb_ask_for_huge_pages(void *block, size_t bytes);

/* clb_arena_take() with that advice. */
void *clb_take_large(clb_arena *arena, size_t count, size_t size);

/* memcpy() into new memory, with that advice. */
void clb_copy_in_parallel(void *to, const void *from, size_t bytes, size_t threads);

/* Takes the first touches now, on several threads, while something else is awaited. It overwrites
 * some of the block. */
void clb_touch_pages(void *block, size_t bytes, size_t threads);

#endif
