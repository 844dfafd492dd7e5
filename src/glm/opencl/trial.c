/* The trial of a regression's kernels: the real plan, on a few hundred made-up rows. */
#include "glm/opencl/pass.h"
#include "glm/opencl/trial_data.h"
#include "linalg/small.h"

/* The information's kernels take any number of columns, and this many fill two of their squares. */
enum { USUAL_ROWS = 301, INFORMATION_COLUMNS = CLB_GRAM_SIDE + 3 };

/* The kernels on trial, and one made-up data set on both back ends. */
typedef struct {
  const clb_glm_data *like;
  clb_glm_plan plan;
  clb_kernel *const *kernels;
  size_t rows;
  clb_trial *trial;
  clb_glm_data host_data, device_data;
  clb_pass *host, *device;
  clb_pass *planned; /* the pass with the kernels: `device`, or the one inside it */
  size_t chains;
  double *parameters; /* of each chain, and then a reference */
} pair;

static clb_status open_planned(void *context, const clb_glm_data *data, clb_pass **out,
                               clb_error *err) {
  pair *both = context;
  CLB_TRY(clb_glm_open_planned(data, both->trial->placement, &both->plan, both->kernels, out, err));
  both->planned = *out;
  return CLB_OK;
}

/* Brings the chains to several distances from the reference. */
static clb_status open_remainder(pair *both, clb_error *err) {
  const size_t size = clb_parameter_count(&both->host_data);
  const clb_placement placement = {.threads = 1,
                                   .reference = both->parameters + both->chains * size};
  for (size_t chain = 0; chain < both->chains; chain++) {
    const double share = 0.5 / (double)(1 + chain % 3);
    clb_scale(size, share, both->parameters + chain * size);
    clb_add_scaled(size, 1 - share, placement.reference, both->parameters + chain * size);
  }
  return clb_remainder_pass_open(&both->host_data, both->chains, placement,
                                 &(clb_pass_opener){open_planned, both}, &both->device, err);
}

static clb_status open_pair(pair *both, size_t columns, size_t chains, clb_error *err) {
  both->chains = chains;
  const clb_glm_data *like = both->like;
  CLB_TRY(clb_trial_data(both->trial, like, both->rows, columns, &both->host_data, err));
  both->device_data = both->host_data;
  both->parameters = clb_trial_parameters(both->trial, &both->host_data, both->chains + 1);
  if (both->parameters == NULL) return clb_no_memory(err, "a trial of the kernels");
  CLB_TRY(clb_cpu_pass_open(&both->host_data, both->chains, 1, &both->host, err));
  if (like->reference != NULL) return open_remainder(both, err);
  if (like->device_dense != NULL) CLB_TRY(clb_trial_upload(both->trial, &both->device_data, err));
  return open_planned(both, &both->device_data, &both->device, err);
}

static void close_pair(const pair *both) {
  if (both->device != NULL) both->device->methods->close(both->device);
  if (both->host != NULL) both->host->methods->close(both->host);
  clb_buffer_release(both->device_data.device_dense);
}

static clb_status try_gradient(pair *both, clb_error *err) {
  clb_trial *trial = both->trial;
  CLB_TRY(open_pair(both, both->like->dense_columns, both->plan.chains, err));
  const size_t capacity = both->chains, size = clb_parameter_count(&both->host_data);
  double *wanted = CLB_TAKE(&trial->arena, double, (capacity * (1 + size)));
  double *found = CLB_TAKE(&trial->arena, double, (capacity * (1 + size)));
  if (trial->arena.failed) return clb_no_memory(err, "a trial of the kernels");
  CLB_TRY(both->host->methods->gradient(both->host, capacity, both->parameters, wanted,
                                        wanted + capacity, err));

  /* First two work-groups take several tiles each; then many share the rows, with a chain gone. */
  const size_t groups[] = {2 * clb_pieces(both->chains, both->plan.group_chains),
                           both->plan.groups};
  for (size_t round = 0; round < 2; round++) {
    const size_t count = clb_most(both->chains - round, 1);
    ((clb_opencl_pass *)both->planned)->plan.groups = groups[round];
    CLB_TRY(both->device->methods->gradient(both->device, count, both->parameters, found,
                                            found + capacity, err));
    clb_trial_compare(trial, found, wanted, count, (double)both->rows);
    clb_trial_compare(trial, found + capacity, wanted + capacity, count * size, (double)both->rows);
  }
  return CLB_OK;
}

/* Writes the Gram matrix, the dpars' information, and after them the values per row. */
static clb_status describe_rows(clb_pass *pass, const pair *both, double *out, clb_error *err) {
  const clb_glm_data *data = &both->host_data;
  const size_t order = data->dense_columns + 1, values = data->rows * data->predictors;
  double *dpars = out + order * order, *weights = dpars + clb_dpar_pairs(data),
         *eta = weights + data->rows;
  const clb_row_values rows = {eta, eta + values,
                               clb_is_continuous(data->family) ? eta + 2 * values : NULL};
  const clb_information wanted = {clb_pair_index(data->predictors - 1, 0), 1, out, weights, dpars};
  CLB_TRY(pass->methods->rows(pass, both->parameters, &rows, err));
  return pass->methods->information(pass, both->parameters, &wanted, err);
}

static clb_status try_rows(pair *both, clb_error *err) {
  clb_trial *trial = both->trial;
  const size_t columns = clb_least(both->like->dense_columns, INFORMATION_COLUMNS);
  CLB_TRY(open_pair(both, columns, 1, err));
  const size_t gram = (columns + 1) * (columns + 1) + clb_dpar_pairs(both->like);
  const size_t by_row = 2 * both->rows * (1 + both->like->predictors);
  double *wanted = CLB_TAKE(&trial->arena, double, gram + by_row);
  double *found = CLB_TAKE(&trial->arena, double, gram + by_row);
  if (trial->arena.failed) return clb_no_memory(err, "a trial of the kernels");
  CLB_TRY(describe_rows(both->host, both, wanted, err));
  CLB_TRY(describe_rows(both->device, both, found, err));
  clb_trial_compare(trial, found, wanted, gram, (double)both->rows);
  clb_trial_compare(trial, found + gram, wanted + gram, by_row, 10);
  return CLB_OK;
}

static clb_status run_trial(clb_trial *trial, const void *context, clb_error *err) {
  pair first = *(const pair *)context;
  first.trial = trial;
  pair second = first;
  clb_status status = try_gradient(&first, err);
  close_pair(&first);
  if (status == CLB_OK && second.like->reference == NULL) status = try_rows(&second, err);
  close_pair(&second);
  return status;
}

clb_status clb_glm_try(const clb_glm_data *data, clb_placement placement, const clb_glm_plan *plan,
                       clb_kernel *const *kernels, bool *agrees, clb_error *err) {
  *agrees = true;
  if (data->rows == 0) return CLB_OK;
  const size_t rows = clb_least(data->rows, clb_most(USUAL_ROWS, 2 * plan->tile_rows + 45));
  const size_t blocks = clb_pieces(rows, CLB_BLOCK_ROWS);
  pair tried = {data, *plan, kernels, .rows = rows};
  tried.plan.segment_length = clb_least(plan->segment_length, CLB_USUAL_SEGMENT);
  tried.plan.part_rows = clb_least(plan->part_rows, blocks * CLB_BLOCK_ROWS);
  /* Where the data take several launches, so does the trial. */
  const size_t first_blocks = plan->band_rows < data->rows && blocks > 2 ? blocks - 2 : blocks;
  tried.plan.band_rows = clb_least(plan->band_rows, first_blocks * CLB_BLOCK_ROWS);
  const size_t shape[] = {rows,         data->dense_columns, data->classes,   clb_trial_parts(data),
                          plan->chains, plan->group_chains,  plan->tile_rows, tried.plan.band_rows};
  const clb_candidate candidate = {kernels,   CLB_GLM_KERNELS, shape, sizeof shape / sizeof *shape,
                                   run_trial, &tried};
  return clb_try(placement, &candidate, agrees, err);
}
