//! `episodes.csv`.

use std::fs::File;
use std::io::{BufWriter, Seek, Write};
use std::path::Path;

use anyhow::{Context, Result};
use stoke_envs::Episode;

const CANNOT_WRITE: &str = "cannot write episodes.csv";

pub(crate) struct EpisodeLog(BufWriter<File>);

impl EpisodeLog {
    /// Goes on after `step`, or creates the file.
    pub(crate) fn resume(path: &Path, step: u64, has_classes: bool) -> Result<Self> {
        let is_later = |line: &str| {
            line.split(',')
                .next()
                .and_then(|own| own.parse().ok())
                .is_some_and(|own: u64| own > step)
        };
        let mut file = stoke_log::rewind(path, is_later).context(CANNOT_WRITE)?;
        if file.stream_position()? == 0 {
            let class = if has_classes { ",class" } else { "" };
            writeln!(file, "step,return,length{class}").context(CANNOT_WRITE)?;
        }
        Ok(Self(BufWriter::new(file)))
    }

    pub(crate) fn write(
        &mut self,
        step: u64,
        episode: &Episode,
        class: Option<&str>,
    ) -> Result<()> {
        let class = class.map(|class| format!(",{class}")).unwrap_or_default();
        writeln!(self.0, "{step},{},{}{class}", episode.total_reward, episode.length)
            .context(CANNOT_WRITE)
    }

    /// Writes the rows so far, and returns the call that waits until the disk has them.
    pub(crate) fn flush_later(&mut self) -> Result<impl FnOnce() -> Result<()> + use<>> {
        let file = self.0.flush().and_then(|()| self.0.get_ref().try_clone());
        let file = file.context(CANNOT_WRITE)?;
        Ok(move || file.sync_data().context(CANNOT_WRITE))
    }
}
