/* Camera calibrations, from the files that OpenCV, ROS and Kalibr write. docs/geometry.md lists
 * the keys. */
#pragma once

#include "image/pass.h"

typedef enum { GS_LENS_AUTO, GS_LENS_PINHOLE, GS_LENS_FISHEYE } GsLensModel;

typedef struct {
  GsMapKind map;     /* GS_MAP_PINHOLE or GS_MAP_FISHEYE */
  int width, height; /* of the calibrated frames; 0 if the file does not say */
  double camera[9];
  double coefficients[8];
  double rectification[9]; /* from the camera's rays to the output's */
  double projection[9];    /* the output's camera matrix */
} GsCalibration;

/* A @model other than auto overrides the file's. Errors name the key at fault. */
gboolean gs_calibration_parse (
    GsCalibration *calibration, const char *bytes, gsize size, GsLensModel model, GError **error);

/* The same, and errors name the file too. */
gboolean gs_calibration_load (
    GsCalibration *calibration, const char *path, GsLensModel model, GError **error);

/* Fits the calibration to frames of @width by @height. A @fov in degrees replaces the projection,
 * unless it is 0. Gives the lens, the corrected frame's @camera matrix, and the matrix @to_rays
 * from that frame's pixels. */
void gs_calibration_fit (const GsCalibration *calibration, int width, int height, double fov,
    GsLens *lens, double camera[9], double to_rays[9]);
