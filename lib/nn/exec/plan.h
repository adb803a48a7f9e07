/* A network made ready for one device: build once, run many.
 *
 * A plan owns its activations and shares its weights with equal plans on the device. It belongs to
 * one thread at a time, and its runs go to one queue. Free it only after they have ended. */
#pragma once

#include "device/device.h"
#include "nn/ir/graph.h"
#include "nn/passes/passes.h"

typedef enum { GS_PRECISION_AUTO, GS_PRECISION_FP32, GS_PRECISION_HALF } GsPrecision;

typedef enum {
  GS_ENGINE_AUTO,
  GS_ENGINE_NATIVE,
  GS_ENGINE_ONEDNN,
  GS_ENGINE_REFERENCE, /* slow and plain, on the CPU back end only */
} GsEngine;

/* "auto", "fp32", "half"; and "auto", "native", "onednn", "reference". */
gboolean gs_precision_parse (const char *name, GsPrecision *precision, GError **error);
gboolean gs_engine_parse (const char *name, GsEngine *engine, GError **error);

/* All zeros are the defaults. */
typedef struct {
  GsPrecision precision;
  GsEngine engine;
  guint n_threads;                 /* 0: all of the device's workers */
  GsGraphPasses skip_graph_passes; /* no effect on a graph that is optimised already */
  /* The network is known to bear fp16, so a GPU need not search for the layers that do not. */
  gboolean bears_half;
} GsPlanOptions;

/* Where an input or output lives. Element (i, j, ..) is number i * strides[0] + j * strides[1] + ..
 * from the offset. Gaps between elements start as zeros, and an input's must stay so. Inputs start
 * as zeros and keep their contents from run to run. Outputs last until the next run. */
typedef struct {
  const char *name;
  GsShape shape;
  GsType model_type; /* of dense host tensors */
  const GsBuffer *buffer;
  gsize offset, size; /* bytes, gaps included; the offset is a multiple of 16 */
  GsType type;        /* of the elements: GS_TYPE_F32, or on a GPU perhaps GS_TYPE_F16 */
  gssize strides[GS_MAX_RANK];
} GsBinding;

typedef struct GsPlan GsPlan;

/* Optimises @graph, which is finished, then compiles, packs and allocates. @options may be NULL. */
GsPlan *gs_plan_new (
    GsDevice *device, GsGraph *graph, const GsPlanOptions *options, GError **error);
void gs_plan_free (GsPlan *plan);

/* The optimised graph. Its ports are numbered as the bindings are. */
const GsGraph *gs_plan_get_graph (const GsPlan *plan);
const GsBinding *gs_plan_get_input (const GsPlan *plan, guint index);
const GsBinding *gs_plan_get_output (const GsPlan *plan, guint index);

typedef struct {
  const char *engine;
  GsType compute_type; /* of most activations: F32, F16 or BF16 */
  gsize arena_bytes, weight_bytes;
  guint n_steps;
} GsPlanInfo;

const GsPlanInfo *gs_plan_get_info (const GsPlan *plan);

/* Enqueues one inference. On the CPU back end it has ended when this returns, and
 * GS_ENGINE_ONEDNN on a GPU sleeps before any layer that it runs on the host. */
gboolean gs_plan_run (GsPlan *plan, GsQueue *queue, GError **error);

/* Enqueue the copy of each state's output to its input, which is due after every inference; and the
 * zeroing of those inputs. Both do nothing for a graph without states. */
gboolean gs_plan_carry_states (GsPlan *plan, GsQueue *queue, GError **error);
gboolean gs_plan_reset_states (GsPlan *plan, GsQueue *queue, GError **error);

/* For profiles. A step may be run alone, any number of times, after one whole run. */
const char *gs_plan_get_step_name (const GsPlan *plan, guint step);
gboolean gs_plan_run_step (GsPlan *plan, GsQueue *queue, guint step, GError **error);

/* Copy from and to a dense host tensor of the binding's shape and of @type. Both wait for the
 * queue, so they are not for the frame path. */
gboolean gs_binding_write (
    const GsBinding *binding, GsQueue *queue, GsType type, gconstpointer data, GError **error);
gboolean gs_binding_read (
    const GsBinding *binding, GsQueue *queue, GsType type, gpointer data, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsPlan, gs_plan_free)
