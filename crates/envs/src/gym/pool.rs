//! The workers of one bridged env or vector env.

use std::cell::RefCell;
use std::num::NonZero;
use std::ops::Range;
use std::time::Duration;
use std::{env, thread};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use stoke_rng::derive_seed;
use stoke_spaces::{Batch, Space};

use super::Kind;
use super::process::Process;
use super::protocol::{CALL, Hello, RENDER, Reader, malformed};
use super::worker::Worker;
use crate::atari::Screens;
use crate::{AtariConfig, Call, EnvConfig, Error, Frame, Observation, PythonCaller, Result};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
/// The least time allowed for importing packages and making the envs.
const STARTUP_TIMEOUT: Duration = Duration::from_secs(300);
const MAX_WORKERS: usize = 1024;

pub(super) struct Pool {
    pub(super) observation_space: Space,
    pub(super) action_space: Space,
    pub(super) versions: Vec<(String, String)>,
    /// The agents of each env, if it is PettingZoo's.
    pub(super) agents: Vec<String>,
    pub(super) has_entries: bool,
    /// The workers. They are in a cell, since a save asks them through a shared reference.
    workers: RefCell<Workers>,
    decoder: Decoder,
}

impl Pool {
    /// Starts `count` envs. With `autoreset`, each resets in the step that ends its episode.
    pub(super) fn start(
        config: &EnvConfig,
        caller: Option<&PythonCaller>,
        count: usize,
        autoreset: bool,
    ) -> Result<Self> {
        config.atari.validate()?;
        let timeout = timeout()?;
        // A vector env has its own threads or processes.
        let asked = config.workers.or(Kind::is_vector(&config.id).then_some(1));
        let parts = worker_count(asked)?.min(count);
        let share = |part| part * count / parts..(part + 1) * count / parts;
        // Libraries try to import modules that may be absent, and any file of such a name would do.
        let safe_path = config.safe_path || !(config.names_code() || Kind::is_callers(&config.id));
        let start = |part| {
            let process = Process::start(caller, safe_path)?;
            Worker::new(share(part), timeout.max(STARTUP_TIMEOUT), process)
        };
        let mut workers = Workers((0..parts).map(start).collect::<Result<_, _>>()?);

        let hello =
            workers.set_up(config, caller, count, autoreset).map_err(|error| match error {
                Error::InvalidConfig(problem) => {
                    Error::InvalidConfig(format!("cannot make {}: {problem}", config.id))
                }
                error => error,
            })?;
        workers.set_timeout(timeout);
        for warning in &hello.warnings {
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
            has_entries: hello.has_entries,
            workers: workers.into(),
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
        self.workers.get_mut().exchange(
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

    /// Sends a command with a question in JSON for each env, and returns their answers. It may take `longer` than others.
    pub(super) fn ask<Q: Serialize, A: DeserializeOwned>(
        &self,
        command: u8,
        longer: Duration,
        question: impl Fn(usize) -> Q,
    ) -> Result<Vec<A>> {
        let (workers, mut answers) = (&mut *self.workers.borrow_mut(), Vec::new());
        let usual = workers.0[0].timeout;
        workers.set_timeout(usual.saturating_add(longer));
        let outcome = workers.exchange(
            |envs, request| {
                request.push(command);
                let questions = Vec::from_iter(envs.map(&question));
                serde_json::to_writer(request, &questions).map_err(Error::other)
            },
            |envs, mut reply| {
                answers.extend(reply.json::<Vec<A>>()?);
                if answers.len() == envs.end { Ok(()) } else { Err(malformed()) }
            },
        );
        workers.set_timeout(usual);
        outcome.map(|()| answers)
    }

    pub(super) fn call(&mut self, call: &Call) -> Result<Vec<Value>> {
        let reach = call.reach();
        let mut answers = self.ask(CALL, Duration::ZERO, |env| (env < reach).then_some(call))?;
        answers.truncate(reach);
        Ok(answers)
    }

    /// Goes on from the observations that a save held.
    pub(super) fn restore_screens(&mut self, observations: &Batch) -> Result<()> {
        self.decoder.screens.iter_mut().try_for_each(|screens| screens.restore(observations))
    }

    pub(super) fn render(&mut self, env: usize) -> Result<Option<Frame>> {
        let workers = &mut self.workers.get_mut().0;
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
    fn set_timeout(&mut self, timeout: Duration) {
        self.0.iter_mut().for_each(|worker| worker.timeout = timeout);
    }

    fn set_up(
        &mut self,
        config: &EnvConfig,
        caller: Option<&PythonCaller>,
        count: usize,
        autoreset: bool,
    ) -> Result<Hello> {
        let (mut hellos, (kind, id)) = (Vec::new(), Kind::split(&config.id).unzip());
        let firsts: Vec<_> = self.0.iter().map(|worker| worker.envs.start).collect();
        self.exchange(
            |envs, request| {
                let setup = json!({
                    "worker": firsts.partition_point(|&first| first < envs.start),
                    "workers": firsts.len(),
                    "caller": caller.map(|caller| caller.folder.to_string_lossy()),
                    "id": id,
                    "kind": kind,
                    "apart": config.classes.as_ref().map(|classes| &classes.apart),
                    "replay_steps": config.replay.steps,
                    "replay_bytes": config.replay.bytes / count,
                    "wrappers": Vec::from_iter(config.wrappers.iter().map(|it| (it.name(), it.kwargs()))),
                    "pipeline": has_pipeline(config),
                    "kwargs": config.kwargs,
                    "evaluation": config.evaluation,
                    "render": config.render,
                    "lenient": config.lenient,
                    "atari": config.atari,
                    "seeds": Vec::from_iter(envs.map(|env| config.seed.map(|seed| derive_seed(seed, env as u64)))),
                    "autoreset": autoreset,
                });
                serde_json::to_writer(request, &setup).map_err(Error::other)
            },
            |_, mut reply| reply.json::<Hello>().map(|hello| hellos.push(hello)),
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
        if self.0[0].polls {
            // No reply is there yet, and a worker may be waiting for this core.
            thread::yield_now();
        }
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
