/* Products of the chains' vectors with a few columns. A vector has `n` effects, axis 1 of a launch
 * is the chain, and a stride of 0 gives all chains the same columns. */

#define EFFECT ((uint)get_global_id(0))
#define CHAIN ((ulong)get_group_id(1))

/* The sum over each run of `lanes` work-items, in the run's first. `lanes` is a power of two. */
CLB_INLINE double sum_lanes(local double *scratch, uint lanes, double value) {
  const uint id = get_local_id(0);
  for (uint apart = lanes / 2; apart > 0; apart /= 2) {
    scratch[id] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    if ((id & (lanes - 1)) < apart) value += scratch[id + apart];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  return value;
}

/* A work-group sums one piece of the product of a column of `a` with a column of `b`, or of a
 * column of `a` alone if there is no `b`. Axis 1 runs over the chains, then a's, then b's. */
kernel void effects_dots(uint n, global const uint *piece_start, global const double *a,
                         ulong a_stride, uint a_count, global const double *b, uint b_count,
                         global double *sums, ulong first_sum) {
  local double scratch[GROUP_SIZE];
  const uint piece = get_group_id(0), pair = get_group_id(1);
  const ulong chain = pair / (a_count * b_count);
  a += chain * a_stride + (ulong)(pair / b_count % a_count) * n;
  const ulong other = (chain * b_count + pair % b_count) * n;
  double sum = 0;
  for (uint e = piece_start[piece] + get_local_id(0); e < piece_start[piece + 1];
       e += get_local_size(0)) {
    sum += b ? a[e] * b[other + e] : a[e];
  }
  sum = sum_lanes(scratch, get_local_size(0), sum);
  if (get_local_id(0) == 0) sums[first_sum + (ulong)pair * get_num_groups(0) + piece] = sum;
}

CLB_INLINE double add_columns(double x, uint n, global const double *columns, uint count,
                              global const double *multiples) {
  for (uint k = 0; k < count; k++) x += columns[(ulong)k * n + EFFECT] * multiples[k];
  return x;
}
