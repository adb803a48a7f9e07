/* Settles the sizes that a model leaves open, by building it until they fit. */
#include "nn/eval/eval.h"
#include "nn/import/lower.h"
#include "segment/model/preparation.h"

#include <math.h>

#define MAX_PICTURE_SIZE 16384

/* Where nothing gives a size, a frame of more pixels is reduced to about this many. Segmenters are
 * trained near it, and on far larger pictures they see too little of a subject at once. */
#define MAX_OPEN_PIXELS (640 * 480)
#define REDUCED_MULTIPLE 32
#define MAX_MULTIPLE 128
#define MAX_ASPECT 4.0

#define MAX_STATE_ROUNDS 4
#define MAX_STATE_HALVINGS 6

static const GsShape *
declared_shape (const GsPreparation *self, guint input)
{
  static const GsShape any_picture = { 4, { -1, -1, -1, -1 } };
  const GsShape *shape = &gs_model_file_input (self->file, input)->shape;

  return shape->rank < 0 ? &any_picture : shape;
}

/* The picture's graph input is always [1, rows, columns, channels]. */
static GsNode *
add_picture (GsPreparation *self)
{
  const GsPictureInput *picture = &self->network->picture;
  GsNode *x =
      gs_graph_add_input (self->graph, gs_model_file_input (self->file, self->picture)->name,
          GS_TYPE_F32, GS_SHAPE (1, picture->height, picture->width, picture->channels));

  return gs_build_reshape (self->graph, self->planar ? gs_lower_to_nchw (self->graph, x) : x,
      self->inputs[self->picture].shape);
}

static GsNode *
add_other_input (GsPreparation *self, guint index)
{
  const GsTensorInfo *info = gs_model_file_input (self->file, index);
  const GsFeed *input = &self->inputs[index];
  GsGraph *graph = self->graph;

  if (input->role == GS_ROLE_STATE && info->scale == 0)
    return gs_graph_add_input (graph, info->name, info->type, input->shape);

  GsNode *x = input->role == GS_ROLE_STATE
      ? gs_graph_add_input (graph, info->name, GS_TYPE_F32, input->shape)
      : gs_build_expand (graph, gs_build_scalar (graph, input->value), input->shape);
  /* States and constants are real values, and the model takes them quantised. */
  if (info->scale != 0)
    return gs_build_unary (graph, GS_UNARY_AFFINE, x, 1 / info->scale, info->zero_point);
  return gs_lower_cast (graph, x, info->type);
}

static gboolean
build (GsPreparation *self, gboolean probing, GError **error)
{
  GsNode *sources[GS_MAX_PORTS] = { NULL };

  g_clear_pointer (&self->graph, gs_graph_unref);
  self->graph = gs_graph_new ();
  self->graph->fold = gs_eval_fold;
  sources[self->picture] = add_picture (self);
  for (guint i = 0; i < self->file->inputs->len; i++)
    if (i != self->picture)
      sources[i] = add_other_input (self, i);

  g_clear_pointer (&self->cut, gs_cut_free);
  self->cut = self->file->suppresses ? gs_cut_new () : NULL;

  GsImport import = { .graph = self->graph,
    .inputs = sources,
    .outputs = self->results,
    .probing = probing,
    .real_outputs = TRUE,
    .cut = self->cut };
  gs_model_file_build (self->file, &import);
  for (guint o = 0; o < self->file->outputs->len; o++) {
    self->sketches[o] = gs_cut_has (self->cut, self->results[o]) ? self->results[o] : NULL;
    if (self->sketches[o])
      self->results[o] = gs_build_scalar (self->graph, 0);
  }
  if (self->graph->error)
    g_propagate_error (error, g_error_copy (self->graph->error));
  return !self->graph->error;
}

/* Gives each state the shape of its output. Returns the last one that changed, or -1. */
static int
adopt_state_shapes (GsPreparation *self)
{
  int changed = -1;

  for (guint i = 0; i < self->file->inputs->len; i++) {
    GsFeed *input = &self->inputs[i];

    if (input->role == GS_ROLE_STATE &&
        !gs_shape_equal (&input->shape, &self->results[input->output]->shape)) {
      input->shape = self->results[input->output]->shape;
      changed = (int) i;
    }
  }
  return changed;
}

/* Open sizes start as 1, or on a state's rows and columns as the picture's over @divisor if that is
 * not 0. Returns whether a state has any. */
static gboolean
guess_other_shapes (GsPreparation *self, int divisor)
{
  int sizes[] = { self->network->picture.height, self->network->picture.width };
  gboolean any_open = FALSE;

  for (guint i = 0; i < self->file->inputs->len; i++) {
    GsShape shape = *declared_shape (self, i);
    gboolean is_state = self->inputs[i].role == GS_ROLE_STATE;

    if (self->inputs[i].role == GS_ROLE_CONSTANT &&
        gs_model_file_input (self->file, i)->shape.rank < 0)
      shape = GS_SHAPE (1);
    for (int axis = 0; axis < shape.rank && i != self->picture; axis++) {
      int spatial = axis - (shape.rank - (self->planar ? 2 : 3));

      if (shape.dims[axis] > 0)
        continue;
      if (self->inputs[i].is_pixel_mask && axis >= shape.rank - 2) {
        shape.dims[axis] = sizes[axis - (shape.rank - 2)];
        continue;
      }
      any_open |= is_state;
      shape.dims[axis] = is_state && divisor && (spatial == 0 || spatial == 1)
          ? (sizes[spatial] - 1) / divisor + 1
          : 1;
    }
    if (i != self->picture)
      self->inputs[i].shape = shape;
  }
  return any_open;
}

/* A state's axes are often named as the picture's are, whatever their size, so names are no guide:
 * its shape is the one that comes out again when it goes in. */
static gboolean
settle_states (GsPreparation *self, gboolean probe_first, GError **error)
{
  int changed = -1;

  for (int round = 0; round < MAX_STATE_ROUNDS; round++) {
    gboolean probing = probe_first && round == 0;

    if (!build (self, probing, error))
      return FALSE;
    changed = adopt_state_shapes (self);
    if (changed < 0 && !probing)
      return TRUE;
  }
  return gs_fail (error, GS_ERROR_INVALID, "state '%s' changes its shape on every frame",
      gs_model_file_input (self->file, changed)->name);
}

static gboolean
try_size (GsPreparation *self, GError **error)
{
  gboolean open = guess_other_shapes (self, 0);
  g_autoptr (GError) first_error = NULL;

  if (settle_states (self, open, &first_error))
    return TRUE;
  for (int halvings = 0;
       open && first_error->code == GS_ERROR_INVALID && halvings <= MAX_STATE_HALVINGS;
       halvings++) {
    guess_other_shapes (self, 1 << halvings);
    if (settle_states (self, FALSE, NULL))
      return TRUE;
  }
  g_propagate_error (error, g_steal_pointer (&first_error));
  return FALSE;
}

/* The size on each of the picture's axes, rows first, that the model or its user fixes; or 0. */
static gboolean
read_fixed_sizes (const GsPreparation *self, int first_axis, int fixed[2], GError **error)
{
  const GsShape *shape = declared_shape (self, self->picture);
  const GsInfoSection *section = gs_preparation_input_section (self);
  int wanted[] = { self->overrides.model_height, self->overrides.model_width };

  for (int i = 0; i < 2; i++) {
    int own = shape->dims[first_axis + i];

    if (own > 0 && wanted[i] > 0 && wanted[i] != own)
      return gs_fail (error, GS_ERROR_INVALID, "model-%s is %d, but the model's is fixed at %d",
          i ? "width" : "height", wanted[i], own);
    fixed[i] = MAX (MAX (own, wanted[i]), 0);
    if (fixed[i] == 0 && section && section->dims.rank == shape->rank && !wanted[1 - i])
      fixed[i] = MAX (section->dims.dims[first_axis + i], 0);
  }
  return TRUE;
}

static gboolean
set_picture_shape (GsPreparation *self, const int sizes[2], GError **error)
{
  GsPictureInput *picture = &self->network->picture;
  GsShape shape = *declared_shape (self, self->picture);
  int *last = shape.dims + shape.rank - 3, *channels = last + (self->planar ? 0 : 2);

  if (MAX (sizes[0], sizes[1]) > MAX_PICTURE_SIZE)
    return gs_fail (error, GS_ERROR_UNSUPPORTED,
        "a picture of %dx%d is past the limit of %d pixels a side", sizes[1], sizes[0],
        MAX_PICTURE_SIZE);
  for (int axis = 0; axis < shape.rank - 3; axis++) {
    if (shape.dims[axis] > 1)
      return gs_fail (error, GS_ERROR_UNSUPPORTED,
          "it takes %d pictures at once; export it with a batch size of 1", shape.dims[axis]);
    shape.dims[axis] = 1;
  }
  picture->channels = *channels = *channels > 0 ? *channels : 3;
  picture->height = last[self->planar ? 1 : 0] = sizes[0];
  picture->width = last[self->planar ? 2 : 1] = sizes[1];
  self->inputs[self->picture].shape = shape;
  for (guint i = 0; i < self->file->inputs->len; i++)
    if (self->inputs[i].is_ratio)
      self->inputs[i].value = gs_video_matting_ratio (picture->width, picture->height);
  return TRUE;
}

/* A size to aim for, rows first. */
typedef struct {
  double sizes[2];
  int fixed[2];
  int multiple;  /* the first to try */
  gboolean pads; /* sizes are rounded up to it */
} Aim;

/* Networks that halve and double again need sizes that divide. Where the aim does not build, the
 * nearest multiple of 2, 4 and so on is tried. */
static gboolean
try_aim (GsPreparation *self, const Aim *aim, GError **error)
{
  const GsShape *shape = declared_shape (self, self->picture);
  int first_axis = shape->rank - (self->planar ? 2 : 3), tried[2] = { 0, 0 };
  g_autoptr (GError) first_error = NULL;

  for (int multiple = aim->multiple; multiple <= MAX_MULTIPLE; multiple *= 2) {
    int sizes[2];

    for (int i = 0; i < 2; i++) {
      const double count =
          aim->pads ? ceil (rint (aim->sizes[i]) / multiple) : round (aim->sizes[i] / multiple);

      sizes[i] = aim->fixed[i] ? aim->fixed[i] : multiple * (int) CLAMP (count, 1, 1 << 20);
    }
    if (sizes[0] == tried[0] && sizes[1] == tried[1])
      continue;
    tried[0] = sizes[0];
    tried[1] = sizes[1];

    GError **report = first_error ? NULL : &first_error;
    if (set_picture_shape (self, sizes, report) && try_size (self, report))
      return TRUE;
    if (report && (shape->dims[first_axis] <= 0 || shape->dims[first_axis + 1] <= 0))
      g_prefix_error (report, "at a size of %dx%d, ", sizes[1], sizes[0]);
    if (first_error->code != GS_ERROR_INVALID)
      break;
  }
  g_propagate_error (error, g_steal_pointer (&first_error));
  return FALSE;
}

/* The most pixels to which the graph resizes the picture before any layer with weights, if those
 * layers never see it otherwise or an input steers the resizing; else infinity. */
static double
find_own_area (const GsPreparation *self)
{
  const GsGraph *graph = self->graph;
  g_autofree gboolean *whole = g_new0 (gboolean, graph->nodes->len);
  gboolean weighted = FALSE, steered = FALSE;
  double area = 0;

  whole[gs_graph_input (graph, 0)->node->id] = TRUE;
  for (guint id = 0; id < graph->nodes->len; id++) {
    const GsNode *node = gs_graph_node (graph, id);
    gboolean reads = FALSE;

    for (guint i = 0; i < node->n_inputs; i++)
      reads |= node->inputs[i] && whole[node->inputs[i]->id];
    if (reads && node->op == GS_OP_RESIZE)
      area = MAX (area, (double) gs_shape_span (&node->shape, 1, 3));
    else if (reads &&
        (node->op == GS_OP_CONV || node->op == GS_OP_DECONV || node->op == GS_OP_MATMUL))
      weighted = TRUE;
    else
      whole[id] |= reads;
  }
  for (guint i = 0; i < self->file->inputs->len; i++)
    steered |= self->inputs[i].role == GS_ROLE_CONSTANT;
  return area > 0 && (steered || !weighted) ? area : INFINITY;
}

/* A transformer may take its grid's side to be the root of the number of patches. */
static gboolean
try_square (GsPreparation *self, const int frame[2])
{
  const double side = sqrt (MIN ((double) frame[0] * frame[1], MAX_OPEN_PIXELS));
  return try_aim (self, &(Aim){ { side, side }, { 0 }, REDUCED_MULTIPLE, FALSE }, NULL);
}

/* A model that reduces its own input gets the whole frame, for the sake of its edges. */
static gboolean
try_bounded (GsPreparation *self, const Aim *whole, GError **error)
{
  const double area = whole->sizes[0] * whole->sizes[1], scale = sqrt (MAX_OPEN_PIXELS / area);
  Aim reduced = { { whole->sizes[0] * scale, whole->sizes[1] * scale }, { 0 }, REDUCED_MULTIPLE,
    FALSE };

  if (scale >= 1 || gs_is_video_matting (self->file))
    return try_aim (self, whole, error);
  if (!try_aim (self, &reduced, NULL)) {
    /* Some exports leave their sizes open, and yet take only one. */
    reduced.multiple = 1;
    return try_aim (self, &reduced, NULL) || try_aim (self, whole, error);
  }
  return isinf (find_own_area (self)) ||
      (try_aim (self, whole, NULL) && find_own_area (self) < area) ||
      try_aim (self, &reduced, error);
}

static gboolean
try_layout (GsPreparation *self, const int frame[2], GError **error)
{
  const GsShape *shape = declared_shape (self, self->picture);
  const GsHints *trained = &self->model->hints[GS_HINTS_PREPROCESSOR];
  Aim aim = { { frame[0], frame[1] }, { 0 }, CLAMP (self->bounds.stride, 1, MAX_MULTIPLE),
    self->bounds.stride > 0 };
  double scale = 1;

  if (!read_fixed_sizes (self, shape->rank - (self->planar ? 2 : 3), aim.fixed, error))
    return FALSE;
  self->network->follows_frame = !aim.fixed[0] || !aim.fixed[1];
  if (aim.fixed[0] || aim.fixed[1]) {
    scale = aim.fixed[0] ? aim.fixed[0] / aim.sizes[0] : aim.fixed[1] / aim.sizes[1];
  } else if (self->bounds.stride) {
    scale = MIN (self->bounds.height / aim.sizes[0], self->bounds.width / aim.sizes[1]);
  } else if (trained->width) {
    self->network->follows_frame = FALSE;
    aim = (Aim){ { trained->height, trained->width }, { 0 }, 1, FALSE };
  } else if (trained->shorter_side) {
    scale = trained->shorter_side /
        MAX (MIN (frame[0], frame[1]), MAX (frame[0], frame[1]) / MAX_ASPECT);
    aim.multiple = REDUCED_MULTIPLE;
  } else {
    if (try_bounded (self, &aim, error))
      return TRUE;
    if (!try_square (self, frame))
      return FALSE;
    g_clear_error (error);
    return TRUE;
  }
  aim.sizes[0] *= scale;
  aim.sizes[1] *= scale;
  return try_aim (self, &aim, error);
}

static gboolean
try_layouts (GsPreparation *self, GError **error)
{
  const GsShape *shape = declared_shape (self, self->picture);
  int frame[] = { self->frame_height, self->frame_width };
  int first = gs_channel_axis_score (shape, shape->rank - 3);
  int last = gs_channel_axis_score (shape, shape->rank - 1);
  g_autoptr (GError) first_error = NULL;

  self->planar = first > last || (first == last && self->file->format == &gs_onnx_format);
  if (try_layout (self, frame, &first_error))
    return TRUE;
  self->planar = !self->planar;
  if (first == last && try_layout (self, frame, NULL))
    return TRUE;
  g_propagate_error (error, g_steal_pointer (&first_error));
  return FALSE;
}

gboolean
gs_preparation_build (GsPreparation *self, GError **error)
{
  if (!try_layouts (self, error))
    return FALSE;
  gs_preparation_find_layouts (self);
  return TRUE;
}
