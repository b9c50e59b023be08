"""TorchRL's DQN loss learns from a prioritized buffer that any other process can add to."""

import torch
from tensordict import TensorDict
from torchrl.envs import GymEnv
from torchrl.modules import MLP, QValueActor
from torchrl.objectives import DQNLoss, SoftUpdate

import tensord
from tensord.torch import tensors

BATCH = 64
KEYS = [
    "observation",
    "action",
    *(("next", key) for key in ("observation", "reward", "done", "terminated")),
]


def main() -> None:
    torch.manual_seed(0)
    env = GymEnv("CartPole-v1")
    env.set_seed(0)
    policy = QValueActor(MLP(4, 2, num_cells=[32]), spec=env.action_spec)
    loss = DQNLoss(policy, action_space=env.action_spec, reduction="none")
    target = SoftUpdate(loss, tau=0.05)
    optimizer = torch.optim.Adam(loss.parameters(), 1e-2)

    with tensord.serve() as td:
        replay = td.buffer("replay", max_rows=100_000, new_priority="held")
        for _ in range(10):
            steps = env.rollout(30, break_when_any_done=False)
            replay.extend(steps.select(*KEYS).to_dict(), wait=False)  # a nested dict is a record
            for _ in range(4):
                rows, info = tensors(replay.sample(BATCH, prioritized=True, info=True))
                batch = TensorDict(rows, [BATCH])
                weights = (info["probabilities"] / info["min_probability"]) ** -0.4
                error = (weights * loss(batch)["loss"]).mean()
                optimizer.zero_grad()
                error.backward()
                optimizer.step()
                target.step()
                priorities = (batch["td_error"].flatten() + 1e-3) ** 0.3
                replay.set_priorities(info["positions"], priorities, wait=False)
        print(f"{len(replay)} steps, and a loss of {error.item():.3f}")


if __name__ == "__main__":
    main()
