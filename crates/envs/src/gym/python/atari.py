"""What needs Atari's emulator: half of the pipeline, and the score. The parent does the rest."""

import math
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from .errors import ConfigError
from .snapshots import restore_emulator, save_emulator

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
    """The kwargs for an emulator that leaves skipping and stickiness to the pipeline.

    The emulator's saved state lacks the action that would stick.
    """
    for key, setting in DECIDED.items():
        if key in kwargs:
            raise ConfigError(f"the Atari pipeline decides the kwarg {key}; set {setting}")
    return kwargs | {
        "frameskip": 1,
        "obs_type": "grayscale",
        "repeat_action_probability": 0.0,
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
        self._noop = self._held = Action.NOOP
        self._stickiness: float = config["sticky_actions"]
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
        self._game_return, self._game_length, self._held = 0.0, 0, self._noop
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
            if self._held != action and not self._sticks():
                self._held = action
            reward += ale.act(self._held)
            self._newer, self._older = self._older, self._newer
            ale.getScreenGrayscale(self._newer)
            if ale.game_over():
                break
        self._game_return += reward
        return reward

    def _sticks(self) -> bool:
        return self._stickiness > 0 and self.np_random.random() < self._stickiness

    def stoke_save(self) -> tuple[Any, ...]:
        """The emulator's state, as a game goes on over several lives. Numbers are kept anyway."""
        return save_emulator(self._ale), self._held.value, self._newer, self._older

    def stoke_restore(self, state: tuple[Any, ...]) -> None:
        emulator, held, self._newer[:], self._older[:] = state
        restore_emulator(self._ale, emulator)
        self._held = type(self._noop)(held)

    def _screen(self) -> Screen:
        return np.maximum(self._newer, self._older) if self._skip > 1 else self._newer

    def _info(self) -> dict[str, Any]:
        frame = self._ale.getEpisodeFrameNumber()
        return {"lives": self._ale.lives(), "episode_frame_number": frame}


class Referee(gym.Wrapper[Any, Any, Any, Any]):
    """Watches the emulator from beneath the user's wrappers, where there is no pipeline."""

    # The raw score that `WholeGames` has yet to hand out.
    unpaid = 0.0
    has_ended = False

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        self.unpaid += float(result[1])
        self.has_ended |= bool(result[2] or result[3])
        return result


class WholeGames(gym.Wrapper[Any, Any, Any, Any]):
    """Joins the lives of wrappers like Stable-Baselines3's into games, with raw rewards."""

    def __init__(self, env: Any, referee: Referee) -> None:
        super().__init__(env)
        self._referee = referee

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        self._referee.unpaid, self._referee.has_ended = 0.0, False
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        observation, _, terminated, truncated, info = self.env.step(action)
        if terminated and not (truncated or self._referee.has_ended):
            # After a lost life, such a wrapper's reset goes on with the game.
            observation, info = self.env.reset()
            terminated = self._referee.has_ended
        reward, self._referee.unpaid = self._referee.unpaid, 0.0
        return observation, reward, terminated, truncated, info
