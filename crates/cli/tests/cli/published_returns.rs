//! That PPO reaches the returns which others have published. `cargo xtask published-returns` runs these.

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
