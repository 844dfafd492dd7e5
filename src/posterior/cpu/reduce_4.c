#include "posterior/cpu/reduce.h"

#ifdef CLB_HAVE_X86_VECTORS
#define CLB_LANES 4
#define REDUCE_ROW clb_reduce_row_4
#include "posterior/cpu/reduce_row.h"
#endif
