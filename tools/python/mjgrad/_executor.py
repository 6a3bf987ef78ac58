"""Spreads a batch of rollout gradients over processes or machines."""

import concurrent.futures
import dataclasses
import pickle
from collections.abc import Callable
from typing import Any

import mujoco
import numpy as np

from mjgrad._parameters import Parameters
from mjgrad._point import Loss
from mjgrad._report import Report, last_report, merge_reports
from mjgrad._rollout import MEMORY_BUDGET, RolloutGradient, differentiate
from mjgrad._types import Array, ArrayLike

_INPUTS = mujoco.mjtState.mjSTATE_INTEGRATION


@dataclasses.dataclass(frozen=True)
class _Job:
    """What all chunks share. A chunk depends on nothing else, so it can be rerun."""

    # A model is sent as bytes so that a worker has imported this module, and so
    # registered the plugins, before it loads the model.
    model: bytes | Callable[[], mujoco.MjModel | Parameters]
    inputs: Array
    steps: int | None
    options: dict[str, Any]

    def __call__(
        self, first: int, arrays: dict[str, Any]
    ) -> tuple[RolloutGradient, Report]:
        model = self.model() if callable(self.model) else pickle.loads(self.model)
        compiled = model.make_model() if isinstance(model, Parameters) else model
        if mujoco.mj_stateSize(compiled, _INPUTS) != self.inputs.size:
            raise ValueError("data was made for another model")
        data = mujoco.MjData(compiled)
        mujoco.mj_setState(compiled, data, self.inputs, _INPUTS)
        gradient = differentiate(
            model,
            data,
            steps=self.steps,
            first=first,
            **arrays,
            **self.options,
        )
        return gradient, last_report()


def map_rollout_gradient(
    executor: concurrent.futures.Executor,
    model: mujoco.MjModel | Callable[[], mujoco.MjModel | Parameters],
    data: mujoco.MjData,
    controls: ArrayLike | None = None,
    *,
    initial_state: ArrayLike | None = None,
    steps: int | None = None,
    running_loss: Loss | None = None,
    final_loss: Loss | None = None,
    uses_sensors: bool = False,
    applied_forces: bool = False,
    time_of_impact: bool = False,
    eps: float = 1e-6,
    centered: bool = True,
    memory_budget: int = MEMORY_BUDGET,
    nthread: int = 1,
    chunk_size: int = 16,
    qfrc_applied: ArrayLike | None = None,
    xfrc_applied: ArrayLike | None = None,
    mocap_pos: ArrayLike | None = None,
    mocap_quat: ArrayLike | None = None,
    smooth: bool = False,
    reach: float = 0.0,
) -> tuple[RolloutGradient, Report]:
    """`rollout_gradient` of a batch, as tasks of `chunk_size` rollouts each.

    `executor` may be Dask's `client.get_executor()`, or a pool of processes.
    Parameters cannot be pickled, so `model` may be a function that makes them
    on the worker. The losses must be picklable and free of side effects.

    Returns:
      The same gradients as one process gives, and the report of all of them.
    """
    if not isinstance(model, mujoco.MjModel) and not callable(model):
        raise TypeError(
            "model must be an MjModel, or a function that returns one or a Parameters"
        )
    if not isinstance(data, mujoco.MjData):
        raise TypeError("data must be a mujoco.MjData")
    if running_loss is None and final_loss is None:
        raise ValueError("give running_loss or final_loss")
    if chunk_size < 1:
        raise ValueError("chunk_size must be at least 1")
    given = {  # Each with its number of axes in a batch.
        "controls": (controls, 3),
        "initial_state": (initial_state, 2),
        "qfrc_applied": (qfrc_applied, 3),
        "xfrc_applied": (xfrc_applied, 4),
        "mocap_pos": (mocap_pos, 4),
        "mocap_quat": (mocap_quat, 4),
    }
    arrays = {n: None if a is None else np.asarray(a) for n, (a, _) in given.items()}
    batched = {
        n: a for n, a in arrays.items() if a is not None and a.ndim == given[n][1]
    }
    sizes = {len(a) for a in batched.values()}
    if len(sizes) != 1:
        raise ValueError("controls or initial_state needs a batch axis, of one size")

    inputs = np.empty(mujoco.mj_stateSize(data.model, _INPUTS))
    mujoco.mj_getState(data.model, data, inputs, _INPUTS)
    job = _Job(
        model if callable(model) else pickle.dumps(model),
        inputs,
        steps,
        {
            "running_loss": running_loss,
            "final_loss": final_loss,
            "uses_sensors": uses_sensors,
            "applied_forces": applied_forces,
            "time_of_impact": time_of_impact,
            "smooth": smooth,
            "reach": reach,
            "eps": eps,
            "centered": centered,
            "memory_budget": memory_budget,
            "nthread": nthread,
        },
    )
    futures = []
    try:
        for first in range(0, max(sizes.pop(), 1), chunk_size):
            chunk = {n: a[first : first + chunk_size] for n, a in batched.items()}
            futures.append(executor.submit(job, first, {**arrays, **chunk}))
        gradients, reports = zip(*(future.result() for future in futures), strict=True)
    finally:
        for future in futures:
            future.cancel()
    fields = (
        np.concatenate([getattr(gradient, field.name) for gradient in gradients])
        for field in dataclasses.fields(RolloutGradient)
    )
    return RolloutGradient(*fields), merge_reports(reports)
