#include "segment/model/model-private.h"

#include "nn/import/safetensors.h"
#include "segment/sam/sam.h"

static void
model_clear (gpointer data)
{
  GsModel *self = data;
  g_clear_pointer (&self->file, gs_model_file_free);
  g_clear_pointer (&self->info, gs_model_info_free);
  g_clear_pointer (&self->metadata, gs_item_free);
  for (guint i = 0; i < GS_N_HINTS; i++)
    gs_hints_clear (&self->hints[i]);
  g_free (self->sam);
  g_free (self->path);
  g_free (self->sha256);
  g_free (self->identity);
}

GsModel *
gs_model_ref (GsModel *self)
{
  return g_atomic_rc_box_acquire (self);
}

void
gs_model_unref (GsModel *self)
{
  g_atomic_rc_box_release_full (self, model_clear);
}

const char *
gs_model_get_path (const GsModel *self)
{
  return self->path;
}

const GsModelFile *
gs_model_get_file (const GsModel *self)
{
  return self->file;
}

const char *
gs_model_get_sha256 (const GsModel *self)
{
  return self->sha256;
}

const GsKnownModel *
gs_model_get_known (const GsModel *self)
{
  return self->known;
}

const char *
gs_model_get_info_path (const GsModel *self)
{
  return self->info ? self->info->path : NULL;
}

GStrv
gs_model_list_faults (const GsModel *self)
{
  g_autoptr (GStrvBuilder) faults = g_strv_builder_new ();

  for (guint i = 0; i < GS_N_HINTS; i++)
    if (self->hints[i].fault)
      g_strv_builder_add (faults, self->hints[i].fault);
  return g_strv_builder_end (faults);
}

gpointer
gs_model_blame (const GsModel *self, GError **error)
{
  g_autofree char *shown = gs_escape (self->path);
  g_prefix_error (error, "%s: ", shown);
  return NULL;
}

/* A known file needs nothing from its neighbours, which may belong to another model. */
static void
gather_hints (GsModel *self)
{
  g_autofree char *folder = g_path_get_dirname (self->path);

  self->metadata = gs_metadata_read (self->file);
  gs_metadata_add_companion (
      self->metadata, self->path, self->sha256, &self->hints[GS_HINTS_METADATA]);
  gs_hints_from_metadata (&self->hints[GS_HINTS_METADATA], self->metadata);
  if (self->known)
    return;
  gs_hints_from_preprocessor (&self->hints[GS_HINTS_PREPROCESSOR], folder);
  gs_hints_from_config (&self->hints[GS_HINTS_CONFIG], folder);
  gs_hints_from_ports (&self->hints[GS_HINTS_PORTS], self->file);
}

GsModelTask
gs_model_get_task (const GsModel *self)
{
  for (guint i = 0; i < GS_N_HINTS; i++)
    if (self->hints[i].task)
      return self->hints[i].task;
  return GS_MODEL_TASK_UNKNOWN;
}

static char *
find_file (const char *path, GError **error)
{
  const gboolean is_set = path && *path;
  const GsKnownModel *known = gs_known_model_by_name (is_set ? path : GS_DEFAULT_MODEL);
  const gboolean is_file =
      is_set && g_file_test (path, G_FILE_TEST_EXISTS) && !g_file_test (path, G_FILE_TEST_IS_DIR);
  g_autofree char *weights = is_set ? g_build_filename (path, GS_WEIGHTS_FILE_NAME, NULL) : NULL;

  if (weights && g_file_test (weights, G_FILE_TEST_EXISTS))
    return g_steal_pointer (&weights);
  if (known && !is_file)
    return gs_known_model_find (known, error);
  if (!g_file_test (path, G_FILE_TEST_IS_DIR))
    return g_strdup (path);

  g_autofree char *shown = gs_escape (path);
  g_set_error (error, GS_ERROR, GS_ERROR_INVALID,
      "%s: it is a folder with no " GS_WEIGHTS_FILE_NAME "; name a model's file", shown);
  return NULL;
}

static gboolean
read_config (GsModel *self, GError **error)
{
  g_autofree char *digest = NULL;

  if (!(self->sam = gs_sam_config_load (self->path, &digest, error)))
    return FALSE;
  g_free (self->identity);
  self->identity = g_strconcat (self->sha256, digest, NULL);
  return TRUE;
}

GsModel *
gs_model_read (const char *path, GError **error)
{
  g_autoptr (GsModel) self = g_atomic_rc_box_new0 (GsModel);

  self->path = find_file (path, error);
  if (!self->path)
    return NULL;

  g_autoptr (GBytes) bytes =
      gs_read_file (self->path, GS_MAX_FILE_BYTES, gs_model_file_check_head, error);
  if (!bytes || !(self->file = gs_model_file_parse (bytes, self->path, error)))
    return gs_model_blame (self, error);
  self->sha256 = g_compute_checksum_for_bytes (G_CHECKSUM_SHA256, bytes);
  self->identity = g_strconcat (
      self->sha256, self->file->external ? g_checksum_get_string (self->file->external) : "", NULL);
  self->known = gs_known_model_by_checksum (self->sha256);
  if (gs_model_file_is_weights (self->file))
    return read_config (self, error) ? g_steal_pointer (&self) : gs_model_blame (self, error);
  gather_hints (self);
  return gs_model_info_load (self->path, &self->info, error) ? g_steal_pointer (&self) : NULL;
}

gboolean
gs_model_check_operators (const GsModel *self, GError **error)
{
  g_autoptr (GString) outputs = g_string_new (NULL);
  const char *reason = gs_model_task_explain_refusal (gs_model_get_task (self));

  if (self->file->suppresses || gs_model_file_check_operators (self->file, error))
    return TRUE;
  for (guint o = 0; o < MIN (self->file->outputs->len, GS_MAX_LISTED_OUTPUTS); o++) {
    const GsTensorInfo *output = gs_model_file_output (self->file, o);
    g_string_append_printf (outputs, "%s'%s' is %s", o ? ", " : "", output->name,
        output->shape.rank < 0 ? "of any shape" : gs_shape_text (&output->shape).text);
  }
  /* Mending its operators would not help, so that is said first. */
  if (reason)
    g_prefix_error (error, "what it gives is not a mask: %s (%s); ", reason, outputs->str);
  else
    g_prefix_error (error, "it cannot be run (%s); ", outputs->str);
  return gs_model_blame (self, error) != NULL;
}

GsModel *
gs_model_open (const char *path, GError **error)
{
  g_autoptr (GsModel) self = gs_model_read (path, error);
  return self && gs_model_check_operators (self, error) ? g_steal_pointer (&self) : NULL;
}

int
gs_find_port (const GArray *ports, const char *direction, const char *name, GError **error)
{
  g_autoptr (GString) names = g_string_new (NULL);

  for (guint i = 0; i < ports->len; i++) {
    const char *own = g_array_index (ports, GsTensorInfo, i).name;
    if (g_str_equal (own, name))
      return (int) i;
    g_string_append_printf (names, "%s'%s'", i ? ", " : "", own);
  }

  g_autofree char *shown = gs_printable (name, -1);
  g_set_error (error, GS_ERROR, GS_ERROR_INVALID, "there is no %s '%s', only %s", direction, shown,
      names->str);
  return -1;
}
