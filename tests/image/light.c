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

/* Converts a row of greys, given as 10-bit luma in BT.2020's primaries, to the same. */
static void
convert_greys (GsDevice *device, GsTransfer from, GsTransfer to, int *lumas, int count)
{
  GsPassConfig config = { describe_as ("I420_10LE", 2 * count, from, GS_PRIMARIES_BT2020),
    describe_as ("I420_10LE", 2 * count, to, GS_PRIMARIES_BT2020), .method = GS_METHOD_NEAREST };
  g_autoptr (GsPass) pass = build_pass (device, &config);
  g_autoptr (Picture) in = picture_new (&config.in, LAYOUT_ALIGNED);
  g_autoptr (Picture) out = picture_new (&config.out, LAYOUT_ALIGNED);
  GsGeometry geometry = gs_geometry_default (&config);

  for (int i = 0; i < 4 * count; i++) {
    picture_paint (in, i / 2, i % 2, 0);
    picture_write (in, 0, i / 2, i % 2, lumas[i / 4]);
  }
  run_pass (device, pass, in, out, &geometry);
  for (int i = 0; i < count; i++) {
    lumas[i] = gs_reference_read (&out->desc, &out->frame, 0, 2 * i, 0);
    for (int c = 1; c < 3; c++)
      g_assert_cmpint (gs_reference_read (&out->desc, &out->frame, c, i, 0), ==, 512);
  }
}

/* Black, BT.2408's grey card of 26 cd/m2, 100 cd/m2, white, 400 and 1000 cd/m2. */
enum { N_GREYS = 6, WHITE = 3 };
static const int greys[][N_GREYS] = {
  [GS_TRANSFER_SDR] = { 64, 436, 716, 940 },
  [GS_TRANSFER_PQ] = { 64, 397, 509, 573, 636, 723 },
  [GS_TRANSFER_HLG] = { 64, 396, 616, 721, 816, 940 },
};

static void
test_greys_keep_their_light (GsDevice *device)
{
  for (guint i = 0; i < count_cases (device, 3, 6); i++) {
    GsTransfer from = i % 3, to = (from + 2 - i / 3) % 3;
    int lumas[N_GREYS], count = from == GS_TRANSFER_SDR ? WHITE + 1 : N_GREYS;
    memcpy (lumas, greys[from], sizeof lumas);
    convert_greys (device, from, to, lumas, count);
    for (int g = 0; g < (to == GS_TRANSFER_SDR ? WHITE : count); g++)
      g_assert_cmpint (ABS (lumas[g] - greys[to][g]), <=, 1);
    /* Tone mapping leaves white near white, and a little room above it. */
    if (to == GS_TRANSFER_SDR) {
      g_assert_cmpint (lumas[WHITE], >, 64 + 0.9 * 876);
      g_assert_cmpint (lumas[WHITE + 1], >, lumas[WHITE] + 20);
      g_assert_cmpint (lumas[WHITE + 2], >, lumas[WHITE + 1] + 10);
      g_assert_cmpint (lumas[WHITE + 2], ==, 940);
    }
  }
}

static void
test_network_sees_sdr (GsDevice *device)
{
  static const guint32 skins[] = { 0xD9AC94, 0xC68642, 0x8D5524, 0x4A2C1D, 0x767676 };

  for (guint n = 0; n < count_cases (device, 1, 3); n++) {
    GsTransfer transfer = GS_TRANSFER_HLG - n;
    GsPassConfig config = { describe_as ("P010_10LE", 2, transfer, GS_PRIMARIES_BT2020),
      .tensor = { 1, 1, FALSE, GS_TENSOR_BGR, 3, 3, 1, { 0 }, { 1, 1, 1 } },
      .method = GS_METHOD_BILINEAR };
    GsFrameDesc block = describe ("GRAY8", 3 * sizeof (float), 1);
    g_autoptr (GsPass) pass = build_pass (device, &config);
    g_autoptr (Picture) in = picture_new (&config.in, LAYOUT_ALIGNED);
    g_autoptr (Picture) out = picture_new (&block, LAYOUT_ALIGNED);
    GsGeometry geometry = gs_geometry_default (&config);
    const float *levels = (const float *) gs_plane_row (&out->frame.planes[0], 0);
    for (guint s = 0; s < G_N_ELEMENTS (skins); s++) {
      for (int i = 0; i < 4; i++)
        picture_paint (in, i / 2, i % 2, skins[s]);
      run_pass (device, pass, in, out, &geometry);
      for (int c = 0; c < 3; c++)
        g_assert_cmpfloat_with_epsilon (levels[c], skins[s] >> 8 * c & 255, 2.5);
    }
  }
}

/* A warp's border goes through the conversion, and must not be tone mapped with the picture. */
static void
test_borders_keep_their_colour (GsDevice *device)
{
  static const guint32 borders[] = { 0xFF000000, 0xFFFFFFFF, 0xFFF0E080, 0xFF727272 };
  GsFrameDesc sides[] = { describe_as ("RGB", 8, GS_TRANSFER_SDR, GS_PRIMARIES_BT709),
    describe_as ("P010_10LE", 8, GS_TRANSFER_PQ, GS_PRIMARIES_BT2020) };

  for (guint i = 0; i < count_cases (device, 1, 4); i++) {
    GsPassConfig config = { sides[1 - i % 2], sides[i % 2],
      .map = i / 2 ? GS_MAP_RESIZE : GS_MAP_PERSPECTIVE, .method = GS_METHOD_NEAREST };
    g_autoptr (GsPass) pass = build_pass (device, &config);
    g_autoptr (Picture) in = picture_new (&config.in, LAYOUT_ALIGNED);
    g_autoptr (Picture) out = picture_new (&config.out, LAYOUT_ALIGNED);
    GsGeometry geometry = gs_geometry_default (&config);
    geometry.target.width = 2;
    geometry.matrix[2] = 6;
    for (guint b = 0; b < G_N_ELEMENTS (borders); b++) {
      geometry.border = borders[b];
      run_pass (device, pass, in, out, &geometry);
      assert_pixel (out, 6, 0, borders[b], b < 2 ? 0 : 2);
    }
  }
}

/* Every pair of transfers and of primaries. The first two are Display P3 to BT.709, and HLG to PQ.
 */
static void
test_follows_the_reference (GsDevice *device)
{
  for (guint n = 0; n < count_cases (device, 2, 81); n++) {
    guint i = (6 + 59 * n) % 81;
    GsPassConfig config = { describe_as (i % 2 ? "P010_10LE" : "RGBA", 150, i / 27, i / 3 % 3),
      describe_as (i % 4 < 2 ? "RGB" : "I420_10LE", 100, i / 9 % 3, i % 3),
      .map = i % 5 ? GS_MAP_RESIZE : GS_MAP_PERSPECTIVE, .method = GS_METHOD_BILINEAR };
    g_autoptr (GsPass) pass = build_pass (device, &config);
    GsGeometry geometry = gs_geometry_default (&config);
    judge_pass (device, pass, &config, &geometry, LAYOUT_ALIGNED);
  }
}

int
main (int argc, char **argv)
{
  gs_test_init (&argc, &argv);
  g_test_add_func ("/light/colours-are-encoded", test_colours_are_encoded);
  add_per_form ("/light/greys-keep-their-light", test_greys_keep_their_light);
  add_per_form ("/light/network-sees-sdr", test_network_sees_sdr);
  add_per_form ("/light/borders-keep-their-colour", test_borders_keep_their_colour);
  add_per_form ("/light/follows-the-reference", test_follows_the_reference);
  return g_test_run ();
}
