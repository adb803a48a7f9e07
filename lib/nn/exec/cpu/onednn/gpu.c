#include "nn/exec/cpu/onednn/gpu.h"

#include "device/native.h"
#include "nn/exec/cpu/onednn/describe.h"
#include "nn/exec/cpu/schedule.h"

#include <dlfcn.h>

enum { SCRATCHPAD, SOURCE, TARGET, SECOND, BIAS };

struct GsDnnlGpu {
  /* Found at run time, since some builds of oneDNN have no OpenCL. */
  dnnl_status_t (*create_runtime) (dnnl_engine_t *runtime, gpointer device, gpointer context);
  dnnl_status_t (*create_stream) (dnnl_stream_t *stream, dnnl_engine_t runtime, gpointer queue);
  dnnl_status_t (*set_buffer) (dnnl_memory_t memory, gpointer buffer);

  GsDevice *device;
  GsQueue *set_up;
  GHashTable *streams; /* by their cl_command_queue, which each retains */
  GsBuffer *scratchpad;
};

typedef struct {
  GsCpuLayer layer;
  GsCpuDnnl *dnnl;
  GsDnnlPrimitive *primitive;
  /* By argument. It is a tensor that changes, or a constant. */
  const GsCpuValue *values[GS_DNNL_MAX_ARGUMENTS];
  const GsBuffer *constants[GS_DNNL_MAX_ARGUMENTS];
} Layer;

/* ---- The runtime ---- */

static gboolean
open_runtime (GsDnnlGpu *self, dnnl_engine_t *runtime, GError **error)
{
  const GsNativeDevice *native = gs_device_get_native (self->device);
  const GsDeviceInfo *info = gs_device_get_info (self->device);

  if (info->backend != GS_BACKEND_OPENCL)
    return gs_fail (error, GS_ERROR_UNSUPPORTED,
        "oneDNN runs on the CPU and on Intel GPUs through OpenCL, not on %s; use engine=native",
        info->name);
  self->create_runtime = dlsym (RTLD_DEFAULT, "dnnl_ocl_interop_engine_create");
  self->create_stream = dlsym (RTLD_DEFAULT, "dnnl_ocl_interop_stream_create");
  self->set_buffer = dlsym (RTLD_DEFAULT, "dnnl_ocl_interop_memory_set_mem_object");
  if (!self->create_runtime || !self->create_stream || !self->set_buffer)
    return gs_fail (error, GS_ERROR_UNSUPPORTED,
        "this oneDNN was built without its runtime for Intel GPUs; use engine=native");
  return self->create_runtime (runtime, native->device, native->context) == dnnl_success ||
      gs_fail (error, GS_ERROR_UNSUPPORTED,
          "oneDNN's OpenCL runtime takes only Intel GPUs, and refuses %s; use engine=native",
          info->name);
}

static void
destroy_stream (gpointer stream)
{
  dnnl_stream_destroy (stream);
}

GsDnnlGpu *
gs_dnnl_gpu_new (GsDevice *device, dnnl_engine_t *runtime, GError **error)
{
  GsDnnlGpu *self = g_new0 (GsDnnlGpu, 1);

  self->device = device;
  self->streams = g_hash_table_new_full (NULL, NULL, NULL, destroy_stream);
  if (!(self->set_up = gs_queue_new (device, error)) || !open_runtime (self, runtime, error))
    g_clear_pointer (&self, gs_dnnl_gpu_free);
  return self;
}

void
gs_dnnl_gpu_free (GsDnnlGpu *self)
{
  g_hash_table_unref (self->streams);
  gs_queue_free (self->set_up);
  gs_buffer_free (self->scratchpad);
  g_free (self);
}

static gboolean
enqueue (GsCpuDnnl *dnnl, const GsDnnlPrimitive *primitive, GsQueue *queue, GError **error)
{
  gpointer native = gs_queue_get_native (queue);
  dnnl_stream_t stream = g_hash_table_lookup (dnnl->gpu->streams, native);

  if (!stream) {
    if (!gs_dnnl_check (dnnl->gpu->create_stream (&stream, dnnl->runtime, native), error))
      return FALSE;
    g_hash_table_insert (dnnl->gpu->streams, native, stream);
  }
  return gs_dnnl_check (dnnl_primitive_execute (primitive->primitive, stream,
                            primitive->n_arguments, primitive->arguments),
      error);
}

static gboolean
bind_argument (const GsDnnlGpu *gpu, const GsDnnlPrimitive *primitive, int argument,
    const GsBuffer *buffer, GError **error)
{
  return (argument == SCRATCHPAD && primitive->scratch == 0) ||
      gs_dnnl_check (
          gpu->set_buffer (primitive->arguments[argument].memory, buffer->handle), error);
}

/* ---- Constants ---- */

typedef struct {
  GsCpuDnnl *dnnl;
  const float *floats;
  gsize count;
  /* For weights: how they lie, and how they are to. */
  const GsDnnlTensor *plain;
  GsDnnlLayout packed;
} Constant;

static GsBuffer *
pack (const Constant *constant, const GsBuffer *plain, GError **error)
{
  const GsDnnlGpu *gpu = constant->dnnl->gpu;
  const GsDnnlPrimitive *reorder =
      gs_dnnl_reorder_new (constant->dnnl, constant->plain, constant->packed);
  if (!reorder) {
    g_set_error_literal (
        error, GS_ERROR, GS_ERROR_DEVICE, "oneDNN could not pack a layer's weights");
    return NULL;
  }

  g_autoptr (GsBuffer) scratch =
      gs_buffer_new (gpu->device, reorder->scratch * sizeof (float), error);
  g_autoptr (GsBuffer) packed = scratch
      ? gs_buffer_new (gpu->device, gs_dnnl_count_floats (constant->packed) * sizeof (float), error)
      : NULL;
  gboolean ok = packed && bind_argument (gpu, reorder, SCRATCHPAD, scratch, error) &&
      bind_argument (gpu, reorder, SOURCE, plain, error) &&
      bind_argument (gpu, reorder, TARGET, packed, error) &&
      enqueue (constant->dnnl, reorder, gpu->set_up, error);
  ok = gs_queue_finish (gpu->set_up, ok ? error : NULL) && ok;
  /* It holds on to the buffers that it was given. */
  g_ptr_array_remove_fast (constant->dnnl->primitives, (gpointer) reorder);
  return ok ? g_steal_pointer (&packed) : NULL;
}

static gpointer
make_constant (gpointer data, GError **error)
{
  const Constant *constant = data;
  const GsDnnlGpu *gpu = constant->dnnl->gpu;
  const gsize size = constant->count * sizeof (float);
  g_autoptr (GsBuffer) plain = gs_buffer_new (gpu->device, size, error);

  if (!plain || !gs_queue_upload (gpu->set_up, plain, 0, constant->floats, size, error) ||
      !gs_queue_finish (gpu->set_up, error))
    return NULL;
  return constant->packed ? pack (constant, plain, error) : g_steal_pointer (&plain);
}

/* Equal programs on the device share it. */
static void
add_constant (GsCpuProgram *program, Layer *self, int argument, Constant constant)
{
  g_autofree char *key = g_strdup_printf ("%s/gpu/%s/%u/%u/%d", program->setup.key,
      gs_isa_name (program->tuning.isa), program->tuning.skip, self->layer.index, argument);
  if (program->error)
    return;

  constant.dnnl = program->dnnl;
  GsBuffer *buffer = gs_shared_table_acquire (gs_device_get_shared (program->setup.device), key,
      make_constant, &constant, (GDestroyNotify) gs_buffer_free, &program->error);
  if (buffer) {
    g_ptr_array_add (program->shared, buffer);
    program->weight_bytes += buffer->size;
  }
  self->constants[argument] = buffer;
}

/* ---- Layers ---- */

static gboolean
enqueue_layer (const GsCpuLayer *layer, GsQueue *queue, GError **error)
{
  const Layer *self = (const Layer *) layer;
  return enqueue (self->dnnl, self->primitive, queue, error);
}

static void
add_operand (GsCpuProgram *program, Layer *self, int argument, GsCpuValue *value)
{
  if (value->maker || value->is_port) {
    gs_cpu_layer_read (program, &self->layer, value, GS_CPU_READ_WHOLE, 0);
    self->values[argument] = value;
  } else {
    add_constant (
        program, self, argument, (Constant){ .floats = value->data, .count = value->size });
  }
}

static Constant
constant_of (const GsNode *node)
{
  return (Constant){ .floats = gs_node_floats (node), .count = gs_shape_count (&node->shape) };
}

/* @node says what is done, and @source stands for its first operand. */
static GsCpuValue *
add_layer (GsCpuProgram *program, const GsNode *node, GsCpuValue *source)
{
  static const GsCpuLayerClass klass = {
    .name = "onednn-gpu", .writes_whole = TRUE, .enqueue = enqueue_layer
  };
  const gsize size = gs_shape_count (&node->shape);
  GsDnnlOperation operation;
  GsDnnlPrimitive *primitive = !program->error && gs_dnnl_describe_whole (node, &operation)
      ? gs_dnnl_primitive_new (program->dnnl, operation)
      : NULL;
  if (!primitive)
    return NULL;

  Layer *self = gs_cpu_add_layer (program, Layer, &klass, size, size);
  self->dnnl = program->dnnl;
  self->primitive = primitive;
  self->values[TARGET] = self->layer.output;
  add_operand (program, self, SOURCE, source);
  if (gs_node_is_conv (node)) {
    Constant weights = constant_of (node->inputs[GS_CONV_WEIGHTS]);
    weights.plain = &operation.second;
    weights.packed = gs_dnnl_primitive_layout (primitive, DNNL_ARG_WEIGHTS);
    add_constant (program, self, SECOND, weights);
    add_constant (program, self, BIAS, constant_of (node->inputs[GS_CONV_BIAS]));
  } else if (operation.second.rank) {
    add_operand (program, self, SECOND, gs_cpu_value (program, node->inputs[1]));
  }
  return self->layer.output;
}

GsCpuValue *
gs_dnnl_gpu_lower (GsCpuProgram *program, const GsNode *node)
{
  return add_layer (program, node, gs_cpu_value (program, node->inputs[0]));
}

/* Applies an element-wise operator to @x, which stands for the node being lowered. */
static GsCpuValue *
add_ending (GsCpuProgram *program, GsOp op, GsParams params, GsCpuValue *x, const GsNode *b)
{
  GsNode *operands[] = { (GsNode *) program->node, (GsNode *) b };
  const GsNode node = { .op = op,
    .shape = program->node->shape,
    .params = params,
    .inputs = operands,
    .n_inputs = b ? 2 : 1 };

  if (!x->maker || !x->maker->klass->enqueue || x->size != gs_shape_count (&node.shape) ||
      (b && b->shape.rank != node.shape.rank))
    return NULL;
  return add_layer (program, &node, x);
}

GsCpuValue *
gs_dnnl_gpu_add_activation (GsCpuProgram *program, GsCpuValue *x, GsActivation activation)
{
  return add_ending (program, GS_OP_UNARY, (GsParams){ .activation = activation }, x, NULL);
}

GsCpuValue *
gs_dnnl_gpu_add_binary (GsCpuProgram *program, GsBinary kind, GsCpuValue *x, const GsNode *b)
{
  return add_ending (program, GS_OP_BINARY, (GsParams){ .binary = kind }, x, b);
}

gboolean
gs_dnnl_gpu_bind (GsCpuProgram *program, const GsCpuOffload *offload, GError **error)
{
  GsDnnlGpu *gpu = program->dnnl->gpu;
  gsize floats = 0;

  /* One will do, since the queue runs one primitive at a time. */
  for (guint i = 0; i < program->dnnl->primitives->len; i++)
    floats = MAX (floats, ((const GsDnnlPrimitive *) program->dnnl->primitives->pdata[i])->scratch);
  if (!(gpu->scratchpad = gs_buffer_new (gpu->device, floats * sizeof (float), error)))
    return FALSE;

  for (guint i = 0; i < program->layers->len; i++) {
    const Layer *self = (const Layer *) gs_cpu_layer (program, i);
    for (int a = 0; self->layer.klass->enqueue && a < self->primitive->n_arguments; a++) {
      const GsBuffer *buffer = a == SCRATCHPAD ? gpu->scratchpad
          : self->values[a]                    ? gs_cpu_offload_locate (offload, self->values[a])
                                               : self->constants[a];
      if (!bind_argument (gpu, self->primitive, a, buffer, error))
        return FALSE;
    }
  }
  return TRUE;
}
