"""Replays of a fit, and their videos."""

import os
import subprocess
import sys

import mujoco
import numpy as np
import pytest
from PIL import Image, ImageSequence

import mjgrad

# It has no light, camera or sensor of a pose, and a tiny buffer. The hand only moves.
PUCK = """<mujoco>
  <option timestep="0.003"/>
  <visual><global offwidth="8" offheight="8"/><headlight active="0"/></visual>
  <asset><material name="paint" rgba="1 1 0 1"/></asset>
  <worldbody>
    <geom type="plane" size="0 0 1" pos="0 0 -0.3" material="paint"/>
    <body name="hand" mocap="true" pos="0 0 0.4">
      <geom type="box" size=".1 .1 .1"/></body>
    <body><joint name="slide" type="slide" axis="1 0 0" damping="{damping}"/>
      <geom name="puck" size="0.1" mass="1" material="paint"/></body>
  </worldbody>
  <tendon><fixed name="x"><joint joint="slide" coef="1"/></fixed></tendon>
  <sensor><tendonpos name="x" tendon="x"/></sensor>
</mujoco>"""
SIZE = {"width": 240, "height": 180}
RED, GREEN, BLUE = range(3)


def puck(damping, edit=lambda text: text):
    return mujoco.MjSpec.from_string(edit(PUCK.format(damping=damping)))


def slide(damping, speed, times):
    """Stock steps from 0, at these times."""
    model = puck(damping).compile()
    data = mujoco.MjData(model)
    data.qvel[0] = speed
    path = []
    for _ in range(400):
        path.append(data.qpos[0])
        mujoco.mj_step(model, data)
    return np.interp(times, 0.003 * np.arange(400), path)


def record(speed, logged_speed=None):
    """One second at irregular times from 7 s on, with a damping of 3."""
    times = np.r_[0, np.sort(np.random.default_rng(0).uniform(0, 1, 150)), 1]
    log = {"time": 7 + times, "sensor": slide(3, speed, times)[:, None]}
    log |= {"qpos": [0], "qvel": [speed]}
    if logged_speed is not None:
        log["qpos"] = slide(3, logged_speed, times)[:, None]
    return log


def fit(logs, spec=None, names=("joint/slide/damping=1",), **options):
    return mjgrad.identify(spec or puck(2), logs, names, start="log", **options)


def read(path):
    """The frames below their legend, and the whole duration in ms."""
    frames, duration = [], 0
    with Image.open(path) as video:
        for frame in ImageSequence.Iterator(video):
            frames.append(np.asarray(frame.convert("RGB"), int)[16:])
            duration += frame.info["duration"]
    return frames, duration


def find(frame, colour):
    """The columns of the pixels in which this colour leads."""
    others = np.delete(frame, colour, axis=2).max(axis=2)
    return np.nonzero(frame[..., colour] > 1.5 * others + 15)[1]


def test_a_replay_has_each_logs_motions_by_its_own_model():
    heavy = puck(2, lambda text: text.replace('mass="1"', 'mass="1e9"'))
    result = fit([record(3), record(-2)], holdout=[(heavy, record(1)), record(4, 2)])
    times = 0.04 * np.arange(26)
    steps = 0.003 * np.round(times / 0.003)
    first, second = (log.replay for log in result.fitted.logs)
    coasting, last = (log.replay for log in result.held_out.logs)
    for replay, speed in [(first, 3), (second, -2), (last, 4)]:
        np.testing.assert_allclose(replay.times, 7 + times)
        np.testing.assert_allclose(replay.before[:, 0], slide(1, speed, steps))
        np.testing.assert_allclose(replay.after[:, 0], slide(3, speed, steps), 1e-4)
    np.testing.assert_allclose(coasting.after[:, 0], steps, 1e-6)
    assert np.isnan(first.logged).all()
    np.testing.assert_allclose(last.logged[:, 0], slide(3, 2, times), atol=0.02)


def test_each_window_starts_again_and_a_gap_has_no_logged_pose():
    log = record(3, 3)
    log["qpos"][(log["time"] > 7.3) & (log["time"] < 7.7)] = np.nan
    replay = fit([log], window=0.2).fitted.logs[0].replay
    truth = slide(3, 3, replay.times - 7)
    np.testing.assert_allclose(replay.after[:, 0], truth, atol=0.005)
    assert 0.01 < np.abs(replay.before[:, 0] - truth).max() < 0.15  # Else 0.95.
    assert np.isnan(replay.logged[9:17]).all()
    assert np.isfinite(replay.logged[[*range(7), *range(19, 26)]]).all()


def test_sensors_that_read_every_joint_give_the_logged_pose():
    spec = mujoco.MjSpec.from_string("""<mujoco><option timestep="0.01"/><worldbody>
      <body><joint name="hinge" axis="0 1 0" damping="1"/><geom size=".1" pos="1 0 0"/>
        <body><joint name="ball" type="ball"/><geom size=".1" pos="2 1 0"/></body>
      </body>
      <body name="free" pos="0 5 0" euler="0 0 40"><freejoint/>
        <geom size=".1" pos=".2 0 0"/></body></worldbody>
      <sensor><framepos objtype="body" objname="free"/>
        <framepos objtype="xbody" objname="free" reftype="body" refname="free"/>
        <framequat objtype="xbody" objname="free"/><ballquat joint="ball"/>
        <framepos objtype="xbody" objname="free"/><jointpos joint="hinge"/></sensor>
    </mujoco>""")
    model = spec.compile()
    data = mujoco.MjData(model)
    qpos, readings = np.empty((21, model.nq)), np.empty((21, model.nsensordata))
    for step in range(21):
        qpos[step] = data.qpos
        mujoco.mj_step(model, data)
        readings[step] = data.sensordata
    partial = readings.copy()
    partial[:, -1] = np.nan
    logs = [{"time": 0.01 * np.arange(21), "sensor": r} for r in (readings, partial)]
    whole, part = mjgrad.identify(spec, logs, ["joint/hinge/damping"]).fitted.logs
    np.testing.assert_allclose(whole.replay.logged, qpos[::4], atol=1e-12)
    assert np.isnan(part.replay.logged).all()


@pytest.mark.parametrize("name", ["puck.webp", "puck.GIF"])
def test_the_video_shows_three_tints_where_the_poses_are(name, tmp_path):
    replay = fit([record(3)], holdout=[record(3, 1)]).held_out.logs[0].replay
    replay.write_video(tmp_path / name, **SIZE)
    assert os.listdir(tmp_path) == [name]
    frames, duration = read(tmp_path / name)
    assert (len(frames), duration) == (26, 1040)
    assert frames[0].shape == (164, 240, 3)
    columns = [find(frames[-1], colour) for colour in (GREEN, BLUE)]
    assert min(map(len, columns)) > 100
    for colour in (RED, GREEN, BLUE):
        assert all(0 < c < 239 for c in find(frames[12], colour))
    green, blue, red = (find(frames[12], c).mean() for c in (GREEN, BLUE, RED))
    logged, after, before = replay.logged[12], replay.after[12], replay.before[12]
    share = ((after - logged) / (before - logged)).item()
    assert red - green > 60
    assert (blue - green) / (red - green) == pytest.approx(share, abs=0.05)


def side_view():
    camera = mujoco.MjvCamera()
    camera.azimuth, camera.elevation, camera.distance = 90, 0, 3
    return camera


def test_mocap_bodies_follow_the_log(tmp_path):
    log = record(1)
    log["mocap_pos"] = np.c_[
        2 * (log["time"] - 7.5), 0 * log["time"], 0.4 + 0 * log["time"]
    ]
    replay = fit([log]).fitted.logs[0].replay
    replay.write_video(tmp_path / "a.gif", camera=side_view(), **SIZE)
    frames, _ = read(tmp_path / "a.gif")
    # The hand is all that is above the horizon. A metre is 72 pixels.
    hand = [np.nonzero(frame[:55, :, 0] > 30)[1].mean() for frame in frames]
    np.testing.assert_allclose(hand, 120 + 144 * (replay.times - 7.5), atol=5)


def test_a_model_without_geoms_is_drawn_as_sticks(tmp_path):
    bare = puck(2)
    bare.delete(bare.geom("puck"))
    body = bare.bodies[-1]
    body.explicitinertial, body.mass = True, 1
    body.ipos, body.inertia = [0, 0, 0.2], [1, 1, 1]
    fit([record(3)], bare).fitted.logs[0].replay.write_video(tmp_path / "a.gif", **SIZE)
    frames, _ = read(tmp_path / "a.gif")
    assert find(frames[15], RED).mean() > find(frames[15], BLUE).mean() + 40


def test_a_starting_model_that_diverges_leaves_the_picture(tmp_path):
    unstable = puck(3, lambda text: text.replace("<option", '<option integrator="RK4"'))
    result = fit(
        [record(3)],
        unstable,
        ["joint/slide/damping=1100"],
        guesses=4,
        bounds={"joint/slide/damping": (1, 1100)},
    )
    replay = result.fitted.logs[0].replay
    assert result.fitted.logs[0].before == np.inf
    assert np.isfinite(replay.before[:2]).all() and np.isnan(replay.before[-1]).all()
    replay.write_video(tmp_path / "a.webp", **SIZE)
    frames, _ = read(tmp_path / "a.webp")
    assert len(find(frames[-1], RED)) == 0
    assert len(find(frames[-1], BLUE)) > 100


def test_an_error_leaves_the_file_as_it_was(tmp_path, monkeypatch):
    replay = fit([record(3)]).fitted.logs[0].replay
    path = tmp_path / "a.gif"
    path.write_text("old")
    with pytest.raises(ValueError, match=r"\.webp or \.gif"):
        replay.write_video(tmp_path / "a.mp4")
    with pytest.raises(ValueError, match="width"):
        replay.write_video(path, width=0)
    with pytest.raises(ValueError, match="nowhere"):
        replay.write_video(path, camera="nowhere")
    with pytest.raises(FileNotFoundError, match=r"missing/a\.gif'$"):
        replay.write_video(tmp_path / "missing/a.gif")
    os.mkfifo(pipe := tmp_path / "pipe.gif")
    with pytest.raises(FileExistsError, match="not a plain file"):
        replay.write_video(pipe)
    pipe.unlink()
    pictures = [np.zeros((180, 240, 3), np.uint8)] * 9
    monkeypatch.setattr(mujoco.Renderer, "render", lambda _: pictures.pop())
    with pytest.raises(IndexError):
        replay.write_video(path, **SIZE)
    assert os.listdir(tmp_path) == ["a.gif"] and path.read_text() == "old"


def test_only_a_video_needs_pillow_and_opengl(tmp_path):
    program = f"""
import sys
sys.modules["PIL"] = None
import mjgrad, mujoco
log = {{"time": [0, 0.1, 0.2], "sensor.x": [0, 0, 0]}}
spec = mujoco.MjSpec.from_string({PUCK.format(damping=1)!r})
replay = mjgrad.identify(spec, [log], ["joint/slide/damping"]).fitted.logs[0].replay
for _ in range(2):
    try:
        replay.write_video("a.gif")
    except (ImportError, mjgrad.Error) as error:
        print(error)
    sys.modules.pop("PIL", None)
"""
    output = subprocess.check_output(
        [sys.executable, "-c", program],
        cwd=tmp_path,
        env=os.environ | {"MUJOCO_GL": "off"},
        text=True,
    )
    assert "need Pillow" in output and "need OpenGL" in output
    assert not os.listdir(tmp_path)
