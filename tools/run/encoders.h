/* The encoders that `gpuseg run` knows, and which of them may serve a request. */
#pragma once

#include "run/kind.h"

#include <gst/gst.h>

typedef enum {
  GS_RUN_FOR_PICTURES = 1 << 0, /* any render but the labels */
  GS_RUN_FOR_LABELS = 1 << 1,   /* it keeps each grey level */
  GS_RUN_HAS_ALPHA = 1 << 2,
  GS_RUN_IS_HARDWARE = 1 << 3,
  GS_RUN_ALPHA_APART = 1 << 4, /* a second encoder takes the alpha, as WebM has it */
} GsRunTraits;

typedef struct {
  const char *codec, *element;
  GsRunTraits traits;
  const char *caps;     /* of its input, but for the size */
  const char *settings; /* in which @ stands for the quantiser */
  struct {
    int worst, usual, best;
  } quantiser;
  const char *live;           /* further settings, for frames that must come out soon */
  const char *before, *after; /* further elements, or NULL */
} GsRunEncoder;

/* The options. What has not been given is NULL or 0, and -1 for the quality. */
typedef struct {
  const char *codec; /* or an encoder's element */
  int quality;
  int depth, chroma; /* 8 or 10; 420, 422 or 444 */
} GsRunWishes;

/* The entries for @kind, @wishes and a GsRenderKind, best first and whether or not they are
 * installed. If there is none, the error says what would do. */
GPtrArray *gs_run_list_encoders (
    const GsRunKind *kind, const GsRunWishes *wishes, int render, GError **error);

/* As gst-launch-1.0 would take it. The encoder itself is named "encoder". With alpha apart, the
 * alpha's branch starts at "alpha-in" and ends in the appsink "alpha-out". */
char *gs_run_describe_encoder (const GsRunEncoder *encoder, int quality, gboolean is_live);
