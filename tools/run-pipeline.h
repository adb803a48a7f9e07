/* The pipeline behind `gpuseg run`. File names never pass through a pipeline description. */
#pragma once

#include <gst/gst.h>

/* Returns a pipeline that reads @input, passes it through @segment, and writes to the open file @fd
 * the kind of file that @output's extension names. */
GstElement *gs_run_pipeline_new (
    const char *input, GstElement *segment, const char *output, int fd, GError **error);
