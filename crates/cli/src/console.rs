//! Results go to stdout, and everything else to stderr. A closed pipe is no error.

use std::fmt::Display;
use std::io::{self, Write};

use indicatif::{ProgressBar, ProgressStyle};

pub(crate) fn result(line: impl Display) -> io::Result<()> {
    match writeln!(io::stdout(), "{line}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        other => other,
    }
}

pub(crate) fn note(line: impl Display) {
    // Messages quote users' files, whose control characters must not reach the terminal.
    let line = line.to_string().replace(|c: char| c.is_control() && !c.is_whitespace(), "\u{fffd}");
    // With stderr gone there is nowhere left to complain.
    let _ = writeln!(io::stderr(), "{line}");
}

/// Prints what the libraries warn about.
pub(crate) fn show_warnings() {
    // Another crate's features may add colours, and make `init` pass on what all dependencies `log`.
    let subscriber = tracing_subscriber::fmt()
        .with_max_level(tracing::Level::WARN)
        .with_writer(io::stderr)
        .with_ansi(false)
        .log_internal_errors(false)
        .with_target(false)
        .without_time();
    // This fails if the program has a subscriber of its own.
    tracing::subscriber::set_global_default(subscriber.finish()).unwrap_or(());
}

/// A bar that draws itself only on a terminal.
pub(crate) fn progress(done: u64, total: u64, unit: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(&format!(
        "{{wide_bar}} {{human_pos}}/{{human_len}} {unit}, {{eta}} left {{msg}}"
    ));
    let bar = ProgressBar::new(total)
        .with_position(done)
        .with_finish(indicatif::ProgressFinish::AndClear);
    bar.with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}
