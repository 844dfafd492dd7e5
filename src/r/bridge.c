#include "r/bridge.h"

#include <R_ext/Utils.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/monitor.h"

static SEXP held_jump;

static SEXP call_package(SEXP call) {
  PROTECT(call);
  SEXP package = PROTECT(R_FindNamespace(PROTECT(Rf_mkString("clbayes"))));
  SEXP result = Rf_eval(call, package);
  UNPROTECT(3);
  return result;
}

static _Noreturn void raise_status(clb_status status, const char *message) {
  if (status == CLB_INTERRUPTED) R_ContinueUnwind(held_jump);
  SEXP text = PROTECT(Rf_mkString(message));
  SEXP kind = PROTECT(Rf_mkString(clb_status_name(status)));
  call_package(Rf_lang3(Rf_install("abort_plain"), text, kind));
  Rf_error("%s", message);
}

void raise_on_failure(clb_status status, const clb_error *err) {
  if (status != CLB_OK) raise_status(status, err->message);
}

void raise_bad_input(const char *format, ...) {
  char message[CLB_MESSAGE_SIZE];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  raise_status(CLB_BAD_INPUT, message);
}

static void hold_jump(void *landing, Rboolean jumping) {
  if (jumping) longjmp(*(jmp_buf *)landing, 1);
}

clb_status call_guarded(SEXP (*body)(void *), void *context, clb_error *err) {
  jmp_buf landing;
  if (setjmp(landing)) {
    return clb_fail(err, CLB_INTERRUPTED, "The work was interrupted.");
  }
  R_UnwindProtect(body, context, hold_jump, &landing, held_jump);
  SETCAR(held_jump, R_NilValue); /* or it would keep the body's result alive */
  return CLB_OK;
}

typedef struct {
  const char *stage;
  size_t done, total;
} progress;

static SEXP show_progress(void *context) {
  const progress *now = context;
  R_CheckUserInterrupt();
  if (now->stage == NULL) return R_NilValue;
  SEXP stage = PROTECT(Rf_mkString(now->stage));
  SEXP done = PROTECT(Rf_ScalarReal((double)now->done));
  SEXP total = PROTECT(Rf_ScalarReal((double)now->total));
  call_package(Rf_lang4(Rf_install("report_progress"), stage, done, total));
  UNPROTECT(3);
  return R_NilValue;
}

static bool observe(const char *stage, size_t done, size_t total) {
  progress now = {stage, done, total};
  clb_error err;
  return call_guarded(show_progress, &now, &err) == CLB_OK;
}

void bridge_start(void) {
  held_jump = R_MakeUnwindCont();
  R_PreserveObject(held_jump);
  clb_set_observer(observe);
}

SEXP collect_garbage(void *full) {
  SEXP no = PROTECT(Rf_ScalarLogical(FALSE));
  SEXP is_full = PROTECT(Rf_ScalarLogical(*(const bool *)full));
  Rf_eval(PROTECT(Rf_lang4(Rf_install("gc"), no, no, is_full)), R_BaseEnv);
  UNPROTECT(3);
  return R_NilValue;
}

SEXP list_field(SEXP list, const char *name) {
  SEXP names = Rf_getAttrib(list, R_NamesSymbol);
  if (TYPEOF(list) != VECSXP || Rf_isNull(names)) return R_NilValue;
  for (R_xlen_t i = 0; i < XLENGTH(list); i++) {
    if (strcmp(CHAR(STRING_ELT(names, i)), name) == 0) return VECTOR_ELT(list, i);
  }
  return R_NilValue;
}

static SEXP checked_field(SEXP list, const char *name, SEXPTYPE type, size_t length) {
  SEXP field = list_field(list, name);
  if ((SEXPTYPE)TYPEOF(field) != type || (size_t)XLENGTH(field) != length) {
    raise_bad_input("`%s` must be of type %s and length %.0f.", name, Rf_type2char(type),
                    (double)length);
  }
  return field;
}

double field_real(SEXP list, const char *name) {
  const SEXPTYPE type = TYPEOF(list_field(list, name)) == INTSXP ? INTSXP : REALSXP;
  return Rf_asReal(checked_field(list, name, type, 1));
}

size_t field_size(SEXP list, const char *name) {
  const double value = field_real(list, name);
  if (!(value >= 0 && value <= 0x1p53)) raise_bad_input("`%s` must be a count.", name);
  return (size_t)value;
}

bool field_flag(SEXP list, const char *name) {
  return LOGICAL_RO(checked_field(list, name, LGLSXP, 1))[0] == TRUE;
}

const char *field_string(SEXP list, const char *name) {
  return Rf_translateChar(STRING_ELT(checked_field(list, name, STRSXP, 1), 0));
}

const double *field_reals(SEXP list, const char *name, size_t length) {
  return REAL_RO(checked_field(list, name, REALSXP, length));
}

const double *field_reals_or_null(SEXP list, const char *name, size_t length) {
  return Rf_isNull(list_field(list, name)) ? NULL : field_reals(list, name, length);
}

const int *field_integers(SEXP list, const char *name, size_t length) {
  return INTEGER_RO(checked_field(list, name, INTSXP, length));
}

double *add_matrix(SEXP list, R_xlen_t at, size_t rows, size_t columns) {
  return REAL(SET_VECTOR_ELT(list, at, Rf_allocMatrix(REALSXP, (int)rows, (int)columns)));
}

double *add_vector(SEXP list, R_xlen_t at, size_t length) {
  return REAL(SET_VECTOR_ELT(list, at, Rf_allocVector(REALSXP, (R_xlen_t)length)));
}

size_t threads_from_r(SEXP count) {
  return Rf_asInteger(count) < 1 ? 1 : (size_t)Rf_asInteger(count);
}

clb_sparse sparse_from_r(SEXP list, size_t rows, size_t threads) {
  if (Rf_isNull(list)) return (clb_sparse){.rows = rows};
  const size_t columns = field_size(list, "columns");
  const size_t entries = (size_t)Rf_xlength(list_field(list, "row"));
  const clb_sparse sparse = {rows, columns, field_integers(list, "start", columns + 1),
                             field_integers(list, "row", entries),
                             field_reals_or_null(list, "value", entries)};
  if (!clb_sparse_is_valid(&sparse, entries, threads)) {
    raise_bad_input(
        "The sparse matrix is not valid: its indexes are out of order or out of "
        "bounds. `validObject()` says which.");
  }
  return sparse;
}
