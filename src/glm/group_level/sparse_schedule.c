#include "glm/group_level/sparse_schedule.h"

#include <stdbool.h>

typedef struct {
  uint32_t stage, place;
  clb_sparse_term term;
} listed_term;

static uint32_t row_of(const clb_factor_shape *shape, uint32_t entry) {
  return shape->row[entry - shape->size];
}

size_t clb_schedule_heights(const clb_factor_shape *shape, uint32_t *height) {
  size_t stages = 0;
  for (size_t j = 0; j < shape->size; j++) {
    if (shape->start[j] == shape->start[j + 1]) continue;
    uint32_t *parent = &height[row_of(shape, shape->start[j])];
    if (*parent <= height[j]) *parent = height[j] + 1;
    if (stages < *parent) stages = *parent;
  }
  return stages;
}

size_t clb_schedule_terms(const clb_factor_shape *shape, clb_schedule_kind kind) {
  size_t terms = 0;
  for (size_t j = 0; j < shape->size; j++) {
    const size_t length = shape->start[j + 1] - shape->start[j];
    terms += kind == CLB_FACTORISE ? length * (length + 1) / 2 : length;
  }
  return terms;
}

/* What entry k of column j, with those below it, subtracts from the column of its own row. */
static listed_term *list_updates(const clb_factor_shape *shape, uint32_t j, uint32_t k,
                                 uint32_t stage, listed_term *out) {
  *out++ = (listed_term){stage, row_of(shape, k), {k, k, j}};
  uint32_t place = shape->start[row_of(shape, k)];
  for (uint32_t below = k + 1; below < shape->start[j + 1]; below++) {
    while (row_of(shape, place) < row_of(shape, below)) place++;
    *out++ = (listed_term){stage, place, {below, k, j}};
  }
  return out;
}

static void list_terms(const clb_factor_shape *shape, clb_schedule_kind kind,
                       const uint32_t *height, uint32_t stages, listed_term *out) {
  for (uint32_t j = 0; j < shape->size; j++) {
    for (uint32_t k = shape->start[j]; k < shape->start[j + 1]; k++) {
      if (kind == CLB_FACTORISE) {
        out = list_updates(shape, j, k, height[j], out);
      } else if (kind == CLB_SOLVE) {
        *out++ = (listed_term){height[j], row_of(shape, k), {k, j, j}};
      } else {
        *out++ = (listed_term){stages - 1 - height[j], j, {k, row_of(shape, k), j}};
      }
    }
  }
}

/* A stable counting sort. `next` has a zero for each key, and one more. */
static void sort_terms(size_t count, const listed_term *from, bool by_stage, size_t keys,
                       size_t *next, listed_term *to) {
  for (size_t k = 0; k < count; k++) next[(by_stage ? from[k].stage : from[k].place) + 1]++;
  for (size_t key = 0; key < keys; key++) next[key + 1] += next[key];
  for (size_t k = 0; k < count; k++) to[next[by_stage ? from[k].stage : from[k].place]++] = from[k];
}

static void group_terms(size_t count, const listed_term *sorted, clb_schedule *out) {
  size_t sums = 0;
  for (size_t k = 0; k < count; k++) {
    if (k == 0 || sorted[k].stage != sorted[k - 1].stage ||
        sorted[k].place != sorted[k - 1].place) {
      out->place[sums] = sorted[k].place;
      out->start[sums++] = (uint32_t)k;
      out->first_sum[sorted[k].stage + 1] = sums;
    }
    out->terms[k] = sorted[k].term;
  }
  out->start[sums] = (uint32_t)count;
}

clb_status clb_schedule_build(const clb_factor_shape *shape, clb_schedule_kind kind,
                              clb_arena *arena, clb_schedule *out, clb_error *err) {
  const size_t count = clb_schedule_terms(shape, kind), places = shape->start[shape->size];
  uint32_t *height = CLB_TAKE(arena, uint32_t, shape->size);
  if (height == NULL) return clb_no_memory(err, "the group effects");
  const size_t stages = clb_schedule_heights(shape, height);
  *out = (clb_schedule){.stages = stages,
                        .first_sum = CLB_TAKE(arena, size_t, stages + 1),
                        .place = CLB_TAKE(arena, uint32_t, count),
                        .start = CLB_TAKE(arena, uint32_t, count + 1),
                        .terms = CLB_TAKE(arena, clb_sparse_term, count)};
  listed_term *listed = CLB_TAKE(arena, listed_term, count);
  listed_term *by_place = CLB_TAKE(arena, listed_term, count);
  size_t *next = CLB_TAKE(arena, size_t, places + stages + 2);
  if (arena->failed) return clb_no_memory(err, "the group effects");
  list_terms(shape, kind, height, (uint32_t)stages, listed);
  sort_terms(count, listed, false, places, next, by_place);
  sort_terms(count, by_place, true, stages, next + places + 1, listed);
  group_terms(count, listed, out);
  return CLB_OK;
}
