/* The platforms and devices that the drivers offer. */
#ifndef CLB_OPENCL_DISCOVERY_H
#define CLB_OPENCL_DISCOVERY_H

#include "opencl/api.h"
#include "opencl/runtime.h"

enum { CLB_MAX_PLATFORMS = 16, CLB_MAX_DEVICES = 64 };

typedef struct {
  size_t platform, index;
  cl_platform_id platform_id;
  cl_device_id id;
  clb_device_info info;
} clb_found_device;

typedef struct {
  char name[256];
  char problem[256]; /* why some of its devices are not listed, or "" */
} clb_found_platform;

typedef struct {
  size_t platform_count, device_count;
  clb_found_platform platforms[CLB_MAX_PLATFORMS];
  clb_found_device devices[CLB_MAX_DEVICES];
} clb_inventory;

/* Opens the loader, as clb_loader_open() does, and starts every driver. One that fails does not
 * hide the others. */
CLB_MUST_USE clb_status clb_discover(const char *loader, clb_error *err);

/* What the last clb_discover() found. */
const clb_inventory *clb_discovered(void);

#endif
