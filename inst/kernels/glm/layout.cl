/* How the kernels address X, the coefficients and the partial sums. */

#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define GLM_INLINE static inline __attribute__((always_inline))
#define GLM_KERNEL kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void

#define EACH(name, count) _Pragma("unroll") for (uint name = 0; name < (count); name++)

/* Whether an array is there. A program for one shape knows; others look at the pointer. */
#ifdef COLUMNS
#define PRESENT(known, pointer) (known)
#else
#define PRESENT(known, pointer) ((pointer) != 0)
#endif

/* A span is the rows of one column that a work-item loads at once. */
#if SPAN_ROWS == 8
typedef double8 span;
GLM_INLINE double span_total(span s) {
  const double4 folded = s.lo + s.hi;
  return (folded.x + folded.y) + (folded.z + folded.w);
}
#define SPAN_GATHER(p, step)                                                                    \
  (span)((p)[0], (p)[step], (p)[2 * (step)], (p)[3 * (step)], (p)[4 * (step)], (p)[5 * (step)], \
         (p)[6 * (step)], (p)[7 * (step)])
#define SPAN_SCATTER(s, p, step)                                                            \
  ((p)[0] = (s).s0, (p)[step] = (s).s1, (p)[2 * (step)] = (s).s2, (p)[3 * (step)] = (s).s3, \
   (p)[4 * (step)] = (s).s4, (p)[5 * (step)] = (s).s5, (p)[6 * (step)] = (s).s6,            \
   (p)[7 * (step)] = (s).s7)
#elif SPAN_ROWS == 1
typedef double span;
GLM_INLINE double span_total(span s) { return s; }
GLM_INLINE double span_row(span s, uint i) { return s; }
#define SPAN_GATHER(p, step) (*(p))
#define SPAN_SCATTER(s, p, step) (*(p) = (s))
#else
typedef double2 span;
GLM_INLINE double span_total(span s) { return s.x + s.y; }
GLM_INLINE double span_row(span s, uint i) { return i == 0 ? s.x : s.y; }
#define SPAN_GATHER(p, step) (span)((p)[0], (p)[step])
#define SPAN_SCATTER(s, p, step) ((p)[0] = (s).x, (p)[step] = (s).y)
#endif
#define PANEL_SPANS (CLB_PANEL_ROWS / SPAN_ROWS)

GLM_INLINE uint pieces(uint total, uint size) { return (total + size - 1) / size; }

/* For unsigned numbers whose quotient is needed too. LLVM joins that pair with an instruction that
 * Oclgrind lacks, unless abs() hides it. */
#define REMAINDER(a, b) (abs(a) % (b))

GLM_INLINE ulong x_index(uint row, uint column, uint columns) {
  return ((ulong)(row / CLB_PANEL_ROWS) * columns + column) * CLB_PANEL_ROWS + row % CLB_PANEL_ROWS;
}

/* The intercept's column of ones comes after the stored ones. `row` starts a span. */
GLM_INLINE span span_of(global const double *x, uint row, uint column, uint columns) {
  return column < columns ? *(global const span *)(x + x_index(row, column, columns)) : (span)(1);
}

GLM_INLINE uint output_count(clb_glm_sizes sizes) { return sizes.chains * sizes.predictors; }

/* A slot of partial sums holds the dense gradient by column and output, then by chain the value
 * and each auxiliary's derivative. */
GLM_INLINE ulong slot_gradient_size(clb_glm_sizes sizes) {
  return (ulong)(sizes.columns + 1) * output_count(sizes);
}

GLM_INLINE ulong slot_size(clb_glm_sizes sizes) {
  return slot_gradient_size(sizes) + (ulong)(1 + sizes.auxiliaries) * sizes.chains;
}

/* The coefficients stand by column and output: dense, the intercept, sparse. After them come each
 * chain's prepared auxiliaries. */
GLM_INLINE global const double *prepared_of(clb_glm_sizes sizes, global const double *coefficients,
                                            uint chain) {
  return coefficients + ((ulong)sizes.columns + 1 + sizes.sparse_columns) * output_count(sizes) +
         (ulong)chain * sizes.prepared;
}

typedef struct {
  global const int *start, *column;
  global const double *value;
} sparse_rows;

/* The sparse columns' share of a linear predictor. `own` is the output's first coefficient. */
GLM_INLINE double sparse_product(clb_glm_sizes sizes, global const double *own, sparse_rows sparse,
                                 uint row) {
  const uint outputs = output_count(sizes);
  global const double *intercept = own + (ulong)sizes.columns * outputs;
  double sum = 0;
  const uint first = sparse.start ? sparse.start[row] : row * sizes.per_row;
  const uint end = sparse.start ? sparse.start[row + 1] : first + sizes.per_row;
  /* Runs of loads that do not wait for each other. */
  for (uint run = first; run < end; run += 4) {
    uint column[4];
    double value[4];
#pragma unroll
    for (uint i = 0; i < 4; i++) {
      column[i] = run + i < end ? sparse.column[run + i] : 0;
      value[i] = run + i < end && sparse.value ? sparse.value[run + i] : 1;
    }
#pragma unroll
    for (uint i = 0; i < 4; i++) {
      sum += value[i] * (run + i < end ? intercept[(ulong)(column[i] + 1) * outputs] : 0);
    }
  }
  return sum;
}
