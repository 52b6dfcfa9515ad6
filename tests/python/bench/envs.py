"""One step of one env, with random actions that were drawn before."""

from argparse import ArgumentParser, Namespace
from functools import partial
from typing import Any

import gymnasium as gym
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from gymnasium.vector.utils import batch_space
from gymnasium.wrappers import AtariPreprocessing, FrameStackObservation

from bench.timing import median_seconds

STEPS = 64


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("id", help="as Stoke spells it")
    parser.add_argument("--count", type=int, required=True)


def make(stoke_id: str) -> gym.Env[Any, Any]:
    name = stoke_id.removeprefix("gym:")
    if not name.startswith("ALE/"):
        return gym.make(name)
    game = gym.make(
        f"ale_py:{name}", frameskip=1, repeat_action_probability=0.0, obs_type="grayscale"
    )
    return FrameStackObservation(AtariPreprocessing(game), 4)


def single(options: Namespace) -> dict[str, float]:
    """One env as `gym.make` gives it, with no vector env around it."""
    env = make(options.id)
    env.reset(seed=options.seed)
    actions = [env.action_space.sample() for _ in range(STEPS)]

    def play() -> None:
        for action in actions:
            if any(env.step(action)[2:4]):
                env.reset()

    return {"seconds": median_seconds(play) / STEPS}


def vector(kind: type[SyncVectorEnv | AsyncVectorEnv], options: Namespace) -> dict[str, float]:
    makers = [partial(make, options.id)] * options.count
    envs = kind(makers, autoreset_mode=AutoresetMode.SAME_STEP)
    envs.reset(seed=options.seed)
    return timed(envs, options)


def ale(options: Namespace) -> dict[str, float]:
    """ale-py's own vector env, in C++."""
    import ale_py

    game = options.id.removeprefix("gym:ALE/").removesuffix("-v5").lower()
    envs = ale_py.AtariVectorEnv(game, options.count, num_threads=options.threads)
    envs.reset(seed=options.seed)
    return timed(envs, options)


def pool(options: Namespace) -> dict[str, float]:
    import envpool

    task = options.id.removeprefix("gym:").removeprefix("ALE/")
    envs = envpool.make_gymnasium(
        task, num_envs=options.count, num_threads=options.threads, seed=options.seed
    )
    envs.reset()
    return timed(envs, options)


def timed(envs: Any, options: Namespace) -> dict[str, float]:
    space = batch_space(envs.single_action_space, options.count)
    actions = [space.sample() for _ in range(STEPS)]
    seconds = median_seconds(lambda: [envs.step(action) for action in actions])
    envs.close()
    return {"seconds": seconds / STEPS / options.count}


CONTENDERS = {
    "gymnasium": single,
    "sync": partial(vector, SyncVectorEnv),
    "async": partial(vector, AsyncVectorEnv),
    "ale": ale,
    "envpool": pool,
}
