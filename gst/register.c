#include "core/context.h"
#include "core/mask-meta.h"
#include "elements/geometry.h"
#include "elements/gpusegment.h"

gboolean
gst_gpuseg_register (GstPlugin *plugin)
{
  GST_DEBUG_CATEGORY_INIT (gst_gpuseg_debug, "gpuseg", 0, "GPU warping, resizing and segmentation");
  gboolean ok = gst_gpuseg_mask_meta_get_info () != NULL;

  ok &= GST_ELEMENT_REGISTER (gpuwarp, plugin);
  ok &= GST_ELEMENT_REGISTER (gpuresize, plugin);
  ok &= GST_ELEMENT_REGISTER (gpusegment, plugin);
  return ok;
}
