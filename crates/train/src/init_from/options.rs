//! The algorithms and options of Stable-Baselines3 that Stoke lacks, each refused by its own name.

use anyhow::{Result, bail, ensure};
use serde_json::Value;
use stoke_ckpt::Weights;
use stoke_spaces::Space;

/// A key that only these algorithms' policies have.
const ALGORITHMS: [(&str, &str); 3] = [
    ("quantile_net.quantile_net.0.weight", "QR-DQN"),
    ("action_net.0.weight", "ARS"),
    ("actor.latent_pi.0.ra_mean", "CrossQ"),
];
const EXTRACTORS: [&str; 3] = ["FlattenExtractor", "NatureCNN", "CombinedExtractor"];
/// The weights of a `NatureCNN`, with their outputs and the side of their kernels where those are fixed.
const NATURE_CNN: [(&str, Option<[usize; 2]>); 4] = [
    ("cnn.0", Some([32, 8])),
    ("cnn.2", Some([64, 4])),
    ("cnn.4", Some([64, 3])),
    ("linear.0", None),
];

/// The module and the name of a class, which a zip spells `<class 'torch.nn.modules.activation.Mish'>`.
pub(super) fn class(value: &Value) -> Option<(&str, &str)> {
    let text = value.as_str()?;
    let path = text.strip_prefix("<class '").and_then(|it| it.strip_suffix("'>")).unwrap_or(text);
    path.rsplit_once('.').filter(|_| !path.contains(['(', '<']))
}

/// Refuses the policies of other algorithms, wherever in `file` they lie.
pub(super) fn check_algorithm(file: &Weights) -> Result<()> {
    let has_sde = file.iter().any(|(key, _, shape)| {
        key.ends_with("log_std") && matches!(shape, [(2..), _]) || key.ends_with("actor.log_std")
    });
    ensure!(
        !has_sde && !file.value::<bool>("use_sde").unwrap_or(false),
        "it was trained with gSDE (`use_sde`), which Stoke does not have"
    );
    for (mark, name) in ALGORITHMS {
        let is_it = file.iter().any(|(key, ..)| key.ends_with(mark));
        ensure!(!is_it, "it is a policy of {name}, which Stoke does not import");
    }
    if let Ok(module) = file.value::<String>("policy_class.__module__") {
        ensure!(
            module.starts_with("stable_baselines3.") || module.starts_with("sb3_contrib."),
            "its `policy_class` is one of the module `{module}`, whose code Stoke does not run. If it \
             computes as Stable-Baselines3's own, start from the `policy.pth` in the zip"
        );
    }
    Ok(())
}

/// Refuses the options that the weights of a `policy`, or its `kwargs`, show.
pub(super) fn check_policy(policy: &Weights, kwargs: &Value) -> Result<()> {
    let has = |module: &str| policy.subtree(module).is_ok();
    let shape = |key: &str| policy.iter().find(|it| it.0 == key).map(|it| it.2);
    let has_one_lstm = has("lstm_actor") && !has("lstm_critic");
    let extractor = kwargs.get("features_extractor_class");
    let is_usual = |(module, name): (&str, &str)| {
        module.starts_with("stable_baselines3.") && EXTRACTORS.contains(&name)
    };
    let has_own_extractor = extractor.is_some_and(|it| !class(it).is_some_and(is_usual))
        || policy.iter().any(|(key, _, shape)| is_of_own_extractor(key, shape));
    let lacking = [
        (has_own_extractor, "a `features_extractor_class` of its own"),
        (shape("lstm_actor.weight_ih_l1").is_some(), "`n_lstm_layers` above 1"),
        (has_one_lstm && has("critic"), "`enable_critic_lstm=False`"),
        (has_one_lstm, "`shared_lstm=True`"),
        (
            has("mlp_extractor.shared_net"),
            "layers in `net_arch` that the actor and the critic share",
        ),
        (has_two_cnns(policy)?, "`share_features_extractor=False`"),
    ];
    if let Some((_, option)) = lacking.iter().find(|it| it.0) {
        bail!("it was trained with {option}, which Stoke does not have");
    }

    let is_usual =
        critics(policy, "critic.qf").is_none_or(|[count, outputs]| count == 2 || outputs > 1);
    ensure!(
        is_usual,
        "its `n_critics` is not 2, and such critics Stoke has only in TQC. A state dict without the keys `critic.*` \
         brings the actor alone"
    );
    Ok(())
}

/// The number of the critics whose keys are `prefix` and their number, and the outputs of each.
pub(super) fn critics(policy: &Weights, prefix: &str) -> Option<[usize; 2]> {
    let biases = policy.iter().filter_map(|(key, _, shape)| {
        let (critic, layer) = key.strip_prefix(prefix)?.strip_suffix(".bias")?.split_once('.')?;
        Some([critic.parse().ok()?, layer.parse().ok()?, *shape.first()?])
    });
    biases.max().map(|[last, _, outputs]: [usize; 3]| [last.saturating_add(1), outputs])
}

fn is_of_own_extractor(key: &str, shape: &[usize]) -> bool {
    let Some((_, rest)) = key.split_once("features_extractor.") else { return false };
    let rest =
        rest.strip_prefix("extractors.").and_then(|it| it.split_once('.')).map_or(rest, |it| it.1);
    let layer = NATURE_CNN.iter().find(|it| Some(it.0) == rest.rsplit_once('.').map(|it| it.0));
    match (layer, shape) {
        (Some((_, Some(sizes))), &[outputs, _, _, side]) => *sizes != [outputs, side],
        _ => layer.is_none(),
    }
}

/// Whether PPO's critic has a CNN that differs from the actor's.
fn has_two_cnns(policy: &Weights) -> Result<bool> {
    let [Ok(actor), Ok(critic)] =
        ["pi_features_extractor", "vf_features_extractor"].map(|it| policy.subtree(it))
    else {
        return Ok(false);
    };
    for (key, ..) in actor.iter() {
        if actor.tensor(key)?.as_bytes() != critic.tensor(key)?.as_bytes() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Refuses choices that do not count from 0, since Stable-Baselines3 gave the env their indices.
pub(super) fn check_actions(actions: &Space) -> Result<()> {
    let is_shifted = match actions {
        Space::Discrete(space) => space.start() != 0,
        Space::MultiDiscrete(space) => space.start().iter().any(|&start| start != 0),
        _ => false,
    };
    ensure!(!is_shifted, "Stable-Baselines3 ignores the `start` of {actions}, and Stoke does not");
    Ok(())
}
