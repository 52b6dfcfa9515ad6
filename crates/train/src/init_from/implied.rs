//! The settings that the file of `init_from` implies.

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value};
use stoke_ckpt::{Contents, Weights};
use stoke_config::Layers;

use super::{Origin, Sb3, options};
use crate::changes::at;
use crate::run_files::saved_settings;

/// The key in the metadata of an exported `.safetensors` that holds [`exported_settings`].
pub(crate) const EXPORTED_SETTINGS: &str = "stoke.settings";
const ACTIVATION: &str = "policy.activation";
pub(super) const NORMALIZES: &str = "normalize_observations";
const NORMALIZES_RETURNS: &str = "normalize_returns";
/// The settings that decide the weights' shapes, so that loading finds a wrong value out.
const OF_SHAPES: [&str; 7] = [
    "policy.hidden",
    "policy.critic_hidden",
    "policy.lstm",
    "policy.layer_norm",
    "policy.spectral_critics",
    "n_critics",
    "n_quantiles",
];

#[derive(Default)]
struct Implied {
    known: Vec<(&'static str, Value)>,
    /// What the file cannot tell, with the likeliest value if there is one.
    unknown: Vec<(&'static str, Option<Value>)>,
}

/// The settings of a run that its policy needs in order to act, as the text of a JSON object.
pub(crate) fn exported_settings(settings: &Value) -> String {
    let mut own = Value::Null;
    for (key, value) in of_settings(settings).known {
        *key.split('.').fold(&mut own, |inner, name| &mut inner[name]) = value;
    }
    own.to_string()
}

impl Origin {
    /// Layers to go between the `preset` and the `user`'s, with what to warn of. The preset may hold the user's values.
    pub(crate) fn settings(&self, preset: &Value, user: &Layers) -> Result<(Layers, Vec<String>)> {
        let (name, user) = (&self.name, Value::from(user.load(&Map::new())?));
        let Implied { known, unknown } = match (self.saved_settings()?, &self.contents) {
            (Some(saved), _) => of_settings(&saved),
            (None, Contents::Weights(weights)) => {
                self.of_weights(weights, preset, &user).with_context(|| name.clone())?
            }
            (None, Contents::Checkpoint(_)) => {
                Implied { unknown: vec![(ACTIVATION, None)], ..Implied::default() }
            }
        };
        let mut warnings = Vec::new();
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

    /// The settings that a run has stored in the file.
    pub(super) fn saved_settings(&self) -> Result<Option<Value>> {
        Ok(match &self.contents {
            Contents::Checkpoint(checkpoint) if checkpoint.has_part("config") => {
                Some(saved_settings(checkpoint, "its settings")?.load(&Map::new())?.into())
            }
            Contents::Checkpoint(_) => None,
            Contents::Weights(weights) => {
                let text = weights.value::<String>(EXPORTED_SETTINGS).ok();
                let parsed = text.map(|text| serde_json::from_str(&text)).transpose();
                parsed.with_context(|| {
                    format!("the `{EXPORTED_SETTINGS}` of {} are no JSON", self.name)
                })?
            }
        })
    }

    fn of_weights(&self, weights: &Weights, preset: &Value, user: &Value) -> Result<Implied> {
        let mut implied = Implied::default();
        let first = |modules: [&str; 2]| modules.into_iter().find_map(|it| mlp(weights, it));
        let actor = first(["actor", "network"]);
        let critic = first(["critic", "critics.networks.0"]).map(|(hidden, _)| hidden);
        let is_linear = actor.as_ref().is_some_and(|(hidden, _)| hidden.is_empty())
            && critic.as_ref().is_none_or(Vec::is_empty);
        if let Some((hidden, has_norm)) = &actor {
            let lstm = weights.iter().find(|(key, ..)| *key == "lstms.0.weight_hh_l0");
            let values = [
                hidden.clone().into(),
                critic.filter(|own| own != hidden).into(),
                lstm.and_then(|(.., shape)| shape.last().copied()).into(),
                Value::from(*has_norm),
            ];
            implied.known.extend(OF_SHAPES.into_iter().zip(values));
        }

        if let Some([count, outputs @ (2..)]) = options::critics(weights, "critics.networks.") {
            implied.known.extend([("n_critics", count.into()), ("n_quantiles", outputs.into())]);
        }

        match self.sb3.as_ref().map_or(Ok(None), Sb3::activation) {
            Ok(Some(activation)) => implied.known.push((ACTIVATION, activation.into())),
            _ if is_linear || at(user, ACTIVATION).is_some() => {}
            Err(lacking) => return Err(lacking),
            Ok(None) => {
                let usual = self.sb3.as_ref().map(|sb3| sb3.kind.usual_activation.into());
                implied.unknown.push((ACTIVATION, usual));
            }
        }

        match (&self.statistics, self.sb3.as_ref().and_then(|sb3| sb3.was_normalized)) {
            (Some(statistics), _) => {
                implied.known.push((NORMALIZES, (!statistics.observations.is_empty()).into()));
                implied
                    .known
                    .extend(statistics.returns.as_ref().map(|_| (NORMALIZES_RETURNS, true.into())));
            }
            (None, Some(true)) => ensure!(
                user[NORMALIZES] == false,
                "it was trained under `VecNormalize`, and no vecnormalize.pkl with the statistics lies beside it. \
                 Put that there, or set `{NORMALIZES}=false` if only rewards were normalised"
            ),
            (None, Some(false)) => implied.known.push((NORMALIZES, false.into())),
            (None, None) if preset[NORMALIZES] == true => {
                implied.unknown.push((NORMALIZES, Some(false.into())));
            }
            (None, None) => {}
        }
        Ok(implied)
    }
}

fn of_settings(saved: &Value) -> Implied {
    let keys = OF_SHAPES.into_iter().chain([ACTIVATION]);
    let mut known: Vec<_> = keys.filter_map(|key| Some((key, at(saved, key)?.clone()))).collect();
    // A run from before one of these did not normalise.
    let switches = [NORMALIZES, "normalize_bytes", NORMALIZES_RETURNS];
    known.extend(switches.map(|key| (key, Value::from(saved[key] == true))));
    Implied { known, ..Implied::default() }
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
