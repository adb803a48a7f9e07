#!/usr/bin/env bash
# Packs the sources, the build, GStreamer and the corpus for an offline x86-64 GPU host.
#
#   tools/pack-gpu-host.sh [FOLDER [ITEM...]]   FOLDER defaults to .pack
#
# An ITEM is a further GStreamer plugin, library or program. Copy FOLDER to the host, which needs
# Python with tests/requirements.txt, and there run:
#
#   . FOLDER/enter.sh && python3 tests/runner.py && python3 tests/bench/run.py
set -euo pipefail

source=$(cd "$(dirname "$0")/.." && pwd)
build=${GPUSEG_BUILD:-$source/build}
shared=${GPUSEG_SHARED:-$source/../shared}
folder=$(realpath -m "${1:-$source/.pack}")
plugins=(autodetect compositor deinterlace geometrictransform imagefreeze isomp4 jpeg matroska nvcodec openh264 playback png
  typefindfunctions videocrop videofilter videoparsersbad videorate "${@:2}")

[[ -x $shared/tools/bundle-runtime ]] || {
  echo "$shared/tools/bundle-runtime is missing; set GPUSEG_SHARED" >&2
  exit 1
}
ninja -C "$build" >/dev/null
mkdir -p "$folder"
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

mkdir -p "$stage/source/build"
(cd "$source" && git ls-files -z --cached --others --exclude-standard |
  tar -c --null --ignore-failed-read -T -) | tar -xC "$stage/source"
(cd "$build" && find gst tests tools ! -path '*.p/*' \( -type l -o -name '*.onnx' -o -type f -perm -u+x \) -print0 |
  xargs -0 cp -P --parents -t "$stage/source/build")
find "$stage/source/build" -type f -perm -u+x -exec strip --strip-debug {} +
[[ ! -d $build/locales ]] || cp -r "$build/locales" "$stage/source/build"
# Each test program holds the same library, which a large dictionary stores once.
tar -C "$stage" -c source | xz --lzma2=preset=1,dict=64MiB >"$folder/source.tar.xz"

# The runtime and the corpus are slow to pack and seldom change.
mapfile -t items < <(
  printf '%s\n' "${plugins[@]}"
  find "$stage/source/build" -type f -perm -u+x -exec ldd {} + 2>/dev/null |
    awk '$2 == "=>" && $3 ~ /^\// && $1 !~ /gpuseg|^lib(c|m|stdc\+\+|gcc_s|gst.*)\.so/ { print $3 }' |
    sort -u
  ldd "$build"/gst/plugin/*.so "$build"/tests/{test,bench}-* 2>/dev/null |
    awk '$1 ~ /^libgst/ && $1 !~ /gpuseg/ { print $3 }' | sort -u
)
if [[ ${items[*]} != "$(cat "$folder/runtime.txt" 2>/dev/null)" ]]; then
  "$shared/tools/bundle-runtime" "$folder/runtime.tar.xz" "${items[@]}" >/dev/null
  echo "${items[*]}" >"$folder/runtime.txt"
fi
[[ -f $folder/corpus.tar.xz ]] ||
  tar -C "$shared" -c --mode=u+w --transform='s,^,shared/,' corpus | xz -T0 -1 >"$folder/corpus.tar.xz"
node_tests=/usr/share/libonnx-testdata
[[ -f $folder/node-tests.tar.xz || ! -d $node_tests ]] ||
  tar -C "${node_tests%/*}" -c "${node_tests##*/}/data/node" | xz -T0 -1 >"$folder/node-tests.tar.xz"

cat >"$folder/enter.sh" <<'ENTER'
# Source this to unpack into a temporary folder, and work there.
root=$(mktemp -d)
for archive in "$(dirname "${BASH_SOURCE[0]}")"/*.tar.xz; do tar -xf "$archive" -C "$root" & done
wait
. "$root/runtime/env.sh"
. "$root/source/tools/env.sh"
export GPUSEG_CORPUS=$root/shared/corpus GPUSEG_ONNX_TESTDATA=$root/libonnx-testdata
export GPUSEG_TEST_REQUIRE=cuda,opencl,cpu,corpus PYTHONUNBUFFERED=1
cd "$root/source"
ENTER
du -sh "$folder"
