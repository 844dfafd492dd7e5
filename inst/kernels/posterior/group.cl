/* What a work-group of GROUP_SIZE items, a multiple of 16, does together on one series. Every item
 * must make the same calls, and gets the same result. */

#define SERIES_KERNEL kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void
#define FOR_EACH(i, count) for (uint i = get_local_id(0); i < (count); i += GROUP_SIZE)
/* For short loops with long bodies, which only cost build time when they are unrolled. */
#define FOR_FEW(i, count) _Pragma("unroll 1") FOR_EACH(i, count)

enum { FAN = 16, BINS = FAN * FAN };

typedef struct {
  double4 items[GROUP_SIZE], parts[FAN];
  uint bins[BINS], bin_parts[FAN], found;
} group_memory;

CLB_INLINE double4 combine(double4 a, double4 b, bool is_sum) {
  return is_sum ? a + b : select(a, b, b > a);
}

CLB_INLINE double4 group_combine(local group_memory *memory, double4 own, bool is_sum) {
  const uint item = get_local_id(0);
  memory->items[item] = own;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (item < FAN) {
    for (uint i = item + FAN; i < GROUP_SIZE; i += FAN)
      own = combine(own, memory->items[i], is_sum);
    memory->parts[item] = own;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  double4 total = memory->parts[0];
  for (uint i = 1; i < FAN; i++) total = combine(total, memory->parts[i], is_sum);
  return total;
}

/* Each does four numbers at once. */
CLB_INLINE double4 group_sum(local group_memory *memory, double4 own) {
  return group_combine(memory, own, true);
}

CLB_INLINE double4 group_max(local group_memory *memory, double4 own) {
  return group_combine(memory, own, false);
}

typedef struct {
  double low, high; /* both 0 if there is a NaN */
  bool has_nan;
} group_range;

CLB_INLINE group_range find_range(local group_memory *memory, global const double *values,
                                  uint count) {
  double4 found = (double4)(-INFINITY, -INFINITY, 0, 0);
  FOR_EACH(i, count) {
    found = combine(found, (double4)(-values[i], values[i], isnan(values[i]), 0), false);
  }
  found = group_max(memory, found);
  const group_range range = {found.z > 0 ? 0 : -found.x, found.z > 0 ? 0 : found.y, found.z > 0};
  return range;
}

/* The mean and the variance. */
CLB_INLINE double2 find_moments(local group_memory *memory, global const double *values,
                                uint count) {
  double sum = 0, squares = 0;
  FOR_EACH(i, count) sum += values[i];
  const double mean = group_sum(memory, (double4)(sum)).x / count;
  FOR_EACH(i, count) squares += (values[i] - mean) * (values[i] - mean);
  return (double2)(mean, count > 1 ? group_sum(memory, (double4)(squares)).x / (count - 1) : NAN);
}

/* Whole numbers in the order of the doubles. */
CLB_INLINE long order_key(double x) {
  const long bits = as_long(x);
  return bits < 0 ? -(bits & LONG_MAX) : bits;
}

/* The values of rank `rank`, from 0, and of the next one. Each round counts the values in the range
 * into bins of their bits and keeps the bin that holds the rank, so there are at most 8 rounds. */
CLB_INLINE double2 find_rank(local group_memory *memory, global const double *values, uint count,
                             group_range range, uint rank) {
  double above = range.high;
  uint inside = count;
  while (range.low < range.high) {
    const ulong start = order_key(range.low), width = order_key(range.high) - start;
    const uint shift = max(56 - (int)clz(width), 0);
    FOR_EACH(bin, BINS) memory->bins[bin] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_EACH(i, count) {
      const ulong place = order_key(values[i]) - start;
      if (place <= width) atomic_inc(&memory->bins[place >> shift]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_EACH(part, FAN) {
      uint sum = 0;
      for (uint i = 0; i < FAN; i++) sum += memory->bins[part * FAN + (i + part) % FAN];
      memory->bin_parts[part] = sum;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    uint bin = 0;
    for (; bin < FAN - 1 && rank >= memory->bin_parts[bin]; bin++) rank -= memory->bin_parts[bin];
    for (bin *= FAN; bin < BINS - 1 && rank >= memory->bins[bin]; bin++) rank -= memory->bins[bin];
    inside = memory->bins[bin];

    double4 found = (double4)(-INFINITY, -INFINITY, -above, 0);
    FOR_EACH(i, count) {
      const double value = values[i];
      const ulong place = order_key(value) - start;
      if (place <= width && place >> shift == bin) {
        found.x = -value > found.x ? -value : found.x;
        found.y = value > found.y ? value : found.y;
      } else if (place <= width && place >> shift > bin) {
        found.z = -value > found.z ? -value : found.z;
      }
    }
    found = group_max(memory, found);
    range.low = -found.x;
    range.high = found.y;
    above = -found.z;
  }
  return (double2)(range.low, rank + 1 < inside ? range.low : above);
}
