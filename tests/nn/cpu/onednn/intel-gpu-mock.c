/* A mock of oneDNN's OpenCL runtime, which takes any OpenCL device.
 *
 * Its runtime is oneDNN's CPU runtime. Running a primitive reads every argument from its cl_mem
 * through the stream's queue, and writes the result back the same way. The process aborts if an
 * argument has no cl_mem, one too small, or one of another context, or if the runtime is destroyed
 * before its streams. It cannot show what Intel's kernels accept, nor how fast they are. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <dnnl.h>
#include <glib.h>
#include <stdlib.h>

#pragma GCC visibility push(default)
dnnl_status_t dnnl_ocl_interop_engine_create (
    dnnl_engine_t *runtime, cl_device_id device, cl_context context);
dnnl_status_t dnnl_ocl_interop_stream_create (
    dnnl_stream_t *stream, dnnl_engine_t runtime, cl_command_queue queue);
dnnl_status_t dnnl_ocl_interop_memory_set_mem_object (dnnl_memory_t memory, cl_mem buffer);
#pragma GCC visibility pop

#define EXPORT __attribute__ ((visibility ("default")))
#define REAL(name) ((__typeof__ (name) *) dlsym (RTLD_NEXT, #name))
#define CHECK(call) g_assert_cmpint (call, ==, 0)

/* The OpenCL object behind each runtime, stream and memory, which it retains. */
static GHashTable *behind;
static GMutex lock;

static void
attach (gconstpointer object, gpointer handle)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);

  if (!behind)
    behind = g_hash_table_new (NULL, NULL);
  g_assert_true (g_hash_table_insert (behind, (gpointer) object, handle));
}

static gpointer
find (gconstpointer object, gboolean detach)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);
  gpointer handle = behind ? g_hash_table_lookup (behind, object) : NULL;

  if (handle && detach)
    g_hash_table_remove (behind, object);
  return handle;
}

/* A team of OpenMP's would spin. */
static void
use_one_thread (void)
{
  void (*set_num_threads) (int) = dlsym (RTLD_DEFAULT, "omp_set_num_threads");

  if (set_num_threads)
    set_num_threads (1);
}

dnnl_status_t
dnnl_ocl_interop_engine_create (dnnl_engine_t *runtime, cl_device_id device, cl_context context)
{
  use_one_thread ();
  CHECK (dnnl_engine_create (runtime, dnnl_cpu, 0));
  CHECK (clRetainContext (context));
  attach (*runtime, context);
  return dnnl_success;
}

dnnl_status_t
dnnl_ocl_interop_stream_create (
    dnnl_stream_t *stream, dnnl_engine_t runtime, cl_command_queue queue)
{
  cl_context context;

  use_one_thread ();
  CHECK (clGetCommandQueueInfo (queue, CL_QUEUE_CONTEXT, sizeof (cl_context), &context, NULL));
  g_assert_true (context == find (runtime, FALSE));
  CHECK (dnnl_stream_create (stream, runtime, dnnl_stream_in_order));
  CHECK (clRetainCommandQueue (queue));
  attach (*stream, queue);
  return dnnl_success;
}

static size_t
size_of (const_dnnl_memory_t memory)
{
#if DNNL_VERSION_MAJOR >= 3
  const_dnnl_memory_desc_t layout;
#else
  const dnnl_memory_desc_t *layout;
#endif
  CHECK (dnnl_memory_get_memory_desc (memory, &layout));
  return dnnl_memory_desc_get_size (layout);
}

dnnl_status_t
dnnl_ocl_interop_memory_set_mem_object (dnnl_memory_t memory, cl_mem buffer)
{
  dnnl_engine_t runtime;
  cl_context context;
  size_t size;

  CHECK (dnnl_memory_get_engine (memory, &runtime));
  CHECK (clGetMemObjectInfo (buffer, CL_MEM_CONTEXT, sizeof (cl_context), &context, NULL));
  CHECK (clGetMemObjectInfo (buffer, CL_MEM_SIZE, sizeof size, &size, NULL));
  g_assert_true (context == find (runtime, FALSE));
  g_assert_cmpuint (size, >=, size_of (memory));
  CHECK (clRetainMemObject (buffer));
  attach (memory, buffer);
  return dnnl_success;
}

EXPORT dnnl_status_t
dnnl_primitive_execute (
    const_dnnl_primitive_t primitive, dnnl_stream_t stream, int count, const dnnl_exec_arg_t *args)
{
  g_autoptr (GPtrArray) copies = g_ptr_array_new_with_free_func (free);
  cl_command_queue queue = find (stream, FALSE);

  for (int i = 0; queue && i < count; i++) {
    const size_t size = size_of (args[i].memory);
    g_ptr_array_add (copies, aligned_alloc (64, size / 64 * 64 + 64));
    if (size)
      CHECK (clEnqueueReadBuffer (
          queue, find (args[i].memory, FALSE), CL_TRUE, 0, size, copies->pdata[i], 0, NULL, NULL));
    CHECK (dnnl_memory_set_data_handle (args[i].memory, copies->pdata[i]));
  }
  const dnnl_status_t status = REAL (dnnl_primitive_execute) (primitive, stream, count, args);
  CHECK (dnnl_stream_wait (stream));
  for (int i = 0; queue && i < count; i++) {
    if (args[i].arg == DNNL_ARG_DST)
      CHECK (clEnqueueWriteBuffer (queue, find (args[i].memory, FALSE), CL_TRUE, 0,
          size_of (args[i].memory), copies->pdata[i], 0, NULL, NULL));
  }
  return status;
}

EXPORT dnnl_status_t
dnnl_memory_destroy (dnnl_memory_t memory)
{
  cl_mem buffer = find (memory, TRUE);

  if (buffer)
    CHECK (clReleaseMemObject (buffer));
  return REAL (dnnl_memory_destroy) (memory);
}

EXPORT dnnl_status_t
dnnl_stream_destroy (dnnl_stream_t stream)
{
  cl_command_queue queue = find (stream, TRUE);
  dnnl_engine_t runtime;

  if (queue) {
    CHECK (dnnl_stream_get_engine (stream, &runtime));
    g_assert_nonnull (find (runtime, FALSE));
    CHECK (clReleaseCommandQueue (queue));
  }
  return REAL (dnnl_stream_destroy) (stream);
}

EXPORT dnnl_status_t
dnnl_engine_destroy (dnnl_engine_t runtime)
{
  cl_context context = find (runtime, TRUE);

  if (context)
    CHECK (clReleaseContext (context));
  return REAL (dnnl_engine_destroy) (runtime);
}
