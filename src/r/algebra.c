/* Products and factorisations of device matrices. R has checked the shapes and the devices. */
#include <string.h>

#include "r/view.h"

typedef struct {
  clb_view a, b;
  const char *structure;
  bool flag;
  double *reals; /* R's memory */
  int *integers;
  int64_t count;
} algebra_operands;

static clb_status multiply(clb_algebra *algebra, const void *context, clb_view c, clb_error *err) {
  const algebra_operands *o = context;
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
  return run_algebra_job(view_placement(a), o.a.at.rows, o.b.at.columns, multiply, &o);
}

static clb_status copy(clb_algebra *algebra, const void *context, clb_view result, clb_error *err) {
  return algebra->copy(algebra, result, ((const algebra_operands *)context)->a, err);
}

SEXP ffi_copy_view(SEXP x) {
  const algebra_operands o = {.a = view_from_r(x)};
  return run_algebra_job(view_placement(x), o.a.at.rows, o.a.at.columns, copy, &o);
}

static clb_status identity(clb_algebra *algebra, const void *context, clb_view result,
                           clb_error *err) {
  (void)context;
  return clb_make_identity(algebra, result, err);
}

SEXP ffi_identity(SEXP beside, SEXP rows, SEXP columns) {
  return run_algebra_job(view_placement(beside), Rf_asInteger(rows), Rf_asInteger(columns),
                         identity, NULL);
}

static clb_status read_diagonal(clb_algebra *algebra, const void *context, clb_view unused,
                                clb_error *err) {
  (void)unused;
  const algebra_operands *o = context;
  return algebra->read(algebra, o->a, o->reals, err);
}

SEXP ffi_view_diagonal(SEXP x) {
  algebra_operands o = {.a = clb_diagonal(view_from_r(x))};
  SEXP diagonal = PROTECT(Rf_allocVector(REALSXP, o.a.at.rows));
  o.reals = REAL(diagonal);
  run_algebra_job(view_placement(x), 0, 0, read_diagonal, &o);
  UNPROTECT(1);
  return diagonal;
}

static clb_status cholesky(clb_algebra *algebra, const void *context, clb_view factor,
                           clb_error *err) {
  CLB_TRY(copy(algebra, context, factor, err));
  return algebra->cholesky(algebra, factor, err);
}

/* From a lower triangle to a lower factor. */
SEXP ffi_cholesky(SEXP x) {
  const algebra_operands o = {.a = view_from_r(x)};
  return run_algebra_job(view_placement(x), o.a.at.rows, o.a.at.rows, cholesky, &o);
}

static clb_status invert_cholesky(clb_algebra *algebra, const void *context, clb_view inverse,
                                  clb_error *err) {
  clb_view work = {0};
  if (algebra->placement.device != NULL) {
    CLB_TRY(algebra->take(algebra, inverse.at.rows, inverse.at.rows, 1, &work, err));
  }
  CLB_TRY(copy(algebra, context, inverse, err));
  CLB_TRY(algebra->invert_cholesky(algebra, inverse, work, err));
  return clb_mirror_lower(algebra, inverse, err);
}

SEXP ffi_invert_cholesky(SEXP lower) {
  const algebra_operands o = {.a = view_from_r(lower)};
  return run_algebra_job(view_placement(lower), o.a.at.rows, o.a.at.rows, invert_cholesky, &o);
}

static clb_status solve_triangular(clb_algebra *algebra, const void *context, clb_view x,
                                   clb_error *err) {
  const algebra_operands *o = context;
  CLB_TRY(algebra->copy(algebra, x, o->b, err));
  const bool alike = o->a.at.above == o->b.at.above && o->a.at.below == o->b.at.below;
  if (alike) x = clb_banded(x, o->b.at.below, o->b.at.above);
  return algebra->solve_triangular(algebra, o->a, o->flag, x, err);
}

SEXP ffi_solve_triangular(SEXP triangle, SEXP unit, SEXP b) {
  const algebra_operands o = {view_from_r(triangle), view_from_r(b),
                              .flag = Rf_asLogical(unit) == TRUE};
  return run_algebra_job(view_placement(b), o.b.at.rows, o.b.at.columns, solve_triangular, &o);
}

/* Gives list(handle, extra), where the job fills both. */
static SEXP factor_with(SEXP x, algebra_job job, const algebra_operands *o, SEXP extra) {
  PROTECT(extra);
  SEXP result = PROTECT(Rf_allocVector(VECSXP, 2));
  SET_VECTOR_ELT(result, 0,
                 run_algebra_job(view_placement(x), o->a.at.rows, o->a.at.columns, job, o));
  SET_VECTOR_ELT(result, 1, extra);
  UNPROTECT(2);
  return result;
}

static clb_status lu(clb_algebra *algebra, const void *context, clb_view factors, clb_error *err) {
  CLB_TRY(copy(algebra, context, factors, err));
  return algebra->lu(algebra, factors, ((const algebra_operands *)context)->integers, err);
}

SEXP ffi_lu(SEXP x) {
  algebra_operands o = {.a = view_from_r(x)};
  SEXP order = Rf_allocVector(INTSXP, o.a.at.rows);
  o.integers = INTEGER(order);
  return factor_with(x, lu, &o, order);
}

static clb_status qr(clb_algebra *algebra, const void *context, clb_view factors, clb_error *err) {
  const algebra_operands *o = context;
  clb_view scales;
  CLB_TRY(algebra->take(algebra, o->count, 1, 1, &scales, err));
  CLB_TRY(copy(algebra, context, factors, err));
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

static clb_status apply_q(clb_algebra *algebra, const void *context, clb_view x, clb_error *err) {
  const algebra_operands *o = context;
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
  return run_algebra_job(view_placement(b), o.b.at.rows, o.b.at.columns, apply_q, &o);
}
