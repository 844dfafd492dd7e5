/* What every kernel of dense algebra starts with. The grid's second axis counts a batch. */

#define UNROLL _Pragma("unroll")
/* Only loops of constant length are sure to be unrolled, which keeps the arrays that they index in
 * registers. This one has `count` rounds, a number known only after inlining. */
#define REPEAT(i, count, most) UNROLL for (int i = 0; i < (most); i++) if (i < (count))
#define INLINE static inline __attribute__((always_inline))
#define GROUP(items) __attribute__((reqd_work_group_size(items, 1, 1)))

/* A clb_view without its memory: base/view.h. */
typedef struct {
  long offset, rows, columns, row_step, column_step, batch_step, below, above;
} view;

INLINE long at(view v, long row, long column) {
  return v.offset + (long)get_group_id(1) * v.batch_step + row * v.row_step +
         column * v.column_step;
}

INLINE bool in_band(view v, long row, long column) {
  return row < v.rows && column < v.columns && row - column <= v.below && column - row <= v.above;
}
