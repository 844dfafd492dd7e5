/* The common case of R's elementwise(): numbers, and dense matrices of one shape and device. Done
 * in R, a few such calls would take a fifth of the time that a GPU needs for 1e8 elements. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "r/matrix_handle.h"

typedef enum { NODE, SHAPE, LABELS, TYPE, STRUCTURE, DEVICE, COMPRESSED, SLOT_COUNT } slot_name;

static SEXP symbol_of(slot_name name) {
  static const char *const names[] = {"node",      "shape",  "labels",    "type",
                                      "structure", "device", "compressed"};
  static SEXP symbols[SLOT_COUNT];
  return symbols[name] != NULL ? symbols[name] : (symbols[name] = Rf_install(names[name]));
}

static SEXP slot(SEXP x, slot_name name) { return Rf_getAttrib(x, symbol_of(name)); }

static void set_slot(SEXP x, slot_name name, SEXP value) {
  PROTECT(value);
  Rf_setAttrib(x, symbol_of(name), value);
  UNPROTECT(1);
}

/* R's side checks the numbers that single precision may not hold. */
static bool suits_any_precision(double x, SEXP type) {
  const double most = strcmp(CHAR(Rf_asChar(type)), "integer") == 0 ? 0x1p24 : FLT_MAX;
  return !isfinite(x) || x == 0 || (fabs(x) >= FLT_MIN && fabs(x) <= most);
}

static bool is_plain_number(SEXP x, SEXP type) {
  return !Rf_isObject(x) && Rf_isNumeric(x) && XLENGTH(x) == 1 &&
         Rf_isNull(Rf_getAttrib(x, R_DimSymbol)) && suits_any_precision(Rf_asReal(x), type);
}

static bool is_dense(SEXP x) {
  return Rf_isS4(x) && Rf_inherits(x, "device_matrix") && Rf_isNull(slot(x, COMPRESSED));
}

static bool same_slot(SEXP x, SEXP y, slot_name name) {
  return R_compute_identical(slot(x, name), slot(y, name), 0);
}

/* The lazy device matrix, or NULL if the operands are not of the common case. */
SEXP ffi_matrix_elementwise(SEXP symbol, SEXP operands, SEXP type) {
  SEXP nodes = PROTECT(Rf_shallow_duplicate(operands)), model = R_NilValue;
  for (R_xlen_t k = 0; k < XLENGTH(operands); k++) {
    SEXP x = VECTOR_ELT(operands, k);
    if (is_plain_number(x, type)) continue;
    if (!is_dense(x) ||
        !(Rf_isNull(model) || (same_slot(x, model, SHAPE) && same_slot(x, model, DEVICE)))) {
      model = R_NilValue;
      break;
    }
    if (Rf_isNull(model) || XLENGTH(slot(model, LABELS)) == 0) model = x;
    SET_VECTOR_ELT(nodes, k, slot(x, NODE));
  }
  SEXP result = PROTECT(Rf_shallow_duplicate(model));
  if (!Rf_isNull(result)) {
    set_slot(result, NODE, ffi_matrix_lazy(symbol, slot(model, SHAPE), nodes));
    set_slot(result, TYPE, type);
    set_slot(result, STRUCTURE, Rf_mkString("general"));
  }
  UNPROTECT(2);
  return result;
}
