/* A matrix in compressed rows times a dense one. The host cuts the rows into blocks of at most
 * BLOCK entries (matrix/sparse.h), so every group has the same work however unequal the rows are.
 * GROUP, a power of two, is the size of a group. `value` is null if every entry is 1. */

#define UP_TO(u, count) _Pragma("unroll") for (int u = 0; u < (count); u++)
#define EACH(u) UP_TO(u, BLOCK / GROUP)

/* The sum over `width` neighbouring items, in the first of them. Every item must call it. */
CLB_INLINE real team_sum(real sum, int width, local real *scratch) {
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
                            global const real *restrict value, global const real *restrict dense,
                            global real *restrict pieces, global real *restrict out) {
  local real products[BLOCK], scratch[GROUP];
  const int item = get_local_id(0);
  const int4 block = blocks[(uint)get_group_id(0) / columns];
  const ulong column = first_column + (uint)get_group_id(0) % columns;
  global const real *x = dense + column * inner;

  int at[BLOCK / GROUP];
  real factor[BLOCK / GROUP];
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

  real sum = 0;
  for (int k = from + lane; k < to; k += width) sum += products[k];
  sum = team_sum(sum, width, scratch);
  if (lane == 0 && row < block.y) out[block.x + row + column * rows] = sum;
  if (item == 0 && block.y == 0) pieces[block.x + column * piece_count] = sum;

  for (int more = GROUP + item; more < block.y; more += GROUP) {
    const int end = start[block.x + more + 1] - block.z;
    real total = 0;
    for (int k = start[block.x + more] - block.z; k < end; k++) total += products[k];
    out[block.x + more + column * rows] = total;
  }
}

/* A long row is (row, unused, first piece, pieces). `width` items share each. */
kernel void join_pieces(uint long_count, uint columns, ulong first_column, ulong rows,
                        ulong piece_count, int width, global const int4 *long_rows,
                        global const real *pieces, global real *out) {
  local real scratch[GROUP];
  const ulong team = get_global_id(0) / width, column = first_column + team / long_count;
  const int lane = get_local_id(0) & (width - 1);
  const bool active = team / long_count < columns;
  const int4 row = long_rows[team % long_count];
  real sum = 0;
  for (int k = lane; active && k < row.w; k += width)
    sum += pieces[row.z + k + column * piece_count];
  sum = team_sum(sum, width, scratch);
  if (active && lane == 0) out[row.x + column * rows] = sum;
}

#if SLOTS
#define GAP UINT_MAX

/* Entries are read once. Where the cache can be told so, they do not push the vector out of it. */
CLB_INLINE uint stream_code(global const uint *from) {
#if PTX
  uint code;
  __asm__("ld.global.cs.u32 %0, [%1];" : "=r"(code) : "l"((ulong)from));
  return code;
#else
  return *from;
#endif
}

CLB_INLINE real stream_value(global const real *from) {
  real value;
#if !PTX
  value = *from;
#elif defined(CLB_SINGLE)
  __asm__("ld.global.cs.f32 %0, [%1];" : "=f"(value) : "l"((ulong)from));
#else
  __asm__("ld.global.cs.f64 %0, [%1];" : "=d"(value) : "l"((ulong)from));
#endif
  return value;
}

/* An item's next AHEAD entries, GROUP apart. */
typedef struct {
  uint code[AHEAD];
  int base[AHEAD];
  real value[AHEAD];
} entries;

CLB_INLINE entries load_entries(size_t first, int left, global const int *base,
                                global const uint *code, global const real *value) {
  entries next;
  UP_TO(u, AHEAD) {
    const bool inside = u * GROUP < left;
    const size_t at = first + u * GROUP;
    next.code[u] = inside ? stream_code(code + at + get_local_id(0)) : GAP;
    next.base[u] = inside ? base[at / STEP] : 0;
    next.value[u] = inside && value ? stream_value(value + at + get_local_id(0)) : 1;
  }
  return next;
}

/* Adds each run of spare slots to the slot of the row that owns it. */
CLB_INLINE void fold_spares(local real *sums, global const ushort *owner) {
  for (int first = get_local_id(0); first < SPARES; first += GROUP) {
    const ushort row = owner[first];
    if (row == USHRT_MAX || (first > 0 && owner[first - 1] == row)) continue;
    real sum = sums[row];
    for (int k = first; k < SPARES && owner[k] == row; k++) sum += sums[SLOTS - SPARES + k];
    sums[row] = sum;
  }
}

/* The layout of matrix/sparse_tiles.h. A tile is (band, first step, steps, piece); it writes a sum
 * for each row of its band. Entries are loaded a turn before they are added. */
kernel void multiply_tiles(ulong rows, ulong height, ulong dense_start, ulong pieces_start,
                           global const int4 *restrict tiles, global const ushort *restrict owner,
                           global const int *restrict base, global const uint *restrict code,
                           global const real *restrict value, global const real *restrict dense,
                           global real *restrict pieces) {
  local real sums[SLOTS];
  const int item = get_local_id(0);
  const int4 tile = tiles[get_group_id(0)];
  global const real *x = dense + dense_start;
  size_t first = (size_t)tile.y * STEP;
  entries next = load_entries(first, tile.z * STEP, base, code, value);
  for (int k = item; k < SLOTS; k += GROUP) sums[k] = 0;

  for (int left = tile.z * STEP; left > 0; left -= AHEAD * GROUP) {
    const entries now = next;
    real factor[AHEAD];
    UP_TO(u, AHEAD) factor[u] = now.code[u] != GAP ? x[now.base[u] + now.code[u] / SLOTS] : 0;
    first += AHEAD * GROUP;
    next = load_entries(first, left - AHEAD * GROUP, base, code, value);
    UP_TO(u, AHEAD) {
      barrier(CLK_LOCAL_MEM_FENCE);
      if (now.code[u] != GAP) sums[now.code[u] % SLOTS] += now.value[u] * factor[u];
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  fold_spares(sums, owner + (size_t)tile.x * SPARES);
  barrier(CLK_LOCAL_MEM_FENCE);

  const int count = min(height, rows - tile.x * height);
  for (int i = item; i < count; i += GROUP) pieces[pieces_start + tile.w * height + i] = sums[i];
}

/* `width` items add up each row's pieces, one from each tile of its band. */
kernel void join_tiles(ulong rows, ulong height, ulong out_start, int width,
                       global const int *restrict first_tile, global const real *restrict pieces,
                       global real *restrict out) {
  local real scratch[GROUP];
  const ulong row = get_global_id(0) >> (31 - clz(width));
  const int lane = get_local_id(0) & (width - 1);
  real sum = 0;
  if (row < rows) {
    const uint band = (uint)row / (uint)height, end = first_tile[band + 1];
#pragma unroll 4
    for (uint t = first_tile[band] + lane; t < end; t += width)
      sum += pieces[t * height + row - band * height];
  }
  sum = team_sum(sum, width, scratch);
  if (row < rows && lane == 0) out[out_start + row] = sum;
}
#endif
