"""Captures and replays PyTorch's CUDA graphs while pipelines start, play and stop beside them."""

import ctypes
import sys
from importlib import import_module

NULL, PLAYING = 1, 4
END, ERROR = 1, 2

torch = import_module("torch")
gst = ctypes.CDLL("libgstreamer-1.0.so.0")
for function in (gst.gst_parse_launch, gst.gst_element_get_bus, gst.gst_bus_timed_pop_filtered):
    function.restype = ctypes.c_void_p


def play(description: str) -> None:
    pipeline = ctypes.c_void_p(gst.gst_parse_launch(description.encode(), None))
    bus = ctypes.c_void_p(gst.gst_element_get_bus(pipeline))
    gst.gst_element_set_state(pipeline, PLAYING)
    patience = ctypes.c_uint64(60 * 10**9)
    message = gst.gst_bus_timed_pop_filtered(bus, patience, END | ERROR)
    gst.gst_element_set_state(pipeline, NULL)
    assert message and type_of(message) == END, "the pipeline failed"


def type_of(message: int) -> int:
    size_of_mini_object = 64
    return ctypes.c_int.from_address(message + size_of_mini_object).value


def main(description: str) -> None:
    gst.gst_init(None, None)
    x = torch.ones(1024, device="cuda")
    (x * 2 + 1).sum()
    for number in range(3):
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            doubled = x * 2
            play(description)
            total = (doubled + 1).sum()
        x.fill_(number)
        graph.replay()
        assert total.item() == 1024 * (2 * number + 1)


if __name__ == "__main__":
    main(sys.argv[1])
