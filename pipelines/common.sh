# shellcheck shell=bash
# What the scripts here share. They need the plugin installed, or `. tools/env.sh`.
#
# Sourcing this sorts the script's arguments: `-o FILE` into $output, each property=value into
# $properties, and the rest into $operands. The script then adds to $pipeline, and calls `launch`.

fail() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# Prints the comment at the top of the script.
usage() {
  sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"
  exit "${1:-2}"
}

# gst-launch-1.0 parses its arguments, so text that must stay text is quoted for it.
setting() {
  local value=${2//\\/\\\\}
  printf '%s="%s"' "$1" "${value//\"/\\\"}"
}

# Adds the elements that give progressive raw video from a camera, a file or a URI.
# Files go by descriptor, since gst-launch-1.0 cannot take every name.
add_input() {
  local file
  if [[ -c $1 ]]; then
    pipeline+=(v4l2src "$(setting device "$1")" ! decodebin)
  elif [[ -f $1 ]]; then
    exec {file}<"$1"
    pipeline+=(filesrc "location=/dev/fd/$file" ! decodebin)
  elif [[ $1 == *://* ]]; then
    pipeline+=(uridecodebin "$(setting uri "$1")")
  else
    fail "$1 is no camera, file or URI"
  fi
  pipeline+=(! videoconvert ! deinterlace ! videoflip video-direction=auto ! queue)
}

# Adds the elements that write $output, or else show a window.
add_output() {
  local muxer file
  case ${output,,} in
  '')
    [[ -n ${DISPLAY:-}${WAYLAND_DISPLAY:-} ]] || fail "there is no display; use -o FILE"
    pipeline+=(! queue ! videoconvert ! autovideosink)
    return
    ;;
  *.mp4) muxer=mp4mux ;;
  *.mkv) muxer=matroskamux ;;
  *) fail "$output must end in .mp4 or .mkv" ;;
  esac
  [[ ! -e $output ]] || fail "$output exists"
  trap '[[ -s $output ]] || rm -f -- "$output"' EXIT
  exec {file}>"$output"
  # Players expect 4:2:0, which has no odd sizes.
  pipeline+=(! gpuresize add-borders=false ! 'video/x-raw,format=I420,width=[2,16384,2],height=[2,16384,2]'
    ! queue ! x264enc tune=zerolatency speed-preset=veryfast pass=qual bitrate=100000 ! h264parse
    ! "$muxer" ! filesink "location=/dev/fd/$file")
}

# One SIGINT lets a muxer finish its file, and a second would cut it short. So the pipeline has a
# session of its own, is sent that one signal, and is killed if it has not ended 20 seconds later.
launch() {
  local child status=0 stopped=''
  setsid timeout --foreground --kill-after=20 0 gst-launch-1.0 -e --no-position "${pipeline[@]}" &
  child=$!
  trap 'trap "" INT TERM HUP; stopped=yes; kill -INT "$child"' INT TERM HUP
  wait "$child" || status=$?
  [[ -z $stopped ]] || { wait "$child" && status=0; }
  return "$status"
}

output='' operands=() properties=() pipeline=()
for argument; do
  [[ $argument != *\\ ]] || fail "gst-launch-1.0 cannot take $argument, which ends in a backslash"
done
while (($#)); do
  if [[ $1 == -h || $1 == --help ]]; then
    usage 0
  elif [[ $1 == -o ]]; then
    (($# > 1)) || usage
    output=$2
    shift
  elif [[ $1 =~ ^[a-z-]+= && ! -e $1 ]]; then
    properties+=("$(setting "${1%%=*}" "${1#*=}")")
  else
    operands+=("$1")
  fi
  shift
done
