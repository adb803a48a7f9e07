#!/usr/bin/env bash
# Blurs the background of a network camera, into a window or a file.
#
#   rtsp.sh rtsp://HOST/PATH [-o OUTPUT] [property=value...]
#
# The properties are gpusegment's. If the camera is lost, the file still plays and the status is 1.
set -euo pipefail
# shellcheck source=pipelines/common.sh
. "$(dirname "$(realpath "$0")")/common.sh"

[[ ${#operands[@]} == 1 && ${operands[0]} == rtsp*://* ]] || usage
add_input "${operands[0]}"
pipeline+=(! gpusegment render=blur "${properties[@]}")
add_output
launch
