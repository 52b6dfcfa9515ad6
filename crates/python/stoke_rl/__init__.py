"""Stoke's algorithms, such as PPO, SAC and DQN, for Python's envs.

run = stoke_rl.train("ppo", MyEnv, steps=100_000, out="runs/first")
action, state = stoke_rl.load("runs/first").predict(observation)
"""

from . import _native
from ._callback import Envs, Row
from ._commands import evaluate, plot, report, sweep, train_seeds
from ._distributions import Bernoulli, Categorical, Gaussian
from ._errors import EnvError, StokeWarning
from ._policy import Policy, export, load
from ._run import Run
from ._training import resume, train

__version__ = _native.VERSION
__all__ = [
    "Bernoulli",
    "Categorical",
    "EnvError",
    "Envs",
    "Gaussian",
    "Policy",
    "Row",
    "Run",
    "StokeWarning",
    "evaluate",
    "export",
    "load",
    "plot",
    "report",
    "resume",
    "sweep",
    "train",
    "train_seeds",
]
