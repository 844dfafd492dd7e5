#ifndef CLB_R_GP_H
#define CLB_R_GP_H

#include "model/gp/gp.h"
#include "r/bridge.h"

/* From the result of R's gp_data(). It may jump. */
clb_gp_data gp_data_from_r(SEXP data);
/* From any list with a `kernel`. */
clb_covariance_kind covariance_kind_from_r(SEXP list);

#endif
