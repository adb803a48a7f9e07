#include "mask/stages.h"

#include "device/source.h"
#include "mask/host.h"

#define BLOCK_WIDTH 4 /* as in frame.cl */

/* Several tasks a thread even out the load, since the work gathers along the subject's edge. */
#define TASKS_PER_THREAD 3
#define MIN_ITEMS_PER_TASK 4096

enum {
  MATTE_PROGRAM,
  FRAME_PROGRAM,
  REPLACE_PROGRAM,
  MOSAIC_PROGRAM,
  DETECTION_PROGRAM,
  SCENE_PROGRAM,
  FOLLOW_PROGRAM,
  TEAM_PROGRAM,
  N_PROGRAMS
};
enum {
  KERNEL_REDUCE = GS_N_GRID_STAGES,
  KERNEL_COMPOSE,
  KERNEL_DRAW_MATTE,
  KERNEL_REPLACE,
  N_KERNELS
};

#define KERNEL_NAME(name) #name "_stage",
static const char *const kernel_names[N_KERNELS] = { GS_GRID_STAGES (KERNEL_NAME) "reduce_stage",
  "compose_stage", "draw_matte_stage", "replace_stage" };

#define IN_MATTE(name) MATTE_PROGRAM,
#define IN_REPLACE(name) REPLACE_PROGRAM,
#define IN_MOSAIC(name) MOSAIC_PROGRAM,
#define IN_DETECTION(name) DETECTION_PROGRAM,
#define IN_SCENE(name) SCENE_PROGRAM,
#define IN_FOLLOW(name) FOLLOW_PROGRAM,
#define IN_TEAM(name) TEAM_PROGRAM,
static const guint8 program_of[N_KERNELS] = {
  GS_MATTE_STAGES (IN_MATTE) GS_FRINGE_STAGES (IN_REPLACE) GS_MOSAIC_STAGES (IN_MOSAIC)
      GS_DETECTION_STAGES (IN_DETECTION) GS_SCENE_STAGES (IN_SCENE) GS_FOLLOW_STAGES (IN_FOLLOW)
          GS_TEAM_STAGES (IN_TEAM) FRAME_PROGRAM,
  FRAME_PROGRAM, FRAME_PROGRAM, REPLACE_PROGRAM
};

/* Several small programs compile side by side. */
static const struct {
  GsStageExtras extra;
  const char *files[8];
} programs[N_PROGRAMS] = {
  [MATTE_PROGRAM] = { 0,
      { "mask/motion.cl", "mask/scores.cl", "mask/decode.cl", "mask/keep.cl", "mask/edge.cl",
          "mask/backdrop.cl" } },
  [FRAME_PROGRAM] = { 0, { "mask/blocks.cl", "mask/frame.cl" } },
  [REPLACE_PROGRAM] = { GS_STAGES_REPLACE,
      { "mask/fringe.cl", "mask/blocks.cl", "mask/replace.cl" } },
  [MOSAIC_PROGRAM] = { GS_STAGES_MOSAIC, { "mask/motion.cl", "mask/scores.cl", "mask/mosaic.cl" } },
  [DETECTION_PROGRAM] = { GS_STAGES_DETECTION,
      { "objects/params.h", "objects/boxes.cl", "objects/propose.cl", "objects/patches.cl" } },
  [SCENE_PROGRAM] = { GS_STAGES_SCENE,
      { "objects/params.h", "objects/boxes.cl", "mask/motion.cl", "objects/flatten.cl",
          "objects/captions.cl" } },
  [FOLLOW_PROGRAM] = { GS_STAGES_FOLLOWING,
      { "objects/params.h", "objects/boxes.cl", "objects/follow.cl" } },
  [TEAM_PROGRAM] = { GS_STAGES_DETECTION,
      { "objects/params.h", "objects/boxes.cl", "objects/suppress.cl", "objects/merge.cl",
          "objects/assign.cl", "objects/track.cl" } },
};

struct GsStages {
  GsDevice *device;
  GsFrameDesc picture;

  GsExtent group; /* work-items */
  int team;       /* likewise */
  GsProgram *programs[N_PROGRAMS];
  GsKernel *kernels[N_KERNELS];

  const GsHostGridStages *host_grid;
  const GsHostReducer *reducer;
  const GsHostComposer *composer, *replacer;
  GsBuffer *scratch;
  gsize scratch_size; /* for each thread */
};

static void
define_table (GString *source, const char *name, const int values[4])
{
  g_string_append_printf (source,
      "#define %s(i) ((i) == 0 ? %d : (i) == 1 ? %d : (i) == 2 ? %d : %d)\n", name, values[0],
      values[1], values[2], values[3]);
}

#define DEFINE_BY_COMPONENT(name, field) \
  define_table (source, name, (const int[]){ c[0].field, c[1].field, c[2].field, c[3].field })

static void
define_format (GString *source, const GsFormat *format)
{
  const GsComponent *c = format->components;
  int maximum[4], plane_bytes[4] = { 0 }, plane_shift_y[4] = { 0 };

  for (int i = 0; i < 4; i++) {
    maximum[i] = gs_component_max (&c[i]);
    if (c[i].depth) {
      plane_bytes[c[i].plane] = (BLOCK_WIDTH >> c[i].shift_x) * c[i].step;
      plane_shift_y[c[i].plane] = c[i].shift_y;
    }
  }
  gs_source_define_int (source, "N_PLANES", format->n_planes);
  gs_source_define_int (source, "HAS_ALPHA", gs_format_has_alpha (format));
  gs_source_define_int (source, "IS_RGB", format->model == GS_MODEL_RGB);
  define_table (source, "PLANE_BYTES", plane_bytes);
  define_table (source, "PLANE_SHIFT_Y", plane_shift_y);
  define_table (source, "MAXIMUM", maximum);
  DEFINE_BY_COMPONENT ("PLANE", plane);
  DEFINE_BY_COMPONENT ("OFFSET", offset);
  DEFINE_BY_COMPONENT ("STEP", step);
  DEFINE_BY_COMPONENT ("SHIFT_X", shift_x);
  DEFINE_BY_COMPONENT ("SHIFT_Y", shift_y);
  DEFINE_BY_COMPONENT ("BIT_SHIFT", bit_shift);
}

static GsExtent
group_of (const GsStages *self, guint kernel)
{
  return program_of[kernel] == TEAM_PROGRAM ? (GsExtent){ self->team, 1 } : self->group;
}

static char *
write_program (const GsStages *self, guint program)
{
  GString *source = g_string_new (NULL);

  gs_source_define_int (source, "STAGE_GROUP_X", self->group.width);
  gs_source_define_int (source, "STAGE_GROUP_Y", self->group.height);
  gs_source_define_int (source, "TEAM_SIZE", self->team);
  gs_source_include (source, "mask/params.h");
  gs_source_include (source, "mask/common.cl");
  if (program == FRAME_PROGRAM || program == REPLACE_PROGRAM)
    define_format (source, self->picture.format);
  for (const char *const *file = programs[program].files; *file; file++)
    gs_source_include (source, *file);
  return g_string_free (source, FALSE);
}

static gboolean
build_kernels (GsStages *self, GsStageExtras extras, GError **error)
{
  const int most = MIN (gs_device_get_info (self->device)->max_group_size, 256);
  g_autoptr (GPtrArray) sources = g_ptr_array_new_with_free_func (g_free);
  int places[N_PROGRAMS];

  self->group = (GsExtent){ MIN (most, 32), MAX (most / 32, 1) };
  self->team = gs_stages_count_lanes (self, most);
  for (guint i = 0; i < N_PROGRAMS; i++) {
    places[i] = programs[i].extra & ~extras ? -1 : (int) sources->len;
    if (places[i] >= 0)
      g_ptr_array_add (sources, write_program (self, i));
  }
  if (!gs_programs_acquire (self->device, "the mask stages", sources->len,
          (const char *const *) sources->pdata, self->programs, error))
    return FALSE;

  for (guint i = 0; i < N_KERNELS; i++) {
    const int place = places[program_of[i]];
    const GsExtent group = group_of (self, i);
    if (place >= 0 &&
        !(self->kernels[i] = gs_kernel_new (
              self->programs[place], kernel_names[i], group.width, group.height, error)))
      return FALSE;
  }
  return TRUE;
}

static gboolean
prepare_host (GsStages *self, GError **error)
{
  GsIsa isa = gs_isa_best ();

  self->host_grid = GS_ISA_SELECT (gs_host_grid_stages, isa);
  self->reducer = GS_ISA_SELECT (gs_host_reducer, isa);
  self->composer = GS_ISA_SELECT (gs_host_composer, isa);
  self->replacer = GS_ISA_SELECT (gs_host_replacer, isa);
  self->scratch_size = MAX (
      self->reducer->scratch_size (&self->picture), self->composer->scratch_size (&self->picture));
  self->scratch_size = MAX (self->scratch_size, self->replacer->scratch_size (&self->picture));
  self->scratch = gs_buffer_new (self->device,
      self->scratch_size * gs_workers_count (gs_device_get_workers (self->device), 0), error);
  return self->scratch != NULL;
}

GsStages *
gs_stages_new (GsDevice *device, const GsFrameDesc *picture, GsStageExtras extras, GError **error)
{
  g_autoptr (GsStages) self = g_new0 (GsStages, 1);

  self->device = device;
  self->picture = *picture;
  if (!(gs_device_is_cpu (device) ? prepare_host (self, error)
                                  : build_kernels (self, extras, error)))
    return NULL;
  return g_steal_pointer (&self);
}

void
gs_stages_free (GsStages *self)
{
  if (!self)
    return;
  for (guint i = 0; i < N_KERNELS; i++)
    gs_kernel_free (self->kernels[i]);
  for (guint i = 0; i < N_PROGRAMS; i++)
    gs_program_release (self->programs[i]);
  gs_buffer_free (self->scratch);
  g_free (self);
}

GsDevice *
gs_stages_get_device (const GsStages *self)
{
  return self->device;
}

const GsFrameDesc *
gs_stages_get_picture (const GsStages *self)
{
  return &self->picture;
}

int
gs_stages_count_lanes (const GsStages *self, int on_gpu)
{
  return gs_device_get_info (self->device)->is_gpu ? on_gpu : 1;
}

static gboolean
launch (const GsMaskRun *run, guint kernel, gconstpointer params, gsize size,
    const GsBuffer *const buffers[GS_STAGE_BUFFERS], GError **error)
{
  const GsExtent *items = params, group = group_of (run->stages, kernel);
  const GsGrid grid = { (items->width + group.width - 1) / group.width,
    (items->height + group.height - 1) / group.height, 1 };
  GsArg args[1 + GS_STAGE_BUFFERS] = { { .value = params, .size = size } };

  for (guint i = 0; i < GS_STAGE_BUFFERS; i++)
    args[1 + i] = GS_ARG_BUFFER (buffers[i]);
  return gs_queue_launch (
      run->queue, run->stages->kernels[kernel], grid, args, G_N_ELEMENTS (args), error);
}

/* One stage on the CPU, in bands of rows. */
typedef struct {
  const GsStages *stages;
  guint kernel;
  gconstpointer params;
  void *buffers[GS_STAGE_BUFFERS];
  int rows, band;
} HostJob;

static void
run_band (guint task, guint slot, gpointer data)
{
  const HostJob *job = data;
  const GsStages *self = job->stages;
  const int first = task * job->band, end = MIN (first + job->band, job->rows);
  gpointer scratch = self->scratch->data + slot * self->scratch_size;

  if (job->kernel == KERNEL_REDUCE)
    self->reducer->reduce (
        &self->picture, job->params, job->buffers[0], job->buffers[1], scratch, first, end);
  else if (job->kernel == KERNEL_REPLACE)
    self->replacer->compose (&self->picture, job->params, scratch, first, end);
  else if (job->kernel == KERNEL_COMPOSE || job->kernel == KERNEL_DRAW_MATTE)
    self->composer->compose (&self->picture, job->params, scratch, first, end);
  else
    self->host_grid->stages[job->kernel](job->params, job->buffers, first, end);
}

static gboolean
run_on_host (const GsMaskRun *run, HostJob *job, GsExtent items)
{
  GsWorkers *workers = gs_device_get_workers (run->stages->device);
  int tasks = gs_workers_count (workers, run->n_threads) * TASKS_PER_THREAD;
  int band = MAX ((items.height + tasks - 1) / tasks,
      items.width > 1 ? MIN_ITEMS_PER_TASK / items.width + 1 : 1);

  job->stages = run->stages;
  job->rows = items.height;
  job->band = band + band % 2;
  gs_queue_begin_host_work (run->queue, kernel_names[job->kernel]);
  gs_workers_run (workers, run->n_threads, (job->rows + job->band - 1) / job->band, run_band, job);
  gs_queue_end_host_work (run->queue);
  return TRUE;
}

gboolean
gs_stages_run (const GsMaskRun *run, GsStage stage, gconstpointer params, gsize size,
    const GsBuffer *const buffers[GS_STAGE_BUFFERS], GError **error)
{
  if (!run->stages->host_grid)
    return launch (run, stage, params, size, buffers, error);

  HostJob job = { .kernel = stage, .params = params };
  for (guint i = 0; i < GS_STAGE_BUFFERS; i++)
    job.buffers[i] = buffers[i] ? buffers[i]->data : NULL;
  return run_on_host (run, &job, *(const GsExtent *) params);
}

static GsFrameMap
map_frame (const GsFrame *frame, guint n_planes)
{
  GsFrameMap map = { 0 };
  gsize bits = 0;

  for (guint i = 0; frame && i < n_planes; i++) {
    map.planes[i] = (GsBytePlane){ frame->planes[i].offset, frame->planes[i].stride };
    bits |= frame->planes[i].offset | frame->planes[i].stride;
  }
  map.alignment = bits % 16 == 0 ? 16 : bits % 4 == 0 ? 4 : 1;
  return map;
}

gboolean
gs_stages_reduce (const GsMaskRun *run, const GsFrame *in, int cell, gboolean keep_motion,
    const GsBuffer *cells, GError **error)
{
  const GsFrameDesc *picture = &run->stages->picture;
  const GsExtent size = { picture->width, picture->height };
  const GsReduceParams params = { gs_extent_in_cells (size, cell), size,
    map_frame (in, picture->format->n_planes), cell, keep_motion };

  if (!run->stages->reducer)
    return launch (run, KERNEL_REDUCE, &params, sizeof params,
        (const GsBuffer *[GS_STAGE_BUFFERS]){ in->planes[0].buffer, cells }, error);

  HostJob job = {
    .kernel = KERNEL_REDUCE, .params = &params, .buffers = { (void *) in, cells->data }
  };
  return run_on_host (run, &job, params.items);
}

gboolean
gs_stages_compose (const GsMaskRun *run, GsComposition *job, GError **error)
{
  const GsFrameDesc *picture = &run->stages->picture;
  const GsFormat *format = picture->format;
  static const guint kernels[] = { [GS_COMPOSE_MIX] = KERNEL_COMPOSE,
    [GS_COMPOSE_MATTE] = KERNEL_DRAW_MATTE,
    [GS_COMPOSE_REPLACE] = KERNEL_REPLACE };
  GsComposeParams *p = &job->params;

  p->size = (GsExtent){ picture->width, picture->height };
  if (run->stages->composer)
    return run_on_host (run, &(HostJob){ .kernel = kernels[job->kind], .params = job }, p->size);

  p->items.width = (picture->width + BLOCK_WIDTH - 1) / BLOCK_WIDTH;
  p->items.height = gs_subsampled (picture->height, format->components[1].shift_y);
  for (guint i = 0; i < format->n_planes; i++)
    p->row_bytes[i] = gs_format_row_bytes (format, i, picture->width);
  p->in = map_frame (job->in, format->n_planes);
  p->out = map_frame (job->out, job->kind == GS_COMPOSE_MATTE ? 1 : format->n_planes);
  p->background = map_frame (job->background, format->n_planes);

  const GsBuffer *buffers[GS_STAGE_BUFFERS] = { job->in->planes[0].buffer, job->matte, job->cells,
    job->out->planes[0].buffer, job->background ? job->background->planes[0].buffer : NULL };
  return launch (run, kernels[job->kind], p, sizeof *p, buffers, error);
}

GsGridMap
gs_grid_map_new (GsExtent size, double cell_x, double cell_y)
{
  return (GsGridMap){
    .x = { 1 / cell_x, 0.5 / cell_x - 0.5, 0, size.width - 1 },
    .y = { 1 / cell_y, 0.5 / cell_y - 0.5, 0, size.height - 1 },
    .stride = size.width,
  };
}

GsGridMap
gs_grid_map_from_cells (GsGridMap map, int cell)
{
  map.x.offset += map.x.scale * (cell - 1) / 2;
  map.y.offset += map.y.scale * (cell - 1) / 2;
  map.x.scale *= cell;
  map.y.scale *= cell;
  return map;
}
