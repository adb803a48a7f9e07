#!/usr/bin/env bash
# Runs the image pass's tests on its NEON build, on an x86-64 Debian machine that has been set up
# for the ordinary build and has gcc-aarch64-linux-gnu and qemu-user. Arguments go to the test.
# The arm64 libraries are unpacked into the build folder; nothing is installed.
set -euo pipefail

source=$(cd "$(dirname "$0")/../.." && pwd)
work=${GPUSEG_BUILD:-$source/build}/neon
libraries=$work/root/usr/lib/aarch64-linux-gnu
mkdir -p "$work/lists/partial"
cd "$work"

if [[ ! -d root ]]; then
  apt=(apt-get -qq -oAPT::Architecture=arm64 -oAPT::Architectures=arm64 -oDir::Cache="$work"
    -oDir::State::Lists="$work/lists" -oDir::State::status=/dev/null)
  "${apt[@]}" update
  "${apt[@]}" download libglib2.0-0 libglib2.0-dev libpcre2-8-0 ocl-icd-libopencl1
  for package in *.deb; do dpkg -x "$package" root; done
fi

cc=(aarch64-linux-gnu-gcc -std=c11 -Wall -Werror -D_GNU_SOURCE -DGS_VERSION='"test"'
  -DGS_SOURCE_ROOT="\"$source\"" -I"$source"/{lib,tests,kernels/image} -Iroot/usr/include/glib-2.0
  -I"$libraries/glib-2.0/include" -idirafter /usr/include)
for template in resize store warp; do
  for isa in baseline neon; do
    "${cc[@]}" -O3 -ffp-contract=fast -fno-math-errno -fno-trapping-math -DGS_VECTOR_BYTES=16 \
      -DGS_ISA_SUFFIX=_$isa -DGS_${isa^^} -c "$source/lib/image/cpu/$template.c" -o $template-$isa.o
  done
done
python3 "$source/kernels/embed.py" kernels.c
"${cc[@]}" -O1 ./*.o kernels.c "$source"/lib/{base,device,device/*,image,image/gpu}/*.c \
  "$source"/lib/image/cpu/{pass,sampler}.c "$source"/tests/{image/pass,image/judge,support/support}.c \
  "$libraries"/{libglib-2.0.so.0,libOpenCL.so.1} -Wl,-rpath,"$libraries" -lm -o test-image-pass
GPUSEG_TEST_BACKENDS=cpu qemu-aarch64 -L /usr/aarch64-linux-gnu -E LD_LIBRARY_PATH="$libraries" \
  test-image-pass "$@"
