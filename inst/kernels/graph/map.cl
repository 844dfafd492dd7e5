/* Stores an expression. Each group takes UNROLL elements for each of its items. */
kernel void map(INPUT_PARAMETERS, ulong rows, ulong count, global real *restrict out) {
  const inputs in = INPUTS;
  const INDEX items = get_local_size(0);
  const INDEX first = (INDEX)get_group_id(0) * items * UNROLL + (INDEX)get_local_id(0);
  operands x[UNROLL];
  EACH(u) {
    const INDEX k = min(first + u * items, (INDEX)count - 1);
    x[u] = load(&in, k, k % (INDEX)rows, k / (INDEX)rows);
  }
  EACH(u) {
    if (first + u * items < (INDEX)count) out[first + u * items] = compute(&in, x[u]);
  }
}
