#include "glm/gamma_precisions.h"

#include "kernels/math/distributions.h"

double clb_gamma_precisions_term(const clb_gamma_precisions *precisions, double shape,
                                 double *gradient) {
  double value = 0;
  for (size_t k = 0; k < precisions->count; k++) {
    const clb_density_part term = clb_gamma_constant(precisions->nodes[k] * shape);
    value += precisions->coefficients[k] * term.value;
    *gradient += precisions->coefficients[k] * term.d_log_shape / shape;
  }
  return value;
}
