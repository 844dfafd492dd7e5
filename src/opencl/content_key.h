/* Keys for the data cache: a 128-bit hash of every byte, made with threads. */
#ifndef CLB_OPENCL_CONTENT_KEY_H
#define CLB_OPENCL_CONTENT_KEY_H

#include "opencl/runtime.h"

typedef struct {
  const void *start;
  size_t bytes;
} clb_bytes;

/* Depends on the pieces' order, lengths and contents, and not on `threads`. */
CLB_MUST_USE clb_status clb_content_hash(const clb_bytes *pieces, size_t count, size_t threads,
                                         clb_content_key *out, clb_error *err);

/* The key of something that is made from the content of `key`, as `recipe` and `number` say. */
clb_content_key clb_content_derive(clb_content_key key, const char *recipe, uint64_t number);

/* A buffer that holds these bytes: the cache's, or a new one that is offered to the cache.
 * Whatever the status, the caller releases `*out`, which starts as NULL. */
CLB_MUST_USE clb_status clb_upload_cached(clb_placement placement, clb_bytes content,
                                          clb_buffer **out, clb_error *err);

/* Likewise for numbers, which become `real`s of the placement's precision. */
CLB_MUST_USE clb_status clb_upload_reals(clb_placement placement, const double *values,
                                         size_t count, clb_buffer **out, clb_error *err);

#endif
