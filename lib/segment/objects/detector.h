/* From a network's head to a frame's detections, best first, all on the device. */
#pragma once

#include "segment/classes.h"
#include "segment/input.h"

/* Read-only outside detector.c. */
typedef struct {
  GsFindParams params;
  const GsBuffer *tensors, *views;
  GsExtent patch; /* the most cells of the masks that one view's object covers */
  GsBuffer *classes, *surveys, *candidates, *lists, *merged;

  /* The results. */
  GsBuffer *tally;
  GsBuffer *found; /* lists of max_found detections, of which number @list is the frame's */
  int list;
  GsBuffer *covers; /* the boxes of those past the lists' ends */
} GsDetector;

/* @runner and @input must outlive the result. It keeps @max_found detections of a frame. */
GsDetector *gs_detector_new (GsDevice *device, const GsRunner *runner, const GsInput *input,
    GsOrientation orientation, int max_found, GError **error);
void gs_detector_free (GsDetector *detector);

/* With the queue idle. */
gboolean gs_detector_select (GsDetector *detector, const GsClassSet *classes, GError **error);

/* Follows an inference, with a tally of zeros. An @nms_iou of 1 suppresses nothing. */
gboolean gs_detector_run (
    GsDetector *detector, const GsMaskRun *run, float least_score, float nms_iou, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsDetector, gs_detector_free)
