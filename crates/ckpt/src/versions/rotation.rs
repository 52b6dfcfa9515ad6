//! What follows a save: recording its metric, and removing the epochs that are not kept.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use super::{Best, Versions};
use crate::{Error, Result, value};
use stoke_files::replace::{self, Disk};

type Metrics = BTreeMap<u64, f64>;

impl Versions {
    /// NaN stands for no metric.
    pub(super) fn rotate(&self, disk: &impl Disk, saved: u64, metric: f64) -> Result<()> {
        let epochs = self.own_epochs(disk)?;
        // Nothing may be removed while the record is unreadable, since any epoch may be the best.
        let recorded = self.read_metrics(disk)?;
        let mut metrics = recorded.clone();
        metrics.insert(saved, metric);
        metrics.retain(|epoch, metric| epochs.contains(epoch) && !metric.is_nan());
        if metrics != recorded {
            value::save_on(disk, &self.metrics_path(), &metrics)?;
        }

        let multiples = epochs.iter().rev().filter(|&epoch| epoch % self.every == 0);
        let mut kept: BTreeSet<_> =
            multiples.take(self.keep.unwrap_or(usize::MAX)).copied().collect();
        kept.insert(saved);
        kept.extend(self.best_of(&metrics).map(|(epoch, _)| epoch));
        epochs.difference(&kept).try_for_each(|&epoch| {
            // The backup goes first: left alone, it would not be listed again.
            let path = self.path(epoch);
            remove(disk, &replace::backup_path(&path))?;
            remove(disk, &path)
        })
    }

    pub(super) fn own_epochs(&self, disk: &impl Disk) -> Result<BTreeSet<u64>> {
        let files = self.list_on(disk)?.into_iter();
        Ok(files.filter_map(|(epoch, file)| (file == self.path(epoch)).then_some(epoch)).collect())
    }

    pub(super) fn read_metrics(&self, disk: &impl Disk) -> Result<Metrics> {
        match value::load_on(disk, &self.metrics_path()) {
            Err(error) if value::is_absent(&error) => Ok(Metrics::new()),
            result => result,
        }
    }

    pub(super) fn best_of(&self, metrics: &Metrics) -> Option<(u64, f64)> {
        let sign = match self.best? {
            Best::Highest => 1.0,
            Best::Lowest => -1.0,
        };
        (metrics.iter().map(|(&epoch, &metric)| (epoch, metric)))
            .filter(|(_, metric)| !metric.is_nan())
            .reduce(|best, next| if sign * next.1 > sign * best.1 { next } else { best })
    }

    fn metrics_path(&self) -> PathBuf {
        self.folder.join("metrics.json")
    }
}

fn remove(disk: &impl Disk, path: &Path) -> Result<()> {
    match disk.remove(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result.map_err(Error::io("remove", path)),
    }
}
