/* A step's entry point. Tensors' offsets are arguments, so that equal layers share a kernel.
 *
 * The argument launch holds the offset of its weights; whether it joins the wave of the step
 * before, and so reads nothing that is still being made; and the offset and length of the next
 * step's weights, in lines of 128 bytes.
 *
 * Expects:
 *   OFFSET_PARAMS                the offsets of its blocks
 *   VECTOR_QUADS, SCRATCH_QUADS  its local memory
 *   LOCAL_ALIGNMENT              in bytes
 *   GROWS                        that is too much to declare, and comes with the launch
 *   RESIDENT_GROUPS              that a multiprocessor should hold
 *   CLUSTER                      groups that can reach each other's local memory */

EAGER_KERNEL (THREADS, RESIDENT_GROUPS)
#if CLUSTER > 1
__cluster_dims__ (CLUSTER)
#endif
    NAME (run) (GLOBAL uint4 *arena, const GLOBAL uint4 *RESTRICT all_weights, OFFSET_PARAMS)
{
#if GROWS
  extern __shared__ ALIGNED (1024) float4 grown[];
  float4 *nearby = grown;
#else
  LOCAL_ARRAY float4 nearby[VECTOR_QUADS + SCRATCH_QUADS] ALIGNED (LOCAL_ALIGNMENT);
#endif
  const GLOBAL uint4 *weights = all_weights + launch.x;

  NAME (prelude) (ARGS);
  UNROLL_BY (1)
  for (uint i = GLOBAL_ID (0); i < launch.w; i += THREADS * GROUP_COUNT (0))
    PREFETCH (all_weights + 8 * (launch.z + i));
  if (!launch.y)
    AWAIT_EARLIER_KERNELS ();
  LET_NEXT_KERNEL_START ();
  NAME (vectors) (ARGS);
  NAME (core) (ARGS);

  /* The next wave waits only for the last step of this one, so that must outlast the others. */
  if (launch.y && GLOBAL_ID (0) == 0)
    AWAIT_EARLIER_KERNELS ();
}
