"""What mjgrad.torch and mjgrad.jax share.

The library sees each environment as a function from one row of numbers to
another. This module packs the frameworks' arrays into those rows, and passes the
rows on. The framework's own rules then deal with broadcasting.
"""

import contextlib
import dataclasses
import enum
import math
import threading
from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

import numpy as np
from mujoco import MjData, MjModel

from mjgrad import _core
from mjgrad._parameters import Parameters
from mjgrad._types import Array

Shape: TypeAlias = tuple[int, ...]
Product: TypeAlias = Literal["jvp", "vjp", "hvp"]

_EXTERNAL = "qfrc_applied", "xfrc_applied", "mocap_pos", "mocap_quat"

# Batches move their Parameters, and a framework may run several at once.
_PARAMETERS_LOCK = threading.RLock()


class Sensors(enum.IntEnum):
    NONE = 0
    BEFORE = 1
    AFTER = 2


@dataclasses.dataclass(slots=True, eq=False)
class Problem:
    """Everything about a call but the numbers in its arrays."""

    model: MjModel | Parameters
    data: MjData
    sensors: Sensors
    time_of_impact: bool
    smooth: bool
    reach: float
    nthread: int
    memory_budget: int = 0
    substeps: int = 1
    masks_divergence: bool = False

    # `pack` finds these.
    steps: Shape = ()  # Empty for a single step.
    names: tuple[str, ...] = ()  # Of the arrays in a row.
    fixed_coordinates: Array | None = None  # Of Parameters, if a row has none.
    state_size: int = 0
    sensor_size: int = 0

    def pack(self, xp: Any, arrays: Mapping[str, Any], *, has_steps: bool) -> Any:
        """Joins the state, the controls and the other arrays that are not None.

        They come in the order of a row. `xp` is torch or jax.numpy.
        """
        given = {name: array for name, array in arrays.items() if array is not None}
        shapes = self._describe(given, has_steps)
        batches = [
            _leading(name, tuple(array.shape), shape)
            for (name, array), shape in zip(given.items(), shapes, strict=True)
        ]
        batch = batches[0]
        if any(other != batch for other in batches):
            try:
                batch = np.broadcast_shapes(*batches)
            except ValueError:
                axes = dict(zip(given, batches, strict=True))
                raise ValueError(f"the batch axes disagree: {axes}") from None
        parts = []
        for array, own, shape in zip(given.values(), batches, shapes, strict=True):
            if len(shape) > 1:
                array = array.reshape(*own, math.prod(shape))
            if own != batch:
                array = xp.broadcast_to(array, (*batch, array.shape[-1]))
            parts.append(array)
        return xp.concatenate(parts, -1)

    def _describe(self, given: Mapping[str, Any], has_steps: bool) -> list[Shape]:
        """Fills in the fields, and returns each array's shape without a batch."""
        if not isinstance(self.data, MjData):
            raise TypeError("data must be a mujoco.MjData")
        m = self.data.model
        self.names = state, controls, *others = tuple(given)
        self.state_size = m.nq + m.nv + m.na
        self.sensor_size = m.nsensordata if self.sensors else 0
        if has_steps:
            self.steps = tuple(given[controls].shape[-2:-1]) or (1,)
        elif m.nhistory > 0 and _has_delays(m):
            raise _core.Error(
                "the model has delays, whose history is no part of the state that a "
                "step returns; take the whole motion in one rollout"
            )
        shapes = {state: (self.state_size,), controls: (*self.steps, m.nu)}
        for name in others:
            if name != "coordinates":
                shapes[name] = self.steps + getattr(self.data, name).shape
            elif isinstance(self.model, Parameters):
                with _PARAMETERS_LOCK:
                    shapes[name] = self.model.coordinates.shape
            else:
                raise TypeError("coordinates need a Parameters as the model")
        if isinstance(self.model, Parameters) and "coordinates" not in given:
            with _PARAMETERS_LOCK:
                self.fixed_coordinates = self.model.coordinates
        return list(shapes.values())

    @property
    def output_size(self) -> int:
        return math.prod(self.steps) * (self.state_size + self.sensor_size)

    def unpack(self, outputs: Any) -> tuple[Any, Any]:
        """The states and the sensors."""
        size = math.prod(self.steps) * self.state_size
        states = outputs[..., :size] if self.sensor_size else outputs
        sensors = outputs[..., size:]
        if not self.steps:
            return states, sensors
        leading = *outputs.shape[:-1], *self.steps
        return (
            states.reshape(*leading, self.state_size),
            sensors.reshape(*leading, self.sensor_size),
        )


class Batch:
    """A problem's motions from rows with any leading axes, and their products."""

    def __init__(
        self, problem: Problem, rows: Array, *, keeps: bool, moves: bool = False
    ) -> None:
        """Simulates.

        With `keeps`, steps are linearised now. With `moves`, coordinates that all
        rows share become those of the Parameters.
        """
        self._fixed = problem.fixed_coordinates
        self._input_size = rows.shape[-1]
        self._lock: contextlib.AbstractContextManager[object] = threading.RLock()
        shape = rows.shape[:-1]
        rows = rows.reshape(math.prod(shape), self._input_size)
        model = problem.model
        fields = (
            math.prod(problem.steps),
            problem.substeps,
            int(problem.sensors),
            (problem.time_of_impact, 1e-6, True, problem.smooth, problem.reach),
            *[name in problem.names for name in _EXTERNAL],
            problem.masks_divergence,
            problem.memory_budget if keeps else 0,
        )
        if isinstance(model, Parameters):
            self._lock = _PARAMETERS_LOCK
        with self._lock:
            if isinstance(model, Parameters):
                if moves and self._fixed is None:
                    _move(model, rows)
                model = model._core
            self._core = _core.Batch(model, fields, problem.nthread)
            outputs = self._core.run(problem.data, self._extend(rows, 1))
        self.outputs = outputs.reshape(*shape, outputs.shape[-1])
        self.diverged = self._core.diverged().astype(bool).reshape(shape)
        self.growth = self._core.growth().reshape(shape)  # Each vjp fills it in.

    def product(self, kind: Product, shape: Shape, *vectors: Array) -> Array:
        """J v, Jᵀ w or ∇²(w · outputs) v.

        `shape` is the rows' leading axes. Along those of size one, which a
        framework may have added, the vectors may have any size.
        """
        full, order = shape, None
        if any(vector.shape[:-1] != shape for vector in vectors):
            full = np.broadcast_shapes(shape, *(v.shape[:-1] for v in vectors))
            axes = sorted(range(len(shape)), key=lambda axis: shape[axis] != 1)
            order = [*axes, len(shape)]
            vectors = tuple(
                np.broadcast_to(v, (*full, v.shape[-1])).transpose(order)
                for v in vectors
            )
        leading = vectors[0].shape[:-1]
        count = math.prod(n for n, own in zip(full, shape, strict=True) if own == 1)
        rows = [v.reshape(count, self.growth.size, v.shape[-1]) for v in vectors]
        with self._lock:
            if kind == "jvp":
                result = self._core.jvp(self._extend(rows[0], 0))
            elif kind == "hvp":
                result = self._core.hvp(rows[0], self._extend(rows[1], 0))
            else:
                result = self._core.vjp(rows[0])
                self.growth.flat = self._core.growth()
        if kind != "jvp":
            result = result[..., : self._input_size]
        result = result.reshape(*leading, result.shape[-1])
        return result if order is None else result.transpose(np.argsort(order))

    def release(self) -> None:
        """Frees the linearised steps. Later products linearise them again."""
        with self._lock:
            self._core.release()

    def _extend(self, rows: Array, share: int) -> Array:
        """Appends the fixed coordinates to inputs, or zeros to their changes."""
        if self._fixed is None:
            return rows
        shape = *rows.shape[:-1], self._fixed.size
        return np.concatenate([rows, np.broadcast_to(share * self._fixed, shape)], -1)


def _leading(name: str, shape: Shape, own: Shape) -> Shape:
    """The batch axes of an array that must end with the axes `own`."""
    if shape[-len(own) :] != own:
        axes = ", ".join(map(str, own))
        raise ValueError(f"{name} must have shape ([batch,] {axes}), not {shape}")
    return shape[: -len(own)]


def _has_delays(m: MjModel) -> bool:
    delays = m.actuator_delay, m.sensor_delay, m.sensor_interval
    return any(array.any() for array in delays)


def _move(parameters: Parameters, rows: Array) -> None:
    now = parameters.coordinates
    wanted = rows[:, rows.shape[1] - now.size :]
    if len(wanted) > 0 and (wanted == wanted[0]).all() and (wanted[0] != now).any():
        parameters.coordinates = wanted[0]
