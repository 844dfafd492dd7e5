/* The CPU's table of dense algebra: memory, and moving values between views. */
#include "linalg/cpu/algebra.h"

#include "base/memory.h"
#include "base/threads.h"

typedef struct {
  clb_algebra table;
  clb_arena taken;
  double *scratch;
  int64_t scratch_size;
} cpu_algebra;

static void close_algebra(clb_algebra *self) {
  clb_arena_release(&((cpu_algebra *)self)->taken);
  clb_free(((cpu_algebra *)self)->scratch);
  clb_free(self);
}

clb_status clb_cpu_scratch(clb_algebra *self, int64_t rows, int64_t columns, clb_view *out,
                           clb_error *err) {
  cpu_algebra *own = (cpu_algebra *)self;
  if (own->scratch_size < rows * columns) {
    clb_free(own->scratch);
    own->scratch = clb_allocate((size_t)(rows * columns), sizeof(double));
    own->scratch_size = own->scratch == NULL ? 0 : rows * columns;
  }
  if (own->scratch == NULL) return clb_no_memory(err, "a working matrix");
  *out = clb_view_packed(own->scratch, NULL, rows, columns, 1);
  return CLB_OK;
}

static clb_status take(clb_algebra *self, int64_t rows, int64_t columns, int64_t batch,
                       clb_view *out, clb_error *err) {
  double *values =
      CLB_TAKE(&((cpu_algebra *)self)->taken, double, (size_t)(rows * columns * batch));
  if (values == NULL) return clb_no_memory(err, "a working matrix");
  *out = clb_view_packed(values, NULL, rows, columns, batch);
  return CLB_OK;
}

/* Tiles keep a transposing copy in cache. A task is a strip of tiles of one member. */
enum { TILE = 32, VALUES_PER_THREAD = 1 << 17 };

typedef struct {
  clb_view to, from;
  double factor, term;
  int64_t strips;
} mapping;

static void map_column(const mapping *m, clb_view to, clb_view from, int64_t column, int64_t top) {
  const int64_t first = clb_max(top, column - to.at.above);
  const int64_t last = clb_min(clb_min(top + TILE, to.at.rows), column + to.at.below + 1);
  for (int64_t row = first; row < last; row++) {
    const bool inside = row - column <= from.at.below && column - row <= from.at.above;
    const double value = inside ? *clb_element(from, row, column) : 0;
    *clb_element(to, row, column) = m->factor == 0 ? m->term : m->factor * value + m->term;
  }
}

static void map_strip(void *context, size_t index, size_t worker) {
  (void)worker;
  const mapping *m = context;
  const int64_t member = (int64_t)index / m->strips, left = (int64_t)index % m->strips * TILE;
  const clb_view to = clb_members(m->to, member, 1), from = clb_members(m->from, member, 1);
  for (int64_t top = 0; top < to.at.rows; top += TILE) {
    for (int64_t column = left; column < clb_min(left + TILE, to.at.columns); column++) {
      map_column(m, to, from, column, top);
    }
  }
}

static clb_status map(const clb_algebra *self, clb_view to, clb_view from, double factor,
                      double term) {
  if (clb_view_empty(to)) return CLB_OK;
  mapping m = {to, from, factor, term, (to.at.columns + TILE - 1) / TILE};
  const int64_t useful = 1 + to.at.rows * to.at.columns * to.batch / VALUES_PER_THREAD;
  clb_parallel_for((size_t)clb_min((int64_t)self->placement.threads, useful),
                   (size_t)(m.strips * to.batch), map_strip, &m);
  return CLB_OK;
}

static clb_status copy(clb_algebra *self, clb_view to, clb_view from, clb_error *err) {
  (void)err;
  return map(self, to, from, 1, -0.0); /* adding -0 changes nothing, not even the sign of a zero */
}

static clb_status rescale(clb_algebra *self, clb_view x, double factor, double term,
                          clb_error *err) {
  (void)err;
  return map(self, x, x, factor, term);
}

static clb_view packed_like(const double *values, clb_view v) {
  return clb_view_packed((double *)values, NULL, v.at.rows, v.at.columns, v.batch);
}

static clb_status write_view(clb_algebra *self, clb_view to, const double *values, clb_error *err) {
  return copy(self, to, packed_like(values, to), err);
}

static clb_status read_view(clb_algebra *self, clb_view from, double *values, clb_error *err) {
  return copy(self, packed_like(values, from), from, err);
}

clb_status clb_cpu_algebra(clb_placement placement, clb_algebra **out, clb_error *err) {
  cpu_algebra *algebra = clb_allocate(1, sizeof *algebra);
  if (algebra == NULL) return clb_no_memory(err, "linear algebra");
  algebra->table = (clb_algebra){.placement = placement,
                                 .close = close_algebra,
                                 .take = take,
                                 .write = write_view,
                                 .read = read_view,
                                 .copy = copy,
                                 .rescale = rescale};
  clb_cpu_use_lapack(&algebra->table);
  clb_cpu_use_panels(&algebra->table);
  clb_cpu_use_covariances(&algebra->table);
  *out = &algebra->table;
  return CLB_OK;
}
