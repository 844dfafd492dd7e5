/* What the fused kernels share. The source that the host generates ends the program, and defines
 * load() and compute(). They are apart so that UNROLL elements' loads are in flight at once.
 * INDEX is uint, whose division is much faster, unless the matrix is too large for it. */

typedef struct {
  global const real *matrices[CLB_MAX_INPUTS];
  clb_constants constants;
} inputs;

typedef struct {
  real values[CLB_MAX_INPUTS];
} operands;

/* Element k is in row i and column j. */
CLB_SHARED operands load(const inputs *in, INDEX k, INDEX i, INDEX j);
CLB_SHARED real compute(const inputs *in, operands x);

#define INPUT(n) global const real *restrict m##n
#define INPUT_PARAMETERS                                                          \
  INPUT(0), INPUT(1), INPUT(2), INPUT(3), INPUT(4), INPUT(5), INPUT(6), INPUT(7), \
      clb_constants constants
#define INPUTS \
  { {m0, m1, m2, m3, m4, m5, m6, m7}, constants }
#define EACH(u) _Pragma("unroll") for (uint u = 0; u < UNROLL; u++)
