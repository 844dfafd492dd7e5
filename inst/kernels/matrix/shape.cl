/* Kernels that move elements. Each loops over its work, so any launch size is right. */
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

#define TILE 32

/* A tile goes through local memory, so that both reads and writes run down columns. */
kernel void transpose(ulong rows, ulong columns, global const double *from, global double *to) {
  local double tile[TILE][TILE + 1];
  const ulong down = (rows + TILE - 1) / TILE, tiles = down * ((columns + TILE - 1) / TILE);
  for (ulong t = get_group_id(0); t < tiles; t += get_num_groups(0)) {
    const ulong top = t % down * TILE, left = t / down * TILE;
    for (uint k = get_local_id(0); k < TILE * TILE; k += get_local_size(0)) {
      const ulong i = top + k % TILE, j = left + k / TILE;
      if (i < rows && j < columns) tile[k / TILE][k % TILE] = from[i + j * rows];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint k = get_local_id(0); k < TILE * TILE; k += get_local_size(0)) {
      const ulong i = top + k / TILE, j = left + k % TILE;
      if (i < rows && j < columns) to[j + i * columns] = tile[k % TILE][k / TILE];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
}
