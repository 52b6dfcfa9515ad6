//! The runs in a table: long (a row a run) or wide (a row a task, a column a run).

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};

use super::headings::{Heading, check_task};
use super::number::{Decimal, is_number};
use super::run::Run;
use crate::args::{Columns, Reading};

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
pub(super) struct Keys {
    pub(super) task: Option<usize>,
    pub(super) algorithm: Option<usize>,
    pub(super) seed: Option<usize>,
}

impl Keys {
    /// The words by which a message names a row's task.
    pub(super) fn of_task(self, row: &Row) -> String {
        self.task.map_or_else(String::new, |task| format!(" of `{}`", row.cell(task)))
    }
}

impl Table {
    pub(super) fn runs(mut self, reading: &Reading) -> Result<Vec<Run>> {
        self.select(reading)?;
        let (task, algorithm) =
            (self.only(Heading::Task, "task")?, self.only(Heading::Algorithm, "algorithm")?);
        let seed = self.all(Heading::Seed).next();
        let keys = Keys { task, algorithm, seed };
        let (scores, are_algorithms) = self.scores(keys, reading)?;
        let cells = self.rows.iter().flat_map(|row| scores.iter().map(|&column| row.cell(column)));
        self.decimal = self.decimal.unless_told_by(cells);

        let mut runs = Vec::new();
        for row in self.final_rows(keys, &scores, reading)? {
            let (place, of_task) = (format!("{} {}", self.noun, row.number), keys.of_task(row));
            let [task, algorithm, seed] =
                [task, algorithm, seed].map(|it| Some(row.cell(it?).to_owned()));
            ensure!(task.as_deref() != Some(""), "{place} names no task");
            task.as_deref().map(check_task).transpose().with_context(|| place.clone())?;
            ensure!(algorithm.as_deref() != Some(""), "{place} names no algorithm");
            // In a wide table, a task may have fewer runs than another.
            let filled: Vec<_> =
                scores.iter().filter(|&&column| !row.cell(column).is_empty()).collect();
            ensure!(!filled.is_empty(), "{place} has no score{of_task}");
            for &column in filled {
                let (cell, place) = (row.cell(column), self.place(row, column));
                let score = self.decimal.read(cell).with_context(|| match is_number(cell) {
                    true => format!("{place}: in `{cell}`{of_task}, the decimal mark is unclear or not that of the other scores"),
                    false => format!("{place}: the score `{cell}`{of_task} is not a number"),
                })?;
                let own = are_algorithms.then(|| self.header[column].clone());
                let seed = seed.clone().filter(|_| scores.len() == 1 || are_algorithms);
                runs.push(Run {
                    algorithm: own.or(algorithm.clone()),
                    task: task.clone(),
                    seed,
                    score,
                });
            }
        }
        Ok(runs)
    }

    /// Keeps the rows of `--where`, and removes the columns of `--ignore`.
    fn select(&mut self, reading: &Reading) -> Result<()> {
        for (name, value) in &reading.conditions {
            let column = self.column(name)?;
            let has_it = |row: &Row| row.cell(column).eq_ignore_ascii_case(value);
            ensure!(
                self.rows.iter().any(has_it),
                "no row has `{value}` in `{name}`; there are {}",
                quoted(BTreeSet::from_iter(self.rows.iter().map(|row| row.cell(column))))
            );
            self.rows.retain(has_it);
            if Heading::of(name) == Heading::Other {
                self.remove(column);
            }
        }
        for name in &reading.ignore {
            self.remove(self.column(name)?);
        }
        Ok(())
    }

    fn remove(&mut self, column: usize) {
        self.header.remove(column);
        for row in self.rows.iter_mut().filter(|row| column < row.cells.len()) {
            row.cells.remove(column);
        }
    }

    fn column(&self, name: &str) -> Result<usize> {
        let column = self.header.iter().position(|it| it.eq_ignore_ascii_case(name));
        let names = || quoted(self.header.iter().map(String::as_str));
        column.with_context(|| format!("no column is `{name}`; there are {}", names()))
    }

    /// A cell's row and column, for a message.
    pub(super) fn place(&self, row: &Row, column: usize) -> String {
        let is_unnamed = self.header[column].is_empty();
        let name = if is_unnamed { (column + 1).to_string() } else { self.names(&[column]) };
        format!("{} {}, column {name}", self.noun, row.number)
    }

    pub(super) fn all(&self, heading: Heading) -> impl Iterator<Item = usize> {
        (0..self.header.len()).filter(move |&column| Heading::of(&self.header[column]) == heading)
    }

    fn only(&self, heading: Heading, what: &str) -> Result<Option<usize>> {
        let found: Vec<_> = self.all(heading).collect();
        ensure!(found.len() < 2, "each of {} could be the {what}", self.names(&found));
        Ok(found.first().copied())
    }

    pub(super) fn names(&self, columns: &[usize]) -> String {
        quoted(columns.iter().map(|&column| self.header[column].as_str()))
    }

    /// The columns that are not `keys` and do not number the rows.
    pub(super) fn others(
        &self,
        Keys { task, algorithm, seed }: Keys,
    ) -> impl Iterator<Item = usize> {
        let is_index = move |at: usize| {
            at < task.unwrap_or(1)
                && (self.header[at].is_empty() || Heading::of(&self.header[at]) == Heading::Index)
        };
        (0..self.header.len())
            .filter(move |&at| ![task, algorithm, seed].contains(&Some(at)) && !is_index(at))
    }

    /// The columns of scores, and whether each is another algorithm's.
    fn scores(&self, keys: Keys, reading: &Reading) -> Result<(Vec<usize>, bool)> {
        let named = match &reading.score {
            Some(name) => Some(self.column(name)?),
            None => self.only(Heading::Score, "score; choose one with `--score NAME`")?,
        };
        if let Some(score) = named {
            return Ok((vec![score], false));
        }
        let heading = |column: &usize| Heading::of(&self.header[*column]);
        let is_ignored = |it: &usize| {
            heading(it) == Heading::Measure
                || reading.rows.is_some() && heading(it) == Heading::Step
        };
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
}

/// The first of many names, for a message.
fn quoted<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    Vec::from_iter(names.into_iter().take(20).map(|name| format!("`{name:.40}`"))).join(", ")
}
