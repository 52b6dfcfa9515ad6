//! `stoke train`: the loop around an agent.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use burn::tensor::Device;
use serde_json::json;
use stoke_agents::Ppo;
use stoke_envs::Registry;
use stoke_log::{JsonLines, Logger};

use crate::args::TrainArgs;
use crate::eval::evaluate;
use crate::settings::{RunSettings, Settings};
use crate::{bad_input, console};

pub(crate) const STATE_FILE: &str = "checkpoints/state.safetensors";

pub(crate) fn train(args: &TrainArgs) -> Result<ExitCode> {
    let settings = Settings::from_args(args).map_err(bad_input)?;
    let (agent, device) = build(&settings).map_err(bad_input)?;
    let folder = choose_folder(args.out.as_deref(), &settings.run).map_err(bad_input)?;

    stoke_ckpt::write_atomic(folder.join("config.yaml"), settings.to_yaml()?)?;
    let logger = Logger::new().with_sink(JsonLines::create(folder.join("metrics.jsonl"))?);
    let mut episodes = BufWriter::new(
        File::create(folder.join("episodes.csv")).context("cannot create episodes.csv")?,
    );
    writeln!(episodes, "step,return,length")?;
    Training { settings, folder, device, agent, logger, episodes }.run()
}

fn build(Settings { run, ppo }: &Settings) -> Result<(Ppo, Device)> {
    if let Some(threads) = run.threads {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build_global()?;
    }
    let device = stoke_backend::device(&run.device)?.autodiff();
    let rng = stoke_backend::seed(&device, run.seed);
    let envs = Registry::builtin().make_vec(&run.env, ppo.num_envs)?;
    Ok((Ppo::new(ppo.clone(), envs, &device, rng)?, device))
}

fn choose_folder(out: Option<&Path>, run: &RunSettings) -> Result<PathBuf> {
    if let Some(out) = out {
        ensure!(!out.join("config.yaml").exists(), "{} already holds a run", out.display());
        return Ok(out.to_owned());
    }
    let env = run.env.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    let name = format!("{}_{env}_{}", run.algo.name(), run.seed);
    let numbered = (2..).map(|number| format!("{name}_{number}"));
    let mut candidates =
        std::iter::once(name.clone()).chain(numbered).map(|name| Path::new("runs").join(name));
    candidates.find(|folder| !folder.exists()).context("no name is free for the run folder")
}

struct Training {
    settings: Settings,
    folder: PathBuf,
    device: Device,
    agent: Ppo,
    logger: Logger,
    episodes: BufWriter<File>,
}

impl Training {
    fn run(mut self) -> Result<ExitCode> {
        let Settings { run, ppo } = self.settings.clone();
        let kernels = stoke_backend::instruction_set(&self.device);
        let device = stoke_backend::device_name(&self.device);
        let path = kernels.map_or_else(String::new, |isa| format!(" with fused {isa} kernels"));
        console::note(format_args!(
            "training {} on {}, seed {}, on {device}{path}, in {}",
            run.algo.name(),
            run.env,
            run.seed,
            self.folder.display()
        ));

        let started = Instant::now();
        let bar = console::progress(0, ppo.steps);
        let epochs_done = |steps: u64| {
            (u128::from(steps.min(ppo.steps)) * u128::from(run.run_epochs) / u128::from(ppo.steps))
                as u64
        };
        while !self.agent.is_finished() {
            let before = self.agent.steps();
            let stats = self.agent.step()?;
            let steps = self.agent.steps();
            let passed = |every: u64| steps / every > before / every;
            for (step, episode) in &stats.episodes {
                writeln!(self.episodes, "{step},{},{}", episode.total_reward, episode.length)?;
                self.logger.push("charts/episodic_return", episode.total_reward);
                self.logger.push("charts/episodic_length", episode.length);
            }
            stats.metrics().for_each(|(key, value)| self.logger.log(key, value));
            let evaluated = run.eval_every.is_some_and(passed);
            if evaluated {
                self.logger.log(
                    "eval/episodic_return",
                    evaluate(self.agent.policy(), &run, &self.device)?.eval_return_mean,
                );
            }
            let ends_epoch = epochs_done(steps) > epochs_done(before);
            if passed(run.log_every) || evaluated || self.agent.is_finished() {
                self.logger.log("charts/SPS", steps as f64 / started.elapsed().as_secs_f64());
                let row = self.logger.step(steps, epochs_done(steps) + u64::from(!ends_epoch));
                if let Some(metric) = row.get("charts/episodic_return") {
                    bar.set_message(format!("return {:.1}", metric.value()));
                }
            }
            if ends_epoch {
                self.save()?;
            }
            bar.set_position(steps);
        }
        drop(bar);
        let train_seconds = started.elapsed().as_secs_f64();

        let evaluation = evaluate(self.agent.policy(), &run, &self.device)?;
        let mut summary = json!({
            "algo": run.algo, "env": run.env, "seed": run.seed, "device": device,
            "steps": self.agent.steps(), "updates": self.agent.updates(), "train_seconds": train_seconds,
            "weights_hash": stoke_ckpt::digest(self.agent.policy())?,
            "versions": { "stoke": env!("CARGO_PKG_VERSION"), "instruction_set": kernels },
        });
        for (key, value) in
            stoke_ckpt::json::to_value(&evaluation)?.as_object().into_iter().flatten()
        {
            summary[key] = value.clone();
        }
        stoke_ckpt::write_atomic(
            self.folder.join("summary.json"),
            stoke_ckpt::json::to_string_pretty(&summary)? + "\n",
        )?;
        console::result(evaluation)?;
        Ok(ExitCode::SUCCESS)
    }

    fn save(&mut self) -> Result<()> {
        self.logger.flush();
        self.episodes.flush()?;
        let mut writer = stoke_ckpt::Writer::new();
        writer.part("config", 1)?.value(&self.settings.to_yaml()?)?;
        writer.part("policy", 1)?.state(self.agent.policy())?;
        Ok(writer.save(self.folder.join(STATE_FILE))?)
    }
}
