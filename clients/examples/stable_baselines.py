"""Stable-Baselines3's DQN learns from a buffer that any other process can add to, or read."""

from typing import Any

import numpy as np
from stable_baselines3 import DQN
from stable_baselines3.common.buffers import BaseBuffer
from stable_baselines3.common.type_aliases import ReplayBufferSamples

import tensord
from tensord.torch import tensors


class SharedReplay(BaseBuffer):
    """Also suits SAC and TD3. It leaves out VecNormalize, and dicts as observations."""

    def __init__(self, *arguments: Any, buffer: tensord.Buffer, **options: Any) -> None:
        super().__init__(*arguments, device=options["device"], n_envs=options["n_envs"])
        self.buffer = buffer

    def add(self, obs, next_obs, action, reward, done, infos) -> None:
        timed_out = np.array([info.get("TimeLimit.truncated", False) for info in infos])
        rows = {
            "observations": obs,
            "actions": action.reshape(self.n_envs, self.action_dim),
            "next_observations": next_obs,
            "dones": (done & ~timed_out)[:, None].astype(np.float32),
            "rewards": reward[:, None].astype(np.float32),
        }
        self.buffer.extend(rows, wait=False)

    def size(self) -> int:
        return len(self.buffer)

    def sample(self, batch_size: int, env: Any = None) -> ReplayBufferSamples:
        return self._on_device(self.buffer.sample(batch_size))

    def _get_samples(self, batch_inds: np.ndarray, env: Any = None) -> ReplayBufferSamples:
        return self._on_device(self.buffer[batch_inds])

    def _on_device(self, batch: dict[str, np.ndarray]) -> ReplayBufferSamples:
        return ReplayBufferSamples(**{k: v.to(self.device) for k, v in tensors(batch).items()})


def main() -> None:
    with tensord.serve() as td:
        replay = td.buffer("replay", max_rows=100_000)
        weights = td.buffer("weights", max_rows=1)
        model = DQN(
            "MlpPolicy",
            "CartPole-v1",
            replay_buffer_class=SharedReplay,
            replay_buffer_kwargs={"buffer": replay},
            seed=0,
        )
        model.learn(600)
        weights.append(model.policy.state_dict())  # for actors elsewhere, which load it so:
        model.policy.load_state_dict(tensors(weights[-1]))
        print(f"{len(replay)} steps, and a loss of {model.logger.name_to_value['train/loss']:.3f}")


if __name__ == "__main__":
    main()
