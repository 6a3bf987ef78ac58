"""Where the arrays of mjgrad.torch and mjgrad.jax are in the library's rows.

The library sees each environment as a function from one row of numbers to
another. All of this works on arrays of NumPy, PyTorch and JAX alike.
"""

import dataclasses
import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

Shape: TypeAlias = tuple[int, ...]

_EXTERNAL = "qfrc_applied", "xfrc_applied", "mocap_pos", "mocap_quat"


@dataclasses.dataclass(frozen=True, slots=True)
class Part:
    """One array of a row of inputs."""

    shape: Shape  # Without the batch axes.
    columns: slice


@dataclasses.dataclass(frozen=True, slots=True)
class Layout:
    batch: Shape
    steps: Shape  # Empty for a single step.
    parts: tuple[Part, ...]
    external: tuple[bool, ...]  # Which applied forces and mocap poses a row has.
    state_size: int
    sensor_size: int
    flat: bool  # Each array has the batch axes and one more.

    @property
    def output_size(self) -> int:
        return math.prod(self.steps) * (self.state_size + self.sensor_size)

    def pack(self, xp: Any, arrays: Sequence[Any]) -> Any:
        """Joins the inputs, with the module `xp`. Its rules deal with broadcasting."""
        if not self.flat:
            arrays = [
                xp.broadcast_to(array, self.batch + part.shape).reshape(
                    *self.batch, math.prod(part.shape)
                )
                for array, part in zip(arrays, self.parts, strict=True)
            ]
        return xp.concatenate(arrays, -1)

    def split(self, rows: Any) -> list[Any]:
        """Undoes `pack`, but for the broadcasting."""
        if self.flat:
            return [rows[..., part.columns] for part in self.parts]
        return [rows[..., p.columns].reshape(self.batch + p.shape) for p in self.parts]

    def unpack(self, outputs: Any) -> tuple[Any, Any]:
        """The states and the sensors."""
        size = math.prod(self.steps) * self.state_size
        states = outputs[..., :size] if self.sensor_size else outputs
        sensors = outputs[..., size:]
        if not self.steps:
            return states, sensors
        return (
            states.reshape(*self.batch, *self.steps, self.state_size),
            sensors.reshape(*self.batch, *self.steps, self.sensor_size),
        )

    def join(self, xp: Any, states: Any, sensors: Any) -> Any:
        """Undoes `unpack`. It does not read sensors that are empty."""
        if self.steps:
            states = states.reshape(*self.batch, self.steps[0] * self.state_size)
        if not self.sensor_size:
            return states
        if self.steps:
            sensors = sensors.reshape(*self.batch, self.steps[0] * self.sensor_size)
        return xp.concatenate([states, sensors], -1)


# A training loop asks for the same layout at each step.
@functools.lru_cache(maxsize=64)
def layout_of(
    names: tuple[str, ...],
    shapes: tuple[Shape, ...],
    sizes: tuple[int, ...],
    coordinates: int,
    has_steps: bool,
    has_sensors: bool,
) -> Layout:
    """Checks the shapes of the state, the controls and any other arrays, in a row's
    order. `sizes` are from _core.row_sizes, and `coordinates` is their number.
    """
    state_size, nu, nv, nbody, nmocap, nsensordata = sizes
    steps = (tuple(shapes[1][-2:-1]) or (1,)) if has_steps else ()
    wanted = {
        names[0]: (state_size,),
        names[1]: (*steps, nu),
        "qfrc_applied": (*steps, nv),
        "xfrc_applied": (*steps, nbody, 6),
        "mocap_pos": (*steps, nmocap, 3),
        "mocap_quat": (*steps, nmocap, 4),
        "coordinates": (coordinates,),
    }
    own = [wanted[name] for name in names]
    batches = list(map(_leading, names, map(tuple, shapes), own))
    try:
        batch = np.broadcast_shapes(*batches)
    except ValueError:
        axes = dict(zip(names, batches, strict=True))
        raise ValueError(f"the batch axes disagree: {axes}") from None
    ends = itertools.pairwise(itertools.accumulate(map(math.prod, own), initial=0))
    return Layout(
        batch,
        steps,
        tuple(Part(shape, slice(*end)) for shape, end in zip(own, ends, strict=True)),
        tuple(name in names for name in _EXTERNAL),
        state_size,
        nsensordata if has_sensors else 0,
        flat=set(batches) == {batch} and all(len(shape) == 1 for shape in own),
    )


def _leading(name: str, shape: Shape, own: Shape) -> Shape:
    """The batch axes of an array that must end with the axes `own`."""
    if shape[-len(own) :] != own:
        axes = ", ".join(map(str, own))
        raise ValueError(f"{name} must have shape ([batch,] {axes}), not {shape}")
    return shape[: -len(own)]
