"""Segmenters, and their streams."""

import math
import os
import re
import warnings
from collections.abc import Generator
from functools import partial
from typing import Any

from . import _native
from ._device import open_lane
from ._pictures import Picture, Taken, take
from ._properties import (
    OF_PLACE,
    PROPERTIES,
    find,
    is_on_disk,
    make_settings,
    optional_path,
    path,
    real,
)
from ._result import Result, Setup

# A picture has no past.
_AS_A_PICTURE = {"track": False, "smoothing": 0, "interval": 1}


class _Engine:
    """A model in a lane of its own."""

    def __init__(
        self, place: tuple[str, int, int], setup: Setup, is_for_pictures: bool = False
    ) -> None:
        self.lane, self.setup = open_lane(*place), setup
        self._is_for_pictures = is_for_pictures
        self._open()

    def _open(self) -> None:
        try:
            self._handle = _native.new_engine(self.lane.handle, self.setup.settings)
        except FileNotFoundError as error:
            command = re.compile(r"run `gpuseg fetch ?(.*?)`")
            message = command.sub(lambda m: f'call gpuseg.fetch("{m[1] or "selfie"}")', str(error))
            raise FileNotFoundError(message) from None

    def vary(self, properties: dict[str, Any]) -> Setup:
        for name in properties:
            if find(name).is_of_model:
                raise TypeError(f"{name} belongs to the model, so give it to Segmenter()")
        return self.setup.change(properties) if properties else self.setup

    def run(
        self,
        picture: Taken,
        setup: Setup,
        frame: int,
        pts: float | None,
        rate: float = 0,
        pixel_aspect: float = 1,
        is_discontinuous: bool = False,
    ) -> Result:
        snapshot, notes = _native.segment(
            self._handle,
            picture.handle,
            setup.settings,
            picture.orientation,
            pixel_aspect,
            frame,
            math.nan if pts is None else pts,
            rate,
            is_discontinuous,
            picture.find_caller(),
        )
        for note in notes:
            # A video goes on with the prompts that it had, and a picture has had none.
            if self._is_for_pictures and note.endswith("previous prompts stay"):
                self._open()
                raise ValueError(note.rpartition(";")[0])
            warnings.warn(note, RuntimeWarning, stacklevel=3)
        return Result(snapshot, picture, setup, frame, pts)


class Stream:
    """Segments the frames of one video in order: smoothing, states and tracks carry over.

    Segmenter.stream() makes one.
    """

    def __init__(self, engine: _Engine, frame_rate: float) -> None:
        self._engine, self._rate = engine, frame_rate
        self._count = 0

    def __call__(self, frame: Picture, *, pts: float | None = None, **properties: Any) -> Result:
        """Segments the next frame, which is any picture that a Segmenter takes.

        Args:
            pts: Its time in seconds. By default that follows from the frame rate.
            **properties: From this frame on; any but those of the model.
        """
        if pts is not None:
            pts = real("pts", pts)
        elif self._rate:
            pts = self._count / self._rate
        engine = self._engine
        setup = engine.vary(properties)
        result = engine.run(take(engine.lane, frame), setup, self._count, pts, self._rate)
        engine.setup = setup
        self._count += 1
        return result

    def reset(self) -> None:
        """Makes the next frame the first of a new video."""
        self._count = 0


class Segmenter:
    """A model on a device, which gives what the element `gpusegment` gives.

    It is built for a size of picture at the first call with that size. Threads may share it, and
    then take turns; each Segmenter and Stream runs alongside the others.

    Args:
        model_file: An ONNX or TFLite file, a folder of SAM 2, or the name of a model that fetch()
            has installed.
        backend: "cuda", "opencl", "cpu", or "auto" for the first of those that works.
        device_id: Which of the back end's devices, or -1 for the first.
        n_threads: The most threads that a call uses, or 0 for one for each core.
        **properties: Those of `gpusegment`, below. Lists may be Python's own, as in
            classes=["person", "dog"] or roi=(0, 0, 640, 360), and a colour may be (r, g, b) or
            "#rrggbb".

    Properties:
    """

    def __init__(
        self,
        model_file: str | os.PathLike[str] | None = None,
        *,
        backend: str = "auto",
        device_id: int = -1,
        n_threads: int = 0,
        **properties: Any,
    ) -> None:
        self._place = backend, device_id, n_threads
        self._properties = {"model_file": model_file, **properties}
        # Each stream reads the files again, and the working folder may have changed by then.
        for name, value in self._properties.items():
            if name.endswith("_file") and is_on_disk(os.fsdecode(optional_path(name, value))):
                self._properties[name] = os.path.abspath(value)
        self._setup = Setup(make_settings(None, {})).change(self._properties)
        self._engine = _Engine(self._place, self._setup.change(_AS_A_PICTURE), True)

    @property
    def backend(self) -> str:
        """The one in use: "cuda", "opencl" or "cpu"."""
        return self._engine.lane.device.backend

    @property
    def device_name(self) -> str:
        return self._engine.lane.device.name

    def __call__(self, picture: Picture, **properties: Any) -> Result:
        """Segments one picture, and remembers nothing of it.

        Args:
            picture: An array of uint8 with the shape (height, width) or (height, width, channels),
                in grey, RGB or RGBA, with any strides; a Pillow image; the path of a PNG, JPEG,
                WebP or TIFF file; or on "cuda", a DLPack tensor like such an array.
            **properties: For this picture alone; any but those of the model.
        """
        engine = self._engine
        setup = engine.vary({**properties, **_AS_A_PICTURE}) if properties else engine.setup
        if properties.get("objects", self._properties.get("objects")) is not None:
            raise ValueError(
                "objects chooses among a video's tracks, and a picture has none; use stream()"
            )
        return engine.run(take(engine.lane, picture), setup, 0, 0.0)

    def _open_engine(self, properties: dict[str, Any]) -> _Engine:
        return _Engine(self._place, self._setup.change(properties))

    def stream(self, *, frame_rate: float | None = None, **properties: Any) -> Stream:
        """Starts a video whose frames the caller brings.

        Args:
            frame_rate: Frames a second, by which lost objects are held. Without it, they are held
                as at 30, and frames have no time.
            **properties: In place of the segmenter's.
        """
        rate = 0 if frame_rate is None else real("frame_rate", frame_rate, 0)
        return Stream(self._open_engine(properties), rate)

    def video(
        self, source: str | os.PathLike[str], **properties: Any
    ) -> Generator[Result, None, None]:
        """Yields a result for each frame of a file, a camera or a URI, as `gpuseg run` reads them.

        It needs the system's GStreamer. `result.render("none")` is the frame itself. A file that
        is cut short raises ValueError after its last frame.

        Args:
            **properties: In place of the segmenter's.
        """
        from ._video import read_frames

        engine = self._open_engine(properties)
        frames = read_frames(path("source", source), engine.lane)

        def follow() -> Generator[Result, None, None]:
            try:
                for number, frame in enumerate(frames):
                    yield engine.run(frame.picture, engine.setup, number, *frame[1:])
            finally:
                frames.close()

        return follow()

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets a segmenter of its own, from the same files."""
        place = dict(zip(OF_PLACE, self._place, strict=True))
        arguments: dict[str, Any] = {**place, **self._properties}
        return partial(Segmenter, **arguments), ()

    def __repr__(self) -> str:
        model = self._properties["model_file"] or "selfie"
        return f"<gpuseg.Segmenter {model!r} on {self.backend}: {self.device_name}>"


if Segmenter.__doc__:
    Segmenter.__doc__ = Segmenter.__doc__.rstrip() + "".join(
        f"\n        {each.describe(name)}" for name, each in PROPERTIES.items()
    )
