#include "nn/exec/gpu/forms/table.h"

/* Of two tilings at one price, the earlier row's wins. */
#define FORMS(ROW) \
  ROW (gs_tiled_matrix_form) \
  ROW (gs_tiled_portable_form) \
  ROW (gs_direct_form) \
  ROW (gs_staged_form) \
  ROW (gs_attention_matrix_form) \
  ROW (gs_attention_portable_form) \
  ROW (gs_map_form) \
  ROW (gs_strip_form) \
  ROW (gs_line_form) \
  ROW (gs_vector_form) \
  ROW (gs_rank_form)

#define DECLARE(form) extern const GsForm form;
#define POINT_TO(form) &(form),

FORMS (DECLARE)

static const GsForm *const forms[] = { FORMS (POINT_TO) };

static const GsForm *
find_form (const char *name)
{
  for (guint i = 0; i < G_N_ELEMENTS (forms); i++) {
    if (g_str_equal (forms[i]->name, name))
      return forms[i];
  }
  return NULL;
}

static void
ask (const GsForm *form, const GsTask *task, GArray *tilings)
{
  const guint first = tilings->len;

  form->propose (form, task, tilings);
  for (guint i = first; i < tilings->len; i++)
    g_array_index (tilings, GsTiling, i).form = form;
}

static int
compare_cycles (gconstpointer a, gconstpointer b)
{
  const GsTiling *x = a, *y = b;
  return (x->cycles > y->cycles) - (x->cycles < y->cycles);
}

GArray *
gs_forms_propose (const GsTask *task)
{
  const GsForm *preferred = find_form (task->target->form);
  GArray *tilings = g_array_new (FALSE, FALSE, sizeof (GsTiling));

  if (preferred)
    ask (preferred, task, tilings);
  if (tilings->len == 0) {
    for (guint i = 0; i < G_N_ELEMENTS (forms); i++)
      ask (forms[i], task, tilings);
  }
  g_array_sort (tilings, compare_cycles);
  return tilings;
}

GsTiling
gs_forms_choose (const GsTask *task)
{
  g_autoptr (GArray) tilings = gs_forms_propose (task);
  const guint rank = task->role == GS_ROLE_PRODUCT ? task->target->rank : 0;

  g_assert (tilings->len > 0);
  return g_array_index (tilings, GsTiling, rank % tilings->len);
}

gboolean
gs_forms_check_target (const GsTarget *target, GError **error)
{
  return !*target->form || find_form (target->form) ||
      gs_fail (error, GS_ERROR_INVALID, "GPUSEG_GPU_TUNING has a bad setting, \"form=%s\"",
          target->form);
}
