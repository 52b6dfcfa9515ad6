//! The setting `init_from`: a policy's first weights.

use std::path::Path;

use anyhow::Result;
use burn::module::Module;
use stoke_ckpt::{Contents, Weights};

/// Stable-Baselines3's modules, and their places in an actor and a critic that are each one sequence. A
/// head comes after any hidden layer.
const SB3_NAMES: [(&str, &str); 4] = [
    ("mlp_extractor.policy_net", "actor"),
    ("mlp_extractor.value_net", "critic"),
    ("action_net", "actor.1000"),
    ("value_net", "critic.1000"),
];

pub(crate) fn load(file: &Path, policy: &mut impl Module) -> Result<()> {
    match Contents::open(file)? {
        Contents::Checkpoint(checkpoint) => Ok(checkpoint.part("policy", 1)?.load_into(policy)?),
        Contents::Weights(weights) => Ok(from_sb3(weights)?.load_into(policy)?),
    }
}

fn from_sb3(weights: Weights) -> Result<Weights, stoke_ckpt::Error> {
    SB3_NAMES.into_iter().try_fold(weights, |weights, (from, to)| {
        if weights.subtree(from).is_ok() { weights.rename(from, to) } else { Ok(weights) }
    })
}
