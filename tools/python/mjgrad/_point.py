"""What a rollout passes to losses and policies. The extension makes these."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple, Protocol, TypeAlias

from mjgrad._types import Array, ArrayLike


class Point(NamedTuple):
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
    sensordata: Array  # Empty unless the rollout was given sensors=True.


@dataclasses.dataclass(slots=True)
class PointGradient:
    """A gradient by the fields of a Point. It starts at zero.

    Fill or replace the arrays. `state` is by the tangent state, and adds to
    what `qpos`, `qvel` and `act` give.
    """

    qpos: Array
    qvel: Array
    act: Array
    ctrl: Array
    sensordata: Array
    state: Array


# Returns the loss at one point and fills in its gradient. It is called once for
# each point, in no fixed order.
Loss: TypeAlias = Callable[[Point, PointGradient], float]


class Policy(Protocol):
    """Closed-loop control: ctrl = the step's row of `controls` + feedback."""

    def control(self, point: Point, /) -> ArrayLike:
        """Returns the feedback. It may be called again for the same point."""

    def backward(
        self, point: Point, by_ctrl: Array, gradient: PointGradient, /
    ) -> None:
        """Writes (∂feedback/∂state)ᵀ by_ctrl into `gradient`.

        It is called once for each step, last first, so it can also add up the
        gradient by the policy's own weights. Only gradients need it.
        """
