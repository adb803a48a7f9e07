/* A folder of pictures, each of which gets a picture of the same name and a line of results. */
#include "base/escape.h"
#include "base/file.h"
#include "mask/render.h"
#include "run/job.h"
#include "run/stills.h"

#include <errno.h>
#include <glib/gstdio.h>

typedef struct {
  const GsRunRequest *request;
  GPtrArray *names;  /* of the pictures, in order */
  GHashTable *taken; /* those, and the other names that outputs have been given */
  const GsRunKind *kind;
  gboolean has_told_depth;
  GsRunStills *stills;
  GsRunFile *results;
  guint n_done;
} Folder;

static void
clear_folder (Folder *folder)
{
  g_clear_pointer (&folder->results, gs_run_file_free);
  g_clear_pointer (&folder->stills, gs_run_stills_free);
  g_hash_table_unref (folder->taken);
  g_ptr_array_unref (folder->names);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Folder, clear_folder)

/* ---- Names ---- */

/* Those that cannot be read count too, so that none is left out in silence. */
static gboolean
is_picture (const char *name)
{
  static const char *const unread[] = { ".avif", ".bmp", ".dng", ".gif", ".heic", ".heif", ".jp2",
    ".jxl", ".pgm", ".ppm", NULL };
  const char *dot = strrchr (name, '.');
  g_autofree char *extension = g_ascii_strdown (dot ? dot : "", -1);

  return gs_run_names_picture (name) || g_strv_contains (unread, extension);
}

static int
compare_names (gconstpointer a, gconstpointer b)
{
  return strcmp (*(const char *const *) a, *(const char *const *) b);
}

static gboolean
list_pictures (Folder *folder, GError **error)
{
  const char *input = folder->request->source->path;
  g_autoptr (GDir) listing = g_dir_open (input, 0, error);
  guint n_others = 0;

  if (!listing)
    return FALSE;
  for (const char *name; (name = g_dir_read_name (listing));) {
    g_autofree char *path = g_build_filename (input, name, NULL);

    if (*name == '.')
      continue;
    if (!is_picture (name) || g_file_test (path, G_FILE_TEST_IS_DIR)) {
      n_others++;
      continue;
    }
    g_ptr_array_add (folder->names, g_strdup (name));
    g_hash_table_add (folder->taken, g_strdup (name));
    gs_run_guard_add (folder->request->guard, path, "the input");
  }
  if (!folder->names->len)
    return gs_fail (error, GS_ERROR_NOT_FOUND, "%s has no .png, .jpg, .webp or .tif file", input);
  if (n_others)
    gs_run_say (
        folder->request->report, "note", "Left out: other files and folders (%u).", n_others);
  g_ptr_array_sort (folder->names, compare_names);
  return TRUE;
}

static gboolean
can_write (const Folder *folder, const GsRunKind *kind, GError **error)
{
  g_autoptr (GPtrArray) encoders = gs_run_list_encoders (
      kind, &folder->request->wishes, gs_run_get_render (folder->request), error);
  return encoders != NULL;
}

/* Of the pictures that cannot keep their own. */
static gboolean
choose_kind (Folder *folder, GError **error)
{
  const GsRunRequest *request = folder->request;
  const char *codec = request->wishes.codec;
  const gboolean is_jpeg =
      codec && g_regex_match_simple ("^jpe?g", codec, G_REGEX_CASELESS | G_REGEX_RAW, 0);

  folder->kind = gs_run_kind_find (is_jpeg ? ".jpg" : ".png", NULL);
  return can_write (folder, folder->kind, is_jpeg ? error : NULL) ||
      (!is_jpeg &&
          gs_fail (error, GS_ERROR_INVALID,
              "'%s' is no codec for pictures; --codec takes one of png jpeg", codec));
}

/* A picture keeps its name, unless its kind would spoil the render or cannot be written. */
static char *
name_output (Folder *folder, const char *name)
{
  const GsRunKind *kind = gs_run_kind_find (name, NULL);

  if (kind && can_write (folder, kind, NULL))
    return g_strdup (name);

  GString *other = g_string_new_len (name, strrchr (name, '.') - name);
  if (g_hash_table_contains (folder->taken, g_string_append (other, folder->kind->extension)->str))
    g_string_assign (other, name);
  while (g_hash_table_contains (folder->taken, other->str))
    g_string_append (other, folder->kind->extension);
  g_hash_table_add (folder->taken, g_strdup (other->str));
  return g_string_free (other, FALSE);
}

/* ---- One picture ---- */

typedef enum { DONE, SKIPPED, FAILED } Outcome;

static Outcome
write_picture (Folder *folder, const char *name, GstSample *frame, GError **error)
{
  g_autofree char *own_name = name_output (folder, name);
  g_autofree char *path = g_build_filename (folder->request->output, own_name, NULL);
  g_autoptr (GstSample) coded = gs_run_guard_check (folder->request->guard, path, error)
      ? gs_run_stills_encode (folder->stills, frame, gs_run_kind_find (path, NULL), error)
      : NULL;

  if (!coded)
    return SKIPPED;
  g_autoptr (GsRunFile) file = gs_run_file_new (path, error);
  return file && gs_run_write_sample (file, coded, error) && gs_run_file_publish (file, error)
      ? DONE
      : FAILED;
}

/* Until a picture has gone through, an error is most likely in the model or the properties, and
 * every picture would repeat it. But a region may suit some pictures and not others. */
static gboolean
would_recur (const Folder *folder, const GError *error)
{
  g_auto (GValue) region = G_VALUE_INIT;

  g_object_get_property (G_OBJECT (folder->request->segment), "roi", &region);
  return !folder->n_done && !gst_value_array_get_size (&region) &&
      !g_error_matches (error, GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_NO_SPACE_LEFT);
}

static Outcome
use_frame (Folder *folder, const char *name, GstSample *frame, GError **error)
{
  const Outcome outcome =
      folder->request->output ? write_picture (folder, name, frame, error) : DONE;

  if (outcome != DONE || !folder->results)
    return outcome;
  g_autoptr (GstSample) line = gs_run_stills_describe (folder->stills, frame, name, error);
  return line && gs_run_write_sample (folder->results, line, error) ? DONE : FAILED;
}

static Outcome
do_picture (Folder *folder, const char *name, GError **error)
{
  g_autofree char *path = g_build_filename (folder->request->source->path, name, NULL);
  GsRunPictureLoss loss;
  g_autoptr (GstSample) picture = gs_run_load_picture (path, &loss, error);

  if (!picture)
    return SKIPPED;
  if (loss.is_animated)
    gs_run_say (folder->request->report, "note", "Left out: all but the first frame of %s.", path);
  if (loss.is_deep && folder->request->output && !folder->has_told_depth &&
      !gs_render_is_grey (gs_run_get_render (folder->request))) {
    gs_run_say (folder->request->report, "note",
        "Pictures of more than 8 bits become 8-bit, as %s does.", path);
    folder->has_told_depth = TRUE;
  }

  g_autoptr (GstSample) frame = gs_run_stills_segment (folder->stills, picture, error);
  const Outcome outcome = frame      ? use_frame (folder, name, frame, error)
      : would_recur (folder, *error) ? FAILED
                                     : SKIPPED;
  if (outcome == SKIPPED)
    g_prefix_error (error, "%s: ", path);
  return outcome;
}

/* ---- All of them ---- */

static gboolean
do_pictures (Folder *folder, GError **error)
{
  const guint count = folder->names->len;
  GsRunProgress progress = { .thing = "picture", .start = g_get_monotonic_time () };

  for (guint i = 0; i < count; i++) {
    g_autoptr (GError) flaw = NULL;
    const Outcome outcome = do_picture (folder, folder->names->pdata[i], &flaw);

    if (outcome != DONE)
      gs_run_erase_progress ();
    if (outcome == FAILED) {
      g_propagate_error (error, g_steal_pointer (&flaw));
      return FALSE;
    }
    if (outcome == SKIPPED) {
      gs_print (stderr, "Skipped %s\n", flaw->message);
      gs_run_report (folder->request->report, "skipped", "source", folder->names->pdata[i],
          "message", flaw->message, NULL);
    }
    folder->n_done += outcome == DONE;
    progress.count = folder->n_done;
    progress.done = (i + 1.0) / count;
    gs_run_show_progress (folder->request->report, &progress, i + 1 == count);
  }
  if (folder->n_done && folder->results && !gs_run_file_publish (folder->results, error))
    return FALSE;
  return folder->n_done == count ||
      gs_fail (error, GS_ERROR_INVALID, "skipped %u of %u pictures", count - folder->n_done, count);
}

static gboolean
make_output (const GsRunRequest *request, gboolean *is_made, GError **error)
{
  if (gs_is_same_file (request->source->path, request->output))
    return gs_fail (error, GS_ERROR_INVALID, "%s would overwrite the input", request->output);
  if (g_file_test (request->output, G_FILE_TEST_IS_DIR))
    return TRUE;
  if (g_file_test (request->output, G_FILE_TEST_EXISTS) || gs_run_kind_find (request->output, NULL))
    return gs_fail (error, GS_ERROR_INVALID, "%s must be a folder, as %s is", request->output,
        request->source->path);
  *is_made = g_mkdir_with_parents (request->output, 0777) == 0;
  return *is_made ||
      gs_fail (error, GS_ERROR_INVALID, "cannot make %s: %s", request->output, g_strerror (errno));
}

gboolean
gs_run_folder (const GsRunRequest *request, GError **error)
{
  g_auto (Folder) folder = {
    .request = request,
    .names = g_ptr_array_new_with_free_func (g_free),
    .taken = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL),
  };
  gboolean is_made = FALSE;
  const gboolean ok = gs_run_expect_pictures (request->segment, error) &&
      list_pictures (&folder, error) &&
      (!request->output ||
          (choose_kind (&folder, error) && make_output (request, &is_made, error))) &&
      (!request->results || (folder.results = gs_run_start_results (request, error))) &&
      (folder.stills = gs_run_stills_new (request, error)) && do_pictures (&folder, error);

  if (is_made && !folder.n_done)
    g_rmdir (request->output);
  return ok;
}
