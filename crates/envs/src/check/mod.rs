//! Finding the mistakes in an env.

mod play;

use std::fmt;

use play::{Player, Turn};
use serde_json::Value;
use stoke_spaces::Sample;

use crate::vector::catch;
use crate::{Env, Error, Result};

/// The calls in each run of random actions.
const TURNS: usize = 300;
const SEEDS: u64 = 32;

/// What [`check_env`] found. Printing it gives a line for each problem and note.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct CheckReport {
    problems: Vec<String>,
    notes: Vec<String>,
}

impl CheckReport {
    /// Whether there are no problems.
    pub fn is_ok(&self) -> bool {
        self.problems.is_empty()
    }

    /// Where the env breaks the contract of [`Env`], one sentence or two for each kind of mistake.
    pub fn problems(&self) -> &[String] {
        &self.problems
    }

    /// What is allowed but worth knowing, such as that the env cannot save its state.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }
}

impl fmt::Display for CheckReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_ok() {
            writeln!(f, "no problems found")?;
        }
        self.problems.iter().try_for_each(|problem| writeln!(f, "problem: {problem}"))?;
        self.notes.iter().try_for_each(|note| writeln!(f, "note: {note}"))
    }
}

/// Plays a few thousand random steps on envs from `make`, and says what is wrong with them.
///
/// It looks for errors and panics, spaces that change, observations that are outside their space or
/// only partly written, rewards that are not finite, bad action masks, resets that ignore their
/// seed or reseed without one, rendering that changes the env, and saved state that does not
/// continue the same in a new env. It never takes an action that a mask forbids.
///
/// ```
/// use stoke_envs::{CartPole, check_env};
///
/// let report = check_env(|| Ok(CartPole::new()));
/// assert!(report.is_ok(), "{report}");
/// ```
pub fn check_env<E: Env>(make: impl FnMut() -> Result<E>) -> CheckReport {
    let mut checker = Checker { make, report: CheckReport::default() };
    if let Err(error) = catch(|| checker.run()) {
        checker.problem(format!("the check could not go on: {error}"));
    }
    checker.report
}

struct Checker<F> {
    make: F,
    report: CheckReport,
}

impl<E: Env, F: FnMut() -> Result<E>> Checker<F> {
    fn problem(&mut self, problem: impl Into<String>) {
        self.report.problems.push(problem.into());
    }

    fn player(&mut self) -> Result<Player<E>> {
        let failed = |error| Error::other(format!("making the env failed: {error}"));
        Ok(Player::new((self.make)().map_err(failed)?))
    }

    fn run(&mut self) -> Result<()> {
        let mut player = self.player()?;
        let played = player.play(0, TURNS).and_then(|first| {
            (1..4).try_for_each(|seed| player.play(seed, TURNS).map(drop))?;
            Ok(first)
        });
        self.report.problems.extend(player.mistakes());
        let first = played?;
        if first.is_empty() {
            self.problem("the first reset found no tasks left, so nothing could be checked");
        }
        // Later checks compare runs, which a NaN would make differ.
        if self.report.is_ok() && self.check_repeats(&mut player, &first)? {
            self.check_unseeded_resets()?;
            self.check_buffer_and_rendering(&first)?;
            self.check_saving(&first)?;
        }
        Ok(())
    }

    /// Reports `problem` unless two runs are the same, and tells whether they are.
    fn compare(&mut self, expected: &[Turn], found: &[Turn], problem: &str) -> bool {
        let difference = play::difference(expected, found);
        if let Some(difference) = &difference {
            self.problem(format!("{problem} ({difference})"));
        }
        difference.is_none()
    }

    fn check_repeats(&mut self, used: &mut Player<E>, first: &[Turn]) -> Result<bool> {
        let fresh = self.player()?.play(0, TURNS)?;
        let shared = "two new envs with the same seed and actions behave differently; \
            draw all randomness from a generator that reset seeds";
        let kept = "a used env does not repeat a run after a reset with the same seed; \
            a seeded reset must reseed the generator and clear all that earlier episodes left";
        Ok(self.compare(first, &fresh, shared) && self.compare(first, &used.play(0, TURNS)?, kept))
    }

    fn check_unseeded_resets(&mut self) -> Result<()> {
        let mut player = self.player()?;
        let mut starts = |seeded: bool, count| -> Result<Vec<Sample>> {
            (0..count).map_while(|seed| player.start(seeded.then_some(seed)).transpose()).collect()
        };
        let (seeded, unseeded) = (starts(true, SEEDS)?, starts(false, 2 * SEEDS)?);
        let copies = |of: &Sample, starts: &[Sample]| starts.iter().filter(|&x| x == of).count();
        let varied = seeded.iter().all(|start| 4 * copies(start, &seeded) <= 3 * seeded.len());
        let stuck =
            unseeded.len() as u64 == 2 * SEEDS && copies(&unseeded[0], &unseeded) == unseeded.len();
        if varied && stuck {
            self.problem(
                "the start depends on the seed, yet every reset without one starts alike; \
                 keep the generator going when the seed is None",
            );
        }
        Ok(())
    }

    fn check_buffer_and_rendering(&mut self, first: &[Turn]) -> Result<()> {
        let mut player = self.player()?;
        player.scribble = true;
        let stale = "the env leaves part of its observation unwritten, or reads the buffer; \
            write the whole observation in every reset and step";
        self.compare(first, &player.play(0, TURNS)?, stale);

        let mut player = self.player()?;
        player.renders_left = 5;
        let moved = "rendering changes what the env does next; render must not move the state \
            or draw from the generator";
        self.compare(first, &player.play(0, TURNS)?, moved);
        Ok(())
    }

    fn check_saving(&mut self, first: &[Turn]) -> Result<()> {
        for turns in [1, 7, TURNS / 2].into_iter().filter(|&turns| turns < first.len()) {
            let mut original = self.player()?;
            original.play(0, turns)?;
            let Some(state) = original.env.save() else {
                let note = "the env cannot save its state, so a resumed run restarts its episodes";
                self.report.notes.push(note.into());
                break;
            };
            // Through text, as a checkpoint goes.
            let state: Value = serde_json::from_str(&state.to_string()).map_err(Error::other)?;
            let mut copy = self.player()?;
            if let Err(error) = copy.env.restore(&state) {
                self.problem(format!("a new env cannot restore what save returned: {error}"));
                break;
            }
            copy.take_over(&original);
            let problem = format!(
                "a new env that restores the state saved after call {turns} does not continue the \
                 same; save all that decides the future, the generator and counters too"
            );
            let same = match copy.go_on(TURNS - turns) {
                Ok(rest) => self.compare(&first[turns..], &rest, &problem),
                Err(error) => {
                    self.problem(format!("{problem} ({error})"));
                    false
                }
            };
            if !same {
                break;
            }
        }
        Ok(())
    }
}
