/* The tiled product on NVIDIA's double-precision tensor cores. The build options are those of
 * multiply_portable.cl, but a part belongs to a warp, DEPTH is 8 or 16, and STAGES is 2 or more. */

#define DOWN (ROWS / PART_ROWS)
#define ITEMS (32 * DOWN * (COLUMNS / PART_COLUMNS))
#define PLANES (DEPTH / 4)
#define MOST_PAIRS ((ROWS > COLUMNS ? ROWS : COLUMNS) * DEPTH / 2 / ITEMS)

#define A_SLAB (ROWS * DEPTH)
#define B_SLAB (COLUMNS * DEPTH)

/* A slab keeps its operand's order, so that copies fill whole lines of 128 bytes. Within a line,
 * sets of four values are shuffled, which keeps the fragments' reads free of bank conflicts. */
INLINE int slab_place(uint row, uint depth, int rows, bool along) {
  if (along) return row * DEPTH + (depth ^ (row * DEPTH / 16 % PLANES * 4));
  return depth * rows + (row ^ (depth % 4 * 4));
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
  const int down = along ? gap : 0, across = along ? 0 : gap;
  if (f->whole && depth_left >= DEPTH) {
    REPEAT(i, pairs, MOST_PAIRS) {
      copy_pair(slab + slab_place(f->row + i * down, f->depth + i * across, rows, along),
                f->from + i * f->jump);
    }
  } else if (depth_left > 0) {
    REPEAT(i, pairs, MOST_PAIRS) {
      const int row = f->row + i * down, depth = f->depth + i * across;
      UNROLL for (int second = 0; second < 2; second++) {
        const bool inside =
            row + second * !along < f->rows_left && depth + second * along < depth_left;
        copy_or_zero(slab + slab_place(row, depth, rows, along) + second,
                     f->from + i * f->jump + second, inside);
      }
    }
  }
  f->from += f->advance;
}

/* A plane is four depths. `place` is that of the lane's first fragment in the first plane. */
INLINE void read_fragments(double *fragments, int count, local const double *slab, int place,
                           int plane, int rows, bool along) {
  REPEAT(i, count, 8) {
    fragments[i] = along ? (slab + (place ^ 4 * plane))[8 * DEPTH * i]
                         : (slab + (place ^ i % 2 * 8))[4 * plane * rows + i / 2 * 16];
  }
}

#define FETCH(stage, depth_left)                                            \
  do {                                                                      \
    fetch(a_slabs + (stage)*A_SLAB, &a_feed, depth_left, ROWS, A_ALONG);    \
    fetch(b_slabs + (stage)*B_SLAB, &b_feed, depth_left, COLUMNS, B_ALONG); \
    END_COPIES();                                                           \
  } while (0)

#define READ(stage, plane)                                                                        \
  do {                                                                                            \
    read_fragments(left[(plane) % 2], PART_ROWS / 8, a_slabs + (stage)*A_SLAB, a_lane, plane,     \
                   ROWS, A_ALONG);                                                                \
    read_fragments(right[(plane) % 2], PART_COLUMNS / 8, b_slabs + (stage)*B_SLAB, b_lane, plane, \
                   COLUMNS, B_ALONG);                                                             \
  } while (0)

#define EACH_SUM                                    \
  UNROLL for (int j = 0; j < PART_COLUMNS / 8; j++) \
      UNROLL for (int i = 0; i < PART_ROWS / 16; i++) UNROLL for (int e = 0; e < 4; e++)

kernel GROUP(ITEMS) void multiply(global const double *a_values, view a,
                                  global const double *b_values, view b, global double *c_values,
                                  view c, plan p) {
  local double a_slabs[STAGES * A_SLAB] __attribute__((aligned(128)));
  local double b_slabs[STAGES * B_SLAB] __attribute__((aligned(128)));
  const tile t = find_tile(a, b, c, p, ROWS, COLUMNS);
  if (!t.wanted) return; /* the whole group leaves */
  const int warp = get_local_id(0) / 32, quad = get_local_id(0) % 32 / 4,
            lane = get_local_id(0) % 4;
  const int top = warp % DOWN * PART_ROWS, side = warp / DOWN * PART_COLUMNS;
  const int a_lane = slab_place(top + quad, lane, ROWS, A_ALONG);
  const int b_lane = slab_place(side + quad, lane, COLUMNS, B_ALONG);
  feed a_feed = open_feed(a_values, a, t.row, t.first, ROWS, A_ALONG);
  feed b_feed = open_feed(b_values, b, t.column, t.first, COLUMNS, B_ALONG);

  int depth_left = max(t.last - t.first, 0L);
  UNROLL for (int stage = 0; stage < STAGES; stage++) FETCH(stage, depth_left - stage * DEPTH);
  window w = open_window(c_values, c, t, top + quad, side + 2 * lane);
  double sum[PART_ROWS / 16][PART_COLUMNS / 8][4];
  EACH_SUM sum[i][j][e] = 0;
  if (p.adds) {
    WITH_WINDOW(w, t, EACH_SUM sum[i][j][e] = start_sum(w, p, 16 * i + e / 2 * 8, 8 * j + e % 2));
    EACH_SUM sum[i][j][e] *= sign_of(p);
  }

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
        if (last && i == 0) FETCH(stage, depth_left - STAGES * DEPTH);
      }
    }
    stage = next;
  }
  WITH_WINDOW(w, t,
              EACH_SUM finish_sum(w, 16 * i + e / 2 * 8, 8 * j + e % 2, sign_of(p) * sum[i][j][e]));
}
