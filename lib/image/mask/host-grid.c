/* Compiles the stages at the mask's size for the CPU, from the kernels' own source. */
#include "image/mask/host.h"

#include "prelude/host.h"

#define BUFFER(n) buffer##n

/* The copies tell the compiler that a stage's stores leave its arguments alone. */
#define STAGE(name, Params, arguments) \
  static void name##_rows (gconstpointer params, void *const *buffers, int first, int end) \
  { \
    const Params p = *(const Params *) params; \
    G_GNUC_UNUSED void *const buffer0 = buffers[0], *const buffer1 = buffers[1], \
                              *const buffer2 = buffers[2], *const buffer3 = buffers[3], \
                              *const buffer4 = buffers[4], *const buffer5 = buffers[5], \
                              *const buffer6 = buffers[6], *const buffer7 = buffers[7]; \
    for (int y = first; y < end; y++) { \
      for (int x = 0; x < p.items.width; x++) \
        name arguments; /* NOLINT(bugprone-macro-parentheses) */ \
    } \
  }

#include "mask/common.cl"

#include "mask/motion.cl"

#include "mask/backdrop.cl"
#include "mask/decode.cl"
#include "mask/edge.cl"

#define ROWS_FUNCTION(name) name##_rows,
const GsHostGridStages GS_ISA_NAME (gs_host_grid_stages) = { { GS_GRID_STAGES (ROWS_FUNCTION) } };
