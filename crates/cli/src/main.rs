//! The `stoke` command: trains and evaluates agents with nothing but Stoke's public crates.

mod agent;
mod args;
mod ckpt;
mod console;
mod envs;
mod episodes;
mod eval;
mod init_from;
mod player;
mod plot;
mod report;
mod runs;
mod settings;
mod sweep;
mod table;
mod train;
mod training;
mod video;

use std::fmt;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use args::Command;

/// An error in the arguments or the config, found before anything was written.
#[derive(Debug)]
struct BadInput(anyhow::Error);

impl fmt::Display for BadInput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", self.0)
    }
}

impl std::error::Error for BadInput {}

fn bad_input(error: impl Into<anyhow::Error>) -> anyhow::Error {
    BadInput(error.into()).into()
}

fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Train(args) => match &args.seeds {
            Some(seeds) => sweep::train_seeds(&args, seeds),
            None => train::train(&args),
        },
        Command::Resume(args) => {
            if args.stop_with_stdin {
                sweep::stop_with_stdin();
            }
            train::resume(&args)
        }
        Command::Sweep(args) => sweep::command(&args),
        Command::Ckpt(command) => ckpt::command(&command).map(|()| ExitCode::SUCCESS),
        Command::Plot(args) => plot::command(&args).map(|()| ExitCode::SUCCESS),
        Command::Report(args) => report::command(&args).map(|()| ExitCode::SUCCESS),
        Command::Eval(args) => eval::command(&args).map(|()| ExitCode::SUCCESS),
    }
}

fn main() -> ExitCode {
    let command = Command::parse();
    console::show_warnings();
    run(command).unwrap_or_else(|error| {
        console::note(format_args!("error: {error:#}"));
        ExitCode::from(if error.is::<BadInput>() { 2 } else { 1 })
    })
}
