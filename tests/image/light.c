/* Transfers and primaries, against the figures that their standards publish. */
#include <math.h>

#include "judge.h"
#include "support/support.h"

static GsFrameDesc
describe_as (const char *format, int width, GsTransfer transfer, GsPrimaries primaries)
{
  GsFrameDesc desc = describe (format, width, 2);

  desc.colour.matrix = primaries == GS_PRIMARIES_BT2020 ? GS_MATRIX_BT2020 : GS_MATRIX_BT709;
  desc.colour.transfer = transfer;
  desc.colour.primaries = primaries;
  return desc;
}

static void
test_colours_are_encoded (void)
{
  static const struct {
    const char *format;
    GsTransfer transfer;
    GsPrimaries primaries;
    guint32 argb;
    int codes[3];
  } cases[] = {
    /* BT.2408: white is 58% in PQ and 75% in HLG. */
    { "I420_10LE", GS_TRANSFER_PQ, GS_PRIMARIES_BT2020, 0xFFFFFF, { 573, 512, 512 } },
    { "I420_10LE", GS_TRANSFER_HLG, GS_PRIMARIES_BT2020, 0xFFFFFF, { 721, 512, 512 } },
    { "I420_10LE", GS_TRANSFER_PQ, GS_PRIMARIES_BT2020, 0x000000, { 64, 512, 512 } },
    { "I420_10LE", GS_TRANSFER_HLG, GS_PRIMARIES_BT2020, 0x000000, { 64, 512, 512 } },
    { "I420_10LE", GS_TRANSFER_SDR, GS_PRIMARIES_BT709, 0xFFFFFF, { 940, 512, 512 } },
    /* BT.2087: red is 0.6274, 0.0691 and 0.0164 of BT.2020's light. */
    { "RGB", GS_TRANSFER_SDR, GS_PRIMARIES_BT2020, 0xFF0000, { 210, 84, 46 } },
    /* And 0.8225, 0.0332 and 0.0171 of the light of Display P3, which has the curve of sRGB. */
    { "RGB", GS_TRANSFER_SDR, GS_PRIMARIES_DISPLAY_P3, 0xFF0000, { 234, 51, 35 } },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    GsFrameDesc desc = describe_as (cases[i].format, 2, cases[i].transfer, cases[i].primaries);
    double codes[GS_MAX_COMPONENTS];
    gs_colour_encode (desc.format, &desc.colour, cases[i].argb, codes);
    for (int c = 0; c < 3; c++)
      g_assert_cmpint (lround (codes[c]), ==, cases[i].codes[c]);
  }
}

int
main (int argc, char **argv)
{
  gs_test_init (&argc, &argv);
  g_test_add_func ("/light/colours-are-encoded", test_colours_are_encoded);
  return g_test_run ();
}
