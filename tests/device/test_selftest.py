"""`gpuseg selftest` passes on a device that allows only small groups, as some Mali drivers do."""

import os
import subprocess

import environment


def test_small_groups(corpus, missing, tmp_path):
    if reason := environment.why_absent("opencl"):
        missing("opencl", reason)
    # Any other driver than PoCL is tested as it is.
    variables = {**os.environ, "POCL_MAX_WORK_GROUP_SIZE": "64", "XDG_DATA_HOME": str(tmp_path)}
    model = corpus / "models/selfie-tflite/model.tflite"
    subprocess.run(["gpuseg", "fetch", "--from", model], env=variables, check=True)
    done = subprocess.run(["gpuseg", "selftest"], env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "warp on opencl: ok" in done.stdout and "blur on opencl: ok" in done.stdout
