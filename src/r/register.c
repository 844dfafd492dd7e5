#include "r/register.h"

#include "base/threads.h"
#include "r/bridge.h"

/* The cast through void (*)(void) tells the compiler that the change of type is meant. */
#define CLB_ENTRY(name, count) {#name, (DL_FUNC)(void (*)(void))(name), count},

static const R_CallMethodDef entries[] = {
#include "r/entries/all.def"
    {NULL, NULL, 0}};

void register_entries(DllInfo *library) {
  R_registerRoutines(library, NULL, entries, NULL, NULL);
  R_useDynamicSymbols(library, FALSE);
  R_forceSymbols(library, TRUE);
  bridge_start();
}

SEXP ffi_stop_threads(void) {
  clb_threads_stop();
  return R_NilValue;
}
