/* Rearranges a regression's sparse columns by rows. */
#include <string.h>

#include "base/monitor.h"
#include "glm/cpu/layout.h"

enum { ENTRIES_BETWEEN_POLLS = 1 << 21 };

typedef struct {
  const clb_glm_data *data;
  size_t tile_rows, grain, tile_count;
  clb_sparse_tile *tiles;
  bool *is_valued;  /* by column */
  uint32_t *length; /* by row: entries of the kind at hand */
  uint32_t *rest_at;
} tile_builder;

static bool has_values(const clb_sparse *sparse, size_t column) {
  if (sparse->value == NULL) return false;
  for (int e = sparse->start[column]; e < sparse->start[column + 1]; e++) {
    if (sparse->value[e] != 1) return true;
  }
  return false;
}

static clb_entries *entries_of(const tile_builder *build, size_t tile, bool valued) {
  return valued ? &build->tiles[tile].others : &build->tiles[tile].ones;
}

static size_t rows_of(const tile_builder *build, size_t tile) {
  return clb_least(build->data->rows - tile * build->tile_rows, build->tile_rows);
}

static size_t regular_count(const tile_builder *build, size_t tile, const clb_entries *entries) {
  return clb_pieces(rows_of(build, tile), build->grain) * build->grain * entries->width;
}

/* False if there are none. */
static bool count_entries(const tile_builder *build, bool valued) {
  const clb_sparse *sparse = &build->data->sparse;
  bool any = false;
  for (size_t k = 0; k < sparse->columns; k++) {
    if (build->is_valued[k] != valued) continue;
    for (int e = sparse->start[k]; e < sparse->start[k + 1]; e++) build->length[sparse->index[e]]++;
    any = true;
  }
  return any;
}

static void measure_tile(const tile_builder *build, size_t tile, clb_entries *entries) {
  const size_t first = tile * build->tile_rows, end = first + rows_of(build, tile);
  entries->width = build->length[first];
  for (size_t row = first; row < end; row++) {
    if (build->length[row] < entries->width) entries->width = build->length[row];
  }
  for (size_t row = first; row < end; row++) {
    build->rest_at[row] = (uint32_t)entries->rest;
    entries->rest += build->length[row] - entries->width;
    build->length[row] = 0;
  }
}

static clb_status place_entries(const tile_builder *build, bool valued, clb_error *err) {
  const clb_sparse *sparse = &build->data->sparse;
  for (size_t k = 0; k < sparse->columns; k++) {
    if (build->is_valued[k] != valued) continue;
    for (int e = sparse->start[k]; e < sparse->start[k + 1]; e++) {
      if (e % ENTRIES_BETWEEN_POLLS == ENTRIES_BETWEEN_POLLS - 1) CLB_TRY(clb_poll(err));
      const uint32_t row = (uint32_t)sparse->index[e], tile = row / (uint32_t)build->tile_rows;
      const size_t within = row - tile * build->tile_rows, rank = build->length[row]++;
      const clb_entries *entries = entries_of(build, tile, valued);
      size_t at = (within / 4 * entries->width + rank) * 4 + within % 4;
      if (rank >= entries->width) {
        at = build->rest_at[row]++;
        entries->rest_row[at] = (uint8_t)within;
        at += regular_count(build, tile, entries);
      }
      entries->place[at] = (uint32_t)((1 + build->data->dense_columns + k) * CLB_GROUP);
      if (valued) entries->value[at] = sparse->value[e];
    }
  }
  memset(build->length, 0, build->data->rows * sizeof(uint32_t));
  return CLB_OK;
}

static clb_status build_kind(const tile_builder *build, bool valued, clb_arena *arena,
                             clb_error *err) {
  if (!count_entries(build, valued)) return CLB_OK;
  size_t total = 0, rest = 0;
  for (size_t tile = 0; tile < build->tile_count; tile++) {
    clb_entries *entries = entries_of(build, tile, valued);
    measure_tile(build, tile, entries);
    total += regular_count(build, tile, entries) + entries->rest;
    rest += entries->rest;
  }
  uint32_t *place = CLB_TAKE(arena, uint32_t, total);
  double *value = CLB_TAKE(arena, double, valued ? total : 0);
  uint8_t *rest_row = CLB_TAKE(arena, uint8_t, rest);
  if (arena->failed) return clb_no_memory(err, "the sparse columns");
  for (size_t tile = 0, at = 0; tile < build->tile_count; tile++) {
    clb_entries *entries = entries_of(build, tile, valued);
    entries->place = place + at;
    entries->value = valued ? value + at : NULL;
    entries->rest_row = rest_row;
    at += regular_count(build, tile, entries) + entries->rest;
    rest_row += entries->rest;
  }
  return place_entries(build, valued, err);
}

static size_t count_runs(const clb_entries *entries, size_t rows) {
  size_t runs = 0;
  for (size_t e = 0; e < rows / 4 * 4 * entries->width; e += 4)
    runs += clb_is_run(entries->place + e);
  return runs;
}

static clb_status build_tiles(const tile_builder *build, clb_arena *arena, clb_error *err) {
  for (size_t k = 0; k < build->data->sparse.columns; k++) {
    build->is_valued[k] = has_values(&build->data->sparse, k);
  }
  CLB_TRY(build_kind(build, false, arena, err));
  CLB_TRY(build_kind(build, true, arena, err));
  for (size_t index = 0; index < build->tile_count; index++) {
    clb_sparse_tile *tile = &build->tiles[index];
    const size_t rows = rows_of(build, index);
    tile->has_runs = 16 * (count_runs(&tile->ones, rows) + count_runs(&tile->others, rows)) > rows;
  }
  return CLB_OK;
}

clb_status clb_sparse_tiles_make(const clb_glm_data *data, size_t tile_rows, size_t grain,
                                 clb_arena *arena, clb_sparse_tile **out, clb_error *err) {
  if (clb_coefficient_count(data) > UINT32_MAX / CLB_GROUP) {
    return clb_fail(err, CLB_BAD_INPUT, "The model has too many coefficients: the limit is 2^30.");
  }
  clb_arena scratch = {0};
  tile_builder build = {.data = data, .tile_rows = tile_rows, .grain = grain};
  build.tile_count = clb_pieces(data->rows, tile_rows);
  build.tiles = CLB_TAKE(arena, clb_sparse_tile, build.tile_count);
  build.is_valued = CLB_TAKE(&scratch, bool, data->sparse.columns);
  build.length = CLB_TAKE(&scratch, uint32_t, data->rows);
  build.rest_at = CLB_TAKE(&scratch, uint32_t, data->rows);
  const clb_status status = scratch.failed || arena->failed
                                ? clb_no_memory(err, "the sparse columns")
                                : build_tiles(&build, arena, err);
  clb_arena_release(&scratch);
  *out = build.tiles;
  return status;
}
