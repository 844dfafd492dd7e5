#include "matrix/sparse.h"

#include <string.h>

#include "core/memory.h"
#include "matrix/launch.h"
#include "matrix/sparse_tiles.h"
#include "matrix/storage.h"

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

static clb_status place_blocks(clb_sparse *sparse, clb_sparse_rows from, clb_arena *arena,
                               clb_error *err) {
  cut_into_blocks(sparse, from.start, NULL, NULL);
  clb_sparse_block *blocks = CLB_TAKE(arena, clb_sparse_block, sparse->block_count);
  clb_sparse_block *long_rows = CLB_TAKE(arena, clb_sparse_block, sparse->long_count);
  if (arena->failed) return clb_no_memory(err, "a sparse matrix");
  cut_into_blocks(sparse, from.start, blocks, long_rows);
  const clb_placement where = sparse->placement;
  CLB_TRY(place(where, &sparse->blocks, blocks, sparse->block_count * sizeof *blocks, err));
  return place(where, &sparse->long_rows, long_rows, sparse->long_count * sizeof *blocks, err);
}

static clb_status place_tiles(clb_sparse *sparse, clb_sparse_rows from, clb_arena *arena,
                              clb_error *err) {
  const clb_placement where = sparse->placement;
  clb_tiling made;
  CLB_TRY(clb_make_tiles(from, where.threads, arena, &made, err));
  clb_sparse_tiles *to = &sparse->tiled;
  to->count = made.tile_count;
  CLB_TRY(place(where, &to->tiles, made.tiles, made.tile_count * sizeof(clb_tile), err));
  CLB_TRY(place(where, &to->first_tile, made.first_tile, (made.band_count + 1) * sizeof(int), err));
  CLB_TRY(place(where, &to->row_slots, made.row_slots, 2 * from.rows * sizeof(uint16_t), err));
  CLB_TRY(place(where, &to->index, made.index, made.length * sizeof(int), err));
  CLB_TRY(place(where, &to->slot, made.slot, made.length * sizeof(uint16_t), err));
  return place(where, &to->value, made.value, made.value ? made.length * sizeof(double) : 0, err);
}

static clb_status fill(clb_sparse *sparse, clb_sparse_rows from, bool tiled, clb_error *err) {
  if (from.value && are_all_ones(from.value, from.entries)) from.value = NULL;
  clb_arena arena = {0};
  const clb_status status = (tiled ? place_tiles : place_blocks)(sparse, from, &arena, err);
  clb_arena_release(&arena);
  CLB_TRY(status);
  const clb_placement where = tiled ? (clb_placement){.threads = 1} : sparse->placement;
  CLB_TRY(place(where, &sparse->start, from.start, (from.rows + 1) * sizeof(int), err));
  CLB_TRY(place(where, &sparse->index, from.index, from.entries * sizeof(int), err));
  return place(where, &sparse->value, from.value, from.value ? from.entries * sizeof(double) : 0,
               err);
}

clb_status clb_sparse_create(clb_placement placement, clb_sparse_rows from, bool force_tiles,
                             clb_sparse **out, clb_error *err) {
  if (!is_valid(from)) {
    return clb_fail(err, CLB_BAD_INPUT,
                    "The sparse matrix has invalid indexes. `validObject()` says which.");
  }
  clb_sparse *sparse = clb_allocate(1, sizeof(clb_sparse));
  if (sparse == NULL) return clb_no_memory(err, "a sparse matrix");
  *sparse = (clb_sparse){
      .placement = placement, .rows = from.rows, .columns = from.columns, .entries = from.entries};
  const bool tiled =
      force_tiles ? placement.device != NULL : clb_tiles_would_help(placement.device, from);
  const clb_status status = fill(sparse, from, tiled, err);
  if (status == CLB_OK) {
    *out = sparse;
  } else {
    clb_sparse_free(sparse);
  }
  return status;
}

void clb_sparse_free(clb_sparse *sparse) {
  if (sparse == NULL) return;
  const clb_sparse_tiles tiled = sparse->tiled;
  const clb_sparse_array arrays[] = {sparse->start,    sparse->index,     sparse->value,
                                     sparse->blocks,   sparse->long_rows, tiled.tiles,
                                     tiled.first_tile, tiled.row_slots,   tiled.index,
                                     tiled.slot,       tiled.value};
  for (size_t k = 0; k < sizeof arrays / sizeof *arrays; k++) {
    clb_free(arrays[k].host);
    clb_buffer_release(arrays[k].buffer);
  }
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

static clb_status spread(const clb_sparse *sparse, clb_matrix *out, clb_arena *arena,
                         clb_error *err) {
  int *start = clb_arena_take(arena, sparse->start.bytes, 1),
      *index = clb_arena_take(arena, sparse->index.bytes, 1);
  double *value = clb_arena_take(arena, sparse->value.bytes, 1);
  double *dense = out->host ? out->host : CLB_TAKE(arena, double, clb_matrix_count(out));
  if (arena->failed) return clb_no_memory(err, "the dense form of a sparse matrix");
  CLB_TRY(clb_sparse_read(sparse, &sparse->start, start, err));
  CLB_TRY(clb_sparse_read(sparse, &sparse->index, index, err));
  CLB_TRY(clb_sparse_read(sparse, &sparse->value, value, err));
  for (size_t i = 0; i < sparse->rows; i++) {
    for (int k = start[i]; k < start[i + 1]; k++) {
      dense[i + (size_t)index[k] * sparse->rows] = sparse->value.bytes ? value[k] : 1;
    }
  }
  return out->host ? CLB_OK : clb_matrix_write(out, dense, err);
}

clb_status clb_sparse_to_dense(const clb_sparse *sparse, clb_matrix **out, clb_error *err) {
  clb_matrix *dense = NULL;
  CLB_TRY(clb_matrix_zeros(sparse->placement, sparse->rows, sparse->columns, &dense, err));
  clb_arena arena = {0};
  const clb_status status = spread(sparse, dense, &arena, err);
  clb_arena_release(&arena);
  return clb_matrix_deliver(status, dense, out);
}
