/* What an element costs when idle, and what it shows when overloaded.
 *
 * usage: bench-load BACKEND SECONDS CAPS-FIELDS ELEMENT [idle|overload] */
#include "faults/load.h"
#include "core/gpuseg.h"

static void
report_idle (const GsLoad *load, double seconds)
{
  g_print ("PAUSED: %.3f%% of a core\n", 100 * gs_load_idle (load, GST_STATE_PAUSED, seconds));
  g_print ("starved: %.3f%% of a core\n", 100 * gs_load_idle (load, GST_STATE_PLAYING, seconds));
  for (int rate = 5; rate <= 20; rate *= 2) {
    const GsLiveResult live = gs_load_live (load, rate, seconds);
    g_print ("%d fps: %.2f%% of a core, %.2f ms a frame\n", rate, 100 * live.cpu_seconds / seconds,
        1e3 * live.cpu_seconds / live.offered);
  }
}

static void
report_overload (const GsLoad *load, double seconds)
{
  const double capacity = gs_load_capacity (load, 1);
  const GsLiveResult live = gs_load_live (load, 1.5 * capacity, seconds);

  g_print (
      "1.5 x %.0f fps: %.0f%% of %u frames shown, %u unprocessed; delay %.0f ms, at worst %.0f\n",
      capacity, 100.0 * live.shown / live.offered, live.offered, live.unprocessed,
      1e3 * live.median_delay, 1e3 * live.worst_delay);
}

int
main (int argc, char **argv)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (GsDevice) device = NULL;
  GsBackend backend;

  gst_init (&argc, &argv);
  gst_gpuseg_register (NULL);
  if (argc < 5 || !gs_backend_parse (argv[1], &backend, &error) ||
      !(device = gs_device_open (backend, -1, &error))) {
    g_printerr ("%s\n",
        error ? error->message
              : "usage: bench-load BACKEND SECONDS CAPS-FIELDS ELEMENT [idle|overload]");
    return 1;
  }

  const GsLoad load = { device, argv[3], argv[4] };
  const double seconds = g_ascii_strtod (argv[2], NULL);
  g_print ("%s: %s\n", argv[1], gs_device_get_info (device)->name);
  if (g_strcmp0 (argv[5], "overload") != 0)
    report_idle (&load, seconds);
  if (g_strcmp0 (argv[5], "idle") != 0)
    report_overload (&load, seconds);
  return 0;
}
