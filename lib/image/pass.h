/* The one image pass: read, map coordinates, sample, convert, write. A warp, a resize, a change of
 * format and the making of a network's input are all this pass.
 *
 * Coordinates are pixel indices: (0, 0) is the centre of the first pixel. Each component is sampled
 * from its own samples, at the place of the output sample that it goes into, and only then
 * converted, transfer and primaries included. Colour counts by its alpha. docs/geometry.md has the
 * arithmetic. */
#pragma once

#include "image/frame.h"

typedef enum {
  GS_MAP_RESIZE,      /* one rectangle onto another */
  GS_MAP_PERSPECTIVE, /* a 3x3 matrix, which may be affine */
  GS_MAP_PINHOLE,     /* the matrix, then a lens */
  GS_MAP_FISHEYE,
} GsMapKind;

/* The first ten have videoscale's numbers. Warps take only NEAREST, BILINEAR and BICUBIC. */
typedef enum {
  GS_METHOD_NEAREST,
  GS_METHOD_BILINEAR,
  GS_METHOD_4TAP,
  GS_METHOD_LANCZOS,
  GS_METHOD_BILINEAR2,
  GS_METHOD_SINC,
  GS_METHOD_HERMITE,
  GS_METHOD_SPLINE,
  GS_METHOD_CATROM,
  GS_METHOD_MITCHELL,
  GS_METHOD_BICUBIC,
  GS_METHOD_AREA,
  GS_N_METHODS
} GsMethod;

/* What a warp's taps find outside the frame. A resize never reads outside its source rectangle. */
typedef enum { GS_EDGES_BORDER, GS_EDGES_CLAMP, GS_EDGES_WRAP, GS_EDGES_MIRROR } GsEdges;

typedef enum { GS_TENSOR_RGB, GS_TENSOR_BGR, GS_TENSOR_GRAY } GsTensorChannels;

#define GS_ALPHA_PROBES 16

/* A network's input, which is SDR with BT.709's primaries. Each value is rounded and clamped to a
 * level from 0 to 255, as a resize of 8-bit pictures would leave it, and stored as (level - mean) /
 * std. Grey is BT.601 luma. Elements that the strides skip, such as further channels, are left
 * alone.
 *
 * A frame whose alpha is 0 at the centres of GS_ALPHA_PROBES squared equal cells is taken as
 * opaque. Its writer has most likely left that byte unset, and readers that ignore alpha will show
 * it. */
typedef struct {
  int width, height;
  gboolean half; /* fp16, else fp32 */
  GsTensorChannels channels;
  /* In elements, from the first channel of pixel (0, 0). Those of x and y may be negative, and
   * either may be the larger, which turns or mirrors the picture. */
  gssize x_stride, y_stride;
  gsize channel_stride;
  float mean[3], std[3]; /* in the tensor's order of channels */
} GsTensorDesc;

typedef struct {
  GsFrameDesc in;
  GsFrameDesc out;     /* with no format, the output is @tensor */
  GsTensorDesc tensor; /* only with GS_MAP_RESIZE */
  GsMapKind map;
  GsMethod method;
  GsEdges edges;
  gboolean colours_border; /* see gs_pass_greys_border() */
} GsPassConfig;

/* Whether @config is a warp from grey to colour, and @border is not grey. Such a pass makes the
 * border grey, unless it has colours_border, which costs a second trip over the frame. */
gboolean gs_pass_greys_border (const GsPassConfig *config, guint32 border);

/* Takes the ray (x, y, 1) to a pixel, by OpenCV's formulas. */
typedef struct {
  double fx, fy, cx, cy, skew; /* pixel x = fx * x' + skew * y' + cx */
  double k[8];                 /* pinhole: k1 k2 p1 p2 k3 k4 k5 k6; fisheye: k1 to k4 */
} GsLens;

#define GS_SUBPIXELS 256

/* Everything that may change from one frame to the next. */
typedef struct {
  /* The part of the input that is the picture. A warp's coordinates start at its corner. */
  GsRect source;
  /* If this is not empty, a resize shows only this part of the source, though its taps reach the
   * rest. In GS_SUBPIXELS to a pixel, from the input's corner. */
  GsRect window;
  /* A resize fills this part of the output, and makes the rest border. */
  GsRect target;
  /* For warps: row-major, from an output pixel to an input pixel, or to a ray if there is a lens.
   * Points whose third coordinate is not positive lie behind the horizon, and are border. */
  double matrix[9];
  GsLens lens;
  /* 0xAARRGGBB. In an output without alpha, it also shows through a transparent input. */
  guint32 border;
} GsGeometry;

/* The whole input onto the whole output, the identity matrix, and an opaque black border. */
GsGeometry gs_geometry_default (const GsPassConfig *config);

/* The window, or else the whole source in the same units. */
GsRect gs_geometry_get_window (const GsGeometry *geometry);

/* A pass is used by one thread at a time, on one queue. */
typedef struct GsPass GsPass;

/* Compiles and allocates all that any geometry will need. */
GsPass *gs_pass_new (GsDevice *device, const GsPassConfig *config, GError **error);

/* The pass's queued work must have ended. */
void gs_pass_free (GsPass *pass);

/* Queues the pass without allocating, compiling or blocking; the CPU back end runs it at once, on
 * at most @n_threads (0: no limit). The frames must not overlap. For a tensor, @out's first plane
 * gives the buffer and the byte offset of pixel (0, 0), a multiple of the element's size; its
 * stride is unused. Fails if a rectangle is empty or leaves its frame, or a plane leaves its
 * buffer. */
gboolean gs_pass_enqueue (GsPass *pass, GsQueue *queue, const GsFrame *in, const GsFrame *out,
    const GsGeometry *geometry, guint n_threads, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsPass, gs_pass_free)
