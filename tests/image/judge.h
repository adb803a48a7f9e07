/* Runs passes on guarded frames of noise, and judges them by the reference. */
#pragma once

#include "image/reference.h"

/* A frame in one block of host memory. On the CPU it ends at the block's very end, where
 * AddressSanitizer sees any overrun. */
typedef struct {
  GsFrameDesc desc;
  GsBuffer host;
  GsFrame frame;
} Picture;

typedef enum { LAYOUT_ALIGNED, LAYOUT_RAGGED } Layout;

/* Every byte is noise, the padding included. */
Picture *picture_new (const GsFrameDesc *desc, Layout layout);
void picture_free (Picture *picture);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (Picture, picture_free)

void picture_write (Picture *picture, int c, int x, int y, int code);

/* Writes, or expects within @allowed codes, the colour 0xAARRGGBB at a pixel. */
void picture_paint (Picture *picture, int x, int y, guint32 argb);
void assert_pixel (const Picture *picture, int x, int y, guint32 argb, int allowed);

/* Specks are single transparent pixels, which only a form that checks every tap will notice. */
typedef enum { ALPHA_NOISE, ALPHA_OPAQUE, ALPHA_SPECKS, ALPHA_CUT_OUT, N_ALPHAS } Alpha;

/* Does nothing to a picture without alpha. */
void picture_set_alpha (Picture *picture, Alpha kind);

/* Limited-range BT.601 with MPEG-2 siting for YUV, else full range. */
GsFrameDesc describe (const char *format, int width, int height);

/* Adds a test that runs once on each GPU back end, and on the CPU once for each instruction set. */
typedef void (*FormFunc) (GsDevice *device);
void add_per_form (const char *path, FormFunc func);

/* Compiling is what costs on a GPU back end, so it takes only the @first of @all cases, unless the
 * run is thorough. */
static inline guint
count_cases (GsDevice *device, guint first, guint all)
{
  return gs_device_is_cpu (device) || g_test_thorough () ? all : first;
}

GsPass *build_pass (GsDevice *device, const GsPassConfig *config);

/* Runs @pass and waits, through device memory where there is any. */
void run_pass (
    GsDevice *device, GsPass *pass, const Picture *in, Picture *out, const GsGeometry *geometry);

/* Fails the test unless @pass, on noise, gives the reference's result and touches nothing else. */
void judge_pass (GsDevice *device, GsPass *pass, const GsPassConfig *config,
    const GsGeometry *geometry, Layout layout);

/* Judges a finished frame, at every @step'th row and column. Returns a message, or NULL. */
char *find_fault (const GsPassConfig *config, const GsGeometry *geometry, const GsFrame *in,
    const GsFrame *out, int step);
