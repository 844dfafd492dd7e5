/* Householder QR of one panel. A group takes ITEMS rows. A work-item keeps PANEL of them, SLICES
 * apart, in one column. What a group publishes is the products of the current column with every
 * column, below the diagonal: they give the reflector and its effect in one round. */

#define SLICES (ITEMS / PANEL)

/* Adds the slices' values for each column, in a fixed order. */
INLINE real add_slices(local const real *partial, int column) {
  real sum = 0;
  UNROLL for (int slice = 0; slice < SLICES; slice++) sum += partial[column * SLICES + slice];
  return sum;
}

INLINE real add_records(volatile global const real *records, int count) {
  real sum = 0;
  for (int first = get_local_id(0) % SLICES; first < count; first += 4 * SLICES) {
    real seen[4];
    UNROLL for (int i = 0; i < 4; i++) {
      seen[i] = first + i * SLICES < count ? records[(first + i * SLICES) * PANEL] : 0;
    }
    UNROLL for (int i = 0; i < 4; i++) sum +=
        await(records + (first + i * SLICES) * PANEL, seen[i]);
  }
  return sum;
}

/* Shows the group a column's entries below the diagonal. */
INLINE void share_column(local real *shared, const real own[PANEL], int column, long top) {
  const int slice = get_local_id(0) % SLICES, diagonal = max(column - top, -1L);
  if (get_local_id(0) / SLICES == column) {
    UNROLL for (int i = 0; i < PANEL; i++) {
      shared[slice + i * SLICES] = slice + i * SLICES > diagonal ? own[i] : 0;
    }
  }
}

/* A slot of `exchange` is the diagonal's row, then a record per group, of which `records` count.
 * Signs are LINPACK's, as in R's qr(): only a zero column and the last row are not reflected. */
kernel GROUP(ITEMS) void qr_panel(global real *values, view a, steps s,
                                  volatile global real *exchange, int records, global real *scales,
                                  long first_scale) {
  local real shared[ITEMS], partial[ITEMS];
  const int item = get_local_id(0), slice = item % SLICES, column = item / SLICES;
  const long top = (long)get_group_id(0) * ITEMS;
  const int rows = column < a.columns ? min(a.rows - top, (long)ITEMS) : 0;
  values += at(a, top + slice, column);
  real own[PANEL];
  UNROLL for (int i = 0; i < PANEL; i++) {
    const bool needed = slice + i * SLICES < rows && column + 1 >= s.first;
    own[i] = needed ? values[i * SLICES * a.row_step] : 0;
  }
  share_column(shared, own, s.first - 1, top);

  int step = s.first;
  do {
    const int done = step - 1;
    volatile global const real *published = exchange + slot_of(s, done);
    real head = step > 0 ? published[done] : 0, own_head = step > 0 ? published[column] : 0;
    partial[item] = add_records(published + PANEL + column, step > 0 ? records : 0);
    own_head = await(published + column, own_head);
    head = await(published + done, head);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (step > 0) {
      const real norm = sqrt(head * head + add_slices(partial, done));
      const bool reflects = norm != 0 && step < a.rows;
      const real diagonal = head < 0 ? norm : -norm, inverse = 1 / (head - diagonal);
      const real scale = reflects ? (diagonal - head) / diagonal : 0;
      const real effect = scale * (own_head + inverse * add_slices(partial, column));
      if (get_global_id(0) == 0) scales[first_scale + done] = scale;
      if (reflects && column >= done) {
        const int head_row = max(done - top, -1L) - slice;
        const real new_head = column == done ? diagonal : own_head - effect;
        const real kept = column == done ? 0 : 1,
                   added = column == done ? inverse : -effect * inverse;
        UNROLL for (int i = 0; i < PANEL; i++) {
          const real below = kept * own[i] + added * shared[slice + i * SLICES];
          own[i] = i * SLICES > head_row ? below : i * SLICES == head_row ? new_head : own[i];
        }
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    share_column(shared, own, step, top);
    barrier(CLK_LOCAL_MEM_FENCE);
    volatile global real *publishing = exchange + slot_of(s, step);
    real product = 0, next_head = 0;
    UNROLL for (int i = 0; i < PANEL; i++) {
      product += step < a.columns ? shared[slice + i * SLICES] * own[i] : 0;
      next_head = i == step / SLICES ? own[i] : next_head;
    }
    if (top == 0 && slice == step % SLICES) publish(publishing + column, next_head);
    partial[item] = product;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < PANEL)
      publish(publishing + (get_group_id(0) + 1) * PANEL + item, add_slices(partial, item));
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  } while (++step <= s.last);

  UNROLL for (int i = 0; i < PANEL; i++) {
    if (slice + i * SLICES < rows && column + 1 >= s.first)
      values[i * SLICES * a.row_step] = own[i];
  }
}

/* Adds `count` records into the first, so that many groups need not each read them all. A group
 * takes one column. */
kernel GROUP(ITEMS) void fold_records(global real *exchange, long offset, int count) {
  local real partial[ITEMS];
  const int item = get_local_id(0);
  exchange += offset + get_group_id(0);
  real sum = 0;
  for (long i = item; i < count; i += ITEMS) sum += exchange[i * PANEL];
  partial[item] = sum;
  for (int width = ITEMS / 2; width > 0; width /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < width) partial[item] += partial[item + width];
  }
  if (item == 0) *exchange = partial[0];
}

/* Writes a panel's reflectors in full: zeros above a diagonal of ones, or all zeros for one that
 * does nothing. */
kernel GROUP(ITEMS) void unpack_reflectors(global const real *a_values, view a,
                                           global const real *scales, long first_scale,
                                           global real *v_values, view v) {
  const long row = get_global_id(0) % a.rows, column = get_global_id(0) / a.rows;
  if (column >= a.columns) return;
  const real value = row > column ? a_values[at(a, row, column)] : row == column;
  v_values[at(v, row, column)] = scales[first_scale + column] == 0 ? 0 : value;
}

/* The product of reflectors V is I - V S^-1 V', where S is the upper triangle of V'V with the
 * reciprocals of the scales on its diagonal. This sets that diagonal. */
kernel GROUP(ITEMS) void set_reflector_diagonal(global real *values, view s,
                                                global const real *scales, long first_scale) {
  const long i = get_global_id(0);
  if (i >= s.rows) return;
  const real scale = scales[first_scale + i];
  values[at(s, i, i)] = scale == 0 ? 1 : 1 / scale;
}
