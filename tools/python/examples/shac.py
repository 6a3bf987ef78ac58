"""Teaches a planar robot to run or hop, by short-horizon actor-critic (SHAC).

The method is from Xu et al., "Accelerated Policy Learning with Parallel
Differentiable Simulation", ICLR 2022. The actor climbs the gradient of a few
steps' rewards plus a critic's value of where they end. The critic learns that
value from the same steps.

The model's first joints must be the torso's: a slide forward, a slide upward and
a hinge for its pitch. Its controls must range from -1 to 1.
"""

import argparse
import copy
import dataclasses
import time
from collections.abc import Iterator

import mujoco
import numpy as np
import torch
from torch import Tensor, nn

import mjgrad.torch

ACTION_PERIOD = 0.04  # s
EPISODE = 250  # Actions.
ENVIRONMENTS = 16
HORIZON = 16  # Actions that a gradient passes through.
DISCOUNT = 0.98
TD_LAMBDA = 0.95
LEARNING_RATE = 3e-3
CRITIC_UPDATES = 8  # For each of the actor's.
TARGET_RATE = 0.5  # The share by which the target moves to the critic each time.
CLIP = 30.0  # An environment's largest gradient by its state: about the critic's.
NOISE = 0.3  # Of the actions, before they are squashed.
FLIGHT = 0.095  # s. Even the shortest lifts a body by 1 cm.
SPEED = 1.5  # m/s. Asked for more, a hopper dives forward and falls.
GRADIENTS = "exact", "smooth", "toi"


class Task:
    """Move forward at `speed`, bounce, and stay upright."""

    def __init__(self, path: str, speed: float = SPEED) -> None:
        self.speed = speed
        self.model = m = mujoco.MjModel.from_xml_path(path)
        slide, hinge = mujoco.mjtJoint.mjJNT_SLIDE, mujoco.mjtJoint.mjJNT_HINGE
        if m.nq != m.nv or list(m.jnt_type[:3]) != [slide, slide, hinge] or m.nu == 0:
            raise ValueError(
                f"{path} needs actuators, and must start with two slides and a hinge"
            )
        self.data = mujoco.MjData(m)
        mujoco.mj_forward(m, self.data)
        self.height = float(self.data.xpos[m.jnt_bodyid[0], 2])
        self.substeps = max(1, round(ACTION_PERIOD / m.opt.timestep))
        self.period = self.substeps * m.opt.timestep
        self.rest = torch.tensor(np.r_[m.qpos0, np.zeros(m.nv + m.na)])
        self.scale = torch.tensor(np.r_[np.full(m.nq, 2), np.full(m.nv + m.na, 0.2)])

    def start(self, count: int, random: np.random.Generator) -> Tensor:
        noise = random.uniform(-0.1, 0.1, (count, len(self.rest)))
        noise[:, 1] = np.abs(noise[:, 1])  # Not into the floor.
        return self.rest + torch.tensor(noise)

    def observe(self, state: Tensor) -> Tensor:
        return ((state - self.rest) * self.scale)[..., 1:]

    def reward(self, before: Tensor, action: Tensor, after: Tensor) -> Tensor:
        speed = ((after[..., 0] - before[..., 0]) / self.period).clamp(max=self.speed)
        crouch = torch.relu((self.rest[1] - after[..., 1]) / self.height - 0.2)
        upright = 1 - (after[..., 2] / 0.5) ** 2 - (crouch / 0.2) ** 2
        # Without this a hopper may shuffle.
        bounce = after[..., self.model.nq + 1].abs().clamp(max=1)
        reward: Tensor = speed + upright + 0.5 * bounce - 0.1 * action.square().sum(-1)
        return reward

    def fell(self, state: Tensor) -> Tensor:
        low = self.rest[1] - state[..., 1] > 0.5 * self.height
        return low | (state[..., 2].abs() > 1)


def network(inputs: int, outputs: int) -> nn.Module:
    last = nn.Linear(64, outputs)
    last.weight.data *= 0.1
    hidden = [(nn.Linear(n, 64), nn.ELU(), nn.LayerNorm(64)) for n in (inputs, 64)]
    return nn.Sequential(*hidden[0], *hidden[1], last).double()


def clip_each(gradient: Tensor) -> Tensor:
    """Keeps one environment's hard landing from drowning the others' gradients."""
    return gradient.renorm(2, 0, CLIP)


class Learner:
    def __init__(self, task: Task, gradient: str, seed: int) -> None:
        torch.manual_seed(seed)
        self.task, self.gradient = task, gradient
        self.random = np.random.default_rng(seed)
        self.actor = network(len(task.rest) - 1, task.model.nu)
        self.critic = network(len(task.rest) - 1, 1)
        self.target = copy.deepcopy(self.critic).requires_grad_(False)
        self.optimizers = [
            torch.optim.Adam(net.parameters(), betas=(0.7, 0.95), fused=True)
            for net in (self.actor, self.critic)
        ]
        self.state = task.start(ENVIRONMENTS, self.random)
        self.age = torch.randint(EPISODE, (ENVIRONMENTS,))

    def play(self) -> list[Tensor]:
        """HORIZON actions: states before, actions, states after, falls and ends."""
        task, state, steps = self.task, self.state.detach(), []
        for _ in range(HORIZON):
            mean = self.actor(task.observe(state))
            action = torch.tanh(mean + NOISE * torch.randn_like(mean))
            after, _, diverged, _ = mjgrad.torch.env_step(
                task.model,
                task.data,
                state,
                action,
                substeps=task.substeps,
                smooth=self.gradient == "smooth",
                time_of_impact=self.gradient == "toi",
            )
            after.register_hook(clip_each)  # type: ignore[no-untyped-call]
            after = torch.where(diverged[:, None], state.detach(), after)
            self.age += 1
            fell = diverged | task.fell(after.detach())
            ended = fell | (self.age >= EPISODE)
            steps.append((state, action, after, fell, ended))
            state = after
            if ended.any():
                self.age[ended] = 0
                fresh = task.start(ENVIRONMENTS, self.random)
                state = torch.where(ended[:, None], fresh, after)
        self.state = state
        return [torch.stack(column) for column in zip(*steps, strict=True)]

    def improve(self, rate: float) -> None:
        before, action, after, fell, ended = self.play()
        reward = self.task.reward(before, action, after)
        value = self.value(self.target, after) * ~fell

        def returns(share: float) -> Tensor:
            """TD(share): from each step on, to the end of the episode or horizon."""
            later, result = value[-1], []
            for r, v, end in zip(
                *(x.flip(0) for x in (reward, value, ended)), strict=True
            ):
                later = r + DISCOUNT * torch.where(end, v, torch.lerp(v, later, share))
                result.append(later)
            return torch.stack(result[::-1])

        first = torch.cat([torch.ones_like(ended[:1]), ended[:-1]])  # Of an episode.
        self.descend(0, -returns(1)[first].sum(), rate)
        with torch.no_grad():
            wanted = returns(TD_LAMBDA)
        for _ in range(CRITIC_UPDATES):
            error = self.value(self.critic, before.detach()) - wanted
            self.descend(1, error.square().mean(), rate)
        for old, new in zip(
            self.target.parameters(), self.critic.parameters(), strict=True
        ):
            old.lerp_(new.detach(), TARGET_RATE)

    def value(self, net: nn.Module, state: Tensor) -> Tensor:
        mean_reward: Tensor = net(self.task.observe(state))[..., 0]
        return mean_reward / (1 - DISCOUNT)

    def descend(self, index: int, loss: Tensor, rate: float) -> None:
        optimizer = self.optimizers[index]
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.param_groups[0]["lr"] = rate
        if nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], 1).isfinite():
            optimizer.step()


@dataclasses.dataclass
class Score:
    """Means over episodes of stock mj_step, which stop at a fall."""

    distance: float = 0  # m
    duration: float = 0  # s
    flights: float = 0  # Spells with no contact that last at least FLIGHT.
    airborne: float = 0  # Their share of the time.


@torch.no_grad()
def evaluate(task: Task, actor: nn.Module, episodes: int = 4) -> Score:
    score, m, d = Score(), task.model, mujoco.MjData(task.model)
    for state in task.start(episodes, np.random.default_rng(1000)):
        mujoco.mj_resetData(m, d)
        d.qpos, d.qvel, d.act = np.split(state.numpy(), [m.nq, m.nq + m.nv])
        origin = d.qpos[0]
        touches = []  # The times of contact.
        for _ in range(EPISODE):
            d.ctrl = torch.tanh(actor(task.observe(state))).numpy()
            for _ in range(task.substeps):
                mujoco.mj_step(m, d)
                if d.ncon > 0:
                    touches.append(d.time)
            state = torch.from_numpy(np.concatenate([d.qpos, d.qvel, d.act]))
            if task.fell(state):
                break
        gaps = np.diff(touches) - m.opt.timestep
        score.distance += (d.qpos[0] - origin) / episodes
        score.duration += d.time / episodes
        score.flights += (gaps >= FLIGHT).sum() / episodes
        score.airborne += gaps[gaps >= FLIGHT].sum() / d.time / episodes
    return score


def train(
    learner: Learner, iterations: int, reports: int = 10
) -> Iterator[tuple[int, float, Score]]:
    """Yields the iterations done, their CPU time and the score, now and then."""
    spent = 0.0
    for done in range(1, iterations + 1):
        began = time.process_time()
        learner.improve(LEARNING_RATE * (1 - (done - 1) / iterations))
        spent += time.process_time() - began
        if done * reports % iterations < reports:
            yield done, spent, evaluate(learner.task, learner.actor)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="an MJCF file")
    parser.add_argument("--speed", type=float, default=SPEED, help="in m/s")
    parser.add_argument("--gradient", choices=GRADIENTS, default="smooth")
    parser.add_argument("--iterations", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    try:
        task = Task(arguments.model, arguments.speed)
    except ValueError as error:
        parser.error(str(error))
    learner = Learner(task, arguments.gradient, arguments.seed)
    for done, spent, score in train(learner, arguments.iterations):
        print(
            f"iteration {done:4} ({spent:3.0f} CPU-s): {score.distance:5.1f} m in "
            f"{score.duration:4.1f} s, with {score.flights:2.0f} flights that take "
            f"{score.airborne:3.0%} of it"
        )


if __name__ == "__main__":
    main()
