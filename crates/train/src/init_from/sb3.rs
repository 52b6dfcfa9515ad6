//! Stable-Baselines3's policies, under the names of Stoke's.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use burn::tensor::TensorData;
use serde_json::Value;
use stoke_ckpt::Weights;

/// One of Stable-Baselines3's kinds of policy.
pub(super) struct Kind {
    pub(super) algo: &'static str,
    /// A key that only it has.
    mark: &'static str,
    pub(super) usual_activation: &'static str,
    /// Its modules with their places in Stoke. A head is number 1000, after any hidden layer. An empty place drops it.
    names: &'static [(&'static str, &'static str)],
}

const KINDS: [Kind; 3] = [
    Kind {
        algo: "ppo",
        mark: "action_net.weight",
        usual_activation: "tanh",
        names: &[
            ("mlp_extractor.policy_net", "actor"),
            ("mlp_extractor.value_net", "critic"),
            ("action_net", "actor.1000"),
            ("value_net", "critic.1000"),
            ("lstm_actor", "lstms.0"),
            ("lstm_critic", "lstms.1"),
            ("pi_features_extractor", "encoder"),
            ("vf_features_extractor", ""),
            ("features_extractor", "encoder"),
        ],
    },
    Kind {
        algo: "sac",
        mark: "actor.mu.weight",
        usual_activation: "relu",
        names: &[
            ("actor.latent_pi", "network"),
            ("actor.mu", "network.1000"),
            ("actor.log_std", ""),
            ("actor.features_extractor", "encoder"),
            ("critic.features_extractor", "critics.encoder"),
            ("critic.qf0", "critics.networks.0"),
            ("critic.qf1", "critics.networks.1"),
            ("critic", ""),
            ("critic_target", ""),
        ],
    },
    Kind {
        algo: "dqn",
        mark: "q_net.q_net.0.weight",
        usual_activation: "relu",
        names: &[
            ("q_net.q_net", "network"),
            ("q_net.features_extractor", "encoder"),
            ("q_net_target", ""),
        ],
    },
];

const ACTIVATIONS: [(&str, &str); 7] = [
    ("Tanh", "tanh"),
    ("ReLU", "relu"),
    ("LeakyReLU", "leaky_relu"),
    ("ELU", "elu"),
    ("SiLU", "silu"),
    ("GELU", "gelu"),
    ("Identity", "identity"),
];

fn below<'a>(key: &'a str, module: &str) -> Option<&'a str> {
    key.strip_prefix(module)?.strip_prefix('.')
}

/// The weights under Stoke's names, and their kind if they are Stable-Baselines3's.
pub(super) fn translate(weights: Weights) -> Result<(Weights, Option<&'static Kind>)> {
    let is_own = |segment: &&str| !matches!(*segment, "_orig_mod" | "module");
    let bare = |key: &str| Some(key.split('.').filter(is_own).collect::<Vec<_>>().join("."));
    let all = weights.clone().map_keys(bare)?;
    let has_sde = all.iter().any(|(key, _, shape)| {
        key.ends_with("actor.mu.0.weight")
            || key.ends_with("log_std") && matches!(shape, [(2..), _])
    });
    ensure!(!has_sde, "it was trained with gSDE (`use_sde`), which Stoke does not have");
    let mut found = Vec::new();
    for kind in &KINDS {
        let prefixes = all.iter().filter_map(|(key, ..)| key.strip_suffix(kind.mark));
        let prefixes = prefixes.filter(|prefix| prefix.is_empty() || prefix.ends_with('.'));
        found.extend(prefixes.map(|prefix| (prefix.trim_end_matches('.'), kind)));
    }
    let prefixes: Vec<_> = found.iter().map(|it| it.0).collect();
    ensure!(found.len() < 2, "it holds several policies, under {prefixes:?}");
    let Some(&(prefix, kind)) = found.first() else { return Ok((weights, None)) };

    let theirs = all.subtree(prefix)?;
    let has_own_encoder = theirs.subtree("pi_features_extractor").is_ok();
    let rename = |key: &str| {
        let place = kind.names.iter().find_map(|(from, to)| Some((*from, *to, below(key, from)?)));
        match place {
            Some((_, "", _)) => None,
            Some(("features_extractor", ..)) if has_own_encoder => None,
            Some((_, to, rest)) => Some(format!("{to}.{rest}")),
            None => Some(key.to_owned()),
        }
    };
    let mut ours = number_images(theirs.clone().map_keys(rename)?)?;
    if kind.algo == "sac" {
        for field in ["weight", "bias"] {
            let [mean, log_std] =
                ["mu", "log_std"].map(|it| theirs.tensor(&format!("actor.{it}.{field}")));
            ours.insert(&format!("network.1000.{field}"), stack(&mean?, &log_std?)?)?;
        }
    }
    Ok((ours, Some(kind)))
}

/// A lone image's CNN is the first of `cnns`, and those of a Dict follow the order of their keys.
fn number_images(weights: Weights) -> Result<Weights> {
    fn split(key: &str) -> Option<(&str, &str, &str)> {
        let (owner, rest) = key.split_once("encoder.")?;
        let (image, layer) = below(rest, "extractors").and_then(|it| it.split_once('.')).unzip();
        Some((owner, image.unwrap_or(""), layer.unwrap_or(rest)))
    }
    let images: BTreeSet<_> = weights.iter().filter_map(|(key, ..)| Some(split(key)?.1)).collect();
    let rename = |key: &str| match split(key) {
        Some((owner, image, layer)) => {
            Some(format!("{owner}encoder.cnns.{}.{layer}", images.range(..image).count()))
        }
        None => Some(key.to_owned()),
    };
    Ok(weights.clone().map_keys(rename)?)
}

fn stack(top: &TensorData, bottom: &TensorData) -> Result<TensorData> {
    let mut shape = top.shape().to_vec();
    ensure!(
        top.shape() == bottom.shape() && !shape.is_empty(),
        "`mu` and `log_std` differ in shape"
    );
    shape[0] *= 2;
    Ok(TensorData::new(top.iter::<f32>().chain(bottom.iter()).collect(), shape))
}

/// The activation, if a zip's `policy_kwargs` tell it and Stoke has it.
pub(super) fn activation(kind: &Kind, kwargs: &Value) -> Option<&'static str> {
    let Some(class) = kwargs.get("activation_fn") else { return Some(kind.usual_activation) };
    let name = class.as_str()?.trim_end_matches("'>").rsplit('.').next()?;
    ACTIVATIONS.iter().find(|(theirs, _)| *theirs == name).map(|(_, ours)| *ours)
}

/// What a zip's policy did, and Stoke's will not.
pub(super) fn differences(kind: &Kind, kwargs: &Value, weights: &Weights) -> Vec<&'static str> {
    // The off-policy algorithms keep this with or without it.
    let raw = weights.value::<Value>("_last_original_obs").ok().filter(|_| kind.algo == "ppo");
    let has_cnn = weights.subtree("encoder").is_ok();
    let all = [
        (
            raw.is_some_and(|it| !it.is_null()),
            "was trained under `VecNormalize`, whose statistics it does not hold",
        ),
        (
            has_cnn && kwargs["normalize_images"] == false,
            "has `normalize_images=False`, and Stoke divides pixels of bytes by 255",
        ),
        (
            has_cnn && kind.algo == "ppo" && kwargs["share_features_extractor"] == false,
            "has a CNN for its critic, which now gets the actor's",
        ),
    ];
    all.into_iter().filter_map(|(holds, difference)| holds.then_some(difference)).collect()
}
