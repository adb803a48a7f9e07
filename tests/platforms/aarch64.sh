#!/usr/bin/env bash
# Cross-builds for aarch64, and runs the CPU back end's tests under qemu-user. See run.sh.
#
#   tests/platforms/aarch64.sh [PATTERN...]
set -euo pipefail
cd "$(dirname "$0")/../.."

work=$PWD/build-platforms/aarch64
root=$work/root
build=$PWD/build-aarch64

# Unpacks the arm64 libraries into a folder, with apt state of their own. Nothing is installed.
make_root() {
  local package link
  local apt=(apt-get -qq -oAPT::Architecture=arm64 -oAPT::Architectures=arm64 -oDir::Cache="$work"
    -oDir::State::Lists="$work/lists" -oDir::State::status=/dev/null -oDebug::NoLocking=true
    -oAPT::Sandbox::User="$(id -un)")
  mkdir -p "$work"/{lists,archives}/partial "$root"
  "${apt[@]}" update
  "${apt[@]}" install -y --download-only --no-install-recommends "${wanted[@]}"
  for package in "$work"/archives/*.deb; do
    case ${package##*/} in
    *llvm* | *mesa-dri* | *perl* | *python* | libz3* | libicu*) ;;
    gstreamer1.0-plugins-good*) # its other plugins need libraries that are left out
      dpkg --fsys-tarfile "$package" | tar -xC "$root" --wildcards \
        '*/libgst'{deinterlace,imagefreeze,isomp4,jpeg,matroska,png,videobox,videocrop,videofilter}.so
      ;;
    lib* | linux-libc* | gstreamer* | ocl-* | opencl-* | *-dev_* | zlib* | shared-mime*) dpkg -x "$package" "$root" ;;
    esac
  done
  find "$root" -type l -lname '/*' -print0 | while read -rd '' link; do
    ln -sfn "$root$(readlink "$link")" "$link"
  done
  echo "${wanted[*]}" >"$work/wanted.txt"
}

write_cross_file() {
  cat >"$work/cross.ini" <<INI
[binaries]
c = [$(command -v ccache >/dev/null && echo "'ccache', ")'aarch64-linux-gnu-gcc', '--sysroot=$root']
ar = 'aarch64-linux-gnu-ar'
strip = 'aarch64-linux-gnu-strip'
pkgconfig = 'pkg-config'

[properties]
sys_root = '$root'
pkg_config_libdir = ['$root/usr/lib/aarch64-linux-gnu/pkgconfig', '$root/usr/share/pkgconfig']

[host_machine]
system = 'linux'
cpu_family = 'aarch64'
cpu = 'aarch64'
endian = 'little'
INI
}

# emulate PROGRAM SCRIPT. The processor is the nearest that qemu has to a Jetson Orin's.
emulate() {
  printf '#!/usr/bin/env bash\nexec qemu-aarch64 -cpu cortex-a76 -L %q -E LD_LIBRARY_PATH=%q %q "$@"\n' \
    "$root" "$root/lib/aarch64-linux-gnu:$root/usr/lib/aarch64-linux-gnu" "$1" >"$2"
  chmod +x "$2"
}

# The runner is given a copy of the build folder's layout, in which each program is such a script.
make_emulated_build() {
  local program
  rm -rf "$GPUSEG_BUILD"/{tests,tools}
  mkdir -p "$GPUSEG_BUILD"/{tests,tools}
  ln -sfn "$build/gst" "$GPUSEG_BUILD/gst"
  ln -sfn "$build/tests/gst" "$GPUSEG_BUILD/tests/gst"
  for program in "$build"/tests/{test,tool}-*; do
    [[ ! -f $program ]] || emulate "$program" "$GPUSEG_BUILD/tests/${program##*/}"
  done
  for program in "$build/tools/gpuseg" "$root"/usr/bin/gst-{launch,inspect}-1.0; do
    emulate "$program" "$GPUSEG_BUILD/tools/${program##*/}"
  done
}

tools/setup.sh --no-build test cross
mapfile -t wanted < <(grep -Po '^build \K(lib(?!girepo)|ocl|gstreamer).*' tools/packages.txt)
wanted+=(gstreamer1.0-plugins-good)
[[ ${wanted[*]} == "$(cat "$work/wanted.txt" 2>/dev/null)" ]] || make_root
write_cross_file
[[ -f $build/build.ninja ]] || meson setup "$build" --cross-file "$work/cross.ini" -Dwerror=true
ninja -C "$build"

export GPUSEG_BUILD=$work/emulated GPUSEG_TEST_BACKENDS=cpu GPUSEG_TEST_REQUIRE=cpu
export GPUSEG_TEST_EMULATED=1 GPUSEG_TEST_TIMEOUT=3600
export GST_PLUGIN_SYSTEM_PATH=$root/usr/lib/aarch64-linux-gnu/gstreamer-1.0 GST_REGISTRY_FORK=no
make_emulated_build
(($#)) || set -- test-
.venv/bin/python tests/runner.py "$@"
