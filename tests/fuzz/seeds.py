"""Writes the fuzzers' first inputs. usage: seeds.py FOLDER"""

import json
import sys
from pathlib import Path

import onnx
import onnx_cases
import onnx_toys
import tflite_cases
import toy_heads
import toy_sam

LABELS = ["background\nperson\n", "id,name\r\n0,a\r\n2,'b c'\r\n", "{0: 'a', 1: \"b\"}", "a;b;c"]
LABELS += [
    "Idx\tRatio\tName\n1\t0.5\ta, b\n",
    '{"categories": [{"id": 1, "name": "a"}]}',
    "names:\n- a",
]
PROMPTS = "point=4,1.5 not=2,3 time=4 point=1,1 time=5;;box=10,20,80,200"


def onnx_seeds() -> list[bytes]:
    """Node tests with all but their first input built in, and whole segmenters."""
    models = [onnx_toys.recurrent(), onnx_toys.threshold(), onnx_toys.with_branch()]
    names = {"stride": "32", "names": "{0: 'a'}", "rfdetr_inference": '{"means": [0], "stds": 1}'}
    onnx.helper.set_model_props(models[1], names)
    models += [
        onnx_toys.segmenter(
            "mask = Sigmoid(x) side = Conv(mask, w)", 3, "float[] mask, float[] side"
        )
    ]
    for case in onnx_cases.debian_cases():
        for port, tensor in list(zip(case.model.graph.input, case.inputs, strict=False))[1:]:
            assert isinstance(tensor, onnx.TensorProto)
            tensor.name = port.name
            case.model.graph.initializer.append(tensor)
        if case.inputs:
            models.append(case.model)
    return [model.SerializeToString() for model in models]


def head_seeds(scratch: Path) -> list[bytes]:
    things = [toy_heads.Thing(1, 0.9, (2, 2, 14, 14), 8)]
    seeds = []
    forms: dict[str, list[float]] = {
        "raw": [],
        "with_shapes": [],
        "ranked": [2],
        "suppressed": [0.25, 0.7, 2],
    }
    for form, arguments in forms.items():
        yolo = toy_heads.Yolo(things, 2, 1, (32, 32), (16, 32))
        outputs = [getattr(yolo, form)(*arguments), yolo.prototypes()]
        seeds.append(yolo.save(scratch, outputs, stride=32, names=["a", "b"]).read_bytes())
    q = toy_heads.Queries(things, 2)
    seeds.append(q.save(scratch, [q.scaled_boxes(), q.sigmoid_logits(2), q.masks()]).read_bytes())
    scratch.unlink()
    return seeds


def weights_seeds() -> list[bytes]:
    """A small file; and, as weights.c takes them, a config and the header of a whole model."""
    tensors = toy_sam.weights()
    whole = toy_sam.pack(tensors)
    header = whole[8 : 8 + int.from_bytes(whole[:8], "little")].replace(b" ", b"")
    small = toy_sam.pack({name: tensors[name] for name in list(tensors)[1:4:2]})
    return [small, json.dumps(toy_sam.config()).encode() + b"\0" + header]


def main(folder: Path) -> None:
    folder.mkdir(parents=True)
    seeds = {
        "onnx": onnx_seeds() + head_seeds(folder / "head"),
        "tflite": [*map(tflite_cases.build, tflite_cases.CASES), tflite_cases.with_metadata()],
        "text": [text.encode() for text in (onnx_toys.MODELINFO, *LABELS, PROMPTS)],
        "weights": weights_seeds(),
    }
    for target, files in seeds.items():
        (folder / target).mkdir(parents=True)
        for index, data in enumerate(files):
            (folder / target / str(index)).write_bytes(data)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
