/* Words and numbers as people type them. Nothing here depends on the locale. */
#pragma once

#include "base/error.h"

#define GS_MAX_TEXT_BYTES ((1 << 20) - 1)

/* gs_text_decode(), with a word processor's curly double quotes made straight. */
char *gs_text_decode_typed (GBytes *bytes, GError **error);

/* Strips spaces, and then one pair of quotes, in place. */
char *gs_text_unquote (char *text);

/* One finite number, with a decimal point if any. */
gboolean gs_text_to_number (const char *text, double *value, GError **error);

/* A list of numbers, perhaps in brackets, with one kind of separator throughout: commas,
 * semicolons or spaces. A count outside @counts, which has a bit for each, is an error, and so a
 * decimal comma is one. Returns the count, or 0. */
guint gs_text_to_numbers (const char *text, guint counts, double *values, GError **error);
#define GS_ONE_OR_THREE (1 << 1 | 1 << 3)
