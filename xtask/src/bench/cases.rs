//! What the benchmark measures. A new case is a row here and a function for each contender.

/// One job at one size, done by several contenders.
#[derive(Debug)]
pub(super) struct Case {
    pub(super) name: &'static str,
    /// The subcommand of the contenders' programs, or the algorithm for `stoke train`.
    pub(super) job: &'static str,
    /// What every contender is told about the job.
    pub(super) args: &'static [&'static str],
    pub(super) threads: usize,
    /// The number of rounds without `--rounds`.
    pub(super) rounds: u32,
    /// Ratios are to the first.
    pub(super) contenders: &'static [Contender],
}

/// A named way to do a job.
#[derive(Clone, Copy, Debug)]
pub(super) enum Contender {
    /// `bench JOB NAME ARGS --threads N --seed S`, from `tests/src/bin/bench`.
    Rust(&'static str),
    /// The same command line, for `tests/python/bench`.
    Python(&'static str),
    /// `stoke train JOB ARGS --threads N --seed S`.
    Train,
}

impl Contender {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Rust(name) | Self::Python(name) => name,
            Self::Train => "stoke",
        }
    }
}

pub(super) const CASES: &[Case] = {
    use Contender::{Python, Rust, Train};
    &[
        Case {
            name: "update 4-64-64-2 tanh, batch 256",
            job: "update",
            args: &["--widths=4,64,64,2", "--activation=tanh", "--batch=256"],
            threads: 1,
            rounds: 5,
            contenders: &[Rust("stoke"), Rust("burn"), Python("torch")],
        },
        Case {
            name: "ppo CartPole-v1",
            job: "ppo",
            args: &["CartPole-v1"],
            threads: 1,
            rounds: 3,
            contenders: &[Train, Python("sb3")],
        },
        Case {
            name: "ppo Pendulum-v1",
            job: "ppo",
            args: &["Pendulum-v1"],
            threads: 1,
            rounds: 3,
            contenders: &[Train, Python("sb3")],
        },
    ]
};
