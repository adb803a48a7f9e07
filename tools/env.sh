# shellcheck shell=bash
# Source this to use the plugin and the gpuseg command from the build folder.
gpuseg_build=${GPUSEG_BUILD:-$(cd "$(dirname "${BASH_SOURCE[0]:-$0}")/.." && pwd)/build}
export PATH=$gpuseg_build/tools:$PATH
export GST_PLUGIN_PATH=$gpuseg_build/gst/plugin${GST_PLUGIN_PATH:+:$GST_PLUGIN_PATH}
unset gpuseg_build
