//! Lays files and `KEY=VALUE` overrides over a preset, and prints the result.
//!
//! `cargo run -p stoke-run --example resolve -- ppo.yaml lr=1e-4`

#![allow(clippy::print_stdout, clippy::print_stderr)]

use std::process::ExitCode;

use serde::{Deserialize, Serialize};
use stoke_config::{self as config, Layers};

#[derive(Serialize, Deserialize)]
struct Settings {
    env: String,
    steps: u64,
    lr: f64,
    hidden: Vec<usize>,
    normalize: bool,
    target_kl: Option<f32>,
    env_kwargs: serde_json::Map<String, serde_json::Value>,
}

fn resolve() -> Result<String, config::Error> {
    let preset = Settings {
        env: "CartPole-v1".into(),
        steps: 100_000,
        lr: 3e-4,
        hidden: vec![64, 64],
        normalize: false,
        target_kl: None,
        env_kwargs: serde_json::Map::new(),
    };
    let mut layers = Layers::new();
    for argument in std::env::args().skip(1) {
        if argument.contains('=') { layers.set(&argument) } else { layers.file(&argument) }?;
    }
    config::to_yaml(&layers.load(&preset)?)
}

fn main() -> ExitCode {
    match resolve() {
        Ok(yaml) => {
            print!("{yaml}");
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}
