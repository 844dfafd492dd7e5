#include <stdio.h>

#include "linalg/storage.h"
#include "matrix/launch.h"
#include "matrix/sparse_tiles.h"

enum { BLOCKS_PER_TASK = 16, PIECES_PER_ITEM = 64, GROUPS_PER_LAUNCH = 1 << 22 };

/* More would take so many registers that a GPU keeps fewer groups running. */
enum { ENTRIES_AHEAD = 6 };

typedef struct {
  const clb_sparse_matrix *sparse;
  const clb_matrix *dense;
  clb_matrix *pieces, *out; /* `pieces` has the sums of the long rows' pieces, or of the tiles */
  clb_kernel *kernel;       /* the one in use, which the job holds */
  size_t items;             /* in its work-groups */
} product;

static double sum_entries(const clb_sparse_matrix *sparse, const double *x, int first, int end) {
  const int *index = sparse->index.host;
  const double *value = sparse->value.host;
  double sum = 0;
  for (int k = first; k < end; k++) sum += value ? value[k] * x[index[k]] : x[index[k]];
  return sum;
}

static void multiply_task(void *context, size_t task, size_t worker) {
  (void)worker;
  const product *job = context;
  const clb_sparse_matrix *sparse = job->sparse;
  const size_t column = task % job->out->columns,
               first = task / job->out->columns * BLOCKS_PER_TASK;
  const double *x = job->dense->host + column * sparse->columns;
  const int *start = sparse->start.host;
  for (size_t b = first; b < clb_least(first + BLOCKS_PER_TASK, sparse->block_count); b++) {
    const clb_sparse_block block = ((const clb_sparse_block *)sparse->blocks.host)[b];
    if (block.rows == 0) {
      job->pieces->host[(size_t)block.first_row + column * sparse->piece_count] =
          sum_entries(sparse, x, block.first_entry, block.first_entry + block.entries);
    }
    for (int i = block.first_row; i < block.first_row + block.rows; i++) {
      job->out->host[(size_t)i + column * sparse->rows] =
          sum_entries(sparse, x, start[i], start[i + 1]);
    }
  }
}

static clb_status multiply_on_host(product *job, clb_error *err) {
  const clb_sparse_matrix *sparse = job->sparse;
  CLB_TRY(clb_run_tasks(sparse->placement.threads,
                        clb_pieces(sparse->block_count, BLOCKS_PER_TASK) * job->out->columns,
                        multiply_task, job, err));
  const clb_sparse_block *long_rows = sparse->long_rows.host;
  for (size_t column = 0; column < job->out->columns; column++) {
    const double *pieces = job->pieces->host + column * sparse->piece_count;
    for (size_t r = 0; r < sparse->long_count; r++) {
      double sum = 0;
      for (int k = 0; k < long_rows[r].entries; k++) sum += pieces[long_rows[r].first_entry + k];
      job->out->host[(size_t)long_rows[r].first_row + column * sparse->rows] = sum;
    }
  }
  return CLB_OK;
}

/* The card must be NVIDIA's whatever was asked: a CPU's compiler would take these loads for its
 * own assembly, and fail only at the launch. */
static bool takes_ptx(const clb_device_info *info) {
  return info->nvidia_capability > 0 && clb_ptx_capability(info) > 0;
}

/* Builds for the largest group that the kernel allows, and says which that is. */
static clb_status build(const clb_sparse_matrix *sparse, const char *name, clb_kernel **kernel,
                        size_t *items, clb_error *err) {
  static const char *const files[] = {"math/real.h", "math/na.h", "matrix/sparse.cl", NULL};
  clb_device *device = sparse->placement.device;
  for (*items = CLB_MATRIX_GROUP;;) {
    const bool ptx = sparse->tiled.count > 0 && takes_ptx(clb_device_describe(device));
    /* A device with little local memory may refuse a program that holds the tiles' kernel. */
    char options[192];
    (void)snprintf(options, sizeof options,
                   "-DGROUP=%u -DBLOCK=%d -DSLOTS=%d -DSPARES=%d -DSTEP=%d -DAHEAD=%d -DPTX=%d%s",
                   (unsigned)*items, CLB_SPARSE_BLOCK, sparse->tiled.count ? CLB_TILE_SLOTS : 0,
                   CLB_SPARE_SLOTS, CLB_TILE_STEP, ENTRIES_AHEAD, ptx,
                   clb_real_options(sparse->placement));
    const clb_program_source source = {files, NULL, options, sparse->placement.unoptimised};
    const clb_status status = clb_kernel_get(device, &source, name, kernel, err);
    if (ptx && status == CLB_BUILD_FAILED) {
      clb_forgo_ptx();
      continue;
    }
    CLB_TRY(status);
    if (clb_group_for(*kernel) >= *items) return CLB_OK;
    *items = clb_group_for(*kernel);
    clb_kernel_release(*kernel);
    *kernel = NULL;
  }
}

static clb_status get_first_kernel(const void *context, clb_placement where, clb_kernel **out,
                                   clb_error *err) {
  clb_sparse_matrix sparse = *(const clb_sparse_matrix *)context;
  sparse.placement = where;
  size_t items = 0;
  return build(&sparse, sparse.tiled.count > 0 ? "multiply_tiles" : "multiply_blocks", out, &items,
               err);
}

static clb_status use_kernel(product *job, const char *name, clb_error *err) {
  clb_kernel_release(job->kernel);
  job->kernel = NULL;
  return build(job->sparse, name, &job->kernel, &job->items, err);
}

static clb_status multiply_blocks(product *job, size_t first_column, size_t columns,
                                  clb_error *err) {
  const clb_sparse_matrix *sparse = job->sparse;
  CLB_TRY(use_kernel(job, "multiply_blocks", err));
  return CLB_LAUNCH(job->kernel, clb_line(sparse->block_count * columns, job->items), err,
                    CLB_VALUE(uint32_t, columns), CLB_VALUE(uint64_t, first_column),
                    CLB_VALUE(uint64_t, sparse->rows), CLB_VALUE(uint64_t, sparse->columns),
                    CLB_VALUE(uint64_t, sparse->piece_count), CLB_BUFFER(sparse->blocks.buffer),
                    CLB_BUFFER(sparse->start.buffer), CLB_BUFFER(sparse->index.buffer),
                    CLB_BUFFER(sparse->value.buffer), CLB_BUFFER(job->dense->buffer),
                    CLB_BUFFER(job->pieces->buffer), CLB_BUFFER(job->out->buffer));
}

static clb_status join_pieces(product *job, size_t first_column, size_t columns, clb_error *err) {
  const clb_sparse_matrix *sparse = job->sparse;
  if (sparse->long_count == 0) return CLB_OK;
  size_t width = 1;
  CLB_TRY(use_kernel(job, "join_pieces", err));
  while (width < job->items && (width < 32 || width * sparse->long_count < sparse->piece_count))
    width *= 2;
  return CLB_LAUNCH(
      job->kernel,
      clb_line(clb_pieces(sparse->long_count * columns * width, job->items), job->items), err,
      CLB_VALUE(uint32_t, sparse->long_count), CLB_VALUE(uint32_t, columns),
      CLB_VALUE(uint64_t, first_column), CLB_VALUE(uint64_t, sparse->rows),
      CLB_VALUE(uint64_t, sparse->piece_count), CLB_VALUE(int32_t, width),
      CLB_BUFFER(sparse->long_rows.buffer), CLB_BUFFER(job->pieces->buffer),
      CLB_BUFFER(job->out->buffer));
}

/* With one tile to a band, the tiles' sums are the result. */
static bool needs_joining(const clb_sparse_matrix *sparse) {
  return sparse->tiled.count > clb_pieces(sparse->rows, CLB_BAND_ROWS);
}

static clb_status multiply_tiles(product *job, size_t column, clb_error *err) {
  const clb_sparse_matrix *sparse = job->sparse;
  const clb_sparse_tiles *tiled = &sparse->tiled;
  const bool joins = needs_joining(sparse);
  CLB_TRY(use_kernel(job, "multiply_tiles", err));
  return CLB_LAUNCH(
      job->kernel, clb_line(tiled->count, job->items), err, CLB_VALUE(uint64_t, sparse->rows),
      CLB_VALUE(uint64_t, job->pieces->rows), CLB_VALUE(uint64_t, column * sparse->columns),
      CLB_VALUE(uint64_t, joins ? 0 : column * sparse->rows), CLB_BUFFER(tiled->tiles.buffer),
      CLB_BUFFER(tiled->owner.buffer), CLB_BUFFER(tiled->base.buffer),
      CLB_BUFFER(tiled->code.buffer), CLB_BUFFER(tiled->value.buffer),
      CLB_BUFFER(job->dense->buffer), CLB_BUFFER((joins ? job->pieces : job->out)->buffer));
}

static clb_status join_tiles(product *job, size_t column, clb_error *err) {
  const clb_sparse_matrix *sparse = job->sparse;
  size_t width = 1;
  CLB_TRY(use_kernel(job, "join_tiles", err));
  const size_t tiles_per_band = sparse->tiled.count / clb_pieces(sparse->rows, CLB_BAND_ROWS);
  while (width < job->items && PIECES_PER_ITEM * width < tiles_per_band) width *= 2;
  return CLB_LAUNCH(job->kernel, clb_line(clb_pieces(sparse->rows * width, job->items), job->items),
                    err, CLB_VALUE(uint64_t, sparse->rows), CLB_VALUE(uint64_t, job->pieces->rows),
                    CLB_VALUE(uint64_t, column * sparse->rows), CLB_VALUE(int32_t, width),
                    CLB_BUFFER(sparse->tiled.first_tile.buffer), CLB_BUFFER(job->pieces->buffer),
                    CLB_BUFFER(job->out->buffer));
}

static clb_status multiply_on_device(product *job, clb_error *err) {
  if (job->sparse->tiled.count > 0) {
    for (size_t column = 0; column < job->out->columns; column++) {
      CLB_TRY(multiply_tiles(job, column, err));
      if (needs_joining(job->sparse)) CLB_TRY(join_tiles(job, column, err));
    }
    return CLB_OK;
  }
  const size_t step = clb_pieces(GROUPS_PER_LAUNCH, job->sparse->block_count);
  for (size_t first = 0; first < job->out->columns; first += step) {
    const size_t columns = clb_least(step, job->out->columns - first);
    CLB_TRY(multiply_blocks(job, first, columns, err));
    CLB_TRY(join_pieces(job, first, columns, err));
  }
  return CLB_OK;
}

clb_status clb_sparse_multiply(const clb_sparse_matrix *sparse, const clb_matrix *dense,
                               clb_matrix *out, clb_error *err) {
  if (sparse->entries == 0 || dense->columns == 0) {
    return out->host ? CLB_OK : clb_buffer_zero(out->buffer, 0, clb_buffer_bytes(out->buffer), err);
  }
  clb_sparse_matrix tried = *sparse;
  if (dense->host == NULL) {
    CLB_TRY(clb_try_sparse((clb_builder){get_first_kernel, sparse}, sparse, &tried.placement, err));
  }
  product job = {.sparse = &tried, .dense = dense, .out = out};
  const size_t tiles = sparse->tiled.count;
  CLB_TRY(clb_matrix_create(
      sparse->placement, tiles ? clb_least(sparse->rows, CLB_BAND_ROWS) : sparse->piece_count,
      tiles ? (needs_joining(sparse) ? tiles : 0) : dense->columns, &job.pieces, err));
  const clb_status status =
      dense->host ? multiply_on_host(&job, err) : multiply_on_device(&job, err);
  clb_kernel_release(job.kernel);
  clb_matrix_free(job.pieces);
  return status;
}
