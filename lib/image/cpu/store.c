/* Converts sampled texels and packs them into the output, a cache-sized chunk at a time. */
#include "image/cpu/cpu.h"
#include "image/cpu/simd.h"

#define CHUNK GS_CPU_CHUNK

/* Where a component is in a chunk of words. */
typedef struct {
  const guint32 *words; /* NULL if no source has it */
  int shift;
  guint32 mask;
} Field;

INLINE void
widen (guint32 *restrict words, const guint8 *restrict texels, int count, int bytes)
{
  for (int i = 0; i < count; i++)
    words[i] = load_texel (texels + i * bytes, bytes);
}

INLINE void
write_whole (guint8 *restrict to, const guint32 *restrict words, int count, int bytes)
{
  /* Each store's fourth byte is overwritten by the next. */
  for (int i = 0; i < count - 1; i++)
    store_texel (to + i * bytes, words[i], gs_blend_step (bytes));
  store_texel (to + (count - 1) * bytes, words[count - 1], bytes);
}

INLINE void
write_part (guint8 *restrict to, const guint32 *restrict words, int count, guint32 keep, int bytes)
{
  for (int i = 0; i < count; i++)
    store_texel (to + i * bytes, (load_texel (to + i * bytes, bytes) & keep) | words[i], bytes);
}

INLINE void
write_channel (guint8 *restrict to, gssize step, const guint32 *restrict words,
    const guint32 *restrict values, int shift, int count, int bytes)
{
#pragma GCC unroll 4
  for (int i = 0; i < count; i++)
    store_texel (to + i * step, values[((const guint8 *) &words[i])[shift / 8]], bytes);
}

static void
write_tensor (const GsCpuPass *pass, const guint32 *words, int x, int y, int count)
{
  const GsTensorDesc *tensor = &pass->base.scheme.config.tensor;
  int bytes = gs_tensor_element_bytes (tensor);

  for (int c = 0; c < gs_tensor_channels (tensor); c++) {
    guint8 *to = gs_plane_row (&pass->call->out->planes[0], 0) +
        (x * tensor->x_stride + y * tensor->y_stride + c * (gssize) tensor->channel_stride) * bytes;
    FOR_1_TO_4 (bytes, write_channel, to, tensor->x_stride * bytes, words, pass->tensor_values[c],
        8 * c, count);
  }
}

static void
write_words (
    const GsCpuPass *pass, const GsTexel *sink, const guint32 *words, int x, int y, int count)
{
  static const int all_set[GS_MAX_COMPONENTS] = { 255, 255, 255, 255 };

  if (pass->base.scheme.to_tensor) {
    write_tensor (pass, words, x, y, count);
  } else if (sink->whole) {
    FOR_1_TO_4 (sink->bytes, write_whole, gs_cpu_target (pass, sink, x, y), words, count);
  } else {
    FOR_1_TO_4 (sink->bytes, write_part, gs_cpu_target (pass, sink, x, y), words, count,
        ~gs_texel_pack (sink, all_set));
  }
}

static void
move_field (guint32 *restrict to, int position, Field from, int count)
{
  for (int i = 0; i < count; i++)
    to[i] |= (from.words[i] >> from.shift & from.mask) << position;
}

static void
field_to_floats (float *restrict to, Field from, int count)
{
  if (!from.words) {
    memset (to, 0, count * sizeof *to);
    return;
  }
  for (int i = 0; i < count; i++)
    to[i] = (int) (from.words[i] >> from.shift & from.mask);
}

static void
convert_field (guint32 *restrict to, int position, int max, const double row[4],
    float values[restrict 3][CHUNK], int count)
{
  float a = row[0], b = row[1], c = row[2], offset = row[3] + 0.5;

  for (int i = 0; i < count; i++) {
    int code = (int) (a * values[0][i] + (b * values[1][i] + (c * values[2][i] + offset)));
    code = MAX (code, 0);
    to[i] |= (guint32) MIN (code, max) << position;
  }
}

static void
store_chunk (const GsCpuPass *pass, const GsJob *job, const Field *fields, int x, int y, int count)
{
  _Alignas(64) float values[3][CHUNK];
  _Alignas(64) guint32 words[CHUNK];

  for (int c = 0; c < 3 && job->converts; c++)
    field_to_floats (values[c], fields[c], count);
  if (pass->base.scheme.changes_light)
    gs_cpu_change_light (&pass->base, values, count);
  for (const GsTexel *sink = job->sinks; sink < job->sinks + job->n_sinks; sink++) {
    gboolean adds_alpha = sink->position[GS_ALPHA] >= 0 && !fields[GS_ALPHA].words;
    guint32 opaque = adds_alpha ? 255U << sink->position[GS_ALPHA] : 0;
    for (int i = 0; i < count; i++)
      words[i] = opaque;
    for (int c = 0; c < GS_MAX_COMPONENTS; c++) {
      if (sink->position[c] >= 0 && job->converts && c != GS_ALPHA) {
        convert_field (words, sink->position[c], (1 << sink->depth) - 1,
            pass->base.scheme.conversion.m[c], values, count);
      } else if (sink->position[c] >= 0 && fields[c].words) {
        move_field (words, sink->position[c], fields[c], count);
      }
    }
    write_words (pass, sink, words, x, y, count);
  }
}

void
gs_cpu_store (const GsCpuPass *pass, const GsJob *job, const GsRun *runs, int x, int y, int count)
{
  _Alignas(64) guint32 words[GS_MAX_COMPONENTS][CHUNK];
  Field fields[GS_MAX_COMPONENTS] = { 0 };
  int n_sources = gs_job_sources_kept (&pass->base.scheme, job);

  for (int s = 0; s < n_sources; s++) {
    const GsTexel *source = &job->sources[s];
    for (int c = 0; c < GS_MAX_COMPONENTS; c++) {
      if (source->position[c] >= 0)
        fields[c] = (Field){ words[s], source->position[c], (1U << source->depth) - 1 };
    }
  }
  for (int done = 0; done < count; done += CHUNK) {
    int n = MIN (count - done, CHUNK);
    for (int s = 0; s < n_sources; s++)
      FOR_1_TO_4 (runs[s].step, widen, words[s], runs[s].texels + done * runs[s].step, n);
    store_chunk (pass, job, fields, x + done, y, n);
  }
}

void
gs_cpu_fill (const GsCpuPass *pass, const GsJob *job, int x, int y, int count)
{
  _Alignas(64) guint32 words[CHUNK];

  for (int s = 0; s < job->n_sinks && count > 0; s++) {
    guint32 border = gs_texel_pack (&job->sinks[s], pass->border);
    for (int i = 0; i < CHUNK; i++)
      words[i] = border;
    for (int done = 0; done < count; done += CHUNK)
      write_words (pass, &job->sinks[s], words, x + done, y, MIN (count - done, CHUNK));
  }
}
