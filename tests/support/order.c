#include "support/order.h"

#include <stdlib.h>

/* Commands are numbered across all queues, so a mark is a vector clock. */
typedef struct {
  GsOrderQueue *queue;
  guint64 number;
} Point;

struct GsOrderMark {
  GArray *points; /* at most one for each queue */
};

typedef struct {
  guint64 number;
  const char *what;
  GDestroyNotify finish;
  gpointer data;
  guint n_accesses;
  GsOrderAccess accesses[];
} Command;

struct GsOrderQueue {
  GQueue pending;
  GsOrderMark *after; /* what the next command follows, on other queues; NULL once unreferenced */
};

static guint64 last_number;
static GList *busy_queues; /* those with pending commands; holds a reference to each */

void
gs_order_breach (const char *format, ...)
{
  va_list arguments;
  va_start (arguments, format);
  g_printerr ("breach of the driver's rules: %s\n", g_strdup_vprintf (format, arguments));
  va_end (arguments);
  abort ();
}

static void
point_clear (gpointer point)
{
  g_rc_box_release (((Point *) point)->queue);
}

static GsOrderMark *
mark_new (void)
{
  GsOrderMark *self = g_new (GsOrderMark, 1);
  self->points = g_array_new (FALSE, FALSE, sizeof (Point));
  g_array_set_clear_func (self->points, point_clear);
  return self;
}

void
gs_order_mark_free (GsOrderMark *self)
{
  g_array_unref (self->points);
  g_free (self);
}

static Point *
find_point (const GsOrderMark *self, const GsOrderQueue *queue)
{
  for (guint i = 0; i < self->points->len; i++) {
    if (g_array_index (self->points, Point, i).queue == queue)
      return &g_array_index (self->points, Point, i);
  }
  return NULL;
}

static gboolean
is_pending (const Point *point)
{
  const Command *oldest = g_queue_peek_head (&point->queue->pending);
  return oldest && oldest->number <= point->number;
}

static void
add_point (GsOrderMark *self, Point point)
{
  Point *own = find_point (self, point.queue);

  if (own) {
    own->number = MAX (own->number, point.number);
  } else if (is_pending (&point)) {
    g_rc_box_acquire (point.queue);
    g_array_append_val (self->points, point);
  }
}

static void
merge (GsOrderMark *self, const GsOrderMark *other)
{
  for (guint i = self->points->len; i-- > 0;) {
    if (!is_pending (&g_array_index (self->points, Point, i)))
      g_array_remove_index_fast (self->points, i);
  }
  for (guint i = 0; i < other->points->len; i++)
    add_point (self, g_array_index (other->points, Point, i));
}

GsOrderQueue *
gs_order_queue_new (void)
{
  GsOrderQueue *self = g_rc_box_new0 (GsOrderQueue);
  self->after = mark_new ();
  return self;
}

void
gs_order_queue_unref (GsOrderQueue *self)
{
  g_clear_pointer (&self->after, gs_order_mark_free);
  g_rc_box_release (self);
}

static gboolean
conflict (const GsOrderAccess *a, const GsOrderAccess *b)
{
  return a->object == b->object && (a->write || b->write) && a->start < b->start + b->size &&
      b->start < a->start + a->size;
}

/* Returns a pending command that conflicts with @access and that @queue, if given, is not after. */
static const Command *
find_rival (const GsOrderQueue *queue, const GsOrderAccess *access)
{
  for (const GList *other = busy_queues; other; other = other->next) {
    const Point *point = queue ? find_point (queue->after, other->data) : NULL;
    const GList *link = other->data == queue ? NULL : ((GsOrderQueue *) other->data)->pending.tail;

    for (; link && (!point || ((Command *) link->data)->number > point->number);
         link = link->prev) {
      const Command *command = link->data;
      for (guint i = 0; i < command->n_accesses; i++) {
        if (conflict (access, &command->accesses[i]))
          return command;
      }
    }
  }
  return NULL;
}

void
gs_order_enqueue (GsOrderQueue *self, const char *what, const GsOrderAccess *accesses,
    guint n_accesses, GDestroyNotify finish, gpointer data)
{
  Command *command = g_malloc (sizeof *command + n_accesses * sizeof *accesses);

  *command = (Command){ ++last_number, what, finish, data, n_accesses };
  for (guint i = 0; i < n_accesses; i++) {
    const Command *rival = find_rival (self, &accesses[i]);
    if (rival)
      gs_order_breach ("%s races with %s on another queue", what, rival->what);
    command->accesses[i] = accesses[i];
  }
  if (!self->pending.length)
    busy_queues = g_list_prepend (busy_queues, g_rc_box_acquire (self));
  g_queue_push_tail (&self->pending, command);
}

void
gs_order_check_unused (const char *what, GsOrderAccess access)
{
  access.write = TRUE;
  const Command *rival = find_rival (NULL, &access);
  if (rival)
    gs_order_breach ("%s while %s may still use the memory", what, rival->what);
}

GsOrderMark *
gs_order_mark (GsOrderQueue *self)
{
  GsOrderMark *mark = mark_new ();
  merge (mark, self->after);
  add_point (mark, (Point){ self, last_number });
  return mark;
}

void
gs_order_wait (GsOrderQueue *self, const GsOrderMark *mark)
{
  merge (self->after, mark);
}

gboolean
gs_order_is_pending (const GsOrderMark *mark)
{
  for (guint i = 0; i < mark->points->len; i++) {
    if (is_pending (&g_array_index (mark->points, Point, i)))
      return TRUE;
  }
  return FALSE;
}

static guint64
oldest_number (const Point *point)
{
  return ((const Command *) g_queue_peek_head (&point->queue->pending))->number;
}

void
gs_order_see (const GsOrderMark *mark)
{
  for (;;) {
    const Point *next = NULL;
    for (guint i = 0; i < mark->points->len; i++) {
      const Point *point = &g_array_index (mark->points, Point, i);
      if (is_pending (point) && (!next || oldest_number (point) < oldest_number (next)))
        next = point;
    }
    if (!next)
      return;

    g_autofree Command *command = g_queue_pop_head (&next->queue->pending);
    if (!next->queue->pending.length) {
      busy_queues = g_list_remove (busy_queues, next->queue);
      g_rc_box_release (next->queue);
    }
    if (command->finish)
      command->finish (command->data);
  }
}

void
gs_order_drain (GsOrderQueue *self)
{
  GsOrderMark *mark = gs_order_mark (self);
  gs_order_see (mark);
  gs_order_mark_free (mark);
}

void
gs_order_drain_all (void)
{
  GsOrderMark *mark = mark_new ();
  for (const GList *queue = busy_queues; queue; queue = queue->next)
    add_point (mark, (Point){ queue->data, last_number });
  gs_order_see (mark);
  gs_order_mark_free (mark);
}
