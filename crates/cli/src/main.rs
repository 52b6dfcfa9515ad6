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
mod ranks;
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
use stoke_dist::World;

use args::{Command, TrainArgs};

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

fn run(command: Command, world: &World) -> Result<ExitCode> {
    if !matches!(command, Command::Train(TrainArgs { seeds: None, .. }) | Command::Resume(_)) {
        ranks::require_one(world).map_err(bad_input)?;
    }
    match command {
        _ if !world.is_root() => ranks::follow(world),
        Command::Train(args) => match &args.seeds {
            Some(seeds) => sweep::train_seeds(&args, seeds),
            None => train::train(&args, world),
        },
        Command::Resume(args) => {
            if args.stop_with_stdin {
                sweep::stop_with_stdin();
            }
            train::resume(&args, world)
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
    let report = |error: anyhow::Error| {
        console::note(format_args!("error: {error:#}"));
        if error.is::<BadInput>() { 2 } else { 1 }
    };
    let world = match World::init() {
        Ok(world) => world,
        Err(error) => return report(bad_input(error)).into(),
    };
    // No rank leaves before all are done, or the launcher would kill rank 0 while it saves.
    match run(command, &world).and_then(|code| Ok(world.finish().map(|()| code)?)) {
        Ok(code) => code,
        Err(error) if world.size() > 1 => world.abort(report(error)),
        Err(error) => report(error).into(),
    }
}
