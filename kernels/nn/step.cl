/* A step's entry point. Tensors' offsets are arguments, so that equal layers share a kernel.
 *
 * Expects:
 *   OFFSET_PARAMS                the offsets of its weights and blocks
 *   VECTOR_QUADS, SCRATCH_QUADS  its local memory
 *   RESIDENT_GROUPS              that a multiprocessor should hold */

EAGER_KERNEL (THREADS, RESIDENT_GROUPS)
NAME (run) (GLOBAL uint4 *arena, const GLOBAL uint4 *RESTRICT all_weights, OFFSET_PARAMS)
{
  LOCAL_ARRAY float4 nearby[VECTOR_QUADS + SCRATCH_QUADS];
  const GLOBAL uint4 *weights = all_weights + weights_offset;

  AWAIT_EARLIER_KERNELS ();
  NAME (vectors) (ARGS);
  NAME (core) (ARGS);
}
