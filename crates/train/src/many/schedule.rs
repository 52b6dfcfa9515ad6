//! The order in which a process takes a folder's runs, beside any others that do.

use std::collections::VecDeque;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::claim::{Claim, Found};
use super::folder::Folder;
use super::pool::{Jobs, Pool};
use super::score;
use crate::settings::Settings;

const POLL: Duration = Duration::from_millis(3);
/// The time between two looks at the claims, which may lie on a file server.
const LOOK: Duration = Duration::from_millis(500);

/// The numbered runs of a folder: trials, or seeds.
pub(super) trait Runs {
    /// The name of a run's folder.
    fn name(number: u64) -> String;

    /// The next run's number, if there is one.
    fn next(&mut self, folder: &Path) -> Result<Option<u64>>;

    /// The settings of a run that this process has claimed. The inner error fails only that run.
    fn prepare(&mut self, number: u64, run: &Path) -> Result<Result<Settings>>;

    /// The score of a run that has ended, here or elsewhere. The inner error fails only that run.
    fn score(&self, run: &Path, outcome: Result<()>) -> Result<Result<f64>>;

    /// Takes a run's score. It `is_own` in one of the processes that share the folder.
    fn record(
        &mut self,
        number: u64,
        run: &Path,
        score: crate::Result<f64>,
        is_own: bool,
    ) -> Result<()>;
}

/// Returns when each of about `count` runs has ended, or after a signal. A run that another process has claimed is
/// waited for, and taken over if that one dies.
pub(super) fn run_all<R: Runs>(
    runs: &mut R,
    count: u64,
    folder: &Folder,
    jobs: &Jobs,
) -> Result<()> {
    let mut pool = Pool::<(u64, Claim)>::new(jobs, count);
    // The runs that others have claimed, and those of them to ask for again.
    let (mut taken, mut due) = (Vec::new(), VecDeque::new());
    let (mut has_more, mut looked_at) = (true, Instant::now());
    while !jobs.shutdown.is_requested() {
        if looked_at.elapsed() >= LOOK {
            folder.path()?;
            pool.keys().try_for_each(|(_, claim)| claim.ensure_held())?;
            due.extend(taken.drain(..));
            looked_at = Instant::now();
        }
        if pool.has_room() && has_more && due.is_empty() {
            due.extend(runs.next(folder.path()?)?);
            has_more = !due.is_empty();
        }
        if pool.has_room()
            && let Some(number) = due.pop_front()
        {
            let run = folder.path()?.join(R::name(number));
            match Claim::ask(folder.claim_file(&R::name(number)))? {
                Found::Taken => taken.push(number),
                Found::Ended(outcome) => end(runs, number, folder, outcome, None)?,
                Found::Free(claim) => match runs.prepare(number, &run)? {
                    Ok(settings) => pool.add((number, claim), run, &settings)?,
                    Err(error) => end(runs, number, folder, Err(error), Some(claim))?,
                },
            }
        } else if let Some(((number, claim), outcome)) = pool.poll() {
            end(runs, number, folder, outcome, Some(claim))?;
        } else if pool.keys().next().is_none() && taken.is_empty() {
            break;
        } else {
            thread::sleep(POLL);
        }
    }
    Ok(())
}

/// Scores a run. With its `claim`, this process is the one to tell the others and the user.
fn end<R: Runs>(
    runs: &mut R,
    number: u64,
    folder: &Folder,
    outcome: Result<()>,
    claim: Option<Claim>,
) -> Result<()> {
    let (run, is_own) = (folder.path()?.join(R::name(number)), claim.is_some());
    let failure = outcome.as_ref().err().map(|error| format!("{error:#}"));
    let score = runs.score(&run, outcome)?.map_err(crate::error::failed);
    if let Some(claim) = claim {
        score::note_failure(&run, &score)?;
        claim.end(failure.as_deref())?;
    }
    runs.record(number, &run, score, is_own)
}
