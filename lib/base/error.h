/* The library's one GError domain. */
#pragma once

#include <glib.h>

#define GS_ERROR (gs_error_quark ())

typedef enum {
  GS_ERROR_INVALID,     /* the user's file, value or frame is wrong */
  GS_ERROR_UNSUPPORTED, /* valid, but beyond what is implemented or past a stated limit */
  GS_ERROR_NOT_FOUND,   /* a file, driver or device is missing */
  GS_ERROR_NO_MEMORY,
  GS_ERROR_BUILD,  /* a kernel did not compile */
  GS_ERROR_DEVICE, /* a driver call or queued work failed, or timed out */
  GS_ERROR_CANCELLED,
} GsError;

GQuark gs_error_quark (void);

/* Sets @error and returns FALSE, for `return gs_fail (...)`. Messages are read by users: they
 * name the cause, start in lower case and have no full stop. */
#define gs_fail(error, code, ...) (g_set_error (error, GS_ERROR, code, __VA_ARGS__), FALSE)
