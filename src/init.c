#include <R_ext/Visibility.h>

#include "r/register.h"

attribute_visible void R_init_clbayes(DllInfo *library);

void R_init_clbayes(DllInfo *library) { register_entries(library); }
