#!/usr/bin/env bash
# Runs a script of the last commit in a bare Debian 13, which it bootstraps. See run.sh.
#
#   tests/platforms/debian13.sh SCRIPT [ARGUMENT...]
set -euo pipefail
cd "$(dirname "$0")/../.."

((EUID == 0)) || { echo "A chroot needs root: run this with sudo." >&2 && exit 1; }
root=$PWD/build-platforms/debian13
corpus=${GPUSEG_CORPUS:-../shared/corpus}

if [[ ! -e $root/bootstrapped ]]; then
  command -v debootstrap >/dev/null || tools/setup.sh --no-build chroot
  mkdir -p "$root"
  debootstrap --variant=minbase trixie "$root" >/dev/null
  touch "$root/bootstrapped"
fi
# The network is reached as this machine reaches it.
for path in /etc/hosts /etc/resolv.conf /usr/local/share/ca-certificates; do
  [[ ! -e $path ]] || cp -rL --parents "$path" "$root"
done

mkdir -p "$root/src/shared/corpus"
[[ -d $root/src/checkout ]] || git init -q "$root/src/checkout"
git -C "$root/src/checkout" fetch -q "$PWD" HEAD
git -C "$root/src/checkout" checkout -qf FETCH_HEAD

# The mounts end with their namespace.
# shellcheck disable=SC2016
exec unshare --mount bash -ec '
  root=$1 corpus=$2
  mount --bind "$root" "$root"
  for folder in dev proc sys; do mount --rbind "/$folder" "$root/$folder"; done
  [[ ! -d $corpus ]] || mount --bind -o ro "$corpus" "$root/src/shared/corpus"
  unset GPUSEG_BUILD GPUSEG_CORPUS
  PATH=/usr/sbin:/usr/bin exec chroot "$root" "/src/checkout/$3" "${@:4}"
' - "$root" "$corpus" "$@"
