"""Whole motions and their derivatives, singly or in batches."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from mujoco import MjData, MjModel

from mjgrad import _core
from mjgrad._parameters import Parameters
from mjgrad._point import Loss, Policy
from mjgrad._types import Array, ArrayLike, Arrays

JacobianOutput: TypeAlias = Literal[
    "states",
    "sensors",
    "states_by_start",
    "states_by_parameters",
    "sensors_by_start",
    "sensors_by_parameters",
]

MEMORY_BUDGET = 128 << 20


@dataclasses.dataclass(frozen=True, eq=False)
class RolloutResult:
    """A batch puts its own axis before these shapes."""

    states: Array  # (steps + 1, nq + nv + na), from the start onwards.
    sensors: Array  # (steps + 1, nsensordata), or (steps + 1, 0) without uses_sensors.
    loss: Array  # ()


@dataclasses.dataclass(frozen=True, eq=False)
class RolloutGradient:
    """A batch puts its own axis before these shapes."""

    loss: Array  # ()
    by_start: Array  # (nx,), by the tangent state.
    by_initial_state: Array  # (nq + nv + na,), the same gradient by qpos itself.
    by_controls: Array  # (steps, nu)
    by_parameters: Array  # (np,), by the coordinates. Empty for an MjModel.
    states: Array  # (steps + 1, nq + nv + na)
    growth: Array  # (). Beyond about 1e5 the gradient is exact but of little use.
    # By an input that was given for each step, in its shape. Otherwise these are
    # empty, unless applied_forces asks for those by the forces in `data`.
    by_qfrc_applied: Array  # ([steps,] nv)
    by_xfrc_applied: Array  # ([steps,] nbody, 6)
    by_mocap_pos: Array = dataclasses.field(default_factory=lambda: np.empty(0))
    by_mocap_quat: Array = dataclasses.field(default_factory=lambda: np.empty(0))


def run(
    model: MjModel | Parameters,
    data: MjData,
    controls: ArrayLike | None,
    initial_state: ArrayLike | None,
    steps: int | None,
    outputs: Sequence[str],
    *,
    running_loss: Loss | None = None,
    final_loss: Loss | None = None,
    policy: Policy | None = None,
    by_states: ArrayLike | None = None,
    by_sensors: ArrayLike | None = None,
    uses_sensors: bool = False,
    time_of_impact: bool = False,
    eps: float = 1e-6,
    centered: bool = True,
    memory_budget: int = MEMORY_BUDGET,
    nthread: int = 1,
    qfrc_applied: ArrayLike | None = None,
    xfrc_applied: ArrayLike | None = None,
    mocap_pos: ArrayLike | None = None,
    mocap_quat: ArrayLike | None = None,
    first: int = 0,
    smooth: bool = False,
    reach: float = 0.0,
) -> Arrays:
    """The extension's one rollout function, with names for its arguments."""
    differentiates = "by_start" in outputs
    for method in ("control", "backward") if differentiates else ("control",):
        if policy is not None and not hasattr(policy, method):
            raise TypeError(f"policy must have the method {method} of mjgrad.Policy")
    return _core.rollout(
        model._core if isinstance(model, Parameters) else model,
        data,
        (controls, qfrc_applied, xfrc_applied, mocap_pos, mocap_quat),
        initial_state,
        steps,
        outputs,
        running_loss,
        final_loss,
        None if policy is None else policy.control,
        None if policy is None or not differentiates else policy.backward,
        by_states,
        by_sensors,
        uses_sensors,
        (time_of_impact, eps, centered, smooth, reach),
        memory_budget,
        nthread,
        first,
    )


def differentiate(
    model: MjModel | Parameters,
    data: MjData,
    controls: ArrayLike | None,
    initial_state: ArrayLike | None,
    steps: int | None,
    *,
    applied_forces: bool,
    **options: Any,
) -> RolloutGradient:
    """`run`, for the outputs of a RolloutGradient."""
    names = [field.name for field in dataclasses.fields(RolloutGradient)]
    # The extension's output for each field. The last four are optional.
    sources = {name: name for name in names[:-4]}
    for force in ("qfrc_applied", "xfrc_applied"):
        if options.get(force) is not None:
            sources[f"by_{force}"] = f"by_step_{force}"
        elif applied_forces:
            sources[f"by_{force}"] = f"by_{force}"
    has_pos = options.get("mocap_pos") is not None
    if options.get("mocap_quat") is not None:
        sources["by_mocap_quat"] = "by_step_mocap_quat"
    if has_pos or "by_mocap_quat" in sources:
        sources["by_pose"] = "by_step_mocap"
    wanted = list(sources.values())
    results = run(model, data, controls, initial_state, steps, wanted, **options)
    arrays = dict(zip(sources, results, strict=True))
    if has_pos:
        arrays["by_mocap_pos"] = arrays["by_pose"][..., :3].copy()
    empty = arrays["by_start"][..., :0]
    return RolloutGradient(*(arrays.get(name, empty) for name in names))


def rollout(
    model: MjModel | Parameters,
    data: MjData,
    controls: ArrayLike | None = None,
    *,
    initial_state: ArrayLike | None = None,
    steps: int | None = None,
    running_loss: Loss | None = None,
    final_loss: Loss | None = None,
    policy: Policy | None = None,
    uses_sensors: bool = False,
    time_of_impact: bool = False,
    nthread: int = 1,
    qfrc_applied: ArrayLike | None = None,
    xfrc_applied: ArrayLike | None = None,
    mocap_pos: ArrayLike | None = None,
    mocap_quat: ArrayLike | None = None,
    smooth: bool = False,
    reach: float = 0.0,
) -> RolloutResult:
    """Simulates with the converged steps that `transition` differentiates.

    A batch axis on any input array makes this a batch, which shares the arrays
    that have none.

    Args:
      model: The model, or Parameters for derivatives by them too.
      data: The start, which stays as it is. It also gives the time, the
        history of any delays, and the inputs that have no row for each step.
      controls: ([batch,] steps, nu). None holds data.ctrl.
      initial_state: ([batch,] nq + nv + na), in place of the state in `data`.
      steps: Needed only if no input has a row for each step.
      running_loss: Summed over points 0 to steps − 1.
      final_loss: At point `steps`.
      policy: Feedback, added to `controls`. mjcb_control is not called.
      uses_sensors: Compute the sensors, and show them to the losses.
      time_of_impact: Take the steps of step_toi.
      nthread: Threads for a batch. The results do not depend on it.
      qfrc_applied: ([batch,] steps, nv).
      xfrc_applied: ([batch,] steps, nbody, 6).
      mocap_pos: ([batch,] steps, nmocap, 3).
      mocap_quat: ([batch,] steps, nmocap, 4).
      smooth: As in `transition`. It changes derivatives, and never the motion.
      reach: Likewise.
    """
    states, loss, *sensors = run(
        model,
        data,
        controls,
        initial_state,
        steps,
        ("states", "loss", "sensors") if uses_sensors else ("states", "loss"),
        running_loss=running_loss,
        final_loss=final_loss,
        policy=policy,
        uses_sensors=uses_sensors,
        time_of_impact=time_of_impact,
        smooth=smooth,
        reach=reach,
        nthread=nthread,
        qfrc_applied=qfrc_applied,
        xfrc_applied=xfrc_applied,
        mocap_pos=mocap_pos,
        mocap_quat=mocap_quat,
    )
    return RolloutResult(states, sensors[0] if uses_sensors else states[..., :0], loss)


def rollout_gradient(
    model: MjModel | Parameters,
    data: MjData,
    controls: ArrayLike | None = None,
    *,
    initial_state: ArrayLike | None = None,
    steps: int | None = None,
    running_loss: Loss | None = None,
    final_loss: Loss | None = None,
    policy: Policy | None = None,
    uses_sensors: bool = False,
    applied_forces: bool = False,
    time_of_impact: bool = False,
    eps: float = 1e-6,
    centered: bool = True,
    memory_budget: int = MEMORY_BUDGET,
    nthread: int = 1,
    qfrc_applied: ArrayLike | None = None,
    xfrc_applied: ArrayLike | None = None,
    mocap_pos: ArrayLike | None = None,
    mocap_quat: ArrayLike | None = None,
    smooth: bool = False,
    reach: float = 0.0,
) -> RolloutGradient:
    """`rollout`, and the gradient of its loss.

    Each input that is given for each step gets its gradient. `applied_forces` adds
    those by data.qfrc_applied and data.xfrc_applied, which act throughout.
    Each thread keeps linearised steps up to `memory_budget` bytes, and
    simulates the others again. `eps` and `centered` are as in `transition`.
    """
    if running_loss is None and final_loss is None:
        raise ValueError("give running_loss or final_loss")
    return differentiate(
        model,
        data,
        controls,
        initial_state,
        steps,
        applied_forces=applied_forces,
        running_loss=running_loss,
        final_loss=final_loss,
        policy=policy,
        uses_sensors=uses_sensors,
        time_of_impact=time_of_impact,
        smooth=smooth,
        reach=reach,
        eps=eps,
        centered=centered,
        memory_budget=memory_budget,
        nthread=nthread,
        qfrc_applied=qfrc_applied,
        xfrc_applied=xfrc_applied,
        mocap_pos=mocap_pos,
        mocap_quat=mocap_quat,
    )


def rollout_vjp(
    model: MjModel | Parameters,
    data: MjData,
    controls: ArrayLike | None = None,
    *,
    initial_state: ArrayLike | None = None,
    steps: int | None = None,
    by_states: ArrayLike | None = None,
    by_sensors: ArrayLike | None = None,
    policy: Policy | None = None,
    applied_forces: bool = False,
    time_of_impact: bool = False,
    eps: float = 1e-6,
    centered: bool = True,
    memory_budget: int = MEMORY_BUDGET,
    nthread: int = 1,
    qfrc_applied: ArrayLike | None = None,
    xfrc_applied: ArrayLike | None = None,
    mocap_pos: ArrayLike | None = None,
    mocap_quat: ArrayLike | None = None,
    smooth: bool = False,
    reach: float = 0.0,
) -> RolloutGradient:
    """`rollout_gradient` of Σ by_states · states + Σ by_sensors · sensors.

    The weights have the shapes of `rollout`'s states and sensors. Given a loss's
    gradient by those, this finds its gradient by the inputs without calling
    into Python at each step.
    """
    if by_states is None and by_sensors is None:
        raise ValueError("give by_states or by_sensors")
    return differentiate(
        model,
        data,
        controls,
        initial_state,
        steps,
        applied_forces=applied_forces,
        by_states=by_states,
        by_sensors=by_sensors,
        policy=policy,
        time_of_impact=time_of_impact,
        smooth=smooth,
        reach=reach,
        eps=eps,
        centered=centered,
        memory_budget=memory_budget,
        nthread=nthread,
        qfrc_applied=qfrc_applied,
        xfrc_applied=xfrc_applied,
        mocap_pos=mocap_pos,
        mocap_quat=mocap_quat,
    )


def rollout_jacobians(
    model: MjModel | Parameters,
    data: MjData,
    controls: ArrayLike | None = None,
    outputs: Sequence[JacobianOutput] = ("states", "states_by_start"),
    *,
    initial_state: ArrayLike | None = None,
    steps: int | None = None,
    time_of_impact: bool = False,
    eps: float = 1e-6,
    centered: bool = True,
    nthread: int = 1,
    qfrc_applied: ArrayLike | None = None,
    xfrc_applied: ArrayLike | None = None,
    mocap_pos: ArrayLike | None = None,
    mocap_quat: ArrayLike | None = None,
    smooth: bool = False,
    reach: float = 0.0,
) -> Arrays:
    """Derivatives of the whole motion: a matrix for each of steps + 1 points."""
    valid = get_args(JacobianOutput)
    if any(name not in valid for name in outputs):
        raise ValueError(f"outputs must be a list from {valid}, not {outputs!r}")
    if not isinstance(model, Parameters) and any("_parameters" in n for n in outputs):
        raise TypeError("derivatives by parameters need a Parameters as the model")
    return run(
        model,
        data,
        controls,
        initial_state,
        steps,
        outputs,
        time_of_impact=time_of_impact,
        smooth=smooth,
        reach=reach,
        eps=eps,
        centered=centered,
        nthread=nthread,
        qfrc_applied=qfrc_applied,
        xfrc_applied=xfrc_applied,
        mocap_pos=mocap_pos,
        mocap_quat=mocap_quat,
    )
