/* Plays each argument, a pipeline, on the first OpenCL device, with the forms of the kernels that a
 * GPU gets. A simulator would otherwise get the simpler forms for a CPU. */
#include "core/context.h"
#include "device/backend.h"
#include "gst/harness.h"

int
main (int argc, char **argv)
{
  g_autoptr (GError) error = NULL;

  gst_init (NULL, NULL);
  gst_gpuseg_register (NULL);
  g_autoptr (GstGpusegContext) context = gst_gpuseg_context_new ("opencl", -1, &error);
  g_assert_no_error (error);
  g_autoptr (GstContext) carrier = gst_gpuseg_context_pack (context, TRUE);

  gst_gpuseg_context_get_device (context)->info.is_gpu = TRUE;
  g_print ("%s\n", gst_gpuseg_context_get_device_name (context));
  for (int i = 1; i < argc; i++) {
    g_autoptr (GsRig) rig = gs_rig_parse (NULL, "%s", argv[i]);
    gst_element_set_context (rig->pipeline, carrier);
    gs_rig_start (rig);
    gs_rig_finish (rig);
  }
  return 0;
}
