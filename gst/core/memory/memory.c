#include "core/memory/memory.h"

#include <string.h>

/* Pools discard a buffer whose memory is shared, as behind videorate or tee, so the allocator has
 * to do the recycling then. */
#define MAX_SPARE_BLOCKS 8

typedef struct {
  GstMemory parent;
  GstGpusegBlock *block; /* borrowed from the parent memory, if there is one */
} Memory;

G_DECLARE_FINAL_TYPE (GstGpusegAllocator, gst_gpuseg_allocator, GST, GPUSEG_ALLOCATOR, GstAllocator)

struct _GstGpusegAllocator {
  GstAllocator parent;
  GstGpusegContext *context;
  GstGpusegTransfers *transfers;
  GstGpusegAlarm *alarm;
  GQueue spare; /* under the object lock, oldest first */
};

G_DEFINE_TYPE (GstGpusegAllocator, gst_gpuseg_allocator, GST_TYPE_ALLOCATOR)

static gpointer
memory_map (GstMemory *memory, GstMapInfo *info, gsize max_size)
{
  GstGpusegAllocator *self = GST_GPUSEG_ALLOCATOR (memory->allocator);
  g_autoptr (GError) error = NULL;
  gboolean downloaded = FALSE;
  guint8 *data = gst_gpuseg_block_map (
      ((Memory *) memory)->block, (info->flags & GST_MAP_WRITE) != 0, &downloaded, &error);

  if (downloaded && self->transfers)
    self->transfers->downloads++;
  if (!data)
    GST_ERROR_OBJECT (self, "cannot map a frame: %s", error->message);
  if (!data && self->alarm)
    gst_gpuseg_alarm_raise (self->alarm, error);
  return data;
}

static void
memory_unmap (GstMemory *memory, GstMapInfo *info)
{
  /* Decoders keep a frame mapped while they push it, so it may have been uploaded meanwhile. */
  if (info->flags & GST_MAP_WRITE)
    gst_gpuseg_block_touch (((Memory *) memory)->block);
}

static gsize
size_of_part (const GstMemory *memory, gssize offset, gssize size)
{
  return size >= 0 ? size : MAX ((gssize) memory->size - offset, 0);
}

static GstMemory *
memory_share (GstMemory *memory, gssize offset, gssize size)
{
  Memory *part = g_new (Memory, 1);

  gst_memory_init (&part->parent,
      GST_MINI_OBJECT_FLAGS (memory) | GST_MINI_OBJECT_FLAG_LOCK_READONLY, memory->allocator,
      memory->parent ? memory->parent : memory, memory->maxsize, memory->align,
      memory->offset + offset, size_of_part (memory, offset, size));
  part->block = ((Memory *) memory)->block;
  return &part->parent;
}

/* Copies are made to be written on the host, so they are ordinary memory. */
static GstMemory *
memory_copy (GstMemory *memory, gssize offset, gssize size)
{
  GstMapInfo from, to;

  if (!gst_memory_map (memory, &from, GST_MAP_READ))
    return NULL;
  GstMemory *copy = gst_allocator_alloc (NULL, size_of_part (memory, offset, size), NULL);
  if (copy && gst_memory_map (copy, &to, GST_MAP_WRITE)) {
    memcpy (to.data, from.data + offset, to.size);
    gst_memory_unmap (copy, &to);
  }
  gst_memory_unmap (memory, &from);
  return copy;
}

static GstMemory *
gst_gpuseg_allocator_alloc (GstAllocator *allocator, gsize size, GstAllocationParams *params)
{
  GstGpusegAllocator *self = GST_GPUSEG_ALLOCATOR (allocator);
  gsize total = params->prefix + size + params->padding;

  /* What a block cannot promise, ordinary memory can. */
  if (params->align >= GS_BUFFER_ALIGNMENT ||
      (params->flags & (GST_MEMORY_FLAG_ZERO_PREFIXED | GST_MEMORY_FLAG_ZERO_PADDED)))
    return gst_allocator_alloc (NULL, size, params);

  GST_OBJECT_LOCK (self);
  GstGpusegBlock *block = g_queue_pop_head (&self->spare);
  GST_OBJECT_UNLOCK (self);
  if (block && gst_gpuseg_block_get_size (block) != total)
    g_clear_pointer (&block, gst_gpuseg_block_free);
  if (block)
    gst_gpuseg_block_discard (block);

  Memory *memory = g_new (Memory, 1);
  gst_memory_init (
      &memory->parent, params->flags, allocator, NULL, total, params->align, params->prefix, size);
  memory->block = block ? block : gst_gpuseg_block_new (self->context, total);
  return &memory->parent;
}

static void
gst_gpuseg_allocator_free (GstAllocator *allocator, GstMemory *memory)
{
  GstGpusegAllocator *self = GST_GPUSEG_ALLOCATOR (allocator);
  GstGpusegBlock *surplus = NULL;

  if (!memory->parent) {
    GST_OBJECT_LOCK (self);
    g_queue_push_tail (&self->spare, ((Memory *) memory)->block);
    if (self->spare.length > MAX_SPARE_BLOCKS)
      surplus = g_queue_pop_head (&self->spare);
    GST_OBJECT_UNLOCK (self);
  }
  g_clear_pointer (&surplus, gst_gpuseg_block_free);
  g_free (memory);
}

static void
gst_gpuseg_allocator_finalize (GObject *object)
{
  GstGpusegAllocator *self = GST_GPUSEG_ALLOCATOR (object);

  g_queue_clear_full (&self->spare, (GDestroyNotify) gst_gpuseg_block_free);
  g_clear_pointer (&self->transfers, g_atomic_rc_box_release);
  g_clear_pointer (&self->alarm, gst_gpuseg_alarm_unref);
  gst_object_unref (self->context);
  G_OBJECT_CLASS (gst_gpuseg_allocator_parent_class)->finalize (object);
}

static void
gst_gpuseg_allocator_class_init (GstGpusegAllocatorClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = gst_gpuseg_allocator_finalize;
  GST_ALLOCATOR_CLASS (klass)->alloc = gst_gpuseg_allocator_alloc;
  GST_ALLOCATOR_CLASS (klass)->free = gst_gpuseg_allocator_free;
}

static void
gst_gpuseg_allocator_init (GstGpusegAllocator *self)
{
  GstAllocator *allocator = GST_ALLOCATOR (self);

  allocator->mem_type = "GpusegMemory";
  allocator->mem_map_full = memory_map;
  allocator->mem_unmap_full = memory_unmap;
  allocator->mem_share = memory_share;
  allocator->mem_copy = memory_copy;
}

GstAllocator *
gst_gpuseg_allocator_new (
    GstGpusegContext *context, GstGpusegTransfers *transfers, GstGpusegAlarm *alarm)
{
  GstGpusegAllocator *self = g_object_new (gst_gpuseg_allocator_get_type (), NULL);

  self->context = gst_object_ref (context);
  self->transfers = transfers ? g_atomic_rc_box_acquire (transfers) : NULL;
  self->alarm = alarm ? gst_gpuseg_alarm_ref (alarm) : NULL;
  return gst_object_ref_sink (GST_ALLOCATOR (self));
}

GstGpusegContext *
gst_gpuseg_memory_get_context (GstMemory *memory)
{
  g_return_val_if_fail (memory != NULL, NULL);
  return GST_IS_GPUSEG_ALLOCATOR (memory->allocator)
      ? GST_GPUSEG_ALLOCATOR (memory->allocator)->context
      : NULL;
}

GstGpusegBlock *
gst_gpuseg_memory_peek_block (GstMemory *memory)
{
  return ((Memory *) memory)->block;
}

GstGpusegBlock *
gst_gpuseg_buffer_peek_block (GstBuffer *buffer, GstGpusegContext *context)
{
  GstMemory *memory = gst_buffer_n_memory (buffer) == 1 ? gst_buffer_peek_memory (buffer, 0) : NULL;

  if (!memory || gst_gpuseg_memory_get_context (memory) != context)
    return NULL;
  return ((Memory *) memory)->block;
}

GType
gst_gpuseg_device_marker_get_type (void)
{
  static const char *no_tags[] = { NULL };
  static GType type;

  if (g_once_init_enter (&type))
    g_once_init_leave (&type, gst_meta_api_type_register ("GstGpusegDeviceMarkerAPI", no_tags));
  return type;
}
