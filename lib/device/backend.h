/* What a back end implements. The wrappers in device/ validate arguments and own the structs; a
 * back end fills in each one's handle. Its release functions are called only after success. */
#pragma once

#include "device/exit.h"
#include "device/native.h"

#include <stdatomic.h>

typedef struct GsBackendOps GsBackendOps;

typedef struct GsTimeline GsTimeline;
typedef struct GsTrack GsTrack;

/* The back end's events that time one command for the trace. Either may be NULL. */
typedef struct {
  gpointer before, after;
} GsSpan;

typedef enum { GS_SPAN_PENDING, GS_SPAN_TIMED, GS_SPAN_LOST } GsSpanState;

struct GsEvent {
  gatomicrefcount refs;
  GsDevice *device;
  gpointer handle;
  /* Only to compare with. If the address has been reused, the work has ended: see gs_queue_free().
   * NULL for an adopted queue, of which that is not true. */
  const GsQueue *queue;
  atomic_bool succeeded;
  _Atomic gint64 ended_after, ended_by; /* see gs_event_get_end() */
  GError *failure;                      /* set once, atomically */
};

struct GsQueue {
  GsDevice *device;
  gpointer handle;
  gpointer native; /* given to GsBackendOps.queue_open if @adopted, and else set by it */
  gboolean adopted;
  GsTrack *track; /* only when tracing */
  GsSpan *span;   /* only while a traced command is being enqueued */
  GList link;     /* these two are for the exit handler */
  GsEvent last;
};

struct GsProgram {
  GsDevice *device;
  gpointer handle;
  char *name;
};

struct GsKernel {
  GsProgram *program;
  gpointer handle;
  char *name;
  guint group_x, group_y;
  guint max_group_size; /* the device's, which GsBackendOps.kernel_open may lower */
  guint local_bytes;    /* see gs_kernel_add_local_memory() */
};

typedef struct {
  GsKernel *kernel;
  GsGrid grid;
  const GsArg *args;
  guint n_args;
  gboolean overlaps; /* see gs_sequence_overlap_last() */
} GsLaunch;

struct GsSequence {
  GsDevice *device;
  gpointer handle;
  GArray *launches;   /* GsLaunch */
  GPtrArray *storage; /* the launches' arguments and values */
  GPtrArray *kernels; /* where it is replayed: a copy for each launch */
  gboolean sealed;
};

struct GsBackendOps {
  /* Appends at least one GsDeviceInfo, or says why there is none. */
  gboolean (*list) (GArray *infos, GError **error);
  /* Describes the device of somebody else's context. Absent on the CPU. */
  gboolean (*identify) (const GsNativeDevice *native, GsDeviceInfo *info, GError **error);
  gboolean (*open) (GsDevice *device, GError **error);
  void (*close) (GsDevice *device);

  gboolean (*buffer_alloc) (GsBuffer *buffer, GError **error);
  void (*buffer_release) (GsBuffer *buffer);

  gboolean (*queue_open) (GsQueue *queue, GError **error);
  void (*queue_release) (GsQueue *queue);
  /* The driver's own wait, for when no event can be had. Absent on the CPU. */
  void (*queue_drain) (GsQueue *queue);
  gboolean (*upload) (GsQueue *queue, const GsBuffer *to, gsize offset, gconstpointer from,
      gsize size, GError **error);
  gboolean (*download) (
      GsQueue *queue, gpointer to, const GsBuffer *from, gsize offset, gsize size, GError **error);
  gboolean (*copy) (GsQueue *queue, const GsBuffer *to, gsize to_offset, const GsBuffer *from,
      gsize from_offset, gsize size, GError **error);
  gboolean (*zero) (
      GsQueue *queue, const GsBuffer *buffer, gsize offset, gsize size, GError **error);

  gboolean (*signal) (GsQueue *queue, GsEvent *event, GError **error);
  gboolean (*wait) (GsQueue *queue, GsEvent *event, GError **error);
  /* Returns whether the work has ended, and sets @error too if it ended badly. */
  gboolean (*event_poll) (GsEvent *event, GError **error);
  void (*event_release) (GsEvent *event);

  /* The rest is absent on the CPU. */
  const char *prelude;
  /* Makes @program ready, and gives a binary for program_load() if it can. On a compiler error,
   * the error has the code GS_ERROR_BUILD and the compiler's whole log as its message. */
  gboolean (*program_compile) (
      GsProgram *program, const char *source, GBytes **binary, GError **error);
  gboolean (*program_load) (GsProgram *program, GBytes *binary, GError **error);
  void (*program_release) (GsProgram *program);
  gboolean (*kernel_open) (GsKernel *kernel, GError **error);
  gboolean (*kernel_grow) (GsKernel *kernel, GError **error); /* to its local_bytes; optional */
  void (*kernel_release) (GsKernel *kernel);                  /* optional */
  gboolean (*launch) (GsQueue *queue, const GsLaunch *launch, GError **error);

  /* Optional: without these, a sequence is replayed launch by launch. A kernel must then keep the
   * arguments of its last launch, for a launch that gives none. */
  gboolean (*sequence_seal) (GsSequence *sequence, GError **error);
  gboolean (*sequence_run) (GsQueue *queue, GsSequence *sequence, GError **error);
  void (*sequence_release) (GsSequence *sequence);

  /* For the trace; without these, commands get the host's times. A back end either has span_stamp,
   * which marks this point of the queue, or fills in GsQueue.span as it enqueues. span_read gives
   * times on the device's own clock, and one device's calls to it never overlap. */
  gpointer (*span_stamp) (GsQueue *queue);
  GsSpanState (*span_read) (GsQueue *queue, GsSpan *span, gint64 *start_ns, gint64 *end_ns);
  void (*span_release) (GsQueue *queue, GsSpan *span);
};

struct GsDevice {
  gatomicrefcount refs;
  const GsBackendOps *_Atomic ops;
  gpointer handle;
  GsNativeDevice native; /* given to GsBackendOps.open if @adopted, and else set by it */
  gboolean adopted;
  GDestroyNotify notify;
  gpointer notify_data;
  gboolean unified; /* see gs_device_is_unified() */
  /* PoCL compiles one program at a time in any case, and Oclgrind crashes if given two. */
  gboolean builds_in_parallel;
  GsDeviceInfo info;
  char *compiler; /* identifies the compiler and its options, for the disk cache */
  char *fallback_reason;
  GsWorkers *workers;
  GsSharedTable *programs;
  GsSharedTable *shared;
  GsTimeline *timeline; /* only when tracing; set before GsBackendOps.open */
  guint timeout_seconds;
  atomic_bool has_compiled;
  atomic_bool abandoned;
};

/* These surround each call into a back end. The first fails once the device has been given up or
 * the process is ending, after which nothing starts and nothing is released. The second returns
 * @result. */
gboolean gs_device_enter (const GsDevice *device, GError **error);
gboolean gs_device_leave (const GsDevice *device, gboolean result);

/* Calls one of GsBackendOps that can fail, whose last argument is @error. */
#define GS_DEVICE_CALL(device, error, op, ...) \
  (gs_device_enter (device, error) && \
      gs_device_leave (device, (device)->ops->op (__VA_ARGS__, error)))

/* Calls one that returns nothing, if the back end has it. */
#define GS_DEVICE_DO(device, op, ...) \
  G_STMT_START \
  { \
    if ((device)->ops->op && gs_device_enter (device, NULL)) { \
      (device)->ops->op (__VA_ARGS__); \
      gs_device_leave (device, TRUE); \
    } \
  } \
  G_STMT_END

/* The exit handler waits for the work of the queues that it has been given. */
void gs_exit_add_queue (GsQueue *queue);
void gs_exit_remove_queue (GsQueue *queue);

/* Whether it has seen all of that work end well. */
gboolean gs_exit_has_drained (void);

extern const GsBackendOps gs_cpu_ops;
extern const GsBackendOps gs_cuda_ops;
extern const GsBackendOps gs_opencl_ops;

typedef enum {
  GS_COUNTER_LIVE_OBJECTS,
  GS_COUNTER_ALLOCATIONS,
  GS_COUNTER_BUILDS,
  GS_COUNTER_COMPILATIONS,
  GS_N_COUNTERS,
} GsCounter;

void gs_counter_add (GsCounter counter, int amount);

/* Allocates and frees a struct that GsDeviceCounters.live_objects counts. */
gpointer gs_object_new (gsize size);
void gs_object_free (gpointer object);
