/* The files of OpenCV, Kalibr and ROS as a tree, with their departures from YAML and JSON. */
#pragma once

#include "base/document.h"

/* Overwrites @text, which is UTF-8 with plain newlines. */
GsItem *gs_lens_document_parse (char *text, GError **error);
