#include "run/request.h"

#include "base/error.h"

int
gs_run_get_render (const GsRunRequest *request)
{
  int render;

  g_object_get (request->segment, "render", &render, NULL);
  return render;
}

GsRunFile *
gs_run_start_file (const GsRunRequest *request, const char *path, const char *role, GError **error)
{
  if (!gs_run_guard_check (request->guard, path, error))
    return NULL;
  GsRunFile *file =
      (request->source->uri ? gs_run_file_new_recording : gs_run_file_new) (path, error);
  gs_run_guard_add (request->guard, path, role);
  return file;
}

GsRunFile *
gs_run_start_results (const GsRunRequest *request, GError **error)
{
  if (g_str_equal (request->results, "-"))
    return gs_run_file_new_stdout ();

  GsRunFile *file = gs_run_start_file (request, request->results, "the results", error);
  if (file && file->is_recording)
    gs_run_file_keep_lines_whole (file);
  return file;
}

gboolean
gs_run_expect_pictures (GstElement *segment, GError **error)
{
  g_autofree char *objects = NULL;

  g_object_get (segment, "objects", &objects, NULL);
  g_object_set (segment, "track", FALSE, NULL);
  return !objects || !*objects ||
      gs_fail (error, GS_ERROR_INVALID,
          "objects chooses among a video's tracks, and a picture has none; use classes or roi");
}
