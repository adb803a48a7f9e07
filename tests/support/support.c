#include "support/support.h"

#include <string.h>

typedef struct {
  GsBackend backend;
  int stand_in; /* the stand-in driver's device, or -1 for the real one */
  GsTestDeviceFunc func;
  gconstpointer data;
} DeviceTest;

/* Opening a GPU takes far longer than most tests, so one handle keeps its driver awake. */
static GsDevice *keep_warm[GS_BACKEND_CPU + 1];

static gboolean
is_listed (const char *variable, const char *word, gboolean if_unset)
{
  const char *value = g_getenv (variable);
  if (!value || !*value)
    return if_unset;
  g_auto (GStrv) words = g_strsplit (value, ",", -1);
  return g_strv_contains ((const char *const *) words, word);
}

void
gs_test_init (int *argc, char ***argv)
{
  /* GLib reads the seed only from the command line, and the last one counts. */
  static char **arguments;
  arguments = g_new0 (char *, *argc + 2);
  arguments[0] = (*argv)[0];
  arguments[1] = "--seed=R02S00000001000000020000000300000004";
  memcpy (arguments + 2, *argv + 1, (*argc - 1) * sizeof *arguments);
  *argv = arguments;
  *argc += 1;

  /* PoCL would otherwise compile each kernel twice: for its binary, and at its first launch. */
  g_setenv ("POCL_WORK_GROUP_SPECIALIZATION", "0", FALSE);
  g_test_init (argc, argv, NULL);
}

void
gs_test_missing (const char *what, const char *reason)
{
  if (is_listed ("GPUSEG_TEST_REQUIRE", what, FALSE))
    g_test_fail_printf ("%s is required: %s", what, reason);
  else
    g_test_skip (reason);
}

gboolean
gs_test_compiles_slowly (const GsDevice *device)
{
  return !gs_device_is_cpu (device) && !gs_device_get_info (device)->is_gpu && !g_test_thorough ();
}

char *
gs_test_built_path (const char *relative)
{
  g_autofree char *program = g_file_read_link ("/proc/self/exe", NULL);
  g_autofree char *folder = g_path_get_dirname (program);
  return g_build_filename (folder, relative, NULL);
}

static GsDevice *
open_stand_in (int id)
{
  g_autofree char *driver = gs_test_built_path ("support/libcuda-stand-in.so");
  g_autoptr (GError) error = NULL;

  g_setenv ("GPUSEG_CUDA_DRIVER", driver, TRUE);
  GsDevice *device = gs_device_open (GS_BACKEND_CUDA, id, &error);
  if (!device)
    gs_test_missing ("nvrtc", error->message);
  return device;
}

static GsDevice *
open_real (GsBackend backend)
{
  g_autoptr (GError) error = NULL;
  GsDevice *device = gs_device_open (backend, -1, &error);
  if (!device)
    gs_test_missing (gs_backend_name (backend), error->message);
  return device;
}

static void
run_device_test (gconstpointer data)
{
  const DeviceTest *test = data;

  if (test->stand_in < 0 && !keep_warm[test->backend] &&
      !(keep_warm[test->backend] = open_real (test->backend)))
    return;

  guint before = gs_device_counters ().live_objects;
  GsDevice *device =
      test->stand_in < 0 ? open_real (test->backend) : open_stand_in (test->stand_in);
  if (device) {
    test->func (device, test->data);
    gs_device_unref (device);
  }
  if (test->stand_in >= 0)
    g_unsetenv ("GPUSEG_CUDA_DRIVER");
  /* One of GStreamer's own threads may hold the last reference to a pipeline for a moment. */
  for (int i = 0; i < 5000 && gs_device_counters ().live_objects != before; i++)
    g_usleep (1000);
  g_assert_cmpuint (gs_device_counters ().live_objects, ==, before);
}

static void
add_device_test (const char *path, const char *variant, const char *kind, DeviceTest test)
{
  g_autofree char *full = g_strconcat (path, "/", variant, NULL);
  /* GLib would leak the data of the tests that it is told to leave out. */
  static GSList *tests;

  if (!is_listed ("GPUSEG_TEST_BACKENDS", kind, TRUE))
    return;
  tests = g_slist_prepend (tests, g_memdup2 (&test, sizeof test));
  g_test_add_data_func (full, tests->data, run_device_test);
}

void
gs_test_add_on_backend (const char *path, GsBackend backend, const char *variant,
    GsTestDeviceFunc func, gconstpointer data)
{
  const char *name = gs_backend_name (backend);
  add_device_test (path, variant ? variant : name, name, (DeviceTest){ backend, -1, func, data });
}

void
gs_test_add_per_gpu_backend (const char *path, GsTestDeviceFunc func, gconstpointer data)
{
  gs_test_add_on_backend (path, GS_BACKEND_CUDA, NULL, func, data);
  gs_test_add_on_backend (path, GS_BACKEND_OPENCL, NULL, func, data);
}

void
gs_test_add_on_cpu (const char *path, GsTestDeviceFunc func, gconstpointer data)
{
  gs_test_add_on_backend (path, GS_BACKEND_CPU, NULL, func, data);
}

void
gs_test_add_per_backend (const char *path, GsTestDeviceFunc func, gconstpointer data)
{
  gs_test_add_per_gpu_backend (path, func, data);
  gs_test_add_on_cpu (path, func, data);
}

void
gs_test_add_cuda_build (const char *path, GsTestDeviceFunc func, gconstpointer data)
{
  add_device_test (path, "sm_87", "nvrtc", (DeviceTest){ GS_BACKEND_CUDA, 0, func, data });
  add_device_test (path, "sm_90", "nvrtc", (DeviceTest){ GS_BACKEND_CUDA, 1, func, data });
}

char *
gs_test_source_path (const char *relative)
{
  const char *root = g_getenv ("GPUSEG_SOURCE");
  return g_build_filename (root ? root : GS_SOURCE_ROOT, relative, NULL);
}

char *
gs_test_corpus_path (const char *relative)
{
  const char *root = g_getenv ("GPUSEG_CORPUS");
  g_autofree char *beside = gs_test_source_path ("../shared/corpus");
  g_autofree char *path = g_build_filename (root ? root : beside, relative, NULL);

  if (g_file_test (path, G_FILE_TEST_EXISTS))
    return g_steal_pointer (&path);
  g_autofree char *reason = g_strdup_printf ("the corpus file %s is absent", relative);
  gs_test_missing ("corpus", reason);
  return NULL;
}
