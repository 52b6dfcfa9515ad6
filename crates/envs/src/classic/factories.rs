//! The classic tasks from Gymnasium's keyword arguments.

use serde::Deserialize;

use crate::{Acrobot, CartPole, EnvConfig, MountainCar, MountainCarContinuous, Pendulum, Result};

/// The one value of Gymnasium's `render_mode` that these envs have. They render without it too.
#[derive(Deserialize)]
enum RenderMode {
    #[serde(rename = "rgb_array")]
    RgbArray,
}

/// Reads the named keyword arguments into variables of type `Option`, and refuses any others.
macro_rules! kwargs {
    ($config:ident $(, $name:ident: $type:ty)*) => {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Kwargs {
            $($name: Option<$type>,)*
            #[serde(rename = "render_mode")]
            _render_mode: Option<RenderMode>,
            /// The registry takes this one out. It is here so that errors list it.
            #[serde(rename = "max_episode_steps")]
            _max_episode_steps: Option<i64>,
        }
        let Kwargs { $($name,)* .. } = $config.parse_kwargs()?;
    };
}

pub(crate) fn acrobot(config: &EnvConfig) -> Result<Acrobot> {
    kwargs!(config);
    Ok(Acrobot::new())
}

pub(crate) fn cart_pole(config: &EnvConfig) -> Result<CartPole> {
    kwargs!(config, sutton_barto_reward: bool);
    Ok(CartPole::new().with_sutton_barto_reward(sutton_barto_reward.unwrap_or(false)))
}

pub(crate) fn mountain_car(config: &EnvConfig) -> Result<MountainCar> {
    kwargs!(config, goal_velocity: f64);
    Ok(MountainCar::new().with_goal_velocity(goal_velocity.unwrap_or(0.0)))
}

pub(crate) fn continuous_car(config: &EnvConfig) -> Result<MountainCarContinuous> {
    kwargs!(config, goal_velocity: f64);
    Ok(MountainCarContinuous::new().with_goal_velocity(goal_velocity.unwrap_or(0.0)))
}

pub(crate) fn pendulum(config: &EnvConfig) -> Result<Pendulum> {
    kwargs!(config, g: f64);
    Ok(g.map_or_else(Pendulum::new, |g| Pendulum::new().with_gravity(g)))
}
