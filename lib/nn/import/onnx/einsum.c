/* Einsum, as matrix products taken from left to right. */
#include "nn/import/onnx/onnx.h"

#include <string.h>

#define MAX_OPERANDS 8

/* A letter for each axis. The axes of an ellipsis are digits, with '7' the last. */
typedef struct {
  char of[GS_MAX_RANK + 1];
} Letters;

typedef struct {
  GsNode *x;
  Letters letters;
} Term;

static const char ellipsis_letters[] = "01234567";

static int
find (const Letters *letters, char letter)
{
  const char *found = strchr (letters->of, letter);
  return found ? (int) (found - letters->of) : -1;
}

static gboolean
append (Letters *letters, char letter)
{
  gsize length = strlen (letters->of);

  if (length < GS_MAX_RANK)
    letters->of[length] = letter;
  return length < GS_MAX_RANK;
}

/* An ellipsis in @text stands for @n_hidden axes. Repeated letters, for diagonals, are refused. */
static gboolean
parse_letters (const char *text, int n_hidden, Letters *letters)
{
  for (; *text; text++) {
    if (g_str_has_prefix (text, "...") && n_hidden >= 0) {
      for (int i = GS_MAX_RANK - n_hidden; i < GS_MAX_RANK; i++)
        if (!append (letters, ellipsis_letters[i]))
          return FALSE;
      n_hidden = -1;
      text += 2;
    } else if (!g_ascii_isalpha (*text) || find (letters, *text) >= 0 || !append (letters, *text)) {
      return FALSE;
    }
  }
  return TRUE;
}

static int
count_uses (const Term *terms, guint n_terms, char letter)
{
  int count = 0;
  for (guint i = 0; i < n_terms; i++)
    count += find (&terms[i].letters, letter) >= 0;
  return count;
}

/* Fills a term for each input, and then one for the result. */
static gboolean
parse_equation (const GsOnnxOp *op, const char *equation, Term *terms)
{
  g_auto (GStrv) words = g_strsplit (equation, " ", -1);
  g_autofree char *compact = g_strjoinv ("", words);
  g_auto (GStrv) sides = g_strsplit (compact, "->", 2);
  g_auto (GStrv) texts = g_strsplit (sides[0] && *sides[0] ? sides[0] : " ", ",", MAX_OPERANDS + 1);
  Letters *result = &terms[op->n_in].letters;
  int most_hidden = 0;

  for (guint i = 0; i < op->n_in; i++) {
    if (!texts[i] || !op->in[i])
      return FALSE;

    int rank = op->in[i]->shape.rank;
    int n_hidden = strstr (texts[i], "...") ? rank + 3 - (int) strnlen (texts[i], 64) : 0;
    terms[i].x = op->in[i];
    most_hidden = MAX (most_hidden, n_hidden);
    if (!parse_letters (g_strstrip (texts[i]), n_hidden, &terms[i].letters) ||
        (int) strlen (terms[i].letters.of) != rank)
      return FALSE;
  }
  if (sides[0] && sides[1])
    return parse_letters (sides[1], most_hidden, result);
  parse_letters ("...", most_hidden, result);
  for (int letter = 'A'; letter <= 'z'; letter++)
    if (count_uses (terms, op->n_in, letter) == 1 && !append (result, letter))
      return FALSE;
  return TRUE;
}

/* @term with exactly the axes in @wanted: others are summed, and missing ones have size 1. */
static GsNode *
arrange (GsGraph *graph, const Term *term, const Letters *wanted)
{
  guint summed = 0, missing = 0;
  Letters kept = { { 0 } };
  int axes[GS_MAX_RANK] = { 0 }, n_axes = 0;

  for (int axis = 0; term->letters.of[axis]; axis++) {
    if (find (wanted, term->letters.of[axis]) < 0)
      summed |= 1u << axis;
    else
      append (&kept, term->letters.of[axis]);
  }
  for (int axis = 0; wanted->of[axis]; axis++) {
    if (find (&kept, wanted->of[axis]) < 0)
      missing |= 1u << axis;
    else
      axes[n_axes++] = find (&kept, wanted->of[axis]);
  }

  GsNode *x = gs_lower_reduce (graph, GS_REDUCE_SUM, term->x, summed, FALSE);
  return gs_lower_unsqueeze (graph, gs_build_transpose (graph, x, axes), missing);
}

typedef enum { BATCH, ROWS, COLUMNS, DEPTH, N_ROLES } Role;

/* @term as [batch axes.., @first's axes merged, @second's axes merged]. */
static GsNode *
as_matrices (GsGraph *graph, const Term *term, const Letters *roles, Role first, Role second,
    GsShape *unmerged)
{
  Letters order;
  int n_batch = (int) strlen (roles[BATCH].of), split = n_batch + (int) strlen (roles[first].of);

  g_snprintf (
      order.of, sizeof order.of, "%s%s%s", roles[BATCH].of, roles[first].of, roles[second].of);

  GsNode *x = arrange (graph, term, &order);
  if (!x || n_batch > GS_MAX_RANK - 2)
    return gs_graph_fail (graph, GS_ERROR_UNSUPPORTED, "it has too many batch axes");

  GsShape shape = { .rank = n_batch + 2 };
  *unmerged = x->shape;
  memcpy (shape.dims, x->shape.dims, n_batch * sizeof (int));
  shape.dims[n_batch] = (int) gs_shape_span (&x->shape, n_batch, split);
  shape.dims[n_batch + 1] = (int) gs_shape_span (&x->shape, split, x->shape.rank);
  return gs_build_reshape (graph, x, shape);
}

/* Replaces terms[1] with its product with terms[0]. The @n_later terms after them are still due. */
static void
contract (GsGraph *graph, Term *terms, guint n_later)
{
  Letters roles[N_ROLES] = { { { 0 } } };
  GsShape a_shape = { 0 }, b_shape = { 0 };

  for (int letter = '0'; letter <= 'z'; letter++) {
    gboolean in_a = count_uses (terms, 1, letter), in_b = count_uses (terms + 1, 1, letter);
    gboolean later = count_uses (terms + 2, n_later, letter) > 0;

    if (in_a && in_b)
      append (&roles[later ? BATCH : DEPTH], letter);
    else if ((in_a || in_b) && later)
      append (&roles[in_a ? ROWS : COLUMNS], letter);
  }

  GsNode *a = as_matrices (graph, &terms[0], roles, ROWS, DEPTH, &a_shape);
  GsNode *y =
      gs_build_matmul (graph, a, as_matrices (graph, &terms[1], roles, DEPTH, COLUMNS, &b_shape));
  GsList sizes = { 0 };
  terms[1] = (Term){ 0 };
  for (Role role = BATCH; y && role <= COLUMNS; role++) {
    int n = (int) strlen (roles[role].of);
    const int *from = role == BATCH ? y->shape.dims
        : role == ROWS              ? a_shape.dims + sizes.n
                                    : b_shape.dims + b_shape.rank - n;
    for (int i = 0; i < n; i++) {
      append (&terms[1].letters, roles[role].of[i]);
      sizes.v[sizes.n++] = from[i];
    }
  }
  terms[1].x = gs_build_reshape (graph, y, gs_list_to_shape (graph, &sizes));
}

GsNode *
gs_onnx_einsum (GsOnnxOp *op)
{
  const GsOnnx__Attribute *equation = gs_onnx_attribute (op, "equation");
  Term terms[MAX_OPERANDS + 1] = { { 0 } };

  if (!equation || !equation->text || op->n_in > MAX_OPERANDS ||
      !parse_equation (op, equation->text, terms))
    return gs_graph_fail (op->graph, GS_ERROR_UNSUPPORTED,
        "its equation takes a diagonal, or does not fit its inputs");
  for (guint i = 0; i + 1 < op->n_in; i++)
    contract (op->graph, terms + i, op->n_in - i - 1);
  return gs_build_retype (
      op->graph, arrange (op->graph, &terms[op->n_in - 1], &terms[op->n_in].letters), op->x->type);
}
