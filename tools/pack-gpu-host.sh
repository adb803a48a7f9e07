#!/usr/bin/env bash
# Packs the sources, the build, GStreamer and the corpus for an offline x86-64 GPU host.
#
#   tools/pack-gpu-host.sh [--corpus PATH]... [--limit MIB] [FOLDER [ITEM...]]
#
# FOLDER defaults to .pack, and an ITEM is a further GStreamer plugin, library or program.
# Each --corpus takes a file, folder or pattern within the corpus, such as 'models/selfie-*', in place
# of all of it; run only the tests that need no more. The pack and this tree together must fit in the
# limit, which is 64 MiB by default.
#
# Copy FOLDER to the host, which needs Python with tests/requirements.txt, and there run:
#
#   . FOLDER/enter.sh && python3 tests/runner.py && python3 tests/bench/run.py
set -euo pipefail

patterns=()
limit=64
while [[ ${1:-} == -* ]]; do
  case $1 in
  --corpus) patterns+=("${2:?}") ;;
  --limit) limit=${2:?} ;;
  *) sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0" && exit 2 ;;
  esac
  shift 2
done

fail() {
  echo "pack-gpu-host.sh: $*" >&2
  exit 1
}

# A large dictionary stores once what the test programs, or two forms of a model, have in common.
squeeze() { # ARCHIVE PRESET [FILTER]
  xz "${@:3}" --lzma2="preset=$2,dict=64MiB" >"$folder/$1.part"
  mv "$folder/$1.part" "$folder/$1.tar.xz"
}

# The runtime and the corpus are slow to pack and seldom change.
is_current() { # ARCHIVE CONTENTS
  [[ -f $folder/$1.tar.xz && $2 == "$(cat "$folder/$1.txt" 2>/dev/null)" ]]
}

tree_files() {
  git -C "$source" ls-files -z --cached --others --exclude-standard
}

source=$(cd "$(dirname "$0")/.." && pwd)
build=${GPUSEG_BUILD:-$source/build}
shared=${GPUSEG_SHARED:-$source/../shared}
folder=$(realpath -m "${1:-$source/.pack}")
plugins=(app autodetect compositor debug deinterlace geometrictransform imagefreeze isomp4 jpeg matroska nvcodec openh264
  playback png typefindfunctions videobox videocrop videofilter videoparsersbad videorate "${@:2}")

[[ -x $shared/tools/bundle-runtime ]] || fail "$shared/tools/bundle-runtime is missing; set GPUSEG_SHARED"
corpus=()
for pattern in "${patterns[@]:-*}"; do
  mapfile -t matches < <(cd "$shared" && compgen -G "corpus/$pattern" | sort)
  ((${#matches[@]})) || fail "the corpus has no $pattern"
  corpus+=("${matches[@]}")
done
log=$(ninja -C "$build") || fail "$log"
mkdir -p "$folder"
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

mkdir -p "$stage/source/build"
tree_files | tar -C "$source" -c --null --ignore-failed-read -T - | tar -xC "$stage/source"
(cd "$build" && find gst python tests tools ! -path '*.p/*' \
  \( -type l -o -name '*.onnx' -o -name '*.py' -o -type f -perm -u+x \) -print0 |
  xargs -0 cp -P --parents -t "$stage/source/build")
find "$stage/source/build" -type f -perm -u+x -exec strip --strip-debug {} +
[[ ! -d $build/locales ]] || cp -r "$build/locales" "$stage/source/build"
[[ ! -f $build/test-times.json ]] || cp "$build/test-times.json" "$stage/source/build"
tar -C "$stage" -c source | squeeze source 6

mapfile -t items < <(
  printf '%s\n' "${plugins[@]}"
  find "$stage/source/build" -type f -perm -u+x -exec ldd {} + 2>/dev/null |
    awk '$2 == "=>" && $3 ~ /^\// && $1 !~ /gpuseg|^lib(c|m|stdc\+\+|gcc_s|gst.*)\.so/ { print $3 }' |
    sort -u
  ldd "$build"/gst/plugin/*.so "$build"/tests/{test,bench}-* 2>/dev/null |
    awk '$1 ~ /^libgst/ && $1 !~ /gpuseg/ { print $3 }' | sort -u
)
if ! is_current runtime "${items[*]}"; then
  "$shared/tools/bundle-runtime" "$stage/runtime.tar.xz" "${items[@]}" >/dev/null
  xz -dc "$stage/runtime.tar.xz" | squeeze runtime 6 --x86
  echo "${items[*]}" >"$folder/runtime.txt"
fi
if ! is_current corpus "${corpus[*]}"; then
  tar -C "$shared" -c --mode=u+w --transform='s,^,shared/,' "${corpus[@]}" | squeeze corpus 6
  echo "${corpus[*]}" >"$folder/corpus.txt"
fi
node_tests=/usr/share/libonnx-testdata
[[ -f $folder/node-tests.tar.xz || ! -d $node_tests ]] ||
  tar -C "${node_tests%/*}" -c "${node_tests##*/}/data/node" | squeeze node-tests 6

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

bytes=$(cd "$source" && { tree_files && printf '%s\0' "$folder"; } | { du -cb --files0-from=- 2>/dev/null || true; } | tail -1)
size=$((${bytes%%[[:space:]]*} / 1048576 + 1))
((size <= limit)) || fail "$folder and this tree take $size MiB, past the limit of $limit; choose less with --corpus"
echo "$folder and this tree take $size MiB"
