/* A layer for OpenCL's loader ($OPENCL_LAYERS) that aborts on what PoCL forgives and a GPU's driver
 * does not:
 *
 * - polling an event, or waiting for it on another queue, before its own queue is flushed;
 * - a race between queues (order.h); a kernel writes the buffers that it takes as typed pointers
 *   without const, and reads the others;
 * - changing an upload's source, or unmapping either side of a copy, before the copy is seen to
 * end;
 * - a kernel or copy that uses a mapped buffer;
 * - two threads setting one kernel's arguments;
 * - the last release of a buffer before its sub-buffers, or of a sub-buffer that overlaps another;
 * - releasing a context for the last time with objects left.
 *
 * A download reaches its target only once the host has seen it end, so an early reader gets stale
 * bytes. */
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include "support/order.h"

#include <CL/cl_layer.h>
#include <string.h>

#define MAX_ARGS 64

/* What is known of one handle. */
typedef struct Object {
  const char *kind;
  guint refs;
  cl_context context;

  /* A queue's. An event has a copy of @issued from when it was enqueued. */
  GsOrderQueue *order;
  guint64 issued, flushed;

  /* An event's. */
  cl_command_queue queue;
  GsOrderMark *mark;

  /* A buffer's. */
  gsize size;
  GsOrderAccess mapping;
  cl_mem parent;
  cl_buffer_region region;

  /* A kernel's. */
  const char *name;
  cl_mem *buffers;
  guint64 written_args;
  GThread *setter;
} Object;

static cl_icd_dispatch real, layer;
static GMutex lock;
static GHashTable *objects;
static guint64 n_issued; /* commands, on all queues */

#define LOCKED() g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock)

/* ---- Objects ---- */

static Object *
find (gconstpointer handle)
{
  return g_hash_table_lookup (objects, handle);
}

static void
object_free (gpointer data)
{
  Object *self = data;
  g_clear_pointer (&self->order, gs_order_queue_unref);
  g_clear_pointer (&self->mark, gs_order_mark_free);
  g_free (self->buffers);
  g_free (self);
}

static gpointer
add (gpointer handle, Object object)
{
  object.refs = 1;
  if (object.order)
    object.issued = object.flushed = n_issued;
  g_hash_table_insert (objects, handle, g_memdup2 (&object, sizeof object));
  return handle;
}

static void
check_nothing_left (cl_context context)
{
  GHashTableIter all;
  Object *object;

  for (g_hash_table_iter_init (&all, objects);
       g_hash_table_iter_next (&all, NULL, (gpointer *) &object);) {
    if (object->context == context)
      gs_order_breach ("a context is released with a %s left", object->kind);
  }
}

/* The specification allows both. But NVIDIA's driver 580 crashed in the second, among sub-buffers
 * for tensors that shared an arena, and others have failed to keep a parent alive. */
static void
check_parts (cl_mem handle, const Object *self)
{
  GHashTableIter all;
  const Object *other;

  for (g_hash_table_iter_init (&all, objects);
       g_hash_table_iter_next (&all, NULL, (gpointer *) &other);) {
    if (other->parent == handle)
      gs_order_breach ("a buffer is released before its sub-buffers");
    if (other != self && self->parent && other->parent == self->parent &&
        other->region.origin < self->region.origin + self->region.size &&
        self->region.origin < other->region.origin + other->region.size)
      gs_order_breach ("a sub-buffer is released while another overlaps it");
  }
}

/* Handles from calls that the layer does not know pass unchecked. */
static void
count (gpointer handle, int change)
{
  LOCKED ();
  Object *self = find (handle);

  if (!self || (self->refs += change))
    return;
  if (self->mapping.size)
    gs_order_breach ("a buffer is released while it is mapped");
  if (self->size || self->parent)
    check_parts (handle, self);
  if (!self->context)
    check_nothing_left (handle);
  g_hash_table_remove (objects, handle);
}

#define COUNTED(X) \
  X (Context, cl_context) \
  X (CommandQueue, cl_command_queue) \
  X (MemObject, cl_mem) X (Program, cl_program) X (Kernel, cl_kernel) X (Event, cl_event)

#define DEFINE_COUNTING(Kind, type) \
  static cl_int retain##Kind (type handle) \
  { \
    count (handle, 1); \
    return real.clRetain##Kind (handle); \
  } \
  static cl_int release##Kind (type handle) \
  { \
    count (handle, -1); \
    return real.clRelease##Kind (handle); \
  }
COUNTED (DEFINE_COUNTING)

static gpointer
created (gpointer handle, Object object)
{
  LOCKED ();
  return handle ? add (handle, object) : NULL;
}

static cl_context
create_context (const cl_context_properties *properties, cl_uint n_devices,
    const cl_device_id *devices, void (*notify) (const char *, const void *, size_t, void *),
    void *data, cl_int *status)
{
  return created (real.clCreateContext (properties, n_devices, devices, notify, data, status),
      (Object){ .kind = "context" });
}

static cl_command_queue
create_queue (
    cl_context context, cl_device_id device, cl_command_queue_properties properties, cl_int *status)
{
  cl_command_queue queue = real.clCreateCommandQueue (context, device, properties, status);
  return created (queue,
      (Object){
          .kind = "queue", .context = context, .order = queue ? gs_order_queue_new () : NULL });
}

static cl_mem
create_buffer (cl_context context, cl_mem_flags flags, size_t size, void *host, cl_int *status)
{
  return created (real.clCreateBuffer (context, flags, size, host, status),
      (Object){ .kind = "buffer", .context = context, .size = size });
}

static cl_mem
create_sub_buffer (cl_mem whole, cl_mem_flags flags, cl_buffer_create_type type, const void *region,
    cl_int *status)
{
  cl_mem part = real.clCreateSubBuffer (whole, flags, type, region, status);
  LOCKED ();
  const Object *parent = find (whole);

  if (!part || !parent)
    return part;
  return add (part,
      (Object){ .kind = "sub-buffer",
          .context = parent->context,
          .parent = whole,
          .region = *(const cl_buffer_region *) region });
}

static cl_program
create_program_with_source (
    cl_context context, cl_uint n, const char **texts, const size_t *sizes, cl_int *status)
{
  return created (real.clCreateProgramWithSource (context, n, texts, sizes, status),
      (Object){ .kind = "program", .context = context });
}

static cl_program
create_program_with_binary (cl_context context, cl_uint n, const cl_device_id *devices,
    const size_t *sizes, const unsigned char **binaries, cl_int *statuses, cl_int *status)
{
  return created (
      real.clCreateProgramWithBinary (context, n, devices, sizes, binaries, statuses, status),
      (Object){ .kind = "program", .context = context });
}

static cl_int
build_program (cl_program program, cl_uint n_devices, const cl_device_id *devices,
    const char *options, void (*notify) (cl_program, void *), void *data)
{
  g_autofree char *more = g_strconcat ("-cl-kernel-arg-info ", options, NULL);
  return real.clBuildProgram (program, n_devices, devices, more, notify, data);
}

static guint64
find_written_args (cl_kernel kernel)
{
  guint64 written = 0;
  cl_kernel_arg_type_qualifier qualifier;
  char type[256];

  for (guint i = 0; i < MAX_ARGS &&
       !real.clGetKernelArgInfo (
           kernel, i, CL_KERNEL_ARG_TYPE_QUALIFIER, sizeof qualifier, &qualifier, NULL) &&
       !real.clGetKernelArgInfo (kernel, i, CL_KERNEL_ARG_TYPE_NAME, sizeof type, type, NULL);
       i++)
    written |= (guint64) (!(qualifier & CL_KERNEL_ARG_TYPE_CONST) && !strstr (type, "void")) << i;
  return written;
}

static cl_kernel
create_kernel (cl_program program, const char *name, cl_int *status)
{
  cl_kernel kernel = real.clCreateKernel (program, name, status);
  Object object = { .kind = "kernel", .name = g_intern_string (name) };

  if (!kernel)
    return NULL;
  real.clGetKernelInfo (kernel, CL_KERNEL_CONTEXT, sizeof (cl_context), &object.context, NULL);
  object.written_args = find_written_args (kernel);
  object.buffers = g_new0 (cl_mem, MAX_ARGS);
  return created (kernel, object);
}

/* ---- Commands ---- */

typedef struct {
  cl_command_queue queue;
  cl_uint n_waits;
  const cl_event *waits;
  cl_event *event;
  cl_bool blocking;
  const char *what;
  GsOrderAccess accesses[MAX_ARGS];
  guint n_accesses;
  GDestroyNotify finish;
  gpointer data;
} Command;

#define COMMAND(...) (&(Command){ queue, n_waits, waits, event, __VA_ARGS__ })
#define ON_HOST(pointer, size, write) ((GsOrderAccess){ NULL, (guintptr) (pointer), size, write })

/* Releasing a queue flushes it. */
static void
check_flushed (const Object *event, const char *what)
{
  const Object *queue = find (event->queue);
  if (queue && queue->order && queue->flushed < event->issued)
    gs_order_breach ("%s an event whose queue was not flushed", what);
}

static void
note_flush (cl_command_queue handle)
{
  Object *queue = find (handle);
  if (queue)
    queue->flushed = queue->issued;
}

/* Records a command that the driver has answered with @status, and returns that. */
static cl_int
enqueued (cl_int status, const Command *command)
{
  LOCKED ();
  Object *queue = find (command->queue);

  if (status != CL_SUCCESS || !queue)
    return status;
  for (guint i = 0; i < command->n_waits; i++) {
    const Object *event = find (command->waits[i]);
    if (event && event->queue != command->queue)
      check_flushed (event, "a queue waits for");
    if (event)
      gs_order_wait (queue->order, event->mark);
  }
  for (guint i = 0; i < command->n_accesses; i++) {
    const Object *buffer = find (command->accesses[i].object);
    if (buffer && buffer->mapping.size)
      gs_order_breach ("%s uses a mapped buffer", command->what);
  }
  if (command->what)
    gs_order_enqueue (queue->order, command->what, command->accesses, command->n_accesses,
        command->finish, command->data);
  queue->issued = ++n_issued;
  if (command->event)
    add (*command->event,
        (Object){ .kind = "event",
            .context = queue->context,
            .queue = command->queue,
            .issued = queue->issued,
            .mark = gs_order_mark (queue->order) });
  if (command->blocking) {
    note_flush (command->queue);
    gs_order_drain (queue->order);
  }
  return status;
}

/* The driver works on a shadow of the caller's memory. */
typedef struct {
  gpointer memory;
  gsize size;
  guint8 shadow[];
} Transfer;

static Transfer *
transfer_new (gconstpointer memory, gsize size)
{
  Transfer *self = g_malloc (sizeof *self + size);
  self->memory = (gpointer) memory;
  self->size = size;
  return self;
}

static void
finish_upload (gpointer data)
{
  g_autofree Transfer *self = data;
  if (memcmp (self->memory, self->shadow, self->size) != 0)
    gs_order_breach ("an upload's source changes before the upload is seen to end");
}

static void
finish_download (gpointer data)
{
  g_autofree Transfer *self = data;
  memcpy (self->memory, self->shadow, self->size);
}

/* A transfer between a buffer and the host memory that it was made on only hands that over. */
static gboolean
is_own_memory (cl_mem buffer, size_t offset, const void *memory)
{
  guint8 *own = NULL;

  real.clGetMemObjectInfo (buffer, CL_MEM_HOST_PTR, sizeof own, &own, NULL);
  return own && own + offset == memory;
}

static cl_int
write_buffer (cl_command_queue queue, cl_mem to, cl_bool blocking, size_t offset, size_t size,
    const void *from, cl_uint n_waits, const cl_event *waits, cl_event *event)
{
  if (is_own_memory (to, offset, from))
    return enqueued (
        real.clEnqueueWriteBuffer (queue, to, blocking, offset, size, from, n_waits, waits, event),
        COMMAND (blocking, "an upload", { { to, offset, size, TRUE } }, 1, NULL, NULL));

  Transfer *transfer = transfer_new (from, size);

  memcpy (transfer->shadow, from, size);
  return enqueued (real.clEnqueueWriteBuffer (
                       queue, to, blocking, offset, size, transfer->shadow, n_waits, waits, event),
      COMMAND (blocking, "an upload", { { to, offset, size, TRUE }, ON_HOST (from, size, FALSE) },
          2, finish_upload, transfer));
}

static cl_int
read_buffer (cl_command_queue queue, cl_mem from, cl_bool blocking, size_t offset, size_t size,
    void *to, cl_uint n_waits, const cl_event *waits, cl_event *event)
{
  if (is_own_memory (from, offset, to))
    return enqueued (
        real.clEnqueueReadBuffer (queue, from, blocking, offset, size, to, n_waits, waits, event),
        COMMAND (blocking, "a download", { { from, offset, size, FALSE } }, 1, NULL, NULL));

  Transfer *transfer = transfer_new (to, size);

  return enqueued (real.clEnqueueReadBuffer (queue, from, blocking, offset, size, transfer->shadow,
                       n_waits, waits, event),
      COMMAND (blocking, "a download", { { from, offset, size, FALSE }, ON_HOST (to, size, TRUE) },
          2, finish_download, transfer));
}

static cl_int
copy_buffer (cl_command_queue queue, cl_mem from, cl_mem to, size_t from_offset, size_t to_offset,
    size_t size, cl_uint n_waits, const cl_event *waits, cl_event *event)
{
  return enqueued (real.clEnqueueCopyBuffer (
                       queue, from, to, from_offset, to_offset, size, n_waits, waits, event),
      COMMAND (.what = "a copy",
          .accesses = { { from, from_offset, size, FALSE }, { to, to_offset, size, TRUE } },
          .n_accesses = 2));
}

static cl_int
fill_buffer (cl_command_queue queue, cl_mem buffer, const void *pattern, size_t width,
    size_t offset, size_t size, cl_uint n_waits, const cl_event *waits, cl_event *event)
{
  return enqueued (
      real.clEnqueueFillBuffer (queue, buffer, pattern, width, offset, size, n_waits, waits, event),
      COMMAND (.what = "a fill", .accesses = { { buffer, offset, size, TRUE } }, .n_accesses = 1));
}

static void
set_mapping (cl_mem handle, GsOrderAccess mapping)
{
  LOCKED ();
  Object *buffer = find (handle);

  if (!buffer)
    return;
  if (!mapping.size)
    gs_order_check_unused ("a buffer is unmapped", buffer->mapping);
  buffer->mapping = mapping;
}

static void *
map_buffer (cl_command_queue queue, cl_mem buffer, cl_bool blocking, cl_map_flags flags,
    size_t offset, size_t size, cl_uint n_waits, const cl_event *waits, cl_event *event,
    cl_int *status)
{
  void *data = real.clEnqueueMapBuffer (
      queue, buffer, blocking, flags, offset, size, n_waits, waits, event, status);

  if (!data)
    return NULL;
  enqueued (CL_SUCCESS,
      COMMAND (
          blocking, "a map", { { buffer, offset, size, flags != CL_MAP_READ } }, .n_accesses = 1));
  set_mapping (buffer, ON_HOST (data, size, TRUE));
  return data;
}

static cl_int
unmap (cl_command_queue queue, cl_mem buffer, void *data, cl_uint n_waits, const cl_event *waits,
    cl_event *event)
{
  set_mapping (buffer, (GsOrderAccess){ 0 });
  return enqueued (real.clEnqueueUnmapMemObject (queue, buffer, data, n_waits, waits, event),
      COMMAND (.what = NULL));
}

static cl_int
marker (cl_command_queue queue, cl_uint n_waits, const cl_event *waits, cl_event *event)
{
  return enqueued (
      real.clEnqueueMarkerWithWaitList (queue, n_waits, waits, event), COMMAND (.what = NULL));
}

static cl_int
barrier (cl_command_queue queue, cl_uint n_waits, const cl_event *waits, cl_event *event)
{
  return enqueued (
      real.clEnqueueBarrierWithWaitList (queue, n_waits, waits, event), COMMAND (.what = NULL));
}

static cl_int
set_kernel_arg (cl_kernel handle, cl_uint index, size_t size, const void *value)
{
  LOCKED ();
  Object *kernel = find (handle);

  if (kernel && index < MAX_ARGS) {
    if (kernel->setter && kernel->setter != g_thread_self ())
      gs_order_breach ("two threads set the arguments of %s", kernel->name);
    kernel->setter = g_thread_self ();
    kernel->buffers[index] = NULL;
    if (value && size == sizeof (cl_mem))
      memcpy (&kernel->buffers[index], value, size);
  }
  return real.clSetKernelArg (handle, index, size, value);
}

static void
describe_launch (cl_kernel handle, Command *command)
{
  LOCKED ();
  Object *kernel = find (handle);

  for (guint i = 0; kernel && i < MAX_ARGS; i++) {
    const Object *buffer = find (kernel->buffers[i]);
    if (buffer && buffer->size)
      command->accesses[command->n_accesses++] =
          (GsOrderAccess){ kernel->buffers[i], 0, buffer->size, kernel->written_args >> i & 1 };
  }
  if (kernel) {
    command->what = kernel->name;
    kernel->setter = NULL;
  }
}

static cl_int
launch (cl_command_queue queue, cl_kernel kernel, cl_uint n_axes, const size_t *offset,
    const size_t *global, const size_t *local, cl_uint n_waits, const cl_event *waits,
    cl_event *event)
{
  Command *command = COMMAND (.what = NULL);

  describe_launch (kernel, command);
  return enqueued (real.clEnqueueNDRangeKernel (
                       queue, kernel, n_axes, offset, global, local, n_waits, waits, event),
      command);
}

/* ---- What the host sees ---- */

static cl_int
flush (cl_command_queue queue)
{
  g_mutex_lock (&lock);
  note_flush (queue);
  g_mutex_unlock (&lock);
  return real.clFlush (queue);
}

/* Other threads may add to the queue meanwhile, so what has ended is marked beforehand. */
static cl_int
finish (cl_command_queue handle)
{
  g_mutex_lock (&lock);
  GsOrderMark *mark = find (handle) ? gs_order_mark (find (handle)->order) : NULL;
  note_flush (handle);
  g_mutex_unlock (&lock);

  const cl_int status = real.clFinish (handle);
  LOCKED ();
  if (mark) {
    gs_order_see (mark);
    gs_order_mark_free (mark);
  }
  return status;
}

static cl_int
wait_for_events (cl_uint n_events, const cl_event *events)
{
  const cl_int status = real.clWaitForEvents (n_events, events);
  LOCKED ();

  for (guint i = 0; i < n_events; i++) {
    const Object *event = find (events[i]);
    if (event) {
      note_flush (event->queue);
      gs_order_see (event->mark);
    }
  }
  return status;
}

static cl_int
get_event_info (cl_event handle, cl_event_info what, size_t size, void *value, size_t *needed)
{
  const cl_int status = real.clGetEventInfo (handle, what, size, value, needed);
  LOCKED ();
  const Object *event = find (handle);

  if (event && what == CL_EVENT_COMMAND_EXECUTION_STATUS && status == CL_SUCCESS && value) {
    check_flushed (event, "the host polls");
    if (*(const cl_int *) value <= CL_COMPLETE)
      gs_order_see (event->mark);
  }
  return status;
}

/* ---- The loader's interface ---- */

__attribute__ ((visibility ("default"))) cl_int
clGetLayerInfo (cl_layer_info what, size_t size, void *value, size_t *needed)
{
  const cl_layer_api_version version = CL_LAYER_API_VERSION_100;

  if (what != CL_LAYER_API_VERSION || (value && size < sizeof version))
    return CL_INVALID_VALUE;
  if (value)
    memcpy (value, &version, sizeof version);
  if (needed)
    *needed = sizeof version;
  return CL_SUCCESS;
}

__attribute__ ((visibility ("default"))) cl_int
clInitLayer (cl_uint n_entries, const cl_icd_dispatch *target, cl_uint *n_own_entries,
    const cl_icd_dispatch **dispatch)
{
  *n_own_entries = MIN (n_entries, sizeof real / sizeof (void *));
  memcpy (&real, target, *n_own_entries * sizeof (void *));
  objects = g_hash_table_new_full (NULL, NULL, NULL, object_free);

  layer = real;
#define INSTALL_COUNTING(Kind, type) \
  layer.clRetain##Kind = retain##Kind; \
  layer.clRelease##Kind = release##Kind;
  COUNTED (INSTALL_COUNTING)
  layer.clCreateContext = create_context;
  layer.clCreateCommandQueue = create_queue;
  layer.clCreateBuffer = create_buffer;
  layer.clCreateSubBuffer = create_sub_buffer;
  layer.clCreateProgramWithSource = create_program_with_source;
  layer.clCreateProgramWithBinary = create_program_with_binary;
  layer.clBuildProgram = build_program;
  layer.clCreateKernel = create_kernel;
  layer.clSetKernelArg = set_kernel_arg;
  layer.clEnqueueWriteBuffer = write_buffer;
  layer.clEnqueueReadBuffer = read_buffer;
  layer.clEnqueueCopyBuffer = copy_buffer;
  layer.clEnqueueFillBuffer = fill_buffer;
  layer.clEnqueueMapBuffer = map_buffer;
  layer.clEnqueueUnmapMemObject = unmap;
  layer.clEnqueueMarkerWithWaitList = marker;
  layer.clEnqueueBarrierWithWaitList = barrier;
  layer.clEnqueueNDRangeKernel = launch;
  layer.clFlush = flush;
  layer.clFinish = finish;
  layer.clWaitForEvents = wait_for_events;
  layer.clGetEventInfo = get_event_info;
  *dispatch = &layer;
  return CL_SUCCESS;
}
