/* Kernels that move elements. Each loops over its work, so any launch size is right. */

#define TILE 32

/* A tile goes through local memory, so that both reads and writes run down columns. */
kernel void transpose(ulong rows, ulong columns, global const real *from, global real *to) {
  local real tile[TILE][TILE + 1];
  const ulong down = (rows + TILE - 1) / TILE, tiles = down * ((columns + TILE - 1) / TILE);
  for (ulong t = get_group_id(0); t < tiles; t += get_num_groups(0)) {
    const ulong top = t % down * TILE, left = t / down * TILE;
#pragma unroll 4
    for (uint k = get_local_id(0); k < TILE * TILE; k += get_local_size(0)) {
      const ulong i = top + k % TILE, j = left + k / TILE;
      if (i < rows && j < columns) tile[k / TILE][k % TILE] = from[i + j * rows];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll 4
    for (uint k = get_local_id(0); k < TILE * TILE; k += get_local_size(0)) {
      const ulong i = top + k / TILE, j = left + k % TILE;
      if (i < rows && j < columns) to[j + i * columns] = tile[k % TILE][k / TILE];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
}

/* The position of element k of a selection (matrix/select.h), or -1 if an index is missing. */
static inline long locate(ulong k, ulong height, ulong stride, ulong first_row,
                          global const long *row_at, ulong first_column,
                          global const long *column_at) {
  const ulong a = k % height, b = k / height;
  const long i = row_at ? row_at[a] : (long)(first_row + a);
  const long j = column_at ? column_at[b] : (long)(first_column + b);
  return i < 0 || j < 0 ? -1 : i + j * (long)stride;
}

#define SELECTION                                                                      \
  ulong count, ulong height, ulong stride, ulong first_row, global const long *row_at, \
      ulong first_column, global const long *column_at

kernel void gather(SELECTION, global const real *from, global real *to, ulong to_count) {
  for (ulong k = get_global_id(0); k < to_count; k += get_global_size(0)) {
    const long at = locate(k, height, stride, first_row, row_at, first_column, column_at);
    to[k] = at < 0 ? clb_na() : from[at];
  }
}

kernel void scatter(SELECTION, global real *to, global const real *from, ulong from_count) {
  for (ulong k = get_global_id(0); k < count; k += get_global_size(0)) {
    const long at = locate(k, height, stride, first_row, row_at, first_column, column_at);
    if (at >= 0) to[at] = from[k < from_count ? k : k % from_count];
  }
}
