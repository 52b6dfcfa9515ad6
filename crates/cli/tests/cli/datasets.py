"""Holds `data.safetensors` against Gymnasium's CartPole, and writes it in the other formats."""

import os
from itertools import pairwise
from pathlib import Path
from typing import Any

import gymnasium as gym
import h5py
import minari
import numpy as np
from minari.data_collector import EpisodeBuffer
from safetensors.numpy import load_file, save_file

data = load_file("data.safetensors")
before, after, ended = data["observations"], data["next_observations"], data["terminations"]
assert ended.sum() == 13
assert np.isclose(data["rewards"].sum() / 13, float(Path("mean.txt").read_text()))
env: Any = gym.make("CartPole-v1").unwrapped
for row, action in enumerate(data["actions"]):
    env.reset()
    env.state = before[row].astype(np.float64)
    seen, _, terminated, _, _ = env.step(action)
    assert np.allclose(seen, after[row], atol=1e-5)
    assert terminated == ended[row]

d4rl: dict[str, Any] = {key: data[key] for key in ("actions", "rewards")}
d4rl |= {"observations": np.asfortranarray(before, ">f8"), "terminals": ended.astype(float)}
np.savez("no-ends.npz", **d4rl)
d4rl |= {"next_observations": after, "timeouts": data["truncations"]}
np.savez_compressed("d4rl.npz", notes=np.array([{}]), **d4rl)
with h5py.File("d4rl.hdf5", "w") as file:
    for key, array in d4rl.items():
        file.create_dataset(key, data=array, compression="gzip")
    file["metadata/algorithm"] = "PPO"
Path("cut.hdf5").write_bytes(Path("d4rl.hdf5").read_bytes()[:2000])

# Without next observations, a step that timed out is lost.
first_end = ended.argmax()
del d4rl["next_observations"]
d4rl["terminals"][first_end], d4rl["timeouts"] = 0, np.arange(len(ended)) == first_end
np.savez("no-next.npz", **d4rl)
save_file({key: np.delete(it, first_end, 0) for key, it in data.items()}, "shorter.safetensors")

os.environ["MINARI_DATASETS_PATH"] = str(Path("minari").resolve())
episodes = [
    EpisodeBuffer(
        observations=[*before[start:end], after[end - 1]],
        actions=list(data["actions"][start:end]),
        rewards=list(data["rewards"][start:end]),
        terminations=list(ended[start:end]),
        truncations=list(data["truncations"][start:end]),
        infos={},
    )
    for start, end in pairwise([0, *(np.flatnonzero(ended) + 1)])
]
minari.create_dataset_from_buffers("cart/play-v0", episodes, "CartPole-v1", data_format="hdf5")
