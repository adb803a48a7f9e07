# shellcheck shell=bash
# What the scripts here share. They need the plugin installed, or `. tools/env.sh`.
#
# Sourcing this sorts the script's arguments: `-o FILE` into $output, each property=value into
# $properties, and the rest into $operands. The script then adds to $pipeline, and calls `launch`.

# A name may hold characters that would act on the terminal.
say() {
  printf '%s\n' "${0##*/}: ${1//[[:cntrl:]]/?}" >&2
}

fail() {
  say "$*"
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

# Adds the elements that give progressive, upright video from a camera, a file or a URI.
# Files go by descriptor, since gst-launch-1.0 cannot take every name.
add_input() {
  local file queue=(queue)
  if [[ -c $1 ]]; then
    pipeline+=(v4l2src "$(setting device "$1")" ! decodebin)
  elif [[ -f $1 ]]; then
    exec {file}<"$1"
    pipeline+=(filesrc "location=/dev/fd/$file")
    # Raw Motion JPEG and pictures have no times, without which a muxer drops their frames.
    case $(gst-typefind-1.0 "/dev/fd/$file" 2>/dev/null) in
    *' - image/jpeg'*) pipeline+=(! jpegparse ! capssetter 'caps=image/jpeg,framerate=25/1' ! decodebin) ;;
    *' - image/'*) pipeline+=(! decodebin ! imagefreeze num-buffers=1) ;;
    *) pipeline+=(! decodebin) ;;
    esac
    # jpegdec takes the wrong chroma from 4:4:4 as ffmpeg writes it.
    ranks+=,jpegparse:257,avdec_mjpeg:257
  elif [[ $1 =~ ^rtsp[st]?:// ]]; then
    # TCP loses no packets, and a camera that goes then ends only its own stream. If the machine
    # falls behind, the queue drops whole decoded frames.
    pipeline+=(rtspsrc "name=camera${#cameras[@]}" "$(setting location "$1")" protocols=tcp latency=200
      ! 'application/x-rtp,media=video' ! decodebin)
    queue+=(leaky=downstream max-size-buffers=4)
    cameras+=("${1/\/\/*@/\/\/}") # without its password
  elif [[ $1 == *://* ]]; then
    pipeline+=(uridecodebin "$(setting uri "$1")")
  else
    fail "$1 is no camera, file or URI"
  fi
  # gpuresize does nothing, unless it has to bring frames out of a Jetson's NVMM.
  pipeline+=(! videoconvert ! deinterlace)
  add_resize video/x-raw
  pipeline+=(! videoflip video-direction=auto ! "${queue[@]}")
}

# add_resize CAPS [property=value...]: a gpuresize on gpusegment's device.
add_resize() {
  pipeline+=(! gpuresize "${device[@]}" "${@:2}" ! "$1")
}

# Adds the elements that write $output, or else show a window. Both are SDR.
add_output() {
  local muxer file
  case ${output,,} in
  '')
    [[ -n ${DISPLAY:-}${WAYLAND_DISPLAY:-} ]] || fail "there is no display; use -o FILE"
    add_resize video/x-raw,format=BGRx,colorimetry=sRGB
    pipeline+=(! queue ! videoconvert ! autovideosink)
    return
    ;;
  # In fragments, the file plays however the recording ends. Matroska on the way keeps two things
  # from mp4mux: the input's cover picture, and a change of size, which would spoil the whole file.
  *.mp4 | *.mov)
    muxer=(matroskamux streamable=true timecodescale=10000 ! matroskademux ! h264parse
      ! mp4mux fragment-duration=500 fragment-mode=first-moov-then-finalise)
    ;;
  *.mkv) muxer=(matroskamux) ;;
  *) fail "$output must end in .mp4, .mov or .mkv" ;;
  esac
  [[ ! -e $output ]] || fail "$output exists"
  trap '[[ -s $output ]] || rm -f -- "$output"' EXIT
  { exec {file}>"$output"; } 2>/dev/null || fail "cannot write $output"
  # Players expect 4:2:0, which has no odd sizes.
  add_resize 'video/x-raw,format=I420,colorimetry=bt709,width=[2,16384,2],height=[2,16384,2]' add-borders=false
  pipeline+=(! queue ! x264enc tune=zerolatency speed-preset=veryfast pass=qual vbv-buf-capacity=0 ! h264parse
    ! "${muxer[@]}" ! filesink buffer-mode=unbuffered "location=/dev/fd/$file")
}

# A Jetson's decoder gives only NVMM. Where the elements cannot read that, software decodes instead:
# nvvidconv would bring the frames out with neither their colorimetry nor their depth.
choose_decoders() {
  if gst-inspect-1.0 nvv4l2decoder &>/dev/null; then
    gst-launch-1.0 videotestsrc num-buffers=1 ! gpuresize "${device[@]}" ! 'video/x-raw(memory:NVMM)' \
      ! fakesink &>/dev/null || ranks+=,nvv4l2decoder:NONE
  fi
  export GST_PLUGIN_FEATURE_RANK=${ranks#,}${GST_PLUGIN_FEATURE_RANK:+,$GST_PLUGIN_FEATURE_RANK}
}

# Passes on gst-launch-1.0's output but for its list of messages. It succeeds if they tell of the
# stream's end, and of no lost camera before that: rtspsrc ends such a stream as if it were complete.
watch_cameras() {
  local line ended='' lost=''
  local loss='^Got message .* "camera([0-9]+)" .*(closed.*connection|not.*receive|SrcTimeout)'
  trap '' INT TERM HUP PIPE
  while IFS= read -r line; do
    if [[ -z $ended && $line =~ $loss && -n ${cameras[BASH_REMATCH[1]]} ]]; then
      say "lost the camera ${cameras[BASH_REMATCH[1]]}" || true
      cameras[BASH_REMATCH[1]]='' lost=yes
    fi
    [[ $line != 'Got message '*' "pipeline0" (eos)'* ]] || ended=yes
    # jpegparse finds fault with the headers of each frame that a webcam has made.
    if [[ $line == 'WARNING: from element '*JpegParse* ]]; then
      read -r _ && read -r _
      continue
    fi
    [[ $line == 'Got message '* ]] || printf '%s\n' "${line//[[:cntrl:]]/?}" || true
  done
  [[ -n $ended && -z $lost ]]
}

# One SIGINT lets a muxer finish its file, and a second would cut it short. So the pipeline has a
# session of its own, is sent that one signal, also if this script is killed, and is killed itself
# if it has not ended 20 seconds later.
launch() {
  local child watcher log status=0 stopped=''
  choose_decoders
  exec {log}> >(watch_cameras)
  watcher=$!
  setsid setpriv --pdeathsig INT timeout --foreground --kill-after=20 0 \
    gst-launch-1.0 -e --no-position ${cameras:+--messages} "${pipeline[@]}" >&"$log" &
  child=$!
  exec {log}>&-
  trap 'trap "" INT TERM HUP; stopped=yes; kill -INT "$child"' INT TERM HUP
  wait "$child" || status=$?
  [[ -z $stopped ]] || { wait "$child" && status=0; }
  # rtspsrc may also fail as it says goodbye, when all is written.
  if wait "$watcher"; then status=0; elif ((${#cameras[@]})); then status=1; fi
  return "$status"
}

output='' ranks='' operands=() properties=() device=() cameras=() pipeline=()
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
    [[ ! $1 =~ ^(backend|device-id)= ]] || device+=("${properties[-1]}")
  else
    operands+=("$1")
  fi
  shift
done
