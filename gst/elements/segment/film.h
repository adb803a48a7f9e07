/* A video that loops behind the subject, in step with the stream's running time. A thread of its
 * own keeps a few frames ready on the device. */
#pragma once

#include "core/element/base.h"
#include "segment/segmenter.h"

typedef struct GsFilm GsFilm;

/* Leaves *@film playing the video that @background is from, for @element's @stream; or NULL, if it
 * is from none. */
void gs_film_follow (
    GsFilm **film, GstGpusegBase *element, GdkPixbuf *background, const GsStreamDesc *stream);

void gs_film_free (GsFilm *film);

/* Gives the video's frame for @work, or leaves @backdrop alone if there has been none yet. It waits
 * for the decoder unless the stream is live. If the video has failed, its last frame stays, and one
 * warning is posted. */
gboolean gs_film_show (GsFilm *film, const GstGpusegWork *work, GstClockTime running_time,
    GsBackdrop *backdrop, GError **error);
