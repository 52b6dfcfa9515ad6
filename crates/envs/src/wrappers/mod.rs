//! Envs that change another env.

/// Implements the named methods of `Env` by calling those of `self.env`.
macro_rules! forward {
    (observation_space) => {
        fn observation_space(&self) -> stoke_spaces::Space {
            self.env.observation_space()
        }
    };
    (action_space) => {
        fn action_space(&self) -> stoke_spaces::Space {
            self.env.action_space()
        }
    };
    (reset) => {
        fn reset(&mut self, seed: Option<u64>, out: &mut Observation) -> Result<()> {
            self.env.reset(seed, out)
        }
    };
    (state) => {
        fn save(&self) -> Option<serde_json::Value> {
            self.env.save()
        }

        fn restore(&mut self, state: &serde_json::Value) -> Result<()> {
            self.env.restore(state)
        }
    };
    (call) => {
        fn call(&mut self, call: &crate::Call) -> Result<serde_json::Value> {
            self.env.call(call)
        }
    };
    (render) => {
        fn render(&mut self) -> Result<Option<crate::Frame>> {
            self.env.render()
        }
    };
    ($($method:ident),+) => {
        $(forward!($method);)+
    };
}

/// Gives wrappers access to what they wrap.
macro_rules! accessors {
    ($($wrapper:ident),+) => {$(
        impl<E> $wrapper<E> {
            /// The wrapped env.
            pub fn inner(&self) -> &E {
                &self.env
            }

            /// The wrapped env, to change.
            pub fn inner_mut(&mut self) -> &mut E {
                &mut self.env
            }
        }
    )+};
}

mod actions;
mod channel_order;
mod episode_statistics;
mod frame_stack;
mod time_limit;

pub use actions::{ClipAction, RescaleAction};
pub use channel_order::ChannelOrder;
pub use episode_statistics::EpisodeStatistics;
pub use frame_stack::FrameStack;
use stoke_spaces::{DType, Sample};
pub use time_limit::TimeLimit;

use crate::{Error, Result};

/// Refuses a sample whose leaves differ from those of `like` in number, shape or type.
fn check_layout(sample: &Sample, like: &Sample) -> Result<()> {
    fn layout(sample: &Sample) -> impl Iterator<Item = (DType, &[usize])> {
        sample.leaves().map(|leaf| (leaf.dtype(), leaf.shape()))
    }
    if layout(sample).eq(layout(like)) {
        return Ok(());
    }
    let [found, expected] = [sample, like].map(|sample| {
        let leaves = layout(sample).map(|(dtype, shape)| format!("{dtype} {shape:?}"));
        leaves.collect::<Vec<_>>().join(", ")
    });
    Err(Error::other(format!("invalid observation: expected {expected}, found {found}")))
}
