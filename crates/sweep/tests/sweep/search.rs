use std::f64::consts::PI;

use serde_json::Value;
use stoke_sweep::{Error, Sweep, Trial};

use crate::{config, trials};

fn branin(point: &Value) -> f64 {
    let [x, y] = ["x", "y"].map(|key| point[key].as_f64().unwrap());
    let valley = y - 5.1 * (x / (2.0 * PI)).powi(2) + 5.0 * x / PI - 6.0;
    valley.powi(2) + 10.0 * (1.0 - 1.0 / (8.0 * PI)) * x.cos() + 10.0
}

fn sweep(method: &str, goal: &str, parameters: &str, seed: u64) -> Sweep {
    let metric = format!("{{name: m, goal: {goal}}}");
    config(&format!("{{method: {method}, metric: {metric}, parameters: {parameters}}}")).init(seed)
}

fn run(sweep: &mut Sweep, count: usize, score: impl Fn(&Value) -> f64) -> Vec<(Trial, f64)> {
    let step = |_| {
        let trial = sweep.ask().unwrap();
        let score = score(&trial.to_json());
        sweep.tell(&trial, score).unwrap();
        (trial, score)
    };
    (0..count).map(step).collect()
}

const PLANE: &str = "{x: {min: -5.0, max: 10.0}, y: {min: 0.0, max: 15.0}}";

#[test]
fn bayes_beats_random_on_branin() {
    let median = |method, goal, sign: f64| {
        let best = |seed| {
            let mut sweep = sweep(method, goal, PLANE, seed);
            run(&mut sweep, 50, |point| sign * branin(point));
            sign * sweep.best().unwrap().1
        };
        let mut results: Vec<_> = (0..20).map(best).collect();
        results.sort_by(f64::total_cmp);
        results[9].midpoint(results[10])
    };
    let (bayes, random) = (median("bayes", "minimize", 1.0), median("random", "minimize", 1.0));
    assert!(bayes < random, "bayes has {bayes}, and random {random}");
    assert_eq!(median("bayes", "maximize", -1.0), bayes);
}

#[test]
fn bayes_learns_a_choice_and_avoids_failures() {
    let parameters = "{kind: {values: [a, b, c, d, e]}, x: {min: 0.0, max: 1.0}}";
    let score = |point: &Value| match point["x"].as_f64().unwrap() {
        0.5.. => f64::NAN,
        _ => f64::from(point["kind"] != "d"),
    };
    let late =
        |seed| run(&mut sweep("bayes", "minimize", parameters, seed), 60, score).split_off(40);
    let hits = (0..10).flat_map(late).filter(|(_, score)| *score == 0.0).count();
    // Chance gives 20 of the 200, with a standard deviation of 4.2.
    assert!(hits > 60, "{hits}");
}

#[test]
fn saved_trials_restore_a_search_in_any_order() {
    let mut original = sweep("bayes", "minimize", PLANE, 3);
    let saved = serde_json::to_string(&run(&mut original, 15, branin)).unwrap();
    let mut restored = sweep("bayes", "minimize", PLANE, 3);
    for (trial, score) in serde_json::from_str::<Vec<(Trial, f64)>>(&saved).unwrap().iter().rev() {
        restored.tell(trial, *score).unwrap();
    }
    assert_eq!(run(&mut restored, 5, branin), run(&mut original, 5, branin));
}

#[test]
fn a_foreign_trial_is_refused() {
    let trial = config("z: {value: 1}").init(0).ask().unwrap();
    let told = sweep("bayes", "minimize", PLANE, 0).tell(&trial, 1.0);
    assert!(matches!(told, Err(Error::ForeignTrial { number: 0, .. })));
}

#[test]
fn a_target_ends_the_search_and_a_failure_is_never_best() {
    let mut sweep = sweep("grid", "maximize, target: 3", "{x: {min: 1, max: 9}}", 0);
    run(&mut sweep, 1, |_| f64::NAN);
    assert_eq!(sweep.best(), None);
    run(&mut sweep, 2, |point| point["x"].as_f64().unwrap());
    assert_eq!(sweep.ask(), None);
    assert_eq!(sweep.best().map(|(trial, score)| (trial.number(), score)), Some((2, 3.0)));
}

#[test]
fn random_draws_are_independent_and_follow_the_probabilities() {
    let points =
        trials("{a: {values: [0, 1], probabilities: [0.2, 0.8]}, b: {min: 0, max: 1}}", 5000);
    let both = points.iter().filter(|point| point["a"] == 1 && point["b"] == 1).count();
    // The count is binomial, with a mean of 2000 and a standard deviation of 35.
    assert!(both.abs_diff(2000) < 140, "{both}");
    assert_ne!(
        sweep("random", "minimize", PLANE, 0).ask(),
        sweep("random", "minimize", PLANE, 1).ask()
    );
}
