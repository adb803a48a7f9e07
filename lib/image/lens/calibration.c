#include "image/lens/calibration.h"

#include <math.h>
#include <string.h>

#include "base/escape.h"
#include "base/file.h"
#include "base/text.h"
#include "image/lens/dialects.h"
#include "image/matrix.h"

#define MAX_FILE_BYTES (16 << 20)
#define MAX_NUMBERS 16

/* The spellings of each key, in lower case and without separators, between spaces. */
#define CAMERA_KEYS " cameramatrix intrinsicmatrix k mtx "
#define KALIBR_CAMERA_KEYS " intrinsics "
#define DISTORTION_KEYS \
  " distortioncoefficients distortioncoeffs distcoeffs distcoeff distortion dist d "

/* One key's value. */
typedef struct {
  const char *key; /* as written; NULL if the file lacks it */
  int count;
  double values[MAX_NUMBERS];
} Numbers;

static gboolean
is_one_of (const char *word, const char *spellings)
{
  g_autoptr (GString) plain = g_string_new (" ");

  for (const char *c = word; c && *c; c++) {
    if (!strchr ("_- \"", *c))
      g_string_append_c (plain, g_ascii_tolower (*c));
  }
  return plain->len > 1 && strstr (spellings, g_string_append_c (plain, ' ')->str);
}

static const GsItem *
find_child (const GsItem *item, const char *keys)
{
  for (guint i = 0; i < gs_item_n_children (item); i++) {
    const GsItem *child = gs_item_child (item, i);
    if (is_one_of (child->key, keys))
      return child;
  }
  return NULL;
}

static gboolean
add_number (Numbers *numbers, const char *word, gsize length, GError **error)
{
  char *end;
  double value = g_ascii_strtod (word, &end);

  if (end != word + length || !isfinite (value)) {
    return gs_fail (error, GS_ERROR_INVALID, "%s holds \"%.*s\", which is not a finite number",
        numbers->key, (int) MIN (length, 40), word);
  }
  if (numbers->count == MAX_NUMBERS)
    return gs_fail (error, GS_ERROR_INVALID, "%s has too many numbers", numbers->key);
  numbers->values[numbers->count++] = value;
  return TRUE;
}

/* Adds every number under @item, in order. XML has many in one text. */
static gboolean
add_numbers (Numbers *numbers, const GsItem *item, GError **error)
{
  static const char spaces[] = " \r\n";

  for (const char *word = item->text; word && *(word += strspn (word, spaces));) {
    gsize length = strcspn (word, spaces);
    if (!add_number (numbers, word, length, error))
      return FALSE;
    word += length;
  }
  for (guint i = 0; i < gs_item_n_children (item); i++) {
    const GsItem *child = gs_item_child (item, i);
    if (child->key) {
      return gs_fail (error, GS_ERROR_INVALID, "%s must be a list of numbers, or have one as data",
          numbers->key);
    }
    if (!add_numbers (numbers, child, error))
      return FALSE;
  }
  return TRUE;
}

/* A decimal comma shows here, as more numbers than the stated shape holds. */
static gboolean
check_shape (const Numbers *numbers, const GsItem *item, GError **error)
{
  Numbers shape = { .key = numbers->key };
  double size = 1;

  for (guint i = 0; i < gs_item_n_children (item); i++) {
    const GsItem *child = gs_item_child (item, i);
    if (is_one_of (child->key, " rows cols sizes ") && !add_numbers (&shape, child, error))
      return FALSE;
  }
  for (int i = 0; i < shape.count; i++)
    size *= shape.values[i];
  return !shape.count || size == numbers->count ||
      gs_fail (error, GS_ERROR_INVALID, "%s has %d numbers, but its rows and cols make %.0f",
          numbers->key, numbers->count, size);
}

/* Reads @parent's child with one of @keys. Several must agree. */
static gboolean
read_numbers (Numbers *numbers, const GsItem *parent, const char *keys, GError **error)
{
  *numbers = (Numbers){ 0 };
  for (guint i = 0; i < gs_item_n_children (parent); i++) {
    const GsItem *item = gs_item_child (parent, i);
    if (!is_one_of (item->key, keys))
      continue;
    const GsItem *data = find_child (item, " data ");
    Numbers found = { .key = item->key };
    if (!add_numbers (&found, data ? data : item, error) || !check_shape (&found, item, error))
      return FALSE;
    gboolean differs = found.count != numbers->count;
    for (int n = 0; n < found.count; n++)
      differs |= found.values[n] != numbers->values[n];
    if (numbers->key && differs) {
      return gs_fail (error, GS_ERROR_INVALID, "%s and a later %s disagree: keep one of them",
          numbers->key, found.key);
    }
    *numbers = found;
  }
  return TRUE;
}

/* Finds the one mapping, at any depth, that holds one of @keys. */
static gboolean
find_camera (const GsItem *item, const char *keys, const GsItem **camera, GError **error)
{
  const GsItem *matrix = find_child (item, keys);

  if (matrix && *camera) {
    return gs_fail (error, GS_ERROR_INVALID, "it has a %s for more than one camera: keep only one",
        matrix->key);
  }
  if (matrix)
    *camera = item;
  for (guint i = 0; !matrix && i < gs_item_n_children (item); i++) {
    if (!find_camera (gs_item_child (item, i), keys, camera, error))
      return FALSE;
  }
  return TRUE;
}

static gboolean
is_zero_from (const Numbers *numbers, int first)
{
  for (int i = first; i < numbers->count; i++) {
    if (numbers->values[i] != 0)
      return FALSE;
  }
  return TRUE;
}

/* Takes the first three columns of three or four. */
static gboolean
take_camera_matrix (double m[9], const Numbers *numbers, int most_columns, GError **error)
{
  if (numbers->count != 9 && numbers->count != 3 * most_columns) {
    return gs_fail (error, GS_ERROR_INVALID, "%s has %d numbers, not %d", numbers->key,
        numbers->count, 3 * most_columns);
  }
  for (int i = 0; i < 9; i++)
    m[i] = numbers->values[i / 3 * (numbers->count / 3) + i % 3];
  return (m[0] > 0 && m[4] > 0 && m[3] == 0 && m[6] == 0 && m[7] == 0 && m[8] == 1) ||
      gs_fail (error, GS_ERROR_INVALID,
          "%s must have the rows fx skew cx, 0 fy cy and 0 0 1, with fx and fy above 0",
          numbers->key);
}

/* Kalibr lists fu, fv, pu and pv. Its other projections put more numbers first. */
static gboolean
read_camera (Numbers *camera, const GsItem *item, GError **error)
{
  const GsItem *model = find_child (item, " cameramodel ");

  if (find_child (item, CAMERA_KEYS))
    return read_numbers (camera, item, CAMERA_KEYS, error);
  if (model && model->text && !is_one_of (model->text, " pinhole ")) {
    return gs_fail (error, GS_ERROR_UNSUPPORTED,
        "%s \"%.40s\" is not supported: calibrate with Kalibr's pinhole-equi or pinhole-radtan",
        model->key, model->text);
  }
  if (!read_numbers (camera, item, KALIBR_CAMERA_KEYS, error))
    return FALSE;

  const Numbers list = *camera;
  const double *v = list.values;
  if (list.count == 4)
    *camera = (Numbers){ list.key, 9, { v[0], 0, v[2], 0, v[1], v[3], 0, 0, 1 } };
  return camera->count == 9 ||
      gs_fail (error, GS_ERROR_INVALID, "%s has %d numbers, not the 4 of fu, fv, pu and pv",
          list.key, list.count);
}

/* Alone, R and P are more likely a camera's pose than ROS's rectification and projection. */
static gboolean
read_matrices (GsCalibration *calibration, const GsItem *item, GError **error)
{
  gboolean is_message = find_child (item, " r ") && find_child (item, " p ");
  Numbers camera, rectification, projection;
  double inverse[9];

  if (!read_camera (&camera, item, error) ||
      !take_camera_matrix (calibration->camera, &camera, 3, error) ||
      !read_numbers (&rectification, item, is_message ? " r " : " rectificationmatrix ", error) ||
      !read_numbers (&projection, item, is_message ? " p " : " projectionmatrix ", error))
    return FALSE;

  if (!is_zero_from (&rectification, 0)) {
    if (rectification.count != 9 || !gs_matrix_invert (rectification.values, inverse))
      return gs_fail (error, GS_ERROR_INVALID, "%s is not a 3x3 rotation", rectification.key);
    memcpy (calibration->rectification, rectification.values, sizeof inverse);
  }
  return take_camera_matrix (
      calibration->projection, is_zero_from (&projection, 0) ? &camera : &projection, 4, error);
}

/* How far the principal point is from the middle of a picture, as a share of its sides. */
static double
off_centre (const double camera[9], int width, int height)
{
  return fmax (fabs (camera[2] / width - 0.5), fabs (camera[5] / height - 0.5));
}

/* A chessboard's width and height have the same keys, and NumPy puts the height first. */
static gboolean
check_size (const GsCalibration *calibration, const char *key, GError **error)
{
  const int width = calibration->width, height = calibration->height;
  const double off = off_centre (calibration->camera, width, height);

  if (off > 0.12 && off_centre (calibration->camera, height, width) < 0.04) {
    return gs_fail (error, GS_ERROR_INVALID,
        "%s gives %dx%d, but the camera matrix is centred on %dx%d: put the width first", key,
        width, height, height, width);
  }
  return off <= 1 ||
      gs_fail (error, GS_ERROR_INVALID,
          "%s gives a picture of %dx%d, far from the camera matrix's centre at %.0f, %.0f", key,
          width, height, calibration->camera[2], calibration->camera[5]);
}

/* ROS's frames are then a part of the calibrated picture, which rescaling would misplace. */
static gboolean
check_region (const GsCalibration *calibration, const GsItem *item, GError **error)
{
  const GsItem *region = find_child (item, " roi ");
  Numbers width = { 0 }, height = { 0 };

  if (region &&
      !(read_numbers (&width, region, " width ", error) &&
          read_numbers (&height, region, " height ", error)))
    return FALSE;
  return width.values[0] == 0 ||
      (width.values[0] == calibration->width && height.values[0] == calibration->height) ||
      gs_fail (error, GS_ERROR_UNSUPPORTED,
          "roi is a part of the picture: give the camera matrix and size of that part");
}

static gboolean
read_size (GsCalibration *calibration, const GsItem *item, GError **error)
{
  Numbers size, sides[2];

  if (!read_numbers (&size, item, " imagesize imgsize cameraresolution resolution dim ", error) ||
      !read_numbers (&sides[0], item, " imagewidth imgwidth width ", error) ||
      !read_numbers (&sides[1], item, " imageheight imgheight height ", error))
    return FALSE;
  if (!size.key && !sides[0].key && !sides[1].key)
    return TRUE;

  for (int axis = 0; axis < 2; axis++) {
    const Numbers *side = sides[axis].key ? &sides[axis] : &size;
    double pixels = side->values[side == &size ? axis : 0];
    if (!side->key)
      return gs_fail (error, GS_ERROR_INVALID, "image_%s is missing", axis ? "height" : "width");
    if (side->count != (side == &size ? 2 : 1) || pixels < 1 || pixels > 1e6 ||
        pixels != floor (pixels))
      return gs_fail (error, GS_ERROR_INVALID, "%s is not a size in pixels", side->key);
    *(axis ? &calibration->height : &calibration->width) = pixels;
  }
  return check_size (calibration, sides[0].key ? sides[0].key : size.key, error) &&
      check_region (calibration, item, error);
}

static gboolean
read_model (const GsItem *item, GsLensModel *model, GError **error)
{
  static const struct {
    const char *keys, *pinhole, *fisheye;
  } statements[] = {
    { " distortionmodel ", " plumbbob rationalpolynomial radtan radialtangential pinhole none ",
        " equidistant equi fisheye " },
    { " fisheyemodel ", " 0 false ", " 1 true " },
  };

  for (guint i = 0; i < gs_item_n_children (item) * G_N_ELEMENTS (statements); i++) {
    const GsItem *child = gs_item_child (item, i / G_N_ELEMENTS (statements));
    guint s = i % G_N_ELEMENTS (statements);
    const GsItem *value = gs_item_n_children (child) ? gs_item_child (child, 0) : child;
    if (!is_one_of (child->key, statements[s].keys) || !value->text || !*value->text)
      continue;
    gboolean is_fisheye = is_one_of (value->text, statements[s].fisheye);
    if (!is_fisheye && !is_one_of (value->text, statements[s].pinhole))
      return gs_fail (
          error, GS_ERROR_UNSUPPORTED, "%s \"%.40s\" is unknown", child->key, value->text);
    if (*model == (is_fisheye ? GS_LENS_PINHOLE : GS_LENS_FISHEYE))
      return gs_fail (error, GS_ERROR_INVALID, "%s contradicts an earlier key", child->key);
    *model = is_fisheye ? GS_LENS_FISHEYE : GS_LENS_PINHOLE;
  }
  return TRUE;
}

/* Decimal commas in a bare list double its length and leave only whole numbers. */
static gboolean
has_split_decimals (const Numbers *numbers)
{
  gboolean any_large = FALSE;

  for (int i = 0; i < numbers->count; i++) {
    if (numbers->values[i] != floor (numbers->values[i]))
      return FALSE;
    any_large |= fabs (numbers->values[i]) > 1;
  }
  return any_large && numbers->count > 4;
}

static gboolean
read_distortion (GsCalibration *calibration, const GsItem *item, GsLensModel model, GError **error)
{
  Numbers k;

  if (!read_numbers (&k, item, DISTORTION_KEYS, error) ||
      (model == GS_LENS_AUTO && !read_model (item, &model, error)))
    return FALSE;
  if (!k.key)
    return gs_fail (error, GS_ERROR_INVALID, "distortion_coefficients is missing");
  if (has_split_decimals (&k))
    return gs_fail (error, GS_ERROR_INVALID, "%s seems to have decimal commas: use points", k.key);
  if (k.count != 0 && k.count != 4 && k.count != 5 && k.count != 8 && k.count != 12 &&
      k.count != 14)
    return gs_fail (error, GS_ERROR_INVALID, "%s has %d numbers, not 4, 5 or 8", k.key, k.count);
  if (k.count == 4 && model == GS_LENS_AUTO) {
    return gs_fail (error, GS_ERROR_INVALID,
        "%s has 4 numbers, which may be of either lens: set lens-model to pinhole or fisheye",
        k.key);
  }
  if (model == GS_LENS_FISHEYE && !is_zero_from (&k, 4))
    return gs_fail (
        error, GS_ERROR_INVALID, "%s has %d numbers, but a fisheye has 4", k.key, k.count);
  if (!is_zero_from (&k, 8)) {
    return gs_fail (error, GS_ERROR_UNSUPPORTED,
        "%s has thin prism or tilt terms, which are not supported", k.key);
  }
  calibration->map = model == GS_LENS_FISHEYE ? GS_MAP_FISHEYE : GS_MAP_PINHOLE;
  memcpy (calibration->coefficients, k.values, sizeof calibration->coefficients);
  return TRUE;
}

gboolean
gs_calibration_parse (
    GsCalibration *calibration, const char *bytes, gsize size, GsLensModel model, GError **error)
{
  g_autoptr (GBytes) whole = g_bytes_new_static (bytes, size);
  g_autofree char *text = gs_text_decode (whole, error);
  g_autoptr (GsItem) root = text ? gs_lens_document_parse (text, error) : NULL;
  const GsItem *camera = NULL;

  *calibration = (GsCalibration){ .rectification = GS_MATRIX_IDENTITY };
  if (!root || !find_camera (root, CAMERA_KEYS, &camera, error) ||
      (!camera && !find_camera (root, KALIBR_CAMERA_KEYS, &camera, error)))
    return FALSE;
  if (!camera) {
    return gs_fail (error, GS_ERROR_INVALID,
        "camera_matrix is missing: the forms that are read are OpenCV's YAML, XML and JSON, ROS's "
        "YAML and ost.txt, and Kalibr's camchain.yaml");
  }
  return read_matrices (calibration, camera, error) && read_size (calibration, camera, error) &&
      read_distortion (calibration, camera, model, error);
}

gboolean
gs_calibration_load (
    GsCalibration *calibration, const char *path, GsLensModel model, GError **error)
{
  g_autoptr (GBytes) bytes = gs_read_file (path, MAX_FILE_BYTES, NULL, error);

  if (bytes &&
      gs_calibration_parse (
          calibration, g_bytes_get_data (bytes, NULL), g_bytes_get_size (bytes), model, error))
    return TRUE;

  g_autofree char *name = gs_escape (path);
  g_prefix_error (error, "cannot use the calibration file %s: ", name);
  return FALSE;
}

void
gs_calibration_fit (const GsCalibration *calibration, int width, int height, double fov,
    GsLens *lens, double camera[9], double to_rays[9])
{
  double sx = calibration->width ? (double) width / calibration->width : 1;
  double sy = calibration->height ? (double) height / calibration->height : 1;
  double rescale[9] = { sx, 0, (sx - 1) / 2, 0, sy, (sy - 1) / 2, 0, 0, 1 }, k[9];

  gs_matrix_multiply (rescale, calibration->camera, k);
  *lens = (GsLens){ k[0], k[4], k[2], k[5], k[1], { 0 } };
  memcpy (lens->k, calibration->coefficients, sizeof lens->k);

  gs_matrix_multiply (rescale, calibration->projection, camera);
  if (fov > 0) {
    double focal = width / 2.0 / tan (fov * G_PI / 360);
    double centred[9] = { focal, 0, (width - 1) / 2.0, 0, focal * k[4] / k[0], (height - 1) / 2.0,
      0, 0, 1 };
    memcpy (camera, centred, sizeof centred);
  }
  gs_matrix_multiply (camera, calibration->rectification, to_rays);
  gs_matrix_invert (to_rays, to_rays);
}
