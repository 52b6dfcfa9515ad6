//! The settings that the file of `init_from` implies.

use anyhow::Result;
use serde_json::{Map, Value};
use stoke_ckpt::{Checkpoint, Contents, Weights};
use stoke_run::config::Layers;

use super::{Origin, sb3};
use crate::changes::at;
use crate::run_files::saved_settings;

const ACTIVATION: &str = "policy.activation";
const NORMALIZES: &str = "normalize_observations";
/// These decide the weights' shapes, so loading finds a wrong value out.
const OF_SHAPES: [&str; 4] =
    ["policy.hidden", "policy.critic_hidden", "policy.lstm", "policy.layer_norm"];

#[derive(Default)]
struct Implied {
    known: Vec<(&'static str, Value)>,
    /// What the file cannot tell, with the likeliest value if there is one.
    unknown: Vec<(&'static str, Option<Value>)>,
    differences: Vec<&'static str>,
}

impl Origin {
    /// Layers to go between the `preset` and the `user`'s, with what to warn of. The preset may hold the user's values.
    pub(crate) fn settings(&self, preset: &Value, user: &Layers) -> Result<(Layers, Vec<String>)> {
        let Implied { known, unknown, differences } = match &self.contents {
            Contents::Checkpoint(checkpoint) => of_checkpoint(checkpoint)?,
            Contents::Weights(weights) => self.of_weights(weights, preset),
        };
        let (name, user) = (&self.name, Value::from(user.load(&Map::new())?));
        let mut warnings: Vec<_> = differences.iter().map(|it| format!("{name} {it}")).collect();
        let mut layers = Layers::new();
        for (key, value) in known.iter().filter(|(key, _)| at(preset, key).is_some()) {
            layers.set_value(key, value)?;
            if let Some(own) = at(&user, key).filter(|own| *own != value)
                && [ACTIVATION, NORMALIZES].contains(key)
            {
                warnings.push(format!("`{key}` is {own}, but {name} was trained with {value}"));
            }
        }
        for (key, guess) in unknown.iter().filter(|(key, _)| at(&user, key).is_none()) {
            let Some(value) = at(preset, key).map(|own| guess.as_ref().unwrap_or(own)) else {
                continue;
            };
            layers.set_value(key, value)?;
            warnings.push(format!(
                "{name} does not tell `{key}`, so it is {value}; set it if that is wrong"
            ));
        }
        Ok((layers, warnings))
    }

    fn of_weights(&self, weights: &Weights, preset: &Value) -> Implied {
        let mut implied = Implied::default();
        let first = |modules: [&str; 2]| modules.into_iter().find_map(|it| mlp(weights, it));
        let actor = first(["actor", "network"]);
        if let Some((hidden, has_norm)) = &actor {
            let critic = first(["critic", "critics.networks.0"]).map(|(hidden, _)| hidden);
            let lstm = weights.iter().find(|(key, ..)| *key == "lstms.0.weight_hh_l0");
            let values = [
                hidden.clone().into(),
                critic.filter(|own| own != hidden).into(),
                lstm.and_then(|(.., shape)| shape.last().copied()).into(),
                Value::from(*has_norm),
            ];
            implied.known.extend(OF_SHAPES.into_iter().zip(values));
        }

        let zip = self.sb3.zip(weights.value::<Value>("policy_kwargs").ok());
        match zip.as_ref().and_then(|(kind, kwargs)| sb3::activation(kind, kwargs)) {
            Some(activation) => implied.known.push((ACTIVATION, activation.into())),
            None if actor.is_some_and(|(hidden, _)| hidden.is_empty()) => {}
            None => {
                implied.unknown.push((ACTIVATION, self.sb3.map(|it| it.usual_activation.into())))
            }
        }
        implied
            .differences
            .extend(zip.iter().flat_map(|it| sb3::differences(it.0, &it.1, weights)));

        match weights.subtree("obs_rms") {
            Ok(_) => implied.known.push((NORMALIZES, true.into())),
            Err(_) if preset[NORMALIZES] == true => {
                implied.unknown.push((NORMALIZES, Some(false.into())))
            }
            Err(_) => {}
        }
        implied
            .known
            .extend(weights.subtree("ret_rms").map(|_| ("normalize_returns", true.into())));
        implied
    }
}

fn of_checkpoint(checkpoint: &Checkpoint) -> Result<Implied> {
    if !checkpoint.has_part("config") {
        return Ok(Implied { unknown: vec![(ACTIVATION, None)], ..Implied::default() });
    }
    let saved = Value::from(saved_settings(checkpoint, "its settings")?.load(&Map::new())?);
    let keys = OF_SHAPES.into_iter().chain([ACTIVATION]);
    let mut known: Vec<_> = keys.filter_map(|key| Some((key, at(&saved, key)?.clone()))).collect();
    // A run from before one of these did not normalise.
    let switches = [NORMALIZES, "normalize_bytes", "normalize_returns"];
    known.extend(switches.map(|key| (key, Value::from(saved[key] == true))));
    Ok(Implied { known, ..Implied::default() })
}

/// The hidden widths of the `nn.Sequential` at `module`, and whether it has norms.
fn mlp(weights: &Weights, module: &str) -> Option<(Vec<usize>, bool)> {
    let module = weights.subtree(module).ok()?;
    let number = |key: &str| key.strip_suffix(".weight")?.parse::<u64>().ok();
    let mut layers: Vec<_> =
        module.iter().filter_map(|(key, _, shape)| Some((number(key)?, shape))).collect();
    layers.sort();
    layers.pop()?;
    let linear = layers.iter().filter(|(_, shape)| shape.len() == 2);
    Some((
        linear.map(|(_, shape)| shape[0]).collect(),
        layers.iter().any(|(_, shape)| shape.len() == 1),
    ))
}
