"""SHAC's learning curves with each kind of gradient, over several seeds."""

import argparse
import pathlib
import runpy
from collections.abc import Sequence

import numpy as np
import torch

ROOT = pathlib.Path(__file__).parents[2]
REPORTS = 4


def spread(values: Sequence[float]) -> str:
    return f"{np.median(values):.0f} ({min(values):.0f} to {max(values):.0f})"


def main() -> None:
    shac = runpy.run_path(str(ROOT / "tools/python/examples/shac.py"))
    kinds = shac["GRADIENTS"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="an MJCF file")
    parser.add_argument("--speed", type=float, default=shac["SPEED"], help="in m/s")
    parser.add_argument("--iterations", type=int, default=300)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--gradients", nargs="+", choices=kinds, default=kinds)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    task = shac["Task"](arguments.model, arguments.speed)
    print(
        "The median and the range of: metres at each quarter of the training; then, "
        "at its end, seconds upright, flights, per cent airborne and CPU-seconds."
    )
    for gradient in arguments.gradients:
        rows = []
        for seed in range(arguments.seeds):
            learner = shac["Learner"](task, gradient, seed)
            run = list(shac["train"](learner, arguments.iterations, REPORTS))
            _, spent, last = run[-1]
            end = last.duration, last.flights, 100 * last.airborne, spent
            rows.append([*(score.distance for *_, score in run), *end])
        print(gradient, *map(spread, zip(*rows, strict=True)), sep=" | ", flush=True)


if __name__ == "__main__":
    main()
