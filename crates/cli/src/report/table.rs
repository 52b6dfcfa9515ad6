//! The runs in a table: long (a row a run) or wide (a row a task, a column a run).

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};

use super::headings::Heading;
use super::number::{Decimal, is_number};
use super::run::Run;
use crate::args::{Columns, Reading, Rows};

pub(super) struct Table {
    /// What errors call a row.
    pub(super) noun: &'static str,
    pub(super) header: Vec<String>,
    pub(super) rows: Vec<Row>,
    /// What a comma is, unless the scores tell.
    pub(super) decimal: Decimal,
}

/// A row that is not empty.
pub(super) struct Row {
    pub(super) number: u64,
    pub(super) cells: Vec<String>,
}

impl Row {
    pub(super) fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }

    pub(super) fn filled(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(String::as_str).filter(|cell| !cell.is_empty())
    }
}

/// The columns that say whose scores a row has.
#[derive(Clone, Copy)]
struct Keys {
    task: usize,
    algorithm: Option<usize>,
    seed: Option<usize>,
}

impl Table {
    pub(super) fn runs(&self, reading: &Reading) -> Result<Vec<Run>> {
        let task = self.only(Heading::Task, "task")?;
        let task = task.context("no column is called `task`, `game` or `env`")?;
        let (algorithm, seed) =
            (self.only(Heading::Algorithm, "algorithm")?, self.all(Heading::Seed).next());
        let keys = Keys { task, algorithm, seed };
        let (scores, are_algorithms) = self.scores(keys, reading)?;
        let cells = self.rows.iter().flat_map(|row| scores.iter().map(|&column| row.cell(column)));
        let decimal = self.decimal.unless_told_by(cells);

        let mut runs = Vec::new();
        for row in self.final_rows(keys, &scores, reading)? {
            let (place, task) = (format!("{} {}", self.noun, row.number), row.cell(task));
            ensure!(!task.is_empty(), "{place} names no task");
            let is_summary = Heading::of(task) == Heading::Summary;
            ensure!(!is_summary, "{place}: `{task}` is a summary and not a task; remove the row");
            let [algorithm, seed] = [algorithm, seed].map(|it| Some(row.cell(it?).to_owned()));
            ensure!(algorithm.as_deref() != Some(""), "{place} names no algorithm");
            // In a wide table, a task may have fewer runs than another.
            let filled: Vec<_> =
                scores.iter().filter(|&&column| !row.cell(column).is_empty()).collect();
            ensure!(!filled.is_empty(), "{place}: `{task}` has no score");
            for &column in filled {
                let cell = row.cell(column);
                let score = decimal.read(cell).with_context(|| match is_number(cell) {
                    true => format!("{place}: in `{cell}` of `{task}`, the decimal mark is unclear or not that of the other scores"),
                    false => format!("{place}: the score `{cell}` of `{task}` is not a number"),
                })?;
                let own = are_algorithms.then(|| self.header[column].clone());
                let seed = seed.clone().filter(|_| scores.len() == 1 || are_algorithms);
                runs.push(Run {
                    algorithm: own.or(algorithm.clone()),
                    task: task.into(),
                    seed,
                    score,
                });
            }
        }
        Ok(runs)
    }

    fn all(&self, heading: Heading) -> impl Iterator<Item = usize> {
        (0..self.header.len()).filter(move |&column| Heading::of(&self.header[column]) == heading)
    }

    fn only(&self, heading: Heading, what: &str) -> Result<Option<usize>> {
        let found: Vec<_> = self.all(heading).collect();
        ensure!(found.len() < 2, "each of {} could be the {what}", self.names(&found));
        Ok(found.first().copied())
    }

    fn names(&self, columns: &[usize]) -> String {
        let names = columns.iter().take(20).map(|&column| format!("`{:.40}`", self.header[column]));
        names.collect::<Vec<_>>().join(", ")
    }

    /// The columns that are not `keys` and do not number the rows.
    fn others(&self, Keys { task, algorithm, seed }: Keys) -> impl Iterator<Item = usize> {
        let is_index = move |at: usize| {
            at < task
                && (self.header[at].is_empty() || Heading::of(&self.header[at]) == Heading::Index)
        };
        (0..self.header.len())
            .filter(move |&at| ![Some(task), algorithm, seed].contains(&Some(at)) && !is_index(at))
    }

    /// The columns of scores, and whether each is another algorithm's.
    fn scores(&self, keys: Keys, reading: &Reading) -> Result<(Vec<usize>, bool)> {
        let named =
            match &reading.score {
                Some(name) => {
                    let column = self.header.iter().position(|it| it.eq_ignore_ascii_case(name));
                    let others = || self.names(&self.others(keys).collect::<Vec<_>>());
                    Some(column.with_context(|| {
                        format!("no column is `{name}`; there are {}", others())
                    })?)
                }
                None => self.only(Heading::Score, "score; choose one with `--score NAME`")?,
            };
        if let Some(score) = named {
            return Ok((vec![score], false));
        }
        let heading = |column: &usize| Heading::of(&self.header[*column]);
        let is_ignored = |it: &usize| reading.rows.is_some() && heading(it) == Heading::Step;
        let rest: Vec<_> = self.others(keys).filter(|it| !is_ignored(it)).collect();
        let strange: Vec<_> =
            rest.iter().copied().filter(|it| heading(it) != Heading::Run).collect();
        if reading.columns == Some(Columns::Algorithms)
            && keys.algorithm.is_none()
            && !strange.is_empty()
        {
            return Ok((rest, true));
        }
        let by_name = "`--score NAME` takes one column as the score";
        ensure!(
            keys.seed.is_none(),
            "there is a column of seeds, and none called `score` or `return`; {by_name}"
        );
        if let Some(summary) =
            rest.iter().find(|it| matches!(heading(it), Heading::Summary | Heading::Step))
        {
            let name = self.names(&[*summary]);
            bail!(
                "{name} is not a run; remove the column, or {by_name}, or `--columns algorithms` each as an algorithm"
            );
        }
        ensure!(
            strange.is_empty() || rest.len() == 1 || reading.columns == Some(Columns::Runs),
            "the columns {} do not look like runs, as `seed 3` does. They could be algorithms with one run a task \
             (`--columns algorithms`), or runs of one algorithm (`--columns runs`); or {by_name}",
            self.names(&strange)
        );
        Ok((rest, false))
    }

    /// The rows that are runs, and not earlier steps of one.
    fn final_rows(&self, keys: Keys, scores: &[usize], reading: &Reading) -> Result<Vec<&Row>> {
        let (noun, step) = (self.noun, self.all(Heading::Step).find(|it| !scores.contains(it)));
        let (mut rows, mut places) = (Vec::<&Row>::new(), HashMap::new());
        let mut unread: Vec<_> = self.others(keys).filter(|it| !scores.contains(it)).collect();
        for row in &self.rows {
            let key = [Some(keys.task), keys.algorithm, keys.seed]
                .map(|it| Some(row.cell(it?).to_lowercase()));
            let place = *places.entry(key).or_insert(rows.len());
            let Some(&first) = rows.get(place) else {
                rows.push(row);
                continue;
            };
            let both = format!("{noun}s {} and {}", first.number, row.number);
            let task = row.cell(keys.task);
            match (step.filter(|&step| first.cell(step) != row.cell(step)), reading.rows, keys.seed)
            {
                (Some(step), Some(Rows::Steps), _) => {
                    let at = |row: &Row| Decimal::Point.read(row.cell(step));
                    let (old, new) = at(first)
                        .zip(at(row))
                        .with_context(|| format!("{both}: a step is not a number"))?;
                    rows[place] = if new > old { row } else { first };
                }
                (Some(step), None, _) => bail!(
                    "{both} of `{task}` differ in {}. They could be steps of one run, of which the last counts \
                     (`--rows steps`), or runs (`--rows runs`)",
                    self.names(&[step])
                ),
                (.., Some(seed)) => bail!("{both} are both seed `{}` of `{task}`", row.cell(seed)),
                (None, Some(Rows::Steps), None) if step.is_some() => {
                    bail!("{both} are the same step of `{task}`; add a column `seed`")
                }
                _ => {
                    let differing: Vec<_> =
                        unread.extract_if(.., |it| first.cell(*it) != row.cell(*it)).collect();
                    if !differing.is_empty() && reading.rows.is_none() {
                        let names = self.names(&differing);
                        tracing::warn!(
                            "{both} count as runs of one algorithm, though they differ in {names}"
                        );
                    }
                    rows.push(row);
                }
            }
        }
        Ok(rows)
    }
}
