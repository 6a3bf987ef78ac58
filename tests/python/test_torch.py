import runpy
from typing import Any

import numpy as np
import pytest
import scenes
import torch

import mjgrad.torch


def leaves(*arrays: Any) -> tuple[torch.Tensor, ...]:
    return tuple(torch.tensor(array, requires_grad=True) for array in arrays)


def gradcheck(function: Any, *arrays: Any) -> bool:
    return torch.autograd.gradcheck(function, leaves(*arrays), atol=1e-6, rtol=1e-5)


def test_batched_step_passes_gradcheck() -> None:
    model, data = scenes.walker()
    states = mjgrad.rollout(model, data, steps=1).states
    states[1, 3:7] *= 1.5  # MuJoCo normalises it.
    assert gradcheck(
        lambda x, u: mjgrad.torch.step(model, data, x, u, uses_sensors=True, nthread=2),
        states,
        scenes.random_controls(2),
    )
    assert mjgrad.last_report().analytic


def test_rollout_with_a_shared_start_and_parameters_passes_gradcheck() -> None:
    _, data = scenes.walker()
    parameters = scenes.walker_parameters()
    assert gradcheck(
        lambda x, u, p: mjgrad.torch.rollout(
            parameters, data, x, u, coordinates=p, uses_sensors=True
        ),
        scenes.state_of(data),
        scenes.random_controls(2, 3),
        np.array([0.1, -0.2]),
    )


def test_rollout_through_an_impact_passes_gradcheck() -> None:
    model, data = scenes.about_to_bounce()
    assert gradcheck(
        lambda x: mjgrad.torch.rollout(model, data, x, torch.zeros(3, 0)).states,
        scenes.state_of(data),
    )
    assert mjgrad.last_report().events


def test_backward_ignores_changes_to_data_and_refuses_those_to_the_model() -> None:
    model, data = scenes.walker()
    inputs = leaves(scenes.state_of(data).astype(np.float32), scenes.random_controls(4))
    total = mjgrad.torch.rollout(model, data, *inputs).states.sum()
    assert total.dtype == torch.float32
    expected = torch.autograd.grad(total, inputs, retain_graph=True)
    data.qfrc_applied = 1
    actual = torch.autograd.grad(total, inputs, retain_graph=True)
    assert all(map(torch.equal, actual, expected))
    model.opt.gravity[0] = 1
    with pytest.raises(mjgrad.Error, match="not that of the forward pass"):
        torch.autograd.grad(total, inputs)


def test_integer_tensors_are_refused() -> None:
    with pytest.raises(TypeError, match="state must be a floating-point tensor"):
        mjgrad.torch.step(*scenes.walker(), torch.arange(23), torch.zeros(2))


def test_example_learns() -> None:
    example = runpy.run_path(str(scenes.ROOT / "tools/python/examples/train_policy.py"))
    before, after = example["train"](60)
    assert after < 0.1 * before
