/* A decoder knows one kind of model, and turns that model's outputs into masks. decoders.c lists
 * them. */
#pragma once

#include "segment/classes.h"
#include "segment/input.h"
#include "segment/model/reader.h"
#include "segment/objects/tracker.h"
#include "segment/prompted/agenda.h"

#define GS_MAX_MASKS 256
#define GS_MAX_DECODERS 16

/* One of the masks that each frame gets. */
typedef struct {
  const char *name;
  GsMatte *matte;
  GStrv label_names;
  guint first_class; /* the label of class 0; any label before it is the background */
} GsMask;

/* What a decoder has made of the last frame. Each decoder's own state starts with this. */
typedef struct {
  guint n_masks; /* at least 1; the first is the one that is rendered */
  GsMask *masks;
  GsSceneLayout scene; /* zeros unless there are objects */
  GsTracker *tracker;  /* where those are detected */
  GsAgenda *agenda;    /* where they are prompted */
} GsAnswer;

static inline gboolean
gs_answer_has_objects (const GsAnswer *answer)
{
  return answer->scene.max_objects > 0;
}

/* What it points at outlives the answer, except the settings. */
typedef struct {
  GsStages *stages;
  GsRunner *runner;
  GsInput *input;
  const GsStreamDesc *stream;
  const GsSettings *settings;
  GsRenderKind render;
} GsAnswerSetup;

/* One frame's work for a decoder. */
typedef struct {
  const GsMaskRun *run;
  const GsSettings *settings;
  const GsGuide *guide;
  float smoothing;            /* the setting, or 0 while the guide's motion is unknown */
  gboolean hides_all;         /* every class is foreground, so the first matte is inverted */
  const GsMaskPlanes *planes; /* for each mask */
  const GsBuffer *scene;      /* as the answer lays it out */
  double frame_rate;          /* 0 if unknown */
  const GsBuffer *notices;    /* see notices.h */
  const GsFrame *frame;
  double time; /* these two are as in GsSegmentJob */
  gint64 stamp;
} GsDecodeJob;

/* What a decoder does with frames. */
typedef struct {
  gboolean runs_network; /* else it has run, once, before decode() */

  /* Allocates and compiles all that frames will need. The default classes are selected. */
  GsAnswer *(*create) (const GsAnswerSetup *setup, GError **error);
  void (*free) (GsAnswer *answer);

  /* Sets the foreground, with the queue idle. Both lists are valid, @classes for the first mask. */
  gboolean (*select) (GsAnswer *answer, const char *classes, const char *objects, GError **error);

  /* Forgets the frames so far. */
  void (*reset) (GsAnswer *answer);

  /* Optional. Forgets only what a seek outdates. */
  void (*seek) (GsAnswer *answer);

  /* Optional. See gs_segmenter_succeed(). @earlier may be another decoder's. */
  gboolean (*succeed) (GsAnswer *answer, GsAnswer *earlier, gboolean is_same_scene, GError **error);

  /* Optional. Starts each frame, and says whether it calls for an inference. */
  gboolean (*begin) (
      GsAnswer *answer, const GsDecodeJob *job, gboolean *must_infer, GError **error);

  /* Each frame calls one of these: the first after an inference, and the second between two, when
   * the guide has marked what has changed since the last. They only enqueue. */
  gboolean (*decode) (GsAnswer *answer, const GsDecodeJob *job, GError **error);
  gboolean (*keep) (GsAnswer *answer, const GsDecodeJob *job, GError **error);
} GsAnswerOps;

struct GsDecoder {
  const char *name, *blurb;
  const GsReader *reader;
  const GsAnswerOps *ops;
};

/* Returns NULL past the last. */
const GsDecoder *gs_decoder_get (guint index);

/* The one that the overrides name, or else the first that recognises the results. */
const GsDecoder *gs_decoder_choose (GsPreparation *preparation, GError **error);

/* The one for a file of weights. It fails if @name, which may be NULL, is another's. */
const GsDecoder *gs_decoder_choose_for_weights (const char *name, GError **error);

/* A label for the background, and then one for each class. Classes that do not fit share one. */
GStrv gs_label_names_new (const GsMaskOutput *output);
