//! A run over several MPI ranks. Rank 0 leads: it alone holds the folder, logs and saves.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use stoke_ckpt::{Checkpoint, Writer};
use stoke_dist::{Reduction, World};
use stoke_log::Logger;
use stoke_run::Shutdown;
use stoke_run::config::Layers;

use crate::agent::Agent;
use crate::settings::Settings;

/// What rank 0 tells the others to run: the settings as YAML, and the checkpoint to start from.
type Orders = Option<(String, Option<std::path::PathBuf>)>;

/// For commands that start runs of their own.
pub(crate) fn require_one(world: &World) -> Result<()> {
    let size = world.size();
    ensure!(
        size == 1,
        "only a single `train` or `resume` runs on several ranks, and there are {size}"
    );
    Ok(())
}

/// Starts the other ranks' [`follow`].
pub(crate) fn start(world: &World, settings: &Settings, from: Option<&Checkpoint>) -> Result<()> {
    let orders = (settings.to_yaml()?, from.map(|checkpoint| checkpoint.path().to_owned()));
    Ok(world.broadcast::<Orders>(Some(orders)).map(drop)?)
}

/// Ends the other ranks' [`follow`] with nothing to do.
pub(crate) fn dismiss(world: &World) -> Result<()> {
    Ok(world.broadcast::<Orders>(None).map(drop)?)
}

/// After each step: whether to save, and the exit code if a signal has reached any rank.
pub(crate) fn agree(world: &World, save: bool, signal: Option<u8>) -> Result<(bool, Option<u8>)> {
    let mut wishes = [u32::from(save), signal.map_or(0, u32::from)];
    world.all_reduce(&mut wishes, Reduction::Max)?;
    Ok((wishes != [0, 0], u8::try_from(wishes[1]).ok().filter(|&code| code > 0)))
}

/// All that a rank other than 0 does.
pub(crate) fn follow(world: &World) -> Result<ExitCode> {
    let shutdown = Shutdown::on_signals()?;
    let Some((yaml, checkpoint)) = world.broadcast::<Orders>(None)? else {
        return Ok(ExitCode::SUCCESS);
    };
    let settings = Settings::resolve(Layers::new().text("rank 0's settings", &yaml)?)?;
    let (mut agent, _) = Agent::new(&settings, world)?;
    if let Some(path) = checkpoint {
        agent.restore(&Checkpoint::open(path)?)?;
    }
    while !agent.is_finished() {
        agent.step(&mut Logger::new())?;
        let signal = shutdown.exit_code().filter(|_| !agent.is_finished());
        let (save, stop) = agree(world, false, signal)?;
        if save {
            // This hands the rank's state to rank 0.
            agent.save(&mut Writer::new())?;
        }
        if let Some(code) = stop {
            return Ok(code.into());
        }
    }
    Ok(ExitCode::SUCCESS)
}
