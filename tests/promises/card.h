/* Numbered test cards: a red box on a dark ground. The colours and the box's place tell the number
 * at any size, so a stale, torn or misplaced frame shows in whichever rows it affects. */
#pragma once

#include <gst/video/video.h>

#define GS_CARD_DURATION (GST_SECOND / 25)

/* The properties of a gpusegment whose foreground is the box. It takes the path gs_card_model(). */
#define GS_CARD_SEGMENTER \
  "gpusegment model-file=\"%s\" classes=1 smoothing=0 mean=\"<0>\" std=\"<255>\""

const char *gs_card_model (void);

/* The number of the card that belongs at @buffer's time. */
guint gs_card_number (GstBuffer *buffer);

/* For 8-bit formats. YUV is limited-range BT.601, and sizes are at least 64. */
void gs_card_paint (GstVideoFrame *frame, guint number);

/* What has been done to a card on its way. All zeros: nothing but scaling. */
typedef struct {
  gboolean turned;   /* by 180 degrees */
  double zoom;       /* about the centre, at least 1; 0 means 1 */
  guint32 backdrop;  /* 0xAARRGGBB in place of the ground, unless 0 */
  gboolean is_matte; /* render=mask */
  int tolerance;     /* further levels, for a lossy codec */
} GsCardLook;

/* Compares every sample that is not near the box's edge, and those of a mask meta's labels. Returns
 * what is wrong, or NULL. */
char *gs_card_judge (GstBuffer *buffer, const GstCaps *caps, guint number, const GsCardLook *look);
