"""Writes models of Stable-Baselines3: `python sb3_models.py save|refused FOLDER`.

Each has a folder of its name. `save` writes those that Stoke takes, with their actions, and
`refused` those that it does not.
"""

import json
import sys
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib import ARS, QRDQN, TQC, CrossQ, RecurrentPPO
from stable_baselines3 import DDPG, DQN, PPO, SAC, TD3
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize, VecTransposeImage
from torch import nn

VECTOR = spaces.Box(-2, 3, (3,))
FAR = spaces.Box(900, 1100, (2,))
DOUBLES = spaces.Box(-np.inf, np.inf, (3,), np.float64)
IMAGE = spaces.Box(0, 255, (40, 36, 3), np.uint8)
BOARD = spaces.Box(0, 255, (5, 4, 3), np.uint8)
GREY = spaces.Box(0, 255, (4, 5), np.uint8)
CHOICE = spaces.Discrete(4)
BOTH = spaces.Dict(camera=IMAGE, joints=VECTOR, mirror=IMAGE)
UNSORTED = spaces.Dict([("speed", VECTOR), ("camera", IMAGE), ("board", GREY)])
GAUGES = spaces.Dict(load=FAR, pressure=FAR, tilt=VECTOR)
LSTM = {"lstm_hidden_size": 8}
UNEQUAL = {"pi": [8, 6], "vf": [5]}


class Noise(gym.Env[Any, Any]):
    def __init__(self, observations: Any, actions: Any) -> None:
        self.observation_space, self.action_space = observations, actions
        observations.seed(0)

    def reset(self, **_: Any) -> tuple[Any, dict[str, Any]]:
        return self.observation_space.sample(), {}

    def step(self, _: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        return self.observation_space.sample(), 1.0, False, False, {}


class OwnPolicy(ActorCriticPolicy):
    pass


class OwnExtractor(FlattenExtractor):
    pass


def write(
    folder: Path,
    algorithm: Any,
    policy: Any,
    observations: Any,
    kwargs: dict[str, Any] | None = None,
    *,
    wrapper: Any = lambda env: env,
    statistics: str | None = None,
    **options: Any,
) -> None:
    """Trains for a moment, and writes `model.zip`, its other forms and `rows.json`."""
    folder.mkdir()
    actions = CHOICE if algorithm in (DQN, QRDQN) else VECTOR
    env = wrapper(DummyVecEnv([lambda: Noise(deepcopy(observations), actions)]))
    if issubclass(algorithm, OffPolicyAlgorithm):
        options |= {"buffer_size": 16}
    elif algorithm is not ARS:
        options |= {"n_steps": 8, "batch_size": 8, "n_epochs": 1}
    name = f"{policy}Policy" if isinstance(policy, str) else policy
    model = algorithm(name, env, policy_kwargs=deepcopy(kwargs), seed=0, device="cpu", **options)
    if algorithm is not ARS:
        model.learn(8)
    with torch.no_grad():
        for weight in model.policy.parameters():
            weight.add_(torch.randn_like(weight) / weight[0].numel() ** 0.5 / 3)
        for weight in model.policy.parameters():
            # Large features would saturate the units, and hide every fault.
            if observations is GAUGES and weight.shape[1:] == (7,):
                weight[:, :2] /= 1000
            is_first = weight.shape[1:] in [(20,), (3, 8, 8)]
            if is_first and folder.name in ("ppo_grey", "ppo_undivided"):
                weight /= 255
            elif weight.shape[1:] == (279,):
                weight[:, -20:] /= 255
    normalize = model.get_vec_normalize_env()
    observations.seed(1)
    samples = [observations.sample() for _ in range(8)]
    inputs = [normalize.normalize_obs(seen) if normalize else seen for seen in samples]
    if algorithm is DQN:
        # With values of mean 0, the best action depends on the observation.
        values = model.q_net(model.policy.obs_to_tensor(np.stack(inputs))[0])
        model.q_net.q_net[-1].bias.data -= values.mean(0)
    model.best = [float("nan"), -np.inf, 'a "NaN" \\']
    model.save(folder / "model.zip")
    state = model.policy.state_dict()

    if normalize and normalize.norm_obs:
        rms = normalize.obs_rms
        named = {f"obs_rms.{key}": it for key, it in rms.items()} if isinstance(rms, dict) else {}
        for prefix, moments in (named or {"obs_rms": rms}).items():
            # The few steps of Stoke's run must not move them.
            moments.count = 1e15
            state |= {f"{prefix}.{field}": np.array(it) for field, it in vars(moments).items()}
        state |= {"clip_obs": normalize.clip_obs, "obs_epsilon": normalize.epsilon}
    if statistics:
        (folder / statistics).parent.mkdir(exist_ok=True)
        normalize.save(folder / statistics)
    (folder / "bare").mkdir()
    wrapped = {f"module._orig_mod.{key}": value for key, value in state.items()}
    torch.save(state if normalize else {"policy": wrapped}, folder / "bare/policy.pth")
    if folder.name == "ppo_mish":
        model.policy.save(folder / "policy.pt")

    rows, memory = [], None
    for seen, given in zip(samples, inputs, strict=True):
        action, memory = model.predict(given, memory, deterministic=True)
        flat = np.asarray(spaces.flatten(observations, seen))
        rows.append([flat.tolist(), action.ravel().tolist()])
    assert algorithm is not DQN or len({action for _, [action] in rows}) > 1
    (folder / "rows.json").write_text(json.dumps(rows))


def save(out: Path) -> None:
    write(out / "ppo", PPO, "Mlp", VECTOR)
    write(out / "ppo_own", PPO, "Mlp", VECTOR, {"net_arch": UNEQUAL, "activation_fn": nn.ELU})
    write(out / "ppo_mish", PPO, "Mlp", VECTOR, {"activation_fn": nn.Mish})
    write(out / "ppo_lstm", RecurrentPPO, "MlpLstm", VECTOR, LSTM)
    write(out / "sac", SAC, "Mlp", VECTOR, {"net_arch": {"pi": [8], "qf": [6, 6]}})
    write(out / "dqn", DQN, "Mlp", VECTOR, {"net_arch": [16], "activation_fn": nn.Tanh})

    narrow = {"features_extractor_kwargs": {"features_dim": 128}}
    write(out / "ppo_cnn", PPO, "Cnn", IMAGE)
    write(out / "sac_narrow", SAC, "Cnn", IMAGE, narrow)
    write(out / "dqn_cnn", DQN, "Cnn", IMAGE)
    write(out / "ppo_dict", PPO, "MultiInput", BOTH)
    write(out / "ppo_unsorted", PPO, "MultiInput", UNSORTED)
    write(out / "ppo_camera", PPO, "MultiInput", spaces.Dict(camera=IMAGE))
    write(out / "ppo_undivided", PPO, "MultiInput", BOTH, {"normalize_images": False})

    write(out / "ppo_board", PPO, "Mlp", BOARD)
    write(out / "ppo_lstm_board", RecurrentPPO, "MlpLstm", BOARD, LSTM)
    write(out / "sac_board", SAC, "Mlp", BOARD, {"net_arch": [8]})
    write(out / "td3", TD3, "Mlp", VECTOR, {"net_arch": [8, 6], "activation_fn": nn.Mish})
    write(out / "td3_board", TD3, "Mlp", BOARD, {"net_arch": {"pi": [8], "qf": [5]}})
    write(out / "tqc_board", TQC, "Mlp", BOARD, {"net_arch": [8], "n_critics": 3, "n_quantiles": 7})
    write(out / "dqn_board", DQN, "Mlp", BOARD, {"net_arch": []})
    write(out / "ppo_grey", PPO, "Mlp", GREY)
    write(out / "ppo_unmoved", PPO, "Mlp", BOARD, wrapper=partial(VecTransposeImage, skip=True))

    beside, zoo = "vecnormalize.pkl", "Noise-v0/vecnormalize.pkl"
    some = partial(VecNormalize, norm_obs_keys=["pressure", "tilt"], clip_obs=1.2, epsilon=0.1)
    rewards = partial(VecNormalize, norm_obs=False)
    write(out / "ppo_gauges", PPO, "MultiInput", GAUGES, wrapper=some, statistics=beside)
    write(out / "ppo_scaled_board", PPO, "Mlp", BOARD, wrapper=VecNormalize, statistics=beside)
    write(out / "ppo_rewards", PPO, "Mlp", VECTOR, wrapper=rewards, statistics=beside)
    write(out / "sac_zoo", SAC, "Mlp", FAR, wrapper=VecNormalize, statistics=zoo)
    callback = "rl_model_vecnormalize_8_steps.pkl"
    write(out / "dqn_callback", DQN, "Mlp", FAR, wrapper=VecNormalize, statistics=callback)
    (out / "dqn_callback/model.zip").rename(out / "dqn_callback/rl_model_8_steps.zip")
    # This zip shows that the statistics beside it are another model's.
    (out / "ppo" / beside).write_bytes((out / "sac_zoo" / zoo).read_bytes())


def refused(out: Path) -> None:
    small = {"net_arch": [4]}
    for algorithm in (TD3, DDPG, QRDQN, ARS, CrossQ):
        write(out / algorithm.__name__, algorithm, "Mlp", VECTOR, small)
    write(out / "ppo_sde", PPO, "Mlp", VECTOR, use_sde=True)
    write(out / "sac_sde", SAC, "Mlp", VECTOR, small, use_sde=True)
    write(out / "critics", SAC, "Mlp", VECTOR, small | {"n_critics": 3})
    write(out / "selu", PPO, "Mlp", VECTOR, {"activation_fn": nn.SELU})
    write(out / "steep", PPO, "Mlp", VECTOR, {"activation_fn": partial(nn.LeakyReLU, 0.2)})
    write(out / "own_policy", PPO, OwnPolicy, VECTOR)
    write(out / "own_extractor", PPO, "Mlp", VECTOR, {"features_extractor_class": OwnExtractor})
    lstm = partial(write, algorithm=RecurrentPPO, policy="MlpLstm", observations=VECTOR)
    lstm(out / "two_layers", kwargs=LSTM | {"n_lstm_layers": 2})
    lstm(out / "no_critic_lstm", kwargs=LSTM | {"enable_critic_lstm": False})
    lstm(out / "shared_lstm", kwargs=LSTM | {"enable_critic_lstm": False, "shared_lstm": True})
    write(out / "flat", PPO, "Mlp", IMAGE)
    write(out / "wide", PPO, "Cnn", IMAGE, {"features_extractor_kwargs": {"features_dim": 600}})
    write(out / "two_cnns", PPO, "Cnn", IMAGE, {"share_features_extractor": False})
    write(out / "plain", PPO, "Mlp", VECTOR)
    write(out / "board", PPO, "Mlp", BOARD)
    write(out / "choosing", DQN, "Mlp", VECTOR)
    write(out / "ppo_lost", PPO, "Mlp", VECTOR, wrapper=VecNormalize)
    write(out / "sac_lost", SAC, "Mlp", FAR, small, wrapper=VecNormalize)
    write(out / "dqn_lost", DQN, "Mlp", DOUBLES, wrapper=VecNormalize)
    write(
        out / "twice", PPO, "Mlp", VECTOR, wrapper=VecNormalize, statistics="A-v0/vecnormalize.pkl"
    )
    (out / "twice/B-v1").symlink_to("A-v0")


if __name__ == "__main__":
    torch.set_num_threads(1)
    {"save": save, "refused": refused}[sys.argv[1]](Path(sys.argv[2]))
