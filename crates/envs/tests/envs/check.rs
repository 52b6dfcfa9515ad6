use std::sync::atomic::{AtomicU64, Ordering};

use rand::RngExt;
use serde_json::{Value, json};
use stoke_envs::{Env, Error, Frame, Observation, Registry, Step, TimeLimit, check_env};
use stoke_rng::Rng;
use stoke_spaces::{Sample, Space};

use crate::support::Script;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Flaw {
    None,
    OutOfBounds,
    Infinite,
    NanReward,
    ShortMask,
    EmptyMask,
    SharedRandomness,
    IgnoresSeed,
    AlwaysReseeds,
    HalfWritten,
    RenderDraws,
    ForgetsGenerator,
    CannotRestore,
    Panics,
}

/// Observes random numbers, and fails on the action that its mask forbids.
struct Dice(Flaw, Rng);

impl Dice {
    fn roll(&mut self, out: &mut Observation) -> Result<(), Error> {
        static ROLLS: AtomicU64 = AtomicU64::new(0);
        let values = out.sample_mut().as_mut_slice::<f64>()?;
        values[0] = match self.0 {
            Flaw::OutOfBounds => -1.0,
            Flaw::Infinite => f64::INFINITY,
            Flaw::SharedRandomness => ROLLS.fetch_add(1, Ordering::Relaxed) as f64,
            _ => self.1.random(),
        };
        if self.0 != Flaw::HalfWritten {
            values[1] = 0.0;
        }
        out.set_action_mask(match self.0 {
            Flaw::ShortMask => &[true],
            Flaw::EmptyMask => &[false; 3],
            _ => &[true, false, true],
        });
        Ok(())
    }
}

impl Env for Dice {
    fn observation_space(&self) -> Space {
        Space::uniform_box(0.0, f64::INFINITY, &[2]).unwrap()
    }

    fn action_space(&self) -> Space {
        Space::discrete(3).unwrap()
    }

    fn reset(&mut self, seed: Option<u64>, out: &mut Observation) -> Result<(), Error> {
        match (self.0, seed) {
            (Flaw::IgnoresSeed, _) => {}
            (Flaw::AlwaysReseeds, _) | (_, Some(_)) => self.1 = Rng::new(seed.unwrap_or(0)),
            _ => {}
        }
        self.roll(out)
    }

    fn step(&mut self, action: &Sample, out: &mut Observation) -> Result<Step, Error> {
        assert!(self.0 != Flaw::Panics, "snake eyes");
        assert!(self.0 != Flaw::None || action.as_discrete()? != 1);
        self.roll(out)?;
        Ok(Step::new(if self.0 == Flaw::NanReward { f64::NAN } else { 1.0 }))
    }

    fn save(&self) -> Option<Value> {
        Some(json!(self.1))
    }

    fn restore(&mut self, state: &Value) -> Result<(), Error> {
        match self.0 {
            Flaw::CannotRestore => return Err(Error::other("not written")),
            Flaw::ForgetsGenerator => {}
            _ => self.1 = serde_json::from_value(state.clone()).unwrap(),
        }
        Ok(())
    }

    fn render(&mut self) -> Result<Option<Frame>, Error> {
        let grey = if self.0 == Flaw::RenderDraws { self.1.random() } else { 0 };
        Frame::new(1, 1, vec![grey; 3]).map(Some)
    }
}

fn dice(flaw: Flaw) -> Result<impl Env, Error> {
    TimeLimit::new(Dice(flaw, Rng::new(0)), 10)
}

#[test]
fn sound_envs_pass() {
    let registry = Registry::builtin();
    let built_in = registry.ids().map(|id| check_env(|| registry.make(id)));
    let finite = check_env(|| Ok(Script { tasks: 2, ..Script::counter() }));
    for report in built_in.chain([check_env(|| dice(Flaw::None)), finite]) {
        assert_eq!(report.to_string(), "no problems found\n");
    }
}

#[test]
fn each_flaw_is_the_one_problem_reported() {
    for (flaw, words) in [
        (Flaw::OutOfBounds, "reset gave an observation outside the observation space"),
        (Flaw::Infinite, "an infinite observation"),
        (Flaw::NanReward, "step gave a reward of NaN"),
        (Flaw::ShortMask, "mask of 1 entries, not 3"),
        (Flaw::EmptyMask, "allows no action"),
        (Flaw::SharedRandomness, "two new envs with the same seed"),
        (Flaw::IgnoresSeed, "a seeded reset must reseed"),
        (Flaw::AlwaysReseeds, "every reset without one starts alike"),
        (Flaw::HalfWritten, "part of its observation unwritten"),
        (Flaw::RenderDraws, "rendering changes"),
        (Flaw::ForgetsGenerator, "does not continue the same"),
        (Flaw::CannotRestore, "cannot restore what save returned: not written"),
        (Flaw::Panics, "step failed at call 2: panicked: snake eyes"),
    ] {
        let report = check_env(|| dice(flaw));
        assert!(matches!(report.problems(), [only] if only.contains(words)), "{flaw:?}: {report}");
    }
}

#[test]
fn not_saving_is_a_note_and_not_being_made_is_a_problem() {
    let report = check_env(|| Ok(Script { saves: false, ..Script::counter() }));
    assert!(report.is_ok() && report.notes()[0].contains("cannot save"), "{report}");
    let report = check_env(|| TimeLimit::new(Script::counter(), 0));
    assert!(report.problems()[0].contains("making the env failed: a time limit"), "{report}");
}
