#include "core/context.h"
#include "core/meta/mask-meta.h"
#include "core/meta/objects-meta.h"
#include "device/exit.h"
#include "elements/geometry.h"
#include "elements/gpusegment.h"
#include "elements/gpusegresults.h"

#include <dlfcn.h>

/* The registry notices only when the plugin's own file changes, and the elements are not in it. */
static void
depend_on_this_library (GstPlugin *plugin)
{
  static const char marker;
  Dl_info library;

  if (!dladdr (&marker, &library))
    return;
  g_autofree char *path = g_canonicalize_filename (library.dli_fname, NULL);
  g_autofree char *folder = g_path_get_dirname (path);
  g_autofree char *name = g_path_get_basename (path);
  gst_plugin_add_dependency_simple (plugin, NULL, folder, name, GST_PLUGIN_DEPENDENCY_FLAG_NONE);
}

gboolean
gst_gpuseg_register (GstPlugin *plugin)
{
  GST_DEBUG_CATEGORY_INIT (gst_gpuseg_debug, "gpuseg", 0, "GPU warping, resizing and segmentation");
  gboolean ok = gst_gpuseg_mask_meta_get_info () && gst_gpuseg_objects_meta_get_info ();

  /* This is usually the thread that will exit, whichever opens the device. */
  gs_exit_come_first ();
  if (plugin)
    depend_on_this_library (plugin);
  ok &= GST_ELEMENT_REGISTER (gpuwarp, plugin);
  ok &= GST_ELEMENT_REGISTER (gpuresize, plugin);
  ok &= GST_ELEMENT_REGISTER (gpusegment, plugin);
  ok &= GST_ELEMENT_REGISTER (gpusegresults, plugin);
  return ok;
}
