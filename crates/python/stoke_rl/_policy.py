"""A trained policy."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._caller import calling
from ._distributions import Distribution, Floats, from_native
from ._spaces import layout
from ._values import StrPath

MASK_KEY = "action_mask"


class Policy:
    """A run's policy with its normalisation, from `load`. It takes the env's own observations."""

    def __init__(self, native: _native.Policy) -> None:
        described = json.loads(native.describe())
        self.settings: dict[str, Any] = described["settings"]
        """Every setting of its run."""
        self._native = native
        self._observations = layout(described["observations"], "the observation")
        self._actions = layout(described["actions"], "the action")
        self._mask_size: int = described["mask_size"]
        self._has_masks: bool = described["has_masks"]
        self._epsilon: float | None = self.settings.get("final_epsilon")

    @property
    def observation_space(self) -> Any:
        """The Gymnasium space of its observations."""
        return self._observations.space()

    @property
    def action_space(self) -> Any:
        """The Gymnasium space of its actions."""
        return self._actions.space()

    def predict(
        self,
        observation: Any,
        state: Floats | None = None,
        episode_start: ArrayLike | None = None,
        deterministic: bool = False,
        action_masks: ArrayLike | None = None,
    ) -> tuple[Any, Floats | None]:
        """The action for one observation, or the actions for a batch, and the new state.

        Args:
            observation: As the env gives it, or as a vector env does.
            state: What the last call returned. It is `None` unless the policy is recurrent.
            episode_start: For each row, whether to forget its `state`.
            deterministic: Whether to take the likeliest action. Otherwise it is drawn, and DQN
                takes a random one with the probability `final_epsilon`.
            action_masks: Which actions are allowed. A policy that was trained with masks needs
                them, unless the observation has the key `action_mask`. `True` allows all.
        """
        given, rows = self._input(observation, state, episode_start, action_masks)
        leaves, memory = self._native.act(given, 0.0 if deterministic else self._epsilon)
        action = self._actions.read(iter(leaves), rows)
        return action, np.array(memory, np.float32) if memory[0] else None

    def predict_values(
        self, observation: Any, state: Floats | None = None, episode_start: ArrayLike | None = None
    ) -> Floats:
        """PPO's value of each observation, `(rows, 1)`. It is scaled if the returns were."""
        _, values = self._native.forward(self._input(observation, state, episode_start, True)[0])
        if values is None:
            raise ValueError(f"a policy of {self.settings['algo']} has no value of a state")
        return np.array(values, np.float32).reshape(-1, 1)

    def get_distribution(
        self,
        observation: Any,
        state: Floats | None = None,
        episode_start: ArrayLike | None = None,
        action_masks: ArrayLike | None = None,
    ) -> Distribution | tuple[Distribution, ...]:
        """The distribution over actions, or one for each part of a MultiDiscrete, Dict or Tuple."""
        given, rows = self._input(observation, state, episode_start, action_masks)
        parts = tuple(from_native(*part, rows or 1) for part in self._native.forward(given)[0])
        return parts[0] if len(parts) == 1 else parts

    def export(self, file: StrPath) -> None:
        """Writes `FILE.onnx`, or `FILE.safetensors` in PyTorch's layout."""
        self._native.export(file)

    def _input(
        self,
        observation: Any,
        state: Floats | None,
        starts: ArrayLike | None,
        masks: ArrayLike | None,
    ) -> tuple[tuple[list[bytes], bytes, list[list[float]]], int | None]:
        leaves: list[bytes] = []
        rows = self._observations.write(observation, leaves)
        count = rows or 1
        memory: list[list[float]] = [[]] * count
        if state is not None:
            memory = _by_row("state", state, count).tolist()
            if starts is not None:
                for row in np.flatnonzero(_by_row("episode_start", starts, count)):
                    memory[row] = []
        return (leaves, self._masks(observation, masks, count), memory), rows

    def _masks(self, observation: Any, masks: ArrayLike | None, count: int) -> bytes:
        if masks is True or (masks is None and not self._has_masks):
            return b""
        if masks is None and isinstance(observation, Mapping):
            masks = observation.get(MASK_KEY)
        if masks is None:
            raise ValueError(
                "the policy was trained with action masks, so pass `action_masks`; True allows all"
            )
        # Gymnasium gives the mask of a MultiDiscrete as a tuple of arrays.
        flat = np.hstack(masks) if isinstance(masks, tuple) else np.asarray(masks)
        if flat.size != count * self._mask_size:
            raise ValueError(
                f"the masks have {flat.size} entries, not {count} times {self._mask_size}"
            )
        return flat.astype(np.bool_).tobytes()

    def __repr__(self) -> str:
        return f"<stoke_rl.Policy of {self.settings['algo']} on {self.settings['env']}>"


def _by_row(name: str, values: ArrayLike, count: int) -> Any:
    array = np.atleast_1d(values)
    if len(array) != count:
        raise ValueError(f"`{name}` has {len(array)} rows, and the observation {count}")
    return array


def load(
    path: StrPath,
    *,
    best: bool = False,
    agent_class: str | None = None,
    device: str | None = None,
    seed: int | None = None,
    trust: bool = False,
) -> Policy:
    """Loads a policy. It needs no env, and runs no code from the file.

    Args:
        path: A run's folder, or one of its checkpoints.
        best: Whether to take the policy with the run's highest evaluation, in place of its last.
        agent_class: In a game of several classes, whose policy to take.
        device: The default is the run's, if this machine has it.
        seed: The seed of the actions that `predict` draws.
        trust: For a checkpoint too old to hold its spaces, whether its env may name code.
    """
    with calling(None, trust) as caller, caller.explaining():
        return Policy(_native.Policy(caller, path, best, agent_class, device, seed))


def export(
    path: StrPath, file: StrPath, *, best: bool = False, agent_class: str | None = None
) -> None:
    """Writes a run's policy as `FILE.onnx`, or as `FILE.safetensors` in PyTorch's layout."""
    load(path, best=best, agent_class=agent_class).export(file)
