use serde::{Deserialize, Serialize};

use crate::gym::Kind;
use crate::{Error, Result};

/// How the frames, rewards and lives of an Atari game reach the agent.
///
/// The default is the usual pipeline: up to 30 no-ops, 4 frames an action, the last 4 grey 84x84
/// images as `u8` with channels first, raw rewards, whole games and no sticky actions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct AtariConfig {
    /// Whether to apply the pipeline at all. Without it the game is as Gymnasium makes it.
    pub preprocess: bool,
    /// A game starts with between 1 and this many frames of no action. 0 turns them off.
    pub noop_max: usize,
    /// The frames that each action lasts. The image is the maximum of the last two.
    pub frame_skip: usize,
    /// The width and height of the image, reached by area resize.
    pub screen_size: usize,
    /// The images in an observation, oldest first.
    pub frame_stack: usize,
    /// Whether the shape is `[stack, size, size]`, or else `[size, size, stack]`.
    pub channels_first: bool,
    /// Whether to give `f32` from 0 to 1 in place of `u8`.
    pub scale: bool,
    /// Whether a reward becomes its sign. Evaluation never clips.
    pub clip_rewards: bool,
    /// Whether an episode starts by pressing FIRE, in games that have it. In evaluation, so does each life.
    pub fire_on_reset: bool,
    /// Whether a lost life ends the episode, while the game goes on. Evaluation plays whole games.
    pub terminal_on_life_loss: bool,
    /// The chance that a frame repeats the action of the frame before it.
    pub sticky_actions: f64,
    /// Whether to offer all 18 actions, or else only those that the game uses.
    pub full_action_space: bool,
    /// The frames after which a game is truncated.
    pub max_frames: usize,
}

impl Default for AtariConfig {
    fn default() -> Self {
        Self {
            preprocess: true,
            noop_max: 30,
            frame_skip: 4,
            screen_size: 84,
            frame_stack: 4,
            channels_first: true,
            scale: false,
            clip_rewards: false,
            fire_on_reset: true,
            terminal_on_life_loss: false,
            sticky_actions: 0.0,
            full_action_space: false,
            max_frames: 108_000,
        }
    }
}

impl AtariConfig {
    /// Whether `id` names an Atari game, which these settings then apply to. A vector env has a pipeline of its own.
    pub fn applies_to(id: &str) -> bool {
        let name = id.rsplit(':').next().unwrap_or(id);
        let is_game = name.starts_with("ALE/") || name.contains("NoFrameskip");
        is_game && !Kind::is_vector(id) && !Kind::is_callers(id)
    }

    /// The Atari 100k protocol: no sticky actions, clipped rewards, and an episode for each life.
    pub fn atari100k() -> Self {
        Self {
            clip_rewards: true,
            terminal_on_life_loss: true,
            sticky_actions: 0.0,
            ..Self::default()
        }
    }

    pub(crate) fn validate(&self) -> Result<()> {
        for (key, value, low, high) in [
            ("noop_max", self.noop_max, 0, 1_000),
            ("frame_skip", self.frame_skip, 1, 1_000),
            ("screen_size", self.screen_size, 1, 160),
            ("frame_stack", self.frame_stack, 1, 64),
            ("max_frames", self.max_frames, 1, i32::MAX as usize),
        ] {
            if !(low..=high).contains(&value) {
                return Err(Error::InvalidConfig(format!(
                    "atari.{key} must be from {low} to {high}, found {value}"
                )));
            }
        }
        if !(0.0..=1.0).contains(&self.sticky_actions) {
            return Err(Error::InvalidConfig(format!(
                "atari.sticky_actions must be from 0 to 1, found {}",
                self.sticky_actions
            )));
        }
        Ok(())
    }
}
