/* A matrix in compressed rows times a dense one. The host cuts the rows into blocks of at most
 * BLOCK entries (matrix/sparse.h), so every group has the same work however unequal the rows are.
 * GROUP, a power of two, is the size of a group. `value` is null if every entry is 1. */

#define EACH(u) _Pragma("unroll") for (int u = 0; u < BLOCK / GROUP; u++)

/* The sum over `width` neighbouring items, in the first of them. Every item must call it. */
CLB_SHARED double team_sum(double sum, int width, local double *scratch) {
  const int item = get_local_id(0), lane = item & (width - 1);
  for (int reach = width / 2; reach > 0; reach /= 2) {
    if (lane >= reach && lane < 2 * reach) scratch[item] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < reach) sum += scratch[item + reach];
  }
  return sum;
}

/* A block is (first row, rows, first entry, entries). With no rows it is a piece of a long row,
 * and its first number is the piece's place in `pieces`. */
kernel void multiply_blocks(uint columns, ulong first_column, ulong rows, ulong inner,
                            ulong piece_count, global const int4 *restrict blocks,
                            global const int *restrict start, global const int *restrict index,
                            global const double *restrict value,
                            global const double *restrict dense, global double *restrict pieces,
                            global double *restrict out) {
  local double products[BLOCK], scratch[GROUP];
  const int item = get_local_id(0);
  const int4 block = blocks[(uint)get_group_id(0) / columns];
  const ulong column = first_column + (uint)get_group_id(0) % columns;
  global const double *x = dense + column * inner;

  int at[BLOCK / GROUP];
  double factor[BLOCK / GROUP];
  EACH(u) {
    const bool inside = item + u * GROUP < block.w;
    at[u] = inside ? index[block.z + item + u * GROUP] : -1;
    factor[u] = inside && value ? value[block.z + item + u * GROUP] : 1;
  }

  /* As many items to a row as there are to spare. */
  const int shift = max(clz(max(block.y, 1) - 1) - clz(GROUP - 1), 0), width = 1 << shift;
  const int lane = item & (width - 1), row = item >> shift;
  int from = 0, to = block.y == 0 ? block.w : 0;
  if (row < block.y) {
    from = start[block.x + row] - block.z;
    to = start[block.x + row + 1] - block.z;
  }
  EACH(u) factor[u] *= at[u] >= 0 ? x[at[u]] : 0;
  EACH(u) products[item + u * GROUP] = factor[u];
  barrier(CLK_LOCAL_MEM_FENCE);

  double sum = 0;
  for (int k = from + lane; k < to; k += width) sum += products[k];
  sum = team_sum(sum, width, scratch);
  if (lane == 0 && row < block.y) out[block.x + row + column * rows] = sum;
  if (item == 0 && block.y == 0) pieces[block.x + column * piece_count] = sum;

  for (int more = GROUP + item; more < block.y; more += GROUP) {
    const int end = start[block.x + more + 1] - block.z;
    double total = 0;
    for (int k = start[block.x + more] - block.z; k < end; k++) total += products[k];
    out[block.x + more + column * rows] = total;
  }
}

/* A long row is (row, unused, first piece, pieces). `width` items share each. */
kernel void join_pieces(uint long_count, uint columns, ulong first_column, ulong rows,
                        ulong piece_count, int width, global const int4 *long_rows,
                        global const double *pieces, global double *out) {
  local double scratch[GROUP];
  const ulong team = get_global_id(0) / width, column = first_column + team / long_count;
  const int lane = get_local_id(0) & (width - 1);
  const bool active = team / long_count < columns;
  const int4 row = long_rows[team % long_count];
  double sum = 0;
  for (int k = lane; active && k < row.w; k += width)
    sum += pieces[row.z + k + column * piece_count];
  sum = team_sum(sum, width, scratch);
  if (active && lane == 0) out[row.x + column * rows] = sum;
}

/* Writes the entries into a matrix of zeros. */
kernel void spread(ulong rows, global const int *start, global const int *index,
                   global const double *value, global double *out) {
  const size_t i = get_global_id(0);
  if (i >= rows) return;
  for (int k = start[i]; k < start[i + 1]; k++) out[i + index[k] * rows] = value ? value[k] : 1;
}
