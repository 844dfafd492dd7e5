#include "matrix/sparse_tiles.h"

#include <stdlib.h>
#include <string.h>

#include "core/monitor.h"
#include "core/threads.h"
#include "matrix/launch.h"

enum {
  CACHED_COLUMNS = 1 << 14, /* a vector this short stays in a GPU's first-level cache */
  LINE = 16,                /* doubles in a line of that cache */
  FEWEST_ENTRIES = 1 << 22, /* fewer make too few tiles to fill a GPU */
  BUCKET_ENTRIES = 16,
  WANTED_TILES = 1024,
  FEWEST_STEPS = 32, /* in a tile, or writing its sums would outweigh its entries */
  MOST_STEPS = 400
};

bool clb_tiles_would_help(clb_placement placement, clb_compressed from) {
  const clb_device *device = placement.device;
  if (device == NULL || from.columns <= CACHED_COLUMNS || from.entries < FEWEST_ENTRIES)
    return false;
  const clb_device_info *info = clb_device_describe(device);
  if (info->is_cpu || info->local_bytes < CLB_TILE_SLOTS * sizeof(double)) return false;
  const double density = (double)from.entries / (double)from.rows / (double)from.columns;
  if (density * (double)clb_least(from.rows, CLB_BAND_ROWS) * LINE < 0.25) return false;
  size_t near = 0;
  for (size_t k = 1; k < from.entries; k++) near += abs(from.index[k] - from.index[k - 1]) < 2;
  return near < from.entries / 2;
}

typedef struct {
  clb_compressed from;
  clb_tiling *out;
  uint16_t *slot;     /* of each entry, in the order of `from` */
  uint32_t *position; /* likewise, within its band */
  size_t *steps;      /* of each band; SIZE_MAX if memory ran out */
} tiler;

typedef struct {
  size_t top, bottom, first, count; /* its rows and its entries */
} band_extent;

static band_extent extent_of(clb_compressed from, size_t band) {
  const size_t top = band * CLB_BAND_ROWS, bottom = clb_least(top + CLB_BAND_ROWS, from.rows);
  return (band_extent){top, bottom, (size_t)from.start[top],
                       (size_t)(from.start[bottom] - from.start[top])};
}

/* The spare slots go to rows by their length, so that none is needed in over half of the steps. */
static void assign_slots(const tiler *job, band_extent band) {
  size_t next = 0;
  for (size_t i = band.top; i < band.bottom; i++) {
    const size_t first = (size_t)job->from.start[i],
                 length = (size_t)job->from.start[i + 1] - first;
    const size_t count =
        length == 0 ? 0 : 1 + (uint64_t)length * (CLB_TILE_SLOTS - CLB_BAND_ROWS) / band.count;
    job->out->row_slots[2 * i] = (uint16_t)next;
    job->out->row_slots[2 * i + 1] = (uint16_t)count;
    for (size_t k = 0, turn = 0; k < length; k++, turn = turn + 1 == count ? 0 : turn + 1) {
      job->slot[first + k] = (uint16_t)(next + turn);
    }
    next += count;
  }
}

/* The band's entries roughly by column: a counting sort on the column's leading bits. */
static const uint32_t *order_by_column(clb_compressed from, band_extent band, clb_arena *arena) {
  unsigned shift = 0;
  while (from.columns >> shift > band.count / BUCKET_ENTRIES) shift++;
  const size_t buckets = (from.columns >> shift) + 1;
  uint32_t *next = CLB_TAKE(arena, uint32_t, buckets + 1),
           *order = CLB_TAKE(arena, uint32_t, band.count);
  if (arena->failed) return NULL;
  const size_t end = band.first + band.count;
  for (size_t k = band.first; k < end; k++) next[((size_t)from.index[k] >> shift) + 1]++;
  for (size_t b = 0; b < buckets; b++) next[b + 1] += next[b];
  for (size_t k = band.first; k < end; k++)
    order[next[(size_t)from.index[k] >> shift]++] = (uint32_t)k;
  return order;
}

/* Puts each entry in the first step with room after its slot's last. So every step before an entry
 * is full or holds its slot, which bounds the steps. Returns their count, or SIZE_MAX. */
static size_t deal_into_steps(const tiler *job, band_extent band, clb_arena *arena) {
  const size_t most =
      band.count / CLB_TILE_STEP + band.count / (CLB_TILE_SLOTS - CLB_BAND_ROWS) + 4;
  const uint32_t *order = order_by_column(job->from, band, arena);
  uint32_t *filled = CLB_TAKE(arena, uint32_t, most), *skip = CLB_TAKE(arena, uint32_t, most);
  uint32_t *earliest = CLB_TAKE(arena, uint32_t, CLB_TILE_SLOTS), steps = 0;
  if (arena->failed || order == NULL) return SIZE_MAX;
  for (size_t n = 0; n < band.count; n++) {
    const uint32_t entry = order[n];
    uint32_t step = earliest[job->slot[entry]];
    while (skip[step] > 0) { /* over full steps, shortening the way for the next search */
      skip[step] += skip[step + skip[step]];
      step += skip[step];
    }
    job->position[entry] = step * CLB_TILE_STEP + filled[step];
    if (++filled[step] == CLB_TILE_STEP) skip[step] = 1;
    earliest[job->slot[entry]] = step + 1;
    if (step >= steps) steps = step + 1;
  }
  return steps;
}

static void schedule_band(void *context, size_t band, size_t worker) {
  (void)worker;
  const tiler *job = context;
  clb_arena scratch = {0};
  assign_slots(job, extent_of(job->from, band));
  job->steps[band] = deal_into_steps(job, extent_of(job->from, band), &scratch);
  clb_arena_release(&scratch);
}

static void write_band(void *context, size_t band, size_t worker) {
  (void)worker;
  const tiler *job = context;
  const clb_tiling *out = job->out;
  const band_extent extent = extent_of(job->from, band);
  if (extent.count == 0) return;
  const size_t base = (size_t)out->tiles[out->first_tile[band]].first_step * CLB_TILE_STEP;
  memset(out->index + base, 0xFF, job->steps[band] * CLB_TILE_STEP * sizeof(int));
  for (size_t k = extent.first; k < extent.first + extent.count; k++) {
    const size_t at = base + job->position[k];
    out->index[at] = job->from.index[k];
    out->slot[at] = job->slot[k];
    if (out->value) out->value[at] = job->from.value[k];
  }
}

/* Cuts each band's steps into tiles of equal length. */
static clb_status list_tiles(const tiler *job, clb_arena *arena, clb_error *err) {
  clb_tiling *out = job->out;
  const size_t longest = clb_tuned_count(
      "tile_steps",
      clb_least(FEWEST_STEPS + job->from.entries / CLB_TILE_STEP / WANTED_TILES, MOST_STEPS));
  for (size_t band = 0; band < out->band_count; band++) {
    if (job->steps[band] == SIZE_MAX) return clb_no_memory(err, "a sparse matrix");
    out->tile_count += clb_most(clb_pieces(job->steps[band], longest), 1);
    out->first_tile[band + 1] = (int)out->tile_count;
  }
  out->tiles = CLB_TAKE(arena, clb_tile, out->tile_count);
  if (arena->failed) return clb_no_memory(err, "a sparse matrix");
  size_t step = 0;
  for (size_t band = 0; band < out->band_count; band++) {
    const size_t end = step + job->steps[band];
    for (int t = out->first_tile[band]; t < out->first_tile[band + 1]; t++) {
      const size_t steps = (end - step) / (size_t)(out->first_tile[band + 1] - t);
      out->tiles[t] = (clb_tile){(int)band, (int)step, (int)steps, t};
      step += steps;
    }
  }
  out->length = step * CLB_TILE_STEP;
  return CLB_OK;
}

typedef struct {
  int column;
  clb_tile tile;
} placed_tile;

static int by_column(const void *first, const void *second) {
  const placed_tile *a = first, *b = second;
  return a->column != b->column ? (a->column < b->column ? -1 : 1) : a->tile.piece - b->tile.piece;
}

static clb_status order_tiles(clb_tiling *out, clb_arena *arena, clb_error *err) {
  placed_tile *placed = CLB_TAKE(arena, placed_tile, out->tile_count);
  if (arena->failed) return clb_no_memory(err, "a sparse matrix");
  for (size_t t = 0; t < out->tile_count; t++) {
    const clb_tile tile = out->tiles[t];
    const int column = tile.steps ? out->index[(size_t)tile.first_step * CLB_TILE_STEP] : 0;
    placed[t] = (placed_tile){column / CACHED_COLUMNS, tile};
  }
  qsort(placed, out->tile_count, sizeof *placed, by_column);
  for (size_t t = 0; t < out->tile_count; t++) out->tiles[t] = placed[t].tile;
  return CLB_OK;
}

clb_status clb_make_tiles(clb_compressed from, size_t threads, clb_arena *arena, clb_tiling *out,
                          clb_error *err) {
  *out = (clb_tiling){.band_count = clb_pieces(from.rows, CLB_BAND_ROWS)};
  out->first_tile = CLB_TAKE(arena, int, out->band_count + 1);
  out->row_slots = CLB_TAKE(arena, uint16_t, 2 * from.rows);
  tiler job = {.from = from, .out = out};
  job.slot = clb_take_large(arena, from.entries, sizeof(uint16_t));
  job.position = clb_take_large(arena, from.entries, sizeof(uint32_t));
  job.steps = CLB_TAKE(arena, size_t, out->band_count);
  if (arena->failed) return clb_no_memory(err, "a sparse matrix");
  clb_parallel_for(threads, out->band_count, schedule_band, &job);
  CLB_TRY(clb_poll(err));
  CLB_TRY(list_tiles(&job, arena, err));
  out->index = clb_take_large(arena, out->length, sizeof(int));
  out->slot = clb_take_large(arena, out->length, sizeof(uint16_t));
  out->value = from.value ? clb_take_large(arena, out->length, sizeof(double)) : NULL;
  if (arena->failed) return clb_no_memory(err, "a sparse matrix");
  clb_parallel_for(threads, out->band_count, write_band, &job);
  return order_tiles(out, arena, err);
}
