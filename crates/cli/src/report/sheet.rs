//! The cells of CSV or TSV, and which row of them is the header.

use anyhow::{Context, Result, bail, ensure};

use super::headings::Heading;
use super::number::{Decimal, is_number};
use super::table::{Row, Table};
use crate::text;

pub(super) fn read(text: &str) -> Result<Table> {
    let (delimiter, mut rows) = split(text)?;
    // Any titles lie above the header, and that lies above the first scores or is taken for them.
    let has_scores = |row: &Row| row.filled().skip(1).any(is_number);
    let top = rows.iter().position(has_scores).map_or(rows.len(), |first| first + 1);
    let is_wide = |row: &Row| row.filled().count() > 1;
    let names_tasks = |row: &Row| row.filled().any(|cell| Heading::of(cell) == Heading::Task);
    let named = rows[..top].iter().position(|row| is_wide(row) && names_tasks(row));
    let named = named.or_else(|| header_of_one_task(&rows[..top]));
    let start = named.or_else(|| rows.iter().position(is_wide)).context("it has no scores")?;
    rows.drain(..start);

    let data = rows.get(1).unwrap_or(&rows[0]);
    let task = data.cells.iter().position(|cell| !cell.is_empty()).unwrap_or(0);
    ensure!(
        named.is_some() || !is_number(data.cell(task)),
        "line {}: the first cell must name a task, and is `{}`; or a header must have a column such as `task`, `score` or `step`",
        data.number,
        data.cell(task)
    );
    let mut header = if named.is_some() || rows[0].cell(task).is_empty() || !has_scores(&rows[0]) {
        rows.remove(0).cells
    } else {
        let numbers: Vec<_> = rows[0].filled().skip(1).collect();
        let counts_from =
            |first| numbers.iter().zip(first..).all(|(cell, n): (_, u32)| *cell == n.to_string());
        ensure!(
            numbers.len() < 2 || !(counts_from(0) || counts_from(1)),
            "line {} could be a header or scores; start the table with a header whose first cell is `task`",
            rows[0].number
        );
        vec![String::new(); rows.iter().map(|row| row.cells.len()).max().unwrap_or(0)]
    };
    if let Some(row) = rows.iter().find(|row| row.cells.len() > header.len()) {
        bail!(
            "line {} has more cells than the header; a number with a comma needs quotes",
            row.number
        );
    }
    if let (None, Some(first)) = (named, header.get_mut(task)) {
        let is_other =
            matches!(Heading::of(first), Heading::Score | Heading::Algorithm | Heading::Measure);
        ensure!(!is_other, "no column is called `task`, `game` or `env`");
        *first = "task".into();
    }
    let decimal = if delimiter == b';' { Decimal::Comma } else { Decimal::Unknown };
    Ok(Table { noun: "line", header, rows, decimal })
}

/// The header among `rows` of a table that has no column of tasks, by any name.
fn header_of_one_task(rows: &[Row]) -> Option<usize> {
    let is_header = |row: &Row| {
        let is_telling = |it| matches!(it, Heading::Score | Heading::Seed | Heading::Step);
        row.filled().map(Heading::of).any(is_telling) && !row.filled().skip(1).any(is_number)
            || matches!(Heading::of(row.cell(0)), Heading::Seed | Heading::Step)
    };
    let header = rows.iter().rposition(is_header)?;
    // A first column of words under an unknown name holds the tasks.
    let is_known = !matches!(
        Heading::of(rows[header].cell(0)),
        Heading::Other | Heading::Run | Heading::Index
    );
    (is_known || rows.get(header + 1).is_some_and(|row| is_number(row.cell(0)))).then_some(header)
}

/// The first delimiter that splits most rows. The comma comes last, as it may mark decimals.
fn split(text: &str) -> Result<(u8, Vec<Row>)> {
    for delimiter in *b"\t;|," {
        let mut rows = Vec::new();
        for (number, record) in text::rows(text, delimiter) {
            let mut cells: Vec<_> =
                record.iter().map(|cell| cell.trim_matches('"').to_owned()).collect();
            cells.truncate(
                cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1),
            );
            let is_comment = cells.first().is_some_and(|first| {
                first.starts_with("# ") && Heading::of(first) != Heading::Task
            });
            if !cells.is_empty() && !is_comment {
                rows.push(Row { number, cells });
            }
        }
        let wide = rows.iter().filter(|row| row.cells.len() > 1).count();
        let is_one_column = matches!(&rows[..], [Row { cells, .. }, ..] if cells.len() == 1 && Heading::of(&cells[0]) == Heading::Score);
        if !rows.is_empty() && 2 * wide >= rows.len() || is_one_column {
            return Ok((delimiter, rows));
        }
    }
    bail!(
        "expected JSON, or rows of a task and its scores with commas, semicolons or tabs between them"
    )
}
