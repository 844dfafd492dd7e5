kernel void fill_random(clb_distribution from, ulong count, global double *out) {
  for (ulong pair = get_global_id(0); 2 * pair < count; pair += get_global_size(0)) {
    const clb_random_pair x = clb_draw_pair(from, pair);
    out[2 * pair] = x.even;
    if (2 * pair + 1 < count) out[2 * pair + 1] = x.odd;
  }
}
