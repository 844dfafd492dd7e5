#include "opencl/content_key.h"

#include <string.h>

#include "base/monitor.h"
#include "base/threads.h"
#include "opencl/runtime.h"

enum { LANES = 4, BLOCK_BYTES = 1 << 18, BLOCKS_PER_POLL = 1024 };

/* The round and the primes are those of xxHash64 (Collet). A round is one-to-one in both the state
 * and the word, so changing one word always changes its lane. */
static const uint64_t primes[LANES] = {0x9E3779B185EBCA87U, 0xC2B2AE3D27D4EB4FU,
                                       0x165667B19E3779F9U, 0x85EBCA77C2B2AE63U};

static inline uint64_t absorb(uint64_t state, uint64_t word) {
  state += word * primes[1];
  return ((state << 31U) | (state >> 33U)) * primes[0];
}

static uint64_t avalanche(uint64_t state) {
  state = (state ^ (state >> 33U)) * primes[1];
  state = (state ^ (state >> 29U)) * primes[2];
  return state ^ (state >> 32U);
}

static clb_content_key fold(clb_content_key key, uint64_t word) {
  const uint64_t first = avalanche(absorb(key.words[0], word));
  return (clb_content_key){{first, avalanche(absorb(key.words[1], first) ^ word)}};
}

static inline void absorb_stripe(uint64_t *lanes, const unsigned char *stripe) {
  uint64_t words[LANES];
  memcpy(words, stripe, sizeof words);
  lanes[0] = absorb(lanes[0], words[0]);
  lanes[1] = absorb(lanes[1], words[1]);
  lanes[2] = absorb(lanes[2], words[2]);
  lanes[3] = absorb(lanes[3], words[3]);
}

static clb_content_key digest(clb_bytes block) {
  const unsigned char *bytes = block.start;
  uint64_t lanes[LANES] = {primes[0], primes[1], primes[2], primes[3]};
  size_t done = 0;
  for (; done + sizeof lanes <= block.bytes; done += sizeof lanes) {
    absorb_stripe(lanes, bytes + done);
  }
  if (done < block.bytes) {
    unsigned char rest[sizeof lanes] = {0};
    memcpy(rest, bytes + done, block.bytes - done);
    absorb_stripe(lanes, rest);
  }
  clb_content_key key = {{block.bytes, primes[3]}};
  for (size_t lane = 0; lane < LANES; lane++) key = fold(key, lanes[lane]);
  return key;
}

typedef struct {
  clb_bytes blocks[BLOCKS_PER_POLL];
  clb_content_key digests[BLOCKS_PER_POLL];
  size_t count, bytes;
} block_queue;

static void digest_block(void *context, size_t index, size_t worker) {
  (void)worker;
  block_queue *queue = context;
  queue->digests[index] = digest(queue->blocks[index]);
}

static clb_content_key drain(block_queue *queue, size_t threads, clb_content_key key) {
  clb_parallel_for(queue->bytes > BLOCK_BYTES ? threads : 1, queue->count, digest_block, queue);
  for (size_t i = 0; i < queue->count; i++) {
    key = fold(fold(key, queue->digests[i].words[0]), queue->digests[i].words[1]);
  }
  queue->count = queue->bytes = 0;
  return key;
}

clb_status clb_content_hash(const clb_bytes *pieces, size_t count, size_t threads,
                            clb_content_key *out, clb_error *err) {
  block_queue queue = {0};
  clb_content_key key = {{count, primes[2]}};
  for (size_t i = 0; i < count; i++) {
    key = fold(key, pieces[i].bytes);
    for (size_t done = 0; done < pieces[i].bytes; done += BLOCK_BYTES) {
      const size_t left = pieces[i].bytes - done, bytes = left < BLOCK_BYTES ? left : BLOCK_BYTES;
      queue.blocks[queue.count++] = (clb_bytes){(const char *)pieces[i].start + done, bytes};
      queue.bytes += bytes;
      if (queue.count < BLOCKS_PER_POLL) continue;
      key = drain(&queue, threads, key);
      CLB_TRY(clb_poll(err));
    }
  }
  *out = drain(&queue, threads, key);
  return CLB_OK;
}

clb_content_key clb_content_derive(clb_content_key key, const char *recipe, uint64_t number) {
  const clb_content_key name = digest((clb_bytes){recipe, strlen(recipe)});
  return fold(fold(key, name.words[0]), number);
}

clb_status clb_upload_cached(clb_placement placement, clb_bytes content, clb_buffer **out,
                             clb_error *err) {
  clb_content_key key;
  CLB_TRY(clb_content_hash(&content, 1, placement.threads, &key, err));
  *out = clb_cache_find(placement.device, key);
  if (*out != NULL) return CLB_OK;
  CLB_TRY(clb_buffer_create(placement.device, content.bytes, out, err));
  CLB_TRY(clb_buffer_write(*out, 0, content.bytes, content.start, placement.threads, err));
  clb_cache_store(key, *out);
  return CLB_OK;
}

clb_status clb_upload_reals(clb_placement placement, const double *values, size_t count,
                            clb_buffer **out, clb_error *err) {
  const clb_bytes content = {values, count * sizeof(double)};
  if (!placement.single) return clb_upload_cached(placement, content, out, err);
  clb_content_key key;
  CLB_TRY(clb_content_hash(&content, 1, placement.threads, &key, err));
  key = clb_content_derive(key, "single precision", 0);
  *out = clb_cache_find(placement.device, key);
  if (*out != NULL) return CLB_OK;
  CLB_TRY(clb_buffer_create(placement.device, count * sizeof(float), out, err));
  CLB_TRY(clb_write_reals(placement, *out, 0, count, values, err));
  clb_cache_store(key, *out);
  return CLB_OK;
}
