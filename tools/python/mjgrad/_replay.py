"""A log's motions before a fit and after it."""

import dataclasses
import os
from collections.abc import Sequence

import numpy as np
from mujoco import MjModel, MjvCamera, mjtJoint, mjtObj, mjtSensor

from mjgrad._types import Array


@dataclasses.dataclass(frozen=True)
class Replay:
    """The poses along one log, 25 times a second or else once a step.

    Attributes:
      times: On the log's clock.
      before, after: qpos of the starting and the fitted model. Each window has its
        own start. Rows are NaN where the motion has diverged.
      logged: The log's nearest whole qpos, or NaN if none is near. Sensors can give
        it: jointpos, ballquat, and a free xbody's framepos and framequat.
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


def _qpos_address(m: MjModel, sensor: int) -> int | None:
    """Where the sensor's readings are in qpos, if they are a copy of it."""
    kind, element = mjtSensor(m.sensor_type[sensor]), m.sensor_objid[sensor]
    if kind in (mjtSensor.mjSENS_JOINTPOS, mjtSensor.mjSENS_BALLQUAT):
        return int(m.jnt_qposadr[element])
    offset = {mjtSensor.mjSENS_FRAMEPOS: 0, mjtSensor.mjSENS_FRAMEQUAT: 3}.get(kind)
    on_body = m.sensor_objtype[sensor] == mjtObj.mjOBJ_XBODY
    if offset is None or not on_body or m.sensor_refid[sensor] >= 0:
        return None
    joint = m.body_jntadr[element]
    is_free = joint >= 0 and m.jnt_type[joint] == mjtJoint.mjJNT_FREE
    return int(m.jnt_qposadr[joint] + offset) if is_free else None


def logged_poses(
    m: MjModel, times: Sequence[float], qpos: Array, sensors: Array
) -> tuple[Array, Array]:
    """The times and values of a log's whole poses: its qpos, or else its sensors'."""
    sensed = np.full_like(qpos, np.nan)
    for sensor in range(m.nsensor):
        if (address := _qpos_address(m, sensor)) is not None:
            readings = sensors[:, m.sensor_adr[sensor] :][:, : m.sensor_dim[sensor]]
            place = sensed[:, address : address + readings.shape[1]]
            np.copyto(place, readings, where=np.isnan(place))
    for poses in (qpos, sensed):
        whole = np.isfinite(poses).all(axis=1)
        if whole.sum() > 1:  # A single one is only a start.
            return np.asarray(times)[whole], poses[whole]
    return np.empty(0), qpos[:0]


def make_replay(
    first: MjModel,
    fitted: MjModel,
    motion: Sequence[Array],
    known: Array,
    poses: Array,
) -> Replay:
    """`motion` has the engine's flat arrays. The log has `poses` at times `known`."""
    times = motion[0]
    before, after, mocap = (rows.reshape(len(times), -1) for rows in motion[1:])
    logged = np.full_like(after, np.nan)
    if known.size:
        nearest = np.searchsorted((known[:-1] + known[1:]) / 2, times)
        reach = max(np.median(np.diff(known)), np.ptp(times[:2]) / 2)
        near = np.abs(known[nearest] - times) <= reach
        logged[near] = poses[nearest[near]]
    return Replay(times, before, after, logged, mocap, (first, fitted))
