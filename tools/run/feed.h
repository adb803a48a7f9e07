/* Hands a stream's frames and sound to a job, on one time line across all its connections. The time
 * without a connection stays in it. Any thread may call these. */
#pragma once

#include "run/job.h"

#define GS_RUN_FEED_SOUND "audio/x-raw,format=S16LE,layout=interleaved,rate=48000,channels=2"

typedef struct GsRunFeed GsRunFeed;

GsRunFeed *gs_run_feed_new (GsRunJob *job);
void gs_run_feed_free (GsRunFeed *feed);

/* Builds the job's branches for the video that @pad is about to get. Call it once. */
gboolean gs_run_feed_build (GsRunFeed *feed, GstPad *pad, gboolean has_sound, GError **error);

/* These bracket a connection. Closing also ends any wait in the two functions below. */
void gs_run_feed_open (GsRunFeed *feed);
void gs_run_feed_close (GsRunFeed *feed);

/* Both take a buffer that has come to @pad. If the job is behind, a frame is dropped if it
 * @is_paced by its source, and else waits. Sound waits for its connection's first frame. */
void gs_run_feed_video (GsRunFeed *feed, GstPad *pad, GstBuffer *frame, gboolean is_paced);
void gs_run_feed_sound (GsRunFeed *feed, GstPad *pad, GstBuffer *sound);

/* Ends the job's streams. Returns FALSE if there has been no frame. */
gboolean gs_run_feed_end (GsRunFeed *feed);
