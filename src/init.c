/* Registers the entry points that r/entries.def lists. */
#include <R_ext/Rdynload.h>
#include <R_ext/Visibility.h>

#include "r/bridge.h"

/* The cast through void (*)(void) tells the compiler that the change of type is meant. */
#define CLB_ENTRY(name, count) {#name, (DL_FUNC)(void (*)(void))(name), count},

static const R_CallMethodDef entries[] = {
#include "r/entries.def"
    {NULL, NULL, 0}};

attribute_visible void R_init_clbayes(DllInfo *library);

void R_init_clbayes(DllInfo *library) {
  R_registerRoutines(library, NULL, entries, NULL, NULL);
  R_useDynamicSymbols(library, FALSE);
  R_forceSymbols(library, TRUE);
  bridge_start();
}
