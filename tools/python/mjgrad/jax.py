"""mjgrad.torch's steps and rollouts for JAX, under jit, vmap and reverse mode.

The simulation runs on the CPU in float64, in a callback. Results have the dtype of
the state, and the arrays' batch axes broadcast. `data` is copied when a call is
traced, and the model is read when it runs. The backward pass simulates again.
"""

import copy
import dataclasses
import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from mujoco import MjData, MjModel

from mjgrad._batch import Batch, Problem, Product, Sensors
from mjgrad._parameters import Parameters
from mjgrad._rollout import MEMORY_BUDGET

__all__ = ["EnvStep", "Motion", "env_step", "rollout", "step"]

_Shape: Any = jax.ShapeDtypeStruct  # Its constructor has no annotations.


class Motion(NamedTuple):
    """As in mujoco.rollout: the state after each step, and the sensors before it."""

    states: Array
    sensors: Array  # Its last axis is empty without uses_sensors.


class EnvStep(NamedTuple):
    """Each environment after an action."""

    state: Array
    sensors: Array  # At that state. Its last axis is empty without uses_sensors.
    # Where this is true the state is that in `data`, and the sensors and all
    # gradients are zero.
    diverged: Array


def rollout(
    model: MjModel | Parameters,
    data: MjData,
    initial_state: ArrayLike,
    controls: ArrayLike,
    *,
    coordinates: ArrayLike | None = None,
    uses_sensors: bool = False,
    time_of_impact: bool = False,
    nthread: int = 1,
    smooth: bool = False,
    reach: float = 0.0,
    qfrc_applied: ArrayLike | None = None,
    xfrc_applied: ArrayLike | None = None,
    mocap_pos: ArrayLike | None = None,
    mocap_quat: ArrayLike | None = None,
) -> Motion:
    """As mjgrad.torch.rollout, but it never moves the Parameters."""
    sensors = Sensors.BEFORE if uses_sensors else Sensors.NONE
    problem = Problem(model, data, sensors, time_of_impact, smooth, reach, nthread)
    arrays = {
        "initial_state": initial_state,
        "controls": controls,
        "qfrc_applied": qfrc_applied,
        "xfrc_applied": xfrc_applied,
        "mocap_pos": mocap_pos,
        "mocap_quat": mocap_quat,
        "coordinates": coordinates,
    }
    return Motion(*_run(problem, arrays, has_steps=True)[:2])


def step(
    model: MjModel | Parameters,
    data: MjData,
    state: ArrayLike,
    ctrl: ArrayLike,
    *,
    coordinates: ArrayLike | None = None,
    uses_sensors: bool = False,
    time_of_impact: bool = False,
    nthread: int = 1,
    smooth: bool = False,
    reach: float = 0.0,
    qfrc_applied: ArrayLike | None = None,
    xfrc_applied: ArrayLike | None = None,
    mocap_pos: ArrayLike | None = None,
    mocap_quat: ArrayLike | None = None,
) -> Motion:
    """A `rollout` of one step. Its arrays and results have no steps axis."""
    sensors = Sensors.BEFORE if uses_sensors else Sensors.NONE
    problem = Problem(model, data, sensors, time_of_impact, smooth, reach, nthread)
    arrays = {
        "state": state,
        "ctrl": ctrl,
        "qfrc_applied": qfrc_applied,
        "xfrc_applied": xfrc_applied,
        "mocap_pos": mocap_pos,
        "mocap_quat": mocap_quat,
        "coordinates": coordinates,
    }
    return Motion(*_run(problem, arrays, has_steps=False)[:2])


def env_step(
    model: MjModel | Parameters,
    data: MjData,
    state: ArrayLike,
    action: ArrayLike,
    *,
    substeps: int = 1,
    coordinates: ArrayLike | None = None,
    uses_sensors: bool = False,
    time_of_impact: bool = False,
    nthread: int = 1,
    smooth: bool = False,
    reach: float = 0.0,
    qfrc_applied: ArrayLike | None = None,
    xfrc_applied: ArrayLike | None = None,
    mocap_pos: ArrayLike | None = None,
    mocap_quat: ArrayLike | None = None,
) -> EnvStep:
    """`step` for learning, as mjgrad.torch.env_step."""
    sensors = Sensors.AFTER if uses_sensors else Sensors.NONE
    problem = Problem(
        model,
        data,
        sensors,
        time_of_impact,
        smooth,
        reach,
        nthread,
        substeps=substeps,
        masks_divergence=True,
    )
    arrays = {
        "state": state,
        "action": action,
        "qfrc_applied": qfrc_applied,
        "xfrc_applied": xfrc_applied,
        "mocap_pos": mocap_pos,
        "mocap_quat": mocap_quat,
        "coordinates": coordinates,
    }
    return EnvStep(*_run(problem, arrays, has_steps=False))


def _run(
    problem: Problem, arrays: Mapping[str, ArrayLike | None], *, has_steps: bool
) -> tuple[Array, Array, Array]:
    given: dict[str, Array] = {}
    for index, (name, array) in enumerate(arrays.items()):
        if array is None and index >= 2:  # All but the state and the controls.
            continue
        given[name] = jnp.asarray(array)
        if not jnp.issubdtype(given[name].dtype, jnp.floating):
            raise TypeError(f"{name} must be a floating-point array")
    rows = problem.pack(jnp, given, has_steps=has_steps)
    problem = dataclasses.replace(
        problem, data=copy.copy(problem.data), memory_budget=MEMORY_BUDGET
    )
    outputs, diverged = _simulate(problem, rows)
    return *problem.unpack(outputs.astype(given[problem.names[0]].dtype)), diverged


def _callback(function: Any, results: Any, *arrays: Array) -> Any:
    # vmap adds a leading axis to each array, of size one if it does not map it.
    return jax.pure_callback(function, results, *arrays, vmap_method="expand_dims")


def _outputs(problem: Problem, x: Array) -> tuple[Array, Array]:
    def run(rows: Any) -> Any:
        batch = Batch(problem, np.asarray(rows, np.float64), keeps=False)
        return batch.outputs.astype(rows.dtype), batch.diverged

    shape = x.shape[:-1]
    results = (
        _Shape((*shape, problem.output_size), x.dtype),
        _Shape(shape, bool),
    )
    outputs, diverged = _callback(run, results, x)
    return outputs, diverged


def _product(problem: Problem, kind: Product, x: Array, *vectors: Array) -> Array:
    def run(*arrays: Any) -> Any:
        rows, *others = (np.asarray(array, np.float64) for array in arrays)
        batch = Batch(problem, rows, keeps=True)
        return batch.product(kind, rows.shape[:-1], *others).astype(arrays[0].dtype)

    size = problem.output_size if kind == "jvp" else x.shape[-1]
    result = _Shape((*x.shape[:-1], size), x.dtype)
    product: Array = _callback(run, result, x, *vectors)
    return product


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _gradient(problem: Problem, x: Array, w: Array) -> Array:
    return _product(problem, "vjp", x, w)


_gradient.defvjp(
    lambda problem, x, w: (_gradient(problem, x, w), (x, w)),
    lambda problem, saved, v: (
        _product(problem, "hvp", *saved, v),
        _product(problem, "jvp", saved[0], v),
    ),
)

_simulate = jax.custom_vjp(_outputs, nondiff_argnums=(0,))
_simulate.defvjp(
    lambda problem, x: (_simulate(problem, x), x),
    lambda problem, x, weights: (_gradient(problem, x, weights[0]),),
)
