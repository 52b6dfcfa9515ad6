//! Training on the other backends.

use crate::Sandbox;

#[test]
#[cfg(feature = "tch")]
fn ppo_learns_on_tch() {
    let sandbox = Sandbox::new();
    sandbox.run(
        "train ppo CartPole-v1 --device tch --seed 0 --steps 8000 --set eval_episodes=10 --out run",
    );
    let summary = sandbox.summary("run");
    assert_eq!(summary["device"], "tch");
    // A random policy gets about 22.
    assert!(summary["eval_return_mean"].as_f64().unwrap() > 80.0, "{summary}");
}

#[test]
#[cfg(feature = "wgpu")]
fn a_short_run_on_wgpu_plays_on_the_cpu() {
    let sandbox = Sandbox::new();
    let short = "--steps 64 --set rollout_steps=4 --set update_epochs=2 --set eval_episodes=8";
    let printed =
        sandbox.run(&format!("train ppo CartPole-v1 --device wgpu --seed 0 {short} --out run"));
    let summary = sandbox.summary("run");
    assert_eq!(summary["device"], "wgpu:0");
    let api = summary["adapter"].as_str().unwrap().rsplit(' ').next().unwrap();
    assert!(["Vulkan", "Metal", "Dx12"].contains(&api), "{summary}");
    assert_eq!(sandbox.run("eval run --device cpu"), printed);
}

#[test]
#[cfg(feature = "wgpu")]
fn q_learning_on_wgpu_has_the_cpus_losses() {
    let sandbox = Sandbox::new();
    let tiny = "--set policy.hidden=[4] --set batch_size=4 --set num_envs=4 --set rollout_steps=4";
    let losses = |device: &str| -> Vec<f64> {
        let short = "--seed 0 --steps 160 --set lr=0.05 --set eval_episodes=1";
        sandbox
            .run(&format!("train pqn CartPole-v1 {tiny} {short} --device {device} --out {device}"));
        let rows = sandbox.metrics(device).into_iter();
        rows.filter_map(|row| row["losses/td_loss"].as_f64()).collect()
    };
    let (found, expected) = (losses("wgpu"), losses("cpu"));
    assert_eq!([found.len(), expected.len()], [10, 10]);
    let is_close = |(a, b): (&f64, &f64)| (a - b).abs() < 1e-3 * b.max(1.0);
    assert!(found.iter().zip(&expected).all(is_close), "{found:?} against {expected:?}");
}

#[test]
#[cfg(all(feature = "wgpu", target_os = "linux"))]
fn auto_picks_the_cpu_with_only_a_software_rasteriser_or_no_vulkan() {
    let sandbox = Sandbox::new();
    let software = format!("/usr/share/vulkan/icd.d/lvp_icd.{}.json", std::env::consts::ARCH);
    assert!(std::path::Path::new(&software).exists(), "install mesa-vulkan-drivers");
    let with_driver = |driver: &str, arguments: &str| {
        let mut command = sandbox.command(arguments);
        command.env("VK_ICD_FILENAMES", driver).env("VK_DRIVER_FILES", driver);
        command.env("CUDA_VISIBLE_DEVICES", "").output().unwrap()
    };
    let large = "train sac Pendulum-v1 --steps 1 --set eval_episodes=1 --set batch_size=65536";
    for (run, driver) in [("software", software.as_str()), ("none", "/nonexistent")] {
        let output = with_driver(driver, &format!("{large} --out {run}"));
        let printed = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && printed.contains("but no GPU works here"), "{printed}");
        assert_eq!(sandbox.summary(run)["device"], "cpu");
    }
    // Mesa's OpenGL may be there still.
    assert_eq!(
        with_driver("/nonexistent", &format!("{large} --device wgpu")).status.code(),
        Some(2)
    );
}

#[test]
#[cfg(any(feature = "wgpu", feature = "tch"))]
fn auto_keeps_a_small_update_on_the_cpu() {
    let sandbox = Sandbox::new();
    sandbox.run("train ppo CartPole-v1 --steps 1 --set eval_episodes=1 --out run");
    let summary = sandbox.summary("run");
    assert_eq!(summary["device"], "cpu");
    // Three passes of 256 rows through 9,155 parameters are 7.03 million.
    let reason = "an update has about 8 million multiply-adds, too few for a GPU";
    assert_eq!(summary["device_reason"], reason);
}
