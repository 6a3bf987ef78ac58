"""What mjgrad.torch's forward and backward passes cost, on a driven cheetah."""

import argparse
import functools
import itertools
import pathlib
import statistics
import time
from collections.abc import Callable

import mujoco
import mujoco.rollout
import numpy as np
import torch

import mjgrad.torch

CHEETAH = pathlib.Path(__file__).parents[2] / "models/cheetah.xml"
ENVIRONMENTS = 16
ACTIONS = 32
SUBSTEPS = 5


class Workloads:
    """The same motions: from where random actions led, under more of them."""

    def __init__(self, path: str) -> None:
        self.model = m = mujoco.MjModel.from_xml_path(path)
        self.data = mujoco.MjData(m)
        shape = 2, ENVIRONMENTS, ACTIONS, m.nu
        actions = np.random.default_rng(0).uniform(-1, 1, shape)
        warm_up, self.controls = actions.repeat(SUBSTEPS, axis=2)
        self.start = mjgrad.rollout(m, self.data, warm_up).states[:, -1]

    def stock(self) -> None:
        timed = np.c_[np.zeros(ENVIRONMENTS), self.start]
        mujoco.rollout.rollout(self.model, self.data, timed, self.controls)

    def rollout(self, nthread: int = 1) -> None:
        controls = torch.tensor(self.controls, requires_grad=True)
        motion = mjgrad.torch.rollout(
            self.model, self.data, torch.tensor(self.start), controls, nthread=nthread
        )
        torch.autograd.backward(motion.states[:, -1].sum())

    def env_steps(
        self, nthread: int = 1, *, substeps: int, sensors: bool = False
    ) -> None:
        state, readings = torch.tensor(self.start), []
        actions = torch.tensor(self.controls[:, ::substeps], requires_grad=True)
        for action in actions.unbind(1):
            state, reading, _, _ = mjgrad.torch.env_step(
                self.model,
                self.data,
                state,
                action,
                substeps=substeps,
                uses_sensors=sensors,
                nthread=nthread,
            )
            readings.append(reading)
        torch.autograd.backward((torch.stack(readings) if sensors else state).sum())


def times(
    works: dict[str, Callable[[], None]], clock: Callable[[], float], rounds: int
) -> dict[str, list[float]]:
    """The workloads take turns, after one round to warm up."""
    spent: dict[str, list[float]] = {name: [] for name in works}
    for _ in range(rounds + 1):
        for name, work in works.items():
            began = clock()
            work()
            spent[name].append(clock() - began)
    return {name: values[1:] for name, values in spent.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default=str(CHEETAH))
    parser.add_argument("--rounds", type=int, default=15)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    w = Workloads(arguments.model)
    works: dict[str, Callable[..., None]] = {"rollout": w.rollout}
    for substeps, sensors in itertools.product((SUBSTEPS, 1), (False, True)):
        if sensors and w.model.nsensor == 0:
            continue
        works[f"env_step, substeps={substeps}, uses_sensors={sensors}"] = (
            functools.partial(w.env_steps, substeps=substeps, sensors=sensors)
        )
    cpu = times({"mj_step": w.stock, **works}, time.process_time, arguments.rounds)
    step = statistics.median(cpu["mj_step"])
    print(f"mj_step: {1e6 * step / (ENVIRONMENTS * ACTIONS * SUBSTEPS):.1f} µs")
    for name, work in works.items():
        pair: dict[str, Callable[[], None]] = {
            "one": work,
            "two": functools.partial(work, 2),
        }
        wall = times(pair, time.perf_counter, arguments.rounds)
        print(
            f"{name}: {statistics.median(cpu[name]) / step:.2f} mj_steps a step; two "
            f"threads are {min(wall['one']) / min(wall['two']):.2f}× as fast, at best"
        )


if __name__ == "__main__":
    main()
