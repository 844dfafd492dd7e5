/* What the files of the OpenCL algebra share. */
#ifndef CLB_LINALG_OPENCL_STATE_H
#define CLB_LINALG_OPENCL_STATE_H

#include "linalg/algebra.h"
#include "opencl/runtime.h"

typedef enum {
  PROGRAM_COPY,
  PROGRAM_THIN,
  PROGRAM_TRIANGLE,
  PROGRAM_COVARIANCE,
  PROGRAM_LU, /* this and the next may use PTX */
  PROGRAM_QR,
  PROGRAM_TILES, /* stands for those of the tiled products, which have a kernel each */
  PROGRAM_COUNT
} algebra_program;

/* X(constant, name), in the order of their programs. */
#define ALGEBRA_KERNELS(X)                         \
  X(KERNEL_COPY, "copy")                           \
  X(KERNEL_RESCALE, "rescale")                     \
  X(KERNEL_MULTIPLY_THIN, "multiply_thin")         \
  X(KERNEL_ADD_SPLITS, "add_splits")               \
  X(KERNEL_CHOLESKY_BLOCK, "cholesky_block")       \
  X(KERNEL_SOLVE_BLOCK, "solve_block")             \
  X(KERNEL_SOLVE_COLUMN, "solve_column")           \
  X(KERNEL_COVARIANCE, "covariance")               \
  X(KERNEL_COVARIANCE_SLOPES, "covariance_slopes") \
  X(KERNEL_SQUARE_ROWS, "square_rows")             \
  X(KERNEL_LU_PANEL, "lu_panel")                   \
  X(KERNEL_PERMUTE_ROWS, "permute_rows")           \
  X(KERNEL_QR_PANEL, "qr_panel")                   \
  X(KERNEL_FOLD_RECORDS, "fold_records")           \
  X(KERNEL_UNPACK_REFLECTORS, "unpack_reflectors") \
  X(KERNEL_SET_REFLECTOR_DIAGONAL, "set_reflector_diagonal")

#define KERNEL_CONSTANT(constant, name) constant,
typedef enum { ALGEBRA_KERNELS(KERNEL_CONSTANT) KERNEL_COUNT } algebra_kernel;

static inline int first_kernel(algebra_program program) {
  static const algebra_kernel firsts[PROGRAM_COUNT] = {
      KERNEL_COPY,     KERNEL_MULTIPLY_THIN, KERNEL_CHOLESKY_BLOCK, KERNEL_COVARIANCE,
      KERNEL_LU_PANEL, KERNEL_QR_PANEL,      KERNEL_COUNT};
  return (int)firsts[program];
}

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

enum { TILINGS = 3, LAYOUTS = 4, MOST_TAKEN = 32, LEAST_SIDE = 4 };

/* A kernel of `products`, and the shape of its tiles. */
typedef struct {
  int tiling, layout, rows, columns;
} tiled_product;

typedef struct {
  clb_algebra table;
  const clb_device_info *info;
  size_t real_bytes;
  int64_t sides[PROGRAM_COUNT]; /* a work-group has side x side items; final once `ready` */
  unsigned capability;          /* NVIDIA's, or 0 where PTX is not used */
  bool small_tiles_only, unoptimised_tiles;
  const tiled_product *tried; /* in a table that serves its trial: the only one to use */

  /* All of these are made at first use. */
  bool ready[PROGRAM_COUNT];
  clb_kernel *kernels[KERNEL_COUNT], *products[TILINGS][LAYOUTS];
  clb_buffer *scratch[SCRATCH_COUNT], *taken[MOST_TAKEN];
  size_t taken_count;
} opencl_algebra;

#define CLB_VIEW(v)       \
  CLB_BUFFER((v).buffer), \
      ((clb_arg){.kind = CLB_ARG_VALUE, .value = &(v).at, .bytes = sizeof(clb_view_layout)})

static inline int64_t parts_of(int64_t count, int64_t size) { return (count + size - 1) / size; }

static inline clb_grid batch_grid(int64_t groups, int64_t items, int64_t batch) {
  return (clb_grid){{(size_t)groups, (size_t)batch}, {(size_t)items, 1}};
}

static inline int64_t group_items(const opencl_algebra *self, algebra_program program) {
  return self->sides[program] * self->sides[program];
}

/* A work-item for each element. */
static inline clb_grid element_grid(const opencl_algebra *self, algebra_program program,
                                    clb_view v) {
  const int64_t items = group_items(self, program);
  return batch_grid(parts_of(v.at.rows * v.at.columns, items), items, v.batch);
}

/* Where a recursion cuts `size`, which exceeds `block`: near the middle, after whole blocks. */
static inline int64_t halve(int64_t size, int64_t block) {
  return parts_of(size, 2 * block) * block;
}

/* program.c: makes a program ready, with kernels that fit the device and pass their trial. */
CLB_MUST_USE clb_status clb_algebra_prepare(opencl_algebra *self, algebra_program program,
                                            clb_error *err);
/* After a program with PTX failed: the device gets portable kernels from now on. */
void clb_algebra_forgo_ptx(opencl_algebra *self);
void clb_algebra_drop_tiles(opencl_algebra *self);

/* trial.c: whether kernels that `self` holds agree with the CPU. */
CLB_MUST_USE clb_status clb_algebra_try_program(const opencl_algebra *self, algebra_program program,
                                                bool *agrees, clb_error *err);
CLB_MUST_USE clb_status clb_algebra_try_tiles(const opencl_algebra *self, tiled_product tiled,
                                              bool *agrees, clb_error *err);

/* algebra.c. A slot's contents last until more is asked of it than it holds. */
CLB_MUST_USE clb_status clb_algebra_scratch(opencl_algebra *self, algebra_scratch slot,
                                            size_t bytes, clb_error *err);
CLB_MUST_USE clb_status clb_algebra_scratch_view(opencl_algebra *self, algebra_scratch slot,
                                                 int64_t rows, int64_t columns, int64_t batch,
                                                 clb_view *out, clb_error *err);

/* The operations of linalg/algebra.h. */
CLB_MUST_USE clb_status clb_opencl_multiply(clb_algebra *table, clb_view c, clb_update update,
                                            clb_view a, clb_view b, clb_error *err);
void clb_opencl_use_triangles(clb_algebra *table);
void clb_opencl_use_covariances(clb_algebra *table);
void clb_opencl_use_panels(clb_algebra *table);

#endif
