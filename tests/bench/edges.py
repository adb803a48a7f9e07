"""The edge of a known matte, beside OpenCV's guided filter and PyMatting's foreground estimation.

usage: edges.py

All sides get the same frames and the same rough mask. Errors are within 10 pixels of the edge: the
matte's and the subject's own colour's in levels of 255, the latter weighted by the matte; and the
roughness of the edge's place in pixels.
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

import cv2

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
import environment
import known_matte as known

# The best for these scenes, of radii from 4 to 32 and ridges from 1 to 1000.
GUIDED_RADIUS, GUIDED_RIDGE = 32, 1


def by_peers(frames: list[Any], rough: Any) -> dict[str, list[tuple[Any, Any]]]:
    from pymatting import estimate_foreground_ml

    plain = cv2.resize(rough, (known.WIDTH, known.HEIGHT))
    guide = vars(cv2)["ximgproc"].guidedFilter
    guided = [guide(frame, plain, GUIDED_RADIUS, GUIDED_RIDGE).clip(0, 1) for frame in frames]
    pairs = list(zip(frames, guided, strict=True))
    return {
        "bilinear": [(plain, frame) for frame in frames],
        "guided filter": [(matte, frame) for frame, matte in pairs],
        "guided filter, PyMatting": [
            (matte, 255 * estimate_foreground_ml(frame / 255, matte)) for frame, matte in pairs
        ],
    }


def by_us(frames: list[Any], model: Path, form: str) -> list[tuple[Any, Any]]:
    cut_outs = known.draw(frames, "cpu", model, "activation=none", "render=alpha", form=form)
    return list(zip(cut_outs[..., 3] / 255, cut_outs[..., :3], strict=True))


def main() -> None:
    environment.enter()
    truth = known.draw_truth()
    rough, near = known.roughen(truth), known.distance_to_edge(truth) <= known.BAND
    print(f"{'source':18}{'method':26}{'matte':>7}{'colour':>8}{'rough':>7}")
    with tempfile.TemporaryDirectory() as folder:
        model = known.write_model(Path(folder, "model.onnx"), rough)
        for source in known.SOURCES:
            scenes = list(known.make_scenes(environment.CORPUS, truth, source))
            frames = [scene.frame for scene in scenes]
            results = {"ours": by_us(frames, model, "RGBx" if source == "RGB" else "NV12")}
            for method, pairs in (
                results | ({} if "--alone" in sys.argv else by_peers(frames, rough))
            ).items():
                matte = 255 * known.rms([(each - truth)[near] for each, _ in pairs])
                colour = known.rms(
                    [
                        ((picture - scene.subject.astype(float)) * each[..., None])[near]
                        for (each, picture), scene in zip(pairs, scenes, strict=True)
                    ]
                )
                roughness = known.rms([known.roughness(each, truth) for each, _ in pairs])
                print(
                    f"{source:18}{method:26}{matte:7.1f}{colour:8.1f}{roughness:7.2f}", flush=True
                )


if __name__ == "__main__":
    main()
