#!/usr/bin/env bash
# Installs what is missing, builds, and runs the tests on every back end present.
#
#   tests/run.sh [-j JOBS] [--checkers] [PATTERN...]   --checkers needs `tools/setup.sh lint`
set -euo pipefail
cd "$(dirname "$0")/.."

tools/setup.sh media test
exec .venv/bin/python tests/runner.py "$@"
