/* What a Gaussian process's draws say about its latent function. The linear mean is left out. */
#ifndef CLB_MODEL_GP_PREDICT_H
#define CLB_MODEL_GP_PREDICT_H

#include "model/gp/gp.h"

typedef enum {
  CLB_GP_MARGINAL,     /* `first` gets the mean at each new point, and `second` the variance */
  CLB_GP_JOINT,        /* `first` holds standard normals, and gets a joint draw at the new points */
  CLB_GP_LEAVE_ONE_OUT /* `first` gets K^-1 residuals, and `second` the diagonal of K^-1 */
} clb_gp_task;

typedef struct {
  clb_gp_task task;
  int64_t draws, new_size;
  const double *new_points;      /* new_size x inputs */
  const double *hyperparameters; /* a column for each draw */
  const double *weights;         /* sides x draws: minus the coefficients, and 1 */
  double *first, *second;        /* points x draws */
} clb_gp_request;

CLB_MUST_USE clb_status clb_gp_predict(const clb_gp_data *data, clb_placement placement,
                                       const clb_gp_request *request, clb_error *err);

#endif
