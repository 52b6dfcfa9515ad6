//! The command line.

#![allow(rustdoc::broken_intra_doc_links, reason = "the doc comments are help text")]

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Arg, Args, CommandFactory, FromArgMatches, Parser, Subcommand, value_parser};
use stoke_train::{Catalog, Layers};

use crate::seed_list::SeedList;

/// Reinforcement learning on Burn.
#[derive(Debug, Parser)]
#[command(name = "stoke", version)]
pub(crate) enum Command {
    /// Train an agent
    Train(TrainArgs),
    /// Go on with a run that was stopped or killed, or extend a finished one
    Resume(ResumeArgs),
    /// Play a saved agent, and print its return
    Eval(EvalArgs),
    /// Write a saved agent as an ONNX model, or as weights for PyTorch
    Export {
        #[command(flatten)]
        source: Source,
        /// A name that ends in .onnx or .safetensors
        out: PathBuf,
        /// The class of agents whose policy to write [default: the first that learnt]
        #[arg(long, value_name = "NAME")]
        class: Option<String>,
        #[command(flatten)]
        consent: Consent,
    },
    /// Draw the metrics of runs, with seeds grouped into an IQM line and its interval
    Plot(PlotArgs),
    /// Print the mean, median, IQM and optimality gap of scores, with 95% intervals
    Report(ReportArgs),
    /// Search for good settings with a W&B sweep file; run it again to go on
    Sweep(SweepArgs),
    /// Look into a checkpoint, check it, or convert one of PyTorch's
    #[command(subcommand)]
    Ckpt(CkptCommand),
}

impl Command {
    /// Reads the arguments, and exits if they are wrong, or ask for help.
    pub(crate) fn read(arguments: &[OsString], catalog: &Catalog) -> Self {
        let with_algorithms = |arg: Arg| match arg.get_id() == "algo" {
            true => {
                let names =
                    catalog.algorithms().map(|(name, help)| PossibleValue::new(name).help(help));
                arg.value_parser(PossibleValuesParser::new(names).map(|name| name.to_lowercase()))
            }
            false => arg,
        };
        let matches = Self::command()
            .mut_subcommands(|it| it.mut_args(with_algorithms))
            .get_matches_from(arguments);
        Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
    }

    /// Whether this trains seeds or trials. The tasks of a job then share a folder, and are no ranks of one run.
    pub(crate) fn is_one_of_many_runs(&self) -> bool {
        matches!(
            self,
            Self::Sweep(_)
                | Self::Train(TrainArgs { seeds: Some(_), .. })
                | Self::Resume(ResumeArgs { stop_with_stdin: true, .. })
        )
    }

    /// Whether `--trust` was given.
    pub(crate) fn trusts(&self) -> bool {
        match self {
            Self::Train(TrainArgs { consent, .. })
            | Self::Resume(ResumeArgs { consent, .. })
            | Self::Eval(EvalArgs { consent, .. })
            | Self::Export { consent, .. }
            | Self::Sweep(SweepArgs { consent, .. }) => consent.trust,
            Self::Plot(_) | Self::Report(_) | Self::Ckpt(_) => false,
        }
    }
}

#[derive(Debug, Args)]
pub(crate) struct TrainArgs {
    /// The algorithm
    #[arg(ignore_case = true)]
    pub(crate) algo: String,
    /// The environment's id, such as CartPole-v1, or gym: and any of Gymnasium's, such as gym:ALE/Pong-v5 [default: the config's, or asked
    /// for, on a terminal]
    pub(crate) env: Option<String>,
    /// A YAML or JSON file of settings, laid over the preset
    #[arg(long, value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,
    /// Override one setting, as in lr=1e-4 or policy.hidden=[128,128]
    #[arg(long, value_name = "KEY=VALUE")]
    pub(crate) set: Vec<String>,
    /// The seed [default: drawn at random]
    #[arg(long, value_name = "N")]
    pub(crate) seed: Option<u64>,
    #[command(flatten)]
    pub(crate) overrides: Overrides,
    /// The run folder [default: runs/ALGO_ENV_SEED, or runs/ALGO_ENV_seeds for --seeds]
    #[arg(long, value_name = "DIR")]
    pub(crate) out: Option<PathBuf>,
    /// Start from the policy in a run folder, a checkpoint, a PyTorch file, a safetensors file or Stable-Baselines3's zip
    #[arg(long, value_name = "FILE")]
    pub(crate) init_from: Option<PathBuf>,
    /// Train once for each seed, as in 0-9 or 1,2,7-9, and report on them; run it again to go on
    #[arg(long, value_name = "LIST", conflicts_with = "seed")]
    pub(crate) seeds: Option<SeedList>,
    /// Seeds to train at once [default: 1]
    #[arg(long, value_name = "N", requires = "seeds", conflicts_with = "seed")]
    #[arg(value_parser = value_parser!(u16).range(1..=1024))]
    pub(crate) jobs: Option<u16>,
    #[command(flatten)]
    consent: Consent,
}

impl TrainArgs {
    /// The env of the command line, or else of `--set` or the config file.
    pub(crate) fn named_env(&self) -> Result<Option<String>> {
        if self.env.is_some() {
            return Ok(self.env.clone());
        }
        let written = self.written()?;
        let dataset = written.get::<Option<PathBuf>>("dataset")?.flatten();
        Ok(written.get("env")?.or(dataset.map(|_| stoke_train::NO_ENV.into())))
    }

    /// The config file, and then each `--set`.
    fn written(&self) -> Result<Layers> {
        let mut layers = Layers::new();
        if let Some(file) = &self.config {
            layers.file(file)?;
        }
        for assignment in &self.set {
            layers.set(assignment)?;
        }
        Ok(layers)
    }

    /// The config file, then each `--set`, then the other flags.
    pub(crate) fn layers(&self, env: &str) -> Result<Layers> {
        let mut layers = self.written()?;
        layers.set_value("algo", &self.algo)?.set_value("env", env)?;
        if let Some(seed) = self.seed {
            layers.set_value("seed", &seed)?;
        }
        if let Some(file) = &self.init_from {
            layers.set_value("init_from", file)?;
        }
        layers.extend(&self.overrides.layers()?);
        Ok(layers)
    }
}

#[derive(Debug, Args)]
pub(crate) struct ResumeArgs {
    /// The run folder
    #[arg(value_name = "DIR")]
    pub(crate) folder: PathBuf,
    #[command(flatten)]
    pub(crate) overrides: Overrides,
    /// Save and stop when standard input closes, which is how a sweep stops its runs
    #[arg(long, hide = true)]
    pub(crate) stop_with_stdin: bool,
    #[command(flatten)]
    consent: Consent,
}

#[derive(Debug, Args)]
pub(crate) struct SweepArgs {
    /// A W&B sweep file in YAML or JSON, or a bare map of parameters
    pub(crate) file: PathBuf,
    /// The algorithm [default: the parameter `algo`]
    #[arg(ignore_case = true)]
    pub(crate) algo: Option<String>,
    /// The environment's id [default: the parameter `env`]
    pub(crate) env: Option<String>,
    /// The most trials [default: the file's run_cap, else the whole grid, else 20]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    pub(crate) count: Option<u64>,
    /// Trials to run at once
    #[arg(long, value_name = "N", default_value_t = 1)]
    #[arg(value_parser = value_parser!(u16).range(1..=1024))]
    pub(crate) jobs: u16,
    /// The seed of the search, and of every trial unless `seed` is a parameter
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub(crate) seed: u64,
    /// Print each trial's parameters as a line of JSON, and train nothing
    #[arg(long)]
    pub(crate) dry_run: bool,
    /// The sweep's folder [default: sweeps/FILE_ALGO_ENV_SEED]
    #[arg(long, value_name = "DIR")]
    pub(crate) out: Option<PathBuf>,
    #[command(flatten)]
    consent: Consent,
}

#[derive(Debug, Args)]
pub(crate) struct Consent {
    /// Run the Python code that stored settings name, though you have not used them before
    #[arg(long)]
    trust: bool,
}

#[derive(Debug, Subcommand)]
pub(crate) enum CkptCommand {
    /// List the parts, dtypes and shapes in a checkpoint, a PyTorch file or a safetensors file
    Inspect { file: PathBuf },
    /// Check every byte of one checkpoint, without turning to its backup
    Verify { file: PathBuf },
    /// Write the tensors of a PyTorch file as safetensors, without running its code
    Convert {
        file: PathBuf,
        /// [default: FILE with the extension .safetensors]
        out: Option<PathBuf>,
    },
}

#[derive(Debug, Args)]
pub(crate) struct Overrides {
    /// Environment steps over all envs, such as 100000 or 1e6
    #[arg(long, value_name = "N")]
    pub(crate) steps: Option<String>,
    /// auto, cpu, wgpu[:N], cuda[:N], tch, tch-cuda[:N] or tch-mps
    #[arg(long, value_name = "D")]
    pub(crate) device: Option<String>,
    /// Threads for the cpu device; the result does not depend on it [default: all cores]
    #[arg(long, value_name = "N")]
    pub(crate) threads: Option<usize>,
}

impl Overrides {
    pub(crate) fn layers(&self) -> Result<Layers> {
        let mut layers = Layers::new();
        if let Some(steps) = &self.steps {
            layers.set(&format!("steps={steps}"))?;
        }
        if let Some(device) = &self.device {
            layers.set_value("device", device)?;
        }
        if let Some(threads) = self.threads {
            layers.set_value("threads", &threads)?;
        }
        Ok(layers)
    }
}

#[derive(Debug, Args)]
pub(crate) struct Source {
    /// A run folder, or a checkpoint from one
    #[arg(value_name = "DIR|FILE")]
    path: PathBuf,
    /// Take the policy with the run's highest evaluation, in place of its last
    #[arg(long)]
    best: bool,
}

impl Source {
    pub(crate) fn path(&self) -> Result<PathBuf> {
        Ok(if self.best { stoke_train::best_checkpoint(&self.path)? } else { self.path.clone() })
    }
}

#[derive(Debug, Args)]
pub(crate) struct EvalArgs {
    #[command(flatten)]
    pub(crate) source: Source,
    /// Episodes to play [default: the run's eval_episodes]
    #[arg(long, value_name = "N")]
    pub(crate) episodes: Option<usize>,
    /// Sample the actions [default: the run's eval_sample]
    #[arg(long, conflicts_with = "epsilon")]
    pub(crate) sample: bool,
    /// Take a random action with this probability, and else the likeliest [default: the run's eval_epsilon]
    #[arg(long, value_name = "P")]
    pub(crate) epsilon: Option<f64>,
    /// Override a setting of the env or of the evaluation, as in env_kwargs.g=5 or policies.agent=random
    #[arg(long, value_name = "KEY=VALUE")]
    pub(crate) set: Vec<String>,
    /// The device [default: the run's if this machine has it, else auto]
    #[arg(long, value_name = "D")]
    pub(crate) device: Option<String>,
    /// Print a JSON object
    #[arg(long)]
    pub(crate) json: bool,
    /// Also write one episode as an animated GIF
    #[arg(long, value_name = "FILE")]
    pub(crate) video: Option<PathBuf>,
    /// Also write the episodes to a new .safetensors file, as a data set for bc and td3-bc
    #[arg(long, value_name = "FILE")]
    pub(crate) record: Option<PathBuf>,
    #[command(flatten)]
    consent: Consent,
}

#[derive(Debug, Args)]
pub(crate) struct PlotArgs {
    /// Run folders, Stable-Baselines3's monitor.csv, or folders of them
    #[arg(value_name = "DIR", required = true)]
    pub(crate) folders: Vec<PathBuf>,
    /// Leave out a seed that failed, though others with its settings did not
    #[arg(long)]
    pub(crate) skip_failed: bool,
    /// Where the plots go [default: a single run's own plots folder, else ./plots]
    #[arg(long, value_name = "DIR")]
    pub(crate) out: Option<PathBuf>,
}

#[derive(Debug, Default, Args)]
pub(crate) struct ReportArgs {
    /// Run folders, Stable-Baselines3's monitor.csv, JSON, CSV or TSV files of scores, or folders of them
    #[arg(value_name = "FILE|DIR", required = true)]
    pub(crate) paths: Vec<PathBuf>,
    /// Scale each game's scores so that a random player has 0 and a human 1
    #[arg(long, value_name = "SUITE", ignore_case = true)]
    pub(crate) normalize: Option<Suite>,
    /// Which tasks count, where the algorithms have different ones
    #[arg(long, ignore_case = true)]
    pub(crate) tasks: Option<Tasks>,
    /// Leave out a seed that failed, though others with its settings did not
    #[arg(long)]
    pub(crate) skip_failed: bool,
    /// The bootstrap's seed
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub(crate) seed: u64,
    /// Print a JSON object
    #[arg(long)]
    pub(crate) json: bool,
    /// How to print the table
    #[arg(long, value_enum, default_value_t, ignore_case = true, conflicts_with = "json")]
    pub(crate) format: Format,
    #[command(flatten)]
    pub(crate) reading: Reading,
    /// Also draw interval plots and performance profiles here
    #[arg(long, value_name = "DIR")]
    pub(crate) out: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub(crate) enum Suite {
    Atari100k,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub(crate) enum Tasks {
    /// The tasks that every algorithm has
    Shared,
    /// Each algorithm's own, so the rows cannot be compared
    All,
}

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
pub(crate) enum Format {
    #[default]
    Text,
    Markdown,
    Latex,
    Csv,
}

// What a table of scores means, where it could mean two things.
#[derive(Debug, Default, Args)]
pub(crate) struct Reading {
    /// The column that holds the scores
    #[arg(long, value_name = "NAME")]
    pub(crate) score: Option<String>,
    /// What a table's columns of scores are, or the innermost keys of JSON
    #[arg(long, ignore_case = true)]
    pub(crate) columns: Option<Columns>,
    /// What the rows of one task are; of a run's steps, the last counts
    #[arg(long, ignore_case = true)]
    pub(crate) rows: Option<Rows>,
    /// Read only a table's rows that have this value
    #[arg(long = "where", value_name = "NAME=VALUE", value_parser = condition)]
    pub(crate) conditions: Vec<(String, String)>,
    /// Read a table without this column
    #[arg(long, value_name = "NAME")]
    pub(crate) ignore: Vec<String>,
}

fn condition(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) =
        text.split_once('=').ok_or("expected a column and a value, as in metric=return")?;
    Ok((name.trim().into(), value.trim().into()))
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(crate) enum Columns {
    Runs,
    Algorithms,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(crate) enum Rows {
    Runs,
    Steps,
}
