/* What the benchmarks that feed an element through a GstHarness share. A failure ends the program.
 */
#pragma once

#include <gst/check/gstharness.h>

/* Maps and unmaps. Writing makes @buffer a new frame to upload, and reading waits for it. */
void gs_feed_touch (GstBuffer *buffer, GstMapFlags flags);

/* The pool that the element offers, active. The harness itself never asks for one. */
GstBufferPool *gs_feed_take_pool (GstHarness *harness, GstCaps *caps);

/* A counter of the element's `stats`. */
guint64 gs_feed_stat (GstHarness *harness, const char *field);
