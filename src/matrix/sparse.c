#include "matrix/sparse.h"

#include <string.h>

#include "core/memory.h"
#include "matrix/launch.h"

static bool is_valid(clb_sparse_rows from) {
  if (from.start[0] != 0 || (size_t)from.start[from.rows] != from.entries) return false;
  for (size_t i = 0; i < from.rows; i++) {
    if (from.start[i] > from.start[i + 1]) return false;
  }
  for (size_t k = 0; k < from.entries; k++) {
    if (from.index[k] < 0 || (size_t)from.index[k] >= from.columns) return false;
  }
  return true;
}

static bool are_all_ones(const double *values, size_t count) {
  for (size_t k = 0; k < count; k++) {
    if (values[k] != 1) return false;
  }
  return true;
}

static void note(clb_sparse_block *table, size_t *count, clb_sparse_block block) {
  if (table) table[*count] = block;
  ++*count;
}

/* Counts the blocks and the long rows, and lists them if there are tables. */
static void cut_into_blocks(clb_sparse *sparse, const int *start, clb_sparse_block *blocks,
                            clb_sparse_block *long_rows) {
  sparse->block_count = sparse->long_count = sparse->piece_count = 0;
  for (int row = 0, end = 0; (size_t)row < sparse->rows; row = end) {
    while ((size_t)end < sparse->rows && end - row < CLB_SPARSE_BLOCK &&
           start[end + 1] - start[row] <= CLB_SPARSE_BLOCK) {
      end++;
    }
    if (end > row) {
      note(blocks, &sparse->block_count,
           (clb_sparse_block){row, end - row, start[row], start[end] - start[row]});
      continue;
    }
    const size_t length = (size_t)(start[++end] - start[row]);
    const size_t pieces = clb_pieces(length, CLB_SPARSE_BLOCK);
    note(long_rows, &sparse->long_count,
         (clb_sparse_block){row, 1, (int)sparse->piece_count, (int)pieces});
    for (size_t done = 0; done < length; done += CLB_SPARSE_BLOCK) {
      note(blocks, &sparse->block_count,
           (clb_sparse_block){(int)sparse->piece_count++, 0, start[row] + (int)done,
                              (int)clb_smaller(CLB_SPARSE_BLOCK, length - done)});
    }
  }
}

static clb_status place(clb_placement placement, clb_sparse_array *array, const void *source,
                        size_t bytes, clb_error *err) {
  if (bytes == 0) return CLB_OK;
  array->bytes = bytes;
  if (placement.device) {
    CLB_TRY(clb_buffer_create(placement.device, bytes, &array->buffer, err));
    return clb_buffer_write(array->buffer, 0, bytes, source, placement.threads, err);
  }
  array->host = clb_allocate(bytes, 1);
  if (array->host == NULL) return clb_no_memory(err, "a sparse matrix");
  memcpy(array->host, source, bytes);
  return CLB_OK;
}

static clb_status fill(clb_sparse *sparse, clb_sparse_rows from, clb_arena *arena, clb_error *err) {
  cut_into_blocks(sparse, from.start, NULL, NULL);
  clb_sparse_block *blocks = CLB_TAKE(arena, clb_sparse_block, sparse->block_count);
  clb_sparse_block *long_rows = CLB_TAKE(arena, clb_sparse_block, sparse->long_count);
  if (arena->failed) return clb_no_memory(err, "a sparse matrix");
  cut_into_blocks(sparse, from.start, blocks, long_rows);
  const clb_placement where = sparse->placement;
  CLB_TRY(place(where, &sparse->blocks, blocks, sparse->block_count * sizeof *blocks, err));
  CLB_TRY(place(where, &sparse->long_rows, long_rows, sparse->long_count * sizeof *blocks, err));
  CLB_TRY(place(where, &sparse->start, from.start, (from.rows + 1) * sizeof(int), err));
  CLB_TRY(place(where, &sparse->index, from.index, from.entries * sizeof(int), err));
  if (from.value == NULL || are_all_ones(from.value, from.entries)) return CLB_OK;
  return place(where, &sparse->value, from.value, from.entries * sizeof(double), err);
}

clb_status clb_sparse_create(clb_placement placement, clb_sparse_rows from, clb_sparse **out,
                             clb_error *err) {
  if (!is_valid(from)) {
    return clb_fail(err, CLB_BAD_INPUT,
                    "The sparse matrix has invalid indexes. `validObject()` says which.");
  }
  clb_sparse *sparse = clb_allocate(1, sizeof(clb_sparse));
  if (sparse == NULL) return clb_no_memory(err, "a sparse matrix");
  *sparse = (clb_sparse){
      .placement = placement, .rows = from.rows, .columns = from.columns, .entries = from.entries};
  clb_arena arena = {0};
  const clb_status status = fill(sparse, from, &arena, err);
  clb_arena_release(&arena);
  if (status == CLB_OK) {
    *out = sparse;
  } else {
    clb_sparse_free(sparse);
  }
  return status;
}

static void release(clb_sparse_array array) {
  clb_free(array.host);
  clb_buffer_release(array.buffer);
}

void clb_sparse_free(clb_sparse *sparse) {
  if (sparse == NULL) return;
  release(sparse->start);
  release(sparse->index);
  release(sparse->value);
  release(sparse->blocks);
  release(sparse->long_rows);
  clb_free(sparse);
}

clb_status clb_sparse_read(const clb_sparse *sparse, const clb_sparse_array *array,
                           void *destination, clb_error *err) {
  if (array->buffer) {
    return clb_buffer_read(array->buffer, 0, array->bytes, destination, sparse->placement.threads,
                           err);
  }
  if (array->host) memcpy(destination, array->host, array->bytes);
  return CLB_OK;
}
