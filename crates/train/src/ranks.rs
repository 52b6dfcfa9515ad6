//! A run over several MPI ranks. Rank 0 leads: it alone holds the folder, logs and saves.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use stoke_ckpt::{Checkpoint, Writer};
use stoke_config::Layers;
use stoke_dist::{Reduction, World};
use stoke_log::Logger;
use stoke_run::Shutdown;

use crate::catalog::Catalog;
use crate::error::failed;
use crate::run_settings::RANK_TIMEOUT_SECONDS;
use crate::settings::Settings;

/// What rank 0 tells the others to run: the settings as YAML, whether their code needs consent, and the checkpoint to start from.
type Orders = Option<(String, bool, Option<PathBuf>)>;

/// Starts the other ranks' [`follow`].
pub(crate) fn start(world: &World, settings: &Settings, from: Option<PathBuf>) -> Result<()> {
    let orders = (settings.to_yaml()?, settings.needs_consent, from);
    Ok(world.broadcast::<Orders>(Some(orders)).map(drop)?)
}

/// Ends the other ranks' [`follow`] with nothing to do.
pub(crate) fn dismiss(world: &World) -> Result<()> {
    Ok(world.broadcast::<Orders>(None).map(drop)?)
}

/// After each step: whether to save, and the exit code if any rank is to stop.
pub(crate) fn agree(world: &World, save: bool, stop: Option<u8>) -> Result<(bool, Option<u8>)> {
    let mut wishes = [u32::from(save), stop.map_or(0, u32::from)];
    world.all_reduce(&mut wishes, Reduction::Max)?;
    Ok((wishes != [0, 0], u8::try_from(wishes[1]).ok().filter(|&code| code > 0)))
}

/// The exit code of a stop that is asked for. A request counts as SIGTERM.
pub(crate) fn stop_code(shutdown: &Shutdown) -> Option<u8> {
    shutdown.exit_code().or(shutdown.is_requested().then_some(143))
}

/// All that a rank other than 0 does, while that one makes a [`Run`](crate::Run) and trains it. It returns the code
/// to exit with: 0, or that of the signal that stopped the run.
///
/// # Errors
///
/// If this rank's agent or envs fail. The caller should then abort the `world`.
pub fn follow(catalog: &Catalog, world: &World, shutdown: &Shutdown) -> crate::error::Result<u8> {
    obey(catalog, world, shutdown).map_err(failed)
}

fn obey(catalog: &Catalog, world: &World, shutdown: &Shutdown) -> Result<u8> {
    world.exit_after_waiting(Duration::from_secs(RANK_TIMEOUT_SECONDS));
    let Some((yaml, needs_consent, checkpoint)) = world.broadcast::<Orders>(None)? else {
        return Ok(0);
    };
    let settings = catalog.resolve(Layers::new().text("rank 0's settings", &yaml)?)?;
    let settings = Settings { needs_consent, ..settings };
    let (mut agent, ..) = settings.start(world)?;
    match checkpoint {
        Some(path) => agent.restore(&Checkpoint::open(path)?)?,
        None => agent.begin(settings.run.init_from.as_deref())?,
    }
    while !settings.is_finished(&*agent) {
        agent.advance(&mut Logger::new())?;
        let (save, stop) = agree(world, false, stop_code(shutdown))?;
        if save {
            // This hands the rank's state to rank 0.
            agent.save(&mut Writer::new())?;
        }
        if let Some(code) = stop {
            return Ok(code);
        }
    }
    Ok(0)
}
