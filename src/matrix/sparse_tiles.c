#include "matrix/sparse_tiles.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/bulk_copy.h"
#include "base/monitor.h"
#include "base/threads.h"
#include "matrix/launch.h"

enum {
  CACHED_COLUMNS = 1 << 14, /* a vector this short stays in a GPU's first-level cache */
  LINE = 16,                /* doubles in a line of that cache */
  FEWEST_ENTRIES = 1 << 22, /* fewer make too few tiles to fill a GPU */
  BUCKET_ENTRIES = 16,
  WANTED_TILES = 1024,
  FEWEST_STEPS = 32, /* in a tile, or writing its sums would outweigh its entries */
  MOST_STEPS = 280,  /* longer tiles drift apart, and share less of the vector in the cache */
  COLUMN_BITS = 32 - CLB_SLOT_BITS
};

#define OUT_OF_MEMORY SIZE_MAX
#define TOO_MANY_STEPS (SIZE_MAX - 1)

/* Throughout, `from` is the transpose of the matrix that is tiled. */
static size_t height(clb_sparse from) { return from.columns; }
static size_t width(clb_sparse from) { return from.rows; }

bool clb_tiles_would_help(clb_placement placement, clb_sparse from) {
  const clb_device *device = placement.device;
  const size_t entries = clb_sparse_entries(&from);
  if (device == NULL || width(from) <= CACHED_COLUMNS || entries < FEWEST_ENTRIES) return false;
  const clb_device_info *info = clb_device_describe(device);
  if (info->is_cpu || info->local_bytes < CLB_TILE_SLOTS * clb_real_bytes(placement.single))
    return false;
  const double density = (double)entries / (double)height(from) / (double)width(from);
  if (density * (double)clb_least(height(from), CLB_BAND_ROWS) * LINE < 0.25) return false;
  size_t near = 0;
  for (size_t k = 1; k < entries; k++) near += abs(from.index[k] - from.index[k - 1]) < 2;
  return near < entries / 2;
}

typedef struct {
  clb_sparse from;
  clb_tiling *out;
  uint16_t *slot;     /* of each entry, in the order of `from` */
  uint32_t *position; /* likewise, within its band */
  size_t *steps;      /* of each band, or one of the two failures */
} tiler;

typedef struct {
  size_t top, bottom, first, count; /* its rows and its entries */
} band_extent;

static band_extent extent_of(clb_sparse from, size_t band) {
  const size_t top = band * CLB_BAND_ROWS, bottom = clb_least(top + CLB_BAND_ROWS, height(from));
  return (band_extent){top, bottom, (size_t)from.start[top],
                       (size_t)(from.start[bottom] - from.start[top])};
}

/* The spare slots go to rows by their length, so that none is needed in over half of the steps. */
static void assign_slots(const tiler *job, band_extent band) {
  uint16_t *owner = job->out->owner + band.top / CLB_BAND_ROWS * CLB_SPARE_SLOTS;
  memset(owner, 0xFF, CLB_SPARE_SLOTS * sizeof *owner);
  for (size_t i = band.top, given = 0; i < band.bottom && band.count > 0; i++) {
    const size_t first = (size_t)job->from.start[i];
    const size_t length = (size_t)job->from.start[i + 1] - first;
    const size_t spares = (uint64_t)length * CLB_SPARE_SLOTS / band.count;
    for (size_t k = 0, turn = 0; k < length; k++, turn = turn == spares ? 0 : turn + 1) {
      job->slot[first + k] =
          (uint16_t)(turn == spares ? i - band.top : CLB_BAND_ROWS + given + turn);
    }
    for (size_t k = 0; k < spares; k++) owner[given++] = (uint16_t)(i - band.top);
  }
}

/* How many trailing bits of a column the order of a band's entries ignores. */
static unsigned bucket_bits(clb_sparse from, band_extent band) {
  unsigned bits = 0;
  while (bits < COLUMN_BITS - 2 && width(from) >> bits > band.count / BUCKET_ENTRIES) bits++;
  return bits;
}

/* The band's entries roughly by column: a counting sort on the column's leading bits. */
static const uint32_t *order_by_column(clb_sparse from, band_extent band, clb_arena *arena) {
  const unsigned shift = bucket_bits(from, band);
  const size_t buckets = (width(from) >> shift) + 1;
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

typedef struct {
  uint32_t filled, skip; /* `skip` leads over closed steps, and is 0 for an open one */
  int base;
} open_step;

/* The first step from `step` on that has room and whose code can reach `column`. */
static uint32_t find_step(open_step *steps, uint32_t step, int column) {
  for (;; steps[step].skip = 1) {
    while (steps[step].skip > 0) { /* shortening the way for the next search */
      steps[step].skip += steps[step + steps[step].skip].skip;
      step += steps[step].skip;
    }
    if (steps[step].filled == 0 || column - steps[step].base < (1 << COLUMN_BITS) - 1) return step;
  }
}

/* Puts each entry in the first open step after its slot's last, and returns the count of steps.
 * Steps close when they are full, or when the columns have moved on too far. */
static size_t deal_into_steps(const tiler *job, band_extent band, clb_arena *arena) {
  const size_t most = 2 * band.count / CLB_TILE_STEP + (width(job->from) >> (COLUMN_BITS - 1)) + 8;
  const uint32_t *order = order_by_column(job->from, band, arena);
  open_step *steps = CLB_TAKE(arena, open_step, most + 1);
  uint32_t *earliest = CLB_TAKE(arena, uint32_t, CLB_TILE_SLOTS), count = 0;
  if (arena->failed || order == NULL) return OUT_OF_MEMORY;
  const unsigned shift = bucket_bits(job->from, band);
  for (size_t n = 0; n < band.count; n++) {
    const uint32_t entry = order[n];
    const int column = job->from.index[entry];
    const uint32_t step = find_step(steps, earliest[job->slot[entry]], column);
    if (step == most) return TOO_MANY_STEPS;
    if (steps[step].filled == 0) steps[step].base = column >> shift << shift;
    job->position[entry] = step * CLB_TILE_STEP + steps[step].filled;
    if (++steps[step].filled == CLB_TILE_STEP) steps[step].skip = 1;
    earliest[job->slot[entry]] = step + 1;
    if (step >= count) count = step + 1;
  }
  return count;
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
  const size_t first_step = (size_t)out->tiles[out->first_tile[band]].first_step;
  const size_t end = extent.first + extent.count;
  const int *index = job->from.index;
  int *base = out->base + first_step;
  for (size_t step = 0; step < job->steps[band]; step++) base[step] = INT_MAX;
  for (size_t k = extent.first; k < end; k++) {
    int *least = base + job->position[k] / CLB_TILE_STEP;
    if (index[k] < *least) *least = index[k];
  }
  uint32_t *code = out->code + first_step * CLB_TILE_STEP;
  memset(code, 0xFF, job->steps[band] * CLB_TILE_STEP * sizeof *code);
  for (size_t k = extent.first; k < end; k++) {
    const size_t at = job->position[k];
    code[at] = (uint32_t)(index[k] - base[at / CLB_TILE_STEP]) << CLB_SLOT_BITS | job->slot[k];
    if (out->value) out->value[first_step * CLB_TILE_STEP + at] = job->from.value[k];
  }
}

/* Cuts each band's steps into tiles of equal length. */
static clb_status list_tiles(const tiler *job, clb_arena *arena, clb_error *err) {
  clb_tiling *out = job->out;
  const size_t longest = clb_least(
      FEWEST_STEPS + clb_sparse_entries(&job->from) / CLB_TILE_STEP / WANTED_TILES, MOST_STEPS);
  for (size_t band = 0; band < out->band_count; band++) {
    out->tile_count += clb_most(clb_pieces(job->steps[band], longest), 1);
    out->first_tile[band + 1] = (int)out->tile_count;
  }
  out->tiles = CLB_TAKE(arena, clb_matrix_tile, out->tile_count);
  if (arena->failed) return clb_no_memory(err, "a sparse matrix");
  size_t step = 0;
  for (size_t band = 0; band < out->band_count; band++) {
    const size_t end = step + job->steps[band];
    for (int t = out->first_tile[band]; t < out->first_tile[band + 1]; t++) {
      const size_t steps = (end - step) / (size_t)(out->first_tile[band + 1] - t);
      out->tiles[t] = (clb_matrix_tile){(int)band, (int)step, (int)steps, t};
      step += steps;
    }
  }
  out->length = step * CLB_TILE_STEP;
  return CLB_OK;
}

typedef struct {
  int column;
  clb_matrix_tile tile;
} placed_tile;

static int by_column(const void *first, const void *second) {
  const placed_tile *a = first, *b = second;
  return a->column != b->column ? (a->column < b->column ? -1 : 1) : a->tile.piece - b->tile.piece;
}

static clb_status order_tiles(clb_tiling *out, clb_arena *arena, clb_error *err) {
  placed_tile *placed = CLB_TAKE(arena, placed_tile, out->tile_count);
  if (arena->failed) return clb_no_memory(err, "a sparse matrix");
  for (size_t t = 0; t < out->tile_count; t++) {
    const clb_matrix_tile tile = out->tiles[t];
    const int column = tile.steps ? out->base[tile.first_step] : 0;
    placed[t] = (placed_tile){column / CACHED_COLUMNS, tile};
  }
  qsort(placed, out->tile_count, sizeof *placed, by_column);
  for (size_t t = 0; t < out->tile_count; t++) out->tiles[t] = placed[t].tile;
  return CLB_OK;
}

clb_status clb_make_tiles(clb_sparse from, size_t threads, clb_arena *arena, clb_tiling *out,
                          clb_error *err) {
  *out = (clb_tiling){.band_count = clb_pieces(height(from), CLB_BAND_ROWS)};
  out->first_tile = CLB_TAKE(arena, int, out->band_count + 1);
  out->owner = CLB_TAKE(arena, uint16_t, out->band_count * CLB_SPARE_SLOTS);
  tiler job = {.from = from, .out = out};
  job.slot = clb_take_large(arena, clb_sparse_entries(&from), sizeof(uint16_t));
  job.position = clb_take_large(arena, clb_sparse_entries(&from), sizeof(uint32_t));
  job.steps = CLB_TAKE(arena, size_t, out->band_count);
  if (arena->failed) return clb_no_memory(err, "a sparse matrix");
  clb_parallel_for(threads, out->band_count, schedule_band, &job);
  CLB_TRY(clb_poll(err));
  for (size_t band = 0; band < out->band_count; band++) {
    if (job.steps[band] == OUT_OF_MEMORY) return clb_no_memory(err, "a sparse matrix");
    if (job.steps[band] == TOO_MANY_STEPS) return CLB_OK;
  }
  CLB_TRY(list_tiles(&job, arena, err));
  out->code = clb_take_large(arena, out->length, sizeof(uint32_t));
  out->base = CLB_TAKE(arena, int, out->length / CLB_TILE_STEP);
  out->value = from.value ? clb_take_large(arena, out->length, sizeof(double)) : NULL;
  if (arena->failed) return clb_no_memory(err, "a sparse matrix");
  clb_parallel_for(threads, out->band_count, write_band, &job);
  return order_tiles(out, arena, err);
}
