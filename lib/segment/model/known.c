#include "segment/model/known.h"

#include "base/error.h"

#define MEDIAPIPE_ASSETS "https://storage.googleapis.com/mediapipe-assets/"
#define MEDIAPIPE_WHEEL \
  "https://files.pythonhosted.org/packages/ad/83/" \
  "56f760fecdc60de84c529d6c05c9dfc7d972617c6632bd254d5e021e5b16/" \
  "mediapipe-0.10.21-cp311-cp311-manylinux_2_28_x86_64.whl"
#define SELFIE_FOLDER "mediapipe/modules/selfie_segmentation/"

#define VOC_CLASSES \
  "background,aeroplane,bicycle,bird,boat,bottle,bus,car,cat,chair,cow,diningtable,dog,horse," \
  "motorbike,person,pottedplant,sheep,sofa,train,tvmonitor"

#define FROM_0_TO_1 .std = { 255, 255, 255 }
#define FROM_MINUS_1_TO_1 .mean = { 127.5, 127.5, 127.5 }, .std = { 127.5, 127.5, 127.5 }

#define SAM2(size, repository, bytes, revision) \
  .name = "sam2-" size, .file_name = "sam2-" size "/" GS_WEIGHTS_FILE_NAME, \
  .description = "Meta's SAM 2.1 " repository ", which follows whatever is clicked, " bytes, \
  .licence = "Apache-2.0", \
  .sources = { { GS_HUGGING_FACE "/facebook/sam2.1-hiera-" repository "/resolve/" revision \
                                 "/" GS_WEIGHTS_FILE_NAME, \
      NULL } }

static const GsKnownModel models[] = {
  {
      .name = "selfie",
      .file_name = "selfie.tflite",
      .description = "Google MediaPipe's person segmenter, 256x256",
      .licence = "Apache-2.0",
      .sha256 = { "9ee168ec7c8f2a16c56fe8e1cfbc514974cbbb7e434051b455635f1bd1462f5c",
          "8d13b7fae74af625c641226813616a2117bd6bca19eb3b75574621fc08557f27" },
      .sources = { { MEDIAPIPE_ASSETS "selfie_segmentation.tflite", NULL },
          { MEDIAPIPE_WHEEL, SELFIE_FOLDER "selfie_segmentation.tflite" } },
      FROM_0_TO_1,
      .classes = "person",
  },
  {
      .name = "selfie-landscape",
      .file_name = "selfie-landscape.tflite",
      .description = "Google MediaPipe's person segmenter, 256x144",
      .licence = "Apache-2.0",
      .sha256 = { "a77d03f4659b9f6b6c1f5106947bf40e99d7655094b6527f214ea7d451106edd",
          "4aafe6223bb8dac6fac8ca8ed56852870a33051ef3f6238822d282a109962894" },
      .sources = { { MEDIAPIPE_ASSETS "selfie_segmentation_landscape.tflite", NULL },
          { MEDIAPIPE_WHEEL, SELFIE_FOLDER "selfie_segmentation_landscape.tflite" } },
      FROM_0_TO_1,
      .classes = "person",
  },
  {
      .name = "selfie-onnx",
      .file_name = "selfie.onnx",
      .description = "the 256x256 person segmenter, converted to ONNX",
      .licence = "Apache-2.0",
      .sha256 = { "1511ab5564cb0ae179cba9bcad6ad931003ccc71656f11fd270967023678c6a5" },
      FROM_0_TO_1,
      .classes = "person",
  },
  {
      .name = "hair",
      .file_name = "hair.tflite",
      .description = "Google MediaPipe's hair segmenter, 512x512",
      .licence = "Apache-2.0",
      .sha256 = { "d2c940c4fd80edeaf38f5d7387d1b4235ee320ed120080df67c663e749e77633" },
      .sources = { { "https://raw.githubusercontent.com/google/mediapipe/e6c19885c6d3/"
                     "mediapipe/models/hair_segmentation.tflite",
          NULL } },
      FROM_0_TO_1,
      .classes = "background,hair",
  },
  {
      .name = "deeplab-voc",
      .file_name = "deeplab-voc.tflite",
      .description = "DeepLabV3 MobileNetV2, 21 PASCAL VOC classes, 257x257",
      .licence = "Apache-2.0",
      .sha256 = { "68a539782c2c6a72f8aac3724600124a85ed977162b44e84cbae5db717c933c6" },
      FROM_MINUS_1_TO_1,
      .classes = VOC_CLASSES,
  },
  {
      .name = "deeplab-voc-onnx",
      .file_name = "deeplab-voc.onnx",
      .description = "the same DeepLabV3, converted to ONNX",
      .licence = "Apache-2.0",
      .sha256 = { "48a46b346ca7e2e96760b8a10a302046a3b5a9ce55e59d4c659c36d9cbd44118" },
      FROM_MINUS_1_TO_1,
      .classes = VOC_CLASSES,
  },
  {
      .name = "deeplab-cityscapes",
      .file_name = "deeplab-cityscapes.tflite",
      .description = "Coral's 8-bit DeepLab, 19 Cityscapes classes, 513x513",
      .licence = "Apache-2.0; Cityscapes has its own terms",
      .sha256 = { "322fe29945cb1693f426952f2a330ab67ea5678545ddee6f2548e0cfd0ca03e5" },
      .sources = { { "https://raw.githubusercontent.com/google-coral/test_data/104342d2d348/"
                     "deeplab_mobilenet_edgetpu_slim_cityscapes_quant.tflite",
          NULL } },
      .std = { 1, 1, 1 },
      .classes = "road,sidewalk,building,wall,fence,pole,traffic-light,traffic-sign,vegetation,"
                 "terrain,sky,person,rider,car,truck,bus,train,motorcycle,bicycle",
  },
  {
      .name = "prisma",
      .file_name = "prisma.tflite",
      .description = "Prisma-Net portrait segmenter, 256x256",
      .licence = "MIT; its training data has its own terms",
      .sha256 = { "736521804fb3b796d8b5c2571bfb80e411fbb000fb9345e31ef3d4052b77f824" },
      FROM_0_TO_1,
      .classes = "person",
  },
  {
      .name = "sinet",
      .file_name = "sinet.onnx",
      .description = "SINet portrait segmenter, 320x320",
      .licence = "MIT; its training data has its own terms",
      .sha256 = { "932c83e0013e07bbe597fe0007ba5ae6add3fbb6413ca5b81f18b2d410ac7259" },
      .mean = { 102.890434, 111.25247, 126.91212 },
      .std = { 16047.8946, 16019.4519, 16920.704775 },
      .bgr = TRUE,
      .classes = "background,person",
  },
  {
      .name = "twinlitenet",
      .file_name = "twinlitenet.onnx",
      .description = "TwinLiteNet drivable area and lane lines, 640x360",
      .licence = "MIT; BDD100K has its own terms",
      .sha256 = { "f505b56bd7c9e4e38b2928373aa4daa191a9a398e07e1fb340024b9ce84d4285" },
      FROM_0_TO_1,
      .classes = "background,drivable-area;background,lane-line",
  },
  {
      .name = "yolov8n-seg-320-int8",
      .file_name = "yolov8n-seg-320-int8.tflite",
      .description = "Ultralytics' 8-bit YOLOv8n, objects of 80 COCO classes with masks, 320x320",
      .licence = "AGPL-3.0",
      .sha256 = { "bdf4de2abebecba97cca73ce5c85ed82bf8e2e9db41fc2b43988469bb11c1c00" },
      .sources = { { "https://raw.githubusercontent.com/stm32-hotspot/ultralytics/"
                     "b9c391858c70a5fd119fe0b5cd6172840fac9c90/examples/YOLOv8-STEdgeAI/"
                     "stedgeai_models/segmentation/yolov8n_320_quant_pc_ii_seg_coco-st.tflite",
          NULL } },
      .mean = { 128, 128, 128 },
      .std = { 1, 1, 1 },
  },
  { SAM2 ("tiny", "tiny", "156 MB", "de431c4043854a71d8101e17995dfe596bf101a5"),
      .sha256 = { "48c14467e5cf9e51870511feb72c89688e82dd74523142c0538b663e193ac2a7" },
      .config_sha256 = "860aff9751b139d83a4ad7df1e5535416fded533e0ead02625edbefcb9953cce" },
  { SAM2 ("small", "small", "184 MB", "ee5bba1d82bb8749febdf90f45e84b687142ba03"),
      .sha256 = { "0a4067b11ce1e23d5229203f11c718a823060d15a4b23fa2372a7d4b77cbbc60" },
      .config_sha256 = "97ff9f65b76d107acda4247885f0a5555d0048850ae3c5f97183df289aaecde9" },
  { SAM2 ("base", "base-plus", "323 MB", "b7320756a13354e7530a63935656d35b2f91a290"),
      .sha256 = { "2012733a0de5d03efd1bba550a2847c4551be9ef2e0d497c83074df66189f780" },
      .config_sha256 = "8e24a93b6a40d4dad86eaec383ce7b4044f37ec6360136460f5ff2ce55f87390" },
  { SAM2 ("large", "large", "898 MB", "665f8e2ad61cf5f53d65644ff27c8ee525124610"),
      .sha256 = { "dc407dce21301fd94abb395c5099b4f2c455fdc8a8f261ac3d0ea6d4cd197230" },
      .config_sha256 = "00446988cf4d617118d2d347eabe2c46aebed744628facdd540508be30b69ec3" },
};

const GsKnownModel *
gs_known_models (guint *n_models)
{
  *n_models = G_N_ELEMENTS (models);
  return models;
}

const GsKnownModel *
gs_known_model_by_name (const char *name)
{
  for (gsize i = 0; i < G_N_ELEMENTS (models); i++)
    if (g_str_equal (models[i].name, name))
      return &models[i];
  return NULL;
}

const GsKnownModel *
gs_known_model_by_checksum (const char *sha256)
{
  for (gsize i = 0; i < G_N_ELEMENTS (models); i++)
    if (g_strv_contains (models[i].sha256, sha256))
      return &models[i];
  return NULL;
}

static char *
path_under (const char *data_folder, const GsKnownModel *model)
{
  return g_build_filename (data_folder, "gpuseg", "models", model->file_name, NULL);
}

char *
gs_known_model_install_path (const GsKnownModel *model)
{
  return path_under (g_get_user_data_dir (), model);
}

char *
gs_known_model_find (const GsKnownModel *model, GError **error)
{
  const char *const *folders = g_get_system_data_dirs ();
  g_autofree char *own = gs_known_model_install_path (model);
  gboolean is_default = g_str_equal (model->name, GS_DEFAULT_MODEL);

  if (g_file_test (own, G_FILE_TEST_EXISTS))
    return g_steal_pointer (&own);
  for (; *folders; folders++) {
    g_autofree char *path = path_under (*folders, model);
    if (g_file_test (path, G_FILE_TEST_EXISTS))
      return g_steal_pointer (&path);
  }
  g_set_error (error, GS_ERROR, GS_ERROR_NOT_FOUND,
      "the model '%s' is not installed at %s; run `gpuseg fetch%s%s`", model->name, own,
      is_default ? "" : " ", is_default ? "" : model->name);
  return NULL;
}
