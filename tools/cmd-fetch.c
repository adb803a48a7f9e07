/* gpuseg fetch: the only code that uses the network. */
#include "base/error.h"
#include "commands.h"
#include "nn/import/import.h"
#include "segment/model/known.h"

#include <curl/curl.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <zip.h>

#define MAX_BYTES (1 << 30)
#define CONNECT_SECONDS 15L
#define STALL_SECONDS 60L

/* A smaller download is over before its progress could be read. */
#define LEAST_BYTES_FOR_PROGRESS 4000000

static size_t
append_chunk (char *data, size_t size, size_t count, void *body)
{
  if (((GByteArray *) body)->len + size * count > MAX_BYTES)
    return 0;
  g_byte_array_append (body, (const guint8 *) data, size * count);
  return size * count;
}

/* A terminal has one line that changes, and a log a line for every tenth. */
static int
show_progress (void *shown, curl_off_t total, curl_off_t done, curl_off_t unused, curl_off_t too)
{
  const gboolean is_terminal = isatty (STDERR_FILENO);
  const int step = is_terminal ? 1 : 10;
  const int percent =
      total < LEAST_BYTES_FOR_PROGRESS ? -1 : (int) (100.0 * done / total) / step * step;

  if (percent > *(int *) shown) {
    fprintf (stderr, "%s  %3d%% of %.0f MB%s", is_terminal ? "\r" : "", percent, total / 1e6,
        is_terminal ? "" : "\n");
    *(int *) shown = percent;
  }
  return 0;
}

static GBytes *
download (const char *url, GError **error)
{
  g_autoptr (GByteArray) body = g_byte_array_new ();
  char reason[CURL_ERROR_SIZE] = "";
  CURL *curl = curl_easy_init ();
  int shown = -1;

  curl_easy_setopt (curl, CURLOPT_URL, url);
  curl_easy_setopt (curl, CURLOPT_USERAGENT, "gpuseg/" GS_VERSION);
  curl_easy_setopt (curl, CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt (curl, CURLOPT_MAXREDIRS, 10L);
  curl_easy_setopt (curl, CURLOPT_FAILONERROR, 1L);
  curl_easy_setopt (curl, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
  curl_easy_setopt (curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt (curl, CURLOPT_LOW_SPEED_TIME, STALL_SECONDS);
  curl_easy_setopt (curl, CURLOPT_ERRORBUFFER, reason);
  curl_easy_setopt (curl, CURLOPT_WRITEFUNCTION, append_chunk);
  curl_easy_setopt (curl, CURLOPT_WRITEDATA, body);
  curl_easy_setopt (curl, CURLOPT_XFERINFOFUNCTION, show_progress);
  curl_easy_setopt (curl, CURLOPT_XFERINFODATA, &shown);
  curl_easy_setopt (curl, CURLOPT_NOPROGRESS, 0L);
  CURLcode status = curl_easy_perform (curl);
  curl_easy_cleanup (curl);
  if (shown >= 0 && isatty (STDERR_FILENO))
    fputc ('\n', stderr);

  if (status == CURLE_OK)
    return g_byte_array_free_to_bytes (g_steal_pointer (&body));
  g_set_error_literal (
      error, GS_ERROR, GS_ERROR_NOT_FOUND, *reason ? reason : curl_easy_strerror (status));
  return NULL;
}

static GBytes *
read_member (zip_t *archive, const char *member)
{
  zip_stat_t entry;
  if (zip_stat (archive, member, 0, &entry) != 0 || entry.size > MAX_BYTES)
    return NULL;

  zip_file_t *file = zip_fopen (archive, member, 0);
  if (!file)
    return NULL;
  g_autofree char *data = g_malloc (entry.size);
  gboolean whole = zip_fread (file, data, entry.size) == (zip_int64_t) entry.size;
  zip_fclose (file);
  return whole ? g_bytes_new_take (g_steal_pointer (&data), entry.size) : NULL;
}

/* Returns the model within @bytes if they are an archive that holds it, and else @bytes. */
static GBytes *
unpack (const GsKnownModel *model, GBytes *bytes)
{
  gsize size;
  gconstpointer data = g_bytes_get_data (bytes, &size);
  zip_source_t *source = zip_source_buffer_create (data, size, 0, NULL);
  zip_t *archive = source ? zip_open_from_source (source, ZIP_RDONLY, NULL) : NULL;
  GBytes *member = NULL;

  for (const GsModelSource *s = model->sources; archive && s->url && !member; s++)
    member = s->member ? read_member (archive, s->member) : NULL;
  if (archive)
    zip_discard (archive);
  else
    zip_source_free (source);
  return member ? member : g_bytes_ref (bytes);
}

static gboolean
verify (const GsKnownModel *model, GBytes *bytes, gboolean is_config, GError **error)
{
  g_autofree char *sum = g_compute_checksum_for_bytes (G_CHECKSUM_SHA256, bytes);
  return (is_config ? g_str_equal (model->config_sha256, sum)
                    : g_strv_contains (model->sha256, sum)) ||
      gs_fail (error, GS_ERROR_INVALID, "it is not %sthe model '%s': its SHA-256 is %s",
          is_config ? "the config of " : "", model->name, sum);
}

/* A small file is judged by its checksum. */
static gboolean
check_head (const char *head, gsize size, GError **error)
{
  return size < GS_FILE_HEAD_BYTES || memcmp (head, "PK", 2) == 0 ||
      gs_model_file_check_head (head, size, error);
}

/* A model's file, and its config if it has one. */
typedef struct {
  GBytes *model, *config;
} Files;

static void
files_clear (Files *files)
{
  g_clear_pointer (&files->model, g_bytes_unref);
  g_clear_pointer (&files->config, g_bytes_unref);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Files, files_clear)

/* @place is a URL or a file. */
static GBytes *
obtain_file (const GsKnownModel *model, const char *place, gboolean is_config, GError **error)
{
  gboolean is_url = g_str_has_prefix (place, "https://") || g_str_has_prefix (place, "http://");

  if (is_url)
    gs_print (stderr, "Downloading %s\n", place);
  g_autoptr (GBytes) whole = is_url
      ? download (place, error)
      : gs_read_file (place, MAX_BYTES, is_config ? NULL : check_head, error);
  g_autoptr (GBytes) bytes = whole ? unpack (model, whole) : NULL;
  if (bytes && verify (model, bytes, is_config, error))
    return g_steal_pointer (&bytes);
  g_prefix_error (error, "%s: ", place);
  return NULL;
}

static char *
find_config (const char *place)
{
  const char *slash = strrchr (place, '/');
  return g_strdup_printf ("%.*s" GS_CONFIG_FILE_NAME, slash ? (int) (slash + 1 - place) : 0, place);
}

/* For a model with a config, @place may also be their folder. */
static gboolean
obtain (const GsKnownModel *model, const char *place, Files *files, GError **error)
{
  g_autofree char *file = model->config_sha256 && g_file_test (place, G_FILE_TEST_IS_DIR)
      ? g_build_filename (place, GS_WEIGHTS_FILE_NAME, NULL)
      : g_strdup (place);
  g_autofree char *config = find_config (file);

  files_clear (files);
  return (!model->config_sha256 || (files->config = obtain_file (model, config, TRUE, error))) &&
      (files->model = obtain_file (model, file, FALSE, error));
}

/* $HF_ENDPOINT names a mirror of Hugging Face, as it does for that site's own tools. */
static char *
choose_url (const char *url)
{
  const char *mirror = g_getenv ("HF_ENDPOINT");

  if (!mirror || !*mirror || !g_str_has_prefix (url, GS_HUGGING_FACE "/"))
    return g_strdup (url);
  return g_strconcat (
      mirror, url + strlen (GS_HUGGING_FACE) + g_str_has_suffix (mirror, "/"), NULL);
}

static gboolean
obtain_from_publisher (const GsKnownModel *model, Files *files, GError **error)
{
  for (const GsModelSource *source = model->sources; source->url; source++) {
    g_autoptr (GError) failure = NULL;
    g_autofree char *url = choose_url (source->url);

    if (obtain (model, url, files, &failure))
      return TRUE;
    gs_print (stderr, "  %s\n", failure->message);
  }
  return gs_fail (error, GS_ERROR_NOT_FOUND,
      "%s; if you have the file, run `gpuseg fetch %s --from FILE`",
      model->sources[0].url ? "none of the publisher's sources gave the model"
                            : "this model has no source to download from",
      model->name);
}

/* The file appears whole or not at all. */
static gboolean
install (const char *path, GBytes *bytes, GError **error)
{
  g_autofree char *folder = g_path_get_dirname (path);
  gsize size;
  const char *data = g_bytes_get_data (bytes, &size);

  if (g_mkdir_with_parents (folder, 0755) != 0)
    return gs_fail (error, GS_ERROR_INVALID, "cannot create %s: %s", folder, g_strerror (errno));
  return g_file_set_contents_full (
      path, data, size, G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0644, error);
}

static void
list_models (void)
{
  guint count;
  const GsKnownModel *models = gs_known_models (&count);

  for (const GsKnownModel *model = models; model < models + count; model++) {
    g_autofree char *path = gs_known_model_find (model, NULL);
    gs_print (stdout, "%s: %s\n  licence: %s\n  %s\n", model->name, model->description,
        model->licence,
        path                        ? path
            : model->sources[0].url ? "not installed"
                                    : "not installed; needs --from FILE");
  }
}

static gboolean
fetch (const char *name, const char *from, GError **error)
{
  const GsKnownModel *model = gs_known_model_by_name (name);
  if (!model)
    return gs_fail (error, GS_ERROR_NOT_FOUND,
        "no model is called '%s'; `gpuseg fetch --list` names them", name);

  g_autofree char *path = gs_known_model_install_path (model);
  g_autofree char *config = find_config (path);
  g_auto (Files) files = { 0 };

  if (from || !obtain (model, path, &files, NULL)) {
    if (!(from ? obtain (model, from, &files, error)
               : obtain_from_publisher (model, &files, error)) ||
        (files.config && !install (config, files.config, error)) ||
        !install (path, files.model, error))
      return FALSE;
  }
  gs_print (stdout, "%s (%s) is installed as %s\n", model->name, model->licence, path);
  return TRUE;
}

gboolean
gs_cmd_fetch (int argc, char **argv, GError **error)
{
  g_autofree char *from = NULL;
  gboolean list = FALSE;
  const GOptionEntry entries[] = {
    { "from", 0, 0, G_OPTION_ARG_FILENAME, &from,
        "Take the model, or the publisher's archive of it, from this file or URL", "FILE" },
    { "list", 0, 0, G_OPTION_ARG_NONE, &list, "List the known models and their licences", NULL },
    { 0 },
  };
  const GsCmdSyntax syntax = { "[NAME]",
    "Installs a known model (default: " GS_DEFAULT_MODEL "), checked by SHA-256.", entries, 0, 1 };

  if (!gs_cmd_parse (&syntax, &argc, &argv, error))
    return FALSE;
  if (list)
    list_models ();
  return list || fetch (argc > 1 ? argv[1] : GS_DEFAULT_MODEL, from, error);
}
