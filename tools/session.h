/* What `gpuseg infer` and `gpuseg bench` share: a model as it is, planned on a device. */
#pragma once

#include "nn/exec/plan.h"
#include "segment/model/model.h"

typedef struct {
  /* From the command line. */
  char *backend, *precision, *engine;
  int device_id, n_threads;
  int batch;  /* copies of the inputs that run at once */
  char *part; /* of SAM 2 */
  GStrv input_files, shapes;

  GsModel *model;
  GsDevice *device;
  GsQueue *queue;
  GsPlan *plan;
} GsSession;

/* Parses the common options, those in @own, and the model's path. */
gboolean gs_session_parse (GsSession *session, const char *summary, const GOptionEntry *own,
    int argc, char **argv, GError **error);

/* Plans the model and writes its inputs. With @invent, an input with no file gets seeded noise. */
gboolean gs_session_start (GsSession *session, gboolean invent, GError **error);

void gs_session_clear (GsSession *session);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (GsSession, gs_session_clear)
