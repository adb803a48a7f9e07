/* Shows GLib's synchronisation to ThreadSanitizer. GLib's locks use futexes and its reference
 * counts plain atomics, in a library that is not instrumented, so every access that they order
 * would otherwise be reported. These replace the functions for the whole process, GStreamer
 * included. */
#include <dlfcn.h>
#include <gst/gst.h>
#include <sanitizer/tsan_interface.h>

#define EXPORT __attribute__ ((visibility ("default")))

static gpointer
next_symbol (gpointer *cache, const char *name)
{
  gpointer symbol = __atomic_load_n (cache, __ATOMIC_RELAXED);

  if (!symbol)
    __atomic_store_n (cache, symbol = dlsym (RTLD_NEXT, name), __ATOMIC_RELAXED);
  return symbol;
}

#define REAL(name) \
  __extension__({ \
    static gpointer cache; \
    (__typeof__ (&(name))) next_symbol (&cache, #name); \
  })

EXPORT void
g_mutex_lock (GMutex *mutex)
{
  REAL (g_mutex_lock) (mutex);
  __tsan_acquire (mutex);
}

EXPORT void
g_mutex_unlock (GMutex *mutex)
{
  __tsan_release (mutex);
  REAL (g_mutex_unlock) (mutex);
}

EXPORT void
g_cond_wait (GCond *cond, GMutex *mutex)
{
  __tsan_release (mutex);
  REAL (g_cond_wait) (cond, mutex);
  __tsan_acquire (mutex);
}

EXPORT gboolean
g_cond_wait_until (GCond *cond, GMutex *mutex, gint64 end)
{
  __tsan_release (mutex);
  const gboolean signalled = REAL (g_cond_wait_until) (cond, mutex, end);
  __tsan_acquire (mutex);
  return signalled;
}

EXPORT void
g_async_queue_push (GAsyncQueue *queue, gpointer item)
{
  __tsan_release (item);
  REAL (g_async_queue_push) (queue, item);
}

static gpointer
popped (gpointer item)
{
  if (item)
    __tsan_acquire (item);
  return item;
}

EXPORT gpointer
g_async_queue_pop (GAsyncQueue *queue)
{
  return popped (REAL (g_async_queue_pop) (queue));
}

EXPORT gpointer
g_async_queue_try_pop (GAsyncQueue *queue)
{
  return popped (REAL (g_async_queue_try_pop) (queue));
}

EXPORT void (g_once_init_leave) (volatile void *location, gsize result)
{
  __tsan_release ((void *) location);
  REAL (g_once_init_leave) (location, result);
}

EXPORT gboolean
g_atomic_ref_count_dec (gatomicrefcount *count)
{
  return __atomic_sub_fetch (count, 1, __ATOMIC_ACQ_REL) == 0;
}

static _Thread_local GDestroyNotify box_clear;

static void
acquire_and_clear (gpointer box)
{
  __tsan_acquire (box);
  if (box_clear)
    box_clear (box);
}

EXPORT void
g_atomic_rc_box_release_full (gpointer box, GDestroyNotify clear)
{
  box_clear = clear;
  __tsan_release (box);
  REAL (g_atomic_rc_box_release_full) (box, acquire_and_clear);
}

/* Drops any reference but the last, with atomics that the sanitizer sees. */
static gboolean
drop_shared (int *count)
{
  int seen = __atomic_load_n (count, __ATOMIC_ACQUIRE);

  while (seen > 1) {
    if (__atomic_compare_exchange_n (
            count, &seen, seen - 1, FALSE, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
      return TRUE;
  }
  return FALSE;
}

EXPORT void
g_object_unref (gpointer object)
{
  if (!drop_shared ((int *) &((GObject *) object)->ref_count))
    REAL (g_object_unref) (object);
}

EXPORT void
gst_mini_object_unref (GstMiniObject *object)
{
  if (!drop_shared (&object->refcount))
    REAL (gst_mini_object_unref) (object);
}
