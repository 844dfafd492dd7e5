/* The products when a tile's sums do not fit in registers: X b and X' d are then two matrix
 * products, each of which reads X. They differ only in how they take their left factor from it.
 *
 * A work-group makes TILE_ROWS rows of a product, and each warp ROW_BLOCKS of 16 rows by
 * OUTPUT_BLOCKS of 8 outputs. A step takes 8 terms of every sum through one of STAGES stages in
 * local memory. Its right factor is one panel, of the coefficients or of the derivatives. */

#define ROW_WARPS (TILE_ROWS / (ROW_BLOCKS * CLB_BLOCK_ROWS))
#define OUTPUT_WARPS (FUSED_SIZE / 32 / ROW_WARPS)
#define OWN_BLOCK(r) (WARP / OUTPUT_WARPS + (r)*ROW_WARPS)
#define OWN_OUTPUT (WARP % OUTPUT_WARPS * OUTPUT_BLOCKS * 8)

/* Values move in pairs, of which a column of a panel has 4. */
#define LEFT_PAIRS (4 * TILE_ROWS)
#define RIGHT_PAIRS (4 * 8 * OUTPUT_BLOCKS * OUTPUT_WARPS)
#define STAGE_PAIRS (LEFT_PAIRS + RIGHT_PAIRS)
#define LEFT_TURNS (LEFT_PAIRS / FUSED_SIZE)
#define RIGHT_TURNS ((RIGHT_PAIRS + FUSED_SIZE - 1) / FUSED_SIZE)

typedef struct {
  bool forward;
  global const real *x, *right; /* at the first step */
  uint steps, blocks;           /* the blocks of the product that are wanted */
  uint columns;                 /* that are stored, from `x` on */
  uint outputs, width;          /* of the right factor: those wanted, and all */
  local real2 *stages;
} factors;

typedef struct {
  real at[ROW_BLOCKS][OUTPUT_BLOCKS][4];
} warp_sums;

/* Without the copies of tensor cores' devices, a step's pairs wait in registers. */
typedef struct {
  real2 at[LEFT_TURNS + RIGHT_TURNS];
} waiting_pairs;

/* X b reads across the columns, so they are shuffled to spread the reads over the banks. */
INLINE uint left_place(bool forward, uint pair) { return forward ? pair ^ (pair >> 2 & 6) : pair; }

INLINE void move_pair(local real2 *to, global const real *from, bool stored, real2 *waiting) {
#if TENSOR_CORES
  if (stored) {
    copy_pair((local double *)to, from);
  } else {
    *to = 1;
  }
#else
  *waiting = stored ? *(global const real2 *)from : (real2)(1);
#endif
}

/* `x` and `right` are the work-item's first pairs of the step. Its others lie at fixed distances.
 */
INLINE void start_step(factors f, uint step, uint stage, global const real *x,
                       global const real *right, waiting_pairs *waiting) {
  local real2 *to = f.stages + stage * STAGE_PAIRS;
  EACH(turn, LEFT_TURNS) {
    const uint skipped = turn * FUSED_SIZE;
    const bool stored = f.forward
                            ? 8 * step + LANE / 4 < f.columns && WARP + skipped / 32 < 2 * f.blocks
                            : ITEM + skipped < 4 * f.columns;
    move_pair(to + left_place(f.forward, ITEM) + skipped,
              x + (f.forward ? skipped / 32 * 8UL * COLUMNS : 2 * skipped), stored,
              &waiting->at[turn]);
  }
  EACH(turn, RIGHT_TURNS) {
    const uint skipped = turn * FUSED_SIZE;
    if (ITEM + skipped >= RIGHT_PAIRS) break;
    move_pair(to + LEFT_PAIRS + ITEM + skipped, right + 2 * skipped, ITEM + skipped < 4 * f.outputs,
              &waiting->at[LEFT_TURNS + turn]);
  }
}

INLINE void finish_step(factors f, uint stage, const waiting_pairs *waiting) {
#if !TENSOR_CORES
  local real2 *to = f.stages + stage * STAGE_PAIRS;
  EACH(turn, LEFT_TURNS) to[left_place(f.forward, ITEM + turn * FUSED_SIZE)] = waiting->at[turn];
  EACH(turn, RIGHT_TURNS) {
    const uint pair = ITEM + turn * FUSED_SIZE;
    if (pair < RIGHT_PAIRS) to[LEFT_PAIRS + pair] = waiting->at[LEFT_TURNS + turn];
  }
#endif
}

/* Terms 2 * t and 2 * t + 1 of a lane's two rows of a block, by term. Those rows are 2 * MAJOR and
 * the next in X b, and MAJOR and MAJOR + 8 in X' d. */
INLINE void read_left(bool forward, local const real2 *stage, uint block, uint t, real a[2][2]) {
  EACH(side, 2) {
    const uint pair =
        forward ? MAJOR / 4 * 32 + (2 * t + side) * 4 + MAJOR % 4 : (8 * side + MAJOR) * 4 + t;
    const real2 values = stage[64 * block + left_place(forward, pair)];
    if (forward) {
      a[side][0] = values.x, a[side][1] = values.y;
    } else {
      a[0][side] = values.x, a[1][side] = values.y;
    }
  }
}

/* Adds to the first `blocks` of the warp's blocks. */
INLINE void multiply_stage(bool forward, local const real2 *stage, uint blocks, warp_sums *sums) {
  local const real2 *right = stage + LEFT_PAIRS + 4 * OWN_OUTPUT;
  real a[ROW_BLOCKS][2][2];
#if TENSOR_CORES
  EACH(r, blocks) read_left(forward, stage, OWN_BLOCK(r), MINOR, a[r]);
  EACH(n, OUTPUT_BLOCKS) {
    const real2 b = right[32 * n + LANE];
    EACH(r, blocks) warp_multiply(sums->at[r][n], a[r][0][0], a[r][0][1], b.x);
    EACH(r, blocks) warp_multiply(sums->at[r][n], a[r][1][0], a[r][1][1], b.y);
  }
#else
  ROLLED for (uint t = 0; t < 4; t++) {
    EACH(r, blocks) read_left(forward, stage, OWN_BLOCK(r), t, a[r]);
    EACH(n, OUTPUT_BLOCKS) EACH(m, 2) {
      const real2 b = right[4 * (8 * n + 2 * MINOR + m) + t];
      EACH(r, blocks) EACH(i, 2) {
        sums->at[r][n][2 * i + m] += a[r][0][i] * b.x;
        sums->at[r][n][2 * i + m] += a[r][1][i] * b.y;
      }
    }
  }
#endif
}

/* The stages must be free: the caller has passed a barrier since the last product. */
INLINE void multiply_tile(factors f, warp_sums *sums) {
  EACH(r, ROW_BLOCKS) EACH(n, OUTPUT_BLOCKS) EACH(i, 4) sums->at[r][n][i] = 0;
  global const real *x = f.x + (f.forward ? WARP * 8UL * COLUMNS + 2 * LANE : 2 * ITEM);
  global const real *right = f.right + 2 * ITEM;
  uint filled = 0;
  /* The first turns only fill stages. */
  ROLLED for (uint step = 0; step < f.steps + STAGES - 1; step++) {
    const uint used = filled + 1 == STAGES ? 0 : filled + 1;
    waiting_pairs waiting;
#if TENSOR_CORES
    AWAIT_COPIES(STAGES - 2);
#endif
    barrier(CLK_LOCAL_MEM_FENCE);
    if (step < f.steps) start_step(f, step, filled, x, right, &waiting);
    x += f.forward ? 64 : 8UL * COLUMNS;
    right += 8 * f.width;
#if TENSOR_CORES
    END_COPIES();
#endif
    if (step >= STAGES - 1) {
      local const real2 *stage = f.stages + used * STAGE_PAIRS;
      if (OWN_BLOCK(ROW_BLOCKS - 1) < f.blocks) {
        multiply_stage(f.forward, stage, ROW_BLOCKS, sums);
      } else if (ROW_BLOCKS == 2 && OWN_BLOCK(0) < f.blocks) {
        multiply_stage(f.forward, stage, 1, sums);
      }
    }
    if (step < f.steps) finish_step(f, filled, &waiting);
    filled = used;
  }
}
