//! Merging the ranks' statistics.

use serde::Serialize;
use serde::de::DeserializeOwned;
use stoke_metrics::{ConfusionMatrices, ConfusionMatrix, FeatureMoments, RunningMoments};

use crate::{Result, World};

impl World {
    /// The statistics of all ranks' samples together, with the same bits on every rank. Collective.
    ///
    /// `own` must hold only this rank's samples. Merging an earlier result counts its samples again.
    ///
    /// # Errors
    ///
    /// If the ranks differ in their numbers of features or classes.
    pub fn merge<T: Merge>(&self, own: &T) -> Result<T> {
        self.collective(own.clone(), |link, own| {
            let mut all = link.gather_values("merge", &own)?;
            let mut total = all.remove(0);
            all.iter().try_for_each(|other| total.absorb(other))?;
            Ok(total)
        })
    }
}

/// Statistics that [`World::merge`] takes: [`RunningMoments`], [`FeatureMoments`],
/// [`ConfusionMatrix`] and [`ConfusionMatrices`].
#[expect(private_bounds, reason = "sealed")]
pub trait Merge: Absorb {}

trait Absorb: Clone + Serialize + DeserializeOwned {
    fn absorb(&mut self, other: &Self) -> stoke_metrics::Result<()>;
}

impl Merge for RunningMoments {}

impl Absorb for RunningMoments {
    fn absorb(&mut self, other: &Self) -> stoke_metrics::Result<()> {
        self.merge(other);
        Ok(())
    }
}

macro_rules! fallible {
    ($($T:ty),*) => {$(
        impl Merge for $T {}

        impl Absorb for $T {
            fn absorb(&mut self, other: &Self) -> stoke_metrics::Result<()> {
                self.merge(other)
            }
        }
    )*};
}

fallible!(FeatureMoments, ConfusionMatrix, ConfusionMatrices);
