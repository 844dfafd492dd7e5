/* LU with partial pivoting of one panel. A work-item keeps one row, which stays where it is: only
 * its position changes, and permute_rows moves whole rows afterwards. */

/* What a group publishes: its best row's values, then that row's size and position. */
#define OFFER (PANEL + 2)

/* The first work-item with the largest size, known to all. */
INLINE int largest(double size, local double *sizes, local int *winners) {
  const int item = get_local_id(0);
  sizes[item % SIDE * SIDE + item / SIDE] = size;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (item < SIDE) {
    double best = sizes[item];
    int winner = 0;
    UNROLL for (int i = 1; i < SIDE; i++) {
      const double other = sizes[i * SIDE + item];
      winner = other > best ? i : winner;
      best = other > best ? other : best;
    }
    sizes[ITEMS + item] = best;
    winners[item] = item * SIDE + winner;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  double best = sizes[ITEMS];
  int winner = 0;
  UNROLL for (int i = 1; i < SIDE; i++) {
    const double other = sizes[ITEMS + i];
    winner = other > best ? i : winner;
    best = other > best ? other : best;
  }
  return winners[winner];
}

INLINE double entry(const double row[PANEL], int column) {
  double value = 0;
  UNROLL for (int j = 0; j < PANEL; j++) value = j == column ? row[j] : value;
  return value;
}

/* Copies the best of `count` offers to `pivot`. */
INLINE void choose_pivot(local double *pivot, volatile global const double *offers, int count,
                         local double *sizes, local int *winners, local int *groups) {
  const int item = get_local_id(0);
  double best = -2;
  groups[item] = 0;
  for (int group = item; group < count; group += ITEMS) {
    const double size = offers[group * OFFER + PANEL];
    if (size > best) groups[item] = group;
    best = fmax(best, size);
  }
  const int group = groups[largest(best, sizes, winners)];
  if (item < OFFER && count > 0) pivot[item] = offers[group * OFFER + item];
  barrier(CLK_LOCAL_MEM_FENCE);
}

INLINE void eliminate(double row[PANEL], local const double *pivot, int column) {
  const double factor = pivot[column] == 0 ? 0 : entry(row, column) / pivot[column];
  UNROLL for (int j = 0; j < PANEL; j++) {
    row[j] = j > column ? row[j] - factor * pivot[j] : j == column ? factor : row[j];
  }
}

/* Afterwards moves[j] is the row that belongs at position j, and moves[PANEL + j] the position at
 * which row j belongs, for each j below the panel's width. */
kernel GROUP(ITEMS) void lu_panel(global double *values, view a, steps s,
                                  volatile global double *exchange, volatile global uint *counter,
                                  global int *positions, global int *moves) {
  local double sizes[ITEMS + SIDE], pivot[OFFER];
  local int winners[SIDE], groups[ITEMS];
  const int own = get_global_id(0), width = a.columns, side = get_num_groups(0) * OFFER;
  const bool present = own < a.rows;
  int position = present && s.first > 0 ? positions[own] : own;
  double row[PANEL];
  UNROLL for (int j = 0; j < PANEL; j++) row[j] = present && j < width ? values[at(a, own, j)] : 0;

  int step = s.first;
  do {
    choose_pivot(pivot, exchange + (step + 1) % 2 * side, step > 0 ? get_num_groups(0) : 0, sizes,
                 winners, groups);
    if (step > 0) {
      const int column = step - 1;

      const int chosen = (int)pivot[PANEL + 1];
      position = position == chosen ? column : position == column ? chosen : position;
      if (position > column) eliminate(row, pivot, column);
    }
    /* A NaN wins, so that it spreads as it does through any other arithmetic. */
    const double value = entry(row, step);
    const double size = !present || position < step ? -1 : isnan(value) ? INFINITY : fabs(value);
    if (largest(size, sizes, winners) == get_local_id(0)) {
      volatile global double *offer = exchange + step % 2 * side + get_group_id(0) * OFFER;
      UNROLL for (int j = 0; j < PANEL; j++) offer[j] = row[j];
      offer[PANEL] = size;
      offer[PANEL + 1] = position;
    }
    await_groups(counter, s, step);
  } while (++step <= s.last);

  if (!present) return;
  positions[own] = position;
  UNROLL for (int j = 0; j < PANEL; j++) {
    if (j < width && j + 1 >= s.first) values[at(a, own, j)] = row[j];
  }
  if (s.last == width && position < width) moves[position] = own;
  if (s.last == width && own < width) moves[PANEL + own] = position;
}

/* Applies a panel's moves to all columns of `a`, whose first row is the panel's. The record of
 * the rows' origins counts as one more column. */
kernel GROUP(ITEMS) void permute_rows(global double *values, view a, global int *order,
                                      int first_row, global const int *moves, int width) {
  const int slot = get_local_id(0) % (2 * PANEL), j = slot % PANEL;
  const long column = get_global_id(0) / (2 * PANEL);
  const int other = j < width ? moves[slot] : j;
  const int from = slot < PANEL ? other : j, to = slot < PANEL ? j : other;
  const bool moving = from != to && (slot < PANEL || to >= width);
  double value = 0;
  if (moving && column < a.columns) value = values[at(a, from, column)];
  if (moving && column == a.columns) value = order[first_row + from];
  barrier(CLK_GLOBAL_MEM_FENCE);
  if (moving && column < a.columns) values[at(a, to, column)] = value;
  if (moving && column == a.columns) order[first_row + to] = (int)value;
}
