"""Prints the versions that the Python contenders run on."""

import platform
from importlib.metadata import version

PACKAGES = [
    "torch",
    "stable-baselines3",
    "sb3-contrib",
    "sbx-rl",
    "rejax",
    "jax",
    "rltools",
    "gymnasium",
    "numpy",
]

if __name__ == "__main__":
    packages = (f"{name} {version(name)}" for name in PACKAGES)
    print(f"Python {platform.python_version()}", *packages, sep=", ")
