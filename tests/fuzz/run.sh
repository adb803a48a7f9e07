#!/bin/bash
# usage: tests/fuzz/run.sh [SECONDS [onnx|tflite|text...]]
# Builds the libFuzzer targets with ASan and UBSan, and runs each from a fixed seed. What they learn
# and find stays in the build folder's fuzz/.
# $PYTHON replaces the one that tools/setup.sh installs.
set -euo pipefail
source=$(realpath "$(dirname "$0")/../..")
work=${GPUSEG_BUILD:-$source/build}/fuzz
seconds=${1:-5}
targets=("${@:2}")
[ ${#targets[@]} -gt 0 ] || targets=(onnx tflite text)

mkdir -p "$work"
cd "$work"
make -s -j"$(nproc)" -f "$source/tests/fuzz/Makefile" SOURCE="$source"
if [ ! -d seeds ]; then
  rm -rf seeds.new
  PYTHONPATH="$source/tests/nn:$source/tests/objects" "${PYTHON:-$source/.venv/bin/python}" "$source/tests/fuzz/seeds.py" seeds.new
  mv seeds.new seeds
fi

for target in "${targets[@]}"; do
  program=./fuzz-model
  [ "$target" != text ] || program=./fuzz-text
  mkdir -p "corpus/$target"
  if ! GPUSEG_CACHE_DIR=$work/cache G_SLICE=always-malloc G_DEBUG=fatal-warnings "$program" -seed=1 -max_len=16384 -timeout=120 \
    -rss_limit_mb=4096 -max_total_time="$seconds" -artifact_prefix="$target-" \
    "corpus/$target" "seeds/$target" 2>"$target.log"; then
    tail -n 60 "$target.log"
    exit 1
  fi
  echo "$target: $(tail -n 1 "$target.log")"
done
