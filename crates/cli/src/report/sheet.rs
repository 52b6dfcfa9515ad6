//! Scores in CSV or TSV: long (a row a run) or wide (a row a task, a column a run).

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};

use super::number::{Decimal, is_number};
use super::run::Run;

/// Headings are compared in lower case, without spaces and punctuation.
const TASK: &[&str] = &[
    "task",
    "tasks",
    "taskname",
    "game",
    "games",
    "gamename",
    "env",
    "envs",
    "envid",
    "envname",
    "environment",
];
const SCORE: &[&str] = &[
    "score",
    "scores",
    "finalscore",
    "rawscore",
    "return",
    "returns",
    "episodicreturn",
    "episodereturn",
    "meanreturn",
    "evalreturn",
    "evalreturnmean",
    "reward",
    "meanreward",
    "value",
    "result",
];
const ALGORITHM: &[&str] = &["algorithm", "algo", "alg", "agent", "method", "model"];
const SEED: &[&str] = &["seed", "run", "runid", "trial"];
const INDEX: &[&str] = &["", "index", "id", "no", "row", "unnamed0"];
/// A wide table's rows and columns of these names are not tasks or runs.
const SUMMARY: &[&str] = &[
    "mean", "average", "avg", "median", "iqm", "std", "stdev", "stddev", "sd", "sem", "min", "max",
    "total", "sum", "human", "random", "step", "steps",
];

/// A row that is not empty.
struct Row {
    line: u64,
    cells: Vec<String>,
}

impl Row {
    fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }

    fn columns(&self, names: &[&str]) -> Vec<usize> {
        (0..self.cells.len()).filter(|&column| is_one_of(self.cell(column), names)).collect()
    }

    fn only_column(&self, names: &[&str]) -> Result<Option<usize>> {
        match self.columns(names)[..] {
            [a, b, ..] => bail!(
                "line {}: both `{}` and `{}` could be the {}",
                self.line,
                self.cell(a),
                self.cell(b),
                names[0]
            ),
            ref found => Ok(found.first().copied()),
        }
    }

    fn filled(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(String::as_str).filter(|cell| !cell.is_empty())
    }
}

fn is_one_of(cell: &str, names: &[&str]) -> bool {
    names.contains(&cell.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "").as_str())
}

/// What the columns hold.
struct Columns {
    task: usize,
    algorithm: Option<usize>,
    seed: Option<usize>,
    scores: Vec<usize>,
    is_long: bool,
    /// How many cells a row may have, if there is a header.
    width: Option<usize>,
}

pub(super) fn read(text: &str) -> Result<Vec<Run>> {
    let (delimiter, rows) = split(text)?;
    let (layout, rows) = layout(&rows)?;
    let cells = rows.iter().flat_map(|row| layout.scores.iter().map(|&column| row.cell(column)));
    let decimal = Decimal::of(cells, delimiter);
    let (mut runs, mut seen) = (Vec::new(), HashMap::new());
    for row in rows {
        let (line, task) = (row.line, row.cell(layout.task));
        let fits = layout.width.is_none_or(|width| row.cells.len() <= width);
        ensure!(
            fits,
            "line {line} has more cells than the header; a number with a comma needs quotes"
        );
        ensure!(!task.is_empty(), "line {line} names no task");
        ensure!(
            !is_one_of(task, SUMMARY),
            "line {line}: `{task}` is a summary and not a task; remove the row"
        );
        let algorithm = layout.algorithm.map(|column| row.cell(column));
        ensure!(algorithm != Some(""), "line {line} names no algorithm");
        if let Some(seed) = layout.seed.map(|column| row.cell(column))
            && let Some(first) = seen.insert((algorithm, task, seed), line)
        {
            bail!("lines {first} and {line} are both seed `{seed}` of `{task}`");
        }
        // In a wide table, a task may have fewer runs than another.
        let cells = layout.scores.iter().map(|&column| row.cell(column));
        let cells: Vec<_> = cells.filter(|cell| layout.is_long || !cell.is_empty()).collect();
        ensure!(!cells.is_empty(), "line {line}: `{task}` has no score");
        for cell in cells {
            let score = decimal.read(cell).with_context(|| match is_number(cell) {
                true => format!("line {line}: in `{cell}` of `{task}`, the decimal mark is unclear or not that of the other scores"),
                false => format!("line {line}: the score `{cell}` of `{task}` is not a number"),
            })?;
            runs.push(Run {
                algorithm: algorithm.map(str::to_owned),
                task: task.to_owned(),
                score,
            });
        }
    }
    Ok(runs)
}

/// The first delimiter that splits most rows. The comma comes last, as it may mark decimals.
fn split(text: &str) -> Result<(u8, Vec<Row>)> {
    for delimiter in *b"\t;|," {
        let mut reader = csv::ReaderBuilder::new();
        let reader = reader
            .delimiter(delimiter)
            .has_headers(false)
            .flexible(true)
            .from_reader(text.as_bytes());
        let mut rows = Vec::new();
        for record in reader.into_records() {
            let record = record?;
            let mut cells: Vec<_> =
                record.iter().map(|cell| cell.trim().trim_matches('"').to_owned()).collect();
            cells.truncate(
                cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1),
            );
            let is_comment = cells
                .first()
                .is_some_and(|first| first.starts_with("# ") && !is_one_of(first, TASK));
            if !cells.is_empty() && !is_comment {
                rows.push(Row { line: record.position().map_or(0, csv::Position::line), cells });
            }
        }
        if !rows.is_empty()
            && 2 * rows.iter().filter(|row| row.cells.len() > 1).count() >= rows.len()
        {
            return Ok((delimiter, rows));
        }
    }
    bail!(
        "expected JSON, or rows of a task and its scores with commas, semicolons or tabs between them"
    )
}

/// Finds the header below any titles, and returns the rows after it.
fn layout(rows: &[Row]) -> Result<(Columns, &[Row])> {
    let has_scores = |row: &Row| row.filled().skip(1).any(is_number);
    let top = rows.iter().position(has_scores).map_or(rows.len(), |first| first + 1);
    let named = rows[..top]
        .iter()
        .position(|row| row.filled().count() > 1 && !row.columns(TASK).is_empty());
    let start = named
        .or_else(|| rows.iter().position(|row| row.filled().count() > 1))
        .context("it has no scores")?;
    let (head, below) = (&rows[start], &rows[start + 1..]);
    let data = below.first().unwrap_or(head);
    let task = head
        .only_column(TASK)?
        .or_else(|| data.cells.iter().position(|cell| !cell.is_empty()))
        .unwrap_or(0);
    let width = rows[start..].iter().map(|row| row.cells.len()).max().unwrap_or(0);

    let has_names = named.is_some() || !is_number(data.cell(task));
    ensure!(
        has_names,
        "line {}: the first cell must name a task, or a header must say which column does",
        data.line
    );
    if named.is_none() && !head.cell(task).is_empty() && has_scores(head) {
        let counts_from = |first| {
            head.filled()
                .skip(1)
                .zip(first..)
                .all(|(cell, number): (_, u32)| cell == number.to_string())
        };
        let could_be_seeds = head.filled().count() > 2 && (counts_from(0) || counts_from(1));
        ensure!(
            !could_be_seeds,
            "line {} could be a header or scores; start the table with a header whose first cell is `task`",
            head.line
        );
        let scores = (task + 1..width).collect();
        return Ok((
            Columns { task, algorithm: None, seed: None, scores, is_long: false, width: None },
            &rows[start..],
        ));
    }

    let (algorithm, seed) = (head.only_column(ALGORITHM)?, head.columns(SEED).first().copied());
    // Before the tasks, a column without a name of its own numbers the rows.
    let is_index = |column: usize| column < task && is_one_of(head.cell(column), INDEX);
    let is_run = |&column: &usize| column != task && Some(column) != algorithm && !is_index(column);
    let is_long = !head.columns(SCORE).is_empty();
    let scores: Vec<_> = match head.only_column(SCORE)? {
        Some(score) => vec![score],
        None => (0..head.cells.len()).filter(is_run).collect(),
    };
    ensure!(
        !is_long || named.is_some(),
        "line {}: no column is called `task`, `game` or `env`",
        head.line
    );
    ensure!(
        is_long || seed.is_none(),
        "line {}: there is a column of seeds, and none called `score` or `return`",
        head.line
    );
    if let Some(&column) = head.columns(SUMMARY).iter().find(|column| scores.contains(column)) {
        bail!("line {}: `{}` is not a run; remove the column", head.line, head.cell(column));
    }
    Ok((Columns { task, algorithm, seed, scores, is_long, width: Some(head.cells.len()) }, below))
}
