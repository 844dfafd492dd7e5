/* The tiled product for any device. Build options: a group's tile is ROWS x COLUMNS and a
 * work-item's part of it PART_ROWS x PART_COLUMNS; DEPTH columns of the operands pass through one
 * of STAGES (1 or 2) local buffers at a time; A_ALONG and B_ALONG say that an operand is
 * contiguous along the depth. */

/* Local memory is read in runs of 16 bytes, where a part is large enough. */
#if defined(CLB_SINGLE) && PART_ROWS >= 4
#define RUN 4
typedef real4 run;
#else
#define RUN 2
typedef real2 run;
#endif

#define DOWN (ROWS / PART_ROWS)
#define ACROSS (COLUMNS / PART_COLUMNS)
#define ITEMS (DOWN * ACROSS)
#define A_SHARE (ROWS * DEPTH / ITEMS)
#define B_SHARE (COLUMNS * DEPTH / ITEMS)

/* Which element of a slab of `rows` x DEPTH is a work-item's `i`th to fetch. */
INLINE int slab_row(int i, int rows, bool along) {
  const int item = get_local_id(0);
  return along ? item / DEPTH + i * (ITEMS / DEPTH) : item % rows;
}

INLINE int slab_depth(int i, int rows, bool along) {
  const int item = get_local_id(0);
  return along ? item % DEPTH : item / rows + i * (ITEMS / rows);
}

/* `from` is the work-item's first element. */
INLINE void fetch(real *share, global const real *from, long step, int rows, bool along,
                  int rows_left, int depth_left) {
  if (rows_left == rows && depth_left >= DEPTH) {
    REPEAT(i, rows * DEPTH / ITEMS, A_SHARE + B_SHARE)
    share[i] = from[i * (along ? ITEMS / DEPTH : ITEMS / rows) * step];
    return;
  }
  REPEAT(i, rows * DEPTH / ITEMS, A_SHARE + B_SHARE) {
    const bool inside =
        slab_row(i, rows, along) < rows_left && slab_depth(i, rows, along) < depth_left;
    share[i] = inside ? from[i * (along ? ITEMS / DEPTH : ITEMS / rows) * step] : 0;
  }
}

INLINE void stage(local run *slab, const real *share, int rows, bool along) {
  REPEAT(i, rows * DEPTH / ITEMS, A_SHARE + B_SHARE) {
    ((local real *)slab)[slab_depth(i, rows, along) * (rows + RUN) + slab_row(i, rows, along)] =
        share[i];
  }
}

/* A work-item's rows come in runs, a whole round of the group apart: wide reads, no conflicts. */
INLINE int spread(int i, int items) { return i / RUN * RUN * items + i % RUN; }

INLINE void spill(run from, real *to) {
  to[0] = from.x;
  to[1] = from.y;
#if RUN == 4
  to[2] = from.z;
  to[3] = from.w;
#endif
}

INLINE void accumulate(real sum[PART_ROWS][PART_COLUMNS], local const run *a, local const run *b) {
  UNROLL for (int k = 0; k < DEPTH; k++) {
    real left[PART_ROWS], right[RUN];
    UNROLL for (int i = 0; i < PART_ROWS / RUN; i++) {
      spill(a[k * (ROWS / RUN + 1) + i * DOWN], left + i * RUN);
    }
    UNROLL for (int j = 0; j < PART_COLUMNS / RUN; j++) {
      spill(b[k * (COLUMNS / RUN + 1) + j * ACROSS], right);
      /* To and fro, so that each multiplication shares an operand with the one before. */
      UNROLL for (int i = 0; i < PART_ROWS; i++) {
        UNROLL for (int turn = 0; turn < RUN; turn++) {
          const int e = i % 2 ? RUN - 1 - turn : turn;
          sum[i][RUN * j + e] += left[i] * right[e];
        }
      }
    }
  }
}

kernel GROUP(ITEMS) void multiply(global const real *a_values, view a, global const real *b_values,
                                  view b, global real *c_values, view c, plan p) {
  local run a_slab[STAGES][DEPTH * (ROWS / RUN + 1)], b_slab[STAGES][DEPTH * (COLUMNS / RUN + 1)];
  const tile t = find_tile(a, b, c, p, ROWS, COLUMNS);
  if (!t.wanted) return; /* the whole group leaves */
  /* Four neighbours make a square, so that pairs of them read the same address in both slabs. */
  const int item = get_local_id(0), down = item / 2 % DOWN,
            across = item / (2 * DOWN) * 2 + item % 2;
  const int a_rows = min(a.rows - t.row, (long)ROWS),
            b_rows = min(b.rows - t.column, (long)COLUMNS);
  const long a_step = A_ALONG ? a.row_step : a.column_step;
  const long b_step = B_ALONG ? b.row_step : b.column_step;
  a_values += at(a, t.row + slab_row(0, ROWS, A_ALONG), t.first + slab_depth(0, ROWS, A_ALONG));
  b_values +=
      at(b, t.column + slab_row(0, COLUMNS, B_ALONG), t.first + slab_depth(0, COLUMNS, B_ALONG));

  int left = max(t.last - t.first, 0L);
  real a_share[A_SHARE], b_share[B_SHARE], sum[PART_ROWS][PART_COLUMNS];
  fetch(a_share, a_values, a_step, ROWS, A_ALONG, a_rows, left);
  fetch(b_share, b_values, b_step, COLUMNS, B_ALONG, b_rows, left);
  const window w = open_window(c_values, c, t, RUN * down, RUN * across);
  UNROLL for (int j = 0; j < PART_COLUMNS; j++) {
    UNROLL for (int i = 0; i < PART_ROWS; i++) {
      sum[i][j] = start_sum(w, p, spread(i, DOWN), spread(j, ACROSS));
    }
  }
  UNROLL for (int j = 0; j < PART_COLUMNS; j++) {
    UNROLL for (int i = 0; i < PART_ROWS; i++) sum[i][j] *= sign_of(p);
  }

  for (int now = 0; left > 0; now = (now + 1) % STAGES) {
    stage(a_slab[now], a_share, ROWS, A_ALONG);
    stage(b_slab[now], b_share, COLUMNS, B_ALONG);
    barrier(CLK_LOCAL_MEM_FENCE);
    left -= DEPTH;
    a_values += DEPTH * a.column_step;
    b_values += DEPTH * b.column_step;
    fetch(a_share, a_values, a_step, ROWS, A_ALONG, a_rows, left);
    fetch(b_share, b_values, b_step, COLUMNS, B_ALONG, b_rows, left);
    accumulate(sum, a_slab[now] + down, b_slab[now] + across);
#if STAGES == 1
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
  }

  UNROLL for (int j = 0; j < PART_COLUMNS; j++) {
    UNROLL for (int i = 0; i < PART_ROWS; i++) {
      finish_sum(w, spread(i, DOWN), spread(j, ACROSS), sign_of(p) * sum[i][j]);
    }
  }
}
