/* Reduces an expression by KIND, in an order that depends only on the shape and the device.
 * A result's elements are shared among `slices`, whose accumulators lie at result + slice *
 * results. With `finish` set there is one slice, and `out` gets its value instead. */

CLB_INLINE void store(global clb_double_float *out, size_t at, clb_accumulator total, int finish) {
  if (finish) {
    out[at] = accumulator_value(KIND, total);
  } else {
    out[2 * at] = total.first;
    out[2 * at + 1] = total.second;
  }
}

/* Adds x, and says whether it counts. A sum is of x times `scale`. */
CLB_INLINE bool include(clb_accumulator *total, real x, real scale, int skip_missing) {
  const bool skip = skip_missing && isnan(x);
  if (accumulator_is_sum(KIND)) {
    total->first =
        double_float_add(total->first, double_float_of(skip ? 0 : clb_carry_na(x, x, x * scale)));
  } else if (!skip) {
    *total = accumulator_add(KIND, *total, x);
  }
  return !skip;
}

/* Where element `at` of a result lies. */
#if defined(BY_ROW)
#define LOAD(result, at) load(&in, (result) + (at) * (INDEX)rows, result, at)
#elif defined(BY_COLUMN)
#define LOAD(result, at) load(&in, (at) + (result) * (INDEX)rows, at, result)
#else
#define LOAD(result, at) load(&in, at, (at) % (INDEX)rows, (at) / (INDEX)rows)
#endif

/* A team of `width` items, a power of two, shares a slice of one result. Neighbouring items read
 * neighbouring elements, so for rows a team's items lie `apart`. */
kernel void reduce(INPUT_PARAMETERS, ulong rows, ulong results, ulong length, uint slices,
                   uint width, real scale, int skip_missing, int finish,
                   global clb_double_float *restrict out) {
  const inputs in = INPUTS;
  const uint item = get_local_id(0);
#ifdef BY_ROW
  const uint apart = (uint)get_local_size(0) / width, lane = item / apart;
  const INDEX team = (INDEX)get_group_id(0) * apart + item % apart;
  const INDEX result = team % (INDEX)results, slice = team / (INDEX)results;
  const INDEX gap = slices * width, first = lane * slices + slice;
#else
  const uint apart = 1, lane = item & (width - 1);
  const INDEX team = get_global_id(0) >> (31 - clz(width));
  const INDEX result = team / slices, slice = team % slices;
  const INDEX gap = width, first = slice * width * UNROLL + lane;
#endif
  const bool active = team < results * slices;
  const INDEX end = active ? length : 0;
  clb_accumulator total = accumulator_empty(KIND);
  operands x[UNROLL];
  INDEX at = first, count = 0;
  for (; at + (UNROLL - 1) * gap < end; at += slices * width * UNROLL) {
    EACH(u) x[u] = LOAD(result, at + u * gap);
    EACH(u) count += include(&total, compute(&in, x[u]), scale, skip_missing);
  }
  if (at < end) {
    EACH(u) x[u] = LOAD(result, at + u * gap < end ? at + u * gap : at);
    EACH(u) {
      if (at + u * gap < end) count += include(&total, compute(&in, x[u]), scale, skip_missing);
    }
  }
  if (accumulator_is_sum(KIND)) total.second = double_float_count(count);
  local clb_double_float firsts[256], seconds[256];
  for (uint reach = width / 2; reach > 0; reach /= 2) {
    if (lane >= reach && lane < 2 * reach) {
      firsts[item] = total.first;
      seconds[item] = total.second;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < reach) {
      const uint other = item + reach * apart;
      total = accumulator_merge(KIND, total, (clb_accumulator){firsts[other], seconds[other]});
    }
  }
  if (active && lane == 0) store(out, result + slice * results, total, finish);
}

/* Merges `count` accumulators into `kept`, a multiple of the number of results. */
kernel void fold(ulong count, ulong kept, int finish,
                 global const clb_accumulator *restrict partials,
                 global clb_double_float *restrict out) {
  const size_t first = get_global_id(0);
  if (first >= kept) return;
  clb_accumulator total = accumulator_empty(KIND);
#pragma unroll 8
  for (size_t at = first; at < count; at += kept) {
    total = accumulator_merge(KIND, total, partials[at]);
  }
  store(out, first, total, finish);
}
