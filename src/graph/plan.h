/* A graph made ready to run in one place. For the main thread only. */
#ifndef CLB_GRAPH_PLAN_H
#define CLB_GRAPH_PLAN_H

#include "graph/graph.h"

/* An array or totals, and where it goes: memory of that size and type, which no input shares. */
typedef struct {
  clb_node node;
  clb_matrix *matrix;
} clb_output;

typedef struct clb_plan clb_plan;

/* Fuses the nodes into stages, allocates what these need, and builds and tries their kernels. The
 * inputs and outputs must outlive the plan; the graph need not. `*out` is set even on failure. */
CLB_MUST_USE clb_status clb_plan_create(const clb_graph *graph, size_t count,
                                        const clb_output *outputs, clb_placement where,
                                        clb_plan **out, clb_error *err);
/* Allocates nothing. It queues every stage, and then waits only if there are totals to fetch. */
CLB_MUST_USE clb_status clb_plan_run(clb_plan *plan, clb_error *err);
void clb_plan_free(clb_plan *plan); /* NULL is allowed */

/* Makes a plan, runs it once and frees it. */
CLB_MUST_USE clb_status clb_evaluate(const clb_graph *graph, size_t count,
                                     const clb_output *outputs, clb_placement where,
                                     clb_error *err);

#endif
