//! Tests of the public API.

mod errors;
mod load;
mod write;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use stoke_config::{Error, Layers};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Settings {
    env: String,
    steps: u64,
    lr: f64,
    gamma: f32,
    hidden: Vec<usize>,
    normalize: bool,
    target_kl: Option<f32>,
    optim: Optim,
    schedule: Schedule,
    env_kwargs: Map<String, Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Optim {
    betas: (f32, f32),
    weight_decay: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Schedule {
    Constant,
    Linear { start: f64, end: f64 },
    Exponential(f64),
    Step(u32, f64),
}

fn preset() -> Settings {
    Settings {
        env: "CartPole-v1".into(),
        steps: 10,
        lr: 0.5,
        gamma: 0.99,
        hidden: vec![64, 64],
        normalize: false,
        target_kl: Some(0.25),
        optim: Optim { betas: (0.9, 0.999), weight_decay: 0.0 },
        schedule: Schedule::Linear { start: 1.0, end: 0.0 },
        env_kwargs: Map::from_iter([("g".into(), 10.into())]),
    }
}

fn load(text: &str) -> Result<Settings, Error> {
    Layers::new().text("a.yaml", text)?.load(&preset())
}

fn load_bytes(bytes: &[u8]) -> Result<Settings, Error> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    Layers::new().file(&file)?.load(&preset())
}

#[track_caller]
fn assert_says<T: std::fmt::Debug>(result: Result<T, impl ToString>, expected: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(expected), "{message:?} lacks {expected:?}");
}
