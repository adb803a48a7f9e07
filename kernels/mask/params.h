/* The arguments of the mask stages. The host and the kernels both compile this file, so it holds
 * only 32-bit scalars. Every struct starts with the number of work-items across and down. */
#ifndef GS_MASK_PARAMS_H
#define GS_MASK_PARAMS_H

/* The most cells that the blur reaches to either side. */
#define GS_BLUR_REACH 4

/* An alpha that would round to less than 8 of 255 becomes 0, and its pixel black. */
#define GS_LEAST_ALPHA (7.5f / 255)

typedef struct {
  int width, height;
} GsExtent;

typedef struct {
  float left, top, right, bottom;
} GsBox;

/* The whole frame or its region, and 8 by 8 tiles. */
#define GS_MAX_VIEWS 65

/* A part of the frame that the network looks at. */
typedef struct {
  GsBox source;
  float scale_x, offset_x, scale_y,
      offset_y; /* from the edges of the input's pixels to the frame's */
} GsView;

/* What the user should hear of. Each is the index of an int, which a kernel sets to 1. */
typedef enum { GS_NOTICE_NO_NUMBER, GS_NOTICE_TOO_MANY_OBJECTS, GS_N_NOTICES } GsNotice;

/* Takes a position to one in a grid, clamped to the grid's valid indices. */
typedef struct {
  float scale, offset;
  float first, last;
} GsAxis;

typedef struct {
  GsAxis x, y;
  int stride; /* elements in a row */
} GsGridMap;

/* A network's tensor of rows, columns and channels. */
typedef struct {
  unsigned offset; /* in elements, as the strides are */
  int x_stride, y_stride, channel_stride;
  int is_half;
} GsTensorMap;

typedef enum {
  GS_SCORES_PROBABILITIES,
  GS_SCORES_SIGMOID,
  GS_SCORES_SOFTMAX,
  GS_SCORES_CLASS_IDS,
} GsScoresKind;

typedef struct {
  GsTensorMap tensor;
  GsGridMap from_mask; /* mask pixel to tensor; the stride is unused */
  int resampled;       /* whether that is more than the identity */
  int kind;            /* GsScoresKind */
  int channels;
  int n_classes;
  int independent; /* channel c is label c + 1, and label 0 is where none is over the bar */
  float bar;
} GsScores;

typedef struct {
  unsigned offset, stride; /* bytes */
} GsBytePlane;

typedef struct {
  float weight;       /* of the past where nothing moves; 0 on a stream's first frame */
  GsGridMap to_cells; /* mask pixel to guide cell */
} GsSmoothing;

/* How a mask is made of several views' scores, or of a region's. */
typedef struct {
  int count;
  int stride;               /* from one view's scores to the next's */
  float pixel_x, pixel_y;   /* a mask pixel, in the frame's */
  float to_own_x, to_own_y; /* from the input's pixels to those of a view's own mask */
  int outside;              /* the label where no view looks */
} GsMosaic;

typedef struct {
  GsExtent items;
  GsScores scores;
  GsMosaic mosaic;
  unsigned selected[8]; /* a bit for each class */
  int invert;
  float threshold;
  GsSmoothing smoothing;
  int is_first;
  int byte_stride; /* of the labels and the matte that go out */
} GsDecodeParams;

typedef struct {
  GsExtent items; /* cells */
  int slack;      /* how many cells a colour may have moved, and still count as unchanged */
} GsChangeParams;

typedef struct {
  GsExtent items;
  GsGridMap to_cells;
  int only_cuts;
  int byte_stride;
} GsWithholdParams;

typedef struct {
  GsExtent items;
  float pixel_width, pixel_height; /* of a mask pixel, in frame pixels */
  float distance;                  /* frame pixels; negative shrinks */
  int reach_x, reach_y;            /* mask pixels */
  float softness;                  /* the width of the new edge, in frame pixels */
} GsGrowParams;

typedef struct {
  GsExtent items;
  GsGridMap to_mask;
} GsResampleParams;

typedef struct {
  GsExtent items;
  int radius;
  float luma[3];  /* the weights of the components */
  int hides;      /* the levels show no more than the network's matte */
  int keeps_haze; /* a matte that is soft over a wide area is translucent, and not unsure */
} GsRefineParams;

typedef struct {
  GsExtent items;
  int step_x, step_y; /* one of them is 1 */
  int reach;
  float falloff; /* a tap's weight is exp (falloff * distance squared) */
} GsFeatherParams;

typedef struct {
  GsExtent items;
  float gain; /* that makes models of the firm matte; 0 keeps those that there are */
  float softening;
} GsRemodelParams;

/* What a cell near the edge knows of the subject's own colour. Each is a float4 of components. */
typedef enum {
  GS_FRINGE_OWN,  /* that colour; and how much of the old background is mixed into the cell */
  GS_FRINGE_PULL, /* the old background's, less that; and 1 if the cell is near the edge at all */
  GS_FRINGE_WRAP, /* what the new background adds */
  GS_FRINGE_SIZE,
} GsFringePart;

typedef struct {
  GsExtent items;
  int cleans;
  float wrap;
  int has_background; /* cells of its own; else the colour */
  float colour[4];
} GsFringeParams;

typedef struct {
  GsExtent items;
  GsExtent cells;
  int factor;        /* cells to an item, on each axis */
  GsGridMap to_mask; /* from a cell */
  int brightness;    /* the component that stands for it, or -1 to weigh all levels alike */
  int has_alpha;
} GsGatherParams;

typedef struct {
  GsExtent items;
  int reach;
  float weights[GS_BLUR_REACH + 1][2 * GS_BLUR_REACH + 1]; /* by |dy|, and dx + GS_BLUR_REACH */
} GsBlurParams;

typedef struct {
  GsExtent items;
  GsGridMap to_mask;
} GsTintParams;

typedef struct {
  GsExtent items;
  GsBytePlane out;
  GsGridMap to_mask;
  GsScores scores;
  int from_scores; /* else the output holds the matte, which picks the side */
} GsLabelsParams;

typedef struct {
  GsExtent items;
  GsTensorMap tensor;
  GsGridMap to_mask;
} GsFeedBackParams;

typedef struct {
  GsExtent items;
  unsigned offset, count; /* elements */
  int is_half;
} GsScrubParams;

/* What `measure` leaves for each class, in mask pixels. All grow from zero. */
typedef struct {
  int area;
  int from_left, from_top; /* the mask's size less the box's first index */
  int right, bottom;       /* one past the box */
} GsClassTally;

typedef struct {
  GsExtent items; /* 1 by the rows that lie on the frame */
  GsExtent mask;
  int first_x, last_x, first_y;
} GsMeasureParams;

/* ---- Stages that touch a frame ---- */

typedef struct {
  GsBytePlane planes[4];
  int alignment; /* the largest of 1, 4 and 16 that divides every offset and stride */
} GsFrameMap;

typedef struct {
  GsExtent items;
  GsExtent size; /* the frame's */
  GsFrameMap in;
  int cell;
  int keep_motion; /* motion since an earlier frame is still wanted */
} GsReduceParams;

typedef enum {
  GS_BACKDROP_SMOOTH, /* a grid of colours, interpolated */
  GS_BACKDROP_BLOCKS, /* the same, by the nearest */
} GsBackdropKind;

/* Each component becomes in + (backdrop - in) * (mix + mix_slope * matte). To replace the
 * background, the matte instead scales the input's alpha, and the input is put over it. */
typedef struct {
  GsExtent items;
  GsExtent size;
  int row_bytes[4];
  GsFrameMap in, out, background;
  GsGridMap to_matte;
  int refined; /* the matte's grid holds a model for each cell, else plain values */
  float luma[3];
  int backdrop;       /* GsBackdropKind */
  GsGridMap to_cells; /* of the backdrop, or of the fringe */
  float mix[4], mix_slope[4];

  /* For replacing. Colours are from 0 to 1. */
  int has_background, has_fringe;
  float colour[4], black[4];
} GsComposeParams;

#endif
