#include "model/gp/gp.h"

#include <math.h>

#include "linalg/algebra.h"

int64_t clb_gp_batch(int64_t cells, int64_t wanted) {
  const int64_t budget = 5 << 22, large = 1 << 27;
  return cells > large ? 1 : clb_min(clb_min(wanted, 1024), clb_max(2, budget / cells));
}

clb_status clb_gp_take(clb_gp *gp, int64_t rows, int64_t columns, int64_t batch, clb_view *out,
                       clb_error *err) {
  CLB_TRY(gp->algebra->take(gp->algebra, (rows + 7) / 8 * 8, columns, batch, out, err));
  *out = clb_block(*out, 0, 0, rows, columns);
  return CLB_OK;
}

static clb_status upload(clb_gp *gp, const double *values, int64_t rows, int64_t columns,
                         clb_view *out, clb_error *err) {
  CLB_TRY(gp->algebra->take(gp->algebra, rows, columns, 1, out, err));
  *out = clb_repeated(*out, 1);
  return gp->algebra->write(gp->algebra, *out, values, err);
}

clb_status clb_gp_open(clb_gp *gp, clb_placement placement, const clb_gp_data *data,
                       const double *new_points, int64_t new_size, int64_t batch, clb_error *err) {
  *gp = (clb_gp){.data = *data, .inverts = new_points == NULL && new_size > 0};
  const int64_t size = data->size, scales = data->inputs + 2;
  gp->scales = CLB_TAKE(&gp->arena, double, (size_t)(scales * batch));
  gp->diagonals = CLB_TAKE(&gp->arena, double, (size_t)(size * batch));
  if (gp->arena.failed) return clb_no_memory(err, "a Gaussian process");
  CLB_TRY(clb_algebra_open(placement, &gp->algebra, err));
  CLB_TRY(clb_gp_take(gp, size + new_size + data->sides, size, batch, &gp->stacks, err));
  CLB_TRY(gp->algebra->take(gp->algebra, scales, 1, batch, &gp->noisy, err));
  CLB_TRY(gp->algebra->take(gp->algebra, scales, 1, batch, &gp->latent, err));
  CLB_TRY(upload(gp, data->points, size, data->inputs, &gp->points, err));
  CLB_TRY(upload(gp, new_points, gp->inverts ? 0 : new_size, data->inputs, &gp->new_points, err));
  return upload(gp, data->side_values, size, data->sides, &gp->sides, err);
}

void clb_gp_close(clb_gp *gp) {
  clb_algebra_close(gp->algebra);
  clb_arena_release(&gp->arena);
}

clb_view clb_gp_lower(const clb_gp *gp, int64_t count) {
  return clb_lower(
      clb_block(clb_members(gp->stacks, 0, count), 0, 0, gp->data.size, gp->data.size));
}

clb_view clb_gp_crossed(const clb_gp *gp, int64_t count) {
  return clb_full(clb_rest(clb_members(gp->stacks, 0, count), gp->data.size + gp->data.sides, 0));
}

clb_view clb_gp_whitened(const clb_gp *gp, int64_t count) {
  const clb_view stacks = clb_members(gp->stacks, 0, count);
  return clb_transposed(
      clb_full(clb_block(stacks, gp->data.size, 0, gp->data.sides, gp->data.size)));
}

static clb_status write_scales(clb_gp *gp, clb_view to, const double *hyperparameters, bool noisy,
                               clb_error *err) {
  const clb_gp_data *data = &gp->data;
  for (int64_t k = 0; k < to.batch; k++) {
    const double *own = hyperparameters + k * clb_gp_hyperparameters(data);
    const double sigma = own[data->lengthscales + 1];
    double *scales = gp->scales + k * to.at.rows;
    scales[0] = own[0] * own[0];
    scales[1] = noisy ? clb_gp_noise(own[0], sigma) : 0;
    for (int64_t i = 0; i < data->inputs; i++) scales[2 + i] = 1 / own[1 + i % data->lengthscales];
  }
  return gp->algebra->write(gp->algebra, to, gp->scales, err);
}

clb_status clb_gp_factor(clb_gp *gp, int64_t count, const double *hyperparameters, clb_error *err) {
  clb_algebra *algebra = gp->algebra;
  const clb_gp_covariance_spec among = {gp->data.kind, gp->points, gp->points,
                                        clb_members(gp->noisy, 0, count)};
  CLB_TRY(write_scales(gp, among.scales, hyperparameters, true, err));
  CLB_TRY(algebra->covariance(algebra, clb_gp_lower(gp, count), &among, err));
  if (gp->new_points.at.rows > 0) {
    const clb_gp_covariance_spec between = {gp->data.kind, gp->new_points, gp->points,
                                            clb_members(gp->latent, 0, count)};
    CLB_TRY(write_scales(gp, between.scales, hyperparameters, false, err));
    CLB_TRY(algebra->covariance(algebra, clb_gp_crossed(gp, count), &between, err));
  }
  if (gp->inverts) CLB_TRY(clb_make_identity(algebra, clb_gp_crossed(gp, count), err));
  CLB_TRY(algebra->copy(algebra, clb_gp_whitened(gp, count), gp->sides, err));
  const int64_t below = gp->inverts ? gp->data.size + gp->data.sides : CLB_NO_BAND;
  return algebra->cholesky(algebra, clb_banded(clb_members(gp->stacks, 0, count), below, 0), err);
}

clb_status clb_gp_read_diagonals(clb_gp *gp, int64_t count, clb_error *err) {
  return gp->algebra->read(gp->algebra, clb_diagonal(clb_gp_lower(gp, count)), gp->diagonals, err);
}

double clb_gp_half_log_determinant(const clb_gp *gp, int64_t member) {
  double sum = 0;
  for (int64_t i = 0; i < gp->data.size; i++) sum += log(gp->diagonals[member * gp->data.size + i]);
  return sum;
}
