"""The terms that whole-body controllers need."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

from mujoco import MjData, MjModel

from mjgrad import _core
from mjgrad._types import ArrayLike, Arrays, Out

WholeBodyOutput: TypeAlias = Literal[
    "position",
    "orientation",
    "velocity",
    "jacobian",
    "jacobian_rate",
    "drift",
    "acceleration",
    "centroidal_matrix",
    "centroidal_rate",
    "centroidal_drift",
    "coriolis",
    "mass_matrix_rate",
    "regressor",
    "inertial_parameters",
]


def whole_body(
    model: MjModel,
    data: MjData,
    frames: Sequence[_core.Frame] = (),
    outputs: Sequence[WholeBodyOutput] = ("jacobian", "drift"),
    *,
    out: Out = None,
    qacc: ArrayLike | None = None,
    centroidal_body: int = 0,
) -> Arrays:
    """Computes the named terms in one kinematic pass. It only reads `data`.

    Args:
      model: The model.
      data: The state. Its derived fields are not used.
      frames: The first axis of the outputs from `position` to `acceleration`.
      outputs: The terms to compute and return, in this order.
      out: A C-contiguous float64 array for each output, to write into.
      qacc: For `acceleration` and `regressor`. None means mj_forward's.
      centroidal_body: The top of the subtree whose momentum is wanted.
    """
    return _core.whole_body(model, data, frames, outputs, out, qacc, centroidal_body)


def estimate_jacobian_rates(
    model: MjModel,
    data: MjData,
    frames: Sequence[_core.Frame],
    outputs: Sequence[Literal["jacobian_rate", "drift"]] = ("jacobian_rate", "drift"),
    *,
    out: Out = None,
    eps: float = 1e-5,
    centered: bool = True,
) -> Arrays:
    """The cross-check of `whole_body`: differences of MuJoCo's own Jacobians."""
    return _core.estimate_jacobian_rates(
        model, data, frames, outputs, out, eps, centered
    )
