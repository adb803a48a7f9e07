#!/usr/bin/env bash
# Runs the self-test and the kernels' tests on a less generous OpenCL device. See run.sh.
#
#   tests/platforms/opencl.sh small-groups|rusticl [PATTERN...]
set -euo pipefail
cd "$(dirname "$0")/../.."

case ${1:-} in
small-groups)
  tools/setup.sh test
  export OCL_ICD_VENDORS=/etc/OpenCL/vendors/pocl.icd POCL_MAX_WORK_GROUP_SIZE=64
  more=(test-image-pass test-segment-picture)
  ;;
rusticl)
  tools/setup.sh test mesa
  export OCL_ICD_VENDORS=/etc/OpenCL/vendors/rusticl.icd RUSTICL_ENABLE=llvmpipe
  more=(test-image-pass test-segment-picture test-segment-hiding test-objects-changes)
  ;;
*) echo "usage: $0 small-groups|rusticl [PATTERN...]" >&2 && exit 2 ;;
esac
(($# > 1)) || set -- "$1" test_selftest test-device test-gpu-kernels "${more[@]}"

export GPUSEG_TEST_BACKENDS=opencl GPUSEG_TEST_REQUIRE=opencl
exec .venv/bin/python tests/runner.py "${@:2}"
