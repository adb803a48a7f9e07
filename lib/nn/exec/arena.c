#include "nn/exec/arena.h"

#include <stdlib.h>

/* Placing the largest blocks first packs best but takes quadratic time, so longer lists are placed
 * in running order instead. */
#define MAX_BLOCKS_BY_SIZE 2048

static gsize
round_up (gsize size, gsize alignment)
{
  return (size + alignment - 1) / alignment * alignment;
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int
by_falling_size (gconstpointer a, gconstpointer b)
{
  return COMPARE ((*(GsArenaBlock *const *) b)->size, (*(GsArenaBlock *const *) a)->size);
}

static int
by_first_step (gconstpointer a, gconstpointer b)
{
  return COMPARE ((*(GsArenaBlock *const *) a)->first, (*(GsArenaBlock *const *) b)->first);
}

static int
by_last_step (gconstpointer a, gconstpointer b)
{
  return COMPARE ((*(GsArenaBlock *const *) a)->last, (*(GsArenaBlock *const *) b)->last);
}

/* Each block goes into the tightest gap among those placed that overlap it in time. */
static void
place_by_size (GPtrArray *blocks, gsize alignment)
{
  g_autoptr (GPtrArray) placed = g_ptr_array_new (); /* by offset */

  g_ptr_array_sort (blocks, by_falling_size);
  for (guint i = 0; i < blocks->len; i++) {
    GsArenaBlock *block = blocks->pdata[i];
    gsize end = 0, tightest = G_MAXSIZE;
    guint position = 0;

    for (guint j = 0; j < placed->len; j++) {
      const GsArenaBlock *other = placed->pdata[j];
      if (other->last < block->first || other->first > block->last)
        continue;
      if (other->offset >= end + block->size && other->offset - end < tightest) {
        tightest = other->offset - end;
        block->offset = end;
      }
      end = MAX (end, round_up (other->offset + other->size, alignment));
    }
    if (tightest == G_MAXSIZE)
      block->offset = end;
    while (position < placed->len &&
        ((GsArenaBlock *) placed->pdata[position])->offset <= block->offset)
      position++;
    g_ptr_array_insert (placed, (gint) position, block);
  }
}

/* Each block takes a slot of the next power of two, which a later block of that class reuses. */
static void
place_in_order (GPtrArray *blocks, gsize alignment)
{
  g_autoptr (GPtrArray) ending = g_ptr_array_copy (blocks, NULL, NULL);
  GQueue vacated[65] = { G_QUEUE_INIT };
  gsize end = 0;
  guint n_ended = 0;

  g_ptr_array_sort (blocks, by_first_step);
  g_ptr_array_sort (ending, by_last_step);
  for (guint i = 0; i < blocks->len; i++) {
    GsArenaBlock *block = blocks->pdata[i], *old;

    while ((old = ending->pdata[n_ended])->last < block->first) {
      g_queue_push_head (&vacated[g_bit_storage (old->size - 1)], old);
      n_ended++;
    }

    guint size_class = g_bit_storage (block->size - 1);
    old = g_queue_pop_head (&vacated[size_class]);
    block->offset = old ? old->offset : end;
    end += old ? 0 : round_up ((gsize) 1 << size_class, alignment);
  }
  for (gsize size_class = 0; size_class < G_N_ELEMENTS (vacated); size_class++)
    g_queue_clear (&vacated[size_class]);
}

gboolean
gs_arena_place (GsArenaBlock *blocks, guint n_blocks, gsize alignment, gsize *total, GError **error)
{
  g_autoptr (GPtrArray) wanted = g_ptr_array_new ();

  for (guint i = 0; i < n_blocks; i++) {
    blocks[i].offset = 0;
    blocks[i].last = MAX (blocks[i].first, blocks[i].last);
    if (blocks[i].size > 0)
      g_ptr_array_add (wanted, &blocks[i]);
  }
  if (wanted->len <= MAX_BLOCKS_BY_SIZE)
    place_by_size (wanted, alignment);
  else
    place_in_order (wanted, alignment);

  *total = 0;
  for (guint i = 0; i < n_blocks; i++)
    *total = MAX (*total, round_up (blocks[i].offset + blocks[i].size, alignment));
  if (*total > GS_MAX_ARENA_BYTES)
    return gs_fail (error, GS_ERROR_UNSUPPORTED,
        "the activations need %" G_GSIZE_FORMAT " MiB, past the limit of %u MiB", *total >> 20,
        (guint) (GS_MAX_ARENA_BYTES >> 20));
  return TRUE;
}

GsArenaBlock *
gs_arena_blocks_for_nodes (const GsGraph *graph)
{
  GsArenaBlock *blocks = g_new0 (GsArenaBlock, graph->nodes->len + 1);

  for (guint id = 0; id < graph->nodes->len; id++) {
    const GsNode *node = gs_graph_node (graph, id);

    blocks[id].size =
        node->op == GS_OP_CONSTANT ? 0 : gs_shape_count (&node->shape) * sizeof (float);
    blocks[id].first = node->op == GS_OP_INPUT ? 0 : id;
    blocks[id].last = node->op == GS_OP_INPUT ? G_MAXUINT : id;
    for (guint i = 0; i < node->n_inputs; i++)
      if (node->inputs[i])
        blocks[node->inputs[i]->id].last = MAX (blocks[node->inputs[i]->id].last, id);
  }
  for (guint i = 0; i < graph->outputs->len; i++)
    blocks[gs_graph_output (graph, i)->node->id].last = G_MAXUINT;
  return blocks;
}
