/* Text from files and users, made safe to show. What would act on a terminal or disguise a line
 * (control characters, overrides of direction, bytes that are not UTF-8) is spelt out, as in
 * "\x1b" and "\u202e". The result is valid UTF-8, and escaping it again changes nothing. */
#pragma once

#include <glib.h>
#include <stdio.h>

/* For a name or a path: the result is one line. */
char *gs_escape (const char *text);

/* For a whole message: newlines and tabs stay. */
char *gs_escape_lines (const char *text);

/* gs_escape() of the first 200 bytes, to quote text of any length. @length may be -1. */
char *gs_printable (const char *text, gssize length);

/* fprintf() through gs_escape_lines(). */
void gs_print (FILE *stream, const char *format, ...) G_GNUC_PRINTF (2, 3);
