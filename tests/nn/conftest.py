"""Fixtures for the tests of what a model means."""

import pytest
from nnsupport import gpuseg


@pytest.fixture
def inspect(tmp_path):
    """inspect(model, options.., info=text or bytes) saves m.onnx, and gives the report."""

    def run(model, *options, info=None):
        (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
        if info is not None:
            (tmp_path / "m.modelinfo").write_bytes(info.encode() if isinstance(info, str) else info)
        return gpuseg("inspect", tmp_path / "m.onnx", "--frame", "64x48", *options).stdout

    return run
