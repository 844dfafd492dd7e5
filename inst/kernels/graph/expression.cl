/* What the fused kernels share. The source that the host generates ends the program, and defines
 * load() and compute(). They are apart so that UNROLL elements' loads are in flight at once.
 * INDEX is uint, whose division is much faster, unless the matrix is too large for it. */

typedef struct {
  ulong counts[INPUT_SLOTS];
  real scalars[SCALAR_SLOTS];
} clb_constants;

typedef struct {
  global const real *matrices[INPUT_SLOTS];
  clb_constants constants;
} inputs;

typedef struct {
  real values[INPUT_SLOTS];
} operands;

/* Element k is in row i and column j. */
CLB_INLINE operands load(const inputs *in, INDEX k, INDEX i, INDEX j);
CLB_INLINE real compute(const inputs *in, operands x);

/* FOR_INPUTS is the one of these that makes INPUT_SLOTS names. */
#define FOR_1(X, name) X(name)
#define FOR_2(X, name) FOR_1(X, name##0), FOR_1(X, name##1)
#define FOR_4(X, name) FOR_2(X, name##0), FOR_2(X, name##1)
#define FOR_8(X, name) FOR_4(X, name##0), FOR_4(X, name##1)
#define FOR_16(X, name) FOR_8(X, name##0), FOR_8(X, name##1)
#define FOR_32(X, name) FOR_16(X, name##0), FOR_16(X, name##1)

#define PARAMETER(name) global const real *restrict name
#define ARGUMENT(name) name
#define INPUT_PARAMETERS FOR_INPUTS(PARAMETER, m), clb_constants constants
#define INPUTS \
  { {FOR_INPUTS(ARGUMENT, m)}, constants }
#define EACH(u) _Pragma("unroll") for (uint u = 0; u < UNROLL; u++)
