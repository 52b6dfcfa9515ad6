//! The workers of one bridged env or vector env.

use std::num::NonZero;
use std::ops::Range;
use std::time::Duration;
use std::{env, thread};

use serde_json::json;
use stoke_rng::derive_seed;
use stoke_spaces::Space;

use super::PETTINGZOO;
use super::protocol::{Hello, RENDER, Reader};
use super::worker::Worker;
use crate::atari::Screens;
use crate::{AtariConfig, EnvConfig, Error, Frame, Observation, Result};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
/// The least time allowed for importing packages and making the envs.
const STARTUP_TIMEOUT: Duration = Duration::from_secs(300);
const MAX_WORKERS: usize = 1024;

pub(super) struct Pool {
    pub(super) observation_space: Space,
    pub(super) action_space: Space,
    pub(super) versions: Vec<(String, String)>,
    /// Those of each env, if it is PettingZoo's.
    pub(super) agents: Vec<String>,
    workers: Workers,
    decoder: Decoder,
}

impl Pool {
    /// Starts `count` envs. With `autoreset`, each resets in the step that ends its episode.
    pub(super) fn start(config: &EnvConfig, count: usize, autoreset: bool) -> Result<Self> {
        config.atari.validate()?;
        let timeout = timeout()?;
        let parts = worker_count(config.workers)?.min(count);
        let share = |part| part * count / parts..(part + 1) * count / parts;
        let start = |part| Worker::start(share(part), timeout.max(STARTUP_TIMEOUT));
        let mut workers = Workers((0..parts).map(start).collect::<Result<_, _>>()?);

        let hello = workers.set_up(config, autoreset).map_err(|error| match error {
            Error::InvalidConfig(problem) => {
                Error::InvalidConfig(format!("cannot make {}: {problem}", config.id))
            }
            error => error,
        })?;
        workers.0.iter_mut().for_each(|worker| worker.timeout = timeout);
        for warning in hello.warnings.iter().filter(|_| !config.evaluation) {
            tracing::warn!("{}: {warning}", config.id);
        }

        let sent = hello.observations.to_space("observation")?;
        let screens =
            has_pipeline(config).then(|| Screens::new(&config.atari, &sent, count)).transpose()?;
        Ok(Self {
            observation_space: screens.as_ref().map_or(Ok(sent), Screens::space)?,
            action_space: hello.actions.to_space("action")?,
            versions: hello.versions,
            agents: hello.agents,
            workers,
            decoder: Decoder { screens, mask: Vec::new() },
        })
    }

    /// Sends a command to all workers, with what `write` adds for each env, and then has `read`
    /// take each env's part of the replies, in order.
    pub(super) fn exchange(
        &mut self,
        command: u8,
        mut write: impl FnMut(usize, &mut Vec<u8>) -> Result<()>,
        mut read: impl FnMut(usize, &mut Reader, &mut Decoder) -> Result<()>,
    ) -> Result<()> {
        self.workers.exchange(
            |mut envs, request| {
                request.push(command);
                envs.try_for_each(|env| write(env, request))
            },
            |envs, mut reply| {
                for env in envs {
                    read(env, &mut reply, &mut self.decoder).map_err(|error| error.in_env(env))?;
                }
                reply.finish()
            },
        )
    }

    pub(super) fn render(&mut self, env: usize) -> Result<Option<Frame>> {
        let workers = &mut self.workers.0;
        let count = workers.last().map_or(0, |worker| worker.envs.end);
        let Some(worker) = workers.iter_mut().find(|worker| worker.envs.contains(&env)) else {
            return Err(Error::InvalidConfig(format!("there is no env {env} among {count}")));
        };
        let index = (env - worker.envs.start) as i32;
        worker.send(|request| {
            request.push(RENDER);
            request.extend(index.to_le_bytes());
            Ok(())
        })?;
        worker.receive()?.frame()
    }
}

/// Reads observations from replies.
pub(super) struct Decoder {
    screens: Option<Screens>,
    mask: Vec<bool>,
}

impl Decoder {
    /// Reads an env's next observation, which may be the `first` of an episode.
    pub(super) fn observe(
        &mut self,
        env: usize,
        first: bool,
        reply: &mut Reader,
        out: &mut Observation,
    ) -> Result<()> {
        match &mut self.screens {
            Some(screens) => {
                screens.observe(env, reply.bytes(screens.screen_len())?, first, out)?
            }
            None => reply.sample(out.sample_mut())?,
        }
        out.clear_extras();
        reply.extras(&mut self.mask, out)
    }
}

struct Workers(Vec<Worker>);

impl Workers {
    fn set_up(&mut self, config: &EnvConfig, autoreset: bool) -> Result<Hello> {
        let mut hellos = Vec::new();
        self.exchange(
            |envs, request| {
                let setup = json!({
                    "id": config.id.split_once(':').map(|(_, id)| id),
                    "team": config.id.starts_with(PETTINGZOO),
                    "wrappers": Vec::from_iter(config.wrappers.iter().map(|it| (it.name(), it.kwargs()))),
                    "pipeline": has_pipeline(config),
                    "kwargs": config.kwargs,
                    "evaluation": config.evaluation,
                    "render": config.render,
                    "atari": config.atari,
                    "seeds": Vec::from_iter(envs.map(|env| config.seed.map(|seed| derive_seed(seed, env as u64)))),
                    "autoreset": autoreset,
                });
                serde_json::to_writer(request, &setup).map_err(Error::other)
            },
            |_, mut reply| reply.hello().map(|hello| hellos.push(hello)),
        )?;
        hellos.dedup();
        let differ = "its copies differ in their spaces, which must be equal";
        let [hello] = hellos.try_into().map_err(|_| Error::InvalidConfig(differ.into()))?;
        Ok(hello)
    }

    /// Sets all workers going before it waits for any. It takes every reply that is due even after
    /// an error, so that none is left to be mistaken for the next.
    fn exchange(
        &mut self,
        mut write: impl FnMut(Range<usize>, &mut Vec<u8>) -> Result<()>,
        mut read: impl FnMut(Range<usize>, Reader) -> Result<()>,
    ) -> Result<()> {
        let mut asked = 0;
        let mut outcome = self.0.iter_mut().try_for_each(|worker| {
            let envs = worker.envs.clone();
            worker.send(|request| write(envs, request)).map(|()| asked += 1)
        });
        for index in 0..asked {
            let envs = self.0[index].envs.clone();
            let reply = self.0[index].receive();
            outcome = outcome.and_then(|()| read(envs, reply?));
            // The envs cannot go on without a worker, so waiting for the others is of no use.
            if let Err(Error::Worker(failure)) = &outcome {
                self.0.iter_mut().for_each(|worker| worker.abandon(failure));
                break;
            }
        }
        outcome
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        // They close together, and each is then waited for as it drops.
        self.0.iter().for_each(Worker::hang_up);
    }
}

pub(super) fn has_pipeline(config: &EnvConfig) -> bool {
    config.atari.preprocess && AtariConfig::applies_to(&config.id)
}

fn worker_count(asked: Option<usize>) -> Result<usize> {
    match asked {
        None => Ok(thread::available_parallelism().map_or(1, NonZero::get)),
        Some(count @ 1..=MAX_WORKERS) => Ok(count),
        Some(count) => Err(Error::InvalidConfig(format!(
            "workers must be from 1 to {MAX_WORKERS}, found {count}"
        ))),
    }
}

fn timeout() -> Result<Duration> {
    let Some(text) = env::var_os("STOKE_GYM_TIMEOUT").filter(|text| !text.is_empty()) else {
        return Ok(DEFAULT_TIMEOUT);
    };
    match text.to_str().and_then(|text| text.parse::<f64>().ok()) {
        Some(seconds) if seconds > 0.0 => {
            Ok(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
        }
        _ => Err(Error::InvalidConfig(format!(
            "STOKE_GYM_TIMEOUT must be a positive number of seconds, found {text:?}"
        ))),
    }
}
