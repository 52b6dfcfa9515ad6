//! The sinks that people read.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use crate::{Row, Sink};

/// Prints each row as a table, with values to five significant digits and whole numbers in full.
///
/// ```text
/// +--------+---------+
/// | step   | 256     |
/// | epoch  | 1       |
/// | return | 20 ± 10 |
/// +--------+---------+
/// ```
#[derive(Debug)]
pub struct Table<W>(W);

impl<W: Write + Send> Table<W> {
    /// Prints to `writer`, such as [`io::stderr`], in one write a row.
    pub fn new(writer: W) -> Self {
        Self(writer)
    }
}

impl<W: Write + Send> Sink for Table<W> {
    fn write(&mut self, row: &Row) -> io::Result<()> {
        let mut lines =
            vec![["step".into(), row.step.to_string()], ["epoch".into(), row.epoch.to_string()]];
        for metric in &row.metrics {
            let std = metric.std.map(|std| format!(" ± {}", short(std))).unwrap_or_default();
            lines.push([printable(&metric.key), short(metric.value) + &std]);
        }
        let widths = [0, 1].map(|i| lines.iter().map(|line| line[i].width()).max().unwrap_or(0));
        let rule = format!("+{}+\n", widths.map(|width| "-".repeat(width + 2)).join("+"));
        let mut table = rule.clone();
        for line in &lines {
            for (cell, width) in line.iter().zip(widths) {
                table += &format!("| {cell}{} ", " ".repeat(width - cell.width()));
            }
            table += "|\n";
        }
        self.0.write_all((table + &rule).as_bytes())?;
        self.0.flush()
    }
}

/// Emits each row as a `tracing` event at level INFO, with the target `stoke_log::row`, the fields
/// `step` and `epoch`, and a message of `KEY=VALUE` pairs at full precision.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Tracing;

impl Tracing {
    /// Emits to whichever subscriber is current at each row.
    pub fn new() -> Self {
        Self
    }
}

impl Sink for Tracing {
    fn write(&mut self, row: &Row) -> io::Result<()> {
        let pair = |(name, value): (String, f64)| format!("{}={value:?}", printable(&name));
        let pairs = || row.columns().into_iter().map(pair).collect::<Vec<_>>().join(" ");
        tracing::info!(target: "stoke_log::row", step = row.step, epoch = row.epoch, "{}", pairs());
        Ok(())
    }
}

/// Escapes the characters that a terminal would obey.
fn printable(text: &str) -> String {
    let escape = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.into() };
    text.chars().map(escape).collect()
}

fn short(value: f64) -> String {
    if !value.is_finite() || (value.fract() == 0.0 && value.abs() < 1e15) {
        return value.to_string();
    }
    let rounded: f64 = format!("{value:.4e}").parse().unwrap_or(value);
    match rounded.abs() {
        1e-4..1e5 => rounded.to_string(),
        f64::INFINITY => format!("{value:.4e}"),
        _ => format!("{rounded:e}"),
    }
}
