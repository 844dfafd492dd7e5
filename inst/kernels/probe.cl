/* Kernels with which check_setup() tries a device. */

/* Replaces x[i] by log(1 + exp(x[j])), where j mirrors i within the work-group's block. This needs
 * double precision, the maths library, local memory and a barrier to be right. */
kernel void probe_arithmetic(ulong count, global double *x, local double *block) {
  const size_t item = get_local_id(0), first = get_global_id(0) - item;
  const size_t filled = min((ulong)get_local_size(0), count - first);
  if (item < filled) block[item] = log1p(exp(x[first + item]));
  barrier(CLK_LOCAL_MEM_FENCE);
  if (item < filled) x[first + item] = block[filled - 1 - item];
}

/* Reads and writes each value once. */
kernel void probe_stream(ulong count, global double *x) {
  const size_t i = get_global_id(0);
  if (i < count) x[i] = -x[i];
}
