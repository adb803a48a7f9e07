#!/usr/bin/env bash
# Builds the Python package's wheel with its libraries inside, and prints its path.
#
#   tools/build-wheel.sh [FOLDER [PIP-OPTION...]]   FOLDER defaults to dist
#
# It needs what tools/setup.sh installs, Python's headers, and `pip install auditwheel patchelf
# wheel`. $PYTHON names the interpreter that has them.
set -euo pipefail

source=$(cd "$(dirname "$0")/.." && pwd)
python=${PYTHON:-python3}
folder=${1:-dist}
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
PATH=$("$python" -c 'import sysconfig; print(sysconfig.get_path("scripts"))'):$PATH

"$python" -m pip wheel --quiet --no-deps --wheel-dir "$stage/plain" "${@:2}" "$source" >&2
# meson-python names its own interpreter, and the module keeps to the ABI of 3.10.
"$python" -m wheel tags --remove --python-tag cp310 --abi-tag abi3 "$stage"/plain/*.whl >/dev/null
"$python" -m wheel unpack --dest "$stage/files" "$stage"/plain/*.whl >/dev/null
package=$(echo "$stage"/files/*/gpuseg)
strip "$package"/{_native.abi3.so,gpuseg-worker}

# The worker shares GLib with the system's GStreamer, and the module must run where there is none.
# So the module's copies get names of their own, and auditwheel takes those as it takes any other.
family='lib(glib|gobject|gio|gmodule|gdk_pixbuf)-2\.0\.so\.0'
mkdir "$stage/own"
renames=()
while read -r name _ path _; do
  cp "$path" "$stage/own/${name/-2.0/-own}"
  patchelf --set-soname "${name/-2.0/-own}" "$stage/own/${name/-2.0/-own}"
  renames+=(--replace-needed "$name" "${name/-2.0/-own}")
done < <(ldd "$package/_native.abi3.so" | grep -E "$family")
patchelf "${renames[@]}" "$package/_native.abi3.so" "$stage"/own/*

"$python" -m wheel pack --dest-dir "$stage" "${package%/*}" >/dev/null
LD_LIBRARY_PATH=$stage/own "$python" -m auditwheel repair --wheel-dir "$stage/repaired" \
  --exclude 'libgst*' --exclude 'libg*-2.0.so.0' "$stage"/*.whl 2>"$stage/log" ||
  { cat "$stage/log" >&2 && exit 1; }
mkdir -p "$folder"
cp "$stage"/repaired/*.whl "$folder"
echo "$folder/$(ls "$stage/repaired")"
