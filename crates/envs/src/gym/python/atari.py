"""The half of the Atari pipeline that needs the emulator. The parent resizes and stacks."""

import math
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from .errors import ConfigError

Screen = NDArray[np.uint8]

# The kwargs that the pipeline decides, and the setting to use in place of each.
DECIDED = {
    "frameskip": "atari.frame_skip",
    "repeat_action_probability": "atari.sticky_actions",
    "full_action_space": "atari.full_action_space",
    "max_num_frames_per_episode": "atari.max_frames",
    "obs_type": "atari.preprocess = false",
    "continuous": "atari.preprocess = false",
    "sound_obs": "atari.preprocess = false",
}


def emulator_kwargs(config: dict[str, Any], kwargs: dict[str, Any]) -> dict[str, Any]:
    """The kwargs for an emulator that leaves the skipping to the pipeline."""
    for key, setting in DECIDED.items():
        if key in kwargs:
            raise ConfigError(f"the Atari pipeline decides the kwarg {key}; set {setting}")
    return kwargs | {
        "frameskip": 1,
        "obs_type": "grayscale",
        "repeat_action_probability": config["sticky_actions"],
        "full_action_space": config["full_action_space"],
        "max_num_frames_per_episode": config["max_frames"],
    }


class Game(gym.Wrapper[Screen, int, Any, Any]):
    """Plays straight on the emulator, and observes pooled grey screens of full size."""

    def __init__(self, env: Any, config: dict[str, Any], evaluation: bool) -> None:
        from ale_py import Action

        if not hasattr(env.unwrapped, "ale"):
            raise ConfigError("it is not one of ale-py's games; set atari.preprocess = false")
        super().__init__(env.unwrapped)
        self._max_steps: float = env.spec.max_episode_steps or math.inf
        self._ale = ale = env.unwrapped.ale
        used = ale.getMinimalActionSet()
        self._actions = ale.getLegalActionSet() if config["full_action_space"] else used
        self._noop = Action.NOOP
        self._fire = Action.FIRE if config["fire_on_reset"] and Action.FIRE in used else None
        self._noop_max: int = config["noop_max"]
        self._skip: int = config["frame_skip"]
        self._clip: bool = config["clip_rewards"] and not evaluation
        self._episodic_lives: bool = config["terminal_on_life_loss"] and not evaluation
        self._serves_again = evaluation and self._fire is not None
        self._newer: Screen = np.zeros(env.observation_space.shape, np.uint8)
        self._older = self._newer.copy()
        self._between_lives = False
        self._lives = self._game_length = 0
        self._game_return = 0.0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Screen, dict[str, Any]]:
        # If the game ends in here, the next step reports it, so that no game goes uncounted.
        if seed is not None or not self._between_lives:
            self._start_game(seed)
        self._between_lives = False
        if self._fire is not None:
            self._play(self._fire)
        self._lives = self._ale.lives()
        return self._screen(), self._info()

    def _start_game(self, seed: int | None) -> None:
        self.env.reset(seed=seed)
        self._game_return, self._game_length = 0.0, 0
        if self._noop_max:
            for _ in range(self.np_random.integers(1, self._noop_max + 1)):
                self._game_return += self._ale.act(self._noop)
        self._ale.getScreenGrayscale(self._newer)
        self._older.fill(0)

    def step(self, action: int) -> tuple[Screen, float, bool, bool, dict[str, Any]]:
        reward = self._play(self._actions[action])
        self._game_length += 1
        if self._serves_again and 0 < self._ale.lives() < self._lives and not self._ale.game_over():
            reward += self._play(self._fire)
        terminated = self._ale.game_over(with_truncation=False)
        truncated = self._ale.game_truncated() or self._game_length >= self._max_steps
        info = self._info()
        # Some games show no lives left for a while before they end: that loss is the game's end.
        life_lost = self._episodic_lives and 0 < info["lives"] < self._lives
        self._lives = info["lives"]
        if terminated or truncated:
            info.update(game_return=self._game_return, game_length=self._game_length)
        else:
            self._between_lives = life_lost
        if self._clip:
            reward = float((reward > 0) - (reward < 0))
        return self._screen(), reward, terminated or life_lost, truncated, info

    def _play(self, action: Any) -> float:
        """Holds an action for one skip. Any frame may be the last, so each one is kept."""
        ale, reward = self._ale, 0.0
        for _ in range(self._skip):
            reward += ale.act(action)
            self._newer, self._older = self._older, self._newer
            ale.getScreenGrayscale(self._newer)
            if ale.game_over():
                break
        self._game_return += reward
        return reward

    def _screen(self) -> Screen:
        return np.maximum(self._newer, self._older) if self._skip > 1 else self._newer

    def _info(self) -> dict[str, Any]:
        frame = self._ale.getEpisodeFrameNumber()
        return {"lives": self._ale.lives(), "episode_frame_number": frame}
