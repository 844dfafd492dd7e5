/* Defines the table TILE_STEPS for vectors of CLB_LANES doubles. */
#include "cpu/tile_ceilings.h"
#include "cpu/tile_dense.h"
#include "cpu/tile_sparse.h"
#include "cpu/tile_terms.h"

const clb_tile_steps TILE_STEPS = {.lanes = CLB_LANES,
                                   .gather = gather,
                                   .forward = forward,
                                   .backward = backward,
                                   .weigh = weigh,
                                   .sparse_forward = sparse_forward,
                                   .sparse_backward = sparse_backward,
                                   .drain = drain,
                                   .terms = terms,
                                   .ceilings = &ceilings};
