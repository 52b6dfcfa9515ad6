"""A whole PPO run, with the settings of Stoke's preset for the env."""

import math
from argparse import ArgumentParser, Namespace
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from torch import nn

EVAL_EPISODES = 100
EVAL_ENVS = 20
EVAL_SEED_OFFSET = 1_000_000


@dataclass(frozen=True)
class Recipe:
    """The settings that differ from SB3's defaults, which include separate [64, 64] networks."""

    steps: int
    envs: int
    settings: dict[str, Any]


RECIPES = {
    "CartPole-v1": Recipe(
        steps=100_000,
        envs=8,
        settings={
            "n_steps": 32,
            "batch_size": 256,
            "n_epochs": 20,
            "gamma": 0.98,
            "gae_lambda": 0.8,
            # The last rollout overshoots the step count, which takes `remaining` below zero.
            "learning_rate": lambda remaining: 1e-3 * max(remaining, 0.0),
            "clip_range": lambda remaining: 0.2 * max(remaining, 0.0),
        },
    ),
    "Pendulum-v1": Recipe(
        steps=300_000,
        envs=4,
        settings={
            "n_steps": 1024,
            "batch_size": 256,
            "n_epochs": 2,
            "gamma": 0.9,
            "learning_rate": 1e-3,
            "policy_kwargs": {"activation_fn": nn.ReLU, "log_std_init": math.log(2)},
        },
    ),
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("env", choices=RECIPES)
    parser.add_argument("--steps", type=int, help="instead of the recipe's")


def sb3(options: Namespace) -> dict[str, float]:
    """Stable-Baselines3. Only `learn` is timed."""
    recipe = RECIPES[options.env]
    envs = make_vec_env(options.env, recipe.envs, seed=options.seed)
    model = PPO("MlpPolicy", envs, seed=options.seed, device="cpu", **recipe.settings)

    start = perf_counter()
    model.learn(options.steps or recipe.steps)
    seconds = perf_counter() - start

    # SB3's own counter counts passes over a rollout. Adam's counts minibatches, as Stoke's does.
    updates = max(int(state["step"]) for state in model.policy.optimizer.state.values())
    eval_envs = make_vec_env(options.env, EVAL_ENVS, seed=options.seed + EVAL_SEED_OFFSET)
    returns, _ = evaluate_policy(model, eval_envs, EVAL_EPISODES, return_episode_rewards=True)
    return {"seconds": seconds, "updates": updates, "eval_return_mean": float(np.mean(returns))}


CONTENDERS = {"sb3": sb3}
