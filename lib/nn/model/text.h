/* Text as people and their editors save it. Nothing here depends on the locale. */
#pragma once

#include "base/error.h"

#define GS_MAX_TEXT_BYTES ((1 << 20) - 1)

/* From UTF-8 or UTF-16, with or without a byte order mark, or Windows-1252, to UTF-8 with plain
 * newlines and spaces. */
char *gs_text_decode (GBytes *bytes, GError **error);

/* Strips spaces, and then one pair of quotes, in place. */
char *gs_text_unquote (char *text);

/* One finite number, with a decimal point if any. */
gboolean gs_text_to_number (const char *text, double *value, GError **error);

/* A list of numbers, perhaps in brackets, with one kind of separator throughout: commas,
 * semicolons or spaces. A count outside @counts, which has a bit for each, is an error, and so a
 * decimal comma is one. Returns the count, or 0. */
guint gs_text_to_numbers (const char *text, guint counts, double *values, GError **error);
#define GS_ONE_OR_THREE (1 << 1 | 1 << 3)

/* Class names by id, from a labels file or a one-line list. An id with no name has "". */
GStrv gs_labels_parse (const char *text, GError **error);

/* The same from a file's bytes, and from its path, which the error then names. */
GStrv gs_labels_from_bytes (GBytes *bytes, GError **error);
GStrv gs_labels_load (const char *path, GError **error);
