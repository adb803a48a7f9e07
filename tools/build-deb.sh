#!/usr/bin/env bash
# Builds the Debian package gstreamer1.0-gpuseg for this machine's release, and prints its path.
#
#   tools/build-deb.sh [FOLDER]   FOLDER defaults to the current one
#
# It installs the packages that are missing and builds first, unless GPUSEG_BUILD names a finished build.
set -euo pipefail
umask 022

source=$(cd "$(dirname "$0")/.." && pwd)
build=$(realpath -m "${GPUSEG_BUILD:-$source/build}")
folder=$(realpath -e "${1:-.}")
package=gstreamer1.0-gpuseg

fail() {
  echo "build-deb.sh: $*" >&2
  exit 1
}

# A value from the build's pkg-config file.
installed() {
  pkg-config "$1" "$build/meson-private/gstreamer-gpuseg-1.0.pc"
}

command -v dpkg-deb >/dev/null || fail "this is no Debian system; use meson install"
[[ -n ${GPUSEG_BUILD:-} ]] || "$source/tools/setup.sh" >&2
version=$(installed --modversion)
prefix=$(installed --variable=prefix)
libdir=lib/$(dpkg-architecture -qDEB_HOST_MULTIARCH)
[[ $(installed --variable=libdir) == "$prefix/$libdir" ]] || fail "configure $build with --libdir=$libdir"

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
cd "$stage"
root=debian/$package
mkdir -p $root/DEBIAN

# Only the pkg-config file names the prefix, so a build for any prefix will do.
meson install -C "$build" --no-rebuild --quiet --destdir "$stage/install" >&2
mv "install$prefix" $root/usr
sed -i 's,^prefix=.*,prefix=/usr,' "$root/usr/$libdir"/pkgconfig/*.pc
mapfile -t binaries < <(find $root/usr -type f \( -name '*.so*' -o -path '*/bin/*' \))
strip --strip-unneeded "${binaries[@]}"
find $root/usr/lib -type f -exec chmod 644 {} +
gzip -9n $root/usr/share/man/man1/*

docs=$root/usr/share/doc/$package
mkdir -p $docs/pipelines
cp -r "$source"/{README.md,CHANGELOG.md,COPYING,docs} $docs
sed -i 's,(../gst/core/gpuseg.h),(../../../../include/gstreamer-1.0/gst/gpuseg/gpuseg.h),' $docs/docs/*.md
cp "$source"/pipelines/{Makefile,*.c,*.py,*.sh} $docs/pipelines
rm $docs/pipelines/demo.sh # it builds the source tree
echo "gst-gpuseg is under the GNU Lesser General Public License, version 2.1 or later.
See /usr/share/common-licenses/LGPL-2.1." >$docs/copyright

echo "libgstgpuseg-1.0 ${version%%.*} $package (>= $version)" >$root/DEBIAN/shlibs
echo "activate-noawait ldconfig" >$root/DEBIAN/triggers
(cd $root && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)
touch debian/control
# The system's folder comes first, since a CUDA toolkit brings an OpenCL loader of its own.
depends=$(dpkg-shlibdeps -O --warnings=0 -x$package -l"/usr/$libdir" "${binaries[@]}")
architecture=$(dpkg --print-architecture)
cat >$root/DEBIAN/control <<CONTROL
Package: $package
Version: $version
Architecture: $architecture
Maintainer: ${DEBFULLNAME:-gst-gpuseg} <${DEBEMAIL:-root@localhost}>
Installed-Size: $(du -sk $root/usr | cut -f1)
Depends: ${depends#*=}, gstreamer1.0-plugins-base, gstreamer1.0-plugins-good, gstreamer1.0-tools
Recommends: ca-certificates, gstreamer1.0-libav, gstreamer1.0-plugins-bad, gstreamer1.0-plugins-ugly
Suggests: gir1.2-gst-plugins-base-1.0, libgstreamer-plugins-base1.0-dev, opencl-icd
Section: video
Priority: optional
Description: GStreamer plugin that warps, resizes and segments video
 The elements gpuwarp, gpuresize and gpusegment run on CUDA, OpenCL or the CPU.
 This package also has the gpuseg command, and the library with its headers.
CONTROL

deb=$folder/${package}_${version}_$architecture.deb
dpkg-deb --root-owner-group -Zgzip --build $root "$deb" >/dev/null
echo "$deb"
