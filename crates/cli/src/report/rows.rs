//! Which rows of a table are runs, and which must not be mixed.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, bail};

use super::headings::Heading;
use super::number::{Decimal, is_number};
use super::table::{Keys, Row, Table};
use crate::args::{Reading, Rows};

impl Table {
    /// The rows that are runs, and not earlier steps of one.
    pub(super) fn final_rows(
        &self,
        keys: Keys,
        scores: &[usize],
        reading: &Reading,
    ) -> Result<Vec<&Row>> {
        let unread: Vec<_> = self.others(keys).filter(|it| !scores.contains(it)).collect();
        unread.iter().try_for_each(|&column| self.check_label(column, keys, reading))?;
        // Of `epoch` and `step`, the finer one orders the rows.
        let distinct =
            |&it: &usize| self.rows.iter().map(|row| row.cell(it)).collect::<HashSet<_>>().len();
        let step = self.all(Heading::Step).filter(|it| unread.contains(it)).max_by_key(distinct);
        if let (Some(step), Some(Rows::Steps)) = (step, reading.rows) {
            return self.last_steps(keys, step, &unread);
        }
        let mut firsts = HashMap::new();
        for row in &self.rows {
            let first =
                *firsts.entry(key(row, [keys.task, keys.algorithm, keys.seed])).or_insert(row);
            if first.number == row.number {
                continue;
            }
            let (both, of_task) = (self.both(first, row), keys.of_task(row));
            let differing = differing(first, row, &unread);
            match (step.filter(|step| differing.contains(step)), reading.rows, keys.seed) {
                (Some(step), None, _) => bail!(
                    "{both}{of_task} differ in {}. They could be steps of one run, of which the last counts \
                     (`--rows steps`), or runs (`--rows runs`)",
                    self.names(&[step])
                ),
                (.., Some(seed)) => bail!(
                    "{both} are both seed `{}`{of_task}{}",
                    row.cell(seed),
                    self.how_to_choose(first, &differing)
                ),
                (_, None | Some(Rows::Steps), None) if !differing.is_empty() => bail!(
                    "{both}{of_task} may not be runs of one algorithm{}, and `--rows runs` says that they are",
                    self.how_to_choose(first, &differing)
                ),
                _ => {}
            }
        }
        Ok(self.rows.iter().collect())
    }

    /// Each run's row with the highest step.
    fn last_steps(&self, keys: Keys, step: usize, unread: &[usize]) -> Result<Vec<&Row>> {
        let (mut last, mut places, mut seen) = (Vec::new(), HashMap::new(), HashMap::new());
        for row in &self.rows {
            let cell = row.cell(step);
            let at = self.decimal.read(cell).or(Decimal::Point.read(cell)).with_context(|| {
                format!("{}: the step `{cell:.40}` is not a number", self.place(row, step))
            })?;
            let run = key(row, [keys.task, keys.algorithm, keys.seed]);
            let place = *places.entry(run).or_insert(last.len());
            if let Some(first) = seen.insert((place, at.to_bits()), row) {
                let whose = keys.seed.map_or_else(
                    || ", in a table with no column `seed`".into(),
                    |seed| format!(" with seed `{}`", row.cell(seed)),
                );
                bail!(
                    "{} are both step `{cell}`{}{whose}{}",
                    self.both(first, row),
                    keys.of_task(row),
                    self.how_to_choose(first, &differing(first, row, unread))
                );
            }
            match last.get(place) {
                None => last.push((at, row)),
                Some(&(before, _)) if before < at => last[place] = (at, row),
                Some(_) => {}
            }
        }
        Ok(last.into_iter().map(|(_, row)| row).collect())
    }

    /// Refuses a column that sorts the scores into kinds: `metric`, or words such as `baseline` and `ours`.
    fn check_label(&self, column: usize, keys: Keys, reading: &Reading) -> Result<()> {
        let filled = || self.rows.iter().filter(|row| !row.cell(column).is_empty());
        let is_measure = Heading::of(&self.header[column]) == Heading::Measure;
        // A date or a time starts with a digit.
        let is_word =
            |cell: &str| !is_number(cell) && !cell.starts_with(|c: char| c.is_ascii_digit());
        let has_words = filled().all(|row| is_word(row.cell(column)));
        let is_label = is_measure || has_words && reading.rows != Some(Rows::Runs);
        // A column with one value for each seed only names the runs.
        let count = |[seed, label]: [Option<usize>; 2]| {
            let columns = [keys.task, keys.algorithm, seed, label];
            filled().map(|row| key(row, columns)).collect::<HashSet<_>>().len()
        };
        let names_runs = || {
            let pairs = count([keys.seed, Some(column)]);
            count([keys.seed, None]) == pairs && count([None, Some(column)]) == pairs
        };
        if !is_label || !is_measure && names_runs() {
            return Ok(());
        }
        let scope = if is_measure { [None; 2] } else { [keys.task, keys.algorithm] };
        let mut firsts = HashMap::new();
        for row in filled() {
            let first = *firsts.entry(key(row, scope)).or_insert(row);
            let (one, other) = (first.cell(column), row.cell(column));
            if !one.eq_ignore_ascii_case(other) {
                let name = &self.header[column];
                bail!(
                    "{} differ in `{name}`, which is `{one:.40}` and `{other:.40}`. Choose one, as with \
                     `--where {name}={one:.40}`, or pool them with `--ignore {name}`",
                    self.both(first, row)
                );
            }
        }
        Ok(())
    }

    fn both(&self, first: &Row, second: &Row) -> String {
        format!("{}s {} and {}", self.noun, first.number, second.number)
    }

    /// The end of a message about rows that differ in these columns.
    fn how_to_choose(&self, first: &Row, columns: &[usize]) -> String {
        columns.first().map_or_else(String::new, |&column| {
            let (names, name, value) =
                (self.names(columns), &self.header[column], first.cell(column));
            format!(". They differ in {names}: `--where {name}={value:.40}` chooses one")
        })
    }
}

fn key<const N: usize>(row: &Row, columns: [Option<usize>; N]) -> [Option<String>; N] {
    columns.map(|column| Some(row.cell(column?).to_lowercase()))
}

fn differing(one: &Row, other: &Row, columns: &[usize]) -> Vec<usize> {
    columns.iter().copied().filter(|&it| one.cell(it) != other.cell(it)).collect()
}
