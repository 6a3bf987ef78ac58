"""Fits two real robots with mjgrad.identify and with mujoco.sysid.

    PYTHONPATH=build/python python tools/benchmarks/identification.py FOLDER

FOLDER has cube/ and pendulum/, as docs/identify.md describes. Both fitters use one
thread, times are CPU times, and stock MuJoCo scores every model. mujoco.sysid and
the pictures need `pip install mujoco[sysid]`.
"""

import argparse
import dataclasses
import importlib
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from mujoco import rollout
from numpy.typing import NDArray

import mjgrad

Array = NDArray[np.float64]
Log = dict[str, Array]

CUBE_WIDTH = 0.1048  # m
HORIZON = 0.5  # Of the pendulum's predictions, in s.

CONTACT = ["geom/cube/friction", "geom/cube/solref"]
PENDULUM = [
    *("body/l1/mass", "body/l2/mass", "body/l2/com.z"),
    *("joint/*/armature", "joint/*/damping", "joint/*/frictionloss"),
]


def read_log(path: Path) -> Log:
    headings = path.read_text().partition("\n")[0].split(",")
    columns = np.genfromtxt(path, delimiter=",", skip_header=1).T
    return dict(zip(headings, columns, strict=True))


def block(log: Log, prefix: str) -> Array:
    """The columns whose headings start with `prefix`, side by side."""
    columns = [values for key, values in log.items() if key.startswith(prefix)]
    return np.reshape(columns, (len(columns), len(log["time"]))).T


def resample(times: Array, known_times: Array, values: Array) -> Array:
    columns = [np.interp(times, known_times, column) for column in values.T]
    return np.reshape(columns, (len(columns), len(times))).T


def step_controls(log: Log, start: float, steps: int, timestep: float) -> Array:
    """Each step's mean of the logged controls, which are held between rows."""
    areas = block(log, "ctrl.") * np.diff(log["time"], append=0)[:, np.newaxis]
    integrals = np.cumsum(areas, axis=0) - areas
    edges = np.linspace(start, start + timestep * steps, steps + 1, dtype=np.float64)
    return np.diff(resample(edges, log["time"], integrals), axis=0) / timestep


def simulate(model: Any, log: Log, state: Array, rows: slice) -> Array:
    """The sensors at these rows, from `state` at the first of them."""
    times, h = log["time"][rows], model.opt.timestep
    steps = int(np.ceil((times[-1] - times[0]) / h)) + 1
    controls = step_controls(log, times[0], steps, h) if model.nu else None
    _, sensors = rollout.rollout(
        model, mujoco.MjData(model), np.r_[0, state], controls, nstep=steps
    )
    return resample(times, times[0] + h * np.arange(steps), sensors[0])


def toss_path(model: Any, log: Log) -> Array:
    start = np.r_[block(log, "qpos.")[0], block(log, "qvel.")[0]]
    return simulate(model, log, start, slice(None))[:, :3]


def toss_errors(model: Any, logs: list[Log]) -> Array:
    """Each toss's mean distance from its log, in percent of the cube's width."""
    misses = [toss_path(model, log) - block(log, "sensor.pos.") for log in logs]
    distances = [np.linalg.norm(miss, axis=1).mean() for miss in misses]
    return 100 * np.array(distances) / CUBE_WIDTH


def predictions(model: Any, log: Log) -> Array:
    """The pendulum's angles, started again from the readings every HORIZON."""
    readings = block(log, "sensor.")
    cuts = np.searchsorted(log["time"], np.arange(0, log["time"][-1], HORIZON))
    return np.concatenate(
        [
            simulate(model, log, readings[first], slice(first, last))[:, :2]
            for first, last in zip(cuts, [*cuts[1:], None], strict=True)
        ]
    )


def angle_error(model: Any, log: Log) -> float:
    """The RMS error of those predictions, in mrad."""
    errors = predictions(model, log) - block(log, "sensor.q")
    return 1e3 * float(np.sqrt(np.mean(errors**2)))


def set_cube(spec: Any, factors: Array) -> None:
    spec.geom("cube").friction[0] = 0.3 * factors[0]
    spec.geom("cube").solref = [0.02, 1] * factors[1:]


def set_pendulum(spec: Any, factors: Array) -> None:
    for body, mass in zip(("l1", "l2"), [0.56, 0.46] * factors[:2], strict=True):
        spec.body(body).inertia *= mass / spec.body(body).mass
        spec.body(body).mass = mass
    spec.body("l2").ipos[2] = -0.3 * factors[2]
    for i, (name, friction) in enumerate([("j1", 0.093), ("j2", 0.078)]):
        spec.joint(name).armature = 0.0036 * factors[3 + i]
        spec.joint(name).damping[0] = 0.001 * factors[5 + i]
        spec.joint(name).frictionloss = friction * factors[7 + i]


def fit_by_sysid(
    spec: Any,
    logs: list[Log],
    setter: Callable[[Any, Array], None],
    first: Array,
    **options: Any,
) -> Array:
    """The same problem as ours, for mujoco.sysid.

    Its unknowns are logarithms, as ours are. Its errors are ours too: at the times
    when MuJoCo read the sensors, over their spreads, with quaternions of either sign.
    """
    sysid = importlib.import_module("mujoco.sysid")
    model = spec.compile()
    h = model.opt.timestep
    variances = np.concatenate([block(log, "sensor.") for log in logs]).var(axis=0)
    spreads = np.sqrt(np.add.reduceat(variances, model.sensor_adr))
    spreads = np.repeat(spreads, model.sensor_dim)

    def residual(_: Any, predicted: Any, measured: Any, *__: Any, **___: Any) -> Any:
        times = h * np.arange(len(predicted.times))
        sensors = resample(measured.times, times, predicted.data)
        if model.nq > model.nv:
            dots = np.sum(sensors[:, 3:] * measured.data[:, 3:], axis=1, keepdims=True)
            sensors[:, 3:] *= np.sign(dots)
        return (sensors - measured.data) / spreads, measured, measured

    starts, controls, readings = [], [], []
    for log in logs:
        state = block(log, "qpos.")[0], block(log, "qvel.")[0]
        starts.append(np.hstack([0, *state]) if state[0].size else np.zeros(5))
        steps = int(np.ceil(log["time"][-1] / h)) + 2
        grid, held = h * np.arange(steps), step_controls(log, 0, steps, h)
        controls.append(sysid.TimeSeries.from_control_names(grid, held, model))
        measured = block(log, "sensor.")
        readings.append(sysid.TimeSeries.from_names(log["time"], measured, model))
    names = [str(i) for i in range(len(logs))]
    sequences = sysid.ModelSequences("robot", spec, names, starts, controls, readings)
    unknowns = sysid.ParameterDict()
    unknowns.add(
        sysid.Parameter(
            "logarithms",
            first,
            np.full(len(first), -3.0),
            np.full(len(first), 3.0),
            modifier=lambda spec, unknown: setter(spec, np.exp(unknown.value)),
        )
    )
    function = sysid.build_residual_fn(
        models_sequences=[sequences],
        modify_residual=residual,
        resample_true=False,
        n_threads=1,
    )
    best, _ = sysid.optimize(unknowns, function, verbose=False, **options)
    return np.asarray(best.as_vector())


def fit_in_stages(
    spec: Any,
    logs: list[Log],
    setter: Callable[[Any, Array], None],
    size: int,
    stages: tuple[int, ...] = (1,),
    **options: Any,
) -> Any:
    """Runs mujoco.sysid on the first of so many parts of each log, in turn."""
    logarithms = np.zeros(size)
    for parts in stages:
        beginnings = [{k: v[: len(v) // parts] for k, v in log.items()} for log in logs]
        logarithms = fit_by_sysid(spec, beginnings, setter, logarithms, **options)
    setter(spec, np.exp(logarithms))
    return spec


@dataclasses.dataclass
class Case:
    name: str
    fit: Callable[[Any], Any]  # From the starting spec to the fitted one.


def cube_cases(logs: list[Log]) -> Iterator[Case]:
    def shaped(spec: Any, *more: str) -> Any:
        """Keeps the cube's three sides equal, and its axes principal."""
        sides = [f"geom/cube/size.{k}" for k in range(3)]
        products = [f"body/cube/inertia.{axes}" for axes in ("xy", "xz", "yz")]
        return mjgrad.identify(
            spec,
            logs,
            [*CONTACT, *sides, "body/cube/inertia", *more],
            start="log",
            ties=[sides],
            bounds=dict.fromkeys(products, (-1e-6, 1e-6)),
            robust=True,
        ).spec

    def bouncing(spec: Any) -> Any:
        mjgrad.attach_impact_plugin(spec, restitution=0.2)
        return shaped(spec, "impact/restitution")

    yield Case("as given", lambda spec: spec)
    yield Case(
        "mjgrad", lambda spec: mjgrad.identify(spec, logs, CONTACT, start="log").spec
    )
    yield Case("mjgrad, size and inertia", shaped)
    yield Case("mjgrad, restitution too", bouncing)
    yield Case("sysid", lambda spec: fit_in_stages(spec, logs, set_cube, 3))
    yield Case(
        "sysid, 3% differences",
        lambda spec: fit_in_stages(spec, logs, set_cube, 3, eps=0.03),
    )


def pendulum_cases(logs: list[Log]) -> Iterator[Case]:
    def ours(**options: Any) -> Callable[[Any], Any]:
        return lambda spec: mjgrad.identify(spec, logs, PENDULUM, **options).spec

    yield Case("as given", lambda spec: spec)
    yield Case("mjgrad", ours())
    yield Case("mjgrad, windows", ours(window=HORIZON))
    yield Case(
        "sysid",
        # On whole logs at once it never leaves its start. It stops where ours does.
        lambda spec: fit_in_stages(
            spec,
            logs,
            set_pendulum,
            9,
            (16, 4, 1),
            optimizer="scipy_parallel_fd",
            ftol=3e-4,
        ),
    )


def run_cases(
    path: Path, cases: Iterator[Case], only: list[str], score: Callable[[Any], str]
) -> dict[str, Any]:
    models = {}
    for case in cases:
        if only and case.name not in [*only, "as given"]:
            continue
        began = time.process_time()
        spec = case.fit(mujoco.MjSpec.from_file(str(path)))
        seconds = time.process_time() - began
        models[case.name] = spec.compile()
        print(f"  {case.name:26} {seconds:5.1f} s  {score(models[case.name])}")
    return models


def make_figure(columns: int) -> tuple[Any, Any]:
    matplotlib = importlib.import_module("matplotlib")
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "mjgrad"})
    figures = importlib.import_module("matplotlib.figure")
    figure = figures.Figure(figsize=(9, 3), layout="constrained")
    return figure, figure.subplots(1, columns)


def draw_cube(models: dict[str, Any], logs: list[Log], path: Path) -> None:
    figure, (left, right) = make_figure(2)
    for name, model in models.items():
        errors = np.sort(toss_errors(model, logs))
        left.plot(errors, np.linspace(0, 100, len(errors)), label=name)
        for log in logs[:5]:
            end = toss_path(model, log)[-1]
            right.plot(*end[:2], "o", color=left.lines[-1].get_color())
    for log in logs[:5]:
        right.plot(*block(log, "sensor.pos.")[:, :2].T, "k-x", markevery=[-1], lw=1)
    left.set(xlabel="position error (% of the width)", xlim=(0, 100))
    left.set(ylabel="held-out tosses within it (%)")
    left.legend()
    right.set(xlabel="x (m)", ylabel="y (m)", title="Five tosses, and predicted ends")
    figure.savefig(path, metadata={"Date": None})


def draw_pendulum(models: dict[str, Any], log: Log, path: Path) -> None:
    figure, axes = make_figure(2)
    shown = np.flatnonzero((log["time"] > 4) & (log["time"] < 7))[::4]
    for name, model in models.items():
        errors = 1e3 * (predictions(model, log) - block(log, "sensor.q"))
        for panel, error in zip(axes, errors.T, strict=True):
            panel.plot(log["time"][shown], error[shown], label=name, lw=1)
    for panel, joint in zip(axes, ("shoulder", "elbow"), strict=True):
        panel.set(xlabel="time in run 4 (s)", ylabel=f"{joint} error (mrad)")
    axes[0].legend()
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--robots", nargs="+", default=["cube", "pendulum"])
    parser.add_argument("--only", nargs="+", default=[], help="names of fits")
    parser.add_argument("--first", type=int, default=0, help="of the fitted tosses")
    parser.add_argument("--count", type=int, default=20, help="of the fitted tosses")
    parser.add_argument("--pictures", type=Path, help="a folder for two SVG files")
    arguments = parser.parse_args()
    drawn = ("as given", "mjgrad", "sysid", "sysid, 3% differences")

    if "cube" in arguments.robots:
        folder = arguments.folder / "cube"
        rest = [read_log(path) for path in sorted(folder.glob("toss*.csv"))]
        fitted = [rest.pop(arguments.first) for _ in range(arguments.count)]
        print(f"Cube: position error on the {len(rest)} tosses that were not fitted")
        models = run_cases(
            folder / "cube.xml",
            cube_cases(fitted),
            arguments.only,
            lambda model: f"{toss_errors(model, rest).mean():.1f}%",
        )
        if arguments.pictures:
            models = {name: models[name] for name in models if name in drawn}
            draw_cube(models, rest, arguments.pictures / "identify-cube.svg")

    if "pendulum" in arguments.robots:
        folder = arguments.folder / "pendulum"
        runs = [read_log(folder / f"run{i:02}.csv") for i in range(5)]
        print(f"Pendulum: angle error of {HORIZON} s predictions on run 4")
        models = run_cases(
            next(folder.glob("*.xml")),
            pendulum_cases(runs[:4]),
            arguments.only,
            lambda model: f"{angle_error(model, runs[4]):.1f} mrad",
        )
        if arguments.pictures:
            models = {name: models[name] for name in models if name in drawn}
            draw_pendulum(models, runs[4], arguments.pictures / "identify-pendulum.svg")


if __name__ == "__main__":
    main()
