"""Seeds what an env may draw from besides its own generator."""

import random
import sys

import numpy as np


def seed_globals(seed: int) -> int:
    """Returns the seed that it used: the low 32 bits, since NumPy's RandomState takes no more."""
    seed %= 2**32
    random.seed(seed)
    np.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)
    return seed
