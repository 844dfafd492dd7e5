/* LU with partial pivoting of one panel. A work-item keeps one row, which stays where it is: only
 * its position changes, and permute_rows moves whole rows afterwards. The row is shifted by a
 * place at each step, so that the current column is always its first entry. */

/* What a group publishes: its best row, then that row's position (-1 for none) and index. */
#define OFFER (PANEL + 2)

/* The first candidate of the largest size, or NaN, known to all. A double's last 8 bits make room
 * for the work-item. `best` is two zeros, and `other` becomes so for the next call. */
INLINE int largest(bool candidate, real value, local uint *best, local uint *other) {
#ifdef CLB_SINGLE
  const ulong bits = (ulong)(as_uint(value) & INT_MAX) << 32;
#else
  const ulong bits = as_ulong(fabs(value));
#endif
  const uint high = candidate ? (uint)(bits >> 32) + 1 : 0;
  atomic_max(best, high);
  barrier(CLK_LOCAL_MEM_FENCE);
  if (high == best[0]) atomic_max(best + 1, ((uint)bits & ~255U) | (255 - (uint)get_local_id(0)));
  if (get_local_id(0) < 2) other[get_local_id(0)] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  return 255 - (best[1] & 255);
}

/* Copies the best of `count` offers to `pivot`. */
INLINE void choose_pivot(local real *pivot, volatile global const real *offers, int count,
                         local uint *best, local int *groups) {
  const int item = get_local_id(0);
  real size = -1;
  groups[item] = 0;
  for (int group = item; group < count; group += ITEMS) {
    volatile global const real *offer = offers + group * OFFER;
    const real head = offer[0], position = offer[PANEL];
    const real offered = fabs(await(offer, head));
    if (await(offer + PANEL, position) < 0 || offered <= size || isnan(size)) continue;
    groups[item] = group;
    size = offered;
  }
  const int group = groups[largest(!(size < 0), size, best, best + 2)];
  if (item < OFFER && count > 0) pivot[item] = collect(offers + group * OFFER + item);
  barrier(CLK_LOCAL_MEM_FENCE);
}

/* Afterwards moves[j] is the row that belongs at position j, and moves[PANEL + j] the position at
 * which row j belongs, for each j below the panel's width. */
kernel GROUP(ITEMS) void lu_panel(global real *values, view a, steps s,
                                  volatile global real *exchange, global int *positions,
                                  global int *moves) {
  local real pivot[OFFER];
  local uint best[4];
  local int groups[ITEMS];
  const int item = get_local_id(0), own = get_global_id(0), width = a.columns;
  const int rivals = get_num_groups(0) > 1 ? get_num_groups(0) : 0,
            start = max((int)s.first - 1, 0);
  const bool present = own < a.rows;
  int position = !present ? -1 : s.first > 0 ? positions[own] : own;
  real row[PANEL];
  UNROLL for (int j = 0; j < PANEL; j++) {
    row[j] = position >= start && start + j < width ? values[at(a, own, start + j)] : 0;
  }
  if (item < 4) best[item] = 0;

  int step = s.first;
  do {
    const int column = step - 1;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    choose_pivot(pivot, exchange + slot_of(s, column), step > 0 ? rivals : 0, best, groups);
    if (step > 0) {
      const int chosen = (int)pivot[PANEL], origin = (int)pivot[PANEL + 1];
      if (origin / ITEMS == get_group_id(0) && column + item < width) {
        values[at(a, origin, column + item)] = pivot[item];
      }
      position = position == chosen ? column : position == column ? chosen : position;
      const real factor = pivot[0] == 0 ? 0 : row[0] / pivot[0];
      if (position > column) values[at(a, own, column)] = factor;
      UNROLL for (int j = 1; j < PANEL; j++) row[j - 1] = row[j] - factor * pivot[j];
    }
    if (largest(position >= step, row[0], best + 2, best) == item) {
      UNROLL for (int j = 0; j < PANEL; j++) pivot[j] = row[j];
      pivot[PANEL] = position >= step ? position : -1;
      pivot[PANEL + 1] = own;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < OFFER && rivals > 0) {
      publish(exchange + slot_of(s, step) + get_group_id(0) * OFFER + item, pivot[item]);
    }
  } while (++step <= s.last);

  if (!present) return;
  positions[own] = position;
  UNROLL for (int j = 0; j < PANEL; j++) {
    if (position >= s.last && s.last + j < width) values[at(a, own, s.last + j)] = row[j];
  }
  if (s.last == width && position < width) moves[position] = own;
  if (s.last == width && own < width) moves[PANEL + own] = position;
}

/* Applies a panel's moves to all columns of `a`, whose first row is the panel's. The record of
 * the rows' origins counts as one more column. */
kernel GROUP(ITEMS) void permute_rows(global real *values, view a, global int *order, int first_row,
                                      global const int *moves, int width) {
  const int slot = get_local_id(0) % (2 * PANEL), j = slot % PANEL;
  const long column = get_global_id(0) / (2 * PANEL);
  const int other = j < width ? moves[slot] : j;
  const int from = slot < PANEL ? other : j, to = slot < PANEL ? j : other;
  const bool moving = from != to && (slot < PANEL || to >= width);
  real value = 0;
  if (moving && column < a.columns) value = values[at(a, from, column)];
  if (moving && column == a.columns) value = order[first_row + from];
  barrier(CLK_GLOBAL_MEM_FENCE);
  if (moving && column < a.columns) values[at(a, to, column)] = value;
  if (moving && column == a.columns) order[first_row + to] = (int)value;
}
