#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* NOLINT: glibc declares dladdr() only with it */
#endif
#include "opencl/loader.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

clb_cl_functions clb_cl;
static char opened_name[1024];

typedef void (*any_function)(void);

#if defined(_WIN32)

#include <windows.h>

static const char *const usual_names[] = {"OpenCL.dll", NULL};
static void *open_library(const char *name) { return LoadLibraryA(name); }
static void close_library(void *library) { (void)FreeLibrary(library); }
static const char *library_problem(void) { return "Windows could not load it"; }
static any_function find_function(void *library, const char *name) {
  return (any_function)GetProcAddress(library, name);
}

void clb_pin_own_code(void) {
  HMODULE self;
  (void)GetModuleHandleExA(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                           opened_name, &self);
}

#elif defined(CLB_HAVE_DLOPEN)

#include <dlfcn.h>

static const char *const usual_names[] = {
#ifdef __APPLE__
    "/System/Library/Frameworks/OpenCL.framework/OpenCL",
#else
    "libOpenCL.so.1", "libOpenCL.so",
#endif
    NULL};
static void *open_library(const char *name) { return dlopen(name, RTLD_LAZY | RTLD_LOCAL); }
static void close_library(void *library) { (void)dlclose(library); }
static const char *library_problem(void) {
  const char *problem = dlerror();
  return problem == NULL ? "no reason was given" : problem;
}
static any_function find_function(void *library, const char *name) {
  const union {
    void *address;
    any_function function;
  } symbol = {dlsym(library, name)};
  return symbol.function;
}

void clb_pin_own_code(void) {
  Dl_info self;
  if (dladdr(opened_name, &self) != 0) (void)open_library(self.dli_fname);
}

#else

static const char *const usual_names[] = {"libOpenCL.so.1", NULL};
static void *open_library(const char *name) {
  (void)name;
  return NULL;
}
static void close_library(void *library) { (void)library; }
static const char *library_problem(void) { return "the package was built without dlopen()"; }
static any_function find_function(void *library, const char *name) {
  (void)library;
  (void)name;
  return NULL;
}

void clb_pin_own_code(void) {}

#endif

#if defined(CLB_HAVE_THREADS) && !defined(_WIN32)

#include <pthread.h>

/* A flag, because every launch asks and getpid() is a system call. */
static bool forked;
static void note_fork(void) { forked = true; }
static void watch_for_forks(void) { (void)pthread_atfork(NULL, NULL, note_fork); }
bool clb_driver_inherited(void) { return forked; }

#else

static long driver_process;
static void watch_for_forks(void) { driver_process = (long)getpid(); }
bool clb_driver_inherited(void) { return driver_process != 0 && driver_process != (long)getpid(); }

#endif

clb_status clb_refuse_inherited_driver(clb_error *err) {
  if (!clb_driver_inherited()) return CLB_OK;
  return clb_fail(err, CLB_NO_DEVICE,
                  "OpenCL cannot be used in a forked process once its parent has started the "
                  "driver. Use `device = cpu()` here, or a socket cluster such as "
                  "`parallel::makeCluster()`.");
}

#ifdef _WIN32

void clb_signals_save(void) {}
void clb_signals_restore(void) {}
void clb_signals_allow_division(void) {}

#else

enum { STANDARD_SIGNALS = 32 };
static struct sigaction saved_actions[STANDARD_SIGNALS];
static stack_t saved_stack;
static struct sigaction division_action;
static bool has_division_action;

void clb_signals_save(void) {
  for (int i = 1; i < STANDARD_SIGNALS; i++) (void)sigaction(i, NULL, &saved_actions[i]);
  (void)sigaltstack(NULL, &saved_stack);
}

void clb_signals_restore(void) {
  if (!has_division_action && sigaction(SIGFPE, NULL, &division_action) == 0) {
    has_division_action = division_action.sa_handler != saved_actions[SIGFPE].sa_handler;
  }
  for (int i = 1; i < STANDARD_SIGNALS; i++) {
    if (i != SIGKILL && i != SIGSTOP) (void)sigaction(i, &saved_actions[i], NULL);
  }
  (void)sigaltstack(&saved_stack, NULL);
}

void clb_signals_allow_division(void) {
  if (has_division_action) (void)sigaction(SIGFPE, &division_action, NULL);
}

#endif

/* Returns the name of a function that the library lacks, or NULL. */
static const char *bind_functions(void *library) {
  const char *missing = NULL;
  /* NOLINTBEGIN(bugprone-macro-parentheses) */
#define BIND(kind, result, name, parameters, arguments)              \
  clb_cl.name = (result(*) parameters)find_function(library, #name); \
  if (clb_cl.name == NULL) missing = #name;
  /* NOLINTEND(bugprone-macro-parentheses) */
  CLB_CL_FUNCTIONS(BIND)
#undef BIND
  return missing;
}

static clb_status try_loader(const char *name, clb_error *err) {
  void *library = open_library(name);
  if (library == NULL) {
    return clb_fail(err, CLB_NO_DEVICE, "The OpenCL loader could not be opened (%s).",
                    library_problem());
  }
  const char *missing = bind_functions(library);
  if (missing != NULL) {
    close_library(library);
    return clb_fail(err, CLB_NO_DEVICE, "%s is not an OpenCL 1.2 loader: it lacks %s().", name,
                    missing);
  }
  (void)snprintf(opened_name, sizeof opened_name, "%s", name);
  watch_for_forks();
  return CLB_OK;
}

clb_status clb_loader_open(const char *library, clb_error *err) {
  if (opened_name[0] != '\0') return CLB_OK;
  if (library[0] != '\0') return try_loader(library, err);
  clb_status status = try_loader(usual_names[0], err);
  for (size_t i = 1; status != CLB_OK && usual_names[i] != NULL; i++) {
    clb_error less_telling;
    status = try_loader(usual_names[i], &less_telling);
  }
  return status;
}

const char *clb_loader_name(void) { return opened_name; }

/* The library stays open: drivers do not expect to be unloaded. */
bool clb_library_exists(const char *library) {
  clb_signals_save();
  const bool exists = open_library(library) != NULL;
  clb_signals_restore();
  return exists;
}

static const char *code_name(cl_int code) {
#define NAME(name, value) \
  if (code == (value)) return #name;
  CLB_CL_ERRORS(NAME)
#undef NAME
  return "a code of the vendor's own";
}

clb_status clb_cl_check(cl_int code, const char *step, clb_error *err) {
  if (code == CL_SUCCESS) return CLB_OK;
  clb_status status = CLB_DEVICE_FAILED;
  const char *remedy = "Run `check_setup()`, or use `device = cpu()`.";
  if (code == CL_MEM_OBJECT_ALLOCATION_FAILURE) {
    status = CLB_NO_DEVICE_MEMORY;
    remedy =
        "The device is out of memory, which other programs may be holding. Remove device matrices "
        "that you no longer need, or use `device = cpu()`.";
  } else if (code == CL_OUT_OF_HOST_MEMORY) {
    status = CLB_NO_HOST_MEMORY;
    remedy = "The driver has not enough host memory. Free some, or make the job smaller.";
  }
  return clb_fail(err, status, "OpenCL failed to %s (error %d, %s). %s", step, (int)code,
                  code_name(code), remedy);
}

clb_status clb_cl_check_build(cl_int code, const char *step, clb_error *err) {
  const clb_status status = clb_cl_check(code, step, err);
  return status == CLB_DEVICE_FAILED && code != CL_OUT_OF_RESOURCES ? CLB_BUILD_FAILED : status;
}
