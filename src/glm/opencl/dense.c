#include "glm/opencl/columns.h"

#include <string.h>

#include "base/memory.h"
#include "opencl/content_key.h"

enum { PANELS_PER_RUN = 64 };

/* A cell is one column of one panel. */
static size_t cell_bytes(bool single) { return CLB_PANEL_ROWS * clb_real_bytes(single); }

static size_t part_values(const clb_glm_data *data, const clb_dense_part *part) {
  return clb_pieces(part->rows, CLB_BLOCK_ROWS) * CLB_BLOCK_ROWS * data->dense_columns;
}

typedef struct {
  const clb_glm_data *data;
  const clb_dense_part *part;
  bool single;
} packing;

static inline void pack_cell(const packing *job, size_t panel, size_t column, double *out) {
  const clb_column *source = &job->data->dense[column];
  const double centre = job->data->centre[column];
  const size_t row = panel * CLB_PANEL_ROWS, rows = job->part->rows;
  if (row + CLB_PANEL_ROWS <= rows) {
    clb_column_read(source, job->part->first_row + row, CLB_PANEL_ROWS, centre, out);
    return;
  }
  memset(out, 0, cell_bytes(false));
  if (row < rows) clb_column_read(source, job->part->first_row + row, rows - row, centre, out);
}

/* Values are rounded after they are centred, so a large mean costs no digits. */
static inline void pack_single_cell(const packing *job, size_t panel, size_t column, float *out) {
  double cell[CLB_PANEL_ROWS];
  pack_cell(job, panel, column, cell);
  for (size_t i = 0; i < CLB_PANEL_ROWS; i++) out[i] = (float)cell[i];
}

/* Goes down each column for a run of panels, so that the caller's memory is read in order. */
static void pack_cells(void *context, size_t first_byte, size_t bytes, void *out) {
  const packing *job = context;
  const size_t columns = job->data->dense_columns;
  const size_t first = first_byte / cell_bytes(job->single);
  const size_t end = first + bytes / cell_bytes(job->single);
  const size_t end_panel = clb_pieces(end, columns);
  for (size_t run = first / columns; run < end_panel; run += PANELS_PER_RUN) {
    const size_t run_end = clb_least(run + PANELS_PER_RUN, end_panel);
    for (size_t column = 0; column < columns; column++) {
      for (size_t panel = run; panel < run_end; panel++) {
        const size_t cell = panel * columns + column;
        if (cell < first || cell >= end) continue;
        if (job->single) {
          pack_single_cell(job, panel, column, (float *)out + (cell - first) * CLB_PANEL_ROWS);
        } else {
          pack_cell(job, panel, column, (double *)out + (cell - first) * CLB_PANEL_ROWS);
        }
      }
    }
  }
}

/* A column's length in bytes tells integers from doubles, since the rows are hashed too. */
static clb_status hash_columns(const clb_glm_data *data, size_t threads, clb_content_key *key,
                               clb_error *err) {
  const size_t columns = data->dense_columns;
  clb_bytes *pieces = clb_allocate(columns + 1, sizeof *pieces);
  if (pieces == NULL) return clb_no_memory(err, "the list of columns");
  for (size_t j = 0; j < columns; j++) {
    const clb_column *column = &data->dense[j];
    pieces[j] = column->real != NULL ? (clb_bytes){column->real, data->rows * sizeof(double)}
                                     : (clb_bytes){column->integer, data->rows * sizeof(int)};
  }
  pieces[columns] = (clb_bytes){data->centre, columns * sizeof(double)};
  const clb_status status = clb_content_hash(pieces, columns + 1, threads, key, err);
  clb_free(pieces);
  if (status == CLB_OK) *key = clb_content_derive(*key, "dense panels", data->rows);
  return status;
}

static clb_status upload_parts(const clb_glm_data *data, clb_placement placement,
                               clb_device_columns *out, clb_error *err) {
  clb_content_key content;
  CLB_TRY(hash_columns(data, placement.threads, &content, err));
  content = clb_content_derive(content, "bytes of a value", clb_real_bytes(placement.single));
  for (size_t i = 0; i < out->part_count; i++) {
    clb_dense_part *part = &out->parts[i];
    const clb_content_key key = clb_content_derive(
        clb_content_derive(content, "first row", part->first_row), "rows", part->rows);
    part->x = clb_cache_find(placement.device, key);
    if (part->x != NULL) continue;
    const size_t bytes = part_values(data, part) * clb_real_bytes(placement.single);
    packing job = {data, part, placement.single};
    CLB_TRY(clb_buffer_create(placement.device, bytes, &part->x, err));
    CLB_TRY(clb_buffer_produce(part->x, 0, bytes, cell_bytes(placement.single), pack_cells, &job,
                               placement.threads, err));
    clb_cache_store(key, part->x);
  }
  return CLB_OK;
}

static clb_status repack_parts(const clb_glm_data *data, clb_placement placement, clb_kernel *pack,
                               size_t group_size, clb_device_columns *out, clb_error *err) {
  if (clb_buffer_device(data->device_dense) != placement.device) {
    return clb_fail(err, CLB_BAD_INPUT,
                    "The matrix is on another device than the one asked for. Use its own device.");
  }
  clb_buffer *centre = NULL;
  clb_status status = clb_upload_reals(placement, data->centre, data->dense_columns, &centre, err);
  for (size_t i = 0; i < out->part_count && status == CLB_OK; i++) {
    clb_dense_part *part = &out->parts[i];
    const size_t values = part_values(data, part);
    status = clb_buffer_create(placement.device, values * clb_real_bytes(placement.single),
                               &part->x, err);
    if (status != CLB_OK) break;
    status = CLB_LAUNCH(pack, clb_line(clb_pieces(values, group_size), group_size), err,
                        CLB_BUFFER(data->device_dense), CLB_BUFFER(centre),
                        CLB_VALUE(uint64_t, data->rows), CLB_VALUE(uint32_t, data->dense_columns),
                        CLB_VALUE(uint32_t, part->first_row), CLB_VALUE(uint64_t, values),
                        CLB_BUFFER(part->x));
  }
  clb_buffer_release(centre);
  return status;
}

clb_status clb_dense_place(const clb_glm_data *data, clb_placement placement, size_t part_rows,
                           clb_kernel *pack, size_t group_size, clb_device_columns *out,
                           clb_error *err) {
  const size_t count = clb_pieces(data->rows, part_rows);
  out->parts = clb_allocate(count, sizeof *out->parts);
  if (out->parts == NULL) return clb_no_memory(err, "the list of buffers");
  out->part_count = count;
  for (size_t i = 0; i < count; i++) {
    out->parts[i].first_row = i * part_rows;
    out->parts[i].rows = clb_least(part_rows, data->rows - i * part_rows);
  }
  if (data->dense_columns == 0) return CLB_OK;
  return data->device_dense != NULL ? repack_parts(data, placement, pack, group_size, out, err)
                                    : upload_parts(data, placement, out, err);
}

void clb_columns_release(clb_device_columns *columns) {
  for (size_t i = 0; i < columns->part_count; i++) clb_buffer_release(columns->parts[i].x);
  clb_free(columns->parts);
  clb_buffer_release(columns->row_start);
  clb_buffer_release(columns->row_column);
  clb_buffer_release(columns->row_value);
  clb_buffer_release(columns->column_row);
  clb_buffer_release(columns->column_value);
  for (size_t i = 0; i < columns->level_count; i++) clb_buffer_release(columns->levels[i].start);
  *columns = (clb_device_columns){0};
}
