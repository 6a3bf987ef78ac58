"""Numbers of a model as unknowns, for system identification and design."""

import dataclasses
from collections.abc import Sequence
from typing import NoReturn

from mujoco import MjModel, MjSpec

from mjgrad import _core
from mjgrad._custom import CustomParameter, SpecBuilder
from mjgrad._types import Array, ArrayLike


@dataclasses.dataclass(frozen=True)
class Parameter:
    """One name, and where its numbers are."""

    name: str
    coordinates: slice
    values: slice


class Parameters:
    """Chosen numbers of a model. A rollout takes this in place of the model.

    An optimiser works on `coordinates`. They are zero at the starting values,
    have no bounds and no units, and every choice of them is a physical model.
    """

    def __init__(self, spec: MjSpec, names: Sequence[str | CustomParameter]) -> None:
        """Copies `spec` and chooses names such as "body/arm/mass"."""
        builder = SpecBuilder(spec, names)
        self._core = _core.Parameters(spec, builder.names, builder)
        self._core.builder = builder

    def __reduce__(self) -> NoReturn:
        # Without this, copy.copy would share the coordinates.
        raise TypeError("Parameters cannot be copied or pickled; make another")

    @property
    def entries(self) -> list[Parameter]:
        """In the order of the names, with `*` and `inertial` expanded."""
        return [
            Parameter(name, slice(start, start + size), slice(first, first + count))
            for name, start, size, first, count in self._core.entries()
        ]

    @property
    def coordinates(self) -> Array:
        """A read-only copy. Assign a whole array to move the model."""
        return _read_only(self._core.coordinates())

    @coordinates.setter
    def coordinates(self, coordinates: ArrayLike) -> None:
        self._core.set_coordinates(coordinates)

    @property
    def values(self) -> Array:
        """The physical values, in MJCF's units."""
        return _read_only(self._core.values())

    @property
    def labels(self) -> list[str]:
        """One for each value, such as "body/arm/inertia.xy"."""
        return self._core.labels()

    @property
    def values_by_coordinates(self) -> Array:
        """∂values/∂coordinates."""
        shape = self.values.size, self.coordinates.size
        return self._core.values_by_coordinates().reshape(shape)

    def make_model(self) -> MjModel:
        """A copy of the model at the present coordinates."""
        return self._core.make_model()

    def write_to(self, spec: MjSpec) -> None:
        """Writes the values into the spec that this was made from, or a copy."""
        builder = self._core.builder
        values = dict(zip(self.labels, self.values, strict=True))
        if builder.numbers:  # A failure must leave `spec` as it is.
            self._core.write_to(builder.edit(MjSpec.copy(spec), values))
        self._core.write_to(builder.edit(spec, values))


def _read_only(array: Array) -> Array:
    array.flags.writeable = False
    return array
