/* Calibration files in the forms that people save them in, and broken ones. */
#include "image/lens/calibration.h"

#include <locale.h>
#include <string.h>

#include "support/support.h"

#define K "[500.5, 0, 320, 0, 510, 240.25, 0, 0, 1]"
#define D "[-0.25, 0.125, 0.001, -0.002, 0.5]"
#define INTRINSICS "[500.5, 510, 320, 240.25]"
#define SIZE "image_width: 640\nimage_height: 480\n"
#define CAMERA SIZE "camera_matrix: " K "\n"

static const char *const forms[] = {
  /* OpenCV 2 to 4. */
  "%YAML:1.0\ncalibration_time: \"Bob\\'s Mon 1: 2\"\n" SIZE "# flags: +zero_tangent_dist\n"
  "camera_matrix: !!opencv-matrix\n   rows: 3\n   cols: 3\n   dt: d\n"
  "   data: [ 5.0050000000000000e+02, 0., 3.2e+02, 0.,\n       510., 2.4025E2, 0., 0., 1. ]\n"
  "distortion_coefficients: !!opencv-matrix\n   rows: 5\n   cols: 1\n   dt: d\n   data: " D "\n"
  "features:\n   - { x:167, y:49 }\navg_reprojection_error: .Nan\n",
  "<?xml version=\"1.0\"?>\n<opencv_storage>\n<!-- caf\xE9 -->\n"
  "<cameraMatrix type_id=\"opencv-matrix\"><rows>3</rows><cols>3</cols><dt>d</dt><data>\n"
  "\t500.5 0. 320. 0. 510. <!-- fy --> 240.25\n0. 0. 1.</data></cameraMatrix>\n"
  "<cameraResolution>\n  640 480</cameraResolution>\n"
  "<dist_coeffs><_>-.25</_><_>.125</_><_>1e-3</_><_>-2e-3</_><_>+.5</_></dist_coeffs>\n"
  "</opencv_storage>\n",
  "{\n\t\"time\": \"a \\\" // b\"\n\t// flags: none\n\t,\n\t\"dist\":[" D "],/* \" */\n"
  "\t\"mtx\":[[500.5,0,320],[0,510,240.25],[0,0,1]],\"image_size\":[640,480]}\n",
  /* ROS's file, its message, and one camera among other settings. */
  CAMERA "distortion_model: plumb_bob\ndistortion_coefficients:\n  data: " D
         "\n  cols: 5\n  rows: 1\n"
         "rectification_matrix: {rows: 3, cols: 3, data: [1, 0, 0, 0, 1, 0, 0, 0, 1]}\n"
         "projection_matrix: [500.5, 0, 320, 0, 0, 510, 240.25, 0, 0, 0, 1, 0]\n",
  "height: 480\nwidth: 640\ndistortion_model: \"plumb_bob\"\nD: " D "\nK: " K "\n"
  "R: [0, 0, 0, 0, 0, 0, 0, 0, 0]\nP: [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]\n"
  "roi:\n  height: 0\n  width: 0\n---\n",
  "width: 9\nfront:\n  K: " K "\n  R: [0, 1, 0, 1, 0, 0, 0, 0, 1]\n  resolution: [640, 480]\n"
  "  D:\n  - -0.25\n  - 0.125\n  - 1e-3\n  - -0.002\n  - 0.5\n",
  /* The ost.txt of ROS's calibrator. */
  "# oST version 5.0 parameters\n\n\n[image]\n\nwidth\n640\n\nheight\n480\n\n[narrow_stereo]\n\n"
  "camera matrix\n500.500000 0.000000 320.000000\n0.000000 510.000000 240.250000\n0 0 1\n\n"
  "distortion\n-0.250000 0.125000 0.001000 -0.002000 0.500000\n\n"
  "rectification\n1 0 0\n0 1 0\n0 0 1\n\nprojection\n500.5 0 320 0\n0 510 240.25 0\n0 0 1 0\n",
  /* Kalibr's keys. */
  "cam0:\n  cam_overlaps: []\n  camera_model: pinhole\n  distortion_coeffs: " D "\n"
  "  distortion_model: radtan\n  intrinsics: " INTRINSICS "\n  resolution: [640, 480]\n",
  "note: \"the \xE2\x80\x9Cleft\xE2\x80\x9D one\"\nintrinsics: {K: " K ", D: " D
  ", DIM: [640, 480]}\n",
};

static void
assert_reads (const char *bytes, gsize size)
{
  const GsCalibration expected = { GS_MAP_PINHOLE, 640, 480,
    { 500.5, 0, 320, 0, 510, 240.25, 0, 0, 1 }, { -0.25, 0.125, 0.001, -0.002, 0.5 },
    { 1, 0, 0, 0, 1, 0, 0, 0, 1 }, { 500.5, 0, 320, 0, 510, 240.25, 0, 0, 1 } };
  g_autoptr (GError) error = NULL;
  GsCalibration got;

  gs_calibration_parse (&got, bytes, size, GS_LENS_AUTO, &error);
  g_assert_no_error (error);
  g_assert_true (got.map == expected.map && got.width == 640 && got.height == 480);
  for (int i = 0; i < 9; i++) {
    g_assert_cmpfloat (got.camera[i], ==, expected.camera[i]);
    g_assert_cmpfloat (got.coefficients[i % 8], ==, expected.coefficients[i % 8]);
    g_assert_cmpfloat (got.rectification[i], ==, expected.rectification[i]);
    g_assert_cmpfloat (got.projection[i], ==, expected.projection[i]);
  }
}

static void
test_forms (gconstpointer locale)
{
  if (!setlocale (LC_ALL, locale)) {
    gs_test_missing ("locales", "the locale is not installed");
    return;
  }
  for (guint i = 0; i < G_N_ELEMENTS (forms); i++) {
    g_autoptr (GString) windows = g_string_new (forms[i]);
    g_autofree char *valid = g_utf8_make_valid (forms[i], -1);
    gsize size;
    g_autofree char *wide = g_convert (valid, -1, "UTF-16", "UTF-8", NULL, &size, NULL);

    g_test_message ("form %u", i);
    assert_reads (forms[i], strlen (forms[i]));
    assert_reads (wide, size);
    g_string_replace (g_string_prepend (windows, "\xEF\xBB\xBF"), "\n", "\r\n", 0);
    assert_reads (windows->str, windows->len);
  }
  g_assert_nonnull (setlocale (LC_ALL, "C"));
}

static void
test_kalibr_fisheye (void)
{
  static const char text[] =
      "cam0:\n  camera_model: pinhole\n  intrinsics: " INTRINSICS "\n"
      "  distortion_model: equidistant\n  distortion_coeffs: [0.1, 0.2, 0.3, 0.4]\n";
  GsCalibration got;

  g_assert_true (gs_calibration_parse (&got, text, strlen (text), GS_LENS_AUTO, NULL));
  g_assert_cmpint (got.map, ==, GS_MAP_FISHEYE);
  g_assert_cmpfloat (got.coefficients[3], ==, 0.4);
}

static void
test_faults (void)
{
  static const char *const cases[][2] = {
    { "", "camera_matrix is missing" },
    { CAMERA, "distortion_coefficients is missing" },
    { CAMERA "D: [0.1, 0, 0, 0]", "set lens-model" },
    { CAMERA "D: [0.1, 0, 0]", "D has 3 numbers" },
    { CAMERA "D: {rows: 1, cols: 5, data: [0,1, 0, 0,2, 0, 0,3]}",
        "D has 8 numbers, but its rows" },
    { CAMERA "D: [-0,28, 0,07, 0,1, 0,2]", "decimal commas" },
    { CAMERA "D: [0.1, .Nan, 0, 0, 0]", "D holds \".Nan\"" },
    { CAMERA "D: [0, 0, 0, 0, 0, 0, 0, 0, 0.1, 0, 0, 0]", "thin prism" },
    { CAMERA "D: " D "\ndistortion_model: equidistant", "a fisheye has 4" },
    { CAMERA "D: " D "\ndistortion_model: omni", "distortion_model \"omni\"" },
    { CAMERA "D: " D "\ndistortion_model: plumb_bob\nfisheye_model: 1",
        "fisheye_model contradicts" },
    { CAMERA "D: " D "\nimage_width: 800", "image_width and a later image_width disagree" },
    { CAMERA "D: " D "\nrectification_matrix: [1, 1, 1]", "rectification_matrix is not" },
    { "K: " K "\nD: " D "\nimage_width: 640", "image_height is missing" },
    { "K: " K "\nD: " D "\nimage_width: 0\nimage_height: 1", "image_width is not a size" },
    { "K: " K "\nD: " D "\nwidth: 9\nheight: 6", "width gives a picture of 9x6" },
    { "K: " K "\nD: " D "\nDIM: [480, 640]", "DIM gives 480x640, but" },
    { CAMERA "D: " D "\nroi: {x_offset: 9, height: 240, width: 320}", "roi is a part" },
    { "K: [500, 0, 0, 0, 510, 0, 320, 240, 1]\nD: " D, "K must have the rows" },
    { "left: {K: " K "}\nright: {K: " K "}", "K for more than one camera" },
    { "cam0: {intrinsics: " INTRINSICS "}\ncam1: {intrinsics: " INTRINSICS "}",
        "more than one camera" },
    { "cam0: {camera_model: omni, intrinsics: [1, 5, 5, 3, 2]}", "camera_model \"omni\" is not" },
    { "cam0: {intrinsics: [500,5, 510, 320, 240]}", "intrinsics has 5 numbers" },
    { "camera matrix\n500,5 0 320\n", "camera matrix holds \"500,5\"" },
    { "camera matrix\n1 0 3\n0 1 2\n0 0 1\ncamera matrix\n2 0 3\n0 2 2\n0 0 1\n", "keep one" },
    { "<a><K>500,5 0 320</K></a>", "K holds \"500,5\"" },
    { "<a><K>1</a>", "not valid XML" },
    { "a: 1\nK: [1, 2\nD: 3", "not valid YAML: line 3" },
    { "[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[", "nests over" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (GError) error = NULL;
    GsCalibration calibration;
    g_assert_false (gs_calibration_parse (
        &calibration, cases[i][0], strlen (cases[i][0]), GS_LENS_AUTO, &error));
    if (!strstr (error->message, cases[i][1]))
      g_error ("\"%s\" does not say \"%s\"", error->message, cases[i][1]);
  }
}

/* Under the sanitizers, this also shows that no damage leaks or overruns. */
static void
test_damage (void)
{
  static const char bytes[] = "[]{}<>/*\"\\:,-&?!%#\n 0e\xFF";

  for (int round = 0; round < 6000; round++) {
    g_autofree char *text = g_strdup (forms[round % G_N_ELEMENTS (forms)]);
    int size = strlen (text);
    g_autoptr (GError) error = NULL;
    GsCalibration calibration;

    for (int n = 0; n <= round % 4; n++)
      text[g_test_rand_int_range (0, size)] = bytes[g_test_rand_int_range (0, sizeof bytes)];
    size = round % 7 ? size : g_test_rand_int_range (0, size);
    gboolean ok = gs_calibration_parse (&calibration, text, size, GS_LENS_AUTO, &error);
    g_assert_true (ok ? !error && calibration.camera[0] > 0 : error != NULL);
  }
}

int
main (int argc, char **argv)
{
  gs_test_init (&argc, &argv);
  g_test_add_data_func ("/calibration/forms", "C", test_forms);
  g_test_add_data_func ("/calibration/forms-with-decimal-comma-locale", "de_DE.UTF-8", test_forms);
  g_test_add_func ("/calibration/kalibr-fisheye", test_kalibr_fisheye);
  g_test_add_func ("/calibration/faults", test_faults);
  g_test_add_func ("/calibration/damage", test_damage);
  return g_test_run ();
}
