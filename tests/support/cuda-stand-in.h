/* A stand-in for libcuda, so that the CUDA back end and NVRTC run where there is no GPU.
 *
 * Device memory is host memory, and launches do nothing. Copies happen as late as the driver may
 * do them: when the host sees an event after them. The process aborts on whatever the driver might
 * forgive or leave unreported: a stale or foreign handle, no current context, the default stream, a
 * copy past an allocation, a race between streams (order.h), freeing memory that is in use, a
 * context that ends with objects left, and a call after its exit handler.
 *
 * This header is for the stand-in's own files, and for tests that call its controls by dlsym(). */
#pragma once

#include "device/cuda/driver.h"
#include "support/order.h"

#define GS_STAND_IN_EXPORT __attribute__ ((visibility ("default")))

#define X(name, suffix, parameters) GS_STAND_IN_EXPORT CuStatus name##suffix parameters;
GS_CUDA_FUNCTIONS (X)
#undef X

/* For tests that play the application. */
GS_STAND_IN_EXPORT CuStatus cuStreamBeginCapture_v2 (CuHandle stream, int mode);
GS_STAND_IN_EXPORT CuStatus cuStreamEndCapture (CuHandle stream, CuHandle *graph);

enum {
  CU_ERROR_INVALID_VALUE = 1,
  CU_ERROR_INVALID_PTX = 218,
  CU_ERROR_NOT_FOUND = 500,
  CU_ERROR_ILLEGAL_ADDRESS = 700,
  CU_ERROR_CAPTURE_UNSUPPORTED = 900,
  CU_ERROR_CAPTURE_INVALIDATED = 901,
  CU_ERROR_UNKNOWN = 999,
};

/* ---- Controls ---- */

/* Makes the @nth call from now fail, or none if it is 0. After CU_ERROR_ILLEGAL_ADDRESS, every
 * later call fails too, until this is called again. Returns whether the failure that was set came.
 */
GS_STAND_IN_EXPORT gboolean gs_stand_in_fail (guint nth, CuStatus status);

/* ---- For entry points ---- */

GRecMutexLocker *gs_stand_in_lock (void);

/* Counts a call, and returns the failure that is due, if any. */
CuStatus gs_stand_in_next_status (void);

/* Starts an entry point that releases something or cannot fail. The rest need the lock it takes. */
#define GS_STAND_IN_LOCK() g_autoptr (GRecMutexLocker) locker = gs_stand_in_lock ()

/* Starts any other entry point. */
#define GS_STAND_IN_ENTER() \
  GS_STAND_IN_LOCK (); \
  const CuStatus due = gs_stand_in_next_status (); \
  if (due != CU_SUCCESS) \
  return due

/* Whether a capture forbids the calling thread a call that allocates, frees, polls or waits. The
 * capture is then spoilt. */
gboolean gs_stand_in_meets_capture (void);

/* Follows the start of such an entry point. */
#define GS_STAND_IN_UNSAFE_IN_CAPTURE() \
  if (gs_stand_in_meets_capture ()) \
  return CU_ERROR_CAPTURE_UNSUPPORTED

/* A handle points at a struct that starts with this. */
typedef struct GsStandInObject {
  const char *kind;
  struct GsStandInObject *context; /* NULL for a context */
} GsStandInObject;

/* Returns a zeroed struct of @size, which belongs to the current context. */
gpointer gs_stand_in_new (const char *kind, gsize size);

/* Returns @handle, which must be a live @kind of the current context. */
gpointer gs_stand_in_get (const char *kind, CuHandle handle);
void gs_stand_in_free (const char *kind, CuHandle handle);

CuHandle gs_stand_in_context_new (int device);
void gs_stand_in_context_free (CuHandle context);
CuHandle gs_stand_in_current_context (void);
int gs_stand_in_context_device (CuHandle context);

/* For gs_order_enqueue() and gs_order_drain(). */
GsOrderQueue *gs_stand_in_queue (CuHandle stream);

/* Returns NULL if there is no memory. It starts as garbage. */
gpointer gs_stand_in_memory_new (gsize size, gboolean pinned);
void gs_stand_in_memory_free (gpointer memory, gboolean pinned);

/* The object behind a CUarray, whose kind is "array". */
typedef struct {
  GsStandInObject object;
  guint8 *data;
  gsize row_bytes, rows;
} GsStandInArray;

/* Enqueues a copy. Either side may be device, pinned or ordinary memory. */
void gs_stand_in_copy (
    const char *what, CuHandle stream, gpointer to, gconstpointer from, gsize size);
