/* Tells several probabilities that share out a pixel from ones that each score their class alone.
 * A graph that ends in sigmoids may have been trained either way, so it is shown a picture. */
#include "base/cache.h"
#include "segment/model/preparation.h"

#include <math.h>

#define GRID 9

/* A network that is unsure of a strange picture misses 1 a little, and in places. */
#define MAX_DEVIATION 0.25
#define MAX_STRAY_SHARE 0.1

/* Blocks of the 27 colours whose channels are dark, middling or bright. */
static float *
paint (const GsPictureInput *picture)
{
  float *values = g_try_new0 (float, (gsize) picture->width * picture->height * picture->channels);

  for (int y = 0; values && y < picture->height; y++) {
    for (int x = 0; x < picture->width; x++) {
      float *pixel = values + ((gsize) y * picture->width + x) * picture->channels;
      int colour = (y * GRID / picture->height * GRID + x * GRID / picture->width) * 7;

      for (int c = 0; c < MIN (picture->channels, 3); c++, colour /= 3)
        pixel[c] = ((float) (colour % 3) * 127.5f - picture->mean[c]) / picture->std[c];
    }
  }
  return values;
}

static gboolean
sums_to_one (const GsMaskOutput *mask, const float *scores, gsize n_pixels)
{
  gsize n_stray = 0;

  for (gsize i = 0; i < n_pixels; i++) {
    double sum = 0;

    for (int c = 0; c < mask->channels; c++, scores++)
      sum += mask->kind == GS_MASK_SIGMOID_LOGITS ? 1 / (1 + exp (-(double) *scores)) : *scores;
    n_stray += fabs (sum - 1) > MAX_DEVIATION;
  }
  return (double) n_stray <= MAX_STRAY_SHARE * (double) n_pixels;
}

gboolean
gs_network_probe_independence (GsNetwork *self, guint index, GError **error)
{
  GsMaskOutput *mask = &self->masks[index];
  g_autofree char *key =
      gs_cache_key ("independence " GS_VERSION, self->graph->key, mask->name, NULL);
  g_autoptr (GBytes) verdict = gs_cache_load (key);

  if (!verdict) {
    const gsize count = gs_shape_count (&gs_graph_output (self->graph, index)->shape);
    g_autofree float *picture = paint (&self->picture), *scores = g_try_new (float, count);

    if (!picture || !scores)
      return gs_fail (error, GS_ERROR_NO_MEMORY, "there is no memory to try it on a picture");
    if (!gs_graph_run_once (self->graph, picture, index, scores, error))
      return FALSE;
    verdict =
        g_bytes_new_static (sums_to_one (mask, scores, count / mask->channels) ? "n" : "y", 1);
    gs_cache_store (key, verdict);
  }
  mask->independent = *(const char *) g_bytes_get_data (verdict, NULL) == 'y';
  return TRUE;
}
