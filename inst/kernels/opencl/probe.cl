/* Kernels with which check_setup() and "auto" try a device. */

/* Replaces x[i] by log(1 + exp(x[j])), where j mirrors i within the work-group's block. This needs
 * the precision, the maths library, local memory and a barrier to be right. */
kernel void probe_arithmetic(ulong count, global real *x, local real *block) {
  const size_t item = get_local_id(0), first = get_global_id(0) - item;
  const size_t filled = min((ulong)get_local_size(0), count - first);
  if (item < filled) block[item] = log1p(exp(x[first + item]));
  barrier(CLK_LOCAL_MEM_FENCE);
  if (item < filled) x[first + item] = block[filled - 1 - item];
}

/* Reads and writes each value once. */
kernel void probe_stream(ulong count, global ulong *x) {
  const size_t i = get_global_id(0);
  if (i < count) x[i] = ~x[i];
}

/* Each work-item does 16 multiply-adds a step, and nothing else. */
kernel void probe_products(uint steps, global real *out) {
  real4 sums = (real4)(0, 1, 2, 3) + (real)get_global_id(0);
  for (uint step = 0; step < steps; step++) {
    sums = (((sums * 0.75 + 1) * 0.5 + 2) * 0.25 + 3) * 0.625 + 4;
  }
  out[get_global_id(0)] = (sums.x + sums.y) + (sums.z + sums.w);
}
