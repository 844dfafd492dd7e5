/* The CPU back end's record, shared by its files. */
#ifndef CLB_GLM_CPU_PASS_H
#define CLB_GLM_CPU_PASS_H

#include "glm/cpu/layout.h"
#include "glm/pass.h"

typedef struct {
  clb_pass base;
  clb_arena arena;
  clb_tile_layout layout;
  clb_family_constants constants;
  size_t threads;
  size_t passes; /* gradients so far */

  /* The parameter vectors at hand. */
  size_t count;
  clb_outputs outputs;
  double *coefficients; /* by group of outputs */
  double *prepared;     /* by vector */

  /* A share is a run of tiles with sums of its own. The shares do not depend on the threads and
   * are added in order, so the result does not either. Sums are zero between calls. */
  size_t share_count, share_size;
  size_t *share_start; /* share_count + 1 tiles */
  double *sums; /* by share: each vector's value and auxiliaries, then the groups' gradients */
  size_t gradient_at;

  double *scratch; /* by worker: linear predictors, then a tile */
  size_t scratch_size, tile_at;
  size_t chunk; /* vectors that go through a tile together; their outputs are whole groups */
} clb_cpu_pass;

/* See `sum` in clb_term_steps. */
static inline size_t clb_sums_per_vector(const clb_glm_data *data) {
  return 2 * data->auxiliaries + 4;
}

/* In exchange.c. The second adds up the shares' sums and leaves them zero. */
void clb_cpu_pass_load(clb_cpu_pass *pass, size_t count, const double *parameters);
void clb_cpu_pass_unload(const clb_cpu_pass *pass, const double *parameters, double *value,
                         double *gradient);

/* One tile and the linear predictors of a single vector, which are left at the start of the
 * worker's scratch. */
clb_tile clb_cpu_pass_start_tile(const clb_cpu_pass *pass, size_t index, size_t worker);

static inline double *clb_cpu_pass_eta(const clb_cpu_pass *pass, size_t worker) {
  return pass->scratch + worker * pass->scratch_size;
}

/* In information.c. */
clb_information_method clb_cpu_pass_information;
clb_rows_method clb_cpu_pass_rows;

#endif
