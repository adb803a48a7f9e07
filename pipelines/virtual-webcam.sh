#!/usr/bin/env bash
# Offers a camera with its background blurred to other programs, as a new camera.
#
#   virtual-webcam.sh INPUT [-o /dev/videoN] [property=value...]
#
# INPUT is /dev/videoN, a file or a URI, and the properties are gpusegment's. The new camera is a
# PipeWire source (gstreamer1.0-pipewire), or with -o a v4l2loopback device, which this makes:
#
#   sudo modprobe v4l2loopback video_nr=10 exclusive_caps=1 card_label=gpuseg
set -euo pipefail
# shellcheck source=pipelines/common.sh
. "$(dirname "$(realpath "$0")")/common.sh"

((${#operands[@]} == 1)) || usage
add_input "${operands[0]}"
pipeline+=(! gpusegment render=blur "${properties[@]}")
# This is what webcams give, so every program takes it.
add_resize video/x-raw,format=YUY2,colorimetry=bt601
pipeline+=(! queue)
if [[ -z $output ]]; then
  pipeline+=(! pipewiresink mode=provide
    'stream-properties=p,media.class=Video/Source,media.role=Camera,node.name=gpuseg,node.description=gpuseg')
else
  [[ -c $output ]] || fail "$output is no device; see --help"
  pipeline+=(! v4l2sink "$(setting device "$output")")
fi
launch
