/* The stand-in's stream captures, which record nothing. They forbid calls as cuda.h says under
 * cuThreadExchangeStreamCaptureMode. */
#include "support/cuda-stand-in.h"

typedef struct {
  CuHandle stream;
  int mode;
  GThread *thread;
  gboolean spoilt;
} Capture;

static GList *captures;
static _Thread_local int thread_mode = CU_CAPTURE_GLOBAL;

CuStatus
cuThreadExchangeStreamCaptureMode (int *mode)
{
  const int before = thread_mode;

  thread_mode = *mode;
  *mode = before;
  return CU_SUCCESS;
}

static gboolean
forbids (const Capture *capture)
{
  if (thread_mode == CU_CAPTURE_RELAXED)
    return FALSE;
  if (capture->thread == g_thread_self ())
    return capture->mode != CU_CAPTURE_RELAXED;
  return thread_mode == CU_CAPTURE_GLOBAL && capture->mode == CU_CAPTURE_GLOBAL;
}

gboolean
gs_stand_in_meets_capture (void)
{
  gboolean met = FALSE;

  for (const GList *link = captures; link; link = link->next) {
    Capture *capture = link->data;
    if (forbids (capture))
      met = capture->spoilt = TRUE;
  }
  return met;
}

CuStatus
cuStreamBeginCapture_v2 (CuHandle stream, int mode)
{
  GS_STAND_IN_ENTER ();
  const Capture capture = { gs_stand_in_get ("stream", stream), mode, g_thread_self (), FALSE };

  captures = g_list_prepend (captures, g_memdup2 (&capture, sizeof capture));
  return CU_SUCCESS;
}

CuStatus
cuStreamEndCapture (CuHandle stream, CuHandle *graph)
{
  GS_STAND_IN_LOCK ();
  for (GList *link = captures; link; link = link->next) {
    if (((const Capture *) link->data)->stream != stream)
      continue;
    g_autofree Capture *capture = link->data;
    captures = g_list_delete_link (captures, link);
    *graph = NULL;
    return capture->spoilt ? CU_ERROR_CAPTURE_INVALIDATED : cuGraphCreate (graph, 0);
  }
  gs_order_breach ("a capture ends that never began");
}
