#!/usr/bin/env bash
# Builds and tests on the platforms that would make CI too slow. It installs what each one needs.
#
#   tests/platforms/run.sh [PLATFORM [PATTERN...]]   with no PLATFORM, all of them
#
#   clone          a fresh clone, installed and packaged, and then deleted
#   newest         conda-forge's GStreamer 1.28 and oneDNN 3
#   oldest         conda-forge's GStreamer 1.20, GLib 2.72 and oneDNN 2.3, with Meson 0.61
#   aarch64        a cross-build, with the CPU back end's tests under qemu-user
#   debian13       a bare Debian 13 in a chroot, which needs root
#   small-groups   PoCL with at most 64 work-items in a group
#   rusticl        Mesa's OpenCL driver on llvmpipe, in that chroot
#
# It needs an x86-64 Debian system, and for conda-forge one of micromamba, mamba and conda.
set -euo pipefail
here=$(dirname "$0")

case ${1:-} in
clone) exec "$here/clone.sh" ;;
newest | oldest) exec "$here/conda.sh" "$@" ;;
aarch64) exec "$here/aarch64.sh" "${@:2}" ;;
debian13) exec "$here/debian13.sh" tests/run.sh "${@:2}" ;;
small-groups) exec "$here/opencl.sh" "$@" ;;
rusticl) exec "$here/debian13.sh" tests/platforms/opencl.sh "$@" ;;
'') ;;
*) sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0" && exit 2 ;;
esac

results=()
for platform in clone newest oldest aarch64 debian13 small-groups rusticl; do
  echo "==== $platform"
  "$0" $platform && results+=("$platform: passed") || results+=("$platform: FAILED")
done
printf '%s\n' "${results[@]}"
[[ ${results[*]} != *FAILED* ]]
