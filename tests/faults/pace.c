/* An idle element takes no processor time, and an overloaded one stays current. The device is
 * slowed down by sleeping, so the machine's own speed hardly matters; bench-load has real work. */
#include "faults/load.h"
#include "faults/wrapper.h"
#include "gst/toys.h"

#define CAPS "format=RGBA,width=64,height=48"
#define FRAME_COST_US 30000
#define SECONDS 3

/* Other programs can starve this one for a while, and that can only make the figures worse. */
#define ATTEMPTS 5

/* The time starts right after a frame, when a spinning thread pool would show. */
static void
test_idle (GsDevice *device, gconstpointer state)
{
  g_autofree char *element =
      g_strdup_printf ("gpusegment render=blur model-file=\"%s\"", gs_toy ("colours"));
  const GsLoad load = { device, "format=RGBA,width=320,height=240", element };

  g_assert_cmpfloat (gs_load_idle (&load, GPOINTER_TO_INT (state), 1), <, 0.01);
}

typedef struct {
  const char *path, *element;
  double load, least_shown;
} Pace;

static const Pace paces[] = {
  { "/pace/overload/sink-reads", "gpuwarp rotation=10", 1.5, 0.5 },
  { "/pace/overload/queue", "gpuwarp rotation=10 ! queue", 1.5, 0.5 },
  /* The frames reach the sink late, but there is time for them all. */
  { "/pace/slow-but-enough", "gpuwarp rotation=10 ! videoconvert ! video/x-raw,format=BGRA", 0.7,
      0.95 },
};

static void
test_pace (GsDevice *device, gconstpointer data)
{
  const Pace *pace = data;
  const GsLoad load = { device, CAPS, pace->element };
  gboolean current = FALSE;

  if (g_getenv ("GPUSEG_TEST_EMULATED")) {
    g_test_skip ("an emulator cannot keep a live source's pace");
    return;
  }
  gs_wrapper_slow_down (FRAME_COST_US);
  for (int i = 0; i < ATTEMPTS && !current; i++) {
    /* On a busy machine, every sleep runs over. */
    const double capacity = MIN (gs_load_capacity (&load, 0.5), 1e6 / FRAME_COST_US);
    const GsLiveResult live = gs_load_live (&load, pace->load * capacity, SECONDS);
    g_test_message ("%u of %u shown, with a delay of %.0f ms, at worst %.0f", live.shown,
        live.offered, 1e3 * live.median_delay, 1e3 * live.worst_delay);
    g_assert_cmpuint (live.unprocessed, ==, 0);
    current = live.shown >= pace->least_shown * live.offered && live.worst_delay < 0.2;
  }
  gs_wrapper_slow_down (0);
  g_assert_true (current);
}

int
main (int argc, char **argv)
{
  gs_wrapper_install ();
  gs_rig_init (&argc, &argv);
  gs_test_add_per_backend ("/pace/idle/paused", test_idle, GINT_TO_POINTER (GST_STATE_PAUSED));
  gs_test_add_per_backend ("/pace/idle/starved", test_idle, GINT_TO_POINTER (GST_STATE_PLAYING));
  for (const Pace *pace = paces; pace < paces + G_N_ELEMENTS (paces); pace++)
    gs_test_add_per_backend (pace->path, test_pace, pace);
  return g_test_run ();
}
