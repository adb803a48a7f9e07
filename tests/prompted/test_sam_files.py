"""SAM 2's files: other types of weights, what is wrong with them, and fetching them."""

import functools
import http.server
import json
import os
import subprocess
import threading

import numpy as np
import pytest
import toy_sam
from prompting import play
from sam_cases import overlaps

WEIGHTS = toy_sam.weights()
NAME = "mask_decoder.iou_token.weight"


@pytest.fixture
def folder(tmp_path):
    return toy_sam.save(tmp_path / "model").parent


def inspect(*arguments):
    done = subprocess.run(["gpuseg", "inspect", *arguments], capture_output=True, text=True)
    assert done.returncode == bool(done.stderr), done.stderr
    return done.stderr or done.stdout


def follow(frames, model):
    return play(frames[:2], f"model-file={model} backend=cpu prompts=point=295,140")


def test_half_weights_and_a_config_from_windows(folder, toy, frames):
    halves = {name: values.astype(np.float16) for name, values in WEIGHTS.items()}
    (folder / "model.safetensors").write_bytes(toy_sam.pack(halves))
    text = (folder / "config.json").read_text().replace("\n", "\r\n")
    (folder / "config.json").write_bytes(text.encode("utf-16"))
    assert overlaps(~follow(frames, folder).masks(1), ~follow(frames, toy).masks(1)).min() > 0.95


def test_weights_that_are_no_numbers_show_nothing(folder, frames):
    broken = WEIGHTS | {NAME: WEIGHTS[NAME] * np.nan}
    (folder / "model.safetensors").write_bytes(toy_sam.pack(broken))
    played = follow(frames, folder)
    assert played.ids() == [[], []]
    assert len(played.warnings) == 1 and "not a finite number" in played.warnings[0]


def with_header(**tensors):
    text = json.dumps(tensors).encode()
    return len(text).to_bytes(8, "little") + text + bytes(16)


def tensor(shape, span, dtype="F32"):
    return {"dtype": dtype, "shape": shape, "data_offsets": span}


BAD_WEIGHTS = [
    (lambda: toy_sam.pack(WEIGHTS)[:-1], "the file is truncated"),
    (lambda: toy_sam.pack(WEIGHTS)[:100], "header is truncated or damaged"),
    (lambda: (1 << 30).to_bytes(8, "little") + b"{}", "limit of 16 MiB"),
    (lambda: with_header(a=tensor([3], [0, 16])), "'a': 16 bytes do not make 3"),
    (lambda: with_header(a=tensor([-1], [0, 16])), "lacks a valid"),
    (lambda: with_header(a=tensor([1 << 20] * 2, [0, 16])), "past the limit"),
    (lambda: with_header(a=tensor([4], [0, 16]), b=tensor([4], [0, 16])), "overlap"),
    (lambda: toy_sam.pack({k: v for k, v in WEIGHTS.items() if k != NAME}), f"no tensor '{NAME}'"),
    (lambda: toy_sam.pack(WEIGHTS | {NAME: np.zeros((1, 5))}), "not the SAM 2 that its config"),
    (lambda: toy_sam.pack(WEIGHTS | {NAME: np.zeros((1, 128), np.uint8)}), "is not F32, F16"),
]


@pytest.mark.parametrize("make, cause", BAD_WEIGHTS, ids=range(len(BAD_WEIGHTS)))
def test_bad_weights(folder, make, cause):
    (folder / "model.safetensors").write_bytes(make())
    assert cause in (error := inspect(folder)) and "model.safetensors" in error


@pytest.mark.parametrize(
    "change, cause",
    [
        ({"model_type": "bert"}, "model_type is 'bert'"),
        ({"image_size": 1 << 20}, "image_size must be from 32 to 2048"),
        ({"num_maskmem": "many"}, "num_maskmem must be"),
        ({"num_maskmem": 5}, "not the SAM 2 that its config"),
        ({"vision_config": {}}, "not the SAM 2 that its config"),
        ({"memory_fuser_hidden_act": "tanh"}, "gelu or relu"),
    ],
)
def test_bad_config(folder, change, cause):
    (folder / "config.json").write_text(json.dumps(toy_sam.config() | change))
    assert cause in inspect(folder)


def test_what_it_does_not_take(folder, frames):
    assert "the decoder is prompted\nSAM 2 sees 96x96" in inspect(folder, "--model-width=96")
    assert "multiple of 32" in inspect(folder, "--model-width=100")
    assert "reads no .modelinfo" in inspect(folder, "--write-modelinfo")
    assert "prompted, not yolo" in inspect(folder, "--decoder=yolo")
    assert "take tiles" in play(frames, f'model-file={folder} tiles="<2,2>"').errors[0]
    for command in ("bench", "infer"):
        done = subprocess.run(["gpuseg", command, folder], capture_output=True, text=True)
        assert "weights but no graph" in done.stderr
    timed = subprocess.check_output(
        ["gpuseg", "bench", folder, "-b", "cpu", "--part=recall", "--seconds=0"]
    )
    assert b"an inference" in timed
    (folder / "config.json").unlink()
    assert "need the config.json beside them" in inspect(folder)
    (folder / "model.safetensors").unlink()
    assert "a folder with no model.safetensors" in inspect(folder)


def test_fetch_from_a_mirror(tiny, tmp_path):
    revision = "de431c4043854a71d8101e17995dfe596bf101a5"
    served = tmp_path / f"mirror/facebook/sam2.1-hiera-tiny/resolve/{revision}"
    served.mkdir(parents=True)
    (served / "model.safetensors").symlink_to(tiny / "model.safetensors")
    (served / "config.json").write_text("{}")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    variables = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}

    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        variables["HF_ENDPOINT"] = f"http://127.0.0.1:{server.server_port}/mirror/"
        variables["XDG_DATA_HOME"] = str(tmp_path / "data")
        fetch = functools.partial(
            subprocess.run,
            ["gpuseg", "fetch", "sam2-tiny"],
            capture_output=True,
            text=True,
            env=variables,
        )
        assert "not the config of the model" in fetch().stderr
        assert not (tmp_path / "data").exists()
        (served / "config.json").write_bytes((tiny / "config.json").read_bytes())
        done = fetch()
        server.shutdown()
    assert done.returncode == 0 and "100% of 156 MB" in done.stderr
    installed = tmp_path / "data/gpuseg/models/sam2-tiny"
    assert sorted(os.listdir(installed)) == ["config.json", "model.safetensors"]
    (installed / "model.safetensors").unlink()
