"""Parameters that a function of the user's writes into the spec."""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from mujoco import MjModel, MjSpec

from mjgrad._types import Array, ArrayLike


@dataclasses.dataclass(frozen=True)
class CustomParameter:
    """An unknown of your own, to list among the names of parameters.

        def set_length(spec, length):
            spec.geom("shin").size[1] = length / 2
            spec.body("foot").pos[2] = -length

        CustomParameter("length", 0.4, set_length, low=0)

    Attributes:
      name: Its label. A vector's labels are NAME.0, NAME.1 and so on.
      start: A number or a vector.
      edit: Changes a fresh copy of the spec in place, given a value like `start`.
        It may change any real numbers but the timestep. Any thread may call it,
        and its exceptions become `mjgrad.Error`.
      low, high: The value stays strictly between them.
    """

    name: str
    start: ArrayLike
    edit: Callable[[MjSpec, Any], object]
    low: ArrayLike = -math.inf
    high: ArrayLike = math.inf


class SpecBuilder:
    """Makes the spec for any values of the custom parameters among `names`.

    Attributes:
      names: All of them as strings, with one for each custom number.
      numbers: The name, start, low and high of each custom number.
    """

    def __init__(self, spec: MjSpec, names: Sequence[str | CustomParameter]) -> None:
        self.names: list[str] = []
        self.numbers: list[tuple[str, float, float, float]] = []
        self._edits: list[tuple[CustomParameter, int | slice]] = []
        for name in [None] if isinstance(names, str) else names:
            if isinstance(name, str):
                self.names.append(name)
            elif isinstance(name, CustomParameter):
                self._add(name)
            else:
                raise TypeError("names must be a list of strings and CustomParameters")
        self._spec = self._built = MjSpec.copy(spec) if self._edits else None

    def _add(self, custom: CustomParameter) -> None:
        start = np.asarray(custom.start, dtype=np.float64)
        if start.ndim > 1 or start.size == 0:
            raise ValueError(f"{custom.name!r} must start as a number or a vector")
        low, high = (np.broadcast_to(b, start.shape) for b in (custom.low, custom.high))
        first = len(self.numbers)
        for k, numbers in enumerate(zip(start.flat, low.flat, high.flat, strict=True)):
            self.names.append(f"{custom.name}.{k}" if start.ndim else custom.name)
            value, lowest, highest = map(float, numbers)
            self.numbers.append((self.names[-1], value, lowest, highest))
        place = slice(first, first + start.size) if start.ndim else first
        self._edits.append((custom, place))

    def _edited(self, spec: MjSpec, values: Array) -> MjSpec:
        for custom, place in self._edits:
            result = custom.edit(spec, values[place].copy())
            if isinstance(result, MjSpec | MjModel) and result is not spec:
                raise TypeError(
                    f"the edit of {custom.name!r} returns another "
                    f"{type(result).__name__}, but must change the spec that it gets"
                )
        return spec

    def build(self, values: Array) -> MjSpec:
        """The library's callback. The spec lives until the next call."""
        self._built = self._edited(MjSpec.copy(self._spec), values)
        return self._built

    def edit(self, spec: MjSpec, by_label: Mapping[str, float]) -> MjSpec:
        """Makes the edits to `spec` itself, and returns it."""
        return self._edited(spec, np.array([by_label[n] for n, *_ in self.numbers]))
