/* How the kernels address X, the coefficients and the partial sums. */

#define INLINE static inline __attribute__((always_inline))
#define GLM_KERNEL kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void

#define EACH(name, count) _Pragma("unroll") for (uint name = 0; name < (count); name++)
#define ROLLED _Pragma("unroll 1")

/* Whether an array is there. A program for one shape knows; others look at the pointer. */
#ifdef COLUMNS
#define PRESENT(known, pointer) (known)
#else
#define PRESENT(known, pointer) ((pointer) != 0)
#endif

/* A span is the rows of one column that a work-item loads at once. */
#if SPAN_ROWS == 8
typedef real8 span;
INLINE real span_total(span s) {
  const real4 folded = s.lo + s.hi;
  return (folded.x + folded.y) + (folded.z + folded.w);
}
#define SPAN_GATHER(p, step)                                                                    \
  (span)((p)[0], (p)[step], (p)[2 * (step)], (p)[3 * (step)], (p)[4 * (step)], (p)[5 * (step)], \
         (p)[6 * (step)], (p)[7 * (step)])
#define SPAN_SCATTER(s, p, step)                                                            \
  ((p)[0] = (s).s0, (p)[step] = (s).s1, (p)[2 * (step)] = (s).s2, (p)[3 * (step)] = (s).s3, \
   (p)[4 * (step)] = (s).s4, (p)[5 * (step)] = (s).s5, (p)[6 * (step)] = (s).s6,            \
   (p)[7 * (step)] = (s).s7)
#elif SPAN_ROWS == 4
typedef real4 span;
INLINE real span_total(span s) { return (s.x + s.y) + (s.z + s.w); }
INLINE real span_row(span s, uint i) { return i == 0 ? s.x : i == 1 ? s.y : i == 2 ? s.z : s.w; }
#define SPAN_GATHER(p, step) (span)((p)[0], (p)[step], (p)[2 * (step)], (p)[3 * (step)])
#define SPAN_SCATTER(s, p, step) \
  ((p)[0] = (s).x, (p)[step] = (s).y, (p)[2 * (step)] = (s).z, (p)[3 * (step)] = (s).w)
#elif SPAN_ROWS == 2
typedef real2 span;
INLINE real span_total(span s) { return s.x + s.y; }
INLINE real span_row(span s, uint i) { return i == 0 ? s.x : s.y; }
#define SPAN_GATHER(p, step) (span)((p)[0], (p)[step])
#define SPAN_SCATTER(s, p, step) ((p)[0] = (s).x, (p)[step] = (s).y)
#else
typedef real span;
INLINE real span_total(span s) { return s; }
INLINE real span_row(span s, uint i) { return s; }
#define SPAN_GATHER(p, step) (*(p))
#define SPAN_SCATTER(s, p, step) (*(p) = (s))
#endif
#define PANEL_SPANS (CLB_PANEL_ROWS / SPAN_ROWS)

INLINE uint pieces(uint total, uint size) { return (total + size - 1) / size; }

/* For unsigned numbers whose quotient is needed too. LLVM joins that pair with an instruction that
 * Oclgrind lacks, unless abs() hides it. */
#define REMAINDER(a, b) (abs(a) % (b))

INLINE ulong panel_index(uint row, uint column, uint columns) {
  return ((ulong)(row / CLB_PANEL_ROWS) * columns + column) * CLB_PANEL_ROWS + row % CLB_PANEL_ROWS;
}

/* The intercept's column of ones comes after the stored ones. `row` starts a span. */
INLINE span span_of(global const real *x, uint row, uint column, uint columns) {
  if (column >= columns) return (span)(1);
  return *(global const span *)(x + panel_index(row, column, columns));
}

INLINE uint output_count(clb_glm_sizes sizes) { return sizes.chains * sizes.predictors; }

/* A slot holds partial sums of the dense gradient, by output and then column. A chain slot holds
 * those of each chain's value and of its derivatives by the auxiliaries. The result is a slot, a
 * chain slot, and the sparse gradient by output and then column. */
INLINE ulong slot_size(clb_glm_sizes sizes) {
  return (ulong)(sizes.columns + 1) * output_count(sizes);
}

INLINE ulong chain_slot_size(clb_glm_sizes sizes) {
  return (ulong)(1 + sizes.auxiliaries) * sizes.chains;
}

/* The three parts of the coefficients: launch.h. */
INLINE global const real *prepared_of(clb_glm_sizes sizes, global const real *coefficients,
                                      uint chain) {
  return coefficients + (ulong)chain * sizes.prepared;
}

INLINE global const real *dense_of(clb_glm_sizes sizes, global const real *coefficients,
                                   uint output) {
  return coefficients + (ulong)CLB_BEFORE_DENSE(sizes) * output_count(sizes) +
         output * CLB_PANEL_ROWS;
}

INLINE ulong sparse_start(clb_glm_sizes sizes) {
  return (ulong)CLB_BEFORE_SPARSE(sizes) * output_count(sizes);
}

typedef struct {
  global const int *start, *column;
  global const real *value;
} sparse_rows;

/* The sparse columns' share of a linear predictor. `own` is the output's first sparse coefficient.
 */
INLINE real sparse_product(clb_glm_sizes sizes, global const real *own, sparse_rows sparse,
                           uint row) {
  const uint outputs = output_count(sizes);
  real sum = 0;
  const uint first = sparse.start ? sparse.start[row] : row * sizes.per_row;
  const uint end = sparse.start ? sparse.start[row + 1] : first + sizes.per_row;
  /* Runs of loads that do not wait for each other. */
  ROLLED for (uint run = first; run < end; run += SPARSE_RUN) {
    uint column[SPARSE_RUN];
    real value[SPARSE_RUN];
    EACH(i, SPARSE_RUN) {
      column[i] = run + i < end ? sparse.column[run + i] : 0;
      value[i] = run + i < end && sparse.value ? sparse.value[run + i] : 1;
    }
    EACH(i, SPARSE_RUN) sum += value[i] * (run + i < end ? own[(ulong)column[i] * outputs] : 0);
  }
  return sum;
}
