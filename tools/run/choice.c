/* Chooses the encoder and the format that keep the most of the video, and says what is lost. */
#include "mask/render.h"
#include "run/job.h"

#include <gio/gio.h>

#define GREY 400
#define TRIAL_SECONDS "10"

typedef struct {
  int depth;
  int chroma; /* 420, 422, 444 or GREY */
  gboolean has_alpha;
} Fidelity;

typedef struct {
  const GsRunEncoder *encoder;
  GstCaps *caps; /* of one format */
  Fidelity fidelity;
  int loss;
} Candidate;

static Fidelity
fidelity_of (const GstVideoFormatInfo *format)
{
  return (Fidelity){ MAX (format->depth[0], 8), gs_run_chroma_of (format),
    GST_VIDEO_FORMAT_INFO_HAS_ALPHA (format) };
}

int
gs_run_chroma_of (const GstVideoFormatInfo *format)
{
  if (GST_VIDEO_FORMAT_INFO_IS_GRAY (format))
    return GREY;
  return format->h_sub[1] ? 420 : format->w_sub[1] ? 422 : 444;
}

static gboolean
is_hdr (const GstVideoInfo *frame)
{
  return frame->colorimetry.transfer == GST_VIDEO_TRANSFER_SMPTE2084 ||
      frame->colorimetry.transfer == GST_VIDEO_TRANSFER_ARIB_STD_B67;
}

static const char *
name_shallow (const GstVideoInfo *frame)
{
  return is_hdr (frame) ? "8-bit SDR" : "8-bit";
}

static Fidelity
find_wanted (GsRunJob *job, int render, const GstVideoInfo *frame)
{
  const GsRunWishes *wishes = &job->request->wishes;
  Fidelity wanted = fidelity_of (frame->finfo);

  if (gs_render_is_grey (render))
    return (Fidelity){ 8, GREY, FALSE };
  wanted.depth = wishes->depth ? wishes->depth : MAX (wanted.depth, is_hdr (frame) ? 10 : 8);
  wanted.chroma = wishes->chroma ? wishes->chroma : wanted.chroma;
  wanted.has_alpha |= render == GS_RENDER_ALPHA;
  /* The elements have no deeper format with alpha. */
  if (wanted.has_alpha && wanted.depth > 8) {
    gs_run_note (job, "The video becomes %s, as any with transparency does.", name_shallow (frame));
    wanted.depth = 8;
  }
  return wanted;
}

/* How much of @a is not in @b. Transparency counts most, and then depth. */
static int
shortfall (const Fidelity *a, const Fidelity *b)
{
  return 10000 * (a->has_alpha && !b->has_alpha) + 100 * MAX (a->depth - b->depth, 0) +
      MAX (a->chroma - b->chroma, 0);
}

/* ---- Candidates ---- */

/* Finds the encoder's format that loses least, and among those the plainest. */
static gboolean
rate (Candidate *best, const Fidelity *wanted, const GstVideoInfo *frame)
{
  g_autoptr (GstCaps) caps = gst_caps_normalize (gst_caps_from_string (best->encoder->caps));
  g_autoptr (GstStructure) size = gst_structure_new (
      "video/x-raw", "width", G_TYPE_INT, frame->width, "height", G_TYPE_INT, frame->height, NULL);

  for (guint i = 0; i < gst_caps_get_size (caps); i++) {
    const GstStructure *option = gst_caps_get_structure (caps, i);
    const Fidelity given = fidelity_of (gst_video_format_get_info (
        gst_video_format_from_string (gst_structure_get_string (option, "format"))));
    const int loss = shortfall (wanted, &given);

    if (!gst_structure_can_intersect (option, size) ||
        (given.chroma == GREY && wanted->chroma != GREY) ||
        (best->caps &&
            (loss != best->loss
                    ? loss > best->loss
                    : shortfall (&given, wanted) >= shortfall (&best->fidelity, wanted))))
      continue;
    gst_caps_take (&best->caps, gst_caps_copy_nth (caps, i));
    best->fidelity = given;
    best->loss = loss;
  }
  return best->caps != NULL;
}

static int
compare_losses (gconstpointer a, gconstpointer b)
{
  return ((const Candidate *) a)->loss - ((const Candidate *) b)->loss;
}

static void
clear_candidate (gpointer candidate)
{
  gst_caps_unref (((Candidate *) candidate)->caps);
}

/* The sort is stable. */
static GArray *
rank (const GPtrArray *encoders, const Fidelity *wanted, const GstVideoInfo *frame)
{
  GArray *candidates = g_array_new (FALSE, FALSE, sizeof (Candidate));

  g_array_set_clear_func (candidates, clear_candidate);
  for (guint i = 0; i < encoders->len; i++) {
    Candidate candidate = { .encoder = encoders->pdata[i] };
    if (rate (&candidate, wanted, frame))
      g_array_append_val (candidates, candidate);
  }
  g_array_sort (candidates, compare_losses);
  return candidates;
}

/* ---- Hardware ---- */

/* An element may be there without its device, with every session taken, or with limits on the size.
 * The trial has a process of its own, since a driver may also crash or hang. */
static gboolean
passes_trial (const char *description, const GstVideoInfo *frame)
{
  g_autofree char *line =
      g_strdup_printf ("timeout --signal=KILL " TRIAL_SECONDS " gst-launch-1.0 --quiet --no-fault "
                       "videotestsrc num-buffers=5 ! video/x-raw,format=NV12,width=%d,height=%d ! "
                       "%s ! fdsink",
          frame->width & ~1, frame->height & ~1, description);
  g_auto (GStrv) words = g_regex_split_simple (" +", line, 0, 0);
  g_autoptr (GSubprocessLauncher) launcher = g_subprocess_launcher_new (
      G_SUBPROCESS_FLAGS_STDOUT_PIPE | G_SUBPROCESS_FLAGS_STDERR_SILENCE);
  g_autoptr (GBytes) coded = NULL;

  /* It would write over this process's log. */
  g_subprocess_launcher_unsetenv (launcher, "GST_DEBUG_FILE");
  g_autoptr (GSubprocess) trial =
      g_subprocess_launcher_spawnv (launcher, (const char *const *) words, NULL);
  return trial && g_subprocess_communicate (trial, NULL, NULL, &coded, NULL, NULL) &&
      g_subprocess_get_successful (trial) && g_bytes_get_size (coded) > 0;
}

/* Not every one can label full range, which players heed only in the stream itself. */
static gboolean
can_use_hardware (
    GsRunJob *job, Candidate *candidate, const char *description, const GstVideoInfo *frame)
{
  const char *name = candidate->encoder->element;
  g_autoptr (GstElementFactory) factory = gst_element_factory_find (name);

  if (!factory)
    return FALSE;
  if (!passes_trial (description, frame)) {
    gs_run_note (job, "The hardware encoder %s does not work here.", name);
    return FALSE;
  }
  if (frame->colorimetry.range == GST_VIDEO_COLOR_RANGE_0_255)
    gst_caps_set_simple (
        candidate->caps, "colorimetry", G_TYPE_STRING, GST_VIDEO_COLORIMETRY_BT709, NULL);
  return TRUE;
}

/* ---- The choice ---- */

/* ProRes has no full range. */
static void
limit_range (GstCaps *input, const GstVideoInfo *frame)
{
  GstVideoColorimetry colours = frame->colorimetry;

  if (!GST_VIDEO_INFO_IS_YUV (frame) || colours.range != GST_VIDEO_COLOR_RANGE_0_255)
    return;
  colours.range = GST_VIDEO_COLOR_RANGE_16_235;
  g_autofree char *text = gst_video_colorimetry_to_string (&colours);
  gst_caps_set_simple (input, "colorimetry", G_TYPE_STRING, text, NULL);
}

static GstElement *
try_candidate (GsRunJob *job, Candidate *candidate, const GstVideoInfo *frame, GError **error)
{
  g_autofree char *description = gs_run_describe_encoder (
      candidate->encoder, job->request->wishes.quality, job->source->uri != NULL);

  if (candidate->encoder->traits & GS_RUN_IS_HARDWARE) {
    if (!can_use_hardware (job, candidate, description, frame))
      return NULL;
    error = NULL;
  }
  GstElement *part = gs_run_add (job, description, error);
  g_autoptr (GstCaps) taken =
      part ? gst_pad_query_caps (part->sinkpads->data, candidate->caps) : NULL;
  if (part && gst_caps_is_empty (taken))
    gst_bin_remove (GST_BIN (job->pipeline), g_steal_pointer (&part));
  return part;
}

static void
note_losses (
    GsRunJob *job, const Candidate *chosen, const Fidelity *wanted, const GstVideoInfo *frame)
{
  const Fidelity *given = &chosen->fidelity;
  const char *codec = chosen->encoder->codec, *extension = job->kind->extension;

  if (wanted->has_alpha && !given->has_alpha && !job->is_picture)
    gs_run_note (job, "What is transparent becomes black, with %s in a %s file.", codec, extension);
  if (wanted->depth > 8 && given->depth == 8)
    gs_run_note (
        job, "The video becomes %s, with %s in a %s file.", name_shallow (frame), codec, extension);
  else if (wanted->depth > 10)
    gs_run_note (job, "The video's %d bits become 10.", wanted->depth);
  if (wanted->chroma > given->chroma)
    gs_run_note (job, "The video's chroma becomes %s, with %s%s in a %s file.",
        given->chroma == 420 ? "4:2:0" : "4:2:2", codec, given->has_alpha ? " and alpha" : "",
        extension);
  if (job->request->wishes.quality >= 0 && chosen->encoder->traits & GS_RUN_FOR_LABELS)
    gs_run_note (job, "--quality has no effect, since nothing is lost.");
}

GstElement *
gs_run_add_encoder (GsRunJob *job, const GstVideoInfo *frame, GstCaps **input, GError **error)
{
  const int render = gs_run_get_render (job->request);
  const GsRunWishes *wishes = &job->request->wishes;
  const Fidelity wanted = find_wanted (job, render, frame);
  g_autoptr (GPtrArray) encoders = gs_run_list_encoders (job->kind, wishes, render, error);
  g_autoptr (GArray) candidates = encoders ? rank (encoders, &wanted, frame) : NULL;
  g_autoptr (GError) first = NULL;

  if (!candidates)
    return NULL;
  for (guint i = 0; i < candidates->len; i++) {
    Candidate *candidate = &g_array_index (candidates, Candidate, i);
    GstElement *part = try_candidate (job, candidate, frame, first ? NULL : &first);

    if (!part)
      continue;
    note_losses (job, candidate, &wanted, frame);
    gs_run_report (job->request->report, "encoder", "element", candidate->encoder->element, "codec",
        candidate->encoder->codec, NULL);
    gs_run_label_colours (candidate->encoder, part);
    if (candidate->encoder->traits & GS_RUN_ALPHA_APART)
      gs_run_join_alpha (job, part);
    *input = gst_caps_copy (candidate->caps);
    if (is_hdr (frame) && (candidate->fidelity.depth == 8 || wanted.depth == 8) &&
        candidate->fidelity.chroma != GREY &&
        !gst_structure_has_field (gst_caps_get_structure (*input, 0), "colorimetry"))
      gst_caps_set_simple (*input, "colorimetry", G_TYPE_STRING, GST_VIDEO_COLORIMETRY_BT709, NULL);
    if (g_str_equal (candidate->encoder->codec, "prores") && !gs_render_is_grey (render) &&
        !gst_structure_has_field (gst_caps_get_structure (*input, 0), "colorimetry"))
      limit_range (*input, frame);
    return part;
  }
  if (first)
    g_propagate_error (error, g_steal_pointer (&first));
  else
    g_set_error (error, GS_ERROR, GS_ERROR_NOT_FOUND, "no %s%sencoder here takes video of %dx%d",
        wishes->codec ? wishes->codec : "", wishes->codec ? " " : "", frame->width, frame->height);
  return NULL;
}
