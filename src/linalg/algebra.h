/* Dense linear algebra on views: the table that cpu/ and opencl/ fill. For the main thread
 * only. docs/internals/linalg.md has the algorithms.
 *
 * Operations may be queued; read() and lu() wait. They take empty views, and they work on every
 * member of a batch, except the last three. Except in read(), copy() and rescale(), a view has a
 * step of 1 along its rows or its columns. */
#ifndef CLB_LINALG_ALGEBRA_H
#define CLB_LINALG_ALGEBRA_H

#include "base/status.h"
#include "base/view.h"

typedef enum { CLB_SET, CLB_ADD, CLB_SUBTRACT } clb_update;

typedef enum { CLB_EXP_QUAD, CLB_MATERN32, CLB_MATERN52 } clb_covariance_kind;

/* The covariance of a Gaussian process between two sets of points. */
typedef struct {
  clb_covariance_kind kind;
  clb_view rows, columns; /* column-major, a point a row; clb_repeated() over the batch */
  /* A column: the variance, a term for the diagonal, and 1 / length scale for each input. */
  clb_view scales;
} clb_gp_covariance_spec;

typedef struct clb_algebra clb_algebra;

#define CLB_OPERATION(name, ...) \
  CLB_MUST_USE clb_status (*name)(clb_algebra * self, __VA_ARGS__, clb_error * err)

struct clb_algebra {
  clb_placement placement;

  /* Frees this, and all that take() gave. */
  void (*close)(clb_algebra *self);
  /* A packed batch with undefined contents. */
  CLB_OPERATION(take, int64_t rows, int64_t columns, int64_t batch, clb_view *out);
  /* `values` are packed. For write(), so is `to`. */
  CLB_OPERATION(write, clb_view to, const double *values);
  CLB_OPERATION(read, clb_view from, double *values);
  /* Fills the band of `to`, with zeros where `from` is outside its own band. */
  CLB_OPERATION(copy, clb_view to, clb_view from);
  /* x = factor x + term in the band. A factor of 0 discards x, whatever it holds. */
  CLB_OPERATION(rescale, clb_view x, double factor, double term);

  /* Sets c to a b, or adds or subtracts that. Bands save work: a and b hold zeros outside theirs,
   * and outside its band c is left with its old values or the updated ones. */
  CLB_OPERATION(multiply, clb_view c, clb_update update, clb_view a, clb_view b);
  /* b = t^-1 b. t is clb_lower() or clb_upper(), and only its triangle is read; if `unit`, not even
   * its diagonal. b may be a triangle of the same kind, with zeros outside it. */
  CLB_OPERATION(solve_triangular, clb_view t, bool unit, clb_view b);
  /* Replaces the lower triangle of the square at the top of `a` by its Cholesky factor L, and any
   * rows b under it by b L'^-1. A failure shows as the first diagonal entry that is not above 0.
   * The band of `a` may end in b, which then holds zeros under it. */
  CLB_OPERATION(cholesky, clb_view a);
  /* Replaces L by (L L')^-1, both as lower triangles. `work` has the same shape. */
  CLB_OPERATION(invert_cholesky, clb_view factor, clb_view work);

  /* The rest take column-major matrices. */

  /* Fills c, which is full or clb_lower(). */
  CLB_OPERATION(covariance, clb_view c, const clb_gp_covariance_spec *k);
  /* What the derivatives of a weighted sum of a covariance of points with themselves are made of.
   * Column j of `sums` is about column j of `weights`, under the diagonal: the sum of weight times
   * correlation; the diagonal's own weight; then for each input the sum of weight times the
   * correlation's derivative in the log of its length scale. */
  CLB_OPERATION(covariance_slopes, clb_view sums, const clb_gp_covariance_spec *k,
                clb_view weights);
  /* Each row's sum of squares. */
  CLB_OPERATION(square_rows, clb_view sums, clb_view x);

  /* These keep factors as LAPACK does. */

  /* Row i of L U is row order[i] of the square `a`, counted from 0. */
  CLB_OPERATION(lu, clb_view a, int *order);
  /* `scales` is a column with an entry per reflector. The signs of R are those of R's qr(). */
  CLB_OPERATION(qr, clb_view a, clb_view scales);
  /* b = Q b or Q'b, with the first scales.rows reflectors. For Q b, b may be clb_upper(). */
  CLB_OPERATION(apply_q, clb_view qr, clb_view scales, bool transposed, clb_view b);
};

#undef CLB_OPERATION

/* The back ends, of which the first goes through R's BLAS and LAPACK. */
CLB_MUST_USE clb_status clb_cpu_algebra(clb_placement placement, clb_algebra **out, clb_error *err);
CLB_MUST_USE clb_status clb_opencl_algebra(clb_placement placement, clb_algebra **out,
                                           clb_error *err);

/* Takes either. On CLB_OK the caller ends with clb_algebra_close(). */
CLB_MUST_USE clb_status clb_algebra_open(clb_placement placement, clb_algebra **out,
                                         clb_error *err);
void clb_algebra_close(clb_algebra *algebra); /* NULL is allowed */

/* The columns of `v` in which the band of `pattern` has elements. */
clb_view clb_occupied_columns(clb_view v, clb_view pattern);

/* solve_triangular() as two solves, of the rows before `cut` and from it on, and a product. */
CLB_MUST_USE clb_status clb_solve_recursively(clb_algebra *table, clb_view t, bool unit, clb_view b,
                                              int64_t cut, clb_error *err);

/* Ones on the diagonal and zeros elsewhere, whatever the band. */
CLB_MUST_USE clb_status clb_make_identity(clb_algebra *algebra, clb_view x, clb_error *err);
/* Copies the lower triangle of a square to the upper one. */
CLB_MUST_USE clb_status clb_mirror_lower(clb_algebra *algebra, clb_view x, clb_error *err);

#endif
