//! Policies of Stable-Baselines3 give its own actions here.

use std::error::Error;
use std::fs;

use stoke_ckpt::{Checkpoint, Weights};
use stoke_envs::Observation;
use stoke_spaces::Space;
use stoke_train::TrainedPolicy;

use crate::noise::Noise;
use crate::python;

#[test]
#[ignore = "needs Python"]
fn zips_and_bare_policies_act_as_they_did() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    python::run("sb3_models", "save", folder.path());
    let (vector, choice) = (&Space::uniform_box(-2f32, 3.0, &[3])?, &Space::discrete(4)?);
    let image = &Space::uniform_box(0u8, 255, &[40, 36, 3])?;
    let both = &Space::dict(
        [("camera", image), ("joints", vector), ("mirror", image)]
            .map(|(key, it)| (key, it.clone())),
    )?;
    for (file, spaces) in [
        ("ppo.zip", [vector, vector]),
        ("ppo.pth", [vector, vector]),
        ("ppo_own.zip", [vector, vector]),
        ("ppo_cnn.pth", [image, vector]),
        ("ppo_dict.zip", [both, vector]),
        ("ppo_lstm.zip", [vector, vector]),
        ("sac.zip", [vector, vector]),
        ("sac_cnn.pth", [image, vector]),
        ("dqn.zip", [vector, choice]),
        ("dqn_cnn.pth", [image, choice]),
    ] {
        let (path, run) = (folder.path().join(file), folder.path().join(format!("{file}_run")));
        let settings = format!("algo={} lr=0 init_from={}", &file[..3], path.display());
        let mut policy: TrainedPolicy = Noise::new(spaces, false).train(&settings, &run);
        let rows: Vec<[Vec<f32>; 2]> =
            serde_json::from_slice(&fs::read(path.with_extension("json"))?)?;
        let mut seen = Observation::new(spaces[0]);
        for [flat, expected] in rows {
            *seen.sample_mut() = spaces[0].decode(&flat, 1)?.to_sample(0)?;
            let found = policy.act(&seen)?.squash();
            assert_eq!(found.len(), expected.len());
            assert!(
                found.iter().zip(&expected).all(|(a, b)| (a - b).abs() <= 1e-5),
                "{file}: {found:?} for {expected:?}"
            );
        }
    }

    let state = Checkpoint::open(folder.path().join("sac.zip_run/checkpoints/state.safetensors"))?;
    let theirs = Weights::open(folder.path().join("sac.zip"))?.tensor("critic.qf1.2.bias")?;
    for part in ["critics", "target"] {
        let bias = state
            .part(part, 1)?
            .arrays()
            .find(|it| it.path().ends_with("networks.1.layers.1.bias"));
        assert_eq!(bias.unwrap().to_data()?, theirs);
    }
    Ok(())
}
