#!/bin/bash
# usage: tests/fuzz/run.sh [SECONDS [onnx|tflite|text|weights...]]
# Builds the libFuzzer targets with ASan and UBSan, and runs each from a fixed seed. What they learn
# and find stays in the build folder's fuzz/.
# $PYTHON replaces the one that tools/setup.sh installs.
set -euo pipefail
source=$(realpath "$(dirname "$0")/../..")
work=${GPUSEG_BUILD:-$source/build}/fuzz
seconds=${1:-5}
targets=("${@:2}")
[ ${#targets[@]} -gt 0 ] || targets=(onnx tflite text weights)

mkdir -p "$work"
cd "$work"
make -s -j"$(nproc)" -f "$source/tests/fuzz/Makefile" SOURCE="$source"
if [ ! -d seeds/weights ]; then
  rm -rf seeds seeds.new
  PYTHONPATH="$source/tests/nn:$source/tests/objects:$source/tests/prompted" "${PYTHON:-$source/.venv/bin/python}" "$source/tests/fuzz/seeds.py" seeds.new
  mv seeds.new seeds
fi

for target in "${targets[@]}"; do
  program=./fuzz-model
  [ ! -x "./fuzz-$target" ] || program=./fuzz-$target
  longest=16384
  [ "$target" != weights ] || longest=65536
  mkdir -p "corpus/$target"
  if ! GPUSEG_CACHE_DIR=$work/cache G_SLICE=always-malloc G_DEBUG=fatal-warnings "$program" -seed=1 -max_len="$longest" -timeout=120 \
    -rss_limit_mb=4096 -max_total_time="$seconds" -artifact_prefix="$target-" \
    "corpus/$target" "seeds/$target" 2>"$target.log"; then
    tail -n 60 "$target.log"
    exit 1
  fi
  echo "$target: $(tail -n 1 "$target.log")"
done
