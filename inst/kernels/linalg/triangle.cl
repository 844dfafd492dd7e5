/* The diagonal blocks of the Cholesky factorisation and of triangular solves: at most 4 SIDE rows.
 * Both substitute; multiplying by a block's inverse would not be backward stable. */

#define BLOCK (4 * SIDE)

/* Counts from `first` to 3, in a loop of constant length. */
#define FROM(i, first) UNROLL for (int i = 0; i < 4; i++) if (i >= (first))

/* Factors the lower triangle in place. A work-item keeps 4 x 4 entries, SIDE apart. Square roots
 * wait until the end, off the chain from each column to the next. The first pivot that is not
 * positive leaves a diagonal entry that is not positive either. */
kernel GROUP(ITEMS) void cholesky_block(global real *values, view a) {
  local real columns[2][BLOCK], pivots[BLOCK];
  const int down = get_local_id(0) % SIDE, across = get_local_id(0) / SIDE, size = a.rows;
  real own[4][4];
  UNROLL for (int j = 0; j < 4; j++) {
    FROM(i, j) {
      const int row = down + i * SIDE, column = across + j * SIDE;
      own[i][j] = row < size && column <= row ? values[at(a, row, column)] : row == column;
    }
  }
  UNROLL for (int part = 0; part < 4; part++) {
    for (int k = 0; k < SIDE; k++) {
      local real *column = columns[k % 2];
      if (across == k) {
        FROM(i, part) column[down + i * SIDE] = own[i][part];
        if (down == k) pivots[part * SIDE + k] = own[part][part];
      }
      barrier(CLK_LOCAL_MEM_FENCE);
      const real pivot = column[part * SIDE + k], inverse = 1 / pivot;
      FROM(j, part) {
        if (j == part && across <= k) continue;
        const real entry = column[across + j * SIDE];
        const real factor = pivot >= CLB_REAL_MIN ? entry * inverse : entry / pivot;
        FROM(i, j) own[i][j] -= column[down + i * SIDE] * factor;
      }
    }
  }
  UNROLL for (int j = 0; j < 4; j++) {
    const int column = across + j * SIDE;
    const real root = sqrt(pivots[column]), inverse = 1 / root;
    FROM(i, j) {
      const int row = down + i * SIDE;
      if (row < size && column <= row)
        values[at(a, row, column)] = row == column ? root : own[i][j] * inverse;
    }
  }
}

#define LANES (ITEMS / 8)

/* Where the SIDE x SIDE piece (i, j) of a packed lower triangle starts. */
INLINE int piece(int i, int j) { return (i * (i + 1) / 2 + j) * ITEMS; }

INLINE void load_triangle(local real *packed, global const real *values, view t, bool unit) {
  const bool along = abs(t.column_step) == 1;
  const int size = t.rows;
  real held[20];
  UNROLL for (int round = 0; round < 2; round++) {
    const int element = get_local_id(0) + round * (ITEMS / 2);
    const int down = along ? element / SIDE : element % SIDE;
    const int across = along ? element % SIDE : element / SIDE;
    UNROLL for (int j = 0; j < 4; j++) {
      FROM(i, j) {
        const int row = down + i * SIDE, column = across + j * SIDE;
        const bool stored = row < size && column + unit <= row;
        held[10 * round + piece(i, j) / ITEMS] =
            stored ? values[at(t, row, column)] : row == column;
      }
    }
  }
  UNROLL for (int round = 0; round < 2; round++) {
    const int element = get_local_id(0) + round * (ITEMS / 2);
    const int place = along ? element % SIDE * SIDE + element / SIDE : element;
    UNROLL for (int i = 0; i < 10; i++) packed[i * ITEMS + place] = held[10 * round + i];
  }
}

/* b = t^-1 b for lower triangular t; an upper one comes with its rows and columns reversed. A
 * group takes LANES columns of b, and each of a column's four work-items keeps SIDE rows. */
kernel GROUP(ITEMS / 2) void solve_block(global const real *t_values, view t, int unit,
                                         global real *b_values, view b) {
  local real packed[10 * ITEMS] __attribute__((aligned(16)));
  local real solved[2][SIDE][LANES], inverses[BLOCK];
  const int lane = get_local_id(0) % LANES, part = get_local_id(0) / LANES;
  const long column = (long)get_group_id(0) * LANES + lane;
  const int count = column < b.columns ? (int)b.rows - part * SIDE : 0;
  b_values += at(b, part * SIDE, column);
  real x[SIDE];
  UNROLL for (int i = 0; i < SIDE; i++) x[i] = i < count ? b_values[i * b.row_step] : 0;
  load_triangle(packed, t_values, t, unit);
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int i = get_local_id(0); i < BLOCK; i += ITEMS / 2) {
    inverses[i] = 1 / packed[piece(i / SIDE, i / SIDE) + i % SIDE * (SIDE + 1)];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int step = 0; step * SIDE < t.rows; step++) {
    local const real *own = packed + piece(part, min(step, part));
    if (part == step) {
      UNROLL for (int k = 0; k < SIDE; k++) {
        x[k] *= inverses[step * SIDE + k];
        solved[step % 2][k][lane] = x[k];
        UNROLL for (int i = 0; i < SIDE; i++) {
          if (i > k) x[i] -= own[k * SIDE + i] * x[k];
        }
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (part > step) {
      _Pragma("unroll 4") for (int k = 0; k < SIDE; k++) {
        const real known = solved[step % 2][k][lane];
        UNROLL for (int i = 0; i < SIDE; i++) x[i] -= own[k * SIDE + i] * known;
      }
    }
  }
  UNROLL for (int i = 0; i < SIDE; i++) {
    if (i < count) b_values[i * b.row_step] = x[i];
  }
}

INLINE void load_entries(real entries[SIDE], global const real *row, long step, int first,
                         int count) {
  UNROLL for (int k = 0; k < SIDE; k++) entries[k] =
      first + k < count ? row[(first + k) * step] : 0;
}

/* solve_block for a few columns and up to ITEMS rows: a group takes a column, a work-item a row. */
kernel GROUP(ITEMS) void solve_column(global const real *t_values, view t, int unit,
                                      global real *b_values, view b) {
  local real solved[ITEMS];
  const int row = get_local_id(0), count = row < t.rows ? row : 0;
  t_values += at(t, row, 0);
  b_values += at(b, row, get_group_id(0));
  real x = row < t.rows ? *b_values : 0, now[SIDE], next[SIDE];
  const real inverse = row < t.rows && !unit ? 1 / t_values[row * t.column_step] : 1;
  load_entries(next, t_values, t.column_step, 0, count);
  int first = 0;
  do {
    UNROLL for (int k = 0; k < SIDE; k++) now[k] = next[k];
    load_entries(next, t_values, t.column_step, first + SIDE, count);
    UNROLL for (int k = 0; k < SIDE; k++) {
      if (row == first + k) solved[row] = x * inverse;
      barrier(CLK_LOCAL_MEM_FENCE);
      if (row > first + k) x -= now[k] * solved[first + k];
    }
    first += SIDE;
  } while (first < t.rows);
  if (row < t.rows) *b_values = x * inverse;
}
