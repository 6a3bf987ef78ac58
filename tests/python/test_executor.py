"""Batches on a Dask cluster of two worker processes, on loopback."""

import concurrent.futures
import dataclasses
import os
import pathlib
from typing import Any

import numpy as np
import pytest
import scenes

import mjgrad


@dataclasses.dataclass
class LossThatEndsItsWorker:
    """Ends the process that first reaches rollout 3."""

    marker: pathlib.Path

    def __call__(
        self, point: mjgrad.RolloutPoint, gradient: mjgrad.PointGradient
    ) -> float:
        if point.rollout == 3 and not self.marker.exists():
            self.marker.write_text(str(os.getpid()))
            os._exit(1)
        return scenes.loss(point, gradient)


def assert_equal(
    actual: mjgrad.RolloutGradient, expected: mjgrad.RolloutGradient
) -> None:
    assert expected.by_start.any()
    for name, array in vars(expected).items():
        np.testing.assert_array_equal(getattr(actual, name), array, strict=True)


def test_model_with_a_plugin_equals_one_process(client: Any) -> None:
    model, data = scenes.about_to_bounce()
    data.xfrc_applied[1, 0] = 3
    starts = scenes.state_of(data) + np.outer(np.arange(5), np.eye(13)[2]) * 1e-3
    problem: Any = {"initial_state": starts, "steps": 4, "final_loss": scenes.loss}
    problem["applied_forces"] = True
    actual, report = mjgrad.map_rollout_gradient(
        client.get_executor(), model, data, chunk_size=2, **problem
    )
    assert_equal(actual, mjgrad.rollout_gradient(model, data, **problem))
    assert actual.by_xfrc_applied[:, 1].any()
    assert report == mjgrad.last_report()
    assert len(report.events) == 5


def test_parameters_are_made_on_the_workers(client: Any) -> None:
    _, data = scenes.walker()
    problem: Any = {"controls": scenes.random_controls(4, 5), "final_loss": scenes.loss}
    actual, _ = mjgrad.map_rollout_gradient(
        client.get_executor(), scenes.walker_parameters, data, chunk_size=3, **problem
    )
    assert actual.by_parameters.all()
    assert_equal(
        actual, mjgrad.rollout_gradient(scenes.walker_parameters(), data, **problem)
    )


def test_error_names_the_rollout_in_the_whole_batch(client: Any) -> None:
    controls = scenes.random_controls(6, 3)
    controls[5, 1] = np.nan
    with pytest.raises(mjgrad.Error, match="rollout 5: at step 1"):
        mjgrad.map_rollout_gradient(
            client.get_executor(),
            *scenes.walker(),
            controls,
            final_loss=scenes.loss,
            chunk_size=2,
        )


def test_results_survive_a_lost_worker(client: Any, tmp_path: pathlib.Path) -> None:
    model, data = scenes.walker()
    controls = scenes.random_controls(9, 5)
    workers = set(client.run(os.getpid).values())
    assert len(workers - {os.getpid()}) == 2
    loss = LossThatEndsItsWorker(tmp_path / "lost")
    actual, _ = mjgrad.map_rollout_gradient(
        client.get_executor(), model, data, controls, running_loss=loss, chunk_size=2
    )
    assert int(loss.marker.read_text()) in workers
    assert_equal(
        actual, mjgrad.rollout_gradient(model, data, controls, running_loss=scenes.loss)
    )


def test_a_batch_axis_is_needed() -> None:
    with (
        concurrent.futures.ThreadPoolExecutor(1) as pool,
        pytest.raises(ValueError, match="batch axis"),
    ):
        mjgrad.map_rollout_gradient(
            pool, *scenes.walker(), steps=1, final_loss=scenes.loss
        )
