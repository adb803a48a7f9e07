#!/usr/bin/env bash
# Segments several cameras, files or URIs, and lays them out in a grid of 640x360 tiles.
#
#   mosaic.sh INPUT... [-o OUTPUT] [property=value...]
#
# The properties are gpusegment's. The branches share one device, and one copy of the model.
set -euo pipefail
# shellcheck source=pipelines/common.sh
. "$(dirname "$(realpath "$0")")/common.sh"

((${#operands[@]})) || usage
width=640 height=360 columns=1
while ((columns * columns < ${#operands[@]})); do ((columns += 1)); done

pipeline=(compositor name=mosaic background=black)
for i in "${!operands[@]}"; do
  pipeline+=("sink_$i::xpos=$((i % columns * width))" "sink_$i::ypos=$((height * (i / columns)))")
done
add_output
for i in "${!operands[@]}"; do
  add_input "${operands[i]}"
  pipeline+=(! gpuresize method=bilinear2 ! "video/x-raw,width=$width,height=$height,pixel-aspect-ratio=1/1"
    ! gpusegment "${properties[@]}" ! queue ! "mosaic.sink_$i")
done
launch
