#include "base/isa.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

const char *
gs_isa_name (GsIsa isa)
{
  static const char *const names[GS_ISA_COUNT] = { "baseline", "avx2", "avx512", "neon" };
  return names[isa];
}

gboolean
gs_isa_supported (GsIsa isa)
{
  switch (isa) {
#if defined(__x86_64__)
    /* These also check that the kernel saves the registers. F16C is older than AVX2 everywhere. */
    case GS_ISA_AVX2:
      return __builtin_cpu_supports ("avx2") && __builtin_cpu_supports ("fma");
    case GS_ISA_AVX512:
      return __builtin_cpu_supports ("avx512f") && __builtin_cpu_supports ("avx512vl") &&
          __builtin_cpu_supports ("avx512bw") && __builtin_cpu_supports ("avx512dq");
#elif defined(__aarch64__)
    case GS_ISA_NEON:
#endif
    case GS_ISA_BASELINE:
      return TRUE;
    default:
      return FALSE;
  }
}

gboolean
gs_isa_has_byte_products (GsIsa isa)
{
#if defined(__x86_64__)
  guint eax, ebx, ecx, edx;
  if (isa == GS_ISA_AVX2)
    return __get_cpuid_count (7, 1, &eax, &ebx, &ecx, &edx) && eax & bit_AVXVNNI;
  return isa == GS_ISA_AVX512 && __builtin_cpu_supports ("avx512vnni");
#elif defined(__aarch64__)
  return isa == GS_ISA_NEON && getauxval (AT_HWCAP) & HWCAP_ASIMDDP;
#else
  return FALSE;
#endif
}

GsIsa
gs_isa_best (void)
{
  const char *wanted = g_getenv ("GPUSEG_ISA");
  GsIsa best = GS_ISA_BASELINE;
  for (GsIsa isa = 0; isa < GS_ISA_COUNT; isa++) {
    if (!gs_isa_supported (isa))
      continue;
    if (g_strcmp0 (wanted, gs_isa_name (isa)) == 0)
      return isa;
    best = isa;
  }
  return best;
}
