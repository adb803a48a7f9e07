/* HDR and wide gamuts through the elements: what the caps say, and that the pixels agree. */
#include "gst/toys.h"

#define MASTERING \
  ",mastering-display-info=(string)34000:16000:13250:34500:7500:3000:15635:16450:10000000:1," \
  "content-light-level=(string)1000:400"
#define PQ "format=I420_10LE,colorimetry=bt2100-pq" MASTERING
#define HLG "format=P010_10LE,colorimetry=bt2100-hlg"
#define SEGMENT "gpusegment model-file=TOY "

static const int grey[4] = { 128, 128, 128, 255 };

static GsRig *
new_rig (GsDevice *device, const char *elements)
{
  g_autoptr (GString) description = g_string_new (elements);
  g_autofree char *path = g_strdup_printf ("\"%s\"", gs_toy ("red"));

  g_string_replace (description, "TOY", path, 0);
  return gs_rig_new (device, "%s", description->str);
}

static GstSample *
flat (const char *fields, const int *codes)
{
  g_autofree char *all = g_strconcat ("width=64,height=48,", fields, NULL);
  return gs_sample_paint (all, gs_paint_flat, codes);
}

static void
test_tags (GsDevice *device, gconstpointer data)
{
  static const struct {
    const char *in, *elements, *format, *colorimetry;
  } cases[] = {
    { PQ, "gpuwarp rotation=5", "I420_10LE", "bt2100-pq" },
    { PQ, SEGMENT "render=blur", "I420_10LE", "bt2100-pq" },
    { PQ, "gpuresize ! video/x-raw,format={I420,NV12,P010_10LE}", "P010_10LE", "bt2100-pq" },
    { PQ, "gpuresize ! video/x-raw,colorimetry={bt709,bt2100-hlg,bt2100-pq}", "I420_10LE",
        "bt2100-pq" },
    { PQ, "gpuresize ! video/x-raw,colorimetry=bt709;video/x-raw,format=P010_10LE", "P010_10LE",
        "bt2100-pq" },
    { PQ, "gpuresize ! video/x-raw,colorimetry={bt709,bt2100-hlg}", "I420_10LE", "bt2100-hlg" },
    { PQ, "gpuresize ! video/x-raw,colorimetry=bt709", "I420_10LE", "bt709" },
    { PQ, "gpuresize ! video/x-raw,format=I420", "I420", "bt601" },
    { PQ, "gpuresize ! video/x-raw,format=I420,height=720", "I420", "bt709" },
    { PQ, "gpuresize ! video/x-raw,format=I420,colorimetry={bt2100-pq,bt709}", "I420", "bt709" },
    { PQ, SEGMENT "render=alpha", "RGBA", "sRGB" },
    { PQ, SEGMENT "render=mask", "GRAY8", "1:4:7:1" },
    { PQ, SEGMENT "render=mask ! video/x-raw,colorimetry={bt2100-pq,bt709,sRGB}", "GRAY8", "sRGB" },
    { HLG, SEGMENT "render=labels", "GRAY8", "1:4:7:1" },
    { HLG, SEGMENT "render=none ! video/x-raw,format=NV12", "NV12", "bt601" },
    { HLG, "gpuresize ! video/x-raw,format=BGRx", "BGRx", "sRGB" },
    { "format=GRAY8,colorimetry=bt2100-hlg", SEGMENT "render=mask", "GRAY8", "1:4:7:1" },
    /* videoconvert would keep the curve, in 8 bits or under another tag. */
    { PQ, SEGMENT "! videoconvert ! video/x-raw,format=I420", "I420", "bt601" },
    { PQ, SEGMENT "! queue ! videoconvert ! video/x-raw,format={NV12,P010_10LE}", "P010_10LE",
        "bt2100-pq" },
    { PQ, SEGMENT "! videoconvert", "I420_10LE", "bt2100-pq" },
    /* Some cameras record HLG in 8 bits. */
    { "format=NV12,colorimetry=bt2100-hlg", "gpuresize ! video/x-raw,format=I420", "I420",
        "bt2100-hlg" },
    { "format=NV12,colorimetry=bt709", "gpuresize ! video/x-raw,colorimetry=bt2100-pq", "P010_10LE",
        "bt2100-pq" },
    { "format=NV12,colorimetry=bt2020", "gpuresize ! video/x-raw,format=I420", "I420", "bt2020" },
    { "format=NV12,colorimetry=bt2020", "gpuresize ! video/x-raw,format=RGB", "RGB", "sRGB" },
    { "format=RGB,colorimetry=1:1:7:11", "gpuresize ! video/x-raw,format=I420", "I420",
        "2:4:7:11" },
    { "format=RGB,colorimetry=1:1:1:1", "gpuresize ! video/x-raw,format=I420", "I420", "2:4:1:1" },
    /* Only the curve is named. */
    { "format=P010_10LE,colorimetry=0:0:14:0", "gpuwarp rotation=5", "P010_10LE", "bt2100-pq" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_test_message ("%s ! %s", cases[i].in, cases[i].elements);
    g_autoptr (GsRig) rig = new_rig (device, cases[i].elements);
    g_autoptr (GstSample) out = gs_rig_process (rig, flat (cases[i].in, grey));
    const GstStructure *caps = gst_caps_get_structure (gst_sample_get_caps (out), 0);
    const gboolean has_mastering =
        g_str_equal (cases[i].in, PQ) && g_str_equal (cases[i].colorimetry, "bt2100-pq");

    g_assert_cmpstr (gst_structure_get_string (caps, "format"), ==, cases[i].format);
    g_assert_cmpstr (gst_structure_get_string (caps, "colorimetry"), ==, cases[i].colorimetry);
    g_assert_cmpint (gst_structure_has_field (caps, "mastering-display-info"), ==, has_mastering);
    g_assert_cmpstr (gst_structure_get_string (caps, "content-light-level"), ==,
        has_mastering ? "1000:400" : NULL);
  }
}

#define WHITE_BEHIND SEGMENT "render=replace background-color=0xffffffff"
#define AS_SRGB " ! video/x-raw,format=RGBx,colorimetry=sRGB"
#define TO_PQ "gpuresize ! video/x-raw,format=P010_10LE,colorimetry=bt2100-pq"

/* By BT.2408, white is 58% in PQ and 75% in HLG. By BT.2087, BT.709's red is 0.6274, 0.0691 and
 * 0.0164 of BT.2020's primaries, in light. */
static void
test_values (GsDevice *device, gconstpointer data)
{
  static const struct {
    const char *in;
    int codes[4];
    const char *elements;
    int least, most; /* of the first component */
  } cases[] = {
    { PQ, { 64, 512, 512 }, WHITE_BEHIND, 572, 574 },
    { HLG, { 64, 512, 512 }, WHITE_BEHIND, 720, 722 },
    { PQ, { 64, 512, 512 }, WHITE_BEHIND " ! video/x-raw,format=I420", 234, 236 },
    { "format=RGB", { 255, 255, 255 }, TO_PQ, 572, 574 },
    { PQ, { 573, 512, 512 }, "gpuresize ! video/x-raw,colorimetry=bt2100-hlg", 719, 723 },
    /* Tone mapping leaves room above white. With its curve kept, it would be 143. */
    { PQ, { 573, 512, 512 }, "gpuwarp rotation=5 ! video/x-raw,format=I420", 195, 235 },
    { "format=RGB,colorimetry=1:1:5:7", { 210, 84, 46 },
        "gpuresize ! video/x-raw,colorimetry=1:1:5:1", 252, 255 },
    /* A quarter of the light is 137 in sRGB, and a network sees that too. */
    { "format=RGB,colorimetry=1:1:1:1", { 64, 128, 96 }, "gpuresize ! video/x-raw,colorimetry=sRGB",
        136, 138 },
    { "format=RGB,colorimetry=1:1:1:1", { 110, 0, 0 }, SEGMENT "render=mask", 245, 255 },
    { "format=RGB,colorimetry=1:1:10:1", { 194, 0, 0 },
        "gpuresize ! video/x-raw,colorimetry=1:1:9:1", 178, 180 },
    /* Formats that we do not take. BT.709 makes this luma 16 in RGB, and this RGB 85 in luma. */
    { "format=Y41B", { 30, 128, 128 }, "videoconvert ! gpuwarp rotation=5" AS_SRGB, 13, 19 },
    { "format=GBR", { 208, 48, 32 },
        "videoconvert ! gpuwarp rotation=5 ! video/x-raw,format=I420,colorimetry=bt709", 84, 86 },
    { "format=Y444,colorimetry=sRGB", { 235, 128, 128 }, "gpuresize" AS_SRGB, 255, 255 },
    /* In PQ this red's signal is near a half, where the toy is undecided. */
    { "format=RGB", { 255, 0, 0 }, TO_PQ " ! " SEGMENT "render=mask", 250, 255 },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_test_message ("%s ! %s", cases[i].in, cases[i].elements);
    g_autoptr (GsRig) rig = new_rig (device, cases[i].elements);
    g_autoptr (GstSample) out = gs_rig_process (rig, flat (cases[i].in, cases[i].codes));
    g_assert_cmpint (gs_sample_at (out, 0, 32, 24), >=, cases[i].least);
    g_assert_cmpint (gs_sample_at (out, 0, 32, 24), <=, cases[i].most);
  }
}

static void
test_shallow_hdr_is_refused (GsDevice *device, gconstpointer data)
{
  static const char *const cases[][2] = {
    { "gpuresize ! video/x-raw,format=I420,colorimetry=bt2100-hlg", "8 bits of I420" },
    { SEGMENT "render=mask ! video/x-raw,colorimetry=bt2100-hlg", "a mask has no HDR" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (GsRig) rig = new_rig (device, cases[i][0]);
    gs_rig_push (rig, flat (HLG, grey));
    gs_rig_expect_error (rig, cases[i][1]);
  }
}

int
main (int argc, char **argv)
{
  gs_rig_init (&argc, &argv);
  gs_test_add_on_cpu ("/colorimetry/tags", test_tags, NULL);
  gs_test_add_per_backend ("/colorimetry/values", test_values, NULL);
  gs_test_add_on_cpu ("/colorimetry/shallow-hdr-is-refused", test_shallow_hdr_is_refused, NULL);
  return g_test_run ();
}
