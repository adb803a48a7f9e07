#!/usr/bin/env bash
# Blurs the background of a network camera, into a window or a file.
#
#   rtsp.sh rtsp://HOST/PATH [-o OUTPUT] [property=value...]
#
# The properties are gpusegment's.
set -euo pipefail
# shellcheck source=pipelines/common.sh
. "$(dirname "$(realpath "$0")")/common.sh"

[[ ${#operands[@]} == 1 && ${operands[0]} == rtsp*://* ]] || usage
# TCP loses no packets. If the machine falls behind, the queue drops whole decoded frames.
pipeline=(rtspsrc "$(setting location "${operands[0]}")" protocols=tcp latency=200
  ! 'application/x-rtp,media=video' ! decodebin ! videoconvert ! deinterlace
  ! queue leaky=downstream max-size-buffers=4 ! gpusegment render=blur "${properties[@]}")
add_output
launch
