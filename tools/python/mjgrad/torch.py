"""Batched steps and rollouts that PyTorch can differentiate.

The simulation runs on the CPU in float64. Results have the dtype and the device
of the state. Only first derivatives exist.
"""

import dataclasses
from typing import Any, NamedTuple

import mujoco
import numpy as np
import torch

import mjgrad
from mjgrad._types import Array

__all__ = ["Motion", "rollout", "step"]

_INPUTS = mujoco.mjtState.mjSTATE_INTEGRATION


class Motion(NamedTuple):
    """As in mujoco.rollout: the state after each step, and the sensors before it."""

    states: torch.Tensor
    sensors: torch.Tensor  # Its last axis is empty without uses_sensors.


def _to_numpy(tensor: torch.Tensor) -> Array:
    return np.asarray(tensor.detach().to("cpu", torch.float64).numpy())


def _inputs_of(data: mujoco.MjData) -> Array:
    inputs = np.empty(mujoco.mj_stateSize(data.model, _INPUTS))
    mujoco.mj_getState(data.model, data, inputs, _INPUTS)
    return inputs


@dataclasses.dataclass
class _Setup:
    model: mujoco.MjModel | mjgrad.Parameters
    data: mujoco.MjData
    uses_sensors: bool
    time_of_impact: bool
    nthread: int
    smooth: bool
    reach: float

    def arguments(
        self,
        state: torch.Tensor,
        controls: torch.Tensor,
        coordinates: torch.Tensor | None,
    ) -> dict[str, Any]:
        """Moves the parameters, and returns what both passes give to mjgrad."""
        if coordinates is not None:
            if not isinstance(self.model, mjgrad.Parameters):
                raise TypeError("coordinates need a Parameters as the model")
            if not np.array_equal(self.model.coordinates, _to_numpy(coordinates)):
                self.model.coordinates = _to_numpy(coordinates)
        return {
            "model": self.model,
            "data": self.data,
            "controls": _to_numpy(controls),
            "initial_state": _to_numpy(state),
            "time_of_impact": self.time_of_impact,
            "nthread": self.nthread,
            "smooth": self.smooth,
            "reach": self.reach,
        }


class _Rollout(torch.autograd.Function):
    """Keeps only the motion, and linearises it when the gradient is wanted."""

    @staticmethod
    def forward(
        ctx: Any,
        state: torch.Tensor,
        controls: torch.Tensor,
        coordinates: torch.Tensor | None,
        setup: _Setup,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        arguments = setup.arguments(state, controls, coordinates)
        result = mjgrad.rollout(**arguments, uses_sensors=setup.uses_sensors)
        ctx.save_for_backward(state, controls, coordinates)
        ctx.setup, ctx.inputs, ctx.states = setup, _inputs_of(setup.data), result.states
        return state.new_tensor(result.states), state.new_tensor(result.sensors)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(
        ctx: Any, by_states: torch.Tensor, by_sensors: torch.Tensor
    ) -> tuple[torch.Tensor | None, ...]:
        setup = ctx.setup
        if not np.array_equal(_inputs_of(setup.data), ctx.inputs):
            setup = dataclasses.replace(setup, data=mujoco.MjData(setup.data.model))
            mujoco.mj_setState(setup.data.model, setup.data, ctx.inputs, _INPUTS)
        result = mjgrad.rollout_vjp(
            **setup.arguments(*ctx.saved_tensors),
            by_states=_to_numpy(by_states),
            by_sensors=_to_numpy(by_sensors) if setup.uses_sensors else None,
        )
        if not np.allclose(result.states, ctx.states, rtol=1e-9, atol=1e-9):
            raise mjgrad.Error(
                "the motion is not that of the forward pass; leave the model as it "
                "is until backward() has run"
            )
        # An input that the batch shares gets the sum of its gradients.
        gradients = result.by_initial_state, result.by_controls, result.by_parameters
        by_inputs = [
            None if x is None else x.new_tensor(gradient).sum_to_size(x.shape)
            for x, gradient in zip(ctx.saved_tensors, gradients, strict=True)
        ]
        return (*by_inputs, None)


def rollout(
    model: mujoco.MjModel | mjgrad.Parameters,
    data: mujoco.MjData,
    initial_state: torch.Tensor,
    controls: torch.Tensor,
    *,
    coordinates: torch.Tensor | None = None,
    uses_sensors: bool = False,
    time_of_impact: bool = False,
    nthread: int = 1,
    smooth: bool = False,
    reach: float = 0.0,
) -> Motion:
    """mjgrad.rollout, differentiable by each of its tensors.

    Args:
      model: The model, or Parameters.
      data: Gives the time, the applied forces and the mocap poses.
      initial_state: ([batch,] nq + nv + na). Quaternions are normalised.
      controls: ([batch,] steps, nu).
      coordinates: (np,). The Parameters are moved there.
      uses_sensors: Compute the sensors too.
      time_of_impact: Take the steps of step_toi.
      nthread: Threads for a batch.
      smooth: Use the smoothed derivative, as in mjgrad.transition.
      reach: As there.

    Returns:
      states ([batch,] steps, nq + nv + na) and sensors ([batch,] steps, ·).
    """
    _require_floats(initial_state=initial_state, controls=controls)
    if coordinates is not None:
        _require_floats(coordinates=coordinates)
    setup = _Setup(model, data, uses_sensors, time_of_impact, nthread, smooth, reach)
    states, readings = _Rollout.apply(initial_state, controls, coordinates, setup)  # type: ignore[no-untyped-call]
    return Motion(states[..., 1:, :], readings[..., :-1, :])


def step(
    model: mujoco.MjModel | mjgrad.Parameters,
    data: mujoco.MjData,
    state: torch.Tensor,
    ctrl: torch.Tensor,
    *,
    coordinates: torch.Tensor | None = None,
    uses_sensors: bool = False,
    time_of_impact: bool = False,
    nthread: int = 1,
    smooth: bool = False,
    reach: float = 0.0,
) -> Motion:
    """A `rollout` of one step. Neither `ctrl` nor the results have a steps axis."""
    _require_floats(state=state, ctrl=ctrl)
    states, readings = rollout(
        model,
        data,
        state,
        ctrl.unsqueeze(-2),
        coordinates=coordinates,
        uses_sensors=uses_sensors,
        time_of_impact=time_of_impact,
        smooth=smooth,
        reach=reach,
        nthread=nthread,
    )
    return Motion(states.squeeze(-2), readings.squeeze(-2))


def _require_floats(**tensors: object) -> None:
    for name, tensor in tensors.items():
        if not isinstance(tensor, torch.Tensor) or not tensor.is_floating_point():
            raise TypeError(f"{name} must be a floating-point tensor")
