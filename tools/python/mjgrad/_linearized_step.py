"""A step that is taken and linearised once."""

from collections.abc import Sequence
from typing import Literal

from mujoco import MjData, MjModel

from mjgrad import _core
from mjgrad._transition import TransitionOutput
from mjgrad._types import Array, ArrayLike, Arrays, Out


class LinearizedStep:
    """One step's result, and then its matrices and any number of products.

    Later changes to the model or the data do not reach it. After each method,
    last_report() is the step's report.

    Attributes:
      next_state: qpos, qvel and act after the step.
      sensors: At the step's start. Empty unless they were linearised.
    """

    def __init__(
        self,
        model: MjModel,
        data: MjData,
        *,
        sensors: bool = True,
        external: bool = False,
        time_of_impact: bool = False,
        eps: float = 1e-6,
        centered: bool = True,
        smooth: bool = False,
        reach: float = 0.0,
    ) -> None:
        """Takes the step that `transition` differentiates. `data` stays as it is.

        `sensors` linearises the sensors too, and `external` does so by the applied
        forces and the mocap poses. Each costs time.
        """
        options = time_of_impact, eps, centered, smooth, reach
        self._core = _core.LinearizedStep(model, data, sensors, external, options)
        self.next_state: Array = self._core.next_state()
        self.sensors: Array = self._core.sensors()

    def jacobians(
        self, outputs: Sequence[TransitionOutput] = ("A", "B"), *, out: Out = None
    ) -> Arrays:
        """As `transition`."""
        return self._core.jacobians(outputs, out)

    def jvp(
        self,
        state: ArrayLike | None = None,
        ctrl: ArrayLike | None = None,
        outputs: Sequence[Literal["next_state", "sensors"]] = ("next_state", "sensors"),
        *,
        out: Out = None,
    ) -> Arrays:
        """As `transition_jvp`."""
        return self._core.jvp(state, ctrl, outputs, out)

    def vjp(
        self,
        next_state: ArrayLike | None = None,
        sensors: ArrayLike | None = None,
        outputs: Sequence[Literal["state", "ctrl"]] = ("state", "ctrl"),
        *,
        out: Out = None,
    ) -> Arrays:
        """As `transition_vjp`."""
        return self._core.vjp(next_state, sensors, outputs, out)
