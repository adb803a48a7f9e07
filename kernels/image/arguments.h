/* The image kernels' arguments, which the host compiles too. Every field is 4 bytes. Offsets and
 * strides are in bytes, but those into a table are in its 4-byte words. A tensor's strides may
 * be negative: sums of them wrap around to the right offset. */

typedef struct {
  unsigned offset, stride;
} Plane;

typedef struct {
  Plane sources[4], sinks[4];
  int width, height; /* in samples */
  int first_group;   /* the jobs lie side by side in the grid */
} JobFrames;

typedef struct {
  JobFrames jobs[2];
  float conversion[3][4];
  unsigned tensor_x_stride, tensor_channel_stride;
  float mean[3], std[3];
  float border[4];   /* in the input's code values */
  Plane alpha;       /* the input's, if it is a plane of its own */
  int alpha_last[2]; /* the input's last column and row */
  Light light;
  int padding; /* keeps the arguments that follow aligned for wide loads */
} Frames;

typedef struct {
  /* The matrix is coarse + fine. The coarse part has so few bits that it is applied exactly, so the
   * result is as good as its own size allows, even where terms cancel near a horizon. */
  float coarse[9], fine[9];
  float steps[2][3];     /* its first two columns */
  SampleAxis axes[2][2]; /* by lattice */
  unsigned borders[4];   /* by source */
} WarpJob;

typedef struct {
  WarpJob jobs[2];
  Lens lens;
} Warp;

/* One lattice's taps. Across, column i has a first texel, and n_taps weights, of one or
 * two to a line of the table. Down, each block of output rows lists the n_rows input rows that it
 * needs, and for each of them four weights, one for each of its output rows. */
typedef struct {
  unsigned starts, weights, rows, row_weights;
  int n_taps, n_rows;
} ResizeTaps;

typedef struct {
  ResizeTaps taps[2];      /* by lattice */
  int x, y, width, height; /* the picture among the samples */
  unsigned borders[4];     /* by sink */
} ResizeJob;

typedef struct {
  ResizeJob jobs[2];
} Resize;
