#include "glm/cpu/layout.h"

#include "base/bulk_copy.h"
#include "base/threads.h"
#include "simd/lanes.h"

enum {
  TILE_BYTES = 96 * 1024,       /* two tiles and the coefficients stay in any core's second cache */
  WIDE_TILE_BYTES = 512 * 1024, /* and two of these in a large one */
  MOST_FETCHED = 2 << 20,       /* a larger tile would only push the one at hand out */
  SMALL_BYTES = 16 << 20,       /* a copy of this size is always affordable */
  TASK_VALUES = 1 << 18,        /* are worth a thread's turn */
  TASKS_PER_POLL = 64
};

static size_t rows_within(const clb_glm_data *data, size_t bytes, size_t fewest, size_t most) {
  const size_t fitting = bytes / sizeof(double) / (data->dense_columns + 1);
  return clb_clamp(fitting / CLB_TILE_GRAIN * CLB_TILE_GRAIN, fewest, most);
}

/* Each tile takes a sweep over all coefficients, of which many classes have more than it holds. */
static size_t choose_tile_rows(const clb_glm_data *data) {
  if (data->dense_columns > 8192) return CLB_TILE_GRAIN;
  const size_t rows = rows_within(data, TILE_BYTES, CLB_SHORT_TILE, CLB_MAX_TILE);
  if (rows > CLB_SHORT_TILE) return rows;
  const size_t most = data->predictors > 8 ? 2 * CLB_SHORT_TILE : CLB_SHORT_TILE;
  return rows_within(data, WIDE_TILE_BYTES, CLB_SHORT_TILE / 2, most);
}

/* Integer columns would double in size, so data made of them is left where it is. */
static bool can_afford_copy(const clb_glm_data *data) {
  size_t own = sizeof(int);
  for (size_t j = 0; j < data->dense_columns; j++) {
    own += data->dense[j].real != NULL ? sizeof(double) : sizeof(int);
  }
  const size_t copy = data->dense_columns * sizeof(double);
  return copy * data->rows <= SMALL_BYTES || 10 * copy <= 11 * own;
}

static size_t padded(const clb_tile_layout *layout, size_t rows) {
  const size_t strip = 2 * layout->steps->lanes;
  return (rows + strip - 1) / strip * strip;
}

static clb_tile_inputs inputs_from(const clb_tile_layout *layout, size_t first) {
  const clb_glm_data *data = layout->data;
  return (clb_tile_inputs){.y = data->y + first,
                           .extra = layout->extras == NULL ? layout->ones : layout->extras + first,
                           .weights = data->weights == NULL ? layout->ones : data->weights + first,
                           .offset = data->offset == NULL ? NULL : data->offset + first};
}

/* `scratch` holds four arrays of CLB_MAX_TILE. The padding repeats the last row. */
static void pad_last_tile(clb_tile_layout *layout, double *scratch) {
  if (layout->tile_count == 0) return;
  const size_t first = (layout->tile_count - 1) * layout->tile_rows;
  const size_t count = layout->data->rows - first;
  const clb_tile_inputs from = inputs_from(layout, first);
  double *y = scratch, *extra = y + CLB_MAX_TILE, *weights = extra + CLB_MAX_TILE;
  double *offset = weights + CLB_MAX_TILE;
  for (size_t i = 0; i < padded(layout, count); i++) {
    const size_t source = i < count ? i : count - 1;
    y[i] = from.y[source];
    extra[i] = from.extra[source];
    weights[i] = i < count ? from.weights[i] : 0;
    if (from.offset != NULL) offset[i] = from.offset[source];
  }
  layout->last = (clb_tile_inputs){y, extra, weights, from.offset == NULL ? NULL : offset};
}

clb_status clb_layout_make(const clb_glm_data *data, size_t threads, clb_arena *arena,
                           clb_tile_layout *out, clb_error *err) {
  *out = (clb_tile_layout){
      .data = data, .steps = CLB_WIDEST(clb_tile_steps), .tile_rows = choose_tile_rows(data)};
  out->tile_count = clb_pieces(data->rows, out->tile_rows);
  out->extras = clb_family_extras(data, threads, arena);
  double *ones = CLB_TAKE(arena, double, CLB_MAX_TILE);
  double *scratch = CLB_TAKE(arena, double, (size_t)4 * CLB_MAX_TILE);
  if (can_afford_copy(data)) { /* the pages are not touched until it is filled */
    out->packed = CLB_TAKE(arena, double, padded(out, data->rows) * data->dense_columns);
  }
  if (arena->failed) return clb_no_memory(err, "a copy of the predictors");
  for (size_t i = 0; i < CLB_MAX_TILE; i++) ones[i] = 1;
  out->ones = ones;
  pad_last_tile(out, scratch);
  if (data->sparse.columns == 0) return CLB_OK;
  return clb_sparse_tiles_make(data, out->tile_rows, padded(out, 1), arena, &out->sparse, err);
}

static size_t tiles_in_task(const clb_tile_layout *layout) {
  return TASK_VALUES / clb_tile_size(layout) + 1;
}

static void pack_tiles(void *context, size_t task, size_t worker) {
  (void)worker;
  const clb_tile_layout *layout = context;
  const size_t run = tiles_in_task(layout), end = clb_least((task + 1) * run, layout->tile_count);
  for (size_t index = task * run; index < end; index++) {
    clb_layout_tile(layout, index, layout->packed + index * clb_tile_size(layout));
  }
}

clb_status clb_layout_pack(clb_tile_layout *layout, size_t threads, clb_error *err) {
  if (layout->packed == NULL || layout->is_packed || clb_tile_size(layout) == 0) return CLB_OK;
  clb_ask_for_huge_pages(layout->packed,
                         layout->data->rows * layout->data->dense_columns * sizeof(double));
  const size_t tasks = clb_pieces(layout->tile_count, tiles_in_task(layout));
  CLB_TRY(clb_run_rounds(threads, tasks, TASKS_PER_POLL, pack_tiles, layout, err));
  layout->is_packed = true;
  return CLB_OK;
}

clb_tile clb_layout_tile(const clb_tile_layout *layout, size_t index, double *scratch) {
  const bool is_last = index + 1 == layout->tile_count;
  clb_tile tile = {.first = index * layout->tile_rows, .count = clb_rows_in_tile(layout, index)};
  tile.dense = (clb_dense_tile){scratch, is_last ? padded(layout, tile.count) : tile.count,
                                layout->data->dense_columns};
  if (layout->is_packed) {
    tile.dense.x = layout->packed + index * clb_tile_size(layout);
  } else {
    layout->steps->gather(layout->data, tile.first, tile.count, scratch);
  }
  tile.sparse = layout->sparse == NULL ? NULL : &layout->sparse[index];
  tile.inputs = is_last ? layout->last : inputs_from(layout, tile.first);
  return tile;
}

clb_fetch clb_layout_fetch(const clb_tile_layout *layout, const clb_tile *tile, size_t end) {
  const size_t next = tile->first + layout->tile_rows, size = clb_tile_size(layout);
  if (!layout->is_packed || next >= end * layout->tile_rows ||
      size * sizeof(double) > MOST_FETCHED) {
    return clb_no_fetch(tile->dense.x);
  }
  const double *start = tile->dense.x + size;
  const size_t left = layout->data->rows - next;
  const size_t count = left < layout->tile_rows ? left * tile->dense.columns : size;
  return (clb_fetch){(const char *)start, (const char *)(start + count), 0};
}
