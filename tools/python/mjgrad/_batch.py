"""The simulation and its products, as mjgrad.torch and mjgrad.jax call them."""

import dataclasses
import enum
import math
import threading
from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

import numpy as np
from mujoco import MjData, MjModel

from mjgrad import _core
from mjgrad._layout import Layout, Shape, layout_of
from mjgrad._parameters import Parameters
from mjgrad._types import Array

Product: TypeAlias = Literal["jvp", "vjp", "hvp"]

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

    layout: Layout = dataclasses.field(init=False)
    fixed_coordinates: Array | None = None  # Of Parameters, if a row has none.

    def describe(self, arrays: Mapping[str, Any], *, has_steps: bool) -> None:
        """Finds the last two fields. The arrays come in the order of a row."""
        sizes, has_history = _core.row_sizes(self.data)
        if has_history and not has_steps and _has_delays(self.data.model):
            raise _core.Error(
                "the model has delays, whose history is no part of the state that a "
                "step returns; take the whole motion in one rollout"
            )
        count = 0
        if isinstance(self.model, Parameters):
            with _PARAMETERS_LOCK:
                coordinates = self.model.coordinates
            count = coordinates.size
            if "coordinates" not in arrays:
                self.fixed_coordinates = coordinates
        elif "coordinates" in arrays:
            raise TypeError("coordinates need a Parameters as the model")
        shapes = tuple([array.shape for array in arrays.values()])
        self.layout = layout_of(
            tuple(arrays), shapes, sizes, count, has_steps, bool(self.sensors)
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
        model = problem.model
        fields = (
            math.prod(problem.layout.steps),
            problem.substeps,
            int(problem.sensors),
            (problem.time_of_impact, 1e-6, True, problem.smooth, problem.reach),
            *problem.layout.external,
            problem.masks_divergence,
            problem.memory_budget if keeps else 0,
        )
        shared = isinstance(model, Parameters)
        self._lock = _PARAMETERS_LOCK if shared else threading.RLock()
        with self._lock:
            if isinstance(model, Parameters):
                if moves and self._fixed is None:
                    _move(model, rows)
                model, rows = model._core, self._extend(rows, 1)
            self._core = _core.Batch(model, fields, problem.nthread)
            # Each vjp fills in the growth.
            self.outputs, self.diverged, self.growth = self._core.run(
                problem.data, rows
            )

    def product(self, kind: Product, shape: Shape, *vectors: Array) -> Array:
        """J v, Jᵀ w or ∇²(w · outputs) v.

        `shape` is the rows' leading axes. Along those of size one, which a
        framework may have added, the vectors may have any size.
        """
        full = np.broadcast_shapes(shape, *(v.shape[:-1] for v in vectors))
        # The library wants whole batches one after another.
        axes = sorted(range(len(shape)), key=lambda axis: shape[axis] != 1)
        order = [*axes, len(shape)]
        rows = [
            np.broadcast_to(v, (*full, v.shape[-1])).transpose(order) for v in vectors
        ]
        with self._lock:
            if kind == "jvp":
                result = self._core.jvp(self._extend(rows[0], 0))
            elif kind == "vjp":
                result = self._trim(self._core.vjp(rows[0]))
            else:
                result = self._trim(self._core.hvp(rows[0], self._extend(rows[1], 0)))
        return result.transpose(np.argsort(order))

    def last_vjp(self, weights: Array) -> Array:
        """Jᵀ w for weights with the outputs' shape, and then `release`."""
        with self._lock:
            result = self._core.vjp(weights)
            self._core.release()
        return self._trim(result)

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

    def _trim(self, rows: Array) -> Array:
        if self._fixed is None:
            return rows
        return rows[..., : rows.shape[-1] - self._fixed.size]


def _has_delays(m: MjModel) -> bool:
    delays = m.actuator_delay, m.sensor_delay, m.sensor_interval
    return any(array.any() for array in delays)


def _move(parameters: Parameters, rows: Array) -> None:
    now = parameters.coordinates
    wanted = rows.reshape(-1, rows.shape[-1])[:, rows.shape[-1] - now.size :]
    if len(wanted) > 0 and (wanted == wanted[0]).all() and (wanted[0] != now).any():
        parameters.coordinates = wanted[0]
