/* How the product c = a b' is shared among work-groups. Both operands have the inner dimension,
 * the depth, as their columns. A group takes one tile of c over one split of the depth. */

typedef struct {
  long first_group;
  long split_depth; /* a multiple of 16 */
  long split_step;  /* between the splits' partial results */
  long adds;        /* whether c's values count */
  long negates;     /* whether the product is subtracted */
} plan;

INLINE real sign_of(plan p) { return p.negates ? -1 : 1; }

typedef struct {
  long row, column, first, last; /* the corner, and the depths at which it can be non-zero */
  long shift;                    /* of this split's result */
  bool wanted, whole;            /* whether some of it, and all of it, is in the band of c */
} tile;

/* Neighbouring groups fill a strip of this many tiles' height, so they share operands in cache. */
#define STRIP 12

INLINE tile find_tile(view a, view b, view c, plan p, int rows, int columns) {
  const uint down = (c.rows + rows - 1) / rows, across = (c.columns + columns - 1) / columns;
  const uint group = p.first_group + get_group_id(0);
  const uint split = group / (down * across), index = group % (down * across);
  const uint top = index / (STRIP * across) * STRIP, within = index % (STRIP * across);
  const uint height = min(down - top, (uint)STRIP);
  tile t;
  t.row = (long)(top + within % height) * rows;
  t.column = (long)(within / height) * columns;
  /* Long sums go first, so that the last groups to start are the quick ones. */
  if (a.above < a.columns) t.row = (long)(down - 1) * rows - t.row;
  if (b.above < b.columns) t.column = (long)(across - 1) * columns - t.column;
  t.first = max(split * p.split_depth, max(t.row - a.below, t.column - b.below)) & ~15L;
  t.last = min(min((split + 1) * p.split_depth, a.columns),
               min(t.row + rows + a.above, t.column + columns + b.above));
  t.shift = split * p.split_step;
  t.wanted =
      t.row - (t.column + columns - 1) <= c.below && t.column - (t.row + rows - 1) <= c.above;
  t.whole = in_band(c, t.row + rows - 1, t.column) && in_band(c, t.row, t.column + columns - 1);
  return t;
}

/* The part of c that a work-item writes, counted from its first element, in cheap integers. */
typedef struct {
  global real *corner;
  long step;
  int rows, columns, below, above;
} window;

INLINE window open_window(global real *values, view c, tile t, int row, int column) {
  const long top = t.row + row, left = t.column + column, far = 1024;
  window w;
  w.corner = values + t.shift + at(c, top, left);
  w.step = c.column_step;
  w.rows = min(c.rows - top, far);
  w.columns = min(c.columns - left, far);
  w.below = clamp(c.below - (top - left), -far, far);
  w.above = clamp(c.above + (top - left), -far, far);
  return w;
}

/* Compiles `work` a second time for a whole tile, whose tests then fold away. */
#define WITH_WINDOW(w, t, work)                            \
  if ((t).whole) {                                         \
    (w).rows = (w).columns = (w).below = (w).above = 1024; \
    work;                                                  \
  } else {                                                 \
    work;                                                  \
  }

INLINE bool in_window(window w, int row, int column) {
  return row < w.rows && column < w.columns && row - column <= w.below && column - row <= w.above;
}

/* Sums start from c, so that its latency overlaps that of the first operands. */
INLINE real start_sum(window w, plan p, int row, int column) {
  return p.adds && in_window(w, row, column) ? w.corner[row + column * w.step] : 0;
}

INLINE void finish_sum(window w, int row, int column, real sum) {
  if (in_window(w, row, column)) w.corner[row + column * w.step] = sum;
}
