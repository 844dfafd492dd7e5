#include "matrix/sparse.h"

#include <math.h>

#include "base/bulk_copy.h"
#include "base/monitor.h"
#include "linalg/storage.h"
#include "matrix/launch.h"
#include "matrix/sparse_tiles.h"

static void note(clb_sparse_block *table, size_t *count, clb_sparse_block block) {
  if (table) table[*count] = block;
  ++*count;
}

/* Counts the blocks and the long rows, and lists them if there are tables. */
static void cut_into_blocks(clb_sparse_matrix *sparse, const int *start, clb_sparse_block *blocks,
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
                              (int)clb_least(CLB_SPARSE_BLOCK, length - done)});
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
  clb_copy_in_parallel(array->host, source, bytes, placement.threads);
  return CLB_OK;
}

/* `values` may be NULL. The host keeps doubles in either precision. */
static clb_status place_values(clb_placement placement, clb_sparse_array *array,
                               const double *values, size_t count, clb_error *err) {
  if (values == NULL || count == 0) return CLB_OK;
  if (placement.device == NULL) return place(placement, array, values, count * sizeof *values, err);
  array->bytes = count * clb_real_bytes(placement.single);
  CLB_TRY(clb_buffer_create(placement.device, array->bytes, &array->buffer, err));
  return clb_write_reals(placement, array->buffer, 0, count, values, err);
}

static clb_status place_blocks(clb_sparse_matrix *sparse, clb_sparse from, clb_arena *arena,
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

static clb_status place_tiles(clb_sparse_matrix *sparse, clb_sparse from, clb_arena *arena,
                              clb_error *err) {
  const clb_placement where = sparse->placement;
  clb_tiling made;
  CLB_TRY(clb_make_tiles(from, where.threads, arena, &made, err));
  if (made.tile_count == 0) return CLB_OK;
  clb_sparse_tiles *to = &sparse->tiled;
  to->count = made.tile_count;
  CLB_TRY(place(where, &to->tiles, made.tiles, made.tile_count * sizeof(clb_matrix_tile), err));
  CLB_TRY(place(where, &to->first_tile, made.first_tile, (made.band_count + 1) * sizeof(int), err));
  const size_t spares = made.band_count * CLB_SPARE_SLOTS, steps = made.length / CLB_TILE_STEP;
  CLB_TRY(place(where, &to->owner, made.owner, spares * sizeof(uint16_t), err));
  CLB_TRY(place(where, &to->base, made.base, steps * sizeof(int), err));
  CLB_TRY(place(where, &to->code, made.code, made.length * sizeof(uint32_t), err));
  return place_values(where, &to->value, made.value, made.length, err);
}

static clb_status fill(clb_sparse_matrix *sparse, clb_sparse from, bool tiled, clb_error *err) {
  clb_arena arena = {0};
  clb_status status = tiled ? place_tiles(sparse, from, &arena, err) : CLB_OK;
  tiled = sparse->tiled.count > 0;
  if (status == CLB_OK && !tiled) status = place_blocks(sparse, from, &arena, err);
  clb_arena_release(&arena);
  CLB_TRY(status);
  const clb_placement where =
      tiled ? (clb_placement){.threads = sparse->placement.threads} : sparse->placement;
  CLB_TRY(place(where, &sparse->start, from.start, (sparse->rows + 1) * sizeof(int), err));
  CLB_TRY(place(where, &sparse->index, from.index, sparse->entries * sizeof(int), err));
  return place_values(where, &sparse->value, from.value, sparse->entries, err);
}

/* The transpose of `from`. The caller frees `*out`, whatever the status. */
static clb_status lay_out(clb_placement placement, clb_sparse from, bool force_tiles,
                          clb_sparse_matrix **out, clb_error *err) {
  *out = clb_allocate(1, sizeof(clb_sparse_matrix));
  if (*out == NULL) return clb_no_memory(err, "a sparse matrix");
  **out = (clb_sparse_matrix){.placement = placement,
                              .rows = from.columns,
                              .columns = from.rows,
                              .entries = clb_sparse_entries(&from)};
  const bool tiled = force_tiles ? placement.device != NULL : clb_tiles_would_help(placement, from);
  CLB_TRY(fill(*out, from, tiled, err));
  return clb_poll(err);
}

clb_status clb_sparse_create(clb_placement placement, clb_sparse from, bool force_tiles,
                             clb_sparse_matrix *out[2], clb_error *err) {
  from = clb_sparse_drop_ones(from);
  clb_arena arena = {0};
  clb_sparse transpose;
  clb_status status = lay_out(placement, from, force_tiles, &out[0], err);
  if (status == CLB_OK) {
    status = clb_sparse_transpose(&from, placement.threads, &arena, &transpose, err);
  }
  if (status == CLB_OK) status = lay_out(placement, transpose, force_tiles, &out[1], err);
  clb_arena_release(&arena);
  return status;
}

void clb_sparse_free(clb_sparse_matrix *sparse) {
  if (sparse == NULL) return;
  const clb_sparse_tiles tiled = sparse->tiled;
  const clb_sparse_array arrays[] = {sparse->start,    sparse->index,     sparse->value,
                                     sparse->blocks,   sparse->long_rows, tiled.tiles,
                                     tiled.first_tile, tiled.owner,       tiled.base,
                                     tiled.code,       tiled.value};
  for (size_t k = 0; k < sizeof arrays / sizeof *arrays; k++) {
    clb_free(arrays[k].host);
    clb_buffer_release(arrays[k].buffer);
  }
  clb_free(sparse);
}

static clb_status read_array(const clb_sparse_matrix *sparse, clb_sparse_array array,
                             void *destination, clb_error *err) {
  const size_t threads = sparse->placement.threads;
  if (array.buffer) return clb_buffer_read(array.buffer, 0, array.bytes, destination, threads, err);
  if (array.host) clb_copy_in_parallel(destination, array.host, array.bytes, threads);
  return CLB_OK;
}

clb_status clb_sparse_read(const clb_sparse_matrix *sparse, int *start, int *index, double *value,
                           clb_error *err) {
  CLB_TRY(read_array(sparse, sparse->start, start, err));
  CLB_TRY(read_array(sparse, sparse->index, index, err));
  if (sparse->value.buffer) {
    return clb_read_reals(sparse->placement, sparse->value.buffer, 0, sparse->entries, value, err);
  }
  CLB_TRY(read_array(sparse, sparse->value, value, err));
  for (size_t k = 0; sparse->placement.single && sparse->value.host && k < sparse->entries; k++) {
    if (isfinite(value[k])) value[k] = (float)value[k];
  }
  return CLB_OK;
}

static clb_status spread(const clb_sparse_matrix *sparse, clb_matrix *out, clb_arena *arena,
                         clb_error *err) {
  int *start = CLB_TAKE(arena, int, sparse->rows + 1);
  int *index = CLB_TAKE(arena, int, sparse->entries);
  double *value = CLB_TAKE(arena, double, sparse->value.bytes ? sparse->entries : 0);
  double *dense = out->host ? out->host : CLB_TAKE(arena, double, clb_matrix_count(out));
  if (arena->failed) return clb_no_memory(err, "the dense form of a sparse matrix");
  CLB_TRY(clb_sparse_read(sparse, start, index, value, err));
  for (size_t i = 0; i < sparse->rows; i++) {
    for (int k = start[i]; k < start[i + 1]; k++) {
      dense[i + (size_t)index[k] * sparse->rows] = sparse->value.bytes ? value[k] : 1;
    }
  }
  return out->host ? CLB_OK : clb_matrix_write(out, dense, err);
}

clb_status clb_sparse_to_dense(const clb_sparse_matrix *sparse, clb_matrix *out, clb_error *err) {
  clb_arena arena = {0};
  const clb_status status = spread(sparse, out, &arena, err);
  clb_arena_release(&arena);
  return status;
}
