/* A pass whose rows are split over several places. Each call starts the devices' parts, computes
 * the CPU's while they run, and then adds the results in the order of the rows. */
#include <string.h>

#include "glm/pass.h"
#include "linalg/small.h"

typedef struct {
  size_t first_row;
  clb_glm_data data;
  clb_pass *pass;
  double *value, *gradient;
} part;

typedef struct {
  clb_pass base;
  const clb_glm_data *data;
  size_t count;
  part *parts;
  const part **turns; /* the order in which they finish: the CPU's, and then the devices' */
  clb_arena arena;
} sharded_pass;

static clb_status find_gradient(clb_pass *base, size_t count, const double *parameters,
                                double *value, double *gradient, clb_error *err) {
  const sharded_pass *pass = (sharded_pass *)base;
  pass->parts[0].value = value;
  pass->parts[0].gradient = gradient;
  for (size_t k = 0; k < pass->count; k++) {
    clb_pass *own = pass->parts[k].pass;
    if (own->async != NULL) CLB_TRY(own->async->begin_gradient(own, count, parameters, err));
  }
  for (size_t k = 0; k < pass->count; k++) {
    clb_pass *own = pass->turns[k]->pass;
    CLB_TRY((own->async != NULL ? own->async->finish_gradient : own->methods->gradient)(
        own, count, parameters, pass->turns[k]->value, pass->turns[k]->gradient, err));
  }
  for (size_t k = 1; k < pass->count; k++) {
    clb_add_scaled(count, 1, pass->parts[k].value, value);
    clb_add_scaled(count * clb_parameter_count(pass->data), 1, pass->parts[k].gradient, gradient);
  }
  return CLB_OK;
}

/* One pair's, through `spare`. Parts finish in a fixed order, so each is added as it comes. */
static clb_status add_information(const sharded_pass *pass, const double *parameters,
                                  clb_information total, double *spare, clb_error *err) {
  const size_t order = pass->data->dense_columns + 1;
  double dpars[CLB_MOST_DPARS * CLB_MOST_DPARS];
  clb_information out = {total.first, 1, NULL, total.row_weights, total.dpars ? dpars : NULL};
  out.grams = spare;
  for (size_t k = 0; k < pass->count; k++) {
    clb_pass *own = pass->parts[k].pass;
    if (own->async != NULL) CLB_TRY(own->async->begin_information(own, parameters, &out, err));
  }
  for (size_t k = 0; k < pass->count; k++) {
    clb_pass *own = pass->turns[k]->pass;
    if (total.row_weights != NULL) out.row_weights = total.row_weights + pass->turns[k]->first_row;
    CLB_TRY((own->async != NULL ? own->async->finish_information : own->methods->information)(
        own, parameters, &out, err));
    if (total.grams != NULL) clb_add_scaled(order * order, 1, spare, total.grams);
    if (total.dpars != NULL) clb_add_scaled(clb_dpar_pairs(pass->data), 1, dpars, total.dpars);
  }
  return CLB_OK;
}

static clb_status find_information(clb_pass *base, const double *parameters,
                                   const clb_information *out, clb_error *err) {
  const sharded_pass *pass = (sharded_pass *)base;
  const size_t order = pass->data->dense_columns + 1;
  double *spare = out->grams != NULL ? clb_allocate(order * order, sizeof(double)) : NULL;
  if (out->grams != NULL && spare == NULL) return clb_no_memory(err, "the information");
  clb_information_clear(pass->data, out);
  clb_status status = CLB_OK;
  for (size_t k = 0; k < out->count && status == CLB_OK; k++) {
    status =
        add_information(pass, parameters, clb_information_pair(pass->data, out, k), spare, err);
  }
  clb_free(spare);
  return status;
}

static void place_columns(const part *own, size_t columns, const double *from, size_t all_rows,
                          double *to) {
  for (size_t a = 0; a < columns && to != NULL; a++) {
    memcpy(to + a * all_rows + own->first_row, from + a * own->data.rows,
           own->data.rows * sizeof *to);
  }
}

/* The parts take turns, since bringing the values back is most of the work. */
static clb_status find_rows(clb_pass *base, const double *parameters, const clb_row_values *out,
                            clb_error *err) {
  const sharded_pass *pass = (sharded_pass *)base;
  const size_t rows = pass->data->rows, predictors = pass->data->predictors;
  clb_status status = CLB_OK;
  for (const part *own = pass->parts; own < pass->parts + pass->count && status == CLB_OK; own++) {
    const size_t values = own->data.rows * predictors;
    double *spare = clb_allocate(2 * values + own->data.rows, sizeof(double));
    if (spare == NULL) return clb_no_memory(err, "the rows' values");
    const clb_row_values found = {out->eta ? spare : NULL, out->d_eta ? spare + values : NULL,
                                  out->d_y ? spare + 2 * values : NULL};
    status = own->pass->methods->rows(own->pass, parameters, &found, err);
    place_columns(own, predictors, found.eta, rows, out->eta);
    place_columns(own, predictors, found.d_eta, rows, out->d_eta);
    place_columns(own, 1, found.d_y, rows, out->d_y);
    clb_free(spare);
  }
  return status;
}

static void close_pass(clb_pass *base) {
  sharded_pass *pass = (sharded_pass *)base;
  for (size_t k = 0; k < pass->count; k++) pass->parts[k].pass->methods->close(pass->parts[k].pass);
  clb_arena_release(&pass->arena);
  clb_free(pass);
}

static bool covers_rows(clb_placement placement, size_t rows) {
  for (size_t k = 0; k < placement.shard_count; k++) {
    if (placement.shards[k].rows == 0 || placement.shards[k].rows > rows) return false;
    rows -= placement.shards[k].rows;
  }
  return rows == 0;
}

static clb_status open_parts(sharded_pass *pass, size_t batch, clb_placement placement,
                             clb_error *err) {
  if (!covers_rows(placement, pass->data->rows)) {
    return clb_fail(err, CLB_BAD_INPUT, "The devices' shares do not add up to the rows.");
  }
  pass->parts = CLB_TAKE(&pass->arena, part, placement.shard_count);
  pass->turns = CLB_TAKE(&pass->arena, const part *, placement.shard_count);
  if (pass->arena.failed) return clb_no_memory(err, "a pass over the data");
  for (size_t k = 0, first = 0; k < placement.shard_count; first += placement.shards[k++].rows) {
    const clb_shard *shard = &placement.shards[k];
    part *own = &pass->parts[k];
    own->first_row = first;
    if (k > 0) { /* the first part writes to the caller's arrays */
      own->value = CLB_TAKE(&pass->arena, double, batch);
      own->gradient = CLB_TAKE(&pass->arena, double, (batch * clb_parameter_count(pass->data)));
    }
    CLB_TRY(clb_row_range(pass->data, first, shard->rows, &pass->arena, &own->data, err));
    const clb_placement where = {.device = shard->device,
                                 .threads = shard->threads,
                                 .single = shard->single,
                                 .reference = placement.reference};
    CLB_TRY(clb_whole_pass_open(&own->data, batch, where, &own->pass, err));
    pass->count++;
  }
  for (size_t on_device = 0, turn = 0; on_device < 2; on_device++) {
    for (const part *own = pass->parts; own < pass->parts + pass->count; own++) {
      if ((own->pass->async != NULL) == on_device) pass->turns[turn++] = own;
    }
  }
  return CLB_OK;
}

clb_status clb_sharded_pass_open(const clb_glm_data *data, size_t batch, clb_placement placement,
                                 clb_pass **out, clb_error *err) {
  static const clb_pass_methods methods = {find_gradient, find_information, find_rows, close_pass};
  sharded_pass *pass = clb_allocate(1, sizeof *pass);
  if (pass == NULL) return clb_no_memory(err, "a pass over the data");
  pass->base.methods = &methods;
  pass->data = data;
  return clb_pass_hand_over(&pass->base, open_parts(pass, batch, placement, err), out);
}
