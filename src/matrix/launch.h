/* Starting the hand-written kernels of device matrices. */
#ifndef CLB_MATRIX_LAUNCH_H
#define CLB_MATRIX_LAUNCH_H

#include "base/sizes.h"
#include "base/threads.h"
#include "linalg/matrix_trial.h"
#include "matrix/sparse.h"

enum { CLB_MATRIX_GROUP = 256 }; /* the largest group; kernels size their local arrays for it */

/* The largest power of two, up to CLB_MATRIX_GROUP, that the kernel allows as its group. */
size_t clb_group_for(const clb_kernel *kernel);

/* Queues a kernel of `file` that loops over its work, on at most `groups` groups. */
CLB_MUST_USE clb_status clb_launch_looping(clb_placement where, const char *file, const char *name,
                                           size_t groups, const clb_arg *args, size_t count,
                                           clb_error *err);

#define CLB_LAUNCH_LOOPING(where, file, name, groups, err, ...)                 \
  clb_launch_looping(where, file, name, groups, (const clb_arg[]){__VA_ARGS__}, \
                     sizeof((const clb_arg[]){__VA_ARGS__}) / sizeof(clb_arg), err)

/* Their trials, by clb_try_builds(): trial.c. */

CLB_MUST_USE clb_status clb_try_sparse(clb_builder builder, const clb_sparse_matrix *sparse,
                                       clb_placement *where, clb_error *err);
/* For a kernel of shape.cl or random.cl. */
CLB_MUST_USE clb_status clb_try_looping(clb_builder builder, const char *name, clb_placement *where,
                                        clb_error *err);

#endif
