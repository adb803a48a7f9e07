/* The stand-in's devices, contexts, handles and failures. */
#include "support/cuda-stand-in.h"

#include <stdatomic.h>
#include <stdlib.h>

#define N_DEVICES 2
#define MAX_DEPTH 16
#define TEXTURE_ALIGNMENT 14 /* an attribute */

typedef struct {
  GsStandInObject object;
  int device;
  guint users;
} Context;

static GRecMutex lock;
static GHashTable *objects;
static Context *primaries[N_DEVICES];

static _Thread_local Context *stack[MAX_DEPTH];
static _Thread_local int depth;

static struct {
  guint countdown;
  CuStatus status;
  gboolean came;
} failure;

static atomic_bool is_shut_down;

GRecMutexLocker *
gs_stand_in_lock (void)
{
  if (is_shut_down)
    gs_order_breach ("the driver is called after exit() has shut it down");
  return g_rec_mutex_locker_new (&lock);
}

gboolean
gs_stand_in_fail (guint nth, CuStatus status)
{
  GS_STAND_IN_LOCK ();
  const gboolean came = failure.came;

  failure.countdown = nth;
  failure.status = status;
  failure.came = FALSE;
  return came;
}

CuStatus
gs_stand_in_next_status (void)
{
  if (failure.came)
    return failure.status == CU_ERROR_ILLEGAL_ADDRESS ? failure.status : CU_SUCCESS;
  failure.came = failure.countdown && --failure.countdown == 0;
  if (failure.came && failure.status == CU_ERROR_ILLEGAL_ADDRESS)
    gs_order_drain_all ();
  return failure.came ? failure.status : CU_SUCCESS;
}

/* ---- Handles ---- */

static gpointer
object_new (const char *kind, gsize size, GsStandInObject *context)
{
  GsStandInObject *self = g_malloc0 (size);

  *self = (GsStandInObject){ kind, context };
  if (!objects)
    objects = g_hash_table_new_full (NULL, NULL, g_free, NULL);
  g_hash_table_add (objects, self);
  return self;
}

static gpointer
look_up (const char *kind, CuHandle handle)
{
  GsStandInObject *self = objects ? g_hash_table_lookup (objects, handle) : NULL;
  if (!self || !g_str_equal (self->kind, kind))
    gs_order_breach ("%p is no live %s", handle, kind);
  return self;
}

gpointer
gs_stand_in_new (const char *kind, gsize size)
{
  return object_new (kind, size, gs_stand_in_current_context ());
}

gpointer
gs_stand_in_get (const char *kind, CuHandle handle)
{
  GsStandInObject *self = look_up (kind, handle);
  if (self->context != gs_stand_in_current_context ())
    gs_order_breach ("a %s is used in another context", kind);
  return self;
}

void
gs_stand_in_free (const char *kind, CuHandle handle)
{
  g_hash_table_remove (objects, gs_stand_in_get (kind, handle));
}

/* ---- Contexts ---- */

CuHandle
gs_stand_in_context_new (int device)
{
  Context *self = object_new ("context", sizeof *self, NULL);
  self->device = device;
  return self;
}

void
gs_stand_in_context_free (CuHandle context)
{
  GHashTableIter all;
  GsStandInObject *object;

  look_up ("context", context);
  for (g_hash_table_iter_init (&all, objects);
       g_hash_table_iter_next (&all, (gpointer *) &object, NULL);) {
    if (object->context == context)
      gs_order_breach ("a context ends with a %s left", object->kind);
  }
  g_hash_table_remove (objects, context);
}

CuHandle
gs_stand_in_current_context (void)
{
  if (!depth)
    gs_order_breach ("no context is current");
  return look_up ("context", stack[depth - 1]);
}

int
gs_stand_in_context_device (CuHandle context)
{
  return ((const Context *) look_up ("context", context))->device;
}

CuStatus
cuDevicePrimaryCtxRetain (CuHandle *context, int device)
{
  GS_STAND_IN_ENTER ();
  if (!primaries[device])
    primaries[device] = gs_stand_in_context_new (device);
  primaries[device]->users++;
  *context = primaries[device];
  return CU_SUCCESS;
}

CuStatus
cuDevicePrimaryCtxRelease_v2 (int device)
{
  GS_STAND_IN_LOCK ();
  Context *self = look_up ("context", primaries[device]);

  if (--self->users == 0)
    gs_stand_in_context_free (g_steal_pointer (&primaries[device]));
  return CU_SUCCESS;
}

CuStatus
cuCtxPushCurrent_v2 (CuHandle context)
{
  GS_STAND_IN_LOCK ();
  if (depth == MAX_DEPTH)
    gs_order_breach ("contexts are pushed and not popped");
  stack[depth++] = look_up ("context", context);
  return CU_SUCCESS;
}

CuStatus
cuCtxGetDevice (int *device)
{
  GS_STAND_IN_ENTER ();
  *device = gs_stand_in_context_device (gs_stand_in_current_context ());
  return CU_SUCCESS;
}

CuStatus
cuCtxSynchronize (void)
{
  GS_STAND_IN_ENTER ();
  GS_STAND_IN_UNSAFE_IN_CAPTURE ();
  gs_stand_in_current_context ();
  gs_order_drain_all ();
  return CU_SUCCESS;
}

CuStatus
cuCtxPopCurrent_v2 (CuHandle *context)
{
  if (!depth)
    gs_order_breach ("no context is there to pop");
  depth--;
  if (context)
    *context = stack[depth];
  return CU_SUCCESS;
}

/* ---- Devices ---- */

static void
shut_down (void)
{
  is_shut_down = TRUE;
}

CuStatus
cuInit (unsigned flags)
{
  static atomic_bool has_handler;

  if (!atomic_exchange (&has_handler, TRUE))
    atexit (shut_down);
  return CU_SUCCESS;
}

CuStatus
cuDriverGetVersion (int *version)
{
  *version = 99000;
  return CU_SUCCESS;
}

CuStatus
cuGetErrorString (CuStatus status, const char **text)
{
  *text = "the stand-in's failure";
  return CU_SUCCESS;
}

CuStatus
cuDeviceGetCount (int *count)
{
  *count = N_DEVICES;
  return CU_SUCCESS;
}

CuStatus
cuDeviceGet (int *device, int ordinal)
{
  *device = ordinal;
  return ordinal >= 0 && ordinal < N_DEVICES ? CU_SUCCESS : CU_ERROR_INVALID_VALUE;
}

CuStatus
cuDeviceTotalMem_v2 (size_t *bytes, int device)
{
  *bytes = 8UL << 30;
  return CU_SUCCESS;
}

/* Device 0 has Jetson Orin's limits, and device 1 an H100's. */
CuStatus
cuDeviceGetAttribute (int *value, int attribute, int device)
{
  static const int values[][N_DEVICES] = {
    [CU_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = { 1024, 1024 },
    [CU_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK] = { 49152, 49152 },
    [CU_ATTRIBUTE_CLOCK_RATE] = { 1300000, 1980000 },
    [TEXTURE_ALIGNMENT] = { 512, 512 },
    [CU_ATTRIBUTE_MULTIPROCESSOR_COUNT] = { 16, 132 },
    [CU_ATTRIBUTE_INTEGRATED] = { 1, 0 },
    [CU_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = { 8, 9 },
    [CU_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR] = { 7, 0 },
    [CU_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN] = { 166912, 232448 },
  };
  if (attribute >= (int) G_N_ELEMENTS (values))
    return CU_ERROR_INVALID_VALUE;
  *value = values[attribute][device];
  return CU_SUCCESS;
}

CuStatus
cuDeviceGetName (char *name, int size, int device)
{
  g_strlcpy (name, device ? "stand-in sm_90" : "stand-in sm_87", size);
  return CU_SUCCESS;
}
