#!/usr/bin/env bash
# Blurs the background of a video file, into a window or another file.
#
#   file.sh INPUT [-o OUTPUT] [property=value...]
#
# The properties are gpusegment's. This drops the sound; `gpuseg run` keeps it.
set -euo pipefail
# shellcheck source=pipelines/common.sh
. "$(dirname "$(realpath "$0")")/common.sh"

((${#operands[@]} == 1)) || usage
add_input "${operands[0]}"
pipeline+=(! gpusegment render=blur "${properties[@]}")
add_output
launch
