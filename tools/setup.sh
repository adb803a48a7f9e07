#!/usr/bin/env bash
# Installs the missing packages of tools/packages.txt, and builds into build/.
#
#   tools/setup.sh [--no-build] [GROUP...]
#
# A GROUP is media, test, lint, cross, chroot or mesa, beyond what the build needs.
# GPUSEG_WERROR=true makes warnings errors in a new build folder.
# Afterwards, `. tools/env.sh` puts the plugin and the gpuseg command on a shell's paths.
set -euo pipefail
cd "$(dirname "$0")/.."

groups=" build $* "

installed() {
  # Any flavour of libcurl will do, and they conflict with one another.
  [[ $1 == libcurl4-*-dev ]] && pkg-config --exists libcurl 2>/dev/null && return
  [[ $(dpkg-query -W -f='${db:Status-Status}\n' "$1" 2>/dev/null | sort -u) == installed ]]
}

# Releases differ: Ubuntu 22.04 has clang's runtime within clang, and Debian 13 has no Oclgrind.
is_lacked() {
  # Without package lists, apt knows of none.
  [[ $(apt-cache madison build-essential 2>/dev/null) && ! $(apt-cache madison "$1") ]] || return 1
  echo "This release has no package $1; going on without it."
}

install_packages() {
  local group package missing=() sudo=()
  while read -r group package; do
    [[ $groups == *" $group "* ]] || continue
    command -v apt-get >/dev/null && installed "$package" || is_lacked "$package" || missing+=("$package")
  done <tools/packages.txt
  ((${#missing[@]})) || return 0

  if ! command -v apt-get >/dev/null; then
    echo "This system has no apt-get. If the build fails, install its equivalents of: ${missing[*]}"
    return
  fi
  echo "Installing packages: ${missing[*]}"
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq || echo "Some package lists could not be refreshed."
  local known=()
  for package in "${missing[@]}"; do
    is_lacked "$package" || known+=("$package")
  done
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq -y --no-install-recommends "${known[@]}" >/dev/null
}

# The peers that tests take their expected values from, and the Python linters.
install_python_packages() {
  local lists=("$@") wanted
  wanted=$(cat "${lists[@]}")
  [[ -x .venv/bin/pip ]] || /usr/bin/python3 -m venv .venv
  touch .venv/installed.txt
  grep -qvxFf .venv/installed.txt <<<"$wanted" || return 0
  echo "Installing Python packages into .venv: $(grep -v '^#' <<<"$wanted" | xargs)"
  .venv/bin/pip install -q "${lists[@]/#/-r}"
  echo "$wanted" >>.venv/installed.txt
}

# Compiles the locales into the build folder, and leaves the system's alone.
build_locales() {
  local name
  mkdir -p build/locales
  for name in de_DE tr_TR; do
    [[ -d build/locales/$name.UTF-8 ]] || localedef -i $name -f UTF-8 build/locales/$name.UTF-8
  done
}

quietly() {
  local log
  log=$("$@" 2>&1) || { echo "$log" && return 1; }
}

install_packages
[[ $groups != *" test "* ]] || install_python_packages tests/requirements.txt
[[ $groups != *" lint "* ]] || install_python_packages .ci/requirements.txt
[[ $groups != *" --no-build "* ]] || exit 0

[[ -f build/build.ninja ]] || quietly meson setup build -Dwerror="${GPUSEG_WERROR:-false}"
echo "Building in $PWD/build"
if [[ $groups == *" test "* ]]; then
  build_locales
  quietly ninja -C build
else
  quietly ninja -C build product
fi
