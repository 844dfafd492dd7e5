/* Precision weights give a Gamma row the shape w * shape. A pass reads weights as counts, and the
 * two likelihoods differ only by a function of the shape: the sum over rows of f(w * shape) -
 * w * f(shape), where f is the part of the density that depends on nothing else. */
#ifndef CLB_GLM_GAMMA_PRECISIONS_H
#define CLB_GLM_GAMMA_PRECISIONS_H

#include <stddef.h>

/* That sum as a quadrature: of coefficients[k] * f(nodes[k] * shape). */
typedef struct {
  size_t count;
  const double *nodes, *coefficients;
} clb_gamma_precisions;

/* The difference at `shape`. Its derivative is added to `*gradient`. */
double clb_gamma_precisions_term(const clb_gamma_precisions *precisions, double shape,
                                 double *gradient);

#endif
