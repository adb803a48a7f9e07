/* The tables and arguments of the stages that find, track and draw objects. The host and the
 * kernels both compile this file, after mask/params.h, so it holds only 32-bit scalars.
 *
 * Boxes are in the frame's pixels, where pixel x spans x to x + 1. */
#ifndef GS_OBJECTS_PARAMS_H
#define GS_OBJECTS_PARAMS_H

/* ---- A network's head ---- */

/* Element (view, row, i) of one of the head's tables. */
typedef struct {
  unsigned offset; /* in elements, as the strides are */
  int view_stride, row_stride, stride;
  int is_half;
} GsTableMap;

typedef enum {
  GS_BOXES_CENTRES, /* x and y of the centre, width, height */
  GS_BOXES_CORNERS, /* left, top, right, bottom */
  GS_BOXES_OF_MASKS,
} GsBoxForm;

typedef enum {
  GS_RATING_BEST,    /* a probability for each class; a row is its best class */
  GS_RATING_GIVEN,   /* one probability, and a class id */
  GS_RATING_SIGMOID, /* a logit for each class; a row is every class that passes */
  GS_RATING_SOFTMAX, /* likewise, with a last logit for "nothing" */
} GsRating;

typedef struct {
  int rows, n_classes;
  int box_form, rating;
  GsTableMap boxes, scores, objectness, class_ids, coefficients;
  int has_objectness;
  int ignores_classes; /* a box suppresses those of other classes too */
  int weighs_by_mask;  /* the score is multiplied by the mask's mean probability */

  /* A box's numbers times these are the upright input's pixels, which are then laid as the frame.
   */
  float box_scale_x, box_scale_y;
  GsExtent upright;
  int transposed, mirrored_x, mirrored_y;

  /* Logits, as the frame lies. With coefficients, the channels are prototypes for them to weigh;
   * without, each row has a channel. A detector's grid is empty. */
  GsTensorMap masks;
  int mask_view_stride, n_coefficients;
  GsExtent grid;
  float cell_width, cell_height; /* in the input's pixels */
} GsHeadMap;

/* ---- Finding ---- */

typedef struct {
  GsBox box;
  GsBox bounds; /* outside which its mask is empty */
  float score;
  int class_id;
  int view, row;
  int state; /* for the stage at work */
  int next;  /* among all views' detections, the next part of the same object; or -1 */
  int step;  /* the last of the suppression's in which it met a rival */
  int rank;
} GsDetection;

/* The counts of one inference. The last stage leaves them as zeros for the next. */
typedef struct {
  int n_covers;
  int has_no_number;
  int n_candidates[GS_MAX_VIEWS];
  int n_found[GS_MAX_VIEWS + 1]; /* for each view, and then for the frame if it has several */
} GsTally;

/* What one row of a query's mask holds. */
typedef struct {
  int first, end; /* the columns of its positive logits */
  float count, probabilities;
} GsMaskRow;

typedef struct {
  GsExtent items;
  GsHeadMap head;
  int n_views;
  int capacity;  /* candidates for each view */
  int max_found; /* detections for each view, and for the frame */
  int limit;     /* the most that the model's family takes from a view */
  float least_score, nms_iou;
} GsFindParams;

/* ---- The scene ---- */

/* A mask is a patch of logits, each the upper half of a float, with 0 at the mask's edge. */
typedef struct {
  GsBox box, bounds;
  GsGridMap to_patch; /* from a frame's pixel index; a stride of 0 means that the box is the mask */
  int id;             /* of its track, or 0 */
  int class_id;
  float score;
  int slot;      /* of its patch, among the tracker's; that of a track is the track's index */
  int detection; /* from which the patch is to be made, or -1 if it has been */
} GsObject;

/* Followed by its objects: those that are reported, best first, and then those only hidden. */
typedef struct {
  int n_reported, n_objects;
  int n_covers; /* the boxes of further objects to hide, for which there was no room */
  int has_no_number;
} GsSceneTable;

#define GS_SCENE_OBJECTS(scene) ((GLOBAL GsObject *) ((scene) + 1))

/* ---- Tracking ---- */

#define GS_TRACK_EDGES 8

typedef enum { GS_TRACK_FREE, GS_TRACK_TENTATIVE, GS_TRACK_ACTIVE, GS_TRACK_LOST } GsTrackState;

/* A Kalman filter of one number and its velocity. */
typedef struct {
  float value, velocity;
  float variance, covariance, velocity_variance;
} GsFilter;

typedef struct {
  int state;
  int born, seen;      /* frames */
  GsFilter filters[4]; /* x and y of the centre, width over height, height */
  GsObject object;     /* as last seen */
  float anchor[3];     /* the filters' x, y and height then */

  /* For one frame's matching. */
  int match, n_edges, is_duplicate;
  int edges[GS_TRACK_EDGES]; /* detections, cheapest first */
  float costs[GS_TRACK_EDGES];
} GsObjectTrack;

/* A detection's side of the matching. */
typedef struct {
  int track, bid;
  float price, distance;
  int via, is_done;
  int visited; /* the search's nth detection */
} GsClaim;

/* Followed by its tracks. All zeros is the start of a stream. */
typedef struct {
  int last_id;
  int frame;
  int n_tracks;        /* past the last that is not free */
  int has_serial_work; /* for one work-item, which clears it */
} GsTracks;

#define GS_TRACKS(tracks) ((GLOBAL GsObjectTrack *) ((tracks) + 1))

typedef struct {
  GsExtent items;
  int list; /* of the frame's detections, among the tally's */
  int max_found, max_objects, max_tracks;
  float min_score, start_score;
  int tracks;
  int hides;          /* weak objects, and those past max_objects, are to be drawn too */
  int hold, patience; /* frames for which a lost track is drawn, and kept */
  int n_ids;          /* that narrow the foreground, or 0 */
} GsTrackParams;

/* ---- Following ---- */

#define GS_MAX_FOLLOWED 16
#define GS_MAX_NUMBERS 64

typedef struct {
  GsExtent items; /* a row's elements, and the rows */
  GsTensorMap to, from, gate;
  int channels;
  int scrubs; /* what is not finite becomes 0 */
  int is_gated;
} GsCopyParams;

typedef struct {
  GsExtent items;
  GsTensorMap to;
  int count;
  int numbers[GS_MAX_NUMBERS];
} GsFillParams;

/* An object that the model itself follows. All zeros is a new one. */
typedef struct {
  /* Since the last list: how far its mask reaches left, up, right and down; zeros if nowhere. */
  int extents[4];
  int has_no_number;

  float presence; /* a logit */
  GsBox box;      /* as last seen */
  int n_missed;   /* frames since then */
  int is_broken;  /* its last mask was not all numbers */
} GsFollowed;

/* The logits at a mask's edge, and over which an object shows. */
typedef struct {
  float edge, presence;
} GsFollowBars;

typedef struct {
  GsExtent items;
  GsTensorMap mask, presence;
  GsFollowBars bars;
  int slot;
} GsCutParams;

typedef struct {
  int id, slot;
  int is_cut; /* since the last list */
  int is_listed;
} GsFollowEntry;

typedef struct {
  GsExtent items;
  GsGridMap to_patch;
  GsBox source;
  int max_objects, hold;
  int count;
  GsFollowEntry entries[GS_MAX_FOLLOWED];
} GsListParams;

typedef struct {
  GsExtent items;
  int patch_size, max_objects;
} GsReportParams;

/* ---- Drawing ---- */

typedef struct {
  GsExtent items;
  GsHeadMap head;
  GsExtent patch; /* the largest */
  int max_objects, max_tracks;
  float bar; /* the logit at a mask's edge */
} GsPatchParams;

typedef struct {
  GsExtent items;
  GsExtent size, frame; /* the matte's, and the frame's */
  int patch_size;
  float ramp;     /* the width of an edge, in the matte's pixels */
  float reach;    /* how far from an object its label goes, likewise */
  int has_labels; /* else every object has the label 1 */
  int invert;
  int keeps_hidden; /* with invert: all that the last frame hid */
  GsSmoothing smoothing;
  int byte_stride;
} GsFlattenParams;

typedef struct {
  GsExtent items;
  float opacity;
  int invert;
} GsOutlineParams;

/* A class's name, as glyphs. */
#define GS_NAME_LENGTH 23
typedef struct {
  unsigned length_and_glyphs[(1 + GS_NAME_LENGTH) / 4]; /* a byte each */
} GsName;

/* Where a caption lies in the upright frame. */
typedef struct {
  int left, top, width;
  int n_letters, n_digits;
} GsPlate;

typedef struct {
  GsBytePlane plane;
  int offset, step, shift_x, shift_y, bit_shift, maximum;
} GsSampleMap;

typedef struct {
  GsExtent items;
  GsExtent upright; /* the frame's size, as shown */
  int transposed, mirrored_x, mirrored_y;
  GsExtent glyph;
  GsSampleMap components[4];
} GsCaptionParams;

#endif
