#!/usr/bin/env bash
# Blurs the background of a camera, a video or a picture. It first installs, builds and fetches
# whatever is missing.
#
#   pipelines/demo.sh [INPUT [OUTPUT]]
#
# INPUT is a file or /dev/videoN; by default the first camera, or else a sample portrait. Without
# OUTPUT the result is shown in a window, or written to a file if there is no display.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
portrait=/usr/share/matplotlib/mpl-data/sample_data/grace_hopper.jpg

fail() {
  echo "demo.sh: ${1//[[:cntrl:]]/?}" >&2
  exit 1
}

is_picture() {
  [[ ${1,,} =~ \.(png|jpe?g|webp|tiff?)$ ]]
}

# Cameras also make device files that give no pictures, so each one is tried.
first_camera() {
  local device
  for device in /dev/video*; do
    [[ -c $device ]] || continue
    timeout 10 gst-launch-1.0 v4l2src "device=$device" num-buffers=1 ! fakesink &>/dev/null || continue
    echo "$device"
    return
  done
}

show_video() (
  set -- "$(realpath -- "$input")"
  # shellcheck source=pipelines/common.sh
  . "$root/pipelines/common.sh"
  echo "Press Ctrl-C to stop."
  add_input "${operands[0]}"
  pipeline+=(! gpusegment render=blur)
  add_output
  launch
)

# gst-launch-1.0 parses its arguments, so the picture reaches it as a descriptor.
show_picture() {
  scratch=$(mktemp --suffix .png)
  gpuseg run -- "$input" "$scratch" render=blur
  echo "Press Ctrl-C to stop."
  gst-launch-1.0 --no-position filesrc location=/dev/fd/3 ! pngdec ! imagefreeze ! videoconvert ! \
    autovideosink 3<"$scratch"
}

unused_name() {
  local extension=mp4 name n=1
  ! is_picture "$input" || extension=png
  name=$PWD/blurred.$extension
  while [[ -e $name ]]; do name=$PWD/blurred-$((++n)).$extension; done
  echo "$name"
}

if (($# > 2)) || [[ ${1:-} == -h || ${1:-} == --help ]]; then
  sed -n '2,8s/^# \{0,1\}//p' "$0"
  exit $(($# > 2 ? 2 : 0))
fi
input=${1:-}
output=${2:-}
[[ -z $input || -e $input ]] || fail "$input does not exist"

scratch=
trap '[[ -z $scratch ]] || rm -f -- "$scratch"' EXIT
"$root/tools/setup.sh" media
# shellcheck source=tools/env.sh
. "$root/tools/env.sh"
gpuseg fetch

[[ -n $input ]] || input=$(first_camera)
[[ -n $input ]] || input=$portrait

if [[ -z $output && -n ${DISPLAY:-}${WAYLAND_DISPLAY:-} ]]; then
  if is_picture "$input"; then show_picture; else show_video; fi
  exit
fi
[[ -n $output ]] || output=$(unused_name)
# Every player takes 4:2:0. Ctrl-C ends a camera's recording, and not this script.
trap : INT
gpuseg run --chroma 420 -- "$input" "$output" render=blur
echo "Wrote ${output//[[:cntrl:]]/?}"
