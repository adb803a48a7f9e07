#!/usr/bin/env bash
# Removes a dashboard camera's lens distortion, and then tints the road.
#
#   road.sh INPUT CALIBRATION [-o OUTPUT] [property=value...]
#
# CALIBRATION is an OpenCV or ROS file. The properties are gpusegment's. Unless they name a
# model-file, this fetches the model deeplab-cityscapes and sets classes=road. With your own model,
# set classes too, or else every class is tinted.
set -euo pipefail
# shellcheck source=pipelines/common.sh
. "$(dirname "$(realpath "$0")")/common.sh"

((${#operands[@]} == 2)) || usage
add_input "${operands[0]}"
if [[ " ${properties[*]}" != *" model-file="* ]]; then
  report=$(gpuseg fetch deeplab-cityscapes)
  properties=("$(setting model-file "${report#* is installed as }")" classes=road "${properties[@]}")
fi
pipeline+=(! gpuwarp "${device[@]}" "$(setting calibration-file "${operands[1]}")" ! gpusegment "${properties[@]}")
add_output
launch
