/* Turns kernel source into a built program, through a cache of binaries on disk. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <utime.h>

#include "base/memory.h"
#include "base/monitor.h"
#include "base/text.h"
#include "opencl/device.h"

enum { FOLDER_SIZE = 4096, PATH_SIZE = FOLDER_SIZE + 256, LARGEST_FILE = 1 << 28 };

static char kernel_folder[FOLDER_SIZE], binary_folder[FOLDER_SIZE];
static bool always_keep_binaries;

void clb_set_kernel_folder(const char *folder) {
  (void)snprintf(kernel_folder, sizeof kernel_folder, "%s", folder);
}

void clb_set_binary_folder(const char *folder, bool always) {
  (void)snprintf(binary_folder, sizeof binary_folder, "%s", folder);
  always_keep_binaries = always;
}

/* FNV-1a */
static uint64_t hash_bytes(const void *data, size_t size) {
  uint64_t hash = 0xcbf29ce484222325U;
  for (size_t i = 0; i < size; i++) hash = (hash ^ ((const uint8_t *)data)[i]) * 0x100000001b3U;
  return hash;
}

/* False if the file cannot be read. */
static bool append_file(clb_text *text, const char *path) {
  FILE *file = fopen(path, "rb");
  if (file == NULL) return false;
  const long size = fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
  bool readable = size >= 0 && size < LARGEST_FILE && fseek(file, 0, SEEK_SET) == 0;
  char *end = readable ? clb_extend(text, (size_t)size) : NULL;
  if (end != NULL) readable = fread(end, 1, (size_t)size, file) == (size_t)size;
  (void)fclose(file);
  return readable;
}

/* All that decides the binary: the device, the options, a zero byte, and the source. */
typedef struct {
  clb_text text;
  size_t options_start, source_start;
} recipe;

static bool is_pocl(const clb_device_info *info) {
  return strstr(info->platform_name, "Portable Computing") != NULL;
}

static clb_status write_recipe(const clb_found_device *found, const clb_program_source *source,
                               recipe *out, clb_error *err) {
  const clb_device_info *info = &found->info;
  clb_text *text = &out->text;
  clb_append(text, "%s\n%s\n%s\n%s\n%s\n", info->platform_name, info->platform_version, info->name,
             info->version, info->driver);
  out->options_start = text->size;
  clb_append(text, "-w "); /* some drivers print their warnings on R's console */
  if (source->unoptimised) clb_append(text, "-cl-opt-disable ");
  if (source->options != NULL) clb_append(text, "%s", source->options);
  (void)clb_extend(text, 1);
  out->source_start = text->size;
  const bool single = source->options != NULL && strstr(source->options, "-DCLB_SINGLE") != NULL;
  if (info->has_double && !single)
    clb_append(text, "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n");
  for (const char *const *name = source->files; name != NULL && *name != NULL; name++) {
    char path[PATH_SIZE];
    (void)snprintf(path, sizeof path, "%s/%s", kernel_folder, *name);
    clb_append(text, "\n#line 1 \"%s\"\n", *name);
    if (!append_file(text, path)) {
      return clb_fail(err, CLB_BUILD_FAILED, "%s cannot be read. Install clbayes again.", path);
    }
  }
  clb_append(text, "\n#line 1 \"source\"\n%s\n", source->text != NULL ? source->text : "");
  /* PoCL 5 aborts if two of its devices run one kernel at once, so each gets its own source. */
  if (is_pocl(info) && found->index > 0) {
    clb_append(text, "typedef int clb_device_%u;\n", (unsigned)found->index);
  }
  return text->failed ? clb_no_memory(err, "a kernel's source") : CLB_OK;
}

static const char *options_of(const recipe *plan) { return plan->text.bytes + plan->options_start; }

static cl_int build(clb_device *device, cl_program program, const recipe *plan) {
  return clb_cl.clBuildProgram(program, 1, &device->found.id, options_of(plan), NULL, NULL);
}

/* A cache file holds this header, the recipe and the binary. Drivers can crash on a damaged
 * binary, so the checksum is tested first; the recipe settles clashes of names. */
typedef struct {
  char magic[8];
  uint64_t recipe_size, binary_size, checksum;
} file_header;

static file_header header_for(const recipe *plan, const unsigned char *binary, size_t size) {
  return (file_header){"clbayes", plan->text.size, size, hash_bytes(binary, size)};
}

/* False if this program is not cached. Binaries do not keep the names of parameters. */
static bool cache_path(const clb_device *device, const recipe *plan, char path[PATH_SIZE]) {
  if (binary_folder[0] == '\0' || (is_pocl(&device->found.info) && !always_keep_binaries))
    return false;
  if (strstr(options_of(plan), "-cl-kernel-arg-info") != NULL) return false;
  const uint64_t hash = hash_bytes(plan->text.bytes, plan->text.size);
  (void)snprintf(path, PATH_SIZE, "%s/%08x%08x.clbin", binary_folder, (unsigned)(hash >> 32),
                 (unsigned)hash);
  return true;
}

static cl_program build_from_file(clb_device *device, const recipe *plan, const clb_text *file) {
  const size_t start = sizeof(file_header) + plan->text.size;
  if (file->failed || file->size <= start) return NULL;
  const unsigned char *binary = (const unsigned char *)file->bytes + start;
  const size_t size = file->size - start;
  const file_header header = header_for(plan, binary, size);
  if (memcmp(file->bytes, &header, sizeof header) != 0) return NULL;
  if (memcmp(file->bytes + sizeof header, plan->text.bytes, plan->text.size) != 0) return NULL;
  cl_int code = CL_SUCCESS;
  cl_program program = clb_cl.clCreateProgramWithBinary(device->context, 1, &device->found.id,
                                                        &size, &binary, NULL, &code);
  if (code != CL_SUCCESS) return NULL;
  if (build(device, program, plan) == CL_SUCCESS) return program;
  (void)clb_cl.clReleaseProgram(program);
  return NULL;
}

static cl_program load_binary(clb_device *device, const recipe *plan, const char *path) {
  clb_text file = {0};
  cl_program program = append_file(&file, path) ? build_from_file(device, plan, &file) : NULL;
  clb_free(file.bytes);
  if (program != NULL) (void)utime(path, NULL); /* pruning removes the longest unused */
  return program;
}

/* Renaming a finished file means that other processes never see a part of one. */
static void write_binary(const recipe *plan, const unsigned char *binary, size_t size,
                         const char *path) {
  char unfinished[PATH_SIZE + 32];
  (void)snprintf(unfinished, sizeof unfinished, "%s.%ld", path, (long)getpid());
  FILE *file = fopen(unfinished, "wb");
  if (file == NULL) return;
  const file_header header = header_for(plan, binary, size);
  const bool written = fwrite(&header, sizeof header, 1, file) == 1 &&
                       fwrite(plan->text.bytes, plan->text.size, 1, file) == 1 &&
                       fwrite(binary, size, 1, file) == 1;
  const bool complete = fclose(file) == 0 && written;
#ifdef _WIN32
  if (complete) (void)remove(path); /* rename() does not replace a file there */
#endif
  if (!complete || rename(unfinished, path) != 0) (void)remove(unfinished);
}

static void save_binary(cl_program program, const recipe *plan, const char *path) {
  size_t size = 0;
  cl_int code = clb_cl.clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL);
  unsigned char *binary = code == CL_SUCCESS && size > 0 ? clb_allocate(size, 1) : NULL;
  if (binary == NULL) return;
  code = clb_cl.clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL);
  if (code == CL_SUCCESS) write_binary(plan, binary, size, path);
  clb_free(binary);
}

static clb_status report_log(clb_device *device, cl_program program, clb_error *err) {
  cl_device_id id = device->found.id;
  size_t size = 0;
  cl_int code = clb_cl.clGetProgramBuildInfo(program, id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
  char *log = code == CL_SUCCESS ? clb_allocate(size + 1, 1) : NULL;
  if (log != NULL) {
    code = clb_cl.clGetProgramBuildInfo(program, id, CL_PROGRAM_BUILD_LOG, size, log, NULL);
  }
  clb_describe(err, "A kernel did not compile for %s. The compiler said:\n%s",
               device->found.info.name,
               log != NULL && code == CL_SUCCESS ? log : "(its log could not be read)");
  clb_free(log);
  return CLB_BUILD_FAILED;
}

static clb_status build_from_source(clb_device *device, const recipe *plan, cl_program *out,
                                    clb_error *err) {
  const char *source = plan->text.bytes + plan->source_start;
  cl_int code = CL_SUCCESS;
  cl_program program = clb_cl.clCreateProgramWithSource(device->context, 1, &source, NULL, &code);
  CLB_TRY(clb_cl_check(code, "load a kernel's source", err));
  code = build(device, program, plan);
  if (code == CL_SUCCESS) {
    device->counters.builds++;
    *out = program;
    return CLB_OK;
  }
  const clb_status status = code == CL_BUILD_PROGRAM_FAILURE
                                ? report_log(device, program, err)
                                : clb_cl_check_build(code, "build a kernel", err);
  (void)clb_cl.clReleaseProgram(program);
  return status;
}

static clb_status load_or_build(clb_device *device, const recipe *plan, cl_program *out,
                                clb_error *err) {
  char path[PATH_SIZE];
  const bool cached = cache_path(device, plan, path);
  *out = cached ? load_binary(device, plan, path) : NULL;
  if (*out != NULL) return CLB_OK;
  CLB_TRY(build_from_source(device, plan, out, err));
  if (cached) save_binary(*out, plan, path);
  return CLB_OK;
}

clb_status clb_compile(clb_device *device, const clb_program_source *source, cl_program *out,
                       clb_error *err) {
  CLB_TRY(clb_poll(err));
  const double start = clb_now();
  recipe plan = {0};
  clb_status status = write_recipe(&device->found, source, &plan, err);
  if (status == CLB_OK) {
    clb_signals_save();
    status = load_or_build(device, &plan, out, err);
    clb_signals_restore();
  }
  clb_free(plan.text.bytes);
  device->counters.setup_seconds += clb_now() - start;
  return status;
}
