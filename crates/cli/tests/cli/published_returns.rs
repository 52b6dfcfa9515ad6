//! Studies of the returns that others have published. `cargo xtask published-returns` runs these.

#![expect(clippy::print_stdout, reason = "a study reports its figures")]

use crate::Sandbox;

/// The mean return of a run's last hundred training episodes.
fn last_returns(sandbox: &Sandbox, run: &str) -> f64 {
    let episodes = sandbox.read(&format!("{run}/episodes.csv"));
    let returns = episodes
        .lines()
        .rev()
        .take(100)
        .map(|line| line.split(',').nth(1).unwrap().parse::<f64>().unwrap());
    returns.sum::<f64>() / 100.0
}

#[test]
#[ignore = "takes hours, and needs Python"]
fn ppo_on_mujoco() {
    let mut shortfalls = Vec::new();
    // The lower end of CleanRL's spread, and the bar of the preset.
    for (task, bars) in [
        ("Hopper", [2111.0, 2400.0]),
        ("Walker2d", [1716.0, 2800.0]),
        ("HalfCheetah", [1397.0, 4000.0]),
    ] {
        let scores = [last_returns, Sandbox::evaluation];
        for ((settings, score), bar) in
            ["--config cleanrl.yaml", ""].into_iter().zip(scores).zip(bars)
        {
            let sandbox = Sandbox::new();
            std::fs::write(
                sandbox.path().join("cleanrl.yaml"),
                include_str!("../../../../docs/cleanrl-ppo.yaml"),
            )
            .unwrap();
            sandbox.run(&format!(
                "train ppo gym:{task}-v4 --device cpu --seeds 0-2 --jobs 2 {settings} --out runs"
            ));
            let returns = [0, 1, 2].map(|seed| score(&sandbox, &format!("runs/seed_{seed}")));
            println!("{task} {settings}: {returns:.0?}");
            shortfalls
                .extend((returns.iter().sum::<f64>() / 3.0 < bar).then_some((task, settings)));
        }
    }
    assert_eq!(shortfalls, []);
}

/// Each task has the mean and the deviation over ten seeds at 100,000 steps, from the result files of SimbaV2 (Lee et al., 2025).
fn assert_within_spread(algo: &str, published: [(&str, f64, f64); 3]) {
    let mut shortfalls = Vec::new();
    for (task, mean, deviation) in published {
        let sandbox = Sandbox::new();
        sandbox.run(&format!(
            "train {algo} gym:{task}-v4 --device cpu --steps 100000 --seeds 0-2 --jobs 2 --out runs"
        ));
        let returns = [0, 1, 2].map(|seed| sandbox.evaluation(&format!("runs/seed_{seed}")));
        println!("{algo} on {task}: {returns:.0?}");
        shortfalls.extend((returns.iter().sum::<f64>() / 3.0 < mean - deviation).then_some(task));
    }
    assert_eq!(shortfalls, [""; 0]);
}

#[test]
#[ignore = "takes an hour, and needs Python"]
fn sac_on_mujoco() {
    assert_within_spread(
        "sac",
        [("HalfCheetah", 6156.0, 700.0), ("Hopper", 1103.0, 368.0), ("Walker2d", 690.0, 241.0)],
    );
}

#[test]
#[ignore = "takes hours, and needs Python"]
fn crossq_on_mujoco() {
    assert_within_spread(
        "crossq",
        [("HalfCheetah", 8112.0, 896.0), ("Hopper", 2764.0, 781.0), ("Walker2d", 3914.0, 1641.0)],
    );
}

#[test]
#[ignore = "takes hours, and needs Python"]
fn ppo_on_pong() {
    let sandbox = Sandbox::new();
    sandbox.run(
        "train ppo gym:ALE/Pong-v5 --device cpu --seed 0 --steps 3000000 --set eval_every=100000 \
         --set stop_at_return=15 --out run",
    );
    let score = sandbox.evaluation("run");
    println!("Pong: {score:.1} after {} steps", sandbox.summary("run")["steps"]);
    assert!(score >= 15.0);
}

#[test]
#[ignore = "takes an hour, and needs Python"]
fn ppo_on_breakout() {
    const RANDOM_PLAYER: f64 = 1.7;
    let sandbox = Sandbox::new();
    sandbox.run(
        "train ppo gym:ALE/Breakout-v5 --device cpu --seed 0 --steps 500000 --set eval_sample=true --out run",
    );
    let score = last_returns(&sandbox, "run");
    println!("Breakout: {score:.1}, and {:.1} in evaluation", sandbox.evaluation("run"));
    assert!(score >= 3.0 * RANDOM_PLAYER);
}
