/* The end of a reduction, which is on the host for both back ends. */
#include "graph/stage.h"

static bool is_suspect(double x) { return !isfinite(x) && !clb_is_na(x); }

/* A run at a smaller scale only mends what the first left suspect. */
void clb_set_result(clb_stage *stage, size_t result, double value) {
  double *out = &stage->out.host[result];
  if (stage->scale == 1) *out = value;
  if (!is_suspect(*out)) return;
  if (stage->scale != 1) *out = value / stage->scale;
  if (!atomic_load(&stage->suspect)) atomic_store(&stage->suspect, true);
}

/* Pairwise, so that rounding errors grow with the logarithm of the count. */
static clb_accumulator merge_all(clb_reduction_kind kind, const clb_accumulator *partials,
                                 size_t count, size_t stride) {
  if (count <= 32) {
    clb_accumulator total = accumulator_empty(kind);
    for (size_t k = 0; k < count; k++) total = accumulator_merge(kind, total, partials[k * stride]);
    return total;
  }
  const size_t half = count / 2;
  return accumulator_merge(kind, merge_all(kind, partials, half, stride),
                           merge_all(kind, partials + half * stride, count - half, stride));
}

void clb_merge_partials(clb_stage *stage, size_t slices) {
  const clb_reduction_kind kind = stage->reduction.kind;
  for (size_t result = 0; result < stage->results; result++) {
    const clb_accumulator total =
        merge_all(kind, slices ? stage->partials + result : NULL, slices, stage->results);
    clb_set_result(stage, result, accumulator_value(kind, total));
    if (stage->reduction.margin == CLB_WHOLE) stage->out.host[1] = total.second;
  }
}
