/* The tiled product on NVIDIA's double-precision tensor cores. The build options are those of
 * multiply_portable.cl, but a part belongs to a warp, DEPTH is 8 or 16, and STAGES is 2 or more. */

#define DOWN (ROWS / PART_ROWS)
#define ITEMS (32 * DOWN * (COLUMNS / PART_COLUMNS))
#define PLANES (DEPTH / 4)
#define MOST_PAIRS ((ROWS > COLUMNS ? ROWS : COLUMNS) * DEPTH / 2 / ITEMS)
#ifndef FETCH_AFTER
#define FETCH_AFTER 0
#endif

/* A slab is stored as planes of four depths, in its operand's own order. The padding keeps both
 * the copies and the fragments' reads free of bank conflicts. */
#define PLANE(rows, along) (4 * (rows) + ((along) ? 64 / DEPTH : 16))
#define A_SLAB (PLANES * PLANE(ROWS, A_ALONG))
#define B_SLAB (PLANES * PLANE(COLUMNS, B_ALONG))

INLINE int slab_place(int row, int depth, int rows, bool along) {
  return along ? depth / 4 * PLANE(rows, true) + 4 * row + depth % 4 : depth * (rows + 4) + row;
}

/* A work-item's share of the copying: pairs of neighbours, `jump` apart. */
typedef struct {
  global const double *from;
  long jump, advance;
  int row, depth, rows_left;
  bool whole; /* the slab has all its rows, and its pairs are aligned */
} feed;

INLINE int pair_gap(int rows, bool along) { return 2 * ITEMS / (along ? DEPTH : rows); }

INLINE feed open_feed(global const double *values, view v, long row, long first, int rows,
                      bool along) {
  const uint element = 2 * get_local_id(0);
  const long step = along ? v.row_step : v.column_step;
  feed f;
  f.row = along ? element / DEPTH : element % rows;
  f.depth = along ? element % DEPTH : element / rows;
  f.from = values + at(v, row + f.row, first + f.depth);
  f.jump = pair_gap(rows, along) * step;
  f.advance = along ? DEPTH : DEPTH * step;
  f.rows_left = min(v.rows - row, (long)rows);
  f.whole = f.rows_left == rows && ((at(v, row, first) | step) & 1) == 0;
  return f;
}

INLINE void fetch(local double *slab, feed *f, int depth_left, int rows, bool along) {
  const int gap = pair_gap(rows, along), pairs = rows * DEPTH / 2 / ITEMS;
  const int slab_gap = along ? 4 * gap : gap * (rows + 4);
  local double *to = slab + slab_place(f->row, f->depth, rows, along);
  if (f->whole && depth_left >= DEPTH) {
    REPEAT(i, pairs, MOST_PAIRS) copy_pair(to + i * slab_gap, f->from + i * f->jump);
  } else if (depth_left > 0) {
    REPEAT(i, pairs, MOST_PAIRS) {
      UNROLL for (int second = 0; second < 2; second++) {
        const int row = f->row + (along ? i * gap : second);
        const int depth = f->depth + (along ? second : i * gap);
        copy_or_zero(to + i * slab_gap + second, f->from + i * f->jump + second,
                     row < f->rows_left && depth < depth_left);
      }
    }
  }
  f->from += f->advance;
}

INLINE void read_fragments(double *fragments, int count, local const double *plane, bool along) {
  REPEAT(i, count, 8) fragments[i] = plane[i * (along ? 32 : 8)];
}

#define FETCH(stage, depth_left)                                            \
  do {                                                                      \
    fetch(a_slabs + (stage)*A_SLAB, &a_feed, depth_left, ROWS, A_ALONG);    \
    fetch(b_slabs + (stage)*B_SLAB, &b_feed, depth_left, COLUMNS, B_ALONG); \
    END_COPIES();                                                           \
  } while (0)

#define READ(stage, plane)                                                              \
  do {                                                                                  \
    read_fragments(left[(plane) % 2], PART_ROWS / 8,                                    \
                   a_lane + (stage)*A_SLAB + (plane)*PLANE(ROWS, A_ALONG), A_ALONG);    \
    read_fragments(right[(plane) % 2], PART_COLUMNS / 8,                                \
                   b_lane + (stage)*B_SLAB + (plane)*PLANE(COLUMNS, B_ALONG), B_ALONG); \
  } while (0)

#define EACH_SUM                                    \
  UNROLL for (int j = 0; j < PART_COLUMNS / 8; j++) \
      UNROLL for (int i = 0; i < PART_ROWS / 16; i++) UNROLL for (int e = 0; e < 4; e++)

kernel GROUP(ITEMS) void multiply(global const double *a_values, view a,
                                  global const double *b_values, view b, global double *c_values,
                                  view c, plan p) {
  local double a_slabs[STAGES * A_SLAB] __attribute__((aligned(16)));
  local double b_slabs[STAGES * B_SLAB] __attribute__((aligned(16)));
  const tile t = find_tile(a, b, c, p, ROWS, COLUMNS);
  if (!t.wanted) return; /* the whole group leaves */
  const int warp = get_local_id(0) / 32, quad = get_local_id(0) % 32 / 4,
            lane = get_local_id(0) % 4;
  const int top = warp % DOWN * PART_ROWS, side = warp / DOWN * PART_COLUMNS;
  local const double *a_lane = a_slabs + slab_place(top + quad, lane, ROWS, A_ALONG);
  local const double *b_lane = b_slabs + slab_place(side + quad, lane, COLUMNS, B_ALONG);
  feed a_feed = open_feed(a_values, a, t.row, t.first, ROWS, A_ALONG);
  feed b_feed = open_feed(b_values, b, t.column, t.first, COLUMNS, B_ALONG);

  int depth_left = max(t.last - t.first, 0L);
  UNROLL for (int stage = 0; stage < STAGES; stage++) FETCH(stage, depth_left - stage * DEPTH);
  const window w = open_window(c_values, c, t, top + quad, side + 2 * lane);
  double sum[PART_ROWS / 16][PART_COLUMNS / 8][4];
  EACH_SUM sum[i][j][e] = start_sum(w, p, 16 * i + e / 2 * 8, 8 * j + e % 2);
  EACH_SUM sum[i][j][e] *= p.sign;

  /* Fragments are read one plane ahead, so a slab is free for the next copy while its last plane
   * is still being multiplied. */
  double left[2][PART_ROWS / 8], right[2][PART_COLUMNS / 8];
  AWAIT_COPIES(STAGES - 1);
  barrier(CLK_LOCAL_MEM_FENCE);
  READ(0, 0);
  for (int stage = 0; depth_left > 0; depth_left -= DEPTH) {
    const int next = stage + 1 == STAGES ? 0 : stage + 1;
    UNROLL for (int plane = 0; plane < PLANES; plane++) {
      const bool last = plane == PLANES - 1;
      if (last) {
        AWAIT_COPIES(STAGES - 2);
        barrier(CLK_LOCAL_MEM_FENCE);
      }
      READ(last ? next : stage, (plane + 1) % PLANES);
      UNROLL for (int i = 0; i < PART_ROWS / 16; i++) {
        UNROLL for (int j = 0; j < PART_COLUMNS / 8; j++) {
          warp_multiply(sum[i][j], left[plane % 2][2 * i], left[plane % 2][2 * i + 1],
                        right[plane % 2][j]);
        }
        if (last && i == FETCH_AFTER) FETCH(stage, depth_left - STAGES * DEPTH);
      }
    }
    stage = next;
  }
  EACH_SUM finish_sum(w, 16 * i + e / 2 * 8, 8 * j + e % 2, p.sign * sum[i][j][e]);
}
