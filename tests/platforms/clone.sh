#!/usr/bin/env bash
# Clones the last commit by its git URL, installs and packages it as the manual says, deletes the
# clone, and then tests both results. See run.sh.
set -euo pipefail
cd "$(dirname "$0")/../.."

tools/setup.sh --no-build media test
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
git clone -q "file://$PWD" "$work/checkout"
(
  cd "$work/checkout"
  unset GPUSEG_BUILD
  tools/build-deb.sh "$work"
  meson configure build --prefix="$work/prefix" -Dtests=false >/dev/null
  meson install -C build --quiet >/dev/null
)
rm -rf "$work/checkout"

# Nothing may come from this tree's own build either.
mkdir "$work/no-build"
GPUSEG_BUILD=$work/no-build GPUSEG_TEST_PREFIX=$work/prefix GPUSEG_TEST_DEB=$(echo "$work"/*.deb) \
  .venv/bin/python -m pytest -q -rs -p no:cacheprovider tests/install/test_install.py
