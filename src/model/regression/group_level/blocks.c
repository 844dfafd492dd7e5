/* Sorts the effects into blocks whose sparse Cholesky factors are cheap. Pieces with many levels
 * come first, which gives nested factors no fill and crossed ones a small dense corner. */
#include <limits.h>
#include <stdlib.h>

#include "base/monitor.h"
#include "model/regression/group_level/effects.h"

/* A wide design with at most this many runs of disjoint columns is a few factors side by side. */
enum { MOST_RUNS = 8 };

static void find_wide_pieces(clb_effects *effects, unsigned char *run_of_row) {
  const clb_glm_layout *layout = effects->layout;
  const clb_sparse *sparse = &layout->data->sparse;
  const size_t end = layout->model->sparse_fixed;
  for (size_t k = layout->narrow; k < end; k++) {
    bool clash = effects->piece_count == 0;
    for (int at = sparse->start[k]; at < sparse->start[k + 1]; at++) {
      clash |= run_of_row[sparse->index[at]] == effects->piece_count;
    }
    if (clash && effects->piece_count == MOST_RUNS) {
      effects->pieces[0] = (clb_piece){.columns = end, .overlapping = true};
      effects->piece_count = 1;
      return;
    }
    if (clash) effects->pieces[effects->piece_count++] = (clb_piece){.first_column = k};
    effects->pieces[effects->piece_count - 1].columns++;
    for (int at = sparse->start[k]; at < sparse->start[k + 1]; at++) {
      run_of_row[sparse->index[at]] = (unsigned char)effects->piece_count;
    }
  }
}

static size_t level_size(const clb_piece *piece) {
  return piece->term == NULL ? 1 : piece->term->covariance.size;
}

static int by_levels(const void *left, const void *right) {
  const clb_piece *a = left, *b = right;
  const size_t first = a->columns / level_size(a), second = b->columns / level_size(b);
  if (first != second) return first > second ? -1 : 1;
  return a->first_column < b->first_column ? -1 : 1;
}

/* The pattern of a factor by column of the design, before it is expanded by predictor. */
typedef struct {
  const clb_effects *effects;
  size_t size, capacity;
  int *local;  /* by sparse column: its place in the block, or -1 */
  int *column; /* by place */
  int *level_end;
  int *mark, *child, *sibling; /* the elimination tree, as lists of children */
  size_t *start;
  int *row;
} analysis;

static void select_block(analysis *work, size_t block, size_t piece_count) {
  const clb_effects *effects = work->effects;
  for (size_t k = 0; k < effects->layout->data->sparse.columns; k++) work->local[k] = -1;
  work->size = 0;
  for (size_t p = 0; p < piece_count; p++) {
    const clb_piece *piece = &effects->pieces[p];
    for (size_t k = 0; k < piece->columns && piece->block == block; k++) {
      const size_t j = work->size++;
      work->local[piece->first_column + k] = (int)j;
      work->column[j] = (int)(piece->first_column + k);
      work->level_end[j] = (int)(j + level_size(piece) - k % level_size(piece));
      work->mark[j] = work->child[j] = -1;
    }
  }
}

static size_t note_row(analysis *work, int j, int i, size_t used) {
  if (i <= j || work->mark[i] == j) return used;
  work->mark[i] = j;
  work->row[used] = i;
  return used + 1;
}

static int by_value(const void *left, const void *right) {
  return *(const int *)left - *(const int *)right;
}

static size_t gather_rows(analysis *work, int j, bool with_products, size_t used) {
  const clb_sparse *sparse = &work->effects->layout->data->sparse;
  const clb_sparse *rows = &work->effects->laplace->likelihood->rows;
  const int k = work->column[j];
  for (int i = j + 1; i < work->level_end[j]; i++) used = note_row(work, j, i, used);
  for (int at = sparse->start[k]; with_products && at < sparse->start[k + 1]; at++) {
    for (int other = rows->start[sparse->index[at]]; other < rows->start[sparse->index[at] + 1];
         other++) {
      used = note_row(work, j, work->local[rows->index[other]], used);
    }
  }
  for (int child = work->child[j]; child >= 0; child = work->sibling[child]) {
    for (size_t at = work->start[child]; at < work->start[child + 1]; at++) {
      used = note_row(work, j, work->row[at], used);
    }
  }
  return used;
}

/* The multiplications of one factorisation, or infinity once they pass `budget`. */
static double analyse(analysis *work, bool with_products, double budget) {
  const double predictors = (double)work->effects->layout->data->predictors;
  double cost = 0;
  for (size_t j = 0; j < work->size; j++) {
    const size_t first = work->start[j];
    if (first + work->size > work->capacity || cost > budget) return INFINITY;
    const size_t count = gather_rows(work, (int)j, with_products, first) - first;
    work->start[j + 1] = first + count;
    if (count == 0) continue;
    qsort(work->row + first, count, sizeof(int), by_value);
    work->sibling[j] = work->child[work->row[first]];
    work->child[work->row[first]] = (int)j;
    cost += pow(predictors, 3) * (double)count * (double)(count + 1) / 2;
  }
  return cost;
}

static clb_status assign_blocks(clb_effects *effects, analysis *work, double allowance,
                                double *costs, clb_error *err) {
  for (size_t p = 0; p < effects->piece_count; p++) {
    clb_piece *piece = &effects->pieces[p];
    size_t best = piece->block = effects->block_count;
    select_block(work, best, p + 1);
    const double alone = analyse(work, false, INFINITY);
    double best_cost = alone, least_added = allowance;
    for (size_t b = 0; b < effects->block_count && !piece->overlapping; b++) {
      if (effects->blocks[b].overlapping) continue;
      CLB_TRY(clb_likelihood_need_rows(effects->laplace->likelihood, err));
      piece->block = b;
      select_block(work, b, p + 1);
      const double cost = analyse(work, true, costs[b] + alone + least_added);
      if (!(cost - costs[b] - alone < least_added)) continue;
      least_added = cost - costs[b] - alone;
      best_cost = cost;
      best = b;
    }
    piece->block = best;
    costs[best] = best_cost;
    if (best == effects->block_count)
      effects->blocks[effects->block_count++].overlapping = piece->overlapping;
    CLB_TRY(clb_poll(err));
  }
  return CLB_OK;
}

static clb_status expand_pattern(const analysis *work, clb_sparse *pattern, clb_error *err) {
  clb_arena *arena = work->effects->laplace->arena;
  const size_t n = work->effects->layout->data->predictors;
  const size_t size = work->size * n,
               entries = n * n * work->start[work->size] + size * (n - 1) / 2;
  if (entries > INT_MAX) return clb_no_memory(err, "the group effects");
  int *start = CLB_TAKE(arena, int, size + 1), *row = CLB_TAKE(arena, int, entries);
  if (arena->failed) return clb_no_memory(err, "the group effects");
  *pattern = (clb_sparse){size, size, start, row, NULL};
  int used = 0;
  for (size_t j = 0; j < work->size; j++) {
    for (size_t e = j * n; e < (j + 1) * n; e++) {
      for (size_t i = e + 1; i < (j + 1) * n; i++) row[used++] = (int)i;
      for (size_t at = work->start[j]; at < work->start[j + 1]; at++) {
        for (size_t b = 0; b < n; b++) row[used++] = work->row[at] * (int)n + (int)b;
      }
      start[e + 1] = used;
    }
  }
  return CLB_OK;
}

static clb_status finish_blocks(clb_effects *effects, analysis *work, clb_error *err) {
  const clb_glm_layout *layout = effects->layout;
  size_t effect = 0;
  for (size_t b = 0; b < effects->block_count; b++) {
    clb_block *block = &effects->blocks[b];
    block->first_effect = effect;
    block->first_lower = layout->group_level + effects->lower_count;
    size_t members = 0;
    for (size_t p = 0; p < effects->piece_count; p++) {
      clb_piece *piece = &effects->pieces[p];
      if (piece->block != b) continue;
      members++;
      piece->first_effect = effect;
      for (size_t k = piece->first_column; k < piece->first_column + piece->columns; k++) {
        effects->column_position[k] = effect;
        for (size_t a = 0; a < layout->data->predictors; a++) {
          effects->indices[effect++] = a * layout->stride + 1 + layout->data->dense_columns + k;
        }
      }
    }
    select_block(work, b, effects->piece_count);
    (void)analyse(work, members > 1, INFINITY);
    CLB_TRY(expand_pattern(work, &block->pattern, err));
    effects->lower_count += clb_sparse_entries(&block->pattern);
    effects->coupled |= b > 0 || block->overlapping;
  }
  effects->work = layout->group_level + effects->lower_count / 4;
  return CLB_OK;
}

static clb_status arrange(clb_effects *effects, clb_arena *scratch, clb_error *err) {
  const clb_glm_layout *layout = effects->layout;
  clb_arena *arena = effects->laplace->arena;
  const size_t columns = layout->data->sparse.columns, predictors = layout->data->predictors;
  const size_t most = MOST_RUNS + layout->group_count / predictors;
  /* Joining a piece to a block may add about the cost of a pass over the data. The sampler
   * factorises once for every five hyperparameters, so with more of them it may add less. */
  const size_t allowance =
      (500000 + 2 * layout->data->rows * predictors) / clb_most(clb_pieces(layout->hyper, 5), 1);
  size_t capacity = columns + allowance * most;
  for (size_t g = 0; g < layout->group_count; g += predictors) {
    const size_t size = layout->groups[g].covariance.size;
    capacity += layout->groups[g].count * size * size;
  }
  effects->pieces = CLB_TAKE(arena, clb_piece, most);
  effects->blocks = CLB_TAKE(arena, clb_block, most);
  effects->indices = CLB_TAKE(arena, size_t, layout->group_level);
  effects->column_position = CLB_TAKE(arena, size_t, columns);
  unsigned char *run_of_row = CLB_TAKE(scratch, unsigned char, layout->data->rows);
  double *costs = CLB_TAKE(scratch, double, most);
  analysis work = {.effects = effects,
                   .capacity = capacity,
                   .local = CLB_TAKE(scratch, int, columns),
                   .column = CLB_TAKE(scratch, int, columns),
                   .level_end = CLB_TAKE(scratch, int, columns),
                   .mark = CLB_TAKE(scratch, int, columns),
                   .child = CLB_TAKE(scratch, int, columns),
                   .sibling = CLB_TAKE(scratch, int, columns),
                   .start = CLB_TAKE(scratch, size_t, columns + 1),
                   .row = CLB_TAKE(scratch, int, capacity)};
  if (arena->failed || scratch->failed) return clb_no_memory(err, "the group effects");

  find_wide_pieces(effects, run_of_row);
  for (size_t g = 0; g < layout->group_count; g += predictors) {
    const clb_coef_block *term = &layout->groups[g];
    effects->pieces[effects->piece_count++] =
        (clb_piece){.first_column = clb_sparse_column_at(layout, term->first),
                    .columns = term->count,
                    .term = term};
  }
  qsort(effects->pieces, effects->piece_count, sizeof(clb_piece), by_levels);
  CLB_TRY(assign_blocks(effects, &work, (double)allowance, costs, err));
  return finish_blocks(effects, &work, err);
}

clb_status clb_effects_arrange(clb_effects *effects, clb_error *err) {
  clb_arena scratch = {0};
  const clb_status status = arrange(effects, &scratch, err);
  clb_arena_release(&scratch);
  return status;
}
