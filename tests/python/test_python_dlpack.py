"""CUDA tensors: with PyTorch and CuPy on a GPU, and their order on the driver's stand-in."""

import json
import os
import re
from pathlib import Path

import environment
import numpy as np
import package
import pytest
from package import COLOURS, QUADRANTS, scene

gpuseg = package.load()

ON_CUDA = pytest.mark.parametrize("backend", ["cuda"], indirect=True)


@pytest.fixture
def torch(backend):
    return pytest.importorskip("torch")


def keep_busy(torch):
    """Holds up the current stream for about a tenth of a second."""
    torch.cuda._sleep(200_000_000)


@ON_CUDA
@pytest.mark.parametrize("model", [COLOURS, QUADRANTS], ids=["dense", "objects"])
def test_a_tensor_of_any_strides_gives_what_an_array_gives(torch, model):
    segment = gpuseg.Segmenter(model, backend="cuda")
    wanted, tensor = segment(scene()), torch.from_numpy(scene()).cuda()
    views = [
        tensor,
        tensor.permute(2, 0, 1).contiguous().permute(1, 2, 0),
        torch.nn.functional.pad(tensor, (0, 0, 3, 6, 1, 1))[1:-1, 3:-6],
    ]
    for view in views:
        result = segment(view)
        assert result.to_dict() == wanted.to_dict()
        for own, right in (result.matte, wanted.matte), (result.render(), wanted.render()):
            np.testing.assert_array_equal(torch.from_dlpack(own).cpu(), right)
        np.testing.assert_array_equal(result.labels, wanted.labels)
    small = gpuseg.resize(gpuseg.warp(tensor, rotation=5), (64, 36))
    np.testing.assert_array_equal(small, gpuseg.resize(gpuseg.warp(scene(), rotation=5), (64, 36)))
    with pytest.raises(TypeError, match="uint8"):
        segment(tensor.float())
    with pytest.raises(ValueError, match='backend="cuda"'):
        gpuseg.Segmenter(model, backend="cpu")(tensor)


@ON_CUDA
def test_nothing_is_copied_either_way(torch):
    tensor = torch.from_numpy(scene()).cuda()
    result = gpuseg.Segmenter(COLOURS, backend="cuda")(tensor)
    assert gpuseg._native.describe_picture(result._picture.handle)[3] == tensor.data_ptr()
    first, second = (torch.from_dlpack(result.matte) for _ in range(2))
    assert first.is_cuda and first.data_ptr() == second.data_ptr()


@ON_CUDA
@pytest.mark.parametrize("is_default", [True, False], ids=["default", "own"])
def test_work_is_ordered_on_the_callers_stream_and_the_host_goes_on(torch, is_default):
    segment = gpuseg.Segmenter(COLOURS, backend="cuda")
    wanted, source = segment(scene()).matte, torch.from_numpy(scene()).cuda()
    tensor = torch.zeros_like(source)
    # A first launch of any kernel may wait for the device.
    torch.from_dlpack(segment(tensor.copy_(source).zero_()).matte).clone()
    keep_busy(torch)
    torch.cuda.synchronize()

    with torch.cuda.stream(torch.cuda.default_stream() if is_default else torch.cuda.Stream()):
        keep_busy(torch)
        result = segment(tensor.copy_(source))
        tensor.zero_()
        matte = torch.from_dlpack(result.matte)
        assert not torch.cuda.current_stream().query()
        np.testing.assert_array_equal(matte.cpu(), wanted)


@ON_CUDA
def test_memory_that_was_lent_is_not_written_while_it_is_read(torch):
    segment = gpuseg.Segmenter(COLOURS, backend="cuda")
    tensors = [torch.from_numpy(scene(i)).cuda() for i in range(2)]
    wanted, side = segment(scene()).matte, torch.cuda.Stream()
    matte = segment(tensors[0]).matte
    with torch.cuda.stream(side):
        kept = torch.from_dlpack(matte).clone().zero_()
        keep_busy(torch)
        kept.copy_(torch.from_dlpack(matte))
    del matte
    for _ in range(100):
        torch.from_dlpack(segment(tensors[1]).matte)
    side.synchronize()
    np.testing.assert_array_equal(kept.cpu(), wanted)


@ON_CUDA
def test_cupy_takes_and_gives_them_too(backend):
    cupy = pytest.importorskip("cupy")
    segment = gpuseg.Segmenter(COLOURS, backend="cuda")
    with cupy.cuda.Stream(non_blocking=True):
        for step in 1, -1:
            matte = cupy.from_dlpack(segment(cupy.asarray(scene())[:, ::step]).matte)
            np.testing.assert_array_equal(matte.get(), segment(scene()[:, ::step]).matte)


@pytest.mark.parametrize("library", ["torch", "other"], ids=lambda name: f"stand-in-{name}")
def test_order_and_lifetimes(missing, library, tmp_path):
    """The stand-in aborts at a race between streams, and at a free of memory that is in use."""
    driver = environment.BUILD / "tests/interop/driver/libcuda.so.1"
    if re.search("^cuda 0", environment.device_report(), re.M) or not driver.exists():
        pytest.skip("the stand-in is for machines without CUDA")
    if not gpuseg._device.find_nvrtc_of_wheels() and not os.path.exists("/usr/local/cuda"):
        missing("nvrtc", "NVRTC is missing")
    program = Path(__file__).with_name("tensor_client.py").read_text()
    said = json.loads(
        package.run(program, driver, library, COLOURS, GPUSEG_CUDA_DRIVER=str(driver))
    )
    assert said == {"in place": [True, False, False], "loans left": 0, "arrived": True}
