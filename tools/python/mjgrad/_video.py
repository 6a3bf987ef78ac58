"""Draws motions of like models over each other. Only this module needs Pillow.

Each model is rendered alone, since a fit may change its meshes or its floor. What
moves has a tint and the rest is grey, so the most colourful pixel shows in the mix.
"""

import contextlib
import copy
import dataclasses
import operator
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from mjgrad._core import Error
from mjgrad._types import Array

_FORMATS = (".webp", ".gif")
_LARGEST_SIDE = 4096  # In pixels, which any OpenGL of today can render.
_BALL = 3  # The radius of a centre of mass, in those of a stick.
_ELEVATION = -25  # Of the camera, in degrees.
_FIELD_OF_VIEW = 30  # Vertical, in degrees.


@dataclasses.dataclass(frozen=True)
class Layer:
    name: str
    tint: tuple[float, float, float]
    model: Any
    qpos: Array  # A row for each frame. One with NaN is not drawn.


class _Actor:
    """One layer's own model and data."""

    def __init__(self, layer: Layer, mocap: Array, size: tuple[int, int]) -> None:
        self.layer, self.mocap = layer, mocap
        self.shown = np.isfinite(layer.qpos).all(axis=1)
        self.frames: list[int] = np.flatnonzero(self.shown).tolist()
        self.model = m = copy.copy(layer.model)
        self.data = mujoco.MjData(m)
        m.vis.global_.offwidth, m.vis.global_.offheight = size
        m.vis.quality.shadowsize = 1024
        m.vis.headlight.active = True
        m.vis.headlight.ambient, m.vis.headlight.diffuse = [0.35] * 3, [0.35] * 3
        m.vis.headlight.specular = [0] * 3
        m.light_active[:] = False
        self.options = mujoco.MjvOption()
        self.options.sitegroup[:] = False
        self.options.flags[mujoco.mjtVisFlag.mjVIS_RANGEFINDER] = False

        self.moves = m.body_dofnum[m.body_weldid] > 0
        geoms = self.moves[m.geom_bodyid]
        visible = (m.geom_rgba[:, 3] > 0) & self.options.geomgroup[
            m.geom_group.clip(0, 5)
        ].astype(bool)
        self.geoms = geoms & visible
        # Where nothing that moves has a shape, sticks of this radius stand in.
        bare = not (self.geoms.any() or m.nflex or m.nskin)
        links = np.vstack([m.body_ipos, m.body_pos[self.moves[m.body_parentid]]])
        longest = np.linalg.norm(links, axis=1).max() or m.stat.extent
        self.stick = longest / 30 if bare else 0
        # Each keeps its opacity, which a material gives unless it has its own colour.
        for kind in ("geom", "tendon", "flex", "skin"):
            rgba, materials = getattr(m, f"{kind}_rgba"), getattr(m, f"{kind}_matid")
            plain = (rgba == (0.5, 0.5, 0.5, 1)).all(axis=1) & (materials >= 0)
            rgba[plain, 3] = m.mat_rgba[materials[plain], 3]
            rgba[:, :3], materials[:] = layer.tint, -1
        m.geom_rgba[~geoms, :3] = 0.8

    def pose(self, frame: int) -> None:
        m, d = self.model, self.data
        d.qpos = self.layer.qpos[frame] if self.shown[frame] else m.qpos0
        d.mocap_pos.flat, d.mocap_quat.flat = np.split(
            self.mocap[frame], [3 * m.nmocap]
        )
        mujoco.mj_fwdKinematics(m, d)

    def corners(self, frame: int) -> Array:
        """The low and high corner of a box around what moves."""
        self.pose(frame)
        m, d = self.model, self.data
        centres, radii = d.geom_xpos[self.geoms], m.geom_rbound[self.geoms, None]
        bodies = self.moves | (m.body_mocapid >= 0)
        points = np.vstack(
            [centres - radii, centres + radii, d.xpos[bodies], d.xipos[bodies]]
        )
        pad = _BALL * self.stick
        return np.array([points.min(axis=0) - pad, points.max(axis=0) + pad])

    def add_sticks(self, scene: Any) -> None:
        """A ball at each centre of mass, with sticks to its origin and children."""
        m, d = self.model, self.data
        ball, stick = mujoco.mjtGeom.mjGEOM_SPHERE, mujoco.mjtGeom.mjGEOM_CAPSULE
        size, rgba = np.full(3, _BALL * self.stick), np.array([*self.layer.tint, 1])

        def add_ball(centre: Array) -> Any:
            geom = scene.geoms[scene.ngeom]
            mujoco.mjv_initGeom(geom, ball, size, centre, np.eye(3).ravel(), rgba)
            scene.ngeom += 1
            return geom

        for body in np.flatnonzero(self.moves):
            centre = d.xipos[body]
            add_ball(centre)
            for end in [d.xpos[body], *d.xpos[m.body_parentid == body]]:
                mujoco.mjv_connector(add_ball(end), stick, self.stick, centre, end)

    def render(self, renderer: Any, frame: int, camera: Any) -> NDArray[np.uint8]:
        self.pose(frame)
        renderer.update_scene(self.data, camera, self.options)
        scene = renderer.scene
        for geom in scene.geoms[: scene.ngeom]:
            if geom.category == mujoco.mjtCatBit.mjCAT_STATIC:
                geom.category = mujoco.mjtCatBit.mjCAT_DECOR  # It casts no shadow.
        if self.stick:
            self.add_sticks(scene)
        for flag in ("SKYBOX", "HAZE", "FOG", "REFLECTION"):
            scene.flags[getattr(mujoco.mjtRndFlag, f"mjRND_{flag}")] = False
        # The headlight is first. A sun casts shadows, which show heights.
        sun, statistic = scene.lights[1], self.model.stat
        sun.type, sun.castshadow = mujoco.mjtLightType.mjLIGHT_DIRECTIONAL, True
        sun.dir = 2 / 7, 3 / 7, -6 / 7
        sun.pos = statistic.center - 3 * statistic.extent * sun.dir
        sun.diffuse, scene.nlight = [0.4] * 3, 2
        pixels: NDArray[np.uint8] = renderer.render()
        return pixels


def _bounds(actors: Sequence[_Actor]) -> Array:
    """A box around the motions. The first, and any that diverges, may leave it."""
    boxes = [
        np.reshape([actor.corners(i) for i in actor.frames], (-1, 3))
        for actor in actors
    ]
    sound = [box for actor, box in zip(actors, boxes, strict=True) if actor.shown.all()]
    if actors[0].shown.all() and len(sound) > 1:
        del sound[0]
    core = np.vstack(sound or [actor.corners(0) for actor in actors])
    low, high = core.min(axis=0), core.max(axis=0)
    margin = np.linalg.norm(high - low)
    points = np.vstack([core, *boxes]).clip(low - margin, high + margin)
    return np.array([points.min(axis=0), points.max(axis=0)])


def _aim(actors: Sequence[_Actor], aspect: float) -> Any:
    """Returns a camera that sees the motions, across their longer side."""
    low, high = _bounds(actors)
    half = (high - low) / 2
    radius = np.linalg.norm(half) or actors[0].model.stat.extent
    camera = mujoco.MjvCamera()
    camera.lookat = (low + high) / 2
    camera.azimuth = 105 if half[0] >= half[1] else 165
    camera.elevation = _ELEVATION
    azimuth, elevation = np.radians([camera.azimuth, _ELEVATION])
    right = np.array([np.sin(azimuth), -np.cos(azimuth), 0])
    ahead = np.cos(elevation) * np.array([-right[1], right[0], np.tan(elevation)])
    # At this distance, the farthest corner is just within one edge of the picture.
    slope = np.tan(np.radians(_FIELD_OF_VIEW / 2))
    edges = [right / (slope * aspect), np.cross(right, ahead) / slope]
    reaches = [np.abs(sign * edge - ahead) @ half for edge in edges for sign in (-1, 1)]
    camera.distance = max(1.15 * max(reaches), 2 * radius)
    for actor in actors:
        m = actor.model
        m.vis.global_.fovy, m.vis.global_.orthographic = _FIELD_OF_VIEW, False
        # Clipping and shadows are measured in extents.
        m.stat.center, m.stat.extent = camera.lookat, 2 * radius
        m.vis.map.znear, m.vis.map.zfar, m.vis.map.shadowclip = 0.01, 50, 0.7
    return camera


def _mix(pictures: Sequence[NDArray[np.uint8]]) -> Image.Image:
    """The mean of the pictures, with each pixel weighted by its chroma."""
    total, weights = np.float32(0), np.float32(0)
    for picture in pictures:
        red, green, blue = picture.transpose(2, 0, 1)
        high = np.maximum(np.maximum(red, green), blue)
        chroma = high - np.minimum(np.minimum(red, green), blue)
        weight = (chroma + np.float32(1))[..., None]
        total, weights = total + weight * picture, weights + weight
    return Image.fromarray(np.asarray(np.rint(total / weights), np.uint8))


class _Frames(Image.Image):
    """An animation that draws each frame when Pillow seeks it, and so holds one."""

    def __init__(self, draw: Callable[[int], Image.Image], count: int) -> None:
        super().__init__()
        self._draw, self.n_frames, self._frame = draw, count, -1
        self.seek(0)

    def seek(self, frame: int) -> None:
        if frame >= self.n_frames:
            raise EOFError
        if frame != self._frame:
            picture = self._draw(frame)
            self._frame, self.im = frame, picture.im
            self._mode, self._size = picture.mode, picture.size

    def tell(self) -> int:
        return self._frame


def _open_renderer(model: Any, size: tuple[int, int]) -> Any:
    try:
        return mujoco.Renderer(
            model, size[1], size[0], max(10000, 2 * model.ngeom + 3 * model.nbody)
        )
    except Exception as error:  # Each OpenGL binding has its own.
        raise Error(
            "videos need OpenGL; without a display, install Mesa and set "
            f"MUJOCO_GL=egl before importing mujoco ({error})"
        ) from error


@contextlib.contextmanager
def _replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Gives a draft's path, and moves the draft to `path` if all goes well."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise FileExistsError(f"{os.fspath(path)!r} exists, and is not a plain file")
    try:
        with tempfile.TemporaryDirectory(dir=target.parent) as folder:
            draft = Path(folder, Path(path).name)
            yield draft
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


def write(
    path: str | os.PathLike[str],
    times: Array,
    layers: Sequence[Layer],
    mocap: Array,
    size: tuple[int, int],
    camera: Any,
) -> None:
    """See Replay.write_video. `mocap` has each frame's positions and rotations."""
    if Path(path).suffix.lower() not in _FORMATS:
        raise ValueError(f"a video's name must end in {' or '.join(_FORMATS)}")
    if not all(1 <= operator.index(side) <= _LARGEST_SIDE for side in size):
        raise ValueError(f"width and height must be from 1 to {_LARGEST_SIDE}")
    actors = [_Actor(layer, mocap, size) for layer in layers]
    if camera is None:
        camera = _aim(actors, size[0] / size[1])
    # Each frame's end is rounded to a GIF's 10 ms, so no error builds up.
    period = np.ptp(times[:2]) or 1
    durations = 10 * np.diff(np.rint(100 * period * np.arange(len(times) + 1)))

    with contextlib.ExitStack() as stack:
        draft = stack.enter_context(_replacing(path))
        renderers = [stack.enter_context(_open_renderer(a.model, size)) for a in actors]

        def draw(frame: int) -> Image.Image:
            pictures = [
                actor.render(renderer, frame, camera)
                for actor, renderer in zip(actors, renderers, strict=True)
                if actor.shown[frame]
            ]
            picture = _mix(pictures) if pictures else Image.new("RGB", size)
            lines = [(f"{times[frame]:.2f} s", (1.0, 1.0, 1.0))]
            for actor in actors:
                absent = "" if actor.shown[frame] else ": no pose"
                lines.append((actor.layer.name + absent, actor.layer.tint))
            _label(picture, lines)
            return picture

        _Frames(draw, len(times)).save(
            draft, save_all=True, duration=durations.astype(int).tolist(), loop=0
        )


def _label(
    picture: Image.Image, lines: Sequence[tuple[str, tuple[float, float, float]]]
) -> None:
    """Writes coloured words in a black strip along the top."""
    pen, size = ImageDraw.Draw(picture), max(8, min(picture.size) // 30)
    pen.rectangle((0, 0, picture.width, 1.5 * size), fill="black")
    for k, (text, tint) in enumerate(lines):
        colour = tuple(round(80 + 175 * share) for share in tint)
        place = (picture.width * (0.02 + k / 4), 0.1 * size)
        pen.text(place, text, fill=colour, font_size=size)
