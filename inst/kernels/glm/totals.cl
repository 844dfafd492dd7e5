/* The kernels that finish a gradient. They are the same for every family. */

/* Adds up the slots and the chain slots. `1 << lane_bits` work-items share an element. */
GLM_KERNEL glm_sum_slots(clb_glm_sizes sizes, global const real *restrict slots, uint slot_count,
                         global const real *restrict chain_slots, uint chain_slot_count,
                         uint lane_bits, global real *restrict result) {
  local real sums[GROUP_SIZE];
  const uint id = get_local_id(0), lanes = 1U << lane_bits, width = GROUP_SIZE >> lane_bits;
  const uint lane = (id << lane_bits) / GROUP_SIZE;
  const ulong element = get_group_id(0) * (ulong)width + (id & (width - 1));
  const bool of_chain = element >= slot_size(sizes);
  const bool inside = element < slot_size(sizes) + chain_slot_size(sizes);
  const ulong size = of_chain ? chain_slot_size(sizes) : slot_size(sizes);
  const uint count = !inside ? 0 : of_chain ? chain_slot_count : slot_count;
  global const real *from = of_chain ? chain_slots + (element - slot_size(sizes)) : slots + element;
  real sum = 0;
  ROLLED for (uint run = lane; run < count; run += 4 * lanes) {
    real part[4];
    EACH(k, 4) part[k] = run + k * lanes < count ? from[(run + k * lanes) * size] : 0;
    sum += (part[0] + part[1]) + (part[2] + part[3]);
  }
  sums[id] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (lane > 0 || !inside) return;
#pragma unroll 4
  for (uint other = 1; other < lanes; other++) sum += sums[other * width + id];
  result[element] = sum;
}

#if SPARSE
/* Resident coefficients, and their gradient, stand by chain, column and predictor. */
INLINE ulong resident_index(clb_glm_sizes sizes, uint column, uint output) {
  const ulong chain = output / sizes.predictors;
  return (chain * (sizes.sparse_columns - sizes.host_columns) + (column - sizes.host_columns)) *
             sizes.predictors +
         REMAINDER(output, sizes.predictors);
}

/* Adds the resident coefficients to those that the host sent. Axis 1 counts the outputs. */
GLM_KERNEL glm_take_resident(clb_glm_sizes sizes, global const real *restrict resident,
                             global real *restrict coefficients) {
  const uint column = sizes.host_columns + get_global_id(0), output = get_global_id(1);
  if (column >= sizes.sparse_columns) return;
  coefficients[sparse_start(sizes) + (ulong)column * output_count(sizes) + output] =
      resident[resident_index(sizes, column, output)];
}

/* One level of the sparse gradient: `1 << lane_bits` neighbours sum one output over one segment.
 * The first level reads the derivatives through `row`; the last writes into the result and
 * `resident`. */
GLM_KERNEL glm_sum_segments(clb_glm_sizes sizes, uint count, uint lane_bits,
                            global const int *restrict start, global const int *restrict row,
                            global const real *restrict value, global const real *restrict in,
                            uint is_last, global real *restrict out,
                            global real *restrict resident) {
  local real sums[GROUP_SIZE];
  const uint outputs = output_count(sizes), id = get_local_id(0), lanes = 1U << lane_bits;
  const ulong item = get_global_id(0) >> lane_bits, segment = item / outputs;
  const uint output = REMAINDER(item, outputs), lane = id & (lanes - 1);
  const uint first = segment < count ? start[segment] : 0,
             end = segment < count ? start[segment + 1] : 0;
  real sum = 0;
  ROLLED for (uint run = first + lane; run < end; run += 8 * lanes) {
    uint source[8];
    real factor[8];
    EACH(i, 8) {
      const uint entry = run + i * lanes;
      source[i] = entry < end && row ? row[entry] : entry;
      factor[i] = entry < end && value ? value[entry] : 1;
    }
    EACH(i, 8)
    sum += factor[i] * (run + i * lanes < end ? in[(ulong)source[i] * outputs + output] : 0);
  }
  sums[id] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (lane > 0 || segment >= count) return;
  ROLLED for (uint other = 1; other < lanes; other++) sum += sums[id + other];
  if (!is_last) {
    out[item] = sum;
  } else if (segment >= sizes.host_columns) {
    resident[resident_index(sizes, segment, output)] = sum;
  } else {
    out[slot_size(sizes) + chain_slot_size(sizes) + (ulong)output * sizes.host_columns + segment] =
        sum;
  }
}
#endif
