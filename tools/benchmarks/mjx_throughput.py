"""Gradient steps for each CPU-second, with mjgrad.jax or with MJX.

Both differentiate the same rollouts under jit, in float64. Each runs in its own
environment, since conda-forge's MJX needs an older MuJoCo. docs/learning.md has
the commands.
"""

import argparse
import pathlib
import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

CHEETAH = pathlib.Path(__file__).parents[2] / "models/cheetah.xml"
STEPS = 50

Motion = Callable[[jax.Array], Any]  # From a rollout's controls to its last qpos.


def with_mjgrad(model: mujoco.MjModel) -> Motion:
    import mjgrad.jax

    data = mujoco.MjData(model)
    start = np.concatenate([data.qpos, data.qvel, data.act])
    return lambda u: mjgrad.jax.rollout(model, data, start, u).states[-1, : model.nq]


def with_mjx(model: mujoco.MjModel) -> Motion:
    from mujoco import mjx

    # Reverse mode cannot pass through the solver's loop, which this removes.
    model.opt.iterations, model.opt.ls_iterations = 1, 4
    m, start = mjx.put_model(model), mjx.make_data(model)

    def step(d: Any, ctrl: jax.Array) -> tuple[Any, None]:
        return mjx.step(m, d.replace(ctrl=ctrl)), None

    return lambda u: jax.lax.scan(step, start, u)[0].qpos


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("simulator", choices=["mjgrad", "mjx"])
    parser.add_argument("model", nargs="?", default=str(CHEETAH))
    parser.add_argument("--environments", type=int, default=16)
    arguments = parser.parse_args()
    jax.config.update("jax_enable_x64", True)  # type: ignore[no-untyped-call]
    model = mujoco.MjModel.from_xml_path(arguments.model)
    motion = {"mjgrad": with_mjgrad, "mjx": with_mjx}[arguments.simulator](model)
    shape = arguments.environments, STEPS // 5, model.nu
    controls = jnp.array(np.random.default_rng(0).uniform(-1, 1, shape).repeat(5, 1))
    gradient = jax.jit(jax.vmap(jax.value_and_grad(lambda u: motion(u)[0])))

    seconds = []
    for _ in range(8):
        began = time.process_time()
        distances, slopes = jax.block_until_ready(gradient(controls))  # type: ignore[no-untyped-call]
        seconds.append(time.process_time() - began)
    print(
        f"{arguments.environments * STEPS / np.median(seconds[1:]):.0f} steps for each "
        f"CPU-second, after {seconds[0]:.1f} s for the first call; mean distance "
        f"{distances.mean():.3f} m, median slope {jnp.median(jnp.abs(slopes)):.2e}"
    )


if __name__ == "__main__":
    main()
