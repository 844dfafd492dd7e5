/* Dense linear algebra on either back end. */
#ifndef CLB_LINALG_OPEN_H
#define CLB_LINALG_OPEN_H

#include "linalg/algebra.h"

/* On CLB_OK the caller ends with clb_algebra_close(). */
CLB_MUST_USE clb_status clb_algebra_open(clb_placement placement, clb_algebra **out,
                                         clb_error *err);
void clb_algebra_close(clb_algebra *algebra); /* NULL is allowed */

/* Ones on the diagonal and zeros elsewhere, whatever the band. */
CLB_MUST_USE clb_status clb_make_identity(clb_algebra *algebra, clb_view x, clb_error *err);
/* Copies the lower triangle of a square to the upper one. */
CLB_MUST_USE clb_status clb_mirror_lower(clb_algebra *algebra, clb_view x, clb_error *err);

#endif
