#include "nn/eval/eval.h"

#include <math.h>

/* Every operator makes the result element by element, or line by line along n. */
typedef struct {
  const GsNode *node;
  const GsTensorData *in;
  GsTensorData out;
  gsize count; /* of elements, or of lines */
} Job;

static inline double
get (const GsTensorData *tensor, gsize index)
{
  return tensor->doubles ? tensor->doubles[index] : tensor->floats[index];
}

static inline void
put (const Job *job, gsize index, double value)
{
  job->out.floats[index] = (float) value;
  if (job->out.doubles)
    job->out.doubles[index] = value;
}

static double
clip (double x, double low, double high)
{
  x = x < low ? low : x;
  return x > high ? high : x;
}

static double
apply_unary (GsActivation f, double x)
{
  static double (*const library[GS_N_UNARIES]) (double) = {
    [GS_UNARY_TANH] = tanh,
    [GS_UNARY_ABS] = fabs,
    [GS_UNARY_SQRT] = sqrt,
    [GS_UNARY_EXP] = exp,
    [GS_UNARY_LOG] = log,
    [GS_UNARY_ERF] = erf,
    [GS_UNARY_SIN] = sin,
    [GS_UNARY_COS] = cos,
    [GS_UNARY_FLOOR] = floor,
    [GS_UNARY_TRUNC] = trunc,
    [GS_UNARY_ROUND] = rint,
  };

  switch (f.kind) {
    case GS_UNARY_NONE:
      return x;
    case GS_UNARY_CLIP:
      return clip (x, f.alpha, f.beta);
    case GS_UNARY_LEAKY_RELU:
      return x < 0 ? f.alpha * x : x;
    case GS_UNARY_AFFINE:
      return f.alpha * x + f.beta;
    case GS_UNARY_HARD_SIGMOID:
      return clip (f.alpha * x + f.beta, 0, 1);
    case GS_UNARY_HARD_SWISH:
      return x * clip (x / 6 + 0.5, 0, 1);
    case GS_UNARY_SIGMOID:
      return 1 / (1 + exp (-x));
    case GS_UNARY_SILU:
      return x / (1 + exp (-x));
    case GS_UNARY_GELU:
      return x / 2 * (1 + erf (x / G_SQRT2));
    case GS_UNARY_ELU:
      return x < 0 ? f.alpha * expm1 (x) : x;
    case GS_UNARY_SOFTPLUS:
      return MAX (x, 0) + log1p (exp (-fabs (x)));
    default:
      return library[f.kind](x);
  }
}

static double
activate (GsActivation f, float step, double x)
{
  x = apply_unary (f, x);
  return f.kind == GS_UNARY_CLIP && step > 0 ? rint ((float) x / step) * step : x;
}

static double
combine (GsBinary kind, double a, double b)
{
  switch (kind) {
    case GS_BINARY_ADD:
      return a + b;
    case GS_BINARY_SUB:
      return a - b;
    case GS_BINARY_MUL:
      return a * b;
    case GS_BINARY_DIV:
      return a / b;
    case GS_BINARY_MIN:
      return fmin (a, b);
    case GS_BINARY_MAX:
      return fmax (a, b);
    case GS_BINARY_POW:
      return pow (a, b);
    case GS_BINARY_FMOD:
      return fmod (a, b);
    case GS_BINARY_PRELU:
      return a < 0 ? a * b : a;
    case GS_BINARY_EQUAL:
      return a == b;
    case GS_BINARY_LESS:
      return a < b;
    default:
      return a <= b;
  }
}

/* ---- Positions ---- */

/* A position in a shape, which counts up in row-major order. */
typedef struct {
  const GsShape *shape;
  int at[GS_MAX_RANK];
} Cursor;

static Cursor
cursor_at (const GsShape *shape, gsize index)
{
  Cursor cursor = { .shape = shape };
  for (int axis = shape->rank - 1; axis >= 0; axis--) {
    cursor.at[axis] = (int) (index % shape->dims[axis]);
    index /= shape->dims[axis];
  }
  return cursor;
}

static inline void
advance (Cursor *cursor)
{
  for (int axis = cursor->shape->rank - 1; axis >= 0; axis--) {
    if (++cursor->at[axis] < cursor->shape->dims[axis])
      return;
    cursor->at[axis] = 0;
  }
}

/* Operand @operand at @cursor, where its axes of size 1 repeat. */
static inline double
get_broadcast (const Job *job, guint operand, const Cursor *cursor)
{
  const GsShape *shape = &job->node->inputs[operand]->shape;
  gsize index = 0;

  for (int axis = 0; axis < shape->rank; axis++)
    index = index * shape->dims[axis] + (shape->dims[axis] == 1 ? 0 : cursor->at[axis]);
  return get (&job->in[operand], index);
}

static inline gsize
pixel_index (const GsShape *shape, int n, int y, int x)
{
  return (((gsize) n * shape->dims[1] + y) * shape->dims[2] + x) * shape->dims[3];
}

/* The input's row (@axis 0) or column under tap @tap of output position @position; or -1. */
static inline int
tap_source (const GsNode *node, int axis, int position, int tap)
{
  const GsWindow *w = &node->params.window;
  int source;

  if (node->op == GS_OP_DECONV) {
    source = position + w->pad_begin[axis] - tap * w->dilation[axis];
    source = source % w->stride[axis] ? -1 : source / w->stride[axis];
  } else {
    source = position * w->stride[axis] + tap * w->dilation[axis] - w->pad_begin[axis];
  }
  return source >= 0 && source < node->inputs[0]->shape.dims[1 + axis] ? source : -1;
}

/* ---- Operators that make one element at a time ---- */

typedef double (*ElementFunc) (const Job *job, const Cursor *cursor, gsize index);

/* Four running sums, since one would make every addition wait for the last. */
static double
dot (const float *a, const float *b, int n)
{
  double sums[4] = { 0 };
  int i = 0;

  for (; i + 4 <= n; i += 4)
    for (int lane = 0; lane < 4; lane++)
      sums[lane] += (double) a[i + lane] * b[i + lane];
  for (; i < n; i++)
    sums[0] += (double) a[i] * b[i];
  return sums[0] + sums[1] + sums[2] + sums[3];
}

static double
conv_element (const Job *job, const Cursor *cursor, gsize index)
{
  const GsNode *node = job->node;
  const GsShape *weights = &node->inputs[GS_CONV_WEIGHTS]->shape;
  int channel = cursor->at[3], depth = weights->dims[3];
  int group = channel / (weights->dims[0] / node->params.groups);
  double sum = job->in[GS_CONV_BIAS].floats[channel];

  for (int ky = 0; ky < weights->dims[1]; ky++) {
    int y = tap_source (node, 0, cursor->at[1], ky);
    for (int kx = 0; y >= 0 && kx < weights->dims[2]; kx++) {
      int x = tap_source (node, 1, cursor->at[2], kx);
      if (x < 0)
        continue;
      gsize pixel = pixel_index (&node->inputs[0]->shape, cursor->at[0], y, x);
      sum += dot (job->in[GS_CONV_INPUT].floats + pixel + group * depth,
          job->in[GS_CONV_WEIGHTS].floats + pixel_index (weights, channel, ky, kx), depth);
    }
  }

  GsActivation activation = node->params.activation;
  double residual = node->inputs[GS_CONV_RESIDUAL] ? get (&job->in[GS_CONV_RESIDUAL], index) : 0;
  if (node->inputs[GS_CONV_SLOPES])
    activation.alpha = job->in[GS_CONV_SLOPES].floats[channel];
  return node->params.residual_first ? activate (activation, node->params.step, sum + residual)
                                     : activate (activation, node->params.step, sum) + residual;
}

static double
pool_element (const Job *job, const Cursor *cursor, gsize index)
{
  const GsNode *node = job->node;
  const int *kernel = node->params.window.kernel;
  double sum = 0, greatest = 0, position = 0, count = 0;

  for (int ky = 0; ky < kernel[0]; ky++) {
    int y = tap_source (node, 0, cursor->at[1], ky);
    for (int kx = 0; y >= 0 && kx < kernel[1]; kx++) {
      int x = tap_source (node, 1, cursor->at[2], kx);
      if (x < 0)
        continue;
      double value =
          get (job->in, pixel_index (&node->inputs[0]->shape, cursor->at[0], y, x) + cursor->at[3]);
      if (count++ == 0 || value > greatest) {
        greatest = value;
        position = (double) ky * kernel[1] + kx;
      }
      sum += value;
    }
  }
  if (node->params.pool == GS_POOL_AVERAGE)
    return sum / count;
  return node->params.pool == GS_POOL_MAX ? greatest : position;
}

static double
unpool_element (const Job *job, const Cursor *cursor, gsize index)
{
  const int *kernel = job->node->params.window.kernel, *at = cursor->at;
  gsize source =
      pixel_index (&job->node->inputs[0]->shape, at[0], at[1] / kernel[0], at[2] / kernel[1]) +
      at[3];
  int position = at[1] % kernel[0] * kernel[1] + at[2] % kernel[1];

  return get (&job->in[1], source) == position ? get (job->in, source) : 0;
}

static double
resize_element (const Job *job, const Cursor *cursor, gsize index)
{
  GsNode *const *inputs = job->node->inputs;
  int n_rows = inputs[GS_RESIZE_ROWS]->shape.dims[1];
  int n_columns = inputs[GS_RESIZE_COLUMNS]->shape.dims[1];
  const int *at = cursor->at;
  double sum = 0;

  for (int j = at[1] * n_rows; j < (at[1] + 1) * n_rows; j++) {
    for (int i = at[2] * n_columns; i < (at[2] + 1) * n_columns; i++) {
      gsize pixel = pixel_index (&inputs[0]->shape, at[0], (int) job->in[GS_RESIZE_ROWS].floats[j],
          (int) job->in[GS_RESIZE_COLUMNS].floats[i]);
      sum += get (job->in, pixel + at[3]) * job->in[GS_RESIZE_ROW_WEIGHTS].floats[j] *
          job->in[GS_RESIZE_COLUMN_WEIGHTS].floats[i];
    }
  }
  return sum;
}

/* Also a RESHAPE, whose activation is none. */
static double
unary_element (const Job *job, const Cursor *cursor, gsize index)
{
  return activate (job->node->params.activation, job->node->params.step, get (job->in, index));
}

static double
binary_element (const Job *job, const Cursor *cursor, gsize index)
{
  const GsParams *params = &job->node->params;
  return activate (params->activation, params->step,
      combine (params->binary, get_broadcast (job, 0, cursor), get_broadcast (job, 1, cursor)));
}

static double
select_element (const Job *job, const Cursor *cursor, gsize index)
{
  return get_broadcast (job, get_broadcast (job, 0, cursor) != 0 ? 1 : 2, cursor);
}

static double
matmul_element (const Job *job, const Cursor *cursor, gsize index)
{
  const int *a = job->node->inputs[0]->shape.dims, *b = job->node->inputs[1]->shape.dims;
  const int *at = cursor->at;
  const float *row = job->in[0].floats + ((a[0] == 1 ? 0 : at[0]) * a[1] + at[1]) * a[2];
  const float *matrix = job->in[1].floats + (b[0] == 1 ? 0 : at[0]) * b[1] * b[2];
  double sum = 0;

  if (job->node->params.transpose_b)
    return dot (row, matrix + at[2] * b[2], a[2]);
  for (int k = 0; k < a[2]; k++)
    sum += (double) row[k] * matrix[k * b[2] + at[2]];
  return sum;
}

static double
copy_element (const Job *job, const Cursor *cursor, gsize index)
{
  const GsShape *shape = &job->node->inputs[0]->shape;
  const GsWalk *walk = &job->node->params.walk;
  int at[GS_MAX_RANK] = { 0 };
  gsize source = 0;

  for (int axis = 0; axis < shape->rank; axis++)
    at[walk->axes[axis]] = walk->start[axis] + cursor->at[axis] * walk->step[axis];
  for (int axis = 0; axis < shape->rank; axis++)
    source = source * shape->dims[axis] + at[axis];
  return get (job->in, source);
}

static double
pad_element (const Job *job, const Cursor *cursor, gsize index)
{
  const GsShape *shape = &job->node->inputs[0]->shape;
  gsize source = 0;

  for (int axis = 0; axis < shape->rank; axis++) {
    int at = cursor->at[axis] - job->node->params.pad.before[axis];
    if (at < 0 || at >= shape->dims[axis])
      return job->node->params.pad.value;
    source = source * shape->dims[axis] + at;
  }
  return get (job->in, source);
}

static double
gather_element (const Job *job, const Cursor *cursor, gsize index)
{
  Cursor source = *cursor;
  int axis = job->node->params.axis, last = job->node->inputs[0]->shape.dims[axis] - 1;
  gsize m = cursor->shape->dims[axis], lists = gs_shape_count (&job->node->inputs[1]->shape) / m;
  double wanted = get (&job->in[1], index / (job->count / lists) * m + cursor->at[axis]);

  source.at[axis] = wanted > 0 ? (int) MIN (wanted, last) : 0;
  return get_broadcast (job, 0, &source);
}

/* ---- Operators that work along n, on the line that starts at element @first ---- */

typedef void (*LineFunc) (const Job *job, GsExtents e, gsize line, gsize first);

static double
reduce (const Job *job, GsReduce kind, GsExtents e, gsize first)
{
  static const struct {
    GsBinary step;
    double start;
  } forms[GS_N_REDUCES] = {
    [GS_REDUCE_SUM] = { GS_BINARY_ADD, 0 },
    [GS_REDUCE_MEAN] = { GS_BINARY_ADD, 0 },
    [GS_REDUCE_MAX] = { GS_BINARY_MAX, -INFINITY },
    [GS_REDUCE_MIN] = { GS_BINARY_MIN, INFINITY },
    [GS_REDUCE_PRODUCT] = { GS_BINARY_MUL, 1 },
    [GS_REDUCE_ARGMAX] = { GS_BINARY_MAX, -INFINITY },
  };
  double total = forms[kind].start, position = 0;

  for (gsize i = 0; i < e.n; i++) {
    double value = get (job->in, first + i * e.inner);
    position = value > total ? (double) i : position;
    total = combine (forms[kind].step, total, value);
  }
  if (kind == GS_REDUCE_ARGMAX)
    return position;
  return kind == GS_REDUCE_MEAN ? total / (double) e.n : total;
}

static void
reduce_line (const Job *job, GsExtents e, gsize line, gsize first)
{
  put (job, line, reduce (job, job->node->params.reduce, e, first));
}

static void
softmax_line (const Job *job, GsExtents e, gsize line, gsize first)
{
  double greatest = reduce (job, GS_REDUCE_MAX, e, first), sum = 0;
  gsize end = first + e.n * e.inner;

  for (gsize i = first; i < end; i += e.inner)
    sum += exp (get (job->in, i) - greatest);
  for (gsize i = first; i < end; i += e.inner)
    put (job, i, exp (get (job->in, i) - greatest) / sum);
}

static void
normalize_line (const Job *job, GsExtents e, gsize line, gsize first)
{
  double mean = reduce (job, GS_REDUCE_MEAN, e, first), squares = 0;
  gsize end = first + e.n * e.inner, last = job->node->inputs[1]->shape.dims[0];

  for (gsize i = first; i < end; i += e.inner)
    squares += (get (job->in, i) - mean) * (get (job->in, i) - mean);

  double deviation = sqrt (squares / (double) e.n + job->node->params.epsilon);
  for (gsize i = first; i < end; i += e.inner)
    put (job, i,
        (get (job->in, i) - mean) / deviation * get (&job->in[1], i % last) +
            get (&job->in[2], i % last));
}

static void
concat_line (const Job *job, GsExtents e, gsize line, gsize first)
{
  for (guint operand = 0; operand < job->node->n_inputs; operand++) {
    gsize n = job->node->inputs[operand]->shape.dims[job->node->params.axis];
    gsize source = line / e.inner * n * e.inner + line % e.inner;

    for (gsize i = 0; i < n; i++, first += e.inner)
      put (job, first, get (&job->in[operand], source + i * e.inner));
  }
}

/* Rounded before the bias is added, as a stored score is: a huge bias must swallow it. */
static float
attention_score (const Job *job, gsize query, gsize key)
{
  const GsNode *node = job->node;
  const GsShape *keys = &node->inputs[GS_ATTENTION_KEYS]->shape;
  const int batch = (int) (query / node->shape.dims[1]), depth = keys->dims[2];
  const Cursor place = { NULL, { batch, (int) (query % node->shape.dims[1]), (int) key } };
  const float *from = job->in[GS_ATTENTION_KEYS].floats + (batch * keys->dims[1] + key) * depth;
  const double score = node->params.attention.scale *
      dot (job->in[GS_ATTENTION_QUERIES].floats + query * depth, from, depth);

  return (float) score +
      (node->inputs[GS_ATTENTION_BIAS] ? (float) get_broadcast (job, GS_ATTENTION_BIAS, &place)
                                       : 0);
}

static void
attention_line (const Job *job, GsExtents e, gsize line, gsize first)
{
  const GsShape *values = &job->node->inputs[GS_ATTENTION_VALUES]->shape;
  const gsize n = values->dims[1], width = values->dims[2];
  const float *from =
      job->in[GS_ATTENTION_VALUES].floats + line / job->node->shape.dims[1] * n * width;
  g_autofree double *weights = g_new (double, n);
  double greatest = -INFINITY, total = 0;

  for (gsize key = 0; key < n; key++)
    greatest = fmax (greatest, weights[key] = attention_score (job, line, key));
  for (gsize key = 0; key < n; key++)
    total += weights[key] = exp (weights[key] - greatest);
  for (gsize i = 0; i < width; i++) {
    double sum = 0;

    for (gsize key = 0; key < n; key++)
      sum += weights[key] * from[key * width + i];
    put (job, line * width + i,
        isnan (total) && job->node->params.attention.zeroes_nan ? 0 : sum / total);
  }
}

typedef struct {
  const Job *job;
  gsize first;
} Ranking;

static int
compare_positions (gconstpointer left, gconstpointer right, gpointer data)
{
  const Ranking *ranking = data;
  double a = get (ranking->job->in, ranking->first + *(const int *) left);
  double b = get (ranking->job->in, ranking->first + *(const int *) right);
  int order = isnan (a) || isnan (b) ? !isnan (b) - !isnan (a) : (a > b) - (a < b);

  return ranking->job->node->params.top_k.smallest ? order : -order;
}

/* GLib's sort is stable. */
static void
top_k_line (const Job *job, GsExtents e, gsize line, gsize first)
{
  g_autofree int *positions = g_new (int, e.n);
  gsize k = job->node->params.top_k.k;

  for (gsize i = 0; i < e.n; i++)
    positions[i] = (int) i;
  g_qsort_with_data (
      positions, (int) e.n, sizeof *positions, compare_positions, &(Ranking){ job, first });
  for (gsize i = 0; i < MIN (k, e.n); i++)
    put (job, line * k + i, positions[i]);
}

static const struct {
  ElementFunc element;
  LineFunc line;
} operators[GS_N_OPS] = {
  [GS_OP_CONV] = { .element = conv_element },
  [GS_OP_DECONV] = { .element = conv_element },
  [GS_OP_POOL] = { .element = pool_element },
  [GS_OP_UNPOOL] = { .element = unpool_element },
  [GS_OP_RESIZE] = { .element = resize_element },
  [GS_OP_UNARY] = { .element = unary_element },
  [GS_OP_BINARY] = { .element = binary_element },
  [GS_OP_SELECT] = { .element = select_element },
  [GS_OP_REDUCE] = { .line = reduce_line },
  [GS_OP_SOFTMAX] = { .line = softmax_line },
  [GS_OP_NORMALIZE] = { .line = normalize_line },
  [GS_OP_MATMUL] = { .element = matmul_element },
  [GS_OP_ATTENTION] = { .line = attention_line },
  [GS_OP_COPY] = { .element = copy_element },
  [GS_OP_RESHAPE] = { .element = unary_element },
  [GS_OP_CONCAT] = { .line = concat_line },
  [GS_OP_PAD] = { .element = pad_element },
  [GS_OP_GATHER] = { .element = gather_element },
  [GS_OP_TOP_K] = { .line = top_k_line },
};

#define TASK_SIZE 8192

static void
run_task (guint task, guint slot, gpointer data)
{
  const Job *job = data;
  const GsNode *node = job->node;
  gsize from = (gsize) task * TASK_SIZE, to = MIN (from + TASK_SIZE, job->count);

  if (operators[node->op].line) {
    GsExtents e = gs_node_get_extents (node);
    for (gsize line = from; line < to; line++)
      operators[node->op].line (job, e, line, line / e.inner * e.n * e.inner + line % e.inner);
    return;
  }

  Cursor cursor = cursor_at (&node->shape, from);
  for (gsize index = from; index < to; index++, advance (&cursor))
    put (job, index, operators[node->op].element (job, &cursor, index));
}

void
gs_eval_node (const GsNode *node, const GsTensorData *operands, GsTensorData result,
    GsWorkers *workers, guint n_threads)
{
  Job job = { node, operands, result, gs_shape_count (&node->shape) };

  if (operators[node->op].line) {
    GsExtents e = gs_node_get_extents (node);
    job.count = e.outer * e.inner;
  }

  guint n_tasks = (guint) ((job.count + TASK_SIZE - 1) / TASK_SIZE);
  if (workers)
    gs_workers_run (workers, n_threads, n_tasks, run_task, &job);
  for (guint task = 0; !workers && task < n_tasks; task++)
    run_task (task, 0, &job);
}
