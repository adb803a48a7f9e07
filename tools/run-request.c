#include "run-request.h"

#include "base/error.h"

GsRunFile *
gs_run_start_file (const GsRunRequest *request, const char *path, const char *role, GError **error)
{
  if (!gs_run_guard_check (request->guard, path, error))
    return NULL;
  gs_run_guard_add (request->guard, path, role);
  return gs_run_file_new (path, error);
}

GsRunFile *
gs_run_start_results (const GsRunRequest *request, GError **error)
{
  return g_str_equal (request->results, "-")
      ? gs_run_file_new_stdout ()
      : gs_run_start_file (request, request->results, "the results", error);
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
