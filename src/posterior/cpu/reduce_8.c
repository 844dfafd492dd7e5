#include "posterior/cpu/reduce.h"

#ifdef CLB_HAVE_X86_VECTORS
#define CLB_LANES 8
#define REDUCE_ROW clb_reduce_row_8
#include "posterior/cpu/reduce_row.h"
#endif
