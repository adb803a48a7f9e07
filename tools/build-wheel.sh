#!/usr/bin/env bash
# Builds the Python package's wheel with its libraries and their licences, and prints its path.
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
ldd "$package"/{_native.abi3.so,gpuseg-worker} | awk '$2 == "=>" { print $3 }' >"$stage/linked"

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
LD_LIBRARY_PATH=$stage/own "$python" -m auditwheel repair --wheel-dir "$stage/repaired" -z 0 \
  --exclude 'libgst*' --exclude 'libg*-2.0.so.0' "$stage"/*.whl 2>"$stage/log" ||
  { cat "$stage/log" >&2 && exit 1; }

# Each library comes with its package's copyright file, and the licences that those refer to.
"$python" -m wheel unpack --dest "$stage/whole" "$stage"/repaired/*.whl >/dev/null
root=$(echo "$stage"/whole/*)
licences=$(echo "$root"/*.dist-info)/licenses/bundled
mkdir -p "$licences/common-licenses"
for library in "$root"/gpuseg.libs/*; do
  name=${library##*/}
  stem=${name%-*}
  path=$(realpath "$(grep -m1 -F "/${stem/%-own/-2.0}.so" "$stage/linked")")
  # A package may list in /lib what lies in /usr/lib.
  owner=$(dpkg-query --search "*${path#/usr}" | sed -n '$s/: .*//p') ||
    { echo "$path is from no package, so its licence is unknown." >&2 && exit 1; }
  cp "/usr/share/doc/${owner%:*}/copyright" "$licences/${owner%:*}.copyright"
  dpkg-query --show --showformat \
    "$name: \${Package}.copyright, built from \${source:Package} \${source:Version}\n" "$owner"
done >"$licences/INDEX"
for text in /usr/share/common-licenses/*; do
  if grep -qF "common-licenses/${text##*/}" "$licences"/*.copyright; then
    cp "$text" "$licences/common-licenses"
  fi
done

mkdir -p "$folder"
"$python" -m wheel pack --dest-dir "$folder" "$root" >/dev/null
echo "$folder/$(ls "$stage/repaired")"
