"""Keyword arguments, checked and turned into the values of properties."""

from __future__ import annotations

import math
import numbers
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np

from . import _native

T = TypeVar("T")

WEIGHTS = "model.safetensors"
_OF_PIPELINES = ("analytics-meta", "interactive", "post-messages")


def integer(name: str, value: Any, least: int, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} takes a whole number, not {value!r}")
    if not least <= int(value) <= most:
        raise ValueError(f"{name} takes a whole number from {least} to {most}, not {value}")
    return int(value)


def real(name: str, value: Any, least: float = -math.inf, most: float = math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} takes a number, not {value!r}")
    if not math.isfinite(value):
        raise ValueError(f"{name} takes a finite number, not {value}")
    if not least <= float(value) <= most:
        raise ValueError(f"{name} takes a number from {least:g} to {most:g}, not {value}")
    return float(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, numbers.Integral | np.bool_) or value not in (0, 1):
        raise TypeError(f"{name} takes True or False, not {value!r}")
    return bool(value)


def choice(name: str, value: Any, choices: Mapping[str, T]) -> T:
    if not isinstance(value, str) or (spelt := value.replace("_", "-")) not in choices:
        raise ValueError(f"{name} takes one of {', '.join(choices)}, not {value!r}")
    return choices[spelt]


def reals(name: str, value: Any) -> tuple[float, ...]:
    """From a number, a list or array of them, or a pipeline's "<1,2>"."""
    if value is None:
        return ()
    try:
        listed = value.strip(" <>").split(",") if isinstance(value, str) else value
        flat = np.asarray(listed, float).ravel().tolist()
    except (TypeError, ValueError):
        raise TypeError(f"{name} takes a list of numbers, not {value!r}") from None
    return tuple(real(name, each) for each in flat)


def colour(name: str, value: Any) -> int:
    """0xAARRGGBB, from that, from CSS's "#rrggbb" or "#rrggbbaa", or from (r, g, b[, a])."""
    if isinstance(value, numbers.Integral):
        return integer(name, value, 0, 0xFFFFFFFF)
    if isinstance(value, str) and re.fullmatch("#([0-9a-fA-F]{2}){3,4}", value):
        value = tuple(bytes.fromhex(value[1:]))
    if not isinstance(value, tuple | list | np.ndarray) or len(value) not in (3, 4):
        raise ValueError(f'{name} takes (r, g, b), "#rrggbb" or 0xAARRGGBB, not {value!r}')
    red, green, blue, alpha, *_ = (*(integer(name, each, 0, 255) for each in value), 255)
    return alpha << 24 | red << 16 | green << 8 | blue


def path(name: str, value: Any) -> bytes:
    if not isinstance(value, str | bytes | os.PathLike):
        raise TypeError(f"{name} takes a path, not {type(value).__name__}")
    if b"\0" in (encoded := os.fsencode(value)):
        raise ValueError(f"{name} has a NUL in it")
    return encoded


def optional_path(name: str, value: Any) -> bytes:
    return b"" if value is None else path(name, value)


def is_on_disk(name: str) -> bool:
    """Whether the value of a property is a file or a model's folder, and no installed name."""
    return os.path.isfile(name) or os.path.isfile(os.path.join(name, WEIGHTS))


def _text(name: str, value: Any) -> bytes:
    """Lists are joined as a pipeline writes them."""
    if name.endswith("_file") or isinstance(value, str):
        return path(name, value)
    if isinstance(value, Mapping):
        value = [f"{key}={each}" for key, each in value.items()]
    items = list(value) if isinstance(value, Iterable) else [value]
    if not all(isinstance(each, str | numbers.Integral) for each in items):
        raise TypeError(f"{name} takes text, or a list of names or ids, not {value!r}")
    if not items:
        raise ValueError(f"{name} is an empty list; leave it out for the default")
    return path(name, (";" if name == "prompts" else ",").join(map(str, items)))


class Property(NamedTuple):
    """A row of the element's own table."""

    number: int
    meaning: str
    is_of_model: bool
    kind: str
    default: Any
    limits: Any

    def convert(self, name: str, value: Any) -> object:
        if self.kind == "numbers":
            return reals(name, value)
        if value is None:
            return b"" if self.kind == "text" else self.default
        if self.kind == "text":
            return _text(name, value)
        if self.kind == "choice":
            return choice(name, value, dict(self.limits))
        if self.kind == "flag":
            return flag(name, value)
        if name.endswith("_color"):
            return colour(name, value)
        return (real if self.kind == "real" else integer)(name, value, *self.limits)

    def describe(self, name: str) -> str:
        if self.kind == "choice":
            first = sorted(self.limits, key=lambda each: each[1] != self.default)
            return f"{name}={' | '.join(repr(nick) for nick, _ in first)}: {self.meaning}"
        default = f"{self.default:#X}" if name.endswith("_color") else self.default
        return f"{name}={default}: {self.meaning}"


PROPERTIES = {
    name.replace("-", "_"): Property(number, meaning, is_of_model, *values)
    for number, (name, meaning, is_of_model, values) in enumerate(_native.describe_settings())
    if name not in _OF_PIPELINES
}
OF_PLACE = ("backend", "device_id", "n_threads")
RENDERS: dict[str, int] = dict(PROPERTIES["render"].limits)


def find(name: str) -> Property:
    if name in OF_PLACE:
        raise TypeError(f"{name} says where the work is done, so give it to Segmenter()")
    if name not in PROPERTIES:
        import difflib

        near = difflib.get_close_matches(name, [*PROPERTIES, *OF_PLACE])
        hint = f"did you mean {near[0]!r}?" if near else f"there are {', '.join(PROPERTIES)}"
        raise TypeError(f"there is no property {name!r}; {hint}")
    return PROPERTIES[name]


def make_settings(base: _native.Settings | None, values: Mapping[str, Any]) -> _native.Settings:
    changes = {find(name).number: find(name).convert(name, each) for name, each in values.items()}
    return _native.make_settings(base, changes)
