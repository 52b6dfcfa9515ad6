//! The module `stoke_rl._native`. The Python beside it turns arguments into settings, and arrays into bytes.

mod caller;
mod messages;
mod policy;
mod training;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use stoke_cli::Program;
use stoke_log::{JsonLines, Row};
use stoke_train::{Catalog, ErrorKind, Layers};

use caller::Caller;

#[pymodule(name = "_native")]
mod native {
    #[pymodule_export]
    use crate::messages::Message;
    #[pymodule_export]
    use crate::policy::Policy;
    #[pymodule_export]
    use crate::training::Training;
    #[pymodule_export]
    use crate::{built_in_envs, command, metrics, settings};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}

/// A row of the log, with its step and its epoch.
type Numbers = (u64, u64, Vec<(String, f64)>);

fn numbers(row: &Row) -> Numbers {
    let metrics = row.metrics().iter().map(|metric| (metric.key().to_owned(), metric.value()));
    (row.step(), row.epoch(), metrics.collect())
}

fn refused(cause: impl ToString) -> PyErr {
    PyValueError::new_err(cause.to_string())
}

fn raised(error: stoke_train::Error) -> PyErr {
    match error.kind() {
        ErrorKind::BadInput => refused(error),
        _ => PyRuntimeError::new_err(error.to_string()),
    }
}

/// Runs the `stoke` command, and returns its exit code.
#[pyfunction]
fn command(
    py: Python,
    arguments: Vec<OsString>,
    launcher: Vec<OsString>,
    caller: Option<Caller>,
) -> u8 {
    let catalog = caller.map_or_else(Catalog::builtin, Caller::catalog);
    let code = py.detach(|| stoke_cli::run_as(&Program::new(arguments, launcher), &catalog));
    // An `ExitCode` does not show its number.
    (0..=u8::MAX).find(|&number| ExitCode::from(number) == code).unwrap_or(1)
}

/// The ids of the envs that run in Rust.
#[pyfunction]
fn built_in_envs() -> Vec<String> {
    Catalog::builtin().envs().ids().map(str::to_owned).collect()
}

/// The rows of a `metrics.jsonl`.
#[pyfunction]
fn metrics(py: Python, file: PathBuf) -> PyResult<Vec<Numbers>> {
    Ok(messages::with_warnings(py, || JsonLines::read(file))??.iter().map(numbers).collect())
}

/// The settings in a run's `config.yaml`, as JSON.
#[pyfunction]
fn settings(file: PathBuf) -> PyResult<String> {
    let stored = Catalog::builtin().stored_settings(Layers::new().file(file).map_err(refused)?);
    Ok(stored.map_err(raised)?.to_json().to_string())
}
