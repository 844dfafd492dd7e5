/* Moving values between views. A group has SIDE x SIDE work-items. */

#define COPY_TILE (2 * SIDE)

/* Element `i` of a tile, counted along the direction in which `v` is contiguous. */
INLINE int2 tile_place(view v, int i) {
  const int2 place = (int2)(i % COPY_TILE, i / COPY_TILE);
  return v.row_step == 1 ? place : place.yx;
}

/* Fills the band of `to`, with zeros where `from` is outside its own. */
kernel GROUP(ITEMS) void copy(global const real *from_values, view from, global real *to_values,
                              view to) {
  local real held[COPY_TILE][COPY_TILE + 1];
  const uint down = (to.rows + COPY_TILE - 1) / COPY_TILE, group = get_group_id(0);
  const long top = (long)(group % down) * COPY_TILE, left = (long)(group / down) * COPY_TILE;
  UNROLL for (int i = 0; i < 4; i++) {
    const int2 place = tile_place(from, get_local_id(0) + i * ITEMS);
    const long row = top + place.x, column = left + place.y;
    const bool read = in_band(from, row, column) && in_band(to, row, column);
    held[place.y][place.x] = read ? from_values[at(from, row, column)] : 0;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  UNROLL for (int i = 0; i < 4; i++) {
    const int2 place = tile_place(to, get_local_id(0) + i * ITEMS);
    const long row = top + place.x, column = left + place.y;
    if (in_band(to, row, column)) to_values[at(to, row, column)] = held[place.y][place.x];
  }
}

/* x = factor x + term in the band. A factor of zero discards x, whatever it holds. */
kernel GROUP(ITEMS) void rescale(global real *values, view x, real factor, real term) {
  const long row = get_global_id(0) % x.rows, column = get_global_id(0) / x.rows;
  if (!in_band(x, row, column)) return;
  values += at(x, row, column);
  *values = factor == 0 ? term : factor * *values + term;
}
