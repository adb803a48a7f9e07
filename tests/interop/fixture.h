/* What the tests of sharing with other parties have in common. They run on the GPU where there is
 * one, and else on the stand-in, whose copies move real bytes and whose kernels do nothing. */
#pragma once

#include "core/gpuseg.h"
#include "gst/toys.h"
#include "interop/driver/calls.h"

/* gs_rig_init(), and registers "copyframes": an element on our base class that only copies rows, so
 * that its pixels can be judged on the stand-in too. */
void gs_interop_init (int *argc, char ***argv);

/* Adds @path/cuda, or @path/stand-in. It fails if @func leaks a device object. */
void gs_interop_add_on_cuda (const char *path, GsTestDeviceFunc func, gconstpointer data);

/* Adds that, and @path/opencl. */
void gs_interop_add_per_gpu (const char *path, GsTestDeviceFunc func, gconstpointer data);

gboolean gs_interop_kernels_run (const GsDevice *device);

/* A frame of @fields in which every sample depends on its place, and on @number. */
GstSample *gs_interop_frame (const char *fields, int number);

/* Checks that @sample, which it takes, has the samples of that frame. */
void gs_interop_expect_frame (GstSample *sample, const char *fields, int number);

/* Whether the caps on the @pad of @element have @feature. */
gboolean gs_interop_has_feature (
    GsRig *rig, const char *element, const char *pad, const char *feature);

/* Waits until *@flag is set, by another thread if need be. */
void gs_interop_await (const int *flag);

/* A GDestroyNotify that sets such a flag. */
void gs_interop_raise (gpointer flag);
