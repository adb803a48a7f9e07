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
  echo "demo.sh: $*" >&2
  exit 1
}

is_picture() {
  [[ ${1,,} =~ \.(png|jpe?g)$ ]]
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

# gst-launch-1.0 parses its arguments, so files reach it as descriptors and never by name.
launch() {
  echo "Press Ctrl-C to stop."
  gst-launch-1.0 --no-position "$@"
}

record_camera() {
  local muxer
  case ${output,,} in
  *.mp4 | *.mov) muxer=mp4mux ;;
  *.mkv) muxer=matroskamux ;;
  *) fail "a camera's OUTPUT must end in .mp4, .mov or .mkv" ;;
  esac
  scratch=$(mktemp "$(dirname -- "$output")/.gpuseg-XXXXXX")
  launch -e "${camera[@]}" ! gpusegment render=blur ! video/x-raw,format=I420 ! queue ! \
    x264enc tune=zerolatency speed-preset=veryfast pass=qual ! h264parse ! $muxer ! fdsink fd=3 3>"$scratch"
  chmod '=rw' "$scratch"
  mv -- "$scratch" "$output"
}

show() {
  local window=(queue ! videoconvert ! autovideosink)
  if [[ -c $input ]]; then
    launch "${camera[@]}" ! gpusegment render=blur ! "${window[@]}"
  elif is_picture "$input"; then
    scratch=$(mktemp --suffix .png)
    gpuseg run -- "$input" "$scratch" render=blur
    launch filesrc location=/dev/fd/3 ! pngdec ! imagefreeze ! "${window[@]}" 3<"$scratch"
  else
    launch filesrc location=/dev/fd/3 ! decodebin ! videoconvert ! deinterlace ! \
      videoflip video-direction=auto ! gpusegment render=blur ! "${window[@]}" 3<"$input"
  fi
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
camera=(v4l2src "device=$(realpath -- "$input")" ! decodebin ! videoconvert ! deinterlace)

if [[ -z $output && -n ${DISPLAY:-}${WAYLAND_DISPLAY:-} ]]; then
  show
  exit
fi
[[ -n $output ]] || output=$(unused_name)
if [[ -c $input ]]; then
  record_camera
else
  gpuseg run -- "$input" "$output" render=blur
fi
echo "Wrote $output"
