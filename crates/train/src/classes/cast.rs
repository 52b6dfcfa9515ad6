//! The policies that play a game's classes, and how a checkpoint holds them.
//!
//! The first class that learns is stored as an ordinary run's policy is. Each other has the group `class/NAME`, and each earlier
//! version `class/NAME/NUMBER`. A frozen run's policy is copied in, so that nothing depends on that run any longer.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, bail, ensure};
use burn::tensor::Device;
use serde::{Deserialize, Serialize};
use stoke_ckpt::{Checkpoint, Writer};

use super::lineup::{Class, Lineup, Role};
use crate::catalog::Catalog;
use crate::frozen::{self, Frozen};
use crate::settings::Settings;
use crate::spaces::Spaces;

/// The part that lists the classes, version 1.
const PART: &str = "classes";

#[derive(Default)]
pub(crate) struct Cast {
    /// The class whose return is the run's.
    pub(crate) first: String,
    pub(crate) sides: BTreeMap<String, Side>,
}

/// The policies of one class.
pub(crate) struct Side {
    /// The run that it is from, unless it learns in this one.
    pub(crate) origin: Option<PathBuf>,
    pub(crate) present: Frozen,
    pub(crate) earlier: Vec<Frozen>,
}

#[derive(Serialize, Deserialize)]
struct Listing {
    first: String,
    /// Each one's origin, and the number of its earlier versions.
    sides: BTreeMap<String, (Option<PathBuf>, usize)>,
}

/// A cast that the envs of every class and the evaluation all see.
#[derive(Clone, Default)]
pub(crate) struct SharedCast(Arc<Mutex<Cast>>);

impl SharedCast {
    pub(crate) fn lock(&self) -> MutexGuard<'_, Cast> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl From<Cast> for SharedCast {
    fn from(cast: Cast) -> Self {
        Self(Arc::new(cast.into()))
    }
}

pub(super) fn group_of(class: &str) -> String {
    format!("class/{class}")
}

impl Cast {
    /// The classes that learn in this run.
    pub(crate) fn learning(&self) -> Vec<&str> {
        let sides = self.sides.iter().filter(|(_, side)| side.origin.is_none());
        sides.map(|(class, _)| &**class).collect()
    }

    /// The policies that play a class, unless it acts at random.
    pub(super) fn side(&self, class: &Class) -> Option<&Side> {
        match &class.role {
            Role::Random => None,
            Role::Versions(of) => self.sides.get(of),
            Role::Train | Role::Run(_) => self.sides.get(&class.name),
        }
    }

    /// Refuses a class that has no policy, or one for other `spaces` than its own.
    pub(crate) fn check(&self, lineup: &Lineup, spaces: &[Spaces]) -> Result<()> {
        for (class @ Class { name, role, .. }, spaces) in lineup.classes.iter().zip(spaces) {
            match (self.side(class), role) {
                (Some(side), _) => (side.present.spaces.ensure_fit(spaces))
                    .with_context(|| format!("the policy for {name} does not fit it"))?,
                (None, Role::Random) => {}
                (None, Role::Versions(of)) => {
                    bail!("`policies.{name}` names {of}, and no class of that name has a policy")
                }
                (None, _) => bail!("the run has no policy for {name}"),
            }
        }
        Ok(())
    }

    /// The cast of a checkpoint, if that is of several classes.
    pub(crate) fn load(
        catalog: &Catalog,
        checkpoint: &Checkpoint,
        device: &Device,
    ) -> Result<Option<Self>> {
        if !checkpoint.has_part(PART) {
            return Ok(None);
        }
        let Listing { first, sides: listed } = checkpoint.part(PART, 1)?.value()?;
        let load = |from: &Checkpoint| Frozen::load(catalog, from, Some(device.clone()));
        let mut sides = BTreeMap::new();
        for (class, (origin, versions)) in listed {
            let group = checkpoint.group(&group_of(&class));
            let present = load(if class == first { checkpoint } else { &group })?;
            let earlier = (0..versions).map(|number| load(&group.group(&number.to_string())));
            sides.insert(class, Side { origin, present, earlier: earlier.collect::<Result<_>>()? });
        }
        Ok(Some(Self { first, sides }))
    }

    /// Adds all but the present policies of the classes that learn.
    pub(super) fn save(&self, writer: &mut Writer, with_earlier: bool) -> Result<()> {
        let mut listing = Listing { first: self.first.clone(), sides: BTreeMap::new() };
        for (class, Side { origin, present, earlier }) in &self.sides {
            let (group, earlier) = (group_of(class), if with_earlier { &earlier[..] } else { &[] });
            if origin.is_some() {
                writer.add_group(&group, present.writer()?)?;
            }
            for (number, version) in earlier.iter().enumerate() {
                writer.add_group(&format!("{group}/{number}"), version.writer()?)?;
            }
            listing.sides.insert(class.clone(), (origin.clone(), earlier.len()));
        }
        writer.part(PART, 1)?.value(&listing)?;
        Ok(())
    }

    /// Loads the frozen runs that the settings name, but for those that it has.
    pub(crate) fn add_runs(&mut self, settings: &Settings, device: &Device) -> Result<()> {
        for (class, role) in &settings.run.policies {
            let Role::Run(path) = role else { continue };
            if self.sides.get(class).is_none_or(|side| side.origin.as_ref() != Some(path)) {
                let present = policy_for(class, path, &settings.catalog, device)
                    .with_context(|| format!("in `policies.{class}`"))?;
                let side = Side { origin: Some(path.clone()), present, earlier: Vec::new() };
                self.sides.insert(class.clone(), side);
            }
        }
        Ok(())
    }
}

/// The policy that the run at `path` has for `class`, or else the only one that it has learnt.
fn policy_for(class: &str, path: &Path, catalog: &Catalog, device: &Device) -> Result<Frozen> {
    let checkpoint = frozen::open(path)?;
    if let Some(mut cast) = Cast::load(catalog, &checkpoint, device)? {
        if let Some(side) = cast.sides.remove(class) {
            return Ok(side.present);
        }
        let learnt = cast.learning();
        ensure!(
            learnt.len() == 1,
            "{} has only policies for {}",
            path.display(),
            learnt.join(", ")
        );
    }
    Frozen::load(catalog, &checkpoint, Some(device.clone()))
}
