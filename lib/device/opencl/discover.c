/* Finding OpenCL devices and reading their limits. */
#include "device/opencl/opencl.h"

#include <string.h>

/* From cl_nv_device_attribute_query; other drivers refuse them, which leaves 0. */
#define COMPUTE_CAPABILITY_MAJOR_NV 0x4000
#define COMPUTE_CAPABILITY_MINOR_NV 0x4001

#define MAX_PLATFORMS 16
#define MAX_DEVICES 64

/* Reads an integer property of any width. Every supported host is little-endian. */
static guint64
read_number (cl_device_id device, cl_device_info property)
{
  guint64 value = 0;
  clGetDeviceInfo (device, property, sizeof value, &value, NULL);
  return value;
}

static void
read_text (cl_device_id device, cl_device_info property, char *text, gsize size)
{
  if (clGetDeviceInfo (device, property, size, text, NULL) != CL_SUCCESS)
    g_strlcpy (text, "unknown", size);
  g_strstrip (text);
}

static gboolean
is_gpu (cl_device_id device)
{
  /* Simulators claim every type. */
  guint64 type = read_number (device, CL_DEVICE_TYPE);
  return (type & CL_DEVICE_TYPE_GPU) && !(type & CL_DEVICE_TYPE_CPU);
}

static gboolean
is_usable (cl_device_id device)
{
  char version[256];
  read_text (device, CL_DEVICE_VERSION, version, sizeof version);
  return read_number (device, CL_DEVICE_AVAILABLE) &&
      read_number (device, CL_DEVICE_COMPILER_AVAILABLE) && strcmp (version, "OpenCL 1.2") >= 0;
}

GPtrArray *
gs_opencl_find_devices (GError **error)
{
  cl_platform_id platforms[MAX_PLATFORMS];
  cl_uint n_platforms = 0;
  if (clGetPlatformIDs (MAX_PLATFORMS, platforms, &n_platforms) != CL_SUCCESS || !n_platforms) {
    g_set_error_literal (
        error, GS_ERROR, GS_ERROR_NOT_FOUND, "no OpenCL driver (ICD) is installed");
    return NULL;
  }

  g_autoptr (GPtrArray) found = g_ptr_array_new ();
  guint n_gpus = 0;
  for (guint p = 0; p < MIN (n_platforms, MAX_PLATFORMS); p++) {
    cl_device_id devices[MAX_DEVICES];
    cl_uint count = 0;
    if (clGetDeviceIDs (platforms[p], CL_DEVICE_TYPE_ALL, MAX_DEVICES, devices, &count) !=
        CL_SUCCESS)
      continue;
    for (guint d = 0; d < MIN (count, MAX_DEVICES); d++) {
      if (is_usable (devices[d]))
        g_ptr_array_insert (found, is_gpu (devices[d]) ? (int) n_gpus++ : -1, devices[d]);
    }
  }
  if (!found->len) {
    g_set_error_literal (error, GS_ERROR, GS_ERROR_NOT_FOUND,
        "the installed OpenCL drivers offer no device with OpenCL 1.2");
    return NULL;
  }
  return g_steal_pointer (&found);
}

/* A group may be one long row, so the limit along x counts too. */
static guint
read_group_limit (cl_device_id device)
{
  size_t sides[8] = { G_MAXSIZE };

  clGetDeviceInfo (device, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof sides, sides, NULL);
  return MIN (read_number (device, CL_DEVICE_MAX_WORK_GROUP_SIZE), sides[0]);
}

void
gs_opencl_describe (cl_device_id device, GsDeviceInfo *info)
{
  read_text (device, CL_DEVICE_NAME, info->name, sizeof info->name);
  read_text (device, CL_DRIVER_VERSION, info->driver, sizeof info->driver);
  info->is_gpu = is_gpu (device);
  info->integrated = read_number (device, CL_DEVICE_HOST_UNIFIED_MEMORY) != 0;
  info->ptx_arch = read_number (device, COMPUTE_CAPABILITY_MAJOR_NV) * 10 +
      read_number (device, COMPUTE_CAPABILITY_MINOR_NV);
  info->compute_units = read_number (device, CL_DEVICE_MAX_COMPUTE_UNITS);
  info->clock_mhz = read_number (device, CL_DEVICE_MAX_CLOCK_FREQUENCY);
  info->max_group_size = read_group_limit (device);
  info->local_memory = info->most_local_memory = read_number (device, CL_DEVICE_LOCAL_MEM_SIZE);
  info->memory = read_number (device, CL_DEVICE_GLOBAL_MEM_SIZE);
  info->max_buffer_size = read_number (device, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
}
