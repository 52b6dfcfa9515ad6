//! That the presets learn, and in how much memory.

#![expect(clippy::print_stdout, reason = "a study reports its figures")]

use crate::Sandbox;

fn final_return(args: &str) -> f64 {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("train {args} --out run"));
    sandbox.summary("run")["eval_return_mean"].as_f64().unwrap()
}

#[test]
fn ppo_learns_cart_pole() {
    // A random policy gets about 22.
    let args = "ppo CartPole-v1 --device cpu --seed 0 --steps 8000 --set eval_episodes=10";
    assert!(final_return(args) > 80.0);
}

#[test]
#[ignore = "a long study"]
fn release_check_presets_over_ten_seeds() {
    let short: Vec<_> = [("ppo CartPole-v1", 490.0), ("ppo Pendulum-v1", -200.0)]
        .into_iter()
        .filter(|(preset, bar)| {
            let play = |seed| final_return(&format!("{preset} --device cpu --seed {seed}"));
            let returns: Vec<_> = (0..10).map(play).collect();
            let iqm = stoke_metrics::iqm(&returns).unwrap();
            println!("{preset}: IQM {iqm:.1} of {returns:.1?}");
            iqm < *bar
        })
        .collect();
    assert_eq!(short, []);
}

/// The most memory that the command held, in kB.
#[cfg(target_os = "linux")]
fn peak_memory(args: &str) -> u64 {
    let sandbox = Sandbox::new();
    let mut child = sandbox.command(args).spawn().unwrap();
    let mut peak = 0;
    while child.try_wait().unwrap().is_none() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id()));
        let status = status.unwrap_or_default();
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        peak = line.map_or(peak, |line| line.trim_end_matches("kB").trim().parse().unwrap());
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    assert!(child.wait().unwrap().success() && peak > 0);
    peak
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "a long study"]
fn release_check_memory_is_small_and_flat() {
    let peak = |steps| {
        peak_memory(&format!("train ppo CartPole-v1 --device cpu --seed 0 --steps {steps}"))
    };
    let (short, long) = (peak("1e5"), peak("1e6"));
    println!("peak memory: {short} kB, and {long} kB at ten times the steps");
    assert!(short < 50_000 && long < short + short / 10);
}
