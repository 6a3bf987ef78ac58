"""Derivatives of inverse dynamics."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

from mujoco import MjData, MjModel

from mjgrad import _core
from mjgrad._types import Arrays, Out

InverseOutput: TypeAlias = Literal[
    "DfDq", "DfDv", "DfDa", "DsDq", "DsDv", "DsDa", "DmDq"
]


def inverse(
    model: MjModel,
    data: MjData,
    outputs: Sequence[InverseOutput] = ("DfDq", "DfDv", "DfDa"),
    *,
    out: Out = None,
    actuation: bool = False,
    eps: float = 1e-6,
) -> Arrays:
    """The derivative of mj_inverse, in place of mjd_inverseFD.

    As there, and unlike elsewhere in mjgrad, rows are inputs.

    Args:
      model: The model. Under mjENBL_INVDISCRETE, qacc is the mean over a step.
      data: The state and qacc, which stay as they are.
      outputs: The arrays to compute and return, in this order: of the force (f),
        the sensors (s) or M's stored entries (m), by qpos (q), qvel (v) or qacc (a).
      out: A C-contiguous float64 array for each output, to write into.
      actuation: Whether to subtract qfrc_actuator from the force.
      eps: For the parts that fall back to finite differences.
    """
    return _core.inverse(model, data, outputs, out, actuation, eps)
