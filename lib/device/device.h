/* One interface to CUDA, OpenCL and the CPU: queues, buffers, copies, programs, launches, events.
 *
 * Lifetime. Only the device is shared and refcounted; whoever keeps an object made from it keeps a
 * reference to the device too. Free a buffer or kernel only after the work that uses it has ended.
 *
 * Threads. A device, its buffers and events may be used from any threads at once. A queue, kernel
 * or sequence belongs to one thread at a time.
 *
 * The frame path. The gs_queue_ functions that enqueue neither block nor allocate device memory.
 * Every _new and _free may wait for the whole device: keep them at negotiation.
 *
 * The CPU back end has no kernels. Its buffers are host memory (GsBuffer.data), and its queue runs
 * everything at once in the calling thread, so its events are always complete. */
#pragma once

#include "base/error.h"
#include "base/shared.h"
#include "base/workers.h"

typedef enum { GS_BACKEND_AUTO, GS_BACKEND_CUDA, GS_BACKEND_OPENCL, GS_BACKEND_CPU } GsBackend;

/* "auto", "cuda", "opencl", "cpu". */
const char *gs_backend_name (GsBackend backend);
gboolean gs_backend_parse (const char *name, GsBackend *backend, GError **error);

/* Replaces GS_BACKEND_AUTO with $GPUSEG_BACKEND, if that is set. */
gboolean gs_backend_apply_environment (GsBackend *backend, GError **error);

/* ---- Devices ---- */

typedef struct GsDevice GsDevice;

typedef struct {
  GsBackend backend;
  int id; /* among the back end's devices; OpenCL lists GPUs first */
  char name[256];
  char driver[256];
  gboolean is_gpu;
  gboolean integrated;     /* shares its memory with the host */
  guint ptx_arch;          /* compute capability, as 87 or 90, where kernels may hold inline PTX
                            * (CUDA, and NVIDIA's OpenCL); else 0. Kernels see it as GS_PTX_ARCH. For an
                            * open device it is what the compiler targets, which may be older. */
  guint compute_units;     /* multiprocessors, or cores */
  guint clock_mhz;         /* 0 if unknown */
  guint max_group_size;    /* work-items */
  gsize local_memory;      /* bytes of LOCAL_ARRAY that one group may declare */
  gsize most_local_memory; /* bytes, with gs_kernel_add_local_memory() */
  gboolean warpgroups;     /* the open device's compiler knows Hopper's wgmma */
  guint64 memory;          /* bytes */
  guint64 max_buffer_size;
} GsDeviceInfo;

/* Returns an array of GsDeviceInfo, or NULL with the reason why @backend has no device. */
GArray *gs_backend_list_devices (GsBackend backend, GError **error);

/* Opens device @id (-1: the first). GS_BACKEND_AUTO takes the first that works of CUDA, an OpenCL
 * GPU and the CPU, which takes a working compiler too; a named back end never falls back. */
GsDevice *gs_device_open (GsBackend backend, int id, GError **error);
GsDevice *gs_device_ref (GsDevice *device);
void gs_device_unref (GsDevice *device);

const GsDeviceInfo *gs_device_get_info (const GsDevice *device);

/* Why GS_BACKEND_AUTO passed over the back ends before this one, or NULL if it did not. */
const char *gs_device_get_fallback_reason (const GsDevice *device);

GsWorkers *gs_device_get_workers (GsDevice *device);

/* For read-only data that all of the device's users share, such as packed weights. A value is
 * destroyed with its last release, and must not hold a reference to the device. */
GsSharedTable *gs_device_get_shared (GsDevice *device);

/* Whether frames are best kept in unified buffers: on an integrated GPU, or as $GPUSEG_UNIFIED (0
 * or 1) says. Never on the CPU back end. */
gboolean gs_device_is_unified (const GsDevice *device);

/* Whether a wait has timed out: see gs_event_wait(). */
gboolean gs_device_is_abandoned (const GsDevice *device);

static inline gboolean
gs_device_is_cpu (const GsDevice *device)
{
  return gs_device_get_info (device)->backend == GS_BACKEND_CPU;
}

/* Process-wide tallies, for proving that nothing leaks and that steady frames allocate nothing. */
typedef struct {
  guint live_objects; /* devices, queues, buffers, events, programs, kernels and sequences */
  guint allocations;  /* buffers ever made, pinned ones included */
  guint builds;       /* programs ever compiled or loaded from disk */
  guint compilations; /* the builds that the disk cache could not serve */
} GsDeviceCounters;

GsDeviceCounters gs_device_counters (void);

/* ---- Memory ---- */

#define GS_BUFFER_ALIGNMENT 128

/* Read-only outside device/. Contents start undefined. */
typedef struct {
  GsDevice *device; /* NULL for gs_buffer_wrap() */
  gsize size;
  guint8 *data; /* the host address of a CPU, pinned or unified buffer; else NULL */
  gpointer handle;
  gboolean pinned, unified;
} GsBuffer;

GsBuffer *gs_buffer_new (GsDevice *device, gsize size, GError **error);

/* Page-locked host memory, which copies to and from the device at full speed without blocking. Use
 * only its data; it is no kernel argument. */
GsBuffer *gs_buffer_new_pinned (GsDevice *device, gsize size, GError **error);

/* Host memory that kernels use in place. Each side sees the other's writes only after an upload or
 * download between the buffer and its own data, which copies nothing on an integrated GPU. */
GsBuffer *gs_buffer_new_unified (GsDevice *device, gsize size, GError **error);

void gs_buffer_free (GsBuffer *buffer);

/* Presents the caller's memory, at any alignment, as a CPU buffer. There is nothing to free. */
static inline GsBuffer
gs_buffer_wrap (gpointer data, gsize size)
{
  return (GsBuffer){ .size = size, .data = data };
}

/* ---- Events ---- */

/* A point in a queue. It may outlive the queue. */
typedef struct GsEvent GsEvent;

#define GS_EVENT_TIMEOUT_SECONDS 60

GsEvent *gs_event_ref (GsEvent *event);
void gs_event_unref (GsEvent *event);

/* Whether the work before @event has ended, well or badly. Never blocks. */
gboolean gs_event_is_done (GsEvent *event);

/* For an event that is done: the monotonic times when it was last seen unfinished (0 if it never
 * was), and first seen done. */
void gs_event_get_end (const GsEvent *event, gint64 *after, gint64 *by);

/* Sleeps until the work before @event has ended. Fails if that work failed, or after
 * GS_EVENT_TIMEOUT_SECONDS, and then fails at once on every later call. A timeout gives up the
 * whole device: it refuses new work, no other wait sleeps, and its objects can be freed at once. */
gboolean gs_event_wait (GsEvent *event, GError **error);

/* The same, but gives up with GS_ERROR_CANCELLED once another thread atomically sets *@cancelled.
 */
gboolean gs_event_wait_unless (GsEvent *event, const int *cancelled, GError **error);

/* ---- Programs and kernels (not on the CPU back end) ---- */

typedef struct GsProgram GsProgram;
typedef struct GsKernel GsKernel;

/* Compiles @source (see source.h) behind the back end's prelude, or takes the result from the
 * device's other users or the disk cache. @name is for messages. */
GsProgram *gs_program_acquire (
    GsDevice *device, const char *name, const char *source, GError **error);
void gs_program_release (GsProgram *program);

typedef gboolean (*GsBuildFunc) (guint index, gpointer data, GError **error);

/* Calls @build for each index, side by side where the device's compiler gains from that. A failure
 * spares the later ones, and the error is the lowest index's. @build may call this too. */
gboolean gs_device_build_all (
    GsDevice *device, guint count, GsBuildFunc build, gpointer data, GError **error);

/* Acquires a program for each of @sources in that way. @programs start as NULL; after a failure,
 * release those that are not. */
gboolean gs_programs_acquire (GsDevice *device, const char *name, guint count,
    const char *const *sources, GsProgram **programs, GError **error);

/* Whether @device can build programs at all. It compiles one, unless it has already. */
gboolean gs_device_check_compiler (GsDevice *device, GError **error);

/* The kernel declared as `KERNEL (group_x, group_y) name (...)`. Free it before releasing @program.
 * The group must be within the device's max_group_size. */
GsKernel *gs_kernel_new (
    GsProgram *program, const char *name, guint group_x, guint group_y, GError **error);
void gs_kernel_free (GsKernel *kernel);

/* Whether the group is also within the kernel's own limit, which a driver may lower for one with
 * many registers. If not, build it again for a smaller group, or leave the verdict to its launch:
 * Mesa 22 tells 32 for every kernel, and runs larger groups. */
gboolean gs_kernel_fits (const GsKernel *kernel);

/* On CUDA alone: gives every launch @bytes, perhaps none, for the kernel's array of no size, and
 * has it run where as much of the cache as possible has become local memory. Its local memory in
 * all must be within the device's most_local_memory. */
gboolean gs_kernel_add_local_memory (GsKernel *kernel, gsize bytes, GError **error);

/* A buffer, which the kernel takes as a GLOBAL pointer to its start, or a scalar or struct passed
 * by value. Offsets into a buffer are separate arguments, since OpenCL has no device pointers. */
typedef struct {
  const GsBuffer *buffer;
  gconstpointer value;
  gsize size;
} GsArg;

#define GS_ARG_BUFFER(b) ((GsArg){ .buffer = (b) })
#define GS_ARG_VALUE(lvalue) ((GsArg){ .value = &(lvalue), .size = sizeof (lvalue) })
#define GS_MAX_ARGS 24

/* The number of work-groups on each axis; y and z are at most 65535. */
typedef struct {
  guint x, y, z;
} GsGrid;

/* ---- Queues ---- */

/* Runs its work in order, and alongside other queues. Never a default stream. */
typedef struct GsQueue GsQueue;

GsQueue *gs_queue_new (GsDevice *device, GError **error);

/* Waits for the queue's work first. */
void gs_queue_free (GsQueue *queue);

GsDevice *gs_queue_get_device (const GsQueue *queue);

/* Names the queue's row in $GPUSEG_TRACE. */
void gs_queue_set_name (GsQueue *queue, const char *name);

/* On the CPU back end, what the caller does between these shows in the trace as a kernel. */
void gs_queue_begin_host_work (GsQueue *queue, const char *name);
void gs_queue_end_host_work (GsQueue *queue);

/* The host memory must stay valid, and for an upload unchanged, until the copy has ended. Memory
 * that is not pinned works too, but may block. */
gboolean gs_queue_upload (GsQueue *queue, const GsBuffer *to, gsize offset, gconstpointer from,
    gsize size, GError **error);
gboolean gs_queue_download (
    GsQueue *queue, gpointer to, const GsBuffer *from, gsize offset, gsize size, GError **error);
gboolean gs_queue_copy (GsQueue *queue, const GsBuffer *to, gsize to_offset, const GsBuffer *from,
    gsize from_offset, gsize size, GError **error);
gboolean gs_queue_zero (
    GsQueue *queue, const GsBuffer *buffer, gsize offset, gsize size, GError **error);

/* Downloads the few words of @from into the pinned @to. The trace tells it from a frame's download.
 */
gboolean gs_queue_download_flags (
    GsQueue *queue, const GsBuffer *to, const GsBuffer *from, GError **error);

/* Values are copied before this returns. */
gboolean gs_queue_launch (
    GsQueue *queue, GsKernel *kernel, GsGrid grid, const GsArg *args, guint n_args, GError **error);

/* Submits all that is queued, and returns an event that completes after it. If that fails, it
 * sleeps until the work has ended, so that nothing needs an event to guard it. */
GsEvent *gs_queue_signal (GsQueue *queue, GError **error);

/* Makes later work wait on the device for @event, which is of the same device. */
gboolean gs_queue_wait (GsQueue *queue, GsEvent *event, GError **error);

/* Sleeps until all that is queued has ended. */
gboolean gs_queue_finish (GsQueue *queue, GError **error);

/* ---- Sequences (not on the CPU back end) ---- */

/* Launches with fixed arguments that run in order, as one CUDA graph launch or as an OpenCL replay.
 * Its kernels and buffers must outlive it. */
typedef struct GsSequence GsSequence;

GsSequence *gs_sequence_new (GsDevice *device);
void gs_sequence_add (
    GsSequence *sequence, GsKernel *kernel, GsGrid grid, const GsArg *args, guint n_args);

/* Lets the launch just added start before the one ahead of it has ended, where the device can. Its
 * kernel must call AWAIT_EARLIER_KERNELS() (nn/base.cl) before it touches anything that changes. */
void gs_sequence_overlap_last (GsSequence *sequence);

/* Call once, after the last add. */
gboolean gs_sequence_seal (GsSequence *sequence, GError **error);
void gs_sequence_free (GsSequence *sequence);

gboolean gs_queue_run (GsQueue *queue, GsSequence *sequence, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsDevice, gs_device_unref)
G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsBuffer, gs_buffer_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsEvent, gs_event_unref)
G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsProgram, gs_program_release)
G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsKernel, gs_kernel_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsQueue, gs_queue_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsSequence, gs_sequence_free)
