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
    assert_eq!(sandbox.summary("run")["device"], "wgpu:0");
    assert_eq!(sandbox.run("eval run --device cpu"), printed);
}

#[test]
#[cfg(all(feature = "wgpu", target_os = "linux"))]
fn auto_picks_the_cpu_with_only_a_software_rasteriser_or_no_vulkan() {
    let sandbox = Sandbox::new();
    let software = format!("/usr/share/vulkan/icd.d/lvp_icd.{}.json", std::env::consts::ARCH);
    assert!(std::path::Path::new(&software).exists(), "install mesa-vulkan-drivers");
    for (run, driver) in [("software", software.as_str()), ("none", "/nonexistent")] {
        let mut command = sandbox
            .command(&format!("train ppo CartPole-v1 --steps 1 --set eval_episodes=1 --out {run}"));
        command
            .env("VK_ICD_FILENAMES", driver)
            .env("VK_DRIVER_FILES", driver)
            .env("CUDA_VISIBLE_DEVICES", "");
        assert!(command.output().unwrap().status.success());
        assert_eq!(sandbox.summary(run)["device"], "cpu");
    }
}
