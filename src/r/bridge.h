/* What every .Call entry point needs: reading R's values, calling R safely, and raising errors.
 * Readers may jump, so use them before acquiring anything. */
#ifndef CLB_R_BRIDGE_H
#define CLB_R_BRIDGE_H

#include <Rinternals.h>
#include <stdbool.h>

#include "base/placement.h"
#include "base/status.h"
#include "linalg/sparse.h"

/* r/entries.def lists CLB_ENTRY(name, number of arguments). */
#define CLB_ARGUMENTS_0 void
#define CLB_ARGUMENTS_1 SEXP
#define CLB_ARGUMENTS_2 CLB_ARGUMENTS_1, SEXP
#define CLB_ARGUMENTS_3 CLB_ARGUMENTS_2, SEXP
#define CLB_ARGUMENTS_4 CLB_ARGUMENTS_3, SEXP
#define CLB_ARGUMENTS_5 CLB_ARGUMENTS_4, SEXP
#define CLB_ARGUMENTS_6 CLB_ARGUMENTS_5, SEXP
#define CLB_ARGUMENTS_7 CLB_ARGUMENTS_6, SEXP
#define CLB_ARGUMENTS_8 CLB_ARGUMENTS_7, SEXP
#define CLB_ENTRY(name, count) SEXP name(CLB_ARGUMENTS_##count);
#include "r/entries.def"
#undef CLB_ENTRY

void bridge_start(void);

/* Returns only on CLB_OK. Otherwise raises the status's condition, or resumes the jump that
 * call_guarded() held back. Call it after everything is freed. */
void raise_on_failure(clb_status status, const clb_error *err);

/* Raises a `clbayes_bad_input` error. */
_Noreturn void raise_bad_input(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Runs `body`, which may use all of R's API, from code that holds resources. If R jumps, the jump
 * is held back and the result is CLB_INTERRUPTED, which must reach raise_on_failure(). */
CLB_MUST_USE clb_status call_guarded(SEXP (*body)(void *), void *context, clb_error *err);

/* Runs R's collector, on young objects only unless the bool at `full` is set. */
SEXP collect_garbage(void *full);

/* The element of a named list, or R_NilValue. */
SEXP list_field(SEXP list, const char *name);
/* Checked elements: a wrong type or length is an error. */
double field_real(SEXP list, const char *name);
size_t field_size(SEXP list, const char *name);
bool field_flag(SEXP list, const char *name);
const char *field_string(SEXP list, const char *name);
const double *field_reals(SEXP list, const char *name, size_t length);
const double *field_reals_or_null(SEXP list, const char *name, size_t length);
const int *field_integers(SEXP list, const char *name, size_t length);

/* Each puts new doubles in a protected list, and gives their place. */
double *add_matrix(SEXP list, R_xlen_t at, size_t rows, size_t columns);
double *add_vector(SEXP list, R_xlen_t at, size_t length);

/* From the result of R's device_placement(); opens the device. Defined in r/devices.c. */
clb_placement placement_from_r(SEXP placement);

/* A count of threads, of which there is always one. */
size_t threads_from_r(SEXP count);

/* From NULL or list(columns, start, row, value). It checks every index. */
clb_sparse sparse_from_r(SEXP list, size_t rows, size_t threads);

#endif
