/* The sizes that a regression's kernels get, compiled as both C and OpenCL C. An output is one
 * linear predictor of one chain. docs/internals/glm-opencl.md describes the layouts. */
#ifndef CLB_KERNELS_GLM_LAUNCH_H
#define CLB_KERNELS_GLM_LAUNCH_H

/* A panel holds 8 rows of every column. Rows are padded with zeros to whole blocks of 2 panels. */
enum { CLB_PANEL_ROWS = 8, CLB_BLOCK_ROWS = 16 };

/* The portable products take this many outputs at a time. */
enum { CLB_OUTPUT_RUN = 4 };

/* A family has at most so many distributional parameters, each prepared in so many forms. */
enum { CLB_MOST_DPARS = 2, CLB_DPAR_FORMS = 3 };

/* A Gram matrix is cut into squares, and a work-item sums 4 x 4 entries of one. */
enum { CLB_GRAM_ITEMS = 8, CLB_GRAM_RUN = 4, CLB_GRAM_SIDE = CLB_GRAM_ITEMS * CLB_GRAM_RUN };

typedef struct {
  unsigned int first_row, rows, all_rows; /* of this launch, and of the data */
  unsigned int skipped_rows;              /* of the launch's buffer of X, before its first */
  unsigned int columns, sparse_columns;
  unsigned int host_columns; /* the sparse ones whose coefficients and gradient the host has */
  unsigned int per_row;      /* sparse entries in each row, when there is no array of starts */
  unsigned int predictors, auxiliaries, prepared; /* per chain */
  unsigned int chains, group_chains;              /* in this launch, and in one work-group */
  unsigned int tile_rows;
  unsigned int column_slices, slice_columns; /* how X b is split between work-items */
  unsigned int row_slices;                   /* slots of one work-group */
  unsigned int stride, slice_size;           /* between rows and slices of the tile's scratch */
} clb_glm_sizes;

/* The buffer of coefficients has three parts, each with so many values for every output: each
 * chain's prepared auxiliaries; the dense coefficients and the intercept, in panels like those of
 * X with a column for each output; and the sparse coefficients, with the outputs side by side. */
#define CLB_WHOLE_PANELS(count) (((count) + CLB_PANEL_ROWS - 1) / CLB_PANEL_ROWS * CLB_PANEL_ROWS)
#define CLB_BEFORE_DENSE(sizes) CLB_WHOLE_PANELS((sizes).prepared)
#define CLB_BEFORE_SPARSE(sizes) (CLB_BEFORE_DENSE(sizes) + CLB_WHOLE_PANELS((sizes).columns + 1))

#endif
