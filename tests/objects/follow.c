/* Runs the tracking stage alone with ByteTrack's own thresholds, and prints its own estimates, as
 * ByteTrack does.
 *
 * usage: tool-follow BACKEND < DETECTIONS
 *
 * Both are lines of MOTChallenge's form: frame,id,x,y,width,height,score. Each frame's detections
 * come best first. */
#include "mask/stages.h"

#include <stdio.h>

#define ROOM 64

typedef struct {
  GsTracks head;
  GsObjectTrack tracks[ROOM];
} Tracks;

static const GsTrackParams params = { .items = { 1, 1 },
  .max_found = ROOM,
  .max_objects = ROOM,
  .max_tracks = ROOM,
  .min_score = 0.5f,
  .start_score = 0.6f,
  .tracks = TRUE,
  .patience = 30 };

enum { TALLY, FOUND, TRACKS, CLAIMS, IDS, SCENE, NOTICES, N_BUFFERS };

static void
print_tracks (const Tracks *state)
{
  for (const GsObjectTrack *track = state->tracks; track < state->tracks + state->head.n_tracks;
       track++) {
    const GsFilter *f = track->filters;
    const float height = f[3].value, width = f[2].value * height;

    if (track->state == GS_TRACK_ACTIVE)
      printf ("%d,%d,%f,%f,%f,%f\n", state->head.frame, track->object.id, f[0].value - width / 2,
          f[1].value - height / 2, width, height);
  }
}

static gboolean
follow (const GsMaskRun *run, GsBuffer **b, const GArray *found, GError **error)
{
  const GsTally tally = { .n_found = { found->len } };
  static Tracks state;

  if (!gs_queue_upload (run->queue, b[TALLY], 0, &tally, sizeof tally, error) ||
      !gs_queue_upload (
          run->queue, b[FOUND], 0, found->data, found->len * sizeof (GsDetection), error) ||
      !GS_RUN_STAGE (run, error, track, params, b[TALLY], b[FOUND], b[TRACKS], b[CLAIMS], b[IDS],
          b[SCENE], b[NOTICES]) ||
      !gs_queue_download (run->queue, &state, b[TRACKS], 0, sizeof state, error) ||
      !gs_queue_finish (run->queue, error))
    return FALSE;
  print_tracks (&state);
  return TRUE;
}

static gboolean
follow_all (const GsMaskRun *run, GsBuffer **buffers, GError **error)
{
  g_autoptr (GArray) found = g_array_new (FALSE, FALSE, sizeof (GsDetection));
  char line[256];

  for (int frame = 1; fgets (line, sizeof line, stdin);) {
    g_auto (GStrv) words = g_strsplit (line, ",", -1);
    float v[7] = { 0 };

    for (int i = 0; i < 7 && words[i]; i++)
      v[i] = g_ascii_strtod (words[i], NULL);
    for (; frame < v[0]; frame++, g_array_set_size (found, 0)) {
      if (!follow (run, buffers, found, error))
        return FALSE;
    }
    g_array_append_vals (
        found, &(GsDetection){ .box = { v[2], v[3], v[2] + v[4], v[3] + v[5] }, .score = v[6] }, 1);
  }
  return follow (run, buffers, found, error);
}

int
main (int argc, char **argv)
{
  const GsFrameDesc picture = { gs_format_find ("RGBx"), 640, 480, { 0 } };
  g_autoptr (GError) error = NULL;
  GsBuffer *buffers[N_BUFFERS];
  GsBackend backend;

  g_assert_true (argc == 2 && gs_backend_parse (argv[1], &backend, NULL));
  g_autoptr (GsDevice) device = gs_device_open (backend, -1, &error);
  g_assert_no_error (error);
  g_autoptr (GsStages) stages = gs_stages_new (device, &picture, GS_STAGES_OBJECTS, &error);
  g_assert_no_error (error);
  g_autoptr (GsQueue) queue = gs_queue_new (device, &error);
  /* The tracks are the largest of the tables. */
  for (int i = 0; i < N_BUFFERS && !error; i++)
    buffers[i] = gs_buffer_new_filled (device, NULL, sizeof (Tracks), &error);
  g_assert_no_error (error);

  follow_all (&(GsMaskRun){ stages, queue, 1 }, buffers, &error);
  g_assert_no_error (error);
  for (int i = 0; i < N_BUFFERS; i++)
    gs_buffer_free (buffers[i]);
  return 0;
}
