/* Defines the table TILE_STEPS for vectors of CLB_LANES doubles. */
#include "glm/cpu/tile_dense.h"
#include "glm/cpu/tile_roofline.h"
#include "glm/cpu/tile_sparse.h"
#include "glm/cpu/tile_terms.h"
#include "glm/cpu/tile_wide.h"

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
                                   .roofline = &roofline};
