//! Policies of Stable-Baselines3 give its own actions here, or are refused by their true cause.

use std::error::Error;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use stoke_ckpt::{Checkpoint, Weights};
use stoke_envs::Observation;
use stoke_spaces::{Discrete, Space};
use stoke_train::TrainedPolicy;

use crate::noise::Noise;
use crate::python;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

/// The twins of the spaces in `sb3_models.py`.
fn space(name: &str) -> Result<Space> {
    let dict = |entries: &[(&str, &str)]| -> Result<Space> {
        let entries = entries.iter().map(|&(key, name)| Ok((key, space(name)?)));
        Ok(Space::ordered_dict(entries.collect::<Result<Vec<_>>>()?)?)
    };
    Ok(match name {
        "vector" => Space::uniform_box(-2f32, 3.0, &[3])?,
        "far" => Space::uniform_box(900f32, 1100.0, &[2])?,
        "image" => Space::uniform_box(0u8, 255, &[40, 36, 3])?,
        "board" => Space::uniform_box(0u8, 255, &[5, 4, 3])?,
        "turned" => Space::uniform_box(0u8, 255, &[4, 5, 3])?,
        "grey" => Space::uniform_box(0u8, 255, &[4, 5])?,
        "choice" => Space::discrete(4)?,
        "shifted" => Discrete::with_start(4, 1)?.into(),
        "both" => dict(&[("camera", "image"), ("joints", "vector"), ("mirror", "image")])?,
        "unsorted" => dict(&[("speed", "vector"), ("camera", "image"), ("board", "grey")])?,
        "camera" => dict(&[("camera", "image")])?,
        "gauges" => dict(&[("load", "far"), ("pressure", "far"), ("tilt", "vector")])?,
        _ => return Err(name.into()),
    })
}

/// The policy of a run that starts from `file`, and learns nothing.
fn start(algo: &str, file: &Path, spaces: [&str; 2]) -> Result<TrainedPolicy> {
    let settings = format!("algo={algo} lr=0 init_from={}", file.display());
    let env = Noise::new([&space(spaces[0])?, &space(spaces[1])?], false);
    Ok(env.try_train(&settings, &file.with_added_extension("run"))?)
}

/// Flat observations, with the actions of Stable-Baselines3.
fn rows(model: &Path) -> Result<Vec<[Vec<f32>; 2]>> {
    Ok(serde_json::from_slice(&fs::read(model.join("rows.json"))?)?)
}

/// Starts from `file`, which lies in the folder of a model, and checks that it acts as that did.
fn check(folder: &Path, file: &str, observations: &str) -> Result<TrainedPolicy> {
    let (algo, model) = (&file[..3], file.split('/').next().unwrap_or_default());
    let actions = if algo == "dqn" { "choice" } else { "vector" };
    let mut policy = start(algo, &folder.join(file), [observations, actions])
        .map_err(|error| format!("{file}: {error:?}"))?;
    let observations = space(observations)?;
    let mut seen = Observation::new(&observations);
    for [flat, expected] in rows(&folder.join(model))? {
        *seen.sample_mut() = observations.decode(&flat, 1)?.to_sample(0)?;
        let found = policy.act(&seen)?.squash();
        assert_eq!(found.len(), expected.len());
        assert!(
            found.iter().zip(&expected).all(|(a, b)| (a - b).abs() <= 1e-4),
            "{file}: {found:?} for {expected:?}"
        );
    }
    Ok(policy)
}

#[test]
#[ignore = "needs Python"]
fn zips_and_bare_policies_act_as_they_did() -> Result {
    let folder = tempfile::tempdir()?;
    let folder = folder.path();
    python::run("sb3_models", "save", folder);
    for (file, observations) in [
        ("ppo/model.zip", "vector"),
        ("ppo/bare/policy.pth", "vector"),
        ("ppo_own/model.zip", "vector"),
        ("ppo_mish/policy.pt", "vector"),
        ("ppo_lstm/model.zip", "vector"),
        ("sac/model.zip", "vector"),
        ("dqn/model.zip", "vector"),
        ("ppo_cnn/bare/policy.pth", "image"),
        ("sac_narrow/model.zip", "image"),
        ("dqn_cnn/bare/policy.pth", "image"),
        ("ppo_dict/model.zip", "both"),
        ("ppo_unsorted/model.zip", "unsorted"),
        ("ppo_unsorted/bare/policy.pth", "unsorted"),
        ("ppo_camera/model.zip", "camera"),
        ("ppo_undivided/model.zip", "both"),
        ("ppo_board/model.zip", "board"),
        ("ppo_board/bare/policy.pth", "board"),
        ("ppo_lstm_board/model.zip", "board"),
        ("sac_board/model.zip", "board"),
        ("td3/model.zip", "vector"),
        ("td3_board/bare/policy.pth", "board"),
        ("tqc_board/model.zip", "board"),
        ("dqn_board/model.zip", "board"),
        ("ppo_grey/model.zip", "grey"),
        ("ppo_unmoved/model.zip", "board"),
        ("ppo_gauges/bare/policy.pth", "gauges"),
        ("ppo_scaled_board/model.zip", "board"),
        ("ppo_rewards/model.zip", "vector"),
        ("sac_zoo/model.zip", "far"),
        ("dqn_callback/rl_model_8_steps.zip", "far"),
    ] {
        check(folder, file, observations)?;
    }
    critics_come_along(&folder.join("sac_board"), 1)?;
    critics_come_along(&folder.join("tqc_board"), 2)?;
    what_was_imported_is_exported_and_imported_again(folder)
}

fn critics_come_along(model: &Path, last: usize) -> Result {
    let zip = Weights::open(model.join("model.zip"))?;
    let theirs: Vec<f32> = zip.tensor(&format!("critic.qf{last}.0.weight"))?.iter().collect();
    let state = model.join("model.zip.run/checkpoints/state.safetensors");
    let state = Checkpoint::open(state)?;
    for part in ["critics", "target"] {
        let mut arrays = state.part(part, 1)?.arrays();
        let first =
            arrays.find(|it| it.path().ends_with(&format!("networks.{last}.layers.0.weight")));
        let ours: Vec<f32> = first.ok_or(part)?.to_data()?.iter().collect();
        // The first unit's weights for the second channel of the first cell, and for the last element of the action.
        assert_eq!([ours[8], ours[62 * 8]], [theirs[20], theirs[62]]);
    }
    Ok(())
}

fn what_was_imported_is_exported_and_imported_again(folder: &Path) -> Result {
    for (model, observations, ports) in [
        ("ppo_mish", "vector", &[("observation", 0..3)][..]),
        ("ppo_gauges", "gauges", &[("load", 0..2), ("pressure", 2..4), ("tilt", 4..7)]),
    ] {
        let policy = check(folder, &format!("{model}/model.zip"), observations)?;
        policy.export(folder.join(model).join("policy.safetensors"))?;
        check(folder, &format!("{model}/policy.safetensors"), observations)?;
        check(folder, &format!("{model}/model.zip.run"), observations)?;

        policy.export(folder.join(format!("{model}.onnx")))?;
        let rows = rows(&folder.join(model))?;
        let mut expected = json!({ "action": Value::from_iter(rows.iter().map(|it| &it[1][..])) });
        for (port, columns) in ports {
            expected[port] = rows.iter().map(|row| &row[0][columns.clone()]).collect();
        }
        fs::write(folder.join(format!("{model}.json")), expected.to_string())?;
    }
    python::run("onnx_check", "check", folder);
    Ok(())
}

#[test]
#[ignore = "needs Python"]
fn what_would_act_otherwise_is_refused_by_its_name() -> Result {
    let folder = tempfile::tempdir()?;
    python::run("sb3_models", "refused", folder.path());
    let (vector, image) = (["vector", "vector"], ["image", "vector"]);
    for (algo, model, spaces, cause) in [
        ("sac", "TD3", vector, "Stable-Baselines3's td3, and this run is of sac"),
        ("td3", "DDPG", vector, "`n_critics`"),
        ("sac", "CrossQ", vector, "a policy of CrossQ"),
        ("ppo", "ARS", vector, "a policy of ARS"),
        ("dqn", "QRDQN", ["vector", "choice"], "a policy of QR-DQN"),
        ("ppo", "ppo_sde", vector, "`use_sde`"),
        ("sac", "sac_sde", vector, "`use_sde`"),
        ("sac", "critics", vector, "`n_critics`"),
        ("ppo", "selu", vector, "activation.SELU"),
        ("ppo", "steep", vector, "`activation_fn` is \"functools.partial"),
        ("ppo", "own_policy", vector, "`policy_class`"),
        ("ppo", "own_extractor", vector, "`features_extractor_class`"),
        ("ppo", "two_layers", vector, "`n_lstm_layers`"),
        ("ppo", "no_critic_lstm", vector, "`enable_critic_lstm=False`"),
        ("ppo", "shared_lstm", vector, "`shared_lstm=True`"),
        ("ppo", "flat", image, "`MlpPolicy`"),
        ("ppo", "wide", image, "600 features (`features_dim`"),
        ("ppo", "two_cnns", image, "`share_features_extractor=False`"),
        ("sac", "plain", vector, "Stable-Baselines3's ppo, and this run is of sac"),
        ("ppo", "plain", ["far", "vector"], "takes 3 features, and the env's observations give 2"),
        ("ppo", "plain", ["vector", "far"], "`action_net.weight` is [3, 64], expected [2, 64]"),
        ("ppo", "board", ["turned", "vector"], "observations of the shape [3, 5, 4]"),
        ("dqn", "choosing", ["vector", "shifted"], "the `start` of Discrete(4, start=1)"),
        ("ppo", "ppo_lost", vector, "no vecnormalize.pkl"),
        ("sac", "sac_lost", ["far", "vector"], "no vecnormalize.pkl"),
        ("dqn", "dqn_lost", ["vector", "choice"], "no vecnormalize.pkl"),
        ("ppo", "twice", vector, "could be any of"),
    ] {
        let file = folder.path().join(model).join("model.zip");
        let error = start(algo, &file, spaces).err().ok_or(format!("{model} is not refused"))?;
        let causes = std::iter::successors(Some(&*error), |&it| it.source());
        let message: String = causes.map(ToString::to_string).collect();
        assert!(message.contains(cause), "{model}: {message}");
        assert!(!file.with_added_extension("run").exists());
    }
    Ok(())
}
