/* The device layer: copies, launches, events, sequences, and the program cache. */
#include "device/source.h"
#include "support/support.h"

#include <glib/gstdio.h>
#include <locale.h>
#include <math.h>
#include <string.h>

#define COUNT 4096
#define GROUP 64

static const char scale_source[] =
    "typedef struct { float factor; int offset; } Scale;\n"
    "KERNEL (64, 1) scale (GLOBAL float *values, Scale s) {\n"
    "  LOCAL_ARRAY float mirror[64];\n"
    "  mirror[63 - LOCAL_ID (0)] = values[GLOBAL_ID (0)];\n"
    "  BARRIER ();\n"
    "  float4 v = make_float4 (mirror[63 - LOCAL_ID (0)], 0.0f, 0.0f, 0.0f) * s.factor;\n"
    "  values[GLOBAL_ID (0)] = v.x + half_to_float (float_to_half ((float) s.offset));\n"
    "}\n";

typedef struct {
  float factor;
  int offset;
} Scale;

static void
test_copies (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsBuffer) a = gs_buffer_new (device, 16, NULL);
  g_autoptr (GsBuffer) b = gs_buffer_new (device, 16, NULL);
  g_autoptr (GsBuffer) host = gs_buffer_new_pinned (device, 16, NULL);
  g_autoptr (GsQueue) queue = gs_queue_new (device, NULL);

  g_assert_true (gs_queue_upload (queue, a, 0, "0123456789abcdef", 16, NULL));
  g_assert_true (gs_queue_zero (queue, b, 0, 16, NULL));
  g_assert_true (gs_queue_copy (queue, b, 1, a, 10, 6, NULL));
  g_assert_true (gs_queue_zero (queue, b, 3, 1, NULL));
  g_assert_true (gs_queue_download (queue, host->data, b, 1, 7, NULL));
  g_assert_true (gs_queue_finish (queue, NULL));
  g_assert_cmpmem (host->data, 7, "ab\0def\0", 7);
}

static void
test_huge_buffer (GsDevice *device, gconstpointer data)
{
  g_autoptr (GError) error = NULL;
  g_assert_null (gs_buffer_new (device, (gsize) 1 << 50, &error));
  g_assert_error (error, GS_ERROR, GS_ERROR_NO_MEMORY);
}

/* One queue runs a sequence and another goes on from its event, which outlives the first queue. */
static void
test_kernels (GsDevice *device, gconstpointer launches_are_real)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (GsProgram) program = gs_program_acquire (device, "scale", scale_source, &error);
  g_assert_no_error (error);
  g_autoptr (GsKernel) kernel = gs_kernel_new (program, "scale", GROUP, 1, &error);
  g_autoptr (GsBuffer) buffer = gs_buffer_new (device, COUNT * sizeof (float), &error);
  g_autoptr (GsSequence) sequence = gs_sequence_new (device);
  g_autoptr (GsQueue) first = gs_queue_new (device, &error);
  g_autoptr (GsQueue) second = gs_queue_new (device, &error);
  g_assert_no_error (error);

  Scale scale = { 2, 0 };
  const GsArg args[] = { GS_ARG_BUFFER (buffer), GS_ARG_VALUE (scale) };
  const GsGrid grid = { COUNT / GROUP, 1, 1 };
  gs_sequence_add (sequence, kernel, grid, args, 2);
  scale = (Scale){ 1, 3 };
  gs_sequence_add (sequence, kernel, grid, args, 2);
  g_assert_true (gs_sequence_seal (sequence, NULL));

  float values[COUNT];
  for (int i = 0; i < COUNT; i++)
    values[i] = i;
  g_assert_true (gs_queue_upload (first, buffer, 0, values, sizeof values, NULL));
  g_assert_true (gs_queue_run (first, sequence, NULL));
  g_assert_true (gs_queue_run (first, sequence, NULL));
  g_autoptr (GsEvent) event = gs_queue_signal (first, NULL);

  scale = (Scale){ -1, 0 };
  g_assert_true (gs_queue_wait (second, event, NULL));
  g_assert_true (gs_queue_launch (second, kernel, grid, args, 2, NULL));
  g_assert_true (gs_queue_download (second, values, buffer, 0, sizeof values, NULL));
  g_assert_true (gs_queue_finish (second, NULL));
  g_clear_pointer (&first, gs_queue_free);
  g_assert_true (gs_event_is_done (event));
  g_assert_true (gs_event_wait (event, NULL));

  for (int i = 0; i < COUNT; i++)
    g_assert_cmpfloat (values[i], ==, launches_are_real ? -(4 * i + 9) : i);
}

static void
test_build_error (GsDevice *device, gconstpointer data)
{
  g_autoptr (GError) error = NULL;
  const char *source = "KERNEL (1, 1) k (GLOBAL int *x) {\n x[0] = first_fault;\n"
                       " x[1] = second_fault; }";

  g_assert_null (gs_program_acquire (device, "the faulty pass", source, &error));
  g_assert_error (error, GS_ERROR, GS_ERROR_BUILD);
  g_assert_nonnull (strstr (error->message, "the faulty pass"));
  g_assert_nonnull (strstr (error->message, gs_device_get_info (device)->name));
  g_assert_nonnull (strstr (error->message, "first_fault"));
  g_assert_null (strstr (error->message, "second_fault"));
}

/* Runs the kernel tests on a fresh device, and returns how many programs had to be compiled. */
static guint
count_compilations (GsDevice *like)
{
  g_autoptr (GsDevice) device = gs_device_open (gs_device_get_info (like)->backend, -1, NULL);
  GsDeviceCounters before = gs_device_counters ();

  test_kernels (device, "real");
  test_kernels (device, "real");
  g_assert_cmpuint (gs_device_counters ().builds - before.builds, ==, 1);
  return gs_device_counters ().compilations - before.compilations;
}

static void
test_disk_cache (GsDevice *device, gconstpointer data)
{
  g_autofree char *previous = g_strdup (g_getenv ("GPUSEG_CACHE_DIR"));
  g_autofree char *folder = g_dir_make_tmp (NULL, NULL);
  g_setenv ("GPUSEG_CACHE_DIR", folder, TRUE);

  g_assert_cmpuint (count_compilations (device), ==, 1);
  g_assert_cmpuint (count_compilations (device), ==, 0);

  g_autoptr (GDir) dir = g_dir_open (folder, 0, NULL);
  g_autofree char *entry = g_build_filename (folder, g_dir_read_name (dir), NULL);
  g_assert_cmpint (truncate (entry, 100), ==, 0);
  g_assert_cmpuint (count_compilations (device), ==, 1);
  g_assert_cmpuint (count_compilations (device), ==, 0);

  /* A file where the folder should be: unwritable even for root. */
  g_setenv ("GPUSEG_CACHE_DIR", entry, TRUE);
  g_assert_cmpuint (count_compilations (device), ==, 1);

  g_setenv ("GPUSEG_CACHE_DIR", previous ? previous : "", TRUE);
  g_remove (entry);
  g_rmdir (folder);
}

static void
test_missing_device (GsDevice *device, gconstpointer data)
{
  g_autoptr (GError) error = NULL;
  g_assert_null (gs_device_open (gs_device_get_info (device)->backend, 999, &error));
  g_assert_error (error, GS_ERROR, GS_ERROR_NOT_FOUND);
  g_assert_nonnull (strstr (error->message, "no device 999"));
}

static void
test_numbers_ignore_locale (void)
{
  if (!setlocale (LC_ALL, "de_DE.UTF-8")) {
    gs_test_missing ("locales", "the locale de_DE.UTF-8 is not installed");
    return;
  }
  g_autoptr (GString) source = g_string_new (NULL);
  gs_source_define_float (source, "SIX", 6);
  gs_source_define_float (source, "LOWEST", -INFINITY);
  setlocale (LC_ALL, "C");
  g_assert_cmpstr (source->str, ==, "#define SIX (6.00000000e+00f)\n#define LOWEST (-INFINITY)\n");
}

int
main (int argc, char **argv)
{
  gs_test_init (&argc, &argv);
  gs_test_add_per_backend ("/device/copies", test_copies, NULL);
  gs_test_add_cuda_build ("/device/copies", test_copies, NULL);
  gs_test_add_per_backend ("/device/huge-buffer", test_huge_buffer, NULL);
  gs_test_add_per_backend ("/device/missing-device", test_missing_device, NULL);
  gs_test_add_per_gpu_backend ("/device/kernels", test_kernels, "real");
  gs_test_add_cuda_build ("/device/kernels", test_kernels, NULL);
  gs_test_add_per_gpu_backend ("/device/build-error", test_build_error, NULL);
  gs_test_add_cuda_build ("/device/build-error", test_build_error, NULL);
  gs_test_add_per_gpu_backend ("/device/disk-cache", test_disk_cache, NULL);
  g_test_add_func ("/device/numbers-ignore-locale", test_numbers_ignore_locale);
  return g_test_run ();
}
