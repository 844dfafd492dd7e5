/* The back-end interface for regressions: passes over the data. cpu/ and opencl/ each fill
 * this table. Results are the same bits on every run, whatever the number of threads, and a
 * vector's do not depend on the others in its call. */
#ifndef CLB_GLM_PASS_H
#define CLB_GLM_PASS_H

#include <stdbool.h>
#include <string.h>

#include "base/status.h"
#include "glm/family.h"

typedef struct clb_pass clb_pass;

/* Values per row, column-major with one column per predictor. NULL members are skipped. */
typedef struct {
  double *eta;   /* the linear predictors */
  double *d_eta; /* derivative of the weighted log likelihood by each */
  double *d_y;   /* and by a continuous response (one column) */
} clb_row_values;

/* What is wanted of the information, for the `count` pairs of predictors from clb_pair_index()
 * `first` on; at least one. A row's W is its weight times the term's information. NULL members are
 * skipped. */
typedef struct {
  size_t first, count;
  double *grams; /* by pair: both triangles of [1 X]' W [1 X], for the centred dense columns */
  double *row_weights; /* by pair: W */
  double *dpars;       /* for each pair of dpars, on their natural scale */
} clb_information;

static inline size_t clb_dpar_pairs(const clb_glm_data *data) {
  return clb_pair_index(data->family->dpar_count, 0);
}

/* The part of a request for its pair k. The dpars go with the first. */
static inline clb_information clb_information_pair(const clb_glm_data *data,
                                                   const clb_information *all, size_t k) {
  const size_t order = data->dense_columns + 1;
  return (clb_information){all->first + k, 1, all->grams ? all->grams + k * order * order : NULL,
                           all->row_weights ? all->row_weights + k * data->rows : NULL,
                           k == 0 ? all->dpars : NULL};
}

/* Sets the sums over rows to zero. */
static inline void clb_information_clear(const clb_glm_data *data, const clb_information *out) {
  const size_t order = data->dense_columns + 1;
  if (out->grams != NULL) memset(out->grams, 0, out->count * order * order * sizeof(double));
  if (out->dpars != NULL) memset(out->dpars, 0, clb_dpar_pairs(data) * sizeof(double));
}

/* The log likelihood, with all its constants, and its gradient at `count` parameter vectors that
 * stand one after another. `count` is at most the `batch` that the pass was opened with. A vector
 * outside the support, or one with NaN in it, gets a value that is not finite and an unspecified
 * gradient; the other vectors are not affected. */
typedef clb_status clb_gradient_method(clb_pass *pass, size_t count, const double *parameters,
                                       double *value, double *gradient, clb_error *err);

/* These two work at one parameter vector. */
typedef clb_status clb_information_method(clb_pass *pass, const double *parameters,
                                          const clb_information *out, clb_error *err);
typedef clb_status clb_rows_method(clb_pass *pass, const double *parameters,
                                   const clb_row_values *out, clb_error *err);

typedef struct {
  clb_gradient_method *gradient;
  clb_information_method *information;
  clb_rows_method *rows;
  void (*close)(clb_pass *pass);
} clb_pass_methods;

/* A device's asynchronous methods, which let the host work meanwhile. `begin` queues the work
 * and `finish` waits for it. They take the same arguments, with no other call between them, and the
 * data has at least one row. A begun call may be abandoned. */
typedef struct {
  clb_status (*begin_gradient)(clb_pass *pass, size_t count, const double *parameters,
                               clb_error *err);
  clb_gradient_method *finish_gradient;
  clb_information_method *begin_information, *finish_information;
} clb_async_methods;

/* The first member of each back end's own record, which says what the pass can do. */
struct clb_pass {
  const clb_pass_methods *methods;
  const clb_async_methods *async; /* NULL unless the work runs apart from the host */
  /* NULL, or where it can keep the coefficients of `resident_batch` vectors: opencl/resident.h */
  clb_device *resident_device;
  size_t resident_batch;
};

/* The end of opening a pass: the caller gets it on CLB_OK, and otherwise it is closed. */
static inline clb_status clb_pass_hand_over(clb_pass *pass, clb_status status, clb_pass **out) {
  if (status == CLB_OK) *out = pass;
  if (status != CLB_OK) pass->methods->close(pass);
  return status;
}

/* Each prepares `data`, which must outlive the pass, for batches of up to `batch` vectors. On
 * CLB_OK the caller closes `*out`; otherwise nothing is leaked. */
CLB_MUST_USE clb_status clb_cpu_pass_open(const clb_glm_data *data, size_t batch, size_t threads,
                                          clb_pass **out, clb_error *err);
CLB_MUST_USE clb_status clb_opencl_pass_open(const clb_glm_data *data, size_t batch,
                                             clb_placement placement, clb_pass **out,
                                             clb_error *err);
/* For single precision with a reference: glm/remainder_pass.c. A trial of the kernels opens the
 * device's pass itself, through `opener`; others give NULL. */
typedef struct {
  clb_status (*open)(void *context, const clb_glm_data *data, clb_pass **out, clb_error *err);
  void *context;
} clb_pass_opener;
CLB_MUST_USE clb_status clb_remainder_pass_open(const clb_glm_data *data, size_t batch,
                                                clb_placement placement,
                                                const clb_pass_opener *opener, clb_pass **out,
                                                clb_error *err);
/* For a placement with shards: glm/sharded_pass.c. */
CLB_MUST_USE clb_status clb_sharded_pass_open(const clb_glm_data *data, size_t batch,
                                              clb_placement placement, clb_pass **out,
                                              clb_error *err);

static inline clb_status clb_whole_pass_open(const clb_glm_data *data, size_t batch,
                                             clb_placement placement, clb_pass **out,
                                             clb_error *err) {
  if (placement.single && placement.reference != NULL) {
    return clb_remainder_pass_open(data, batch, placement, NULL, out, err);
  }
  return placement.device == NULL ? clb_cpu_pass_open(data, batch, placement.threads, out, err)
                                  : clb_opencl_pass_open(data, batch, placement, out, err);
}

static inline clb_status clb_pass_open(const clb_glm_data *data, size_t batch,
                                       clb_placement placement, clb_pass **out, clb_error *err) {
  return placement.shard_count > 0 ? clb_sharded_pass_open(data, batch, placement, out, err)
                                   : clb_whole_pass_open(data, batch, placement, out, err);
}

#endif
