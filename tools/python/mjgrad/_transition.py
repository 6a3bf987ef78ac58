"""Derivatives of one step."""

import dataclasses
from collections.abc import Sequence
from typing import Literal, TypeAlias

from mujoco import MjData, MjModel

from mjgrad import _core
from mjgrad._types import ArrayLike, Arrays, Out

TransitionOutput: TypeAlias = Literal[
    "A",
    "B",
    "C",
    "D",
    "next_state_by_qfrc_applied",
    "next_state_by_xfrc_applied",
    "next_state_by_mocap",
    "sensors_by_qfrc_applied",
    "sensors_by_xfrc_applied",
    "sensors_by_mocap",
]
AccelerationOutput: TypeAlias = Literal[
    "qacc_by_state",
    "qacc_by_ctrl",
    "act_dot_by_state",
    "act_dot_by_ctrl",
    "qacc_by_qfrc_applied",
    "qacc_by_xfrc_applied",
    "qacc_by_mocap",
]


def transition(
    model: MjModel,
    data: MjData,
    outputs: Sequence[TransitionOutput] = ("A", "B"),
    *,
    out: Out = None,
    time_of_impact: bool = False,
    eps: float = 1e-6,
    centered: bool = True,
    smooth: bool = False,
    reach: float = 0.0,
) -> Arrays:
    """The analytic derivative of one step, with its constraint solve converged.

    δx' = A δx + B δu and δsensors = C δx + D δu, as in mjd_transitionFD. What
    has no analytic form falls back to differences, and last_report() says so.

    Args:
      model: The model.
      data: The state and inputs, which stay as they are.
      outputs: The matrices to compute and return, in this order.
      out: A C-contiguous float64 array for each output, to write into.
      time_of_impact: Differentiate step_toi in place of mj_step.
      eps: The step of the parts that use differences.
      centered: Whether those differences are centred.
      smooth: Give the mean slope across the contacts and limits that switch or
        stiffen within the step. The motion is the same.
      reach: In m. With `smooth`, a contact that the motion misses by up to this
        distance pulls on the derivative.
    """
    options = time_of_impact, eps, centered, smooth, reach
    return _core.transition(model, data, outputs, out, options)


def transition_by_differences(
    model: MjModel,
    data: MjData,
    outputs: Sequence[TransitionOutput] = ("A", "B"),
    *,
    out: Out = None,
    time_of_impact: bool = False,
    eps: float = 1e-6,
    centered: bool = True,
    smooth: bool = False,
    reach: float = 0.0,
) -> Arrays:
    """`transition` by differences of whole converged steps: the reference."""
    options = time_of_impact, eps, centered, smooth, reach
    return _core.transition_by_differences(model, data, outputs, out, options)


def transition_batch(
    model: MjModel,
    data: MjData,
    states: ArrayLike,
    controls: ArrayLike | None = None,
    outputs: Sequence[TransitionOutput] = ("A", "B"),
    *,
    out: Out = None,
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
    """`transition` at each knot of a trajectory. Results have the knots first.

    `states` is (knots, nq + nv + na) and `controls` is (knots, nu). Knot k is k
    timesteps after `data`, which gives the other inputs. The applied forces and
    mocap poses may have a row for each knot too, as in `rollout`.
    """
    options = time_of_impact, eps, centered, smooth, reach
    rows = controls, qfrc_applied, xfrc_applied, mocap_pos, mocap_quat
    return _core.transition_batch(
        model, data, states, rows, outputs, out, options, nthread
    )


def step_toi(model: MjModel, data: MjData) -> None:
    """mj_step with contact and limit events resolved at their time of impact."""
    _core.step_toi(model, data)


def transition_jvp(
    model: MjModel,
    data: MjData,
    state: ArrayLike | None = None,
    ctrl: ArrayLike | None = None,
    outputs: Sequence[Literal["next_state", "sensors"]] = ("next_state", "sensors"),
    *,
    out: Out = None,
    time_of_impact: bool = False,
    eps: float = 1e-6,
    centered: bool = True,
    smooth: bool = False,
    reach: float = 0.0,
) -> Arrays:
    """[A B; C D] (state, ctrl), without forming the matrices. None is zero."""
    options = time_of_impact, eps, centered, smooth, reach
    return _core.transition_jvp(model, data, state, ctrl, options, outputs, out)


def transition_vjp(
    model: MjModel,
    data: MjData,
    next_state: ArrayLike | None = None,
    sensors: ArrayLike | None = None,
    outputs: Sequence[Literal["state", "ctrl"]] = ("state", "ctrl"),
    *,
    out: Out = None,
    time_of_impact: bool = False,
    eps: float = 1e-6,
    centered: bool = True,
    smooth: bool = False,
    reach: float = 0.0,
) -> Arrays:
    """[A B; C D]ᵀ (next_state, sensors), likewise."""
    options = time_of_impact, eps, centered, smooth, reach
    return _core.transition_vjp(model, data, next_state, sensors, options, outputs, out)


def acceleration(
    model: MjModel,
    data: MjData,
    outputs: Sequence[AccelerationOutput] = ("qacc_by_state", "qacc_by_ctrl"),
    *,
    out: Out = None,
    eps: float = 1e-6,
    centered: bool = True,
) -> Arrays:
    """Derivatives of mj_forward's results, for continuous-time methods."""
    return _core.acceleration(
        model, data, outputs, out, (False, eps, centered, False, 0)
    )


@dataclasses.dataclass(frozen=True)
class BlockCheck:
    """The worst entry of a matrix. Row and column are -1 if it was not given."""

    error: float  # The worst entry's, relative to the largest of its own block.
    row: int
    column: int


@dataclasses.dataclass(frozen=True)
class TransitionCheck:
    smooth: bool  # If false, differences cannot judge this state.
    A: BlockCheck
    B: BlockCheck
    C: BlockCheck
    D: BlockCheck


def check_transition(
    model: MjModel,
    data: MjData,
    A: ArrayLike | None = None,
    B: ArrayLike | None = None,
    C: ArrayLike | None = None,
    D: ArrayLike | None = None,
    *,
    time_of_impact: bool = False,
) -> TransitionCheck:
    """Compares matrices from any source with central differences."""
    options = time_of_impact, 1e-6, True, False, 0.0
    judged, blocks = _core.check_transition(model, data, A, B, C, D, options)
    return TransitionCheck(judged, *(BlockCheck(*block) for block in blocks))
