/* The run-time choice among builds of the same SIMD source.
 *
 * A template is compiled once for each row of Meson's isa_levels (see meson.build here), with
 * GS_ISA_SUFFIX and GS_VECTOR_BYTES defined. It exports one table, `GS_ISA_NAME (gs_foo)`, and
 * keeps all else static. Ordinary code then picks a build:
 *
 *   GS_ISA_DECLARE (const GsFoo, gs_foo);
 *   const GsFoo *foo = GS_ISA_SELECT (gs_foo, gs_isa_best ());
 */
#pragma once

#include <glib.h>

typedef enum {
  GS_ISA_BASELINE, /* 16-byte vectors, as far as the compiler's default target has them */
  GS_ISA_AVX2,     /* with FMA and F16C */
  GS_ISA_AVX512,   /* F, VL, BW and DQ */
  GS_ISA_NEON,     /* AArch64's baseline, with the template's intrinsics (GS_NEON) switched on */
  GS_ISA_COUNT,
} GsIsa;

/* "baseline", "avx2", "avx512", "neon". */
const char *gs_isa_name (GsIsa isa);

/* Whether this build has code for @isa and the processor runs it. */
gboolean gs_isa_supported (GsIsa isa);

/* Whether the processor can add up products of four bytes at @isa's width, with VNNI or Arm's dot
 * products. */
gboolean gs_isa_has_byte_products (GsIsa isa);

/* The level that $GPUSEG_ISA names, if that is supported, or else the widest supported one. Reads
 * the environment on every call, so keep it off the frame path. */
GsIsa gs_isa_best (void);

#define GS_ISA_NAME(name) G_PASTE (name, GS_ISA_SUFFIX)

#if defined(__x86_64__)
#define GS_ISA_DECLARE(type, name) extern type name##_baseline, name##_avx2, name##_avx512
#define GS_ISA_SELECT(name, isa) \
  ((isa) == GS_ISA_AVX512 ? &name##_avx512 : (isa) == GS_ISA_AVX2 ? &name##_avx2 : &name##_baseline)
#elif defined(__aarch64__)
#define GS_ISA_DECLARE(type, name) extern type name##_baseline, name##_neon
#define GS_ISA_SELECT(name, isa) ((isa) == GS_ISA_NEON ? &name##_neon : &name##_baseline)
#else
#define GS_ISA_DECLARE(type, name) extern type name##_baseline
#define GS_ISA_SELECT(name, isa) ((void) (isa), &name##_baseline)
#endif
