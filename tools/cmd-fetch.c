/* gpuseg fetch: the only code that uses the network. */
#include "base/error.h"
#include "commands.h"
#include "nn/import/import.h"
#include "segment/model/known.h"

#include <curl/curl.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <zip.h>

#define MAX_BYTES (512 << 20)
#define CONNECT_SECONDS 15L
#define STALL_SECONDS 60L

static size_t
append_chunk (char *data, size_t size, size_t count, void *body)
{
  if (((GByteArray *) body)->len + size * count > MAX_BYTES)
    return 0;
  g_byte_array_append (body, (const guint8 *) data, size * count);
  return size * count;
}

static GBytes *
download (const char *url, GError **error)
{
  g_autoptr (GByteArray) body = g_byte_array_new ();
  char reason[CURL_ERROR_SIZE] = "";
  CURL *curl = curl_easy_init ();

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
  CURLcode status = curl_easy_perform (curl);
  curl_easy_cleanup (curl);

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
verify (const GsKnownModel *model, GBytes *bytes, GError **error)
{
  g_autofree char *sum = g_compute_checksum_for_bytes (G_CHECKSUM_SHA256, bytes);
  return g_strv_contains (model->sha256, sum) ||
      gs_fail (
          error, GS_ERROR_INVALID, "it is not the model '%s': its SHA-256 is %s", model->name, sum);
}

/* A small file is judged by its checksum. */
static gboolean
check_head (const char *head, gsize size, GError **error)
{
  return size < GS_FILE_HEAD_BYTES || memcmp (head, "PK", 2) == 0 ||
      gs_model_file_check_head (head, size, error);
}

/* @place is a URL or a file. */
static GBytes *
obtain (const GsKnownModel *model, const char *place, GError **error)
{
  gboolean is_url = g_str_has_prefix (place, "https://") || g_str_has_prefix (place, "http://");

  if (is_url)
    gs_print (stderr, "Downloading %s\n", place);
  g_autoptr (GBytes) whole =
      is_url ? download (place, error) : gs_read_file (place, MAX_BYTES, check_head, error);
  g_autoptr (GBytes) bytes = whole ? unpack (model, whole) : NULL;
  if (bytes && verify (model, bytes, error))
    return g_steal_pointer (&bytes);
  g_prefix_error (error, "%s: ", place);
  return NULL;
}

static GBytes *
obtain_from_publisher (const GsKnownModel *model, GError **error)
{
  for (const GsModelSource *source = model->sources; source->url; source++) {
    g_autoptr (GError) failure = NULL;
    GBytes *bytes = obtain (model, source->url, &failure);
    if (bytes)
      return bytes;
    gs_print (stderr, "  %s\n", failure->message);
  }
  g_set_error (error, GS_ERROR, GS_ERROR_NOT_FOUND,
      "%s; if you have the file, run `gpuseg fetch %s --from FILE`",
      model->sources[0].url ? "none of the publisher's sources gave the model"
                            : "this model has no source to download from",
      model->name);
  return NULL;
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
  g_autoptr (GBytes) present = from ? NULL : obtain (model, path, NULL);
  if (!present) {
    g_autoptr (GBytes) bytes =
        from ? obtain (model, from, error) : obtain_from_publisher (model, error);
    if (!bytes || !install (path, bytes, error))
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
