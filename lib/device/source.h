/* Assembles a program's text in a GString from embedded kernel files and generated parts.
 * Numbers go through these functions, never through printf's %f, which follows the locale.
 * Users' text (paths, tensor names) never goes into a program at all. */
#pragma once

#include <glib.h>

/* Appends the file at @name under kernels/, such as "image/pass.cl". */
void gs_source_include (GString *source, const char *name);

void gs_source_define (GString *source, const char *name, const char *value);
void gs_source_define_int (GString *source, const char *name, gint64 value);
void gs_source_define_float (GString *source, const char *name, float value);

/* Appends an expression with exactly @value, be it infinite or NaN. */
void gs_source_append_float (GString *source, float value);
