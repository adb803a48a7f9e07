/* Model files of every format: checked once, then built into a graph for each set of input shapes.
 * Files are untrusted. Errors here do not name the file. */
#pragma once

#include "base/escape.h"
#include "base/file.h"
#include "nn/import/cut.h"
#include "nn/ir/builder.h"

#define GS_MAX_FILE_BYTES ((gsize) G_MAXINT)
#define GS_MAX_METADATA_BYTES (1 << 20) /* of one value or packed file */
#define GS_MAX_LAYERS 100000
#define GS_MAX_PORTS 256 /* inputs, and outputs */
#define GS_MAX_NESTING 8 /* of ONNX's If branches */

/* An input or output as the file declares it. */
typedef struct {
  char *name;
  GsType type;
  GsShape shape; /* a size that is left open is -1, and so is an undeclared rank */

  /* For a quantised tensor, the real value is (stored - zero_point) * scale; else scale is 0. */
  float scale, zero_point;

  /* From TFLite's metadata. */
  guint n_mean, n_std; /* 0, 1 or 3 */
  double mean[3], std[3];
  GBytes *labels; /* a labels file, or NULL */
} GsTensorInfo;

/* One build of a file. */
typedef struct {
  GsGraph *graph;
  GsNode **inputs; /* the caller's, in the file's order: graph inputs, constants or anything else */
  GsNode **outputs; /* filled in */

  /* The inputs stand in for tensors whose sizes are not known yet, so joins stretch axes of size 1
   * rather than fail. Only the outputs' shapes mean anything. */
  gboolean probing;

  /* Quantised outputs give their real values, rather than the stored integers, and nothing is
   * rounded after the results of the last layers with weights. */
  gboolean real_outputs;

  /* If it is set, no operator is refused as unsupported, and outputs may be its sketches. */
  GsCut *cut;

  /* After a failure: the tensor, if any, that had to be a constant and was not. */
  const GsNode *not_constant;

  gint64 folds_granted; /* the format's own count */
} GsImport;

typedef struct GsModelFile GsModelFile;

typedef struct {
  /* Sets the description, ports, contents and n_layers, and notes unsupported operators. */
  gboolean (*parse) (GsModelFile *file, GBytes *bytes, GError **error);
  void (*build) (const GsModelFile *file, GsImport *import);
  GDestroyNotify free_contents;
  /* The name of each supported operator, then NULL. A format of weights alone has no function. */
  const char *(*get_operator) (guint index);
} GsModelFormat;

extern const GsModelFormat gs_onnx_format, gs_tflite_format;

/* Read-only once parsed. */
struct GsModelFile {
  const GsModelFormat *format;
  char *path;               /* beside which external data may lie; NULL forbids any */
  char *description;        /* such as "ONNX, opset 17" */
  GArray *inputs, *outputs; /* of GsTensorInfo */
  guint n_layers;
  GTree *unsupported;    /* each such operator's name, and how often it occurs */
  gboolean suppresses;   /* one of those is non-maximum suppression; see cut.h */
  GChecksum *external;   /* of the external data, or NULL */
  GStrv metadata;        /* ONNX's keys, each followed by its UTF-8 value; or NULL */
  char *packed_metadata; /* the dictionary that Ultralytics appends to a TFLite file; or NULL */
  gpointer contents;
};

/* A GsHeadCheck, which refuses what cannot be the start of a model. */
gboolean gs_model_file_check_head (const char *head, gsize size, GError **error);

/* Tells the format from the bytes. A file with unsupported operators parses, but builds only with a
 * cut. */
GsModelFile *gs_model_file_parse (GBytes *bytes, const char *path, GError **error);
void gs_model_file_free (GsModelFile *file);

/* Fails with a list of every unsupported operator. */
gboolean gs_model_file_check_operators (const GsModelFile *file, GError **error);

/* Adds the file's operators to import->graph, which keeps any error. */
void gs_model_file_build (const GsModelFile *file, GsImport *import);

/* An input of the model as it is. */
typedef struct {
  GsShape shape;
  gconstpointer data; /* dense, of the input's type; may be NULL */
} GsRawInput;

/* The model with all of its own ports, finished but not optimised. An input that sets a shape or
 * another parameter becomes a constant, from its data, and its port is then left unused. */
GsGraph *gs_model_file_build_raw (
    const GsModelFile *file, const GsRawInput *inputs, GError **error);

static inline GsTensorInfo *
gs_model_file_input (const GsModelFile *file, guint index)
{
  return &g_array_index (file->inputs, GsTensorInfo, index);
}

static inline GsTensorInfo *
gs_model_file_output (const GsModelFile *file, guint index)
{
  return &g_array_index (file->outputs, GsTensorInfo, index);
}

/* ---- For the formats ---- */

void gs_model_file_note_unsupported (GsModelFile *file, const char *name);

/* Finds the type that a format calls @code, given its code for each of ours. */
gboolean gs_import_find_type (const int codes[GS_N_TYPES], int code, GsType *type, GError **error);

/* Whether @node is a constant; else fails the build, naming it @what. */
gboolean gs_import_need_constant (GsImport *import, const GsNode *node, const char *what);

/* Puts the layer before the graph's error, if there is one. */
void gs_import_blame (GsImport *import, const char *operator_name);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsModelFile, gs_model_file_free)
