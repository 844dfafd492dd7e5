/* Covariance matrices of Gaussian processes, and their derivatives: see linalg/algebra.h. */

/* How many columns, or inputs, a work-item takes at a time. */
#define SHARE 8

kernel GROUP(ITEMS) void covariance(int kind, global const real *a_values, view a,
                                    global const real *b_values, view b, global const real *scales,
                                    view s, global real *values, view c, uint first_group) {
  const uint down = (c.rows + ITEMS - 1) / ITEMS, group = first_group + get_group_id(0);
  const long row = (long)(group % down) * ITEMS + get_local_id(0),
             left = (long)(group / down) * SHARE;
  /* Intel's CPU runtime turns a plain `left - row > c.above` into wrong bounds for the items. */
  if (row >= c.rows || max(left - row, 0L) > max(c.above, 0L)) return;
  scales += at(s, 0, 0);
  real squares[SHARE] = {0};
  for (int input = 0; input < a.columns; input++) {
    const real own = a_values[at(a, row, input)], rate = scales[2 + input];
    UNROLL for (int j = 0; j < SHARE; j++) {
      const real step = (own - b_values[at(b, min(left + j, b.rows - 1), input)]) * rate;
      squares[j] += step * step;
    }
  }
  UNROLL for (int j = 0; j < SHARE; j++) {
    const real value = scales[0] * clb_correlate(kind, squares[j]).value;
    if (in_band(c, row, left + j))
      values[at(c, row, left + j)] = value + (row == left + j ? scales[1] : 0);
  }
}

/* A group takes one column of the weights, for SHARE inputs. */
kernel GROUP(ITEMS) void covariance_slopes(int kind, global const real *x_values, view x,
                                           global const real *scales, view s,
                                           global const real *weights, view w, global real *sums,
                                           view out, uint first_group) {
  local real partial[SHARE + 1][ITEMS];
  const uint group = first_group + get_group_id(0);
  const int item = get_local_id(0), rounds = (x.columns + SHARE - 1) / SHARE;
  const long column = group / rounds, first = (group - column * rounds) * SHARE;
  scales += at(s, 0, 0);
  real own[SHARE + 1] = {0};
  for (long row = column + 1 + item; row < w.rows; row += ITEMS) {
    real square = 0;
    for (int input = 0; input < x.columns; input++) {
      const real step =
          (x_values[at(x, row, input)] - x_values[at(x, column, input)]) * scales[2 + input];
      square += step * step;
    }
    const clb_correlation correlation = clb_correlate(kind, square);
    const real weight = weights[at(w, row, column)];
    own[SHARE] += weight * correlation.value;
    REPEAT(k, x.columns - first, SHARE) {
      const real step = (x_values[at(x, row, first + k)] - x_values[at(x, column, first + k)]) *
                        scales[2 + first + k];
      own[k] += weight * correlation.slope * step * step;
    }
  }
  UNROLL for (int k = 0; k <= SHARE; k++) partial[k][item] = own[k];
  for (int width = ITEMS / 2; width > 0; width /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k <= SHARE && item < width; k++) partial[k][item] += partial[k][item + width];
  }
  if (item > 0) return;
  REPEAT(k, x.columns - first, SHARE) sums[at(out, 2 + first + k, column)] = partial[k][0];
  if (first > 0) return;
  sums[at(out, 0, column)] = partial[SHARE][0];
  sums[at(out, 1, column)] = weights[at(w, column, column)];
}

/* A group takes SIDE rows. */
kernel GROUP(ITEMS) void square_rows(global const real *values, view x, global real *sums,
                                     view out) {
  local real partial[ITEMS];
  const int item = get_local_id(0);
  const long row = (long)get_group_id(0) * SIDE + item % SIDE,
             columns = row < x.rows ? x.columns : 0;
  real sum = 0;
  _Pragma("unroll 8") for (long column = item / SIDE; column < columns; column += SIDE) {
    const real value = values[at(x, row, column)];
    sum += value * value;
  }
  partial[item] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (item >= SIDE || row >= x.rows) return;
  for (int slice = 1; slice < SIDE; slice++) sum += partial[item + slice * SIDE];
  sums[at(out, row, 0)] = sum;
}
