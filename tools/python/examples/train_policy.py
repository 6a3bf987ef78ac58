"""Trains a small policy to push a puck to a target, through contact.

A paddle and a puck slide along one line, and only the paddle has a motor. The
network sees both and the target, and has to stop the puck there: the paddle
cannot pull it back.
"""

import argparse

import mujoco
import torch

import mjgrad.torch

MODEL = """
<mujoco>
  <option timestep="0.01" gravity="0 0 0"/>
  <default>
    <joint type="slide" axis="1 0 0" damping="2"/>
    <geom size="0.05" mass="0.3" condim="1"/>
  </default>
  <worldbody>
    <body name="paddle"><joint name="paddle"/><geom/></body>
    <body name="puck" pos="0.12 0 0"><joint/><geom/></body>
  </worldbody>
  <actuator><motor joint="paddle" gear="6"/></actuator>
</mujoco>
"""
DECISIONS = 8
STEPS_PER_DECISION = 10
BATCH = 16


class Task:
    def __init__(self) -> None:
        self.model = mujoco.MjModel.from_xml_string(MODEL)
        self.data = mujoco.MjData(self.model)

    def miss(self, policy: torch.nn.Module, targets: torch.Tensor) -> torch.Tensor:
        """The puck's final distance past each target, in m."""
        state = targets.new_zeros(len(targets), 4)
        for _ in range(DECISIONS):
            position, velocity = state[:, :2], state[:, 2:]
            ctrl = policy(torch.cat([5 * (position - targets), velocity], dim=1))
            controls = ctrl.unsqueeze(1).expand(-1, STEPS_PER_DECISION, -1)
            motion = mjgrad.torch.rollout(
                self.model, self.data, state, controls, time_of_impact=True
            )
            state = motion.states[:, -1]
        return state[:, 1:2] - targets


def train(iterations: int) -> tuple[float, float]:
    """Returns the RMS miss on unseen targets before and after training, in m."""
    torch.manual_seed(0)
    task = Task()
    head = torch.nn.Linear(16, 1)
    # Without contact there is no gradient, so the first policy leans forward.
    torch.nn.init.zeros_(head.weight)
    torch.nn.init.constant_(head.bias, 0.1)
    policy = torch.nn.Sequential(
        torch.nn.Linear(4, 16), torch.nn.Tanh(), head, torch.nn.Tanh()
    ).double()
    optimizer = torch.optim.Adam(policy.parameters(), lr=0.01)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, iterations)

    @torch.no_grad()
    def evaluate() -> float:
        targets = torch.linspace(0.1, 0.4, 31, dtype=torch.float64).unsqueeze(1)
        return float(task.miss(policy, targets).square().mean().sqrt())

    before = evaluate()
    for iteration in range(iterations):
        targets = 0.1 + 0.3 * torch.rand(BATCH, 1, dtype=torch.float64)
        loss = task.miss(policy, targets).square().mean()
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        schedule.step()
        if iteration % 10 == 0:
            print(f"iteration {iteration:3}: miss {1000 * loss.item() ** 0.5:6.1f} mm")
    return before, evaluate()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--iterations", type=int, default=60)
    before, after = train(parser.parse_args().iterations)
    print(f"unseen targets: {1000 * before:.1f} mm before, {1000 * after:.1f} mm after")
