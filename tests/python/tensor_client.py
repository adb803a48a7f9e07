"""Plays a tensor library on the CUDA stand-in, whose copies work and whose kernels do nothing.

usage: tensor_client.py DRIVER torch|other MODEL
"""

import ctypes as c
import gc
import json
import sys
from types import ModuleType, SimpleNamespace
from typing import Any

import gpuseg
import numpy as np

WIDTH, HEIGHT = 64, 48
SIZE = WIDTH * HEIGHT * 3
NAME = b"dltensor"
Deleter = c.CFUNCTYPE(None, c.c_void_p)


class Managed(c.Structure):
    """DLManagedTensor."""

    _fields_ = [
        ("data", c.c_void_p),
        ("device", c.c_int32 * 2),
        ("ndim", c.c_int32),
        ("dtype", c.c_uint8 * 4),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("byte_offset", c.c_uint64),
        ("manager_ctx", c.c_void_p),
        ("deleter", Deleter),
    ]


driver = c.CDLL(sys.argv[1])
c.pythonapi.PyCapsule_New.restype = c.py_object
c.pythonapi.PyCapsule_GetPointer.restype = c.c_void_p
loans: list[Managed] = []
end_loan = Deleter(lambda capsule: None if loans.pop() else None)


def call(name: str, *arguments: Any) -> None:
    words = [c.c_size_t(each) if isinstance(each, int) else each for each in arguments]
    assert getattr(driver, name)(*words) == 0, name


def make(name: str, *arguments: int) -> int:
    handle = c.c_size_t()
    call(name, c.byref(handle), *arguments)
    return handle.value


class Tensor:
    def __init__(self, room: int, strides: tuple[int, int, int]) -> None:
        self.address, self.strides = make("cuMemAlloc_v2", room), strides

    def __dlpack_device__(self) -> tuple[int, int]:
        return 2, 0

    def __dlpack__(self, *, stream: int) -> Any:
        if stream != -1:
            call("cuEventRecord", event, own_stream)
            call("cuStreamWaitEvent", stream, event, 0)
        axes = [(c.c_int64 * 3)(*each) for each in ((HEIGHT, WIDTH, 3), self.strides)]
        loans.append(Managed(self.address, (2, 0), 3, (1, 8, 1, 0), *axes))
        return c.pythonapi.PyCapsule_New(c.byref(loans[-1]), NAME, end_loan)


def consume(array: gpuseg.DeviceArray) -> None:
    """Starts to write it on a stream that gpuseg does not know of, and drops it at once."""
    capsule = c.py_object(array.__dlpack__(stream=side_stream))
    given = Managed.from_address(c.pythonapi.PyCapsule_GetPointer(capsule, NAME))
    c.pythonapi.PyCapsule_SetName(capsule, b"used_dltensor")
    assert (given.shape[: given.ndim], given.strides[:2]) == ([HEIGHT, WIDTH], [WIDTH, 1])
    assert (given.device[:], given.dtype[:]) == ([2, 0], [1, 8, 1, 0])
    call("cuMemsetD8Async", given.data, 7, WIDTH * HEIGHT, side_stream)
    given.deleter(c.addressof(given))


segment = gpuseg.Segmenter(sys.argv[3], backend="cuda")
call("cuCtxPushCurrent_v2", make("cuDevicePrimaryCtxRetain", 0))
own_stream, side_stream = make("cuStreamCreate", 1), make("cuStreamCreate", 1)
event = make("cuEventCreate", 2)
if sys.argv[2] == "torch":
    current = SimpleNamespace(current_stream=lambda _: SimpleNamespace(cuda_stream=own_stream))
    sys.modules["torch"] = ModuleType("torch")
    vars(sys.modules["torch"]).update(Tensor=Tensor, cuda=current)

packed, planar = (3 * WIDTH, 3, 1), (WIDTH, 1, WIDTH * HEIGHT)
tensors = [Tensor(SIZE + 512, packed), Tensor(SIZE, packed), Tensor(SIZE + 512, planar)]
in_place, arrived = [], True
for tensor in tensors:
    # The stand-in makes a copy only when the host has seen something that is ordered after it.
    call("cuMemsetD8Async", tensor.address, 9, SIZE, own_stream)
    result = segment(tensor)
    np.asarray(result.matte)
    arrived &= c.string_at(tensor.address, 2) == b"\x09\x09"
    in_place.append(gpuseg._native.describe_picture(result._picture.handle)[3] == tensor.address)

# The uploads would meet the consumer's writes, if their memory came back too soon.
for _ in range(100):
    consume(segment(tensors[0]).matte)
    segment(np.zeros((HEIGHT, WIDTH), np.uint8))
consume(result.labels)
del result, segment
gc.collect()
print(json.dumps({"in place": in_place, "loans left": len(loans), "arrived": arrived}))
