"""What a rollout passes to losses and policies. The extension makes these."""

import dataclasses
from collections.abc import Callable
from typing import Protocol, TypeAlias

import numpy as np

from mjgrad._types import Array, ArrayLike


def _no_bodies() -> Array:
    return np.zeros((0, 3))


@dataclasses.dataclass(slots=True, eq=False)
class RolloutPoint:
    """The motion at the start of one step. The arrays are copies.

    At the end, `step` is the number of steps and `ctrl` is the last step's.
    """

    rollout: int  # Its index in the batch.
    step: int
    time: float
    qpos: Array
    qvel: Array
    act: Array
    ctrl: Array
    sensordata: Array  # Empty without uses_sensors.
    # (nbody, 3): what rigid impacts give each body in this step, in N s.
    impulse: Array = dataclasses.field(default_factory=_no_bodies)


@dataclasses.dataclass(slots=True, eq=False)
class PointGradient:
    """A gradient by the fields of a RolloutPoint. It starts at zero.

    Fill or replace the arrays. `state` is by the tangent state, and adds to
    what `qpos`, `qvel` and `act` give.
    """

    qpos: Array
    qvel: Array
    act: Array
    ctrl: Array
    sensordata: Array
    state: Array
    impulse: Array = dataclasses.field(default_factory=_no_bodies)


# Returns the loss at one point and fills in its gradient. It is called once for
# each point, in no fixed order.
Loss: TypeAlias = Callable[[RolloutPoint, PointGradient], float]


class Policy(Protocol):
    """Closed-loop control: ctrl = the step's row of `controls` + feedback."""

    def control(self, point: RolloutPoint, /) -> ArrayLike:
        """Returns the feedback. It may be called again for the same point."""

    def backward(
        self, point: RolloutPoint, by_ctrl: Array, gradient: PointGradient, /
    ) -> None:
        """Writes (∂feedback/∂state)ᵀ by_ctrl into `gradient`.

        It is called once for each step, last first, so it can also add up the
        gradient by the policy's own weights. Only gradients need it.
        """
