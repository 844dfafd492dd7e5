/* Products and factorisations of device matrices. R has checked the shapes and the devices. */
#include <string.h>

#include "linalg/algebra.h"
#include "r/gp.h"
#include "r/matrix_handle.h"

typedef struct {
  clb_view a, b;
  const char *structure;
  bool flag;
  double *reals; /* R's memory */
  int *integers;
  int64_t count;
  clb_covariance_kind kind;
} algebra_operands;

/* From the result of R's matrix_view(). */
static clb_view view_from_r(SEXP view) {
  clb_view v = clb_view_of(matrix_from_handle(list_field(view, "handle")));
  if (field_flag(view, "transposed")) v = clb_transposed(v);
  const int *shape = field_integers(view, "shape", 2);
  if (shape[0] < 0 || shape[0] > v.at.rows || shape[1] < 0 || shape[1] > v.at.columns) {
    raise_bad_input("A device matrix has fewer elements than its dimensions say. Make it again.");
  }
  v = clb_block(v, 0, 0, shape[0], shape[1]);
  const char *structure = field_string(view, "structure");
  if (strcmp(structure, "lower") == 0) return clb_lower(v);
  return strcmp(structure, "upper") == 0 ? clb_upper(v) : v;
}

typedef clb_status (*algebra_job)(clb_algebra *algebra, const algebra_operands *o, clb_view result,
                                  clb_error *err);

/* Runs a job that fills a new matrix in the same place as a view, and gives that matrix's handle.
 */
static SEXP run_job(SEXP beside, int64_t rows, int64_t columns, algebra_job job,
                    const algebra_operands *operands) {
  const clb_placement placement = matrix_from_handle(list_field(beside, "handle"))->placement;
  SEXP handle = PROTECT(new_matrix_handle(placement, (size_t)rows, (size_t)columns));
  clb_algebra *algebra = NULL;
  clb_error err;
  raise_on_failure(clb_algebra_open(placement, &algebra, &err), &err);
  const clb_status status = job(algebra, operands, clb_view_of(R_ExternalPtrAddr(handle)), &err);
  clb_algebra_close(algebra);
  raise_on_failure(status, &err);
  UNPROTECT(1);
  return handle;
}

static clb_status multiply(clb_algebra *algebra, const algebra_operands *o, clb_view c,
                           clb_error *err) {
  if (strcmp(o->structure, "symmetric") == 0) {
    CLB_TRY(algebra->multiply(algebra, clb_lower(c), CLB_SET, o->a, o->b, err));
    return clb_mirror_lower(algebra, c, err);
  }
  if (strcmp(o->structure, "general") == 0)
    return algebra->multiply(algebra, c, CLB_SET, o->a, o->b, err);
  const bool lower = strcmp(o->structure, "lower") == 0;
  CLB_TRY(
      algebra->multiply(algebra, lower ? clb_lower(c) : clb_upper(c), CLB_SET, o->a, o->b, err));
  const clb_view outside = clb_banded(lower ? c : clb_transposed(c), -1, CLB_NO_BAND);
  return algebra->rescale(algebra, outside, 0, 0, err);
}

SEXP ffi_multiply(SEXP a, SEXP b, SEXP structure) {
  const algebra_operands o = {view_from_r(a), view_from_r(b),
                              .structure = CHAR(Rf_asChar(structure))};
  return run_job(a, o.a.at.rows, o.b.at.columns, multiply, &o);
}

static clb_status copy(clb_algebra *algebra, const algebra_operands *o, clb_view result,
                       clb_error *err) {
  return algebra->copy(algebra, result, o->a, err);
}

SEXP ffi_copy_view(SEXP x) {
  const algebra_operands o = {.a = view_from_r(x)};
  return run_job(x, o.a.at.rows, o.a.at.columns, copy, &o);
}

static clb_status identity(clb_algebra *algebra, const algebra_operands *o, clb_view result,
                           clb_error *err) {
  (void)o;
  return clb_make_identity(algebra, result, err);
}

SEXP ffi_identity(SEXP beside, SEXP rows, SEXP columns) {
  return run_job(beside, Rf_asInteger(rows), Rf_asInteger(columns), identity, NULL);
}

static clb_status read_diagonal(clb_algebra *algebra, const algebra_operands *o, clb_view unused,
                                clb_error *err) {
  (void)unused;
  return algebra->read(algebra, o->a, o->reals, err);
}

SEXP ffi_view_diagonal(SEXP x) {
  algebra_operands o = {.a = clb_diagonal(view_from_r(x))};
  SEXP diagonal = PROTECT(Rf_allocVector(REALSXP, o.a.at.rows));
  o.reals = REAL(diagonal);
  run_job(x, 0, 0, read_diagonal, &o);
  UNPROTECT(1);
  return diagonal;
}

static clb_status cholesky(clb_algebra *algebra, const algebra_operands *o, clb_view factor,
                           clb_error *err) {
  CLB_TRY(copy(algebra, o, factor, err));
  return algebra->cholesky(algebra, factor, err);
}

/* From a lower triangle to a lower factor. */
SEXP ffi_cholesky(SEXP x) {
  const algebra_operands o = {.a = view_from_r(x)};
  return run_job(x, o.a.at.rows, o.a.at.rows, cholesky, &o);
}

static clb_status invert_cholesky(clb_algebra *algebra, const algebra_operands *o, clb_view inverse,
                                  clb_error *err) {
  clb_view work = {0};
  if (algebra->placement.device != NULL) {
    CLB_TRY(algebra->take(algebra, inverse.at.rows, inverse.at.rows, 1, &work, err));
  }
  CLB_TRY(copy(algebra, o, inverse, err));
  CLB_TRY(algebra->invert_cholesky(algebra, inverse, work, err));
  return clb_mirror_lower(algebra, inverse, err);
}

SEXP ffi_invert_cholesky(SEXP lower) {
  const algebra_operands o = {.a = view_from_r(lower)};
  return run_job(lower, o.a.at.rows, o.a.at.rows, invert_cholesky, &o);
}

static clb_status solve_triangular(clb_algebra *algebra, const algebra_operands *o, clb_view x,
                                   clb_error *err) {
  CLB_TRY(algebra->copy(algebra, x, o->b, err));
  const bool alike = o->a.at.above == o->b.at.above && o->a.at.below == o->b.at.below;
  if (alike) x = clb_banded(x, o->b.at.below, o->b.at.above);
  return algebra->solve_triangular(algebra, o->a, o->flag, x, err);
}

SEXP ffi_solve_triangular(SEXP triangle, SEXP unit, SEXP b) {
  const algebra_operands o = {view_from_r(triangle), view_from_r(b),
                              .flag = Rf_asLogical(unit) == TRUE};
  return run_job(b, o.b.at.rows, o.b.at.columns, solve_triangular, &o);
}

/* Gives list(handle, extra), where the job fills both. */
static SEXP factor_with(SEXP x, algebra_job job, const algebra_operands *o, SEXP extra) {
  PROTECT(extra);
  SEXP result = PROTECT(Rf_allocVector(VECSXP, 2));
  SET_VECTOR_ELT(result, 0, run_job(x, o->a.at.rows, o->a.at.columns, job, o));
  SET_VECTOR_ELT(result, 1, extra);
  UNPROTECT(2);
  return result;
}

static clb_status lu(clb_algebra *algebra, const algebra_operands *o, clb_view factors,
                     clb_error *err) {
  CLB_TRY(copy(algebra, o, factors, err));
  return algebra->lu(algebra, factors, o->integers, err);
}

SEXP ffi_lu(SEXP x) {
  algebra_operands o = {.a = view_from_r(x)};
  SEXP order = Rf_allocVector(INTSXP, o.a.at.rows);
  o.integers = INTEGER(order);
  return factor_with(x, lu, &o, order);
}

static clb_status qr(clb_algebra *algebra, const algebra_operands *o, clb_view factors,
                     clb_error *err) {
  clb_view scales;
  CLB_TRY(algebra->take(algebra, o->count, 1, 1, &scales, err));
  CLB_TRY(copy(algebra, o, factors, err));
  CLB_TRY(algebra->qr(algebra, factors, scales, err));
  return algebra->read(algebra, scales, o->reals, err);
}

SEXP ffi_qr(SEXP x) {
  algebra_operands o = {.a = view_from_r(x)};
  o.count = clb_min(o.a.at.rows, o.a.at.columns);
  SEXP scales = Rf_allocVector(REALSXP, o.count);
  o.reals = REAL(scales);
  return factor_with(x, qr, &o, scales);
}

static clb_status apply_q(clb_algebra *algebra, const algebra_operands *o, clb_view x,
                          clb_error *err) {
  clb_view scales;
  CLB_TRY(algebra->take(algebra, o->count, 1, 1, &scales, err));
  CLB_TRY(algebra->write(algebra, scales, o->reals, err));
  CLB_TRY(algebra->copy(algebra, x, o->b, err));
  return algebra->apply_q(algebra, o->a, scales, o->flag, o->b.at.below == 0 ? clb_upper(x) : x,
                          err);
}

SEXP ffi_apply_q(SEXP factors, SEXP scales, SEXP transposed, SEXP b) {
  const algebra_operands o = {view_from_r(factors), view_from_r(b),
                              .flag = Rf_asLogical(transposed) == TRUE, .reals = REAL(scales),
                              .count = XLENGTH(scales)};
  if (o.count > clb_min(o.a.at.rows, o.a.at.columns) || o.a.at.row_step != 1) {
    raise_bad_input("`qr` has been changed since qr() made it. Factor the matrix again.");
  }
  return run_job(b, o.b.at.rows, o.b.at.columns, apply_q, &o);
}

static clb_status covariance(clb_algebra *algebra, const algebra_operands *o, clb_view result,
                             clb_error *err) {
  clb_gp_covariance_spec k = {.kind = o->kind, .rows = o->a, .columns = o->b};
  CLB_TRY(algebra->take(algebra, o->count, 1, 1, &k.scales, err));
  CLB_TRY(algebra->write(algebra, k.scales, o->reals, err));
  if (!o->flag) return algebra->covariance(algebra, result, &k, err);
  CLB_TRY(algebra->covariance(algebra, clb_lower(result), &k, err));
  CLB_TRY(algebra->rescale(algebra, clb_banded(result, -1, CLB_NO_BAND), 0, 0, err));
  return algebra->cholesky(algebra, result, err);
}

/* A Gaussian process's covariance, or its lower Cholesky factor if the settings ask for `factors`.
 */
SEXP ffi_gp_covariance(SEXP rows, SEXP columns, SEXP settings) {
  algebra_operands o = {view_from_r(rows), view_from_r(columns),
                        .flag = field_flag(settings, "factors"),
                        .kind = covariance_kind_from_r(settings)};
  o.count = o.a.at.columns + 2;
  o.reals = (double *)field_reals(settings, "scales", (size_t)o.count);
  return run_job(rows, o.a.at.rows, o.b.at.rows, covariance, &o);
}
