#include "nn/exec/gpu/target.h"

#define SETTING(field, low, high) \
  { \
#field, G_STRUCT_OFFSET(GsTarget, field), low, high \
  }

static const struct {
  const char *name;
  glong offset;
  int low, high;
} settings[] = {
  SETTING (units, 1, 4096),
  SETTING (threads, GS_MIN_THREADS, 256),
  SETTING (local_quads, 1024, 3072),
  SETTING (large_quads, 1024, 16384),
  SETTING (unit_quads, 1024, 65536),
  SETTING (launch_cycles, 0, 1000000),
  SETTING (teams, 0, 1),
  SETTING (unrolling, 0, 1),
  SETTING (matrix, 0, 1),
  SETTING (emulate, 0, 1),
  SETTING (warpgroups, 0, 1),
  SETTING (clusters, 0, 1),
  SETTING (overlap, 0, 1),
  SETTING (guard, 0, 1),
  SETTING (lowering, 0, 1),
  SETTING (epilogues, 0, 1),
  SETTING (inlining, 0, 1),
  SETTING (vectors, 0, 1),
  SETTING (pooling, 0, 1),
  SETTING (splitting, 0, 1),
  SETTING (attention, 0, 2),
  SETTING (algebra, 0, 1),
  SETTING (moves, 0, 1),
  SETTING (moments, 0, 1),
  SETTING (absorbing, 0, 1),
  SETTING (in_place, 0, 1),
  SETTING (staged, 0, 1),
  SETTING (strips, 0, 1),
  SETTING (waves, 0, 1),
  SETTING (prefetch, 0, 1),
  SETTING (rank, 0, 1000000),
};

static gboolean
apply_setting (GsTarget *target, const char *text, GError **error)
{
  g_auto (GStrv) parts = g_strsplit (text, "=", 2);

  if (g_str_has_prefix (text, "form=") &&
      g_strlcpy (target->form, parts[1], sizeof target->form) < sizeof target->form)
    return TRUE;
  for (guint i = 0; i < G_N_ELEMENTS (settings) && parts[0] && parts[1]; i++) {
    gint64 value;

    if (g_str_equal (parts[0], settings[i].name) &&
        g_ascii_string_to_signed (parts[1], 10, settings[i].low, settings[i].high, &value, NULL)) {
      G_STRUCT_MEMBER (int, target, settings[i].offset) = (int) value;
      return TRUE;
    }
  }
  return gs_fail (error, GS_ERROR_INVALID, "GPUSEG_GPU_TUNING has a bad setting, \"%s\"", text);
}

gboolean
gs_target_init (GsTarget *target, const GsExecutorSetup *setup, GError **error)
{
  const GsDeviceInfo *info = gs_device_get_info (setup->device);
  const gboolean cuda = info->backend == GS_BACKEND_CUDA;
  const gboolean overlap = cuda && info->ptx_arch >= 90;
  const int local_quads = (int) MIN (info->local_memory / 16, 3072),
            large_quads = (int) (info->most_local_memory / 16);
  const char *tuning = g_getenv ("GPUSEG_GPU_TUNING");
  g_auto (GStrv) overrides = g_strsplit (tuning ? tuning : "", ",", -1);

  *target = (GsTarget){
    .half = setup->half,
    .batch = setup->graph->batch,
    .units = (int) MAX (info->compute_units, 1),
    .threads = (int) MIN (info->max_group_size, 256),
    .local_quads = local_quads,
    .large_quads = large_quads,
    .unit_quads = cuda ? large_quads : 4 * local_quads, /* OpenCL does not tell */
    .launch_cycles = overlap ? 2000
        : cuda               ? 3000
                             : 5000,
    .teams = info->is_gpu,
    .unrolling = info->is_gpu,
    .matrix = info->ptx_arch >= 80,
    .warpgroups = info->warpgroups,
    .clusters = info->warpgroups,
    .overlap = overlap,
    .waves = overlap,
    .prefetch = overlap,
    .guard = TRUE,
    .lowering = TRUE,
    .epilogues = TRUE,
    .inlining = TRUE,
    .vectors = TRUE,
    .pooling = TRUE,
    .splitting = TRUE,
    .algebra = TRUE,
    .moves = TRUE,
    .moments = cuda,
    .absorbing = TRUE,
    .in_place = TRUE,
    .staged = TRUE,
    .strips = TRUE,
    .attention = 1,
  };
  if (target->threads < GS_MIN_THREADS || target->local_quads < 1024) {
    return gs_fail (error, GS_ERROR_UNSUPPORTED,
        "networks need groups of 32 work-items and 16 KB of local memory, which %s lacks",
        info->name);
  }
  for (char **override = overrides; *override; override++) {
    if (!apply_setting (target, *override, error))
      return FALSE;
  }
  while (target->threads & (target->threads - 1)) /* down to a power of two */
    target->threads &= target->threads - 1;
  target->emulate = target->matrix && (target->emulate || info->ptx_arch < 80);
  target->warpgroups = target->warpgroups && info->warpgroups && !target->emulate;
  target->clusters = target->clusters && info->warpgroups && !target->emulate;
  target->large_quads = cuda ? MIN (target->large_quads, large_quads) : 0;
  target->large_quads = MAX (target->large_quads, target->local_quads);
  return TRUE;
}

char *
gs_target_print (const GsTarget *target)
{
  GString *text = g_string_new (target->half ? "half," : "fp32,");

  for (guint i = 0; i < G_N_ELEMENTS (settings); i++) {
    g_string_append_printf (
        text, "%s=%d,", settings[i].name, G_STRUCT_MEMBER (int, target, settings[i].offset));
  }
  return g_string_free (g_string_append (text, target->form), FALSE);
}
