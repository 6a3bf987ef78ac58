"""Batched steps and rollouts that PyTorch can differentiate.

They work with autograd, torch.func and checkpointing, up to second derivatives.
torch.compile leaves them out of its graphs.
The simulation runs on the CPU in float64. Results have the dtype and the device
of the state. The tensors' batch axes broadcast.
"""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from mujoco import MjData, MjModel
from torch import Tensor
from torch._compile import _disable_dynamo

from mjgrad import _autograd
from mjgrad._batch import Problem, Sensors
from mjgrad._parameters import Parameters
from mjgrad._rollout import MEMORY_BUDGET

__all__ = ["EnvStep", "Motion", "env_step", "rollout", "step"]


class Motion(NamedTuple):
    """As in mujoco.rollout: the state after each step, and the sensors before it."""

    states: Tensor
    sensors: Tensor  # Its last axis is empty without uses_sensors.


class EnvStep(NamedTuple):
    """Each environment after an action."""

    state: Tensor
    sensors: Tensor  # At that state. Its last axis is empty without uses_sensors.
    # Where this is true the state is that in `data`, and the sensors and all
    # gradients are zero.
    diverged: Tensor
    # NaN until a backward pass fills it in: the largest entry of the gradient by any
    # substep's state, over the largest that came in. On the CPU, in float64.
    growth: Tensor


def rollout(
    model: MjModel | Parameters,
    data: MjData,
    initial_state: Tensor,
    controls: Tensor,
    *,
    coordinates: Tensor | None = None,
    uses_sensors: bool = False,
    time_of_impact: bool = False,
    nthread: int = 1,
    smooth: bool = False,
    reach: float = 0.0,
    qfrc_applied: Tensor | None = None,
    xfrc_applied: Tensor | None = None,
    mocap_pos: Tensor | None = None,
    mocap_quat: Tensor | None = None,
    memory_budget: int = MEMORY_BUDGET,
) -> Motion:
    """mjgrad.rollout, differentiable by each of its tensors.

    Args:
      model: The model, or Parameters.
      data: Gives the time, and the forces and mocap poses that are None here.
      initial_state: ([batch,] nq + nv + na). Quaternions are normalised.
      controls: ([batch,] steps, nu).
      coordinates: ([batch,] np). Without a batch, the Parameters are moved there.
      uses_sensors: Compute the sensors too.
      time_of_impact: Take the steps of step_toi.
      nthread: Threads for a batch.
      smooth: Use the smoothed derivative, as in mjgrad.transition.
      reach: As there.
      qfrc_applied: ([batch,] steps, nv).
      xfrc_applied: ([batch,] steps, nbody, 6).
      mocap_pos: ([batch,] steps, nmocap, 3).
      mocap_quat: ([batch,] steps, nmocap, 4).
      memory_budget: Steps stay linearised for the backward pass while all calls
        together hold fewer bytes than this. It simulates the others again.

    Returns:
      states ([batch,] steps, nq + nv + na) and sensors ([batch,] steps, ·).
    """
    sensors = Sensors.BEFORE if uses_sensors else Sensors.NONE
    problem = Problem(
        model, data, sensors, time_of_impact, smooth, reach, nthread, memory_budget
    )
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
    state: Tensor,
    ctrl: Tensor,
    *,
    coordinates: Tensor | None = None,
    uses_sensors: bool = False,
    time_of_impact: bool = False,
    nthread: int = 1,
    smooth: bool = False,
    reach: float = 0.0,
    qfrc_applied: Tensor | None = None,
    xfrc_applied: Tensor | None = None,
    mocap_pos: Tensor | None = None,
    mocap_quat: Tensor | None = None,
    memory_budget: int = MEMORY_BUDGET,
) -> Motion:
    """A `rollout` of one step. Its tensors and results have no steps axis."""
    sensors = Sensors.BEFORE if uses_sensors else Sensors.NONE
    problem = Problem(
        model, data, sensors, time_of_impact, smooth, reach, nthread, memory_budget
    )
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
    state: Tensor,
    action: Tensor,
    *,
    substeps: int = 1,
    coordinates: Tensor | None = None,
    uses_sensors: bool = False,
    time_of_impact: bool = False,
    nthread: int = 1,
    smooth: bool = False,
    reach: float = 0.0,
    qfrc_applied: Tensor | None = None,
    xfrc_applied: Tensor | None = None,
    mocap_pos: Tensor | None = None,
    mocap_quat: Tensor | None = None,
    memory_budget: int = MEMORY_BUDGET,
) -> EnvStep:
    """`step` for learning: it holds its inputs for `substeps` steps.

    The sensors are those after the last, so a reward on them has a gradient by the
    action. An environment that diverges is marked, and raises no error.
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
        memory_budget,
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
    problem: Problem, tensors: Mapping[str, Tensor | None], *, has_steps: bool
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    if torch.compiler.is_dynamo_compiling():
        return _run_uncompiled(problem, tensors, has_steps=has_steps)
    given: dict[str, Tensor] = {}
    for index, (name, tensor) in enumerate(tensors.items()):
        if tensor is None and index >= 2:  # All but the state and the controls.
            continue
        if not isinstance(tensor, Tensor) or not tensor.is_floating_point():
            raise TypeError(f"{name} must be a floating-point tensor")
        given[name] = tensor
    problem.describe(given, has_steps=has_steps)
    moves = "coordinates" in given and given["coordinates"].ndim == 1
    return _autograd.simulate(problem, list(given.values()), moves=moves)


# torch.compiler.disable, without the second that it takes to import the compiler.
_run_uncompiled = _disable_dynamo(_run)
