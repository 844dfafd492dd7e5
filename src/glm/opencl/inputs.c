/* The numbers that a family's term reads for each row, on the device. */
#include "glm/opencl/pass.h"
#include "opencl/content_key.h"

enum { ROUNDED_RUN = 1024 };

static clb_status place_values(clb_opencl_pass *pass, clb_glm_buffer which, const double *values,
                               size_t count, clb_error *err) {
  if (values == NULL) return CLB_OK;
  return clb_upload_reals(pass->placement, values, count, &pass->buffers[which], err);
}

static void produce_extras(void *context, size_t first_byte, size_t bytes, void *out) {
  const clb_opencl_pass *pass = context;
  const size_t size = clb_real_bytes(pass->placement.single);
  const size_t first = first_byte / size, count = bytes / size;
  if (!pass->placement.single) {
    clb_family_rows(pass->data, first, count, out, NULL);
    return;
  }
  double run[ROUNDED_RUN];
  for (size_t done = 0; done < count; done += ROUNDED_RUN) {
    const size_t length = clb_least(ROUNDED_RUN, count - done);
    clb_family_rows(pass->data, first + done, length, run, NULL);
    for (size_t i = 0; i < length; i++) ((float *)out)[done + i] = (float)run[i];
  }
}

static clb_status place_extras(clb_opencl_pass *pass, clb_error *err) {
  const clb_glm_data *data = pass->data;
  if (!clb_family_has_extras(data)) return CLB_OK;
  if (data->trials != NULL) return place_values(pass, CLB_GLM_EXTRA, data->trials, data->rows, err);
  const size_t size = clb_real_bytes(pass->placement.single), threads = pass->placement.threads;
  clb_content_key key;
  CLB_TRY(
      clb_content_hash(&(clb_bytes){data->y, data->rows * sizeof(double)}, 1, threads, &key, err));
  key = clb_content_derive(key, data->family->stem, size);
  clb_buffer **extra = &pass->buffers[CLB_GLM_EXTRA];
  *extra = clb_cache_find(pass->placement.device, key);
  if (*extra != NULL) return CLB_OK;
  CLB_TRY(clb_glm_reserve(pass, CLB_GLM_EXTRA, data->rows, err));
  CLB_TRY(
      clb_buffer_produce(*extra, 0, data->rows * size, size, produce_extras, pass, threads, err));
  clb_cache_store(key, *extra);
  return CLB_OK;
}

clb_status clb_glm_place_inputs(clb_opencl_pass *pass, clb_error *err) {
  const clb_glm_data *data = pass->data;
  CLB_TRY(place_values(pass, CLB_GLM_OFFSET, data->offset, clb_offset_count(data), err));
  CLB_TRY(place_values(pass, CLB_GLM_WEIGHTS, data->weights, data->rows, err));
  CLB_TRY(
      place_values(pass, CLB_GLM_Y, clb_family_reads_y(data) ? data->y : NULL, data->rows, err));
  return place_extras(pass, err);
}
