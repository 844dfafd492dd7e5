/* Reduces an expression by KIND, in an order that depends only on the shape and the device.
 * A result's elements are shared among `slices`, whose tallies lie at result + slice * results.
 * With `finish` set there is one slice, and `out` gets its value instead. */

CLB_SHARED void store(global clb_wide *out, size_t at, clb_tally tally, int finish) {
  if (finish) {
    out[at] = tally_value(KIND, tally);
  } else {
    out[2 * at] = tally.first;
    out[2 * at + 1] = tally.second;
  }
}

/* Adds x, and says whether it counts. A sum is of x times `scale`. */
CLB_SHARED bool include(clb_tally *tally, real x, real scale, int skip_missing) {
  const bool skip = skip_missing && isnan(x);
  if (tally_is_sum(KIND)) {
    tally->first = wide_add(tally->first, wide_of(skip ? 0 : clb_carry_na(x, x, x * scale)));
  } else if (!skip) {
    *tally = tally_add(KIND, *tally, x);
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
                   global clb_wide *restrict out) {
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
  clb_tally tally = tally_empty(KIND);
  operands x[UNROLL];
  INDEX at = first, count = 0;
  for (; at + (UNROLL - 1) * gap < end; at += slices * width * UNROLL) {
    EACH(u) x[u] = LOAD(result, at + u * gap);
    EACH(u) count += include(&tally, compute(&in, x[u]), scale, skip_missing);
  }
  if (at < end) {
    EACH(u) x[u] = LOAD(result, at + u * gap < end ? at + u * gap : at);
    EACH(u) {
      if (at + u * gap < end) count += include(&tally, compute(&in, x[u]), scale, skip_missing);
    }
  }
  if (tally_is_sum(KIND)) tally.second = wide_count(count);
  local clb_wide firsts[256], seconds[256];
  for (uint reach = width / 2; reach > 0; reach /= 2) {
    if (lane >= reach && lane < 2 * reach) {
      firsts[item] = tally.first;
      seconds[item] = tally.second;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < reach) {
      const uint other = item + reach * apart;
      tally = tally_merge(KIND, tally, (clb_tally){firsts[other], seconds[other]});
    }
  }
  if (active && lane == 0) store(out, result + slice * results, tally, finish);
}

/* Merges `count` tallies into `kept`, a multiple of the number of results. */
kernel void fold(ulong count, ulong kept, int finish, global const clb_tally *restrict tallies,
                 global clb_wide *restrict out) {
  const size_t first = get_global_id(0);
  if (first >= kept) return;
  clb_tally tally = tally_empty(KIND);
#pragma unroll 8
  for (size_t at = first; at < count; at += kept) {
    tally = tally_merge(KIND, tally, tallies[at]);
  }
  store(out, first, tally, finish);
}
