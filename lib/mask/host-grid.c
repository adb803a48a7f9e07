/* Compiles the stages at the mask's size for the CPU, from the kernels' own source. Those
 * that make the matte have forms of their own. */
#include "mask/host.h"

#include "prelude/host.h"

#define BUFFER(n) own[n]
#define TEAM_SIZE 1
#define TEAM_STAGE STAGE

/* The copies tell the compiler that a stage's stores leave its arguments alone. */
#define STAGE(name, Params, arguments) \
  static void name##_rows (gconstpointer params, void *const *buffers, int first, int end) \
  { \
    const Params p = *(const Params *) params; \
    void *own[GS_STAGE_BUFFERS]; \
    memcpy (own, buffers, sizeof own); \
    for (int y = first; y < end; y++) { \
      for (int x = 0; x < p.items.width; x++) \
        name arguments; /* NOLINT(bugprone-macro-parentheses) */ \
    } \
  }

/* clang-format off */
#include "mask/common.cl"
#include "mask/motion.cl"
#include "mask/scores.cl"
#include "mask/decode.cl"
#include "mask/mosaic.cl"
#include "mask/keep.cl"
#include "mask/edge.cl"
#include "mask/backdrop.cl"
#include "mask/fringe.cl"
#include "objects/boxes.cl"
#include "objects/propose.cl"
#include "objects/suppress.cl"
#include "objects/merge.cl"
#include "objects/assign.cl"
#include "objects/track.cl"
#include "objects/patches.cl"
#include "objects/flatten.cl"
#include "objects/captions.cl"
#include "objects/follow.cl"

#include "mask/host-decode.h"
#include "mask/host-flatten.h"
/* clang-format on */

#define ROWS_FUNCTION(name) name##_rows,
const GsHostGridStages GS_ISA_NAME (gs_host_grid_stages) = { { GS_GRID_STAGES (ROWS_FUNCTION) } };
