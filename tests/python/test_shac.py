import runpy

import pytest
import scenes
import torch

shac = runpy.run_path(str(scenes.ROOT / "tools/python/examples/shac.py"))


def test_a_few_iterations_set_the_cheetah_running_on_stock_mujoco():
    torch.set_num_threads(1)
    task = shac["Task"](str(scenes.ROOT / "models/cheetah.xml"), speed=5)
    learner = shac["Learner"](task, "exact", 0)
    assert abs(shac["evaluate"](task, learner.actor).distance) < 0.5
    ((_, _, score),) = shac["train"](learner, 25, 1)
    assert score.distance > 3


def test_a_model_that_is_not_planar_is_refused():
    with pytest.raises(ValueError, match="two slides and a hinge"):
        shac["Task"](str(scenes.ROOT / "models/quadruped.xml"))
