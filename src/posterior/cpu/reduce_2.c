#define CLB_LANES 2
#define REDUCE_ROW clb_reduce_row_2
#include "posterior/cpu/reduce_row.h"
