/* Reduces an expression by KIND, in an order that depends only on the shape and the device.
 * A result's elements are shared among `slices`, whose tallies lie at result + slice * results.
 * With `finish` set there is one slice, and `out` gets its value instead. */

CLB_SHARED void store(global double *out, size_t at, clb_tally tally, int finish) {
  if (finish) {
    out[at] = tally_value(KIND, tally);
  } else {
    vstore2((double2)(tally.first, tally.second), at, out);
  }
}

CLB_SHARED clb_tally include(clb_tally tally, double x, int skip_missing) {
  const clb_tally more = tally_add(KIND, tally, x);
  const bool skip = skip_missing && isnan(x);
  return (clb_tally){skip ? tally.first : more.first, skip ? tally.second : more.second};
}

/* Where element `at` of a result lies. */
#if defined(BY_ROW)
#define LOAD(result, at) load(&in, (result) + (at) * (INDEX)rows, result, at)
#elif defined(BY_COLUMN)
#define LOAD(result, at) load(&in, (at) + (result) * (INDEX)rows, at, result)
#else
#define LOAD(result, at) load(&in, at, (at) % (INDEX)rows, (at) / (INDEX)rows)
#endif

/* `width` neighbouring items, a power of two, share a slice of one result; it is 1 for rows. */
kernel void reduce(INPUT_PARAMETERS, ulong rows, ulong results, ulong length, uint slices,
                   uint width, int skip_missing, int finish, global double *restrict out) {
  const inputs in = INPUTS;
  const uint item = get_local_id(0), lane = item & (width - 1);
  const INDEX team = get_global_id(0) >> (31 - clz(width));
  const bool active = team < results * slices;
#ifdef BY_ROW
  const INDEX result = team % (INDEX)results, slice = team / (INDEX)results;
  const INDEX gap = slices, first = slice;
#else
  const INDEX result = team / slices, slice = team % slices;
  const INDEX gap = width, first = slice * width * UNROLL + lane;
#endif
  const INDEX end = active ? length : 0;
  clb_tally tally = tally_empty(KIND);
  operands x[UNROLL];
  INDEX at = first;
  for (; at + (UNROLL - 1) * gap < end; at += slices * width * UNROLL) {
    EACH(u) x[u] = LOAD(result, at + u * gap);
    EACH(u) tally = include(tally, compute(&in, x[u]), skip_missing);
  }
  if (at < end) {
    EACH(u) x[u] = LOAD(result, at + u * gap < end ? at + u * gap : at);
    EACH(u) {
      if (at + u * gap < end) tally = include(tally, compute(&in, x[u]), skip_missing);
    }
  }
#ifndef BY_ROW
  local double firsts[256], seconds[256];
  for (uint reach = width / 2; reach > 0; reach /= 2) {
    if (lane >= reach && lane < 2 * reach) {
      firsts[item] = tally.first;
      seconds[item] = tally.second;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < reach) {
      tally = tally_merge(KIND, tally, (clb_tally){firsts[item + reach], seconds[item + reach]});
    }
  }
#endif
  if (active && lane == 0) store(out, result + slice * results, tally, finish);
}

/* Merges `count` tallies into `kept`, a multiple of the number of results. */
kernel void fold(ulong count, ulong kept, int finish, global const double2 *restrict tallies,
                 global double *restrict out) {
  const size_t first = get_global_id(0);
  if (first >= kept) return;
  clb_tally tally = tally_empty(KIND);
#pragma unroll 8
  for (size_t at = first; at < count; at += kept) {
    tally = tally_merge(KIND, tally, (clb_tally){tallies[at].x, tallies[at].y});
  }
  store(out, first, tally, finish);
}
