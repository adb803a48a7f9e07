#pragma once

#include <gst/gst.h>

GST_ELEMENT_REGISTER_DECLARE (gpusegresults);
