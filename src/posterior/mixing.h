/* R-hat and effective sample size of chains that are already split and transformed. */
#ifndef CLB_POSTERIOR_MIXING_H
#define CLB_POSTERIOR_MIXING_H

#include <stddef.h>

/* How many doubles of work space clb_effective_size() needs. */
size_t clb_mixing_work_size(size_t length);

/* Both centre the columns of x (length x chains) in place, and give NaN where it is constant. */
double clb_rhat(size_t length, size_t chains, double *x);
double clb_effective_size(size_t length, size_t chains, double *x, double *work);

#endif
