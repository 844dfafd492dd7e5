/* Defines the table TILE_STEPS for vectors of CLB_LANES doubles. */
#include "cpu/tile_ceilings.h"
#include "cpu/tile_dense.h"
#include "cpu/tile_sparse.h"
#include "cpu/tile_terms.h"
#include "cpu/tile_wide.h"

const clb_tile_steps TILE_STEPS = {.lanes = CLB_LANES,
                                   .gather = gather,
                                   .forward = forward,
                                   .backward = backward,
                                   .backward_all = backward_all,
                                   .weigh = weigh,
                                   .sparse_forward = sparse_forward,
                                   .sparse_backward = sparse_backward,
                                   .drain = drain,
                                   .terms = terms,
                                   .ceilings = &ceilings};
