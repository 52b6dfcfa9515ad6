use serde_json::Value;
use stoke_spaces::{MultiBinary, MultiDiscrete, Sample, Space};

use super::check_layout;
use crate::{Env, Error, Observation, Result, Step, leaves};

/// Shows the latest observations together, oldest first, along a new first axis.
///
/// As in Gymnasium, an episode starts with copies of its first observation, so no stack mixes two
/// episodes. In a nested space each leaf is stacked, and a `Discrete` becomes a `MultiDiscrete`.
#[derive(Clone, Debug)]
#[doc(alias = "FrameStackObservation")]
pub struct FrameStack<E> {
    env: E,
    space: Space,
    seen: Observation,
    layout: Sample,
    stack: Sample,
}

accessors!(FrameStack);

impl<E: Env> FrameStack<E> {
    /// Stacks `frames` observations: at least 1, and within [`Space::MAX_FLAT_SIZE`] together.
    pub fn new(env: E, frames: usize) -> Result<Self> {
        let inner = env.observation_space();
        let most = Space::MAX_FLAT_SIZE / inner.flat_size().max(1);
        if !(1..=most).contains(&frames) {
            let problem = format!("a stack of {inner} needs 1 to {most} frames, not {frames}");
            return Err(Error::InvalidConfig(problem));
        }
        let space = leaves::map(&inner, &mut |leaf| stacked(leaf, frames))?;
        let (seen, layout) = (Observation::new(&inner), Sample::zeros(&inner));
        Ok(Self { env, seen, layout, stack: Sample::zeros(&space), space })
    }

    /// Adds the env's observation to each leaf's stack with `add`, and shows the result.
    fn show(&mut self, out: &mut Observation, add: fn(&mut [u8], &[u8])) -> Result<()> {
        check_layout(self.seen.sample(), &self.layout)?;
        check_layout(out.sample(), &self.stack)?;
        let leaves = self.stack.leaves_mut().zip(self.seen.sample().leaves());
        for ((stack, frame), out) in leaves.zip(out.sample_mut().leaves_mut()) {
            let (stack, frame) = (stack.as_mut_bytes()?, frame.as_bytes()?);
            if !frame.is_empty() {
                add(stack, frame);
                out.as_mut_bytes()?.copy_from_slice(stack);
            }
        }
        out.add_extras(&self.seen);
        Ok(())
    }
}

fn stacked(leaf: &Space, frames: usize) -> Result<Space> {
    let longer = |shape: &[usize]| [&[frames], shape].concat();
    let counts = |nvec: &[usize], start: &[i64], shape: &[usize]| {
        let space = MultiDiscrete::new(&nvec.repeat(frames), &start.repeat(frames), &longer(shape));
        Ok(Space::MultiDiscrete(space?))
    };
    match leaf {
        Space::Box(space) => {
            let [low, high] = [space.low(), space.high()].map(|bound| bound.repeat(frames));
            leaves::new_box(space.dtype(), &low, &high, &longer(space.shape()))
        }
        Space::Discrete(space) => counts(&[space.n()], &[space.start()], &[]),
        Space::MultiDiscrete(space) => counts(space.nvec(), space.start(), space.shape()),
        Space::MultiBinary(space) => {
            Ok(Space::MultiBinary(MultiBinary::new(&longer(space.shape()))?))
        }
        other => Err(Error::InvalidConfig(format!("cannot stack observations of {other}"))),
    }
}

impl<E: Env> Env for FrameStack<E> {
    forward!(action_space, call, render);

    fn observation_space(&self) -> Space {
        self.space.clone()
    }

    fn reset(&mut self, seed: Option<u64>, out: &mut Observation) -> Result<()> {
        self.seen.clear_extras();
        self.env.reset(seed, &mut self.seen)?;
        self.show(out, |stack, frame| {
            stack.chunks_exact_mut(frame.len()).for_each(|slot| slot.copy_from_slice(frame));
        })
    }

    fn step(&mut self, action: &Sample, out: &mut Observation) -> Result<Step> {
        self.seen.clear_extras();
        let step = self.env.step(action, &mut self.seen)?;
        self.show(out, |stack, frame| {
            let newest = stack.len() - frame.len();
            stack.copy_within(frame.len().., 0);
            stack[newest..].copy_from_slice(frame);
        })?;
        Ok(step)
    }

    fn save(&self) -> Option<Value> {
        crate::state::save((&self.stack, self.env.save()?))
    }

    fn restore(&mut self, state: &Value) -> Result<()> {
        let (stack, inner): (Sample, Value) = crate::state::read(state)?;
        check_layout(&stack, &self.stack)
            .map_err(|error| Error::InvalidState(format!("its frame stack is an {error}")))?;
        self.env.restore(&inner)?;
        self.stack = stack;
        Ok(())
    }
}
