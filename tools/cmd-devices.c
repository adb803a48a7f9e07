/* gpuseg devices */
#include "commands.h"
#include "device/device.h"

#include <stdio.h>

static void
print_device (const GsDeviceInfo *info)
{
  /* A listed device may still not work: it needs its compiler too. */
  g_autoptr (GError) error = NULL;
  g_autoptr (GsDevice) device = gs_device_open (info->backend, info->id, &error);

  printf ("%s %d: %s (%s, %u %s, %" G_GUINT64_FORMAT " MiB%s%s)\n", gs_backend_name (info->backend),
      info->id, info->name,
      !info->is_gpu          ? "CPU"
          : info->integrated ? "integrated GPU"
                             : "GPU",
      info->compute_units, info->is_gpu ? "compute units" : "threads", info->memory >> 20,
      *info->driver ? ", " : "", info->driver);
  if (!device || !gs_device_check_compiler (device, &error))
    printf ("  %s\n", error->message);
}

static void
print_backend (GsBackend backend)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (GArray) infos = gs_backend_list_devices (backend, &error);

  if (!infos)
    printf ("%s: none: %s\n", gs_backend_name (backend), error->message);
  for (guint i = 0; infos && i < infos->len; i++)
    print_device (&g_array_index (infos, GsDeviceInfo, i));
}

void
gs_cmd_print_devices (void)
{
  for (GsBackend backend = GS_BACKEND_CUDA; backend <= GS_BACKEND_CPU; backend++)
    print_backend (backend);
}

gboolean
gs_cmd_devices (int argc, char **argv, GError **error)
{
  const GsCmdSyntax syntax = {
    .summary = "Lists each back end's devices by their device-id, or why it has none."
  };
  if (!gs_cmd_parse (&syntax, &argc, &argv, error))
    return FALSE;

  gs_cmd_print_devices ();

  GsBackend backend = GS_BACKEND_AUTO;
  if (!gs_backend_apply_environment (&backend, error))
    return FALSE;
  g_autoptr (GsDevice) device = gs_device_open (backend, -1, error);
  if (!device)
    return FALSE;
  const GsDeviceInfo *info = gs_device_get_info (device);
  printf ("auto: %s %d%s\n", gs_backend_name (info->backend), info->id,
      backend == GS_BACKEND_AUTO ? "" : " (set by GPUSEG_BACKEND)");
  return TRUE;
}
