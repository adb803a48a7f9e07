/* The stand-in's memory and copies. */
#include "support/cuda-stand-in.h"

#include <stdlib.h>
#include <string.h>

#define ALIGNMENT 256
#define GARBAGE 0xA5

typedef struct {
  GsStandInObject object;
  guint8 *data;
  gsize size;
} Allocation;

typedef struct {
  gpointer to;
  gconstpointer from; /* NULL to fill */
  gpointer staged;
  gsize size;
  int value;
} Copy;

static GList *allocations;

static const char *
kind_of (gboolean pinned)
{
  return pinned ? "pinned allocation" : "device allocation";
}

/* Returns NULL for ordinary memory. */
static Allocation *
find_allocation (gconstpointer start, gsize size)
{
  for (const GList *link = allocations; link; link = link->next) {
    Allocation *self = link->data;
    const gsize offset = (guintptr) start - (guintptr) self->data;
    if (offset >= self->size)
      continue;
    if (size > self->size - offset)
      gs_order_breach ("a copy runs past the end of a %s", self->object.kind);
    return self;
  }
  return NULL;
}

gpointer
gs_stand_in_memory_new (gsize size, gboolean pinned)
{
  gpointer data;

  if (posix_memalign (&data, ALIGNMENT, size) != 0)
    return NULL;
  Allocation *self = gs_stand_in_new (kind_of (pinned), sizeof *self);
  self->data = memset (data, GARBAGE, size);
  self->size = size;
  allocations = g_list_prepend (allocations, self);
  return data;
}

void
gs_stand_in_memory_free (gpointer memory, gboolean pinned)
{
  Allocation *self = gs_stand_in_get (kind_of (pinned), find_allocation (memory, 0));

  if (memory != self->data)
    gs_order_breach ("the middle of a %s is freed", self->object.kind);
  gs_order_check_unused ("a free", (GsOrderAccess){ NULL, (guintptr) memory, self->size, TRUE });
  allocations = g_list_remove (allocations, self);
  gs_stand_in_free (kind_of (pinned), self);
  free (memory);
}

static void
do_copy (gpointer data)
{
  g_autofree Copy *copy = data;

  if (copy->from)
    memcpy (copy->to, copy->from, copy->size);
  else
    memset (copy->to, copy->value, copy->size);
  g_free (copy->staged);
}

static void
enqueue (const char *what, CuHandle stream, Copy copy)
{
  const GsOrderAccess accesses[] = { { NULL, (guintptr) copy.to, copy.size, TRUE },
    { NULL, (guintptr) copy.from, copy.size, FALSE } };

  gs_order_enqueue (gs_stand_in_queue (stream), what, accesses, copy.from ? 2 : 1, do_copy,
      g_memdup2 (&copy, sizeof copy));
}

/* As in the driver, ordinary memory is read at once, and a copy into it is waited for. */
void
gs_stand_in_copy (const char *what, CuHandle stream, gpointer to, gconstpointer from, gsize size)
{
  gpointer staged = find_allocation (from, size) ? NULL : g_memdup2 (from, size);

  enqueue (what, stream, (Copy){ to, staged ? staged : from, staged, size, 0 });
  if (!find_allocation (to, size))
    gs_order_drain (gs_stand_in_queue (stream));
}

/* Pinned memory has a device address too. */
static gpointer
on_device (CuAddress address, gsize size)
{
  const Allocation *self = find_allocation (GSIZE_TO_POINTER (address), size);

  if (!self)
    gs_order_breach ("%#llx is no device address", address);
  gs_stand_in_get (self->object.kind, (CuHandle) self);
  return GSIZE_TO_POINTER (address);
}

CuStatus
cuMemAlloc_v2 (CuAddress *address, size_t size)
{
  GS_STAND_IN_ENTER ();
  GS_STAND_IN_UNSAFE_IN_CAPTURE ();
  *address = (guintptr) gs_stand_in_memory_new (size, FALSE);
  return *address ? CU_SUCCESS : CU_ERROR_OUT_OF_MEMORY;
}

CuStatus
cuMemFree_v2 (CuAddress address)
{
  GS_STAND_IN_LOCK ();
  GS_STAND_IN_UNSAFE_IN_CAPTURE ();
  gs_stand_in_memory_free (GSIZE_TO_POINTER (address), FALSE);
  return CU_SUCCESS;
}

CuStatus
cuMemGetAddressRange_v2 (CuAddress *start, size_t *size, CuAddress address)
{
  GS_STAND_IN_ENTER ();
  const Allocation *self = find_allocation (GSIZE_TO_POINTER (address), 0);

  if (!self)
    return CU_ERROR_NOT_FOUND;
  *start = (guintptr) self->data;
  *size = self->size;
  return CU_SUCCESS;
}

CuStatus
cuMemHostAlloc (void **data, size_t size, unsigned flags)
{
  GS_STAND_IN_ENTER ();
  GS_STAND_IN_UNSAFE_IN_CAPTURE ();
  *data = gs_stand_in_memory_new (size, TRUE);
  return *data ? CU_SUCCESS : CU_ERROR_OUT_OF_MEMORY;
}

CuStatus
cuMemFreeHost (void *data)
{
  GS_STAND_IN_LOCK ();
  GS_STAND_IN_UNSAFE_IN_CAPTURE ();
  gs_stand_in_memory_free (data, TRUE);
  return CU_SUCCESS;
}

CuStatus
cuMemcpyHtoDAsync_v2 (CuAddress to, const void *from, size_t size, CuHandle stream)
{
  GS_STAND_IN_ENTER ();
  gs_stand_in_copy ("an upload", stream, on_device (to, size), from, size);
  return CU_SUCCESS;
}

CuStatus
cuMemcpyDtoHAsync_v2 (void *to, CuAddress from, size_t size, CuHandle stream)
{
  GS_STAND_IN_ENTER ();
  gs_stand_in_copy ("a download", stream, to, on_device (from, size), size);
  return CU_SUCCESS;
}

CuStatus
cuMemcpyDtoDAsync_v2 (CuAddress to, CuAddress from, size_t size, CuHandle stream)
{
  GS_STAND_IN_ENTER ();
  gs_stand_in_copy ("a copy", stream, on_device (to, size), on_device (from, size), size);
  return CU_SUCCESS;
}

CuStatus
cuMemsetD8Async (CuAddress to, unsigned char value, size_t size, CuHandle stream)
{
  GS_STAND_IN_ENTER ();
  enqueue ("a fill", stream, (Copy){ .to = on_device (to, size), .size = size, .value = value });
  return CU_SUCCESS;
}

/* Turns either side of a 2D copy into a host address and a pitch. */
static GsOrderAccess
resolve (CuCopySide *side, const CuCopy2d *copy, gboolean write)
{
  if (side->type == CU_MEMORY_ARRAY) {
    const GsStandInArray *array = gs_stand_in_get ("array", side->array);
    side->device = (guintptr) array->data;
    side->pitch = array->row_bytes;
  }
  if (side->x_bytes || side->y || side->pitch < copy->row_bytes)
    gs_order_breach ("a 2D copy is wider than its rows, or has an origin");

  const gsize size = side->pitch * (copy->rows - 1) + copy->row_bytes;
  if (side->type != CU_MEMORY_HOST)
    side->host = on_device (side->device, size);
  return (GsOrderAccess){ NULL, (guintptr) side->host, size, write };
}

static void
do_copy_2d (gpointer data)
{
  g_autofree CuCopy2d *copy = data;

  for (gsize y = 0; y < copy->rows; y++)
    memcpy ((guint8 *) copy->to.host + y * copy->to.pitch,
        (const guint8 *) copy->from.host + y * copy->from.pitch, copy->row_bytes);
}

CuStatus
cuMemcpy2DAsync_v2 (const CuCopy2d *request, CuHandle stream)
{
  GS_STAND_IN_ENTER ();
  CuCopy2d *copy = g_memdup2 (request, sizeof *request);
  const GsOrderAccess accesses[] = { resolve (&copy->to, copy, TRUE),
    resolve (&copy->from, copy, FALSE) };
  const gboolean waits = !find_allocation (copy->to.host, accesses[0].size) ||
      !find_allocation (copy->from.host, accesses[1].size);

  gs_order_enqueue (gs_stand_in_queue (stream), "a 2D copy", accesses, 2, do_copy_2d, copy);
  if (waits)
    gs_order_drain (gs_stand_in_queue (stream));
  return CU_SUCCESS;
}
