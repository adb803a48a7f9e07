#!/usr/bin/env bash
# Blurs the background of a Jetson's CSI camera into an H.264 file, with no copy to the host.
#
#   jetson-camera.sh -o OUTPUT.mkv [CALIBRATION] [property=value...]
#
# CALIBRATION is a lens file for gpuwarp, and the properties are gpusegment's. Ctrl-C ends the file.
# The environment may set SENSOR (0), WIDTH (1280), HEIGHT (720), FPS (30) and FRAMES (no limit).
# NVMM=0 goes through host memory instead. X264=1 encodes on the CPU, and is the default on a board
# with no encoder, such as the Orin Nano. This has not run on a Jetson: see docs/hardware.md.
set -euo pipefail
# shellcheck source=pipelines/common.sh
. "$(dirname "$(realpath "$0")")/common.sh"

[[ ${output,,} == *.mkv && ${#operands[@]} -le 1 ]] || usage
[[ ! -e $output ]] || fail "$output exists"
gst-inspect-1.0 nvarguscamerasrc &>/dev/null || fail "there is no nvarguscamerasrc; is this a Jetson?"
: "${SENSOR:=0}" "${WIDTH:=1280}" "${HEIGHT:=720}" "${FPS:=30}" "${FRAMES:=-1}" "${NVMM:=1}"
for name in SENSOR WIDTH HEIGHT FPS FRAMES; do
  [[ ${!name} =~ ^-?[0-9]+$ ]] || fail "$name must be a number"
done
trap '[[ -s $output ]] || rm -f -- "$output"' EXIT

pipeline+=(nvarguscamerasrc "sensor-id=$SENSOR" "num-buffers=$FRAMES"
  ! "video/x-raw(memory:NVMM),format=NV12,width=$WIDTH,height=$HEIGHT,framerate=$FPS/1")
[[ $NVMM != 0 ]] || pipeline+=(! nvvidconv ! 'video/x-raw,format=NV12')
((${#operands[@]} == 0)) || pipeline+=(! gpuwarp "$(setting calibration-file "${operands[0]}")")
pipeline+=(! gpusegment render=blur "${properties[@]}")
gst-inspect-1.0 nvv4l2h264enc &>/dev/null || : "${X264:=1}"
if [[ ${X264:-0} != 0 ]]; then
  add_output
  launch
  exit
fi
[[ $NVMM != 0 ]] || pipeline+=(! 'video/x-raw,format=NV12' ! nvvidconv)
pipeline+=(! 'video/x-raw(memory:NVMM),format=NV12' ! queue ! nvv4l2h264enc ! h264parse ! matroskamux
  ! filesink "$(setting location "$output")")
launch
