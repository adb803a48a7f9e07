/* A model of the order that queues and events guarantee, for the driver shims. PoCL, and a GPU on a
 * good day, run work in a kinder order than they promise. This judges by the promise alone, so a
 * missing wait fails every time.
 *
 * A command is pending until the host has seen an event that comes after it. Two pending commands
 * that touch the same bytes, one of them writing, must be ordered by their queue or by events.
 *
 * Not thread-safe: each shim holds its own lock. */
#pragma once

#include <glib.h>

/* Reports a breach of a driver's rules, and aborts. */
G_NORETURN void gs_order_breach (const char *format, ...) G_GNUC_PRINTF (1, 2);

typedef struct GsOrderQueue GsOrderQueue;

GsOrderQueue *gs_order_queue_new (void);
void gs_order_queue_unref (GsOrderQueue *queue);

typedef struct {
  gconstpointer object; /* a buffer's handle, or NULL where @start is an address */
  guintptr start;
  gsize size;
  gboolean write;
} GsOrderAccess;

/* @finish, if given, is called once the host has seen the command end, in an order that the device
 * could have taken. @what must be static or interned. */
void gs_order_enqueue (GsOrderQueue *queue, const char *what, const GsOrderAccess *accesses,
    guint n_accesses, GDestroyNotify finish, gpointer data);

/* Checks that no pending command touches the bytes of @access, before the host frees them. */
void gs_order_check_unused (const char *what, GsOrderAccess access);

/* An event: all that a queue holds or waits for at one moment. */
typedef struct GsOrderMark GsOrderMark;

GsOrderMark *gs_order_mark (GsOrderQueue *queue);
void gs_order_mark_free (GsOrderMark *mark);

/* Puts @queue's later commands after @mark. */
void gs_order_wait (GsOrderQueue *queue, const GsOrderMark *mark);

/* Whether any command before @mark is pending. */
gboolean gs_order_is_pending (const GsOrderMark *mark);

/* The host has seen @mark complete. */
void gs_order_see (const GsOrderMark *mark);

/* The host has seen all of @queue end. */
void gs_order_drain (GsOrderQueue *queue);

/* The same for every queue. */
void gs_order_drain_all (void);
