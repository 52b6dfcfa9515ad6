//! The agents of a game's classes, as one.

use std::collections::btree_map::Entry;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use burn::tensor::Device;
use serde_json::Value;
use stoke_ckpt::{Checkpoint, Writer};
use stoke_compile::Status;
use stoke_dist::World;
use stoke_envs::{Call, VecEnv};
use stoke_log::Logger;
use stoke_rng::{Rng, derive_seed};
use stoke_rollout::Collector;

use super::cast::{Side, group_of};
use super::seats::Seats;
use super::{Cast, Lineup, Manner, Role, SharedCast, Table, log_prefix};
use crate::algorithm::{Ended, Learner};
use crate::frozen::{self, Frozen};
use crate::network::Network;
use crate::settings::Settings;
use crate::spaces::Spaces;

/// The earlier versions of a class that a run keeps as opponents, at equal distances from its start on.
const VERSIONS: u128 = 10;
/// The first of the streams of the run's seed that the classes after the first draw from.
const SEED_STREAM: u64 = 1 << 32;

/// The class that has taken the fewest steps advances next, against the others as they are then.
pub(crate) struct League {
    settings: Settings,
    device: Device,
    lineup: Lineup,
    /// The spaces of each class.
    spaces: Vec<Spaces>,
    members: Vec<Member>,
    cast: SharedCast,
}

struct Member {
    class: String,
    agent: Box<dyn Learner>,
    spaces: Spaces,
}

impl League {
    /// Every class that learns at its first step, and the spaces of the first. That one plays in `envs`, and draws from `rng`.
    pub(crate) fn start(
        settings: &Settings,
        lineup: Lineup,
        envs: Box<dyn VecEnv>,
        device: &Device,
        rng: Rng,
        world: &World,
    ) -> Result<(Box<dyn Learner>, Spaces)> {
        let (games, cast) = (envs.num_envs() / lineup.team, SharedCast::default());
        let spaces = lineup.spaces(&*envs)?;
        let manner = Manner::Training { past_opponents: settings.run.past_opponents };
        let (mut members, mut first) = (Vec::new(), Some((envs, rng)));
        for index in lineup.learning() {
            let (envs, rng) = match first.take() {
                Some(first) => first,
                None => (
                    settings.envs().for_training(games)?,
                    Rng::new(derive_seed(settings.seed(), SEED_STREAM + index as u64)),
                ),
            };
            let seats = Seats::new(Table::new(envs, lineup.clone(), cast.clone(), manner)?, index);
            let class = lineup.classes[index].name.clone();
            let (agent, spaces) = (settings.start_agent(Box::new(seats), device, rng, world))
                .with_context(|| format!("for the class {class}"))?;
            members.push(Member { class, agent, spaces });
        }
        let first = members.first().context("in `policies`, one class must be played by train")?;
        let first_spaces = first.spaces.clone();
        cast.lock().first.clone_from(&first.class);
        let (settings, device) = (settings.clone(), device.clone());
        Ok((Box::new(Self { settings, device, lineup, spaces, members, cast }), first_spaces))
    }

    /// Lets the other classes play against a member as it is now.
    fn publish(&self, member: &Member) -> Result<()> {
        let Member { class, agent, spaces } = member;
        let statistics = agent.collector().envs().normalization();
        let present =
            Frozen::new(agent.policy(), &self.settings, spaces, statistics, &self.device)?;
        let mut cast = self.cast.lock();
        let side = match cast.sides.entry(class.clone()) {
            Entry::Vacant(entry) => {
                entry.insert(Side { origin: None, present, earlier: Vec::new() })
            }
            Entry::Occupied(entry) => {
                let side = entry.into_mut();
                side.present = present;
                side
            }
        };
        let (run, role) = (&self.settings.run, Role::Versions(class.clone()));
        let is_wanted = run.past_opponents > 0.0 || run.policies.values().any(|it| *it == role);
        let due = u128::from(agent.steps()) * VERSIONS / u128::from(self.settings.steps());
        if is_wanted && side.earlier.len() as u128 <= due.min(VERSIONS - 1) {
            side.earlier.push(side.present.copy()?);
        }
        Ok(())
    }

    fn complete_cast(&self) -> Result<()> {
        let mut cast = self.cast.lock();
        cast.add_runs(&self.settings, &self.device)?;
        cast.check(&self.lineup, &self.spaces)
    }

    /// The class that a member's numbers are logged under, if several learn.
    fn label(&self, member: usize) -> Option<String> {
        (self.members.len() > 1).then(|| self.members[member].class.clone())
    }

    fn save_each<'a, 'w>(
        &'a self,
        writer: &mut Writer<'w>,
        save: impl Fn(&'a dyn Learner, &mut Writer<'w>) -> Result<()>,
    ) -> Result<()> {
        save(&*self.members[0].agent, writer)?;
        let yaml = self.settings.to_yaml()?;
        for Member { class, agent, spaces } in &self.members[1..] {
            let (mut own, statistics) = (Writer::new(), agent.collector().envs().normalization());
            frozen::describe(&mut own, &yaml, spaces, statistics)?;
            save(&**agent, &mut own)?;
            writer.add_group(&group_of(class), own)?;
        }
        Ok(())
    }
}

impl Learner for League {
    fn advance(&mut self, logger: &mut Logger) -> Result<Ended> {
        let (least, mut ended) = (self.steps(), Vec::new());
        for index in 0..self.members.len() {
            let (label, member) = (self.label(index), &mut self.members[index]);
            if member.agent.steps() == least {
                let own = logger
                    .prefixed(&log_prefix(label.as_deref()), |logger| member.agent.advance(logger))
                    .with_context(|| format!("for the class {}", member.class))?;
                ended.extend(own.into_iter().map(|(_, episodes)| (label.clone(), episodes)));
                self.publish(&self.members[index])?;
            }
        }
        Ok(ended)
    }

    fn report(&mut self, logger: &mut Logger) -> Result<()> {
        (0..self.members.len()).try_for_each(|index| {
            let prefix = log_prefix(self.label(index).as_deref());
            logger.prefixed(&prefix, |logger| self.members[index].agent.report(logger))
        })
    }

    fn save<'a>(&'a self, writer: &mut Writer<'a>) -> Result<()> {
        self.save_each(writer, |agent, writer| agent.save(writer))?;
        self.cast.lock().save(writer, true)
    }

    fn save_policy(&self, writer: &mut Writer) -> Result<()> {
        self.save_each(writer, |agent, writer| agent.save_policy(writer))?;
        self.cast.lock().save(writer, false)
    }

    fn restore(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        let cast = Cast::load(&self.settings.catalog, checkpoint, &self.device)?;
        let mut own: Vec<_> = self.members.iter().map(|member| &*member.class).collect();
        own.sort_unstable();
        let cast = cast.filter(|cast| cast.learning() == own).context("other classes learnt")?;
        *self.cast.lock() = cast;
        self.complete_cast()?;
        self.members[0].agent.restore(checkpoint)?;
        self.members[1..]
            .iter_mut()
            .try_for_each(|it| it.agent.restore(&checkpoint.group(&group_of(&it.class))))
    }

    fn begin(&mut self, init_from: Option<&Path>) -> Result<()> {
        ensure!(
            init_from.is_none() || self.members.len() == 1,
            "`init_from` is for one policy, and several classes learn"
        );
        self.members[0].agent.begin(init_from)?;
        self.members.iter().try_for_each(|member| self.publish(member))?;
        self.complete_cast()
    }

    fn cast(&self) -> Option<&SharedCast> {
        Some(&self.cast)
    }

    fn policy(&self) -> &dyn Network {
        self.members[0].agent.policy()
    }

    fn digest(&self) -> Result<String> {
        let each = self.members.iter().map(|member| member.agent.digest());
        Ok(each.collect::<Result<Vec<_>>>()?.join("+"))
    }

    fn collector(&self) -> &Collector {
        self.members[0].agent.collector()
    }

    fn call_envs(&mut self, call: &Call) -> Result<Vec<Value>> {
        let each = self.members.iter_mut().map(|member| member.agent.call_envs(call));
        Ok(each.collect::<Result<Vec<_>>>()?.concat())
    }

    fn steps(&self) -> u64 {
        self.members.iter().map(|member| member.agent.steps()).min().unwrap_or(0)
    }

    fn updates(&self) -> u64 {
        self.members.iter().map(|member| member.agent.updates()).sum()
    }

    fn compile_status(&self) -> Option<&Status> {
        let each = self.members.iter().filter_map(|member| member.agent.compile_status());
        each.max_by_key(|status| matches!(status, Status::Eager(_)))
    }
}
