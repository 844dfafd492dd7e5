/* The back-end interface for regressions: passes over the data. cpu/ and opencl/ each fill
 * this table. Results are the same bits on every run, whatever the number of threads, and a
 * vector's do not depend on the others in its call. */
#ifndef CLB_GLM_PASS_H
#define CLB_GLM_PASS_H

#include <stdbool.h>

#include "base/status.h"
#include "glm/data.h"

typedef struct clb_pass clb_pass;

/* Values per row, column-major with one column per predictor. NULL members are skipped. */
typedef struct {
  double *eta;   /* the linear predictors */
  double *d_eta; /* derivative of the weighted log likelihood by each */
  double *d_y;   /* and by a continuous response (one column) */
} clb_row_values;

typedef struct {
  /* The log likelihood, with all its constants, and its gradient at `count` parameter vectors
   * that stand one after another. `count` is at most the `batch` that the pass was opened with.
   * A vector outside the support, or one with NaN in it, gets a value that is not finite and an
   * unspecified gradient; the other vectors are not affected. */
  clb_status (*gradient)(clb_pass *pass, size_t count, const double *parameters, double *value,
                         double *gradient, clb_error *err);

  /* The information between predictors a and b at one parameter vector. A row's W is its weight
   * times -d2 loglik / d eta_a d eta_b, or the expectation of that in a family where it can be
   * negative. `gram` gets both triangles of [1 X]' W [1 X] for the centred dense columns X, and
   * `row_weights` gets W. Either may be NULL. */
  clb_status (*information)(clb_pass *pass, const double *parameters, size_t a, size_t b,
                            double *gram, double *row_weights, clb_error *err);

  clb_status (*rows)(clb_pass *pass, const double *parameters, const clb_row_values *out,
                     clb_error *err);

  void (*close)(clb_pass *pass);
} clb_pass_methods;

/* A device's asynchronous methods, which let the host work meanwhile. `begin` queues the work
 * and `finish` waits for it. They take the same arguments, with no other call between them, and the
 * data has at least one row. A begun call may be abandoned. */
typedef struct {
  clb_status (*begin_gradient)(clb_pass *pass, size_t count, const double *parameters,
                               clb_error *err);
  clb_status (*finish_gradient)(clb_pass *pass, size_t count, const double *parameters,
                                double *value, double *gradient, clb_error *err);
  clb_status (*begin_information)(clb_pass *pass, const double *parameters, size_t a, size_t b,
                                  bool with_gram, clb_error *err);
  clb_status (*finish_information)(clb_pass *pass, double *gram, double *row_weights,
                                   clb_error *err);
  clb_status (*begin_rows)(clb_pass *pass, const double *parameters, const clb_row_values *out,
                           clb_error *err);
  clb_status (*finish_rows)(clb_pass *pass, const clb_row_values *out, clb_error *err);
} clb_async_methods;

/* The first member of each back end's own record, which says what the pass can do. */
struct clb_pass {
  const clb_pass_methods *methods;
  const clb_async_methods *async; /* NULL unless the work runs apart from the host */
  /* NULL, or where it can keep coefficients for up to `resident_batch` vectors: opencl/resident.h
   */
  clb_device *resident_device;
  size_t resident_batch;
};

/* Each prepares `data`, which must outlive the pass, for batches of up to `batch` vectors. On
 * CLB_OK the caller closes `*out`; otherwise nothing is leaked. */
CLB_MUST_USE clb_status clb_cpu_pass_open(const clb_glm_data *data, size_t batch, size_t threads,
                                          clb_pass **out, clb_error *err);
CLB_MUST_USE clb_status clb_opencl_pass_open(const clb_glm_data *data, size_t batch,
                                             clb_placement placement, clb_pass **out,
                                             clb_error *err);
/* For single precision with a reference: glm/remainder_pass.c. */
CLB_MUST_USE clb_status clb_remainder_pass_open(const clb_glm_data *data, size_t batch,
                                                clb_placement placement, clb_pass **out,
                                                clb_error *err);
/* For a placement with shards: glm/sharded_pass.c. */
CLB_MUST_USE clb_status clb_sharded_pass_open(const clb_glm_data *data, size_t batch,
                                              clb_placement placement, clb_pass **out,
                                              clb_error *err);

static inline clb_status clb_whole_pass_open(const clb_glm_data *data, size_t batch,
                                             clb_placement placement, clb_pass **out,
                                             clb_error *err) {
  if (placement.single && placement.reference != NULL) {
    return clb_remainder_pass_open(data, batch, placement, out, err);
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
