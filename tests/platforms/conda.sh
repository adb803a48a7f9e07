#!/usr/bin/env bash
# Builds and tests against conda-forge's GStreamer and oneDNN. See run.sh.
#
#   tests/platforms/conda.sh newest|oldest [PATTERN...]
set -euo pipefail
cd "$(dirname "$0")/../.."

# The compiler, the OpenCL drivers and the small libraries stay the system's.
packages=(cairo gdk-pixbuf libcurl libzip zlib expat)
options=(-Dwerror=true)
case ${1:-} in
newest)
  packages+=({gstreamer,gst-libav,gst-plugins-{base,good,bad,ugly}}"=1.28" onednn=3 meson
    gobject-introspection pygobject numpy)
  options+=(-Danalytics=enabled -Dintrospection=enabled)
  ;;
oldest)
  packages+=({gstreamer,gst-plugins-base}"=1.20" glib=2.72 onednn=2.3)
  options+=(-Dintrospection=disabled)
  ;;
*) echo "usage: $0 newest|oldest [PATTERN...]" >&2 && exit 2 ;;
esac
prefix=$PWD/build-platforms/$1-prefix
export GPUSEG_BUILD=$PWD/build-$1

tools/setup.sh --no-build test
if [[ ${packages[*]} != "$(cat "$prefix/wanted.txt" 2>/dev/null)" ]]; then
  conda=$(command -v micromamba mamba conda | head -1) || true
  [[ -n $conda ]] || { echo "This needs micromamba, mamba or conda." >&2 && exit 1; }
  rm -rf "$prefix" "$GPUSEG_BUILD"
  into=(-qy -p "$prefix" --override-channels -c conda-forge)
  "$conda" create "${into[@]}" "${packages[@]}"
  if [[ $1 == oldest ]]; then
    # There is no 1.20 of these plugins, and those of 1.18 load as well.
    "$conda" install "${into[@]}" --no-deps gst-plugins-good=1.18
    # These packages bring IJG's libjpeg. We build with libjpeg-turbo, as the distributions do.
    rm "$prefix"/include/j{config,error,morecfg,peglib}.h "$prefix"/lib/{libjpeg.so,pkgconfig/libjpeg.pc}
    rm -f "$prefix/lib/libjpeg.a"
  fi
  echo "${packages[*]}" >"$prefix/wanted.txt"
fi

# conda-forge's pkg-config would not see the system's libraries.
PKG_CONFIG=$(command -v pkg-config)
export PKG_CONFIG PATH=$prefix/bin:$PATH PKG_CONFIG_PATH=$prefix/lib/pkgconfig:$prefix/share/pkgconfig
# The older kind of run path also serves libraries that are preloaded, as Oclgrind is.
export CFLAGS="-I$prefix/include" LDFLAGS="-L$prefix/lib -Wl,-rpath,$prefix/lib -Wl,--disable-new-dtags"
# This 1.20's libgstcheck exports a clock_gettime that always gives 0, so the C library must come first.
[[ $1 != oldest ]] || LDFLAGS+=" -Wl,--push-state,--no-as-needed,-lc,--pop-state"
export XDG_DATA_DIRS=$prefix/share GPUSEG_TEST_GI_PYTHON=$prefix/bin/python3
export OCL_ICD_VENDORS=${OCL_ICD_VENDORS:-/etc/OpenCL/vendors}
meson=$prefix/bin/meson
if [[ $1 == oldest ]]; then
  meson=$prefix/meson/bin/meson
  [[ -x $meson ]] ||
    { /usr/bin/python3 -m venv "$prefix/meson" && "$prefix/meson/bin/pip" install -q meson==0.61.2; }
fi

[[ -f $GPUSEG_BUILD/build.ninja ]] || "$meson" setup "$GPUSEG_BUILD" "${options[@]}"
ninja -C "$GPUSEG_BUILD"
echo "GStreamer $(pkg-config --modversion gstreamer-1.0), Meson $("$meson" --version)"
# conda-forge has no codecs for 1.20, so by default only the C tests run there.
[[ $* != oldest ]] || set -- oldest test-
.venv/bin/python tests/runner.py "${@:2}"
