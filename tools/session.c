#include "session.h"

#include "commands.h"
#include "segment/prepare.h"

#include <errno.h>
#include <glib/gstdio.h>

gboolean
gs_session_parse (GsSession *self, const char *summary, const GOptionEntry *own, int argc,
    char **argv, GError **error)
{
  const GOptionEntry common[] = {
    { "backend", 'b', 0, G_OPTION_ARG_STRING, &self->backend, "auto, cuda, opencl or cpu", "B" },
    { "device-id", 0, 0, G_OPTION_ARG_INT, &self->device_id, "As `gpuseg devices` lists", "N" },
    { "precision", 'p', 0, G_OPTION_ARG_STRING, &self->precision, "auto, fp32 or half", "P" },
    { "engine", 0, 0, G_OPTION_ARG_STRING, &self->engine, "auto, native, onednn or reference",
        "E" },
    { "threads", 't', 0, G_OPTION_ARG_INT, &self->n_threads, "The most CPU threads to use", "N" },
    { "input", 'i', 0, G_OPTION_ARG_FILENAME_ARRAY, &self->input_files,
        "A raw little-endian tensor; repeat for each input, in the model's order", "FILE" },
    { "shape", 0, 0, G_OPTION_ARG_STRING_ARRAY, &self->shapes,
        "An input's shape, where the model leaves it open; repeat likewise", "1x3x480x640" },
  };
  g_autoptr (GArray) entries = g_array_new (TRUE, TRUE, sizeof (GOptionEntry));

  self->device_id = -1;
  g_array_append_vals (entries, common, G_N_ELEMENTS (common));
  for (; own->long_name; own++)
    g_array_append_vals (entries, own, 1);

  GsCmdSyntax syntax = { "MODEL", summary, (GOptionEntry *) entries->data, 1, 1 };
  return gs_cmd_parse (&syntax, &argc, &argv, error) &&
      (self->model = gs_model_open (argv[1], error));
}

static const char *
item (GStrv list, guint index)
{
  return list && index < g_strv_length (list) ? list[index] : NULL;
}

static gboolean
parse_shape (const char *text, const GsShape *declared, GsShape *shape, GError **error)
{
  g_auto (GStrv) sizes = g_strsplit_set (text, "x,", GS_MAX_RANK);

  *shape = (GsShape){ .rank = (int) g_strv_length (sizes) };
  for (int axis = 0; axis < shape->rank; axis++) {
    guint64 size;

    if (!g_ascii_string_to_unsigned (sizes[axis], 10, 0, G_MAXINT, &size, NULL) ||
        (declared->rank >= 0 && declared->dims[axis] >= 0 && declared->dims[axis] != (int) size))
      return gs_fail (
          error, GS_ERROR_INVALID, "--shape does not fit %s", gs_shape_text (declared).text);
    shape->dims[axis] = (int) size;
  }
  return declared->rank < 0 || declared->rank == shape->rank ||
      gs_fail (error, GS_ERROR_INVALID, "--shape must have %d axes", declared->rank);
}

/* An open batch size is 1, and one other open size follows from the file's length. */
static gboolean
complete_shape (const GsTensorInfo *info, const GStatBuf *file, GsShape *shape, GError **error)
{
  int open = -1, n_open = 0;

  *shape = info->shape;
  for (int axis = shape->rank - 1; axis >= 0; axis--) {
    if (shape->dims[axis] < 0 && (axis > 0 || (n_open == 0 && file))) {
      open = axis;
      n_open++;
    }
    shape->dims[axis] = ABS (shape->dims[axis]);
  }
  if (shape->rank < 0 || n_open > (file ? 1 : 0))
    return gs_fail (error, GS_ERROR_INVALID, "its shape, %s, is open; give it with --shape",
        shape->rank < 0 ? "of any rank" : gs_shape_text (&info->shape).text);
  if (file && open >= 0 && gs_shape_is_valid (shape) && gs_shape_count (shape) > 0)
    shape->dims[open] =
        (int) MIN (file->st_size / gs_type_size (info->type) / gs_shape_count (shape), G_MAXINT);
  return TRUE;
}

static GBytes *
invent_data (GsType type, gsize count)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (1);
  gpointer data = g_malloc_n (count, gs_type_size (type));

  for (gsize i = 0; i < count; i++)
    gs_type_store (type, data, i, g_rand_double (random) * (type == GS_TYPE_U8 ? 255 : 1));
  return g_bytes_new_take (data, count * gs_type_size (type));
}

static GBytes *
load_input (const GsSession *self, guint index, GsShape *shape, GError **error)
{
  const GsTensorInfo *info = gs_model_file_input (gs_model_get_file (self->model), index);
  const char *path = item (self->input_files, index), *text = item (self->shapes, index);
  GStatBuf file;

  if (path && g_stat (path, &file) != 0) {
    g_set_error (error, GS_ERROR, GS_ERROR_NOT_FOUND, "%s: %s", path, g_strerror (errno));
    return NULL;
  }
  if (!(text && *text ? parse_shape (text, &info->shape, shape, error)
                      : complete_shape (info, path ? &file : NULL, shape, error)))
    return NULL;
  if (!gs_shape_is_valid (shape)) {
    g_set_error (error, GS_ERROR, GS_ERROR_UNSUPPORTED, "%s is past the limit of %d elements",
        gs_shape_text (shape).text, GS_MAX_ELEMENTS);
    return NULL;
  }

  gsize size = gs_shape_count (shape) * gs_type_size (info->type);
  if (!path)
    return invent_data (info->type, gs_shape_count (shape));

  /* A file of another length is not read, and one that changes meanwhile is not used. */
  gboolean may_fit = !S_ISREG (file.st_mode) || (gsize) file.st_size == size;
  g_autoptr (GBytes) data = may_fit ? gs_read_file (path, GS_MAX_FILE_BYTES, NULL, error) : NULL;
  if (data && g_bytes_get_size (data) == size)
    return g_steal_pointer (&data);
  if (may_fit && !data)
    g_prefix_error (error, "%s: ", path);
  else
    g_set_error (error, GS_ERROR, GS_ERROR_INVALID,
        "%s has %" G_GSIZE_FORMAT " bytes, but %s of %s takes %" G_GSIZE_FORMAT, path,
        data ? g_bytes_get_size (data) : (gsize) file.st_size, gs_shape_text (shape).text,
        gs_type_name (info->type), size);
  return NULL;
}

static gboolean
load_inputs (
    const GsSession *self, gboolean invent, GsRawInput *inputs, GPtrArray *held, GError **error)
{
  const GsModelFile *file = gs_model_get_file (self->model);
  guint n_files = self->input_files ? g_strv_length (self->input_files) : 0;

  if (n_files > file->inputs->len || (!invent && n_files < file->inputs->len))
    return gs_fail (
        error, GS_ERROR_INVALID, "the model takes %u --input, not %u", file->inputs->len, n_files);
  for (guint i = 0; i < file->inputs->len; i++) {
    GBytes *data = load_input (self, i, &inputs[i].shape, error);

    if (!data) {
      g_prefix_error (error, "input '%s': ", gs_model_file_input (file, i)->name);
      return FALSE;
    }
    inputs[i].data = g_bytes_get_size (data) ? g_bytes_get_data (data, NULL) : NULL;
    g_ptr_array_add (held, data);
  }
  return TRUE;
}

static gboolean
open_device (GsSession *self, GsPlanOptions *options, GError **error)
{
  GsBackend backend = GS_BACKEND_AUTO;

  options->n_threads = MAX (self->n_threads, 0);
  if ((self->backend && !gs_backend_parse (self->backend, &backend, error)) ||
      (self->precision && !gs_precision_parse (self->precision, &options->precision, error)) ||
      (self->engine && !gs_engine_parse (self->engine, &options->engine, error)))
    return FALSE;
  if (options->engine == GS_ENGINE_REFERENCE && backend == GS_BACKEND_AUTO)
    backend = GS_BACKEND_CPU;
  return gs_backend_apply_environment (&backend, error) &&
      (self->device = gs_device_open (backend, self->device_id, error)) &&
      (self->queue = gs_queue_new (self->device, error));
}

/* The range of the values lets `auto` find the layers that would overflow fp16. */
static void
set_range (GsPort *port, const GsRawInput *input)
{
  for (gsize i = input->data ? gs_shape_count (&input->shape) : 0; i-- > 0;) {
    float value = (float) gs_type_load (port->type, input->data, i);
    port->low = MIN (port->low, value);
    port->high = MAX (port->high, value);
  }
}

static gboolean
write_items (const GsSession *self, const GsBinding *binding, gconstpointer data, GError **error)
{
  const gsize count = MAX (self->batch, 1);
  const gsize size = gs_shape_count (&binding->shape) / count * gs_type_size (binding->model_type);
  g_autofree guint8 *items = g_try_malloc_n (count, size);

  if (!items)
    return gs_fail (error, GS_ERROR_NO_MEMORY, "no memory for the input '%s'", binding->name);
  for (gsize i = 0; i < count; i++)
    memcpy (items + i * size, data, size);
  return gs_binding_write (binding, self->queue, binding->model_type, items, error);
}

/* One of SAM 2's graphs, whose inputs stay zeros. */
static gboolean
start_part (GsSession *self, GError **error)
{
  static const char *const names[] = { "encoder", "recall", "decode", "refine" };
  g_autoptr (GsNetwork) network = gs_model_prepare (self->model, NULL, 1, 1, error);

  for (guint i = 0; network && network->sam && i < G_N_ELEMENTS (names); i++) {
    GsPlanOptions options = { .bears_half = TRUE };

    if (g_str_equal (self->part, names[i]))
      return open_device (self, &options, error) &&
          (self->plan = gs_plan_new (
               self->device, i ? network->further[i - 1] : network->graph, &options, error));
  }
  return network &&
      gs_fail (error, GS_ERROR_INVALID, "--part is SAM 2's encoder, recall, decode or refine");
}

gboolean
gs_session_start (GsSession *self, gboolean invent, GError **error)
{
  g_autoptr (GPtrArray) held = g_ptr_array_new_with_free_func ((GDestroyNotify) g_bytes_unref);
  GsRawInput inputs[GS_MAX_PORTS] = { 0 };
  GsPlanOptions options = { 0 };

  if (self->part)
    return start_part (self, error);
  if (!load_inputs (self, invent, inputs, held, error))
    return FALSE;

  g_autoptr (GsGraph) graph =
      gs_model_file_build_raw (gs_model_get_file (self->model), inputs, error);
  if (!graph)
    return gs_model_blame (self->model, error) != NULL;
  if (!open_device (self, &options, error))
    return FALSE;
  for (guint i = 0; i < held->len; i++)
    set_range (gs_graph_input (graph, i), &inputs[i]);

  g_autoptr (GsGraph) batched = gs_graph_batch (graph, MAX (self->batch, 1), error);
  if (!batched || !(self->plan = gs_plan_new (self->device, batched, &options, error)))
    return gs_model_blame (self->model, error) != NULL;
  for (guint i = 0; i < held->len; i++) {
    if (inputs[i].data &&
        !write_items (self, gs_plan_get_input (self->plan, i), inputs[i].data, error))
      return FALSE;
  }
  return TRUE;
}

void
gs_session_clear (GsSession *self)
{
  g_clear_pointer (&self->queue, gs_queue_free);
  g_clear_pointer (&self->plan, gs_plan_free);
  g_clear_pointer (&self->device, gs_device_unref);
  g_clear_pointer (&self->model, gs_model_unref);
  g_free (self->backend);
  g_free (self->precision);
  g_free (self->engine);
  g_free (self->part);
  g_strfreev (self->input_files);
  g_strfreev (self->shapes);
}
