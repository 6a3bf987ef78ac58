"""A log's motions before a fit and after it."""

import dataclasses
import os
from collections.abc import Sequence

import numpy as np
from mujoco import MjModel, MjvCamera

from mjgrad._types import Array


@dataclasses.dataclass(frozen=True)
class Replay:
    """The poses along one log, 25 times a second or else once a step.

    Attributes:
      times: On the log's clock.
      before, after: qpos of the starting and the fitted model. Each window has its
        own start. Rows are NaN where the motion has diverged.
      logged: The log's nearest whole qpos, or NaN if none is near.
    """

    times: Array
    before: Array
    after: Array
    logged: Array
    _mocap: Array = dataclasses.field(repr=False)
    _models: tuple[MjModel, MjModel] = dataclasses.field(repr=False)

    def write_video(
        self,
        path: str | os.PathLike[str],
        *,
        width: int = 640,
        height: int = 480,
        camera: str | int | MjvCamera | None = None,
    ) -> None:
        """Draws the starting model in red, the fitted in blue and the log in green.

        It plays in real time. It needs Pillow and OpenGL: without a display, set
        MUJOCO_GL=egl before importing mujoco. On an error, `path` stays as it was.

        Args:
          path: A .webp, or a .gif, whose frames must all fit in memory.
          camera: As for mujoco.Renderer. By default it frames the whole motion.
        """
        try:
            from mjgrad import _video
        except ImportError as error:
            raise ImportError(
                f"videos need Pillow, as in `pip install mjgrad[video]`: {error}"
            ) from error
        first, fitted = self._models
        layers = [
            _video.Layer("starting", (0.9, 0.15, 0.1), first, self.before),
            _video.Layer("fitted", (0.1, 0.3, 1.0), fitted, self.after),
        ]
        if np.isfinite(self.logged).any():
            layers.append(_video.Layer("logged", (0.1, 0.7, 0.1), fitted, self.logged))
        _video.write(path, self.times, layers, self._mocap, (width, height), camera)


def make_replay(
    first: MjModel,
    fitted: MjModel,
    motion: Sequence[Array],
    log_times: Sequence[float],
    log_qpos: Array | None,
) -> Replay:
    """`motion` has the flat arrays of the engine's Replay."""
    times = motion[0]
    before, after, mocap = (rows.reshape(len(times), -1) for rows in motion[1:])
    logged = np.full_like(after, np.nan)
    if log_qpos is not None:
        (rows,) = np.nonzero(np.isfinite(log_qpos).all(axis=1))
        if len(rows) > 1:  # A single one is only a start.
            known = np.asarray(log_times)[rows]
            nearest = np.searchsorted((known[:-1] + known[1:]) / 2, times)
            reach = max(np.median(np.diff(known)), np.ptp(times[:2]) / 2)
            near = np.abs(known[nearest] - times) <= reach
            logged[near] = log_qpos[rows[nearest[near]]]
    return Replay(times, before, after, logged, mocap, (first, fitted))
