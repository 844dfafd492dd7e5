/* Products with a few columns, which run at the speed of memory, and the sum of split products.
 * ITEMS is the size of a group. */

#define THIN 4

INLINE void thin_sums(real sum[THIN], int width, global const real *a, long a_step,
                      global const real *b, long b_step, long b_gap, int columns, int count) {
  _Pragma("unroll 8") for (int k = 0; k < count; k++) {
    const real left = a[k * a_step];
    REPEAT(j, width, THIN) sum[j] += left * b[k * b_step + min(j, columns - 1) * b_gap];
  }
}

/* A tile is ITEMS / slices rows by THIN columns; each row's sum is shared by `slices` work-items.
 */
kernel GROUP(ITEMS) void multiply_thin(global const real *a_values, view a,
                                       global const real *b_values, view b, global real *c_values,
                                       view c, plan p, int slices) {
  local real partial[THIN][ITEMS];
  const int item = get_local_id(0), rows = ITEMS / slices;
  const bool along = a.column_step == 1;
  const int row = along ? item / slices : item % rows, slice = along ? item % slices : item / rows;
  const tile t = find_tile(a, b, c, p, rows, THIN);
  const int columns = min(c.columns - t.column, (long)THIN);
  const int count = t.row + row < a.rows ? (t.last - t.first - slice + slices - 1) / slices : 0;
  a_values += at(a, t.row + row, t.first + slice);
  b_values += at(b, t.column, t.first + slice);
  const long a_step = slices * a.column_step, b_step = slices * b.column_step;
  real sum[THIN] = {0};
  if (columns == 1) {
    thin_sums(sum, 1, a_values, a_step, b_values, b_step, 0, 1, count);
  } else {
    thin_sums(sum, THIN, a_values, a_step, b_values, b_step, b.row_step, columns, count);
  }
  UNROLL for (int j = 0; j < THIN; j++) partial[j][item] = sum[j];
  for (int width = slices / 2; width > 0; width /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int j = 0; j < columns && slice < width; j++) {
      partial[j][item] += partial[j][item + (along ? width : width * rows)];
    }
  }
  const window w = open_window(c_values, c, t, row, 0);
  for (int j = 0; j < columns && slice == 0; j++) {
    finish_sum(w, 0, j, start_sum(w, p, 0, j) + sign_of(p) * partial[j][item]);
  }
}

/* Adds the splits in a fixed order, so a rerun gives the same bits. */
kernel GROUP(ITEMS) void add_splits(global const real *part_values, view part,
                                    global real *c_values, view c, plan p, int splits) {
  const long row = get_global_id(0) % c.rows, column = get_global_id(0) / c.rows;
  if (!in_band(c, row, column)) return;
  part_values += at(part, row, column);
  real sum = 0;
  _Pragma("unroll 8") for (int split = 0; split < splits; split++) sum +=
      part_values[split * p.split_step];
  c_values += at(c, row, column);
  *c_values = (p.adds ? *c_values : 0) + sign_of(p) * sum;
}
