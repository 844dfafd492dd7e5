#ifndef CLB_R_REGISTER_H
#define CLB_R_REGISTER_H

#include <R_ext/Rdynload.h>

void register_entries(DllInfo *library);

#endif
