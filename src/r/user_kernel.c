/* The entry points of cl_kernel(). */
#include "matrix/user_kernel.h"

#include <R_ext/Memory.h>

#include "r/matrix_handle.h"

static clb_user_kernel kernel_from_r(SEXP kernel, SEXP placement) {
  return (clb_user_kernel){placement_from_r(placement), field_string(kernel, "source"),
                           field_string(kernel, "name")};
}

SEXP ffi_kernel_names(SEXP kernel, SEXP placement) {
  enum { NAMES_SIZE = 1 << 16 };
  char *names = R_alloc(NAMES_SIZE, 1);
  clb_error err;
  raise_on_failure(clb_user_kernel_names(kernel_from_r(kernel, placement), names, NAMES_SIZE, &err),
                   &err);
  return Rf_mkString(names);
}

/* A character matrix with a column for each parameter: its name, type, space and constness. */
SEXP ffi_kernel_parameters(SEXP kernel, SEXP placement) {
  static const char *const spaces[] = {"private", "global", "constant", "local"};
  clb_kernel_parameter *parameters =
      (clb_kernel_parameter *)R_alloc(CLB_MAX_PARAMETERS, sizeof(clb_kernel_parameter));
  size_t count = 0;
  clb_error err;
  raise_on_failure(
      clb_user_kernel_describe(kernel_from_r(kernel, placement), parameters, &count, &err), &err);
  SEXP table = PROTECT(Rf_allocMatrix(STRSXP, 4, (int)count));
  for (size_t k = 0; k < count; k++) {
    const char *const fields[] = {parameters[k].name, parameters[k].type,
                                  spaces[parameters[k].space],
                                  parameters[k].is_const ? "const" : ""};
    for (size_t f = 0; f < 4; f++)
      SET_STRING_ELT(table, (R_xlen_t)(4 * k + f), Rf_mkChar(fields[f]));
  }
  UNPROTECT(1);
  return table;
}

/* Raw bytes are a value, a number is the size of a local array, and the rest are handles. */
static clb_arg argument_from_r(SEXP argument) {
  if (TYPEOF(argument) == RAWSXP) {
    return (clb_arg){
        .kind = CLB_ARG_VALUE, .value = RAW(argument), .bytes = (size_t)XLENGTH(argument)};
  }
  if (TYPEOF(argument) == REALSXP) return CLB_LOCAL((size_t)Rf_asReal(argument));
  return CLB_BUFFER(matrix_from_handle(argument)->buffer);
}

SEXP ffi_kernel_run(SEXP kernel, SEXP placement, SEXP arguments, SEXP launch) {
  const size_t count = (size_t)XLENGTH(arguments);
  clb_arg *args = (clb_arg *)R_alloc(count + 1, sizeof(clb_arg));
  for (size_t k = 0; k < count; k++) args[k] = argument_from_r(VECTOR_ELT(arguments, (R_xlen_t)k));
  const double *size = field_reals(launch, "size", 2), *group = field_reals(launch, "group", 2);
  const size_t sizes[] = {(size_t)size[0], (size_t)size[1]};
  const size_t groups[] = {(size_t)group[0], (size_t)group[1]};
  clb_error err;
  raise_on_failure(
      clb_user_kernel_run(kernel_from_r(kernel, placement), sizes, groups, args, count, &err),
      &err);
  return R_NilValue;
}
