"""`predict` on one observation, by PPO's default policy."""

import tempfile
from argparse import ArgumentParser, Namespace
from typing import Any

import gymnasium as gym
from stable_baselines3 import PPO

from .timing import median_seconds


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("env")


def timed(policy: Any, options: Namespace) -> dict[str, float]:
    observation, _ = gym.make(options.env).reset(seed=options.seed)
    return {"seconds": median_seconds(lambda: policy.predict(observation))}


def stoke(options: Namespace) -> dict[str, float]:
    import stoke_rl

    with tempfile.TemporaryDirectory() as out:
        run = stoke_rl.train("ppo", options.env, out=out, steps=1, eval_episodes=1, device="cpu")
        return timed(stoke_rl.load(run), options)


def sb3(options: Namespace) -> dict[str, float]:
    return timed(PPO("MlpPolicy", options.env, device="cpu"), options)


CONTENDERS = {"stoke": stoke, "sb3": sb3}
