kernel void fill_random(clb_seed seed, ulong stream, int is_normal, real shift, real scale,
                        ulong count, global real *out) {
  const clb_distribution from = {seed, stream, is_normal, shift, scale};
  for (ulong pair = get_global_id(0); 2 * pair < count; pair += get_global_size(0)) {
    const clb_random_pair x = clb_draw_pair(from, pair);
    out[2 * pair] = x.even;
    if (2 * pair + 1 < count) out[2 * pair + 1] = x.odd;
  }
}
