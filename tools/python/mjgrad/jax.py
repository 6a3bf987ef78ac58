"""mjgrad.torch's steps and rollouts for JAX, under jit, vmap and reverse mode.

The simulation runs on the CPU in float64, in a callback. Results have the dtype of
the state, and the arrays' batch axes broadcast. `data` is copied when a call is
traced, and the model is read when it runs. The backward pass simulates again, and
raises if that gives another motion.
"""

import copy
import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from mujoco import MjData, MjModel

from mjgrad import _core
from mjgrad._batch import Batch, Problem, Product, Sensors
from mjgrad._parameters import Parameters
from mjgrad._rollout import MEMORY_BUDGET

__all__ = ["EnvStep", "Motion", "env_step", "rollout", "step"]

# Their constructors have no annotations.
_Shape: Any = jax.ShapeDtypeStruct
_finfo: Any = jnp.finfo

# Relative to one plus an entry. A motion that is simulated again repeats its
# arithmetic, so this allows only for rounding.
_SAME_MOTION = 1e-9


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
    growth_probe: ArrayLike | None = None,
) -> EnvStep:
    """`step` for learning, as mjgrad.torch.env_step.

    JAX's backward pass can return only gradients. So to get each environment's
    gradient growth, pass an array of the batch's shape as `growth_probe`, and
    differentiate by it too: its "gradient" is the growth. Its values are not read.
    Give each action its own, since the gradients of a shared array add up.
    """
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
    return EnvStep(*_run(problem, arrays, growth_probe, has_steps=False))


def _run(
    problem: Problem,
    arrays: Mapping[str, ArrayLike | None],
    growth_probe: ArrayLike | None = None,
    *,
    has_steps: bool,
) -> tuple[Array, Array, Array]:
    given: dict[str, Array] = {}
    for index, (name, array) in enumerate(arrays.items()):
        if array is None and index >= 2:  # All but the state and the controls.
            continue
        given[name] = _floating(name, array)
    problem.describe(given, has_steps=has_steps)
    inputs = list(given.values())
    rows = problem.layout.pack(jnp, inputs)
    probe = jnp.zeros(rows.shape[:-1], rows.dtype)
    if growth_probe is not None:
        probe = _floating("growth_probe", growth_probe).astype(rows.dtype)
        if probe.shape != rows.shape[:-1]:
            raise ValueError(
                f"growth_probe must have shape {rows.shape[:-1]}, not {probe.shape}"
            )
    problem.data, problem.memory_budget = copy.copy(problem.data), MEMORY_BUDGET
    outputs, diverged = _simulate(problem, rows, probe)
    return *problem.layout.unpack(outputs.astype(inputs[0].dtype)), diverged


def _floating(name: str, array: ArrayLike | None) -> Array:
    result = None if array is None else jnp.asarray(array)
    if result is None or not jnp.issubdtype(result.dtype, jnp.floating):
        raise TypeError(f"{name} must be a floating-point array")
    return result


def _callback(function: Any, results: Any, *arrays: Array) -> Any:
    # vmap adds a leading axis to each array, of size one if it does not map it.
    return jax.pure_callback(function, results, *arrays, vmap_method="expand_dims")


def _outputs(problem: Problem, x: Array, _probe: Array) -> tuple[Array, Array]:
    def run(rows: Any) -> Any:
        batch = Batch(problem, np.asarray(rows, np.float64), keeps=False)
        return batch.outputs.astype(rows.dtype), batch.diverged

    shape = x.shape[:-1]
    results = (
        _Shape((*shape, problem.layout.output_size), x.dtype),
        _Shape(shape, bool),
    )
    outputs, diverged = _callback(run, results, x)
    return outputs, diverged


def _product(
    problem: Problem, kind: Product, x: Array, y: Array, *vectors: Array
) -> tuple[Array, Array]:
    """The product and, for a vjp, each environment's growth. x gave the outputs y."""

    def run(*arrays: Any) -> Any:
        rows, outputs, *others = (np.asarray(array, np.float64) for array in arrays)
        batch, dtype = Batch(problem, rows, keeps=True), arrays[0].dtype
        slack = max(_SAME_MOTION, float(_finfo(dtype).eps))
        again = batch.outputs.astype(dtype).astype(np.float64)
        if not np.allclose(again, outputs, slack, slack, equal_nan=True):
            raise _core.Error(
                "the motion is not that of the forward pass; leave the model as it is "
                "until the derivatives have been taken"
            )
        product = batch.product(kind, rows.shape[:-1], *others)
        growth = np.broadcast_to(batch.growth, product.shape[:-1])
        return product.astype(dtype), growth.astype(dtype)

    size = problem.layout.output_size if kind == "jvp" else x.shape[-1]
    results = _Shape((*x.shape[:-1], size), x.dtype), _Shape(x.shape[:-1], x.dtype)
    product, growth = _callback(run, results, x, y, *vectors)
    return product, growth


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _gradient(problem: Problem, x: Array, y: Array, w: Array) -> tuple[Array, Array]:
    return _product(problem, "vjp", x, y, w)


_gradient.defvjp(
    lambda problem, *saved: (_gradient(problem, *saved), saved),
    lambda problem, saved, v: (
        _product(problem, "hvp", *saved, v[0])[0],
        None,
        _product(problem, "jvp", *saved[:2], v[0])[0],
    ),
)


def _forward(
    problem: Problem, x: Array, probe: Array
) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
    outputs, diverged = _simulate(problem, x, probe)
    return (outputs, diverged), (x, jax.lax.stop_gradient(outputs))


_simulate = jax.custom_vjp(_outputs, nondiff_argnums=(0,))
_simulate.defvjp(
    _forward, lambda problem, saved, weights: _gradient(problem, *saved, weights[0])
)
