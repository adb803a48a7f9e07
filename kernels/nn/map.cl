/* A step without a core: every quad of the result is an expression.
 *
 * Expects:
 *   COLUMN_BLOCKS  tiles across the result */

FUNCTION void
NAME (core) (PARAMS)
{
  NAME (finish) (ARGS, 0, GROUP / COLUMN_BLOCKS, GROUP % COLUMN_BLOCKS);
}
