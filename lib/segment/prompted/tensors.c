#include "segment/prompted/tensors.h"

static GsTensor
describe (const GsBinding *binding)
{
  const int *dims = binding->shape.dims;

  return (GsTensor){ binding->buffer, gs_binding_map (binding),
    { dims[GS_AXIS_X], dims[GS_AXIS_Y] }, dims[GS_AXIS_CHANNEL], FALSE };
}

GsTensor
gs_tensor_of_input (const GsPlan *plan, guint index)
{
  return describe (gs_plan_get_input (plan, index));
}

GsTensor
gs_tensor_of_output (const GsPlan *plan, guint index)
{
  return describe (gs_plan_get_output (plan, index));
}

GsBuffer *
gs_tensor_allocate (GsDevice *device, GsTensor like, GsTensor *tensor, GError **error)
{
  const int channels = like.channels;
  GsBuffer *buffer = gs_buffer_new (
      device, gs_extent_area (like.size) * channels * (like.map.is_half ? 2 : 4), error);

  *tensor = (GsTensor){ buffer, { 0, channels, like.size.width * channels, 1, like.map.is_half },
    like.size, channels, TRUE };
  return buffer;
}

gboolean
gs_tensor_copy_if (const GsMaskRun *run, GsTensor to, GsTensor from, GsTensor gate, GError **error)
{
  const GsCopyParams params = { { from.size.width * from.channels, from.size.height }, to.map,
    from.map, gate.map, from.channels, to.lasts, gate.buffer != NULL };

  return GS_RUN_STAGE (run, error, copy_tensor, params, to.buffer, from.buffer, gate.buffer);
}

gboolean
gs_tensor_copy (const GsMaskRun *run, GsTensor to, GsTensor from, GError **error)
{
  return gs_tensor_copy_if (run, to, from, (GsTensor){ 0 }, error);
}

gboolean
gs_tensor_fill (const GsMaskRun *run, GsTensor to, const int *numbers, GError **error)
{
  GsFillParams params = { { 1, 1 }, to.map, .count = to.channels };

  memcpy (params.numbers, numbers, to.channels * sizeof *numbers);
  return GS_RUN_STAGE (run, error, fill_tensor, params, to.buffer);
}
