#!/usr/bin/env bash
# Segments several cameras, files or URIs, and lays them out in a grid of 640x360 tiles.
#
#   mosaic.sh INPUT... [-o OUTPUT] [property=value...]
#
# The properties are gpusegment's. The branches share one device, and one copy of the model.
# If a camera is lost, the file still plays and the status is 1.
set -euo pipefail
# shellcheck source=pipelines/common.sh
. "$(dirname "$(realpath "$0")")/common.sh"

((${#operands[@]})) || usage
width=640 height=360 columns=1
while ((columns * columns < ${#operands[@]})); do ((columns += 1)); done
rows=$(((${#operands[@]} + columns - 1) / columns))

# With cameras, the compositor may start before it has heard from them all, so it is told its caps.
caps=video/x-raw,format=I420,colorimetry=bt709,pixel-aspect-ratio=1/1
rate=''
for input in "${operands[@]}"; do
  [[ -f $input || $input == file://* ]] || rate=,framerate=30/1
done
pipeline=(compositor name=mosaic background=black start-time-selection=first)
for i in "${!operands[@]}"; do
  pipeline+=("sink_$i::xpos=$((i % columns * width))" "sink_$i::ypos=$((height * (i / columns)))")
done
pipeline+=(! "$caps,width=$((columns * width)),height=$((rows * height))$rate")
add_output
for i in "${!operands[@]}"; do
  add_input "${operands[i]}"
  add_resize "$caps,width=$width,height=$height" method=bilinear2
  pipeline+=(! gpusegment "${properties[@]}" ! queue ! "mosaic.sink_$i")
done
launch
