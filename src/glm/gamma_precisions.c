#include "glm/gamma_precisions.h"

#include "kernels/math/special.h"

/* after special.h */
#include "kernels/glm/protocol.h"

/* after protocol.h */
#include "kernels/glm/families/gamma.h"

double clb_gamma_precisions_term(const clb_gamma_precisions *precisions, double shape,
                                 double *gradient) {
  double value = 0;
  for (size_t k = 0; k < precisions->count; k++) {
    const clb_term term = gamma_fixed(1, precisions->nodes[k] * shape, 0);
    value += precisions->coefficients[k] * term.value;
    *gradient += precisions->coefficients[k] * term.d_first / shape;
  }
  return value;
}
