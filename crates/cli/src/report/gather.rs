//! Every source's scores, by algorithm and task.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use stoke_metrics::AtariGame;
use stoke_run::RunFolder;
use stoke_train::Catalog;

use super::run::Run;
use super::{json, sheet};
use crate::args::{Reading, ReportArgs};
use crate::groups::{Member, group};
use crate::monitor::SCORED_EPISODES;
use crate::runs::Found;
use crate::text;

const MAX_MIB: u64 = 4;

pub(super) type ByTask = BTreeMap<String, Vec<f64>>;

pub(super) fn gather(args: &ReportArgs, catalog: &Catalog) -> Result<BTreeMap<String, ByTask>> {
    let found = Found::at(&args.paths)?.without_failed();
    let mut sources = Vec::new();
    for group in group(&found, catalog)? {
        for member in &group.members {
            let (place, score) = match member {
                Member::Folder(folder) => (folder, summary(folder)?),
                Member::Monitor(monitor) => (&monitor.place, monitor.score()),
            };
            let algorithm = Some(format!("{}{}", group.algo, group.variant));
            sources.push((
                place.clone(),
                vec![Run { algorithm, task: group.env.clone(), seed: None, score }],
            ));
        }
    }
    if !found.monitors.is_empty() {
        tracing::warn!(
            "a monitor's score is the mean of its last {SCORED_EPISODES} episodes, and a run's its evaluation"
        );
    }
    let of_runs = names(&sources);
    for file in &found.files {
        let mut runs = read(file, &args.reading).with_context(|| file.display().to_string())?;
        let mut spellings = Spellings::default();
        runs.iter_mut().flat_map(|run| &mut run.algorithm).for_each(|name| spellings.unify(name));
        let pooled =
            runs.iter().filter_map(|run| run.algorithm.as_ref()).find(|it| of_runs.contains(*it));
        pooled.inspect(|name| {
            tracing::warn!("`{name}` of {} is pooled with the runs of that name", file.display())
        });
        sources.push((file.clone(), runs));
    }
    ensure!(!sources.is_empty(), "every run has failed");

    let named = names(&sources);
    let (mut all, mut tasks, mut seeds) =
        (BTreeMap::<_, ByTask>::new(), Spellings::default(), HashMap::new());
    for (path, runs) in sources {
        // A file stands for its algorithm, by its whole path if its stem is not its alone.
        let (place, stem) =
            (path.display().to_string(), path.file_stem().unwrap_or_default().to_string_lossy());
        let is_shared =
            found.files.iter().any(|other| *other != path && other.file_stem() == path.file_stem());
        let own = if is_shared || named.contains(&*stem) { &place[..] } else { &stem };
        for Run { algorithm, mut task, seed, mut score } in runs {
            if args.normalize.is_some() {
                let unknown =
                    || format!("{place}: `{task}` is not one of the 26 games of Atari 100k");
                let game = AtariGame::find(&task).with_context(unknown)?;
                (task, score) = (game.name.to_owned(), game.normalize(score));
            }
            tasks.unify(&mut task);
            let algorithm = algorithm.unwrap_or_else(|| own.to_owned());
            if let Some(seed) = seed
                && let Some(first) =
                    seeds.insert((algorithm.clone(), task.clone(), seed.clone()), place.clone())
            {
                bail!(
                    "seed `{seed}` of `{algorithm}` on `{task}` is in {first}, and again in {place}"
                );
            }
            all.entry(algorithm).or_default().entry(task).or_default().push(score);
        }
    }
    Ok(all)
}

fn names<T>(sources: &[(T, Vec<Run>)]) -> HashSet<String> {
    sources.iter().flat_map(|(_, runs)| runs).filter_map(|run| run.algorithm.clone()).collect()
}

/// Names that differ only in letter case are one, with a warning.
#[derive(Default)]
struct Spellings {
    first: HashMap<String, String>,
    warned: HashSet<String>,
}

impl Spellings {
    fn unify(&mut self, name: &mut String) {
        let first = self.first.entry(name.to_lowercase()).or_insert_with(|| name.clone());
        if first != name && self.warned.insert(name.clone()) {
            tracing::warn!("`{}` is taken for `{}`", name.escape_debug(), first.escape_debug());
        }
        name.clone_from(first);
    }
}

fn read(path: &Path, reading: &Reading) -> Result<Vec<Run>> {
    let text = text::read(path, MAX_MIB)?;
    let is_json = text.trim_start().starts_with(['{', '[']);
    let is_named_json = path.extension().is_some_and(|end| end.eq_ignore_ascii_case("json"));
    let first = text.trim_start().lines().next().unwrap_or_default();
    ensure!(is_json || !is_named_json, "JSON starts with `{{` or `[`, and this with `{first:.40}`");
    let runs =
        if is_json { json::read(&text, reading)? } else { sheet::read(&text)?.runs(reading)? };
    ensure!(!runs.is_empty(), "it has no scores");
    Ok(runs)
}

fn summary(folder: &Path) -> Result<f64> {
    #[derive(Deserialize)]
    struct Summary {
        eval_return_mean: f64,
    }
    let path = folder.join("summary.json");
    ensure!(
        path.exists() && RunFolder::is_over_at(folder) != Some(false),
        "the run in {} is not finished; `stoke resume` goes on with it",
        folder.display()
    );
    let read = || anyhow::Ok(stoke_ckpt::json::from_str::<Summary>(&text::read(&path, MAX_MIB)?)?);
    Ok(read().with_context(|| path.display().to_string())?.eval_return_mean)
}
