/* The trials of the hand-written kernels of device matrices. */
#include <string.h>

#include "linalg/storage.h"
#include "matrix/launch.h"
#include "matrix/random_fill.h"
#include "matrix/select.h"

static clb_status make_result(clb_fixture *own, size_t rows, size_t columns, clb_error *err) {
  return clb_matrix_create(own->where, rows, columns, &own->result, err);
}

/* If the real matrix has rows that are cut into pieces, the first row here is one. */
static clb_status multiply(clb_fixture *own, const void *context, clb_error *err) {
  enum {
    WIDTH = CLB_SPARSE_BLOCK + 77,
    GAP = 23,
    MOST_ENTRIES = WIDTH + CLB_TRIAL_ROWS * (WIDTH / GAP + 1)
  };
  const clb_sparse_matrix *like = context;
  int *start = CLB_TAKE(&own->trial->arena, int, CLB_TRIAL_ROWS + 1);
  int *index = CLB_TAKE(&own->trial->arena, int, MOST_ENTRIES);
  const double *values = like->value.bytes > 0 ? clb_fixture_values(own, MOST_ENTRIES) : NULL;
  if (own->trial->arena.failed) return clb_no_memory(err, "a trial of the kernels");
  int entries = 0;
  for (int i = 0; i < CLB_TRIAL_ROWS; i++) {
    const int gap = i == 0 && like->long_count > 0 ? 1 : GAP + i % 3;
    for (int j = i % GAP; j < WIDTH; j += gap) index[entries++] = j;
    start[i + 1] = entries;
  }
  const clb_sparse rows = {WIDTH, CLB_TRIAL_ROWS, start, index, values};
  CLB_TRY(clb_fixture_input(own, 0, WIDTH, 3, err));
  CLB_TRY(make_result(own, CLB_TRIAL_ROWS, 3, err));
  clb_sparse_matrix *sparse[2] = {NULL, NULL};
  clb_status status = clb_sparse_create(own->where, rows, like->tiled.count > 0, sparse, err);
  if (status == CLB_OK) status = clb_sparse_multiply(sparse[0], own->inputs[0], own->result, err);
  for (size_t k = 0; k < 2; k++) clb_sparse_free(sparse[k]);
  return status;
}

clb_status clb_try_sparse(clb_builder builder, const clb_sparse_matrix *sparse,
                          clb_placement *where, clb_error *err) {
  const size_t shape = 2 * (size_t)(sparse->value.bytes > 0) + (sparse->long_count > 0);
  return clb_try_builds(builder, (clb_exercise){multiply, sparse, shape, false}, where, err);
}

static clb_status move(clb_fixture *own, const void *name, clb_error *err) {
  static const double listed[] = {4, 0, 44, 2};
  const clb_selection selection = {{.count = 37, .first = 3}, {.count = 4, .listed = listed}};
  CLB_TRY(clb_fixture_input(own, 0, 43, 45, err));
  const clb_matrix *x = own->inputs[0];
  if (strcmp(name, "gather") == 0) {
    CLB_TRY(make_result(own, selection.rows.count, selection.columns.count, err));
    return clb_matrix_gather(x, selection, own->result, err);
  }
  if (strcmp(name, "transpose") == 0) {
    CLB_TRY(make_result(own, x->columns, x->rows, err));
    return clb_matrix_transpose(x, own->result, err);
  }
  CLB_TRY(make_result(own, x->rows, x->columns, err));
  CLB_TRY(clb_matrix_copy(x, own->result, err));
  CLB_TRY(clb_fixture_input(own, 1, CLB_TRIAL_PERIOD, 1, err));
  return clb_matrix_scatter(own->result, selection, own->inputs[1], err);
}

static clb_status draw(clb_fixture *own, const void *is_normal, clb_error *err) {
  const clb_distribution from = {1, 2, *(const bool *)is_normal, 0.5, 2};
  CLB_TRY(make_result(own, CLB_TRIAL_ROWS, CLB_TRIAL_COLUMNS, err));
  return clb_matrix_fill_random(own->result, from, err);
}

clb_status clb_try_looping(clb_builder builder, const char *name, clb_placement *where,
                           clb_error *err) {
  if (strcmp(name, "fill_random") != 0) {
    return clb_try_builds(builder, (clb_exercise){move, name, 0, false}, where, err);
  }
  CLB_TRY(clb_try_builds(builder, (clb_exercise){draw, &(bool){false}, 0, false}, where, err));
  return clb_try_builds(builder, (clb_exercise){draw, &(bool){true}, 1, false}, where, err);
}
