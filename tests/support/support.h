/* What every C test shares. Tests use GLib's test framework; tests/runner.py counts their results.
 *
 * GPUSEG_TEST_BACKENDS  what to try, of "cuda,opencl,cpu,nvrtc" (default: all)
 * GPUSEG_TEST_REQUIRE   what must not be missing, as "opencl,cpu,corpus,nvrtc": a skip then fails
 * GPUSEG_CORPUS         the corpus folder (default: ../shared/corpus)
 * GPUSEG_SOURCE         the source tree, if it has moved since the build */
#pragma once

#include "device/device.h"

/* g_test_init(), with a fixed seed unless --seed gives one. */
void gs_test_init (int *argc, char ***argv);

/* Skips the test for lack of @what, or fails it if GPUSEG_TEST_REQUIRE names @what. */
void gs_test_missing (const char *what, const char *reason);

typedef void (*GsTestDeviceFunc) (GsDevice *device, gconstpointer data);

/* Adds @path/cuda, @path/opencl and @path/cpu. Each runs @func with that back end's first device,
 * or skips with the reason that there is none, and fails if @func leaks a device object. */
void gs_test_add_per_backend (const char *path, GsTestDeviceFunc func, gconstpointer data);

/* The same without the CPU back end. */
void gs_test_add_per_gpu_backend (const char *path, GsTestDeviceFunc func, gconstpointer data);

/* The same on the CPU back end alone. */
void gs_test_add_on_cpu (const char *path, GsTestDeviceFunc func, gconstpointer data);

/* The same on any one back end, as @path/@variant if that is given. */
void gs_test_add_on_backend (const char *path, GsBackend backend, const char *variant,
    GsTestDeviceFunc func, gconstpointer data);

/* Adds @path/sm_87 and @path/sm_90, which run @func on the real CUDA back end and NVRTC over a
 * stand-in driver. Kernels compile and copies work, but launches do nothing, so @func can only
 * check that everything builds, and the host code. Devices that @func opens use the stand-in too.
 */
void gs_test_add_cuda_build (const char *path, GsTestDeviceFunc func, gconstpointer data);

/* Whether a test should spare @device some of its kernels: it is PoCL or the like, and the run is
 * not thorough. */
gboolean gs_test_compiles_slowly (const GsDevice *device);

/* Returns the path of a corpus file, such as "models/selfie-onnx/model.onnx". If it is absent,
 * returns NULL after gs_test_missing(). */
char *gs_test_corpus_path (const char *relative);

/* Returns the path of a file that the build made beside the tests, such as "gst/toy.onnx". */
char *gs_test_built_path (const char *relative);

/* Returns the path of a file in the source tree, such as "tests/image/data/lens.yaml". */
char *gs_test_source_path (const char *relative);
