"""SHAC's learning curves with each kind of gradient, over several seeds."""

import argparse
import pathlib
import runpy

import numpy as np
import torch

ROOT = pathlib.Path(__file__).parents[2]
MODELS = "cheetah", "driven_hopper"
REPORTS = 4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help="MJCF files")
    parser.add_argument("--iterations", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    shac = runpy.run_path(str(ROOT / "tools/python/examples/shac.py"))
    print("Distance in m at each quarter of the training: the median, and the range.")
    for path in arguments.models or [ROOT / f"models/{name}.xml" for name in MODELS]:
        task = shac["Task"](str(path))
        for gradient in shac["GRADIENTS"]:
            runs = [
                list(
                    shac["train"](
                        shac["Learner"](task, gradient, seed),
                        arguments.iterations,
                        REPORTS,
                    )
                )
                for seed in range(arguments.seeds)
            ]
            distances = np.array(
                [[score.distance for *_, score in run] for run in runs]
            )
            cells = [
                f"{np.median(d):.0f} ({d.min():.0f} to {d.max():.0f})"
                for d in distances.T
            ]
            seconds = np.median([run[-1][1] for run in runs])
            print(
                f"| {pathlib.Path(path).stem} | {gradient}", *cells, sep=" | ", end=""
            )
            upright = np.median([run[-1][2].duration for run in runs])
            print(f" | {upright:.1f} s upright | {seconds:.0f} CPU-s |", flush=True)


if __name__ == "__main__":
    main()
