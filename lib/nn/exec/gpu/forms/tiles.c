#include "nn/exec/gpu/forms/tiles.h"

/* Every sum is an operand of its own, so the text differs for each size. */
const char *
gs_write_wide_multiply (GsWriter *writer, int columns, GsWideOperands operands)
{
  const char *name = gs_writer_new_name (writer);
  const gboolean held = operands != GS_WIDE_TILES;
  const int n = columns / 2;
  g_autoptr (GString) numbers = g_string_new (NULL);
  g_autoptr (GString) sums = g_string_new (NULL);

  for (int i = 0; i < n; i++) {
    g_string_append_printf (numbers, "%s%%%d", i ? ", " : "", i);
    g_string_append_printf (sums, "%s\"+f\"(d[%d].%c)", i ? ", " : "", i / 4, "xyzw"[i % 4]);
  }

  const char *left = held
      ? gs_writer_format (writer, "{%%%d, %%%d, %%%d, %%%d}", n + 2, n + 3, n + 4, n + 5)
      : gs_writer_format (writer, "%%%d", n + 2);

  g_string_append_printf (writer->text,
      "FUNCTION void %s (float4 *d, %s a, ulong b, bool add)\n{\n"
      "  asm volatile (\"{ .reg .pred p; setp.ne.b32 p, %%%d, 0; \"\n"
      "      \"wgmma.mma_async.sync.aligned.m64n%dk16.f32.f16.f16 {%s}, %s, %%%d, p, 1, 1, %s%d; "
      "}\"\n"
      "      : %s\n      : \"r\"((uint) add), \"l\"(b), %s);\n}\n",
      name, held ? "uint4" : "ulong", n, columns, numbers->str, left, n + 1, held ? "" : "0, ",
      operands == GS_WIDE_HELD_BY_DOWN, sums->str,
      held ? "\"r\"(a.x), \"r\"(a.y), \"r\"(a.z), \"r\"(a.w)" : "\"l\"(a)");
  return name;
}
