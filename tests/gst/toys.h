/* The models of toy_models.py, and scenes to show them. */
#pragma once

#include "gst/harness.h"

/* The path of a toy model. It lasts as long as the process. */
const char *gs_toy (const char *name);

/* A rectangle on a background, which is a checkerboard of 2-pixel squares if @other is given. */
typedef struct {
  int x, y, width, height;
  const int *inside, *outside, *other;
} GsScene;

int gs_paint_scene (int component, int x, int y, gconstpointer scene);

/* How many pixels (x, y) lies outside the rectangle; negative inside it. */
int gs_scene_distance (const GsScene *scene, int x, int y);

/* Paints @scene into a frame of @format. YUV frames are limited-range BT.601. */
GstSample *gs_scene_sample (const GsScene *scene, const char *format, int width, int height);

/* The first mask's "labels" or "matte", as a GRAY8 frame. */
GstSample *gs_sample_mask (GstSample *frame, const char *field);

extern const int gs_red[4], gs_green[4], gs_blue[4], gs_black[4];
extern const int gs_red_yuv[4], gs_green_yuv[4], gs_blue_yuv[4];
