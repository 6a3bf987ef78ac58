"""Residuals and Jacobians in the form that mujoco.minimize takes."""

import dataclasses

import numpy as np
from mujoco import MjData

from mjgrad._core import Error
from mjgrad._parameters import Parameters
from mjgrad._rollout import JacobianOutput, rollout_jacobians
from mjgrad._types import Array, ArrayLike

# Every residual of a rejected step. The sum of their squares is still finite.
_REJECTED = 1e100


@dataclasses.dataclass
class SensorFit:
    """Fits the coordinates of `parameters` to recorded sensors.

        fit = SensorFit(parameters, data, controls, measured)
        x, _ = minimize.least_squares(
            parameters.coordinates, fit.residual, jacobian=fit.jacobian)
        parameters.coordinates = x

    Attributes:
      measured: ([batch,] points, nsensordata), from the start onwards. There
        are as many points as steps, or one more. NaN marks a missing reading.
      weights: Multiply the residuals, and broadcast to `measured`.

    The other attributes are as in `rollout`.
    """

    parameters: Parameters
    data: MjData
    controls: ArrayLike | None
    measured: ArrayLike
    _: dataclasses.KW_ONLY
    weights: ArrayLike = 1.0
    initial_state: ArrayLike | None = None
    time_of_impact: bool = False
    nthread: int = 1
    smooth: bool = False
    reach: float = 0.0

    def residual(self, x: Array) -> Array:
        """weights × (simulated − measured), with a column for each one of `x`.

        Where the model overflows or its motion diverges, every entry is 1e100, so
        that the optimiser rejects the step. The parameters then stay as they were.
        """
        columns = [self._try(column) for column in np.reshape(x, (len(x), -1)).T]
        return np.stack(columns, axis=1)

    def jacobian(self, x: Array, residual: Array | None = None) -> Array:
        """∂residual/∂x. The second argument is minimize's, and is not used."""
        _, seen, weights = self._readings()
        by_coordinates = self._simulate(np.ravel(x), "sensors_by_parameters")
        return np.asarray(weights[:, np.newaxis] * by_coordinates[seen])

    def _try(self, coordinates: Array) -> Array:
        measured, seen, weights = self._readings()
        before = self.parameters.coordinates
        try:
            simulated = self._simulate(coordinates, "sensors")
        except Error:
            # If the last point fails too, the fault is not the step's: it raises.
            self._simulate(before, "sensors")
            return np.full(weights.shape, _REJECTED)
        return np.asarray(weights * (simulated - measured)[seen])

    def _readings(self) -> tuple[Array, np.typing.NDArray[np.bool_], Array]:
        measured = np.asarray(self.measured, dtype=np.float64)
        if measured.ndim < 2:
            raise ValueError("measured must be ([batch,] points, nsensordata)")
        seen = ~np.isnan(measured)
        weights = np.asarray(self.weights, dtype=np.float64)
        return measured, seen, np.broadcast_to(weights, measured.shape)[seen]

    def _simulate(self, coordinates: Array, output: JacobianOutput) -> Array:
        shape = np.shape(self.measured)
        points = shape[-2]
        self.parameters.coordinates = coordinates
        (result,) = rollout_jacobians(
            self.parameters,
            self.data,
            self.controls,
            (output,),
            initial_state=self.initial_state,
            steps=points - 1 if self.controls is None else None,
            time_of_impact=self.time_of_impact,
            nthread=self.nthread,
            smooth=self.smooth,
            reach=self.reach,
        )
        full = result.shape if output == "sensors" else result.shape[:-1]
        if shape not in (full, (*full[:-2], full[-2] - 1, full[-1])):
            raise ValueError(
                f"measured must have shape {full}, or one point fewer, not {shape}"
            )
        return result[tuple(slice(size) for size in shape)]
