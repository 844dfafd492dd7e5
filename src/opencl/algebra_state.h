/* What the files of the OpenCL algebra share. */
#ifndef CLB_OPENCL_ALGEBRA_STATE_H
#define CLB_OPENCL_ALGEBRA_STATE_H

#include "core/algebra.h"
#include "opencl/reals.h"

typedef enum {
  KERNEL_COPY,
  KERNEL_RESCALE,
  KERNEL_MULTIPLY_THIN,
  KERNEL_ADD_SPLITS,
  KERNEL_CHOLESKY_BLOCK,
  KERNEL_SOLVE_BLOCK,
  KERNEL_SOLVE_COLUMN,
  KERNEL_COVARIANCE,
  KERNEL_COVARIANCE_SLOPES,
  KERNEL_SQUARE_ROWS,
  KERNEL_LU_PANEL, /* this and the rest may use PTX */
  KERNEL_PERMUTE_ROWS,
  KERNEL_QR_PANEL,
  KERNEL_FOLD_RECORDS,
  KERNEL_UNPACK_REFLECTORS,
  KERNEL_SET_REFLECTOR_DIAGONAL,
  KERNEL_COUNT
} algebra_kernel;

typedef enum {
  SCRATCH_STAGING,
  SCRATCH_SPLITS,
  SCRATCH_EXCHANGE,

  SCRATCH_POSITIONS,
  SCRATCH_MOVES,
  SCRATCH_ORDER,
  SCRATCH_REFLECTORS,
  SCRATCH_GRAM,
  SCRATCH_PROJECTION,
  SCRATCH_COUNT
} algebra_scratch;

enum { TILINGS = 3, LAYOUTS = 4, MOST_TAKEN = 32 };

typedef struct {
  clb_algebra table;
  const clb_device_info *info;
  size_t real_bytes;
  int64_t side, items; /* a work-group has side x side items */
  unsigned capability; /* NVIDIA's, or 0 where PTX is not used */
  bool small_tiles_only;

  /* All of these are made at first use. */
  clb_kernel *kernels[KERNEL_COUNT], *products[TILINGS][LAYOUTS];
  clb_buffer *scratch[SCRATCH_COUNT], *taken[MOST_TAKEN];
  size_t taken_count;
} opencl_algebra;

#define CLB_VIEW(v)       \
  CLB_BUFFER((v).buffer), \
      ((clb_arg){.kind = CLB_ARG_VALUE, .value = &(v).at, .bytes = sizeof(clb_layout)})

static inline int64_t parts_of(int64_t count, int64_t size) { return (count + size - 1) / size; }

static inline clb_grid batch_grid(int64_t groups, int64_t items, int64_t batch) {
  return (clb_grid){{(size_t)groups, (size_t)batch}, {(size_t)items, 1}};
}

/* A work-item for each element. */
static inline clb_grid element_grid(const opencl_algebra *self, clb_view v) {
  return batch_grid(parts_of(v.at.rows * v.at.columns, self->items), self->items, v.batch);
}

/* Where a recursion cuts `size`, which exceeds `block`: near the middle, after whole blocks. */
static inline int64_t halve(int64_t size, int64_t block) {
  return parts_of(size, 2 * block) * block;
}

/* algebra.c. What these give belongs to `self`. */
CLB_MUST_USE clb_status clb_algebra_kernel(opencl_algebra *self, algebra_kernel which,
                                           clb_kernel **out, clb_error *err);
/* A slot's contents last until more is asked of it than it holds. */
CLB_MUST_USE clb_status clb_algebra_scratch(opencl_algebra *self, algebra_scratch slot,
                                            size_t bytes, clb_error *err);
CLB_MUST_USE clb_status clb_algebra_scratch_view(opencl_algebra *self, algebra_scratch slot,
                                                 int64_t rows, int64_t columns, int64_t batch,
                                                 clb_view *out, clb_error *err);
/* After a program with PTX failed to build: the device gets portable kernels from now on. */
void clb_algebra_forgo_ptx(opencl_algebra *self);

/* The operations of core/algebra.h. */
CLB_MUST_USE clb_status clb_opencl_multiply(clb_algebra *table, clb_view c, clb_update update,
                                            clb_view a, clb_view b, clb_error *err);
void clb_opencl_use_triangles(clb_algebra *table);
void clb_opencl_use_covariances(clb_algebra *table);
void clb_opencl_use_panels(clb_algebra *table);

#endif
