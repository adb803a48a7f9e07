/* NPP's times for geometry.py, on 4K RGBA noise in eight device buffers taken in turn.
 *
 * usage: geometry_npp M00 ... M22   (the warp's matrix, from input to output)
 * Prints "name nanoseconds" lines. */
#include <npp.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <random>
#include <vector>

constexpr int WIDTH = 3840, HEIGHT = 2160, STRIDE = 4 * WIDTH, N_FRAMES = 8, N_CALLS = 400;

static void
require (bool ok, const char *what)
{
  if (!ok) {
    fprintf (stderr, "%s failed\n", what);
    exit (1);
  }
}

static void
report (const char *name, const std::function<NppStatus (int)> &call)
{
  std::vector<float> milliseconds (7);
  cudaEvent_t start, end;

  cudaEventCreate (&start);
  cudaEventCreate (&end);
  for (float &round : milliseconds) {
    cudaEventRecord (start);
    for (int i = 0; i < N_CALLS; i++)
      require (call (i % N_FRAMES) == NPP_SUCCESS, name);
    cudaEventRecord (end);
    require (cudaEventSynchronize (end) == cudaSuccess, name);
    cudaEventElapsedTime (&round, start, end);
  }
  std::sort (milliseconds.begin (), milliseconds.end ());
  printf ("%s %.0f\n", name, 1e6 * milliseconds[milliseconds.size () / 2] / N_CALLS);
}

static NppStreamContext
default_stream ()
{
  NppStreamContext context = {};
  cudaDeviceProp device;

  require (cudaGetDeviceProperties (&device, 0) == cudaSuccess, "opening the device");
  context.nMultiProcessorCount = device.multiProcessorCount;
  context.nMaxThreadsPerMultiProcessor = device.maxThreadsPerMultiProcessor;
  context.nMaxThreadsPerBlock = device.maxThreadsPerBlock;
  context.nSharedMemPerBlock = device.sharedMemPerBlock;
  context.nCudaDevAttrComputeCapabilityMajor = device.major;
  context.nCudaDevAttrComputeCapabilityMinor = device.minor;
  return context;
}

int
main (int argc, char **argv)
{
  const NppiSize size = { WIDTH, HEIGHT }, half = { WIDTH / 2, HEIGHT / 2 };
  const NppiRect whole = { 0, 0, WIDTH, HEIGHT }, whole_half = { 0, 0, half.width, half.height };
  const NppStreamContext stream = default_stream ();
  std::vector<Npp8u> noise (STRIDE * HEIGHT);
  Npp8u *in[N_FRAMES], *out[N_FRAMES];
  double matrix[3][3];

  require (argc == 10, "reading the matrix");
  for (int i = 0; i < 9; i++)
    matrix[i / 3][i % 3] = atof (argv[1 + i]);
  std::generate (noise.begin (), noise.end (), std::minstd_rand ());
  for (int i = 0; i < N_FRAMES; i++) {
    require (!cudaMalloc (&in[i], noise.size ()) && !cudaMalloc (&out[i], noise.size ()), "malloc");
    cudaMemcpy (in[i], noise.data (), noise.size (), cudaMemcpyHostToDevice);
  }

  auto warp = [&] (const char *name, int mode) {
    report (name, [&] (int i) {
      return nppiWarpPerspective_8u_C4R_Ctx (
          in[i], size, STRIDE, whole, out[i], STRIDE, whole, matrix, mode, stream);
    });
  };
  auto resize = [&] (const char *name, int mode) {
    report (name, [&] (int i) {
      return nppiResize_8u_C4R_Ctx (
          in[i], STRIDE, size, whole, out[i], STRIDE / 2, half, whole_half, mode, stream);
    });
  };
  warp ("warp-bilinear", NPPI_INTER_LINEAR);
  warp ("warp-bicubic", NPPI_INTER_CUBIC);
  resize ("resize-bilinear", NPPI_INTER_LINEAR);
  resize ("resize-bicubic", NPPI_INTER_CUBIC);
  resize ("resize-lanczos", NPPI_INTER_LANCZOS);
  resize ("resize-area", NPPI_INTER_SUPER);
}
