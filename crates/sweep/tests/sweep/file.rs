use serde::{Deserialize, Serialize};
use serde_json::json;
use stoke_sweep::{Goal, SweepConfig};

use crate::{config, trials};

#[track_caller]
fn assert_refused(text: &str, expected: &[&str]) {
    let message = SweepConfig::from_text(text).unwrap_err().to_string();
    assert!(expected.iter().all(|part| message.contains(part)), "{text}: {message}");
}

#[test]
fn other_spellings_mean_the_same() {
    for (ours, theirs) in [
        ("distribution: uniform_values, min: 1, max: 2", "distribution: uniform, min: 1, max: 2"),
        (
            "distribution: q_uniform_values, min: 1, max: 9",
            "distribution: q_uniform, min: 1, max: 9",
        ),
        ("distribution: normal, mean: 5, std: 2", "distribution: normal, mu: 5, sigma: 2"),
        ("distribution: int_uniform, min: 1e3, max: 1e4", "min: 1000, max: 10000"),
        ("min: '1e-4', max: 1e-2", "min: 0.0001, max: 0.01"),
    ] {
        let full = format!("{{program: a.py, method: random, parameters: {{x: {{{theirs}}}}}}}");
        assert_eq!(trials(&format!("x: {{{ours}}}"), 5), trials(&full, 5));
    }
}

#[test]
fn a_wrong_parameter_is_named() {
    for (parameter, reason) in [
        ("0.1", "expected a map"),
        ("{}", "expected `value`, `values`"),
        ("{min: 2, max: 1}", "the range is empty"),
        ("{min: 1.5, max: 1.5}", "the range is empty"),
        ("{min: 1}", "`max` is missing"),
        ("{min: 0, max: .inf}", "`max` must be a finite number"),
        ("{min: -1e308, max: 1e308}", "would not fit"),
        ("{min: 0, max: 8, q: 2}", "`int_uniform` has no key `q`"),
        ("{values: []}", "one or more values"),
        ("{values: [1], value: 1}", "has no key `value`"),
        ("{values: [1, 2], probabilities: [1]}", "2 `values` but 1 `probabilities`"),
        ("{values: [1, 2], probabilities: [0.5, 0.6]}", "add up to 1.1"),
        ("{values: [1, 2], probabilities: [1.5, -0.5]}", "found -0.5"),
        ("{distribution: gaussian}", "unknown distribution `gaussian`"),
        ("{distribution: q_inv_log_uniform, min: 0, max: 1}", "unknown distribution"),
        ("{distribution: int_uniform, min: 0.5, max: 3}", "whole numbers"),
        ("{distribution: log_uniform_values, min: 0, max: 1}", "`min` must be above 0"),
        ("{distribution: log_uniform, min: 1, max: 1000}", "exponents"),
        ("{distribution: log_uniform, min: 1e-4, max: 1e-2}", "use `log_uniform_values`"),
        ("{distribution: q_log_uniform, min: 32, max: 256, q: 8}", "exponents"),
        ("{distribution: q_uniform, min: 0, max: 1, q: 0}", "`q` must be above 0"),
        ("{distribution: normal, sigma: -1}", "`sigma` must be above 0"),
        ("{distribution: normal, mu: 1, mean: 2}", "mean the same"),
        ("{distribution: normal, min: 0, max: 1}", "has no key `m"),
        ("{distribution: beta, a: 1e9}", "at most 10000"),
        ("{parameters: {}}", "one or more parameters"),
    ] {
        let text = format!("net: {{parameters: {{x: {parameter}}}}}");
        assert_refused(&text, &["parameter `net.x`", reason]);
    }
    assert_refused("{a.b: {value: 1}, a: {parameters: {b: {value: 2}}}}", &["`a.b`", "twice"]);
}

#[test]
fn a_grid_refuses_what_it_cannot_list() {
    for (parameter, reason) in [
        ("{min: 0.0, max: 1.0}", "takes only"),
        ("{values: [1, 2], probabilities: [0.5, 0.5]}", "no `probabilities`"),
        ("{distribution: q_uniform, min: 1, max: 2, q: 1e-17}", "too small"),
    ] {
        let text = format!("{{method: grid, parameters: {{x: {parameter}}}}}");
        assert_refused(&text, &["parameter `x`", reason]);
    }
}

#[test]
fn a_wrong_key_is_named() {
    for (line, expected) in [
        ("method: hyperband", "invalid `method`"),
        ("method: bayes", "invalid `metric`"),
        ("metric: loss", "invalid `metric`"),
        ("metric: {name: loss, goal: up}", "`minimize` or `maximize`"),
        ("metric: {name: loss, gaol: maximize}", "no key `gaol`"),
        ("metrics: {name: loss}", "invalid `metrics`: a sweep has no such key"),
        ("run_cap: 0", "invalid `run_cap`"),
        ("run_cap: 2.5", "invalid `run_cap`"),
    ] {
        assert_refused(&format!("{line}\nparameters: {{x: {{value: 1}}}}"), &[expected]);
    }
    assert_refused("", &["invalid `parameters`"]);
    assert_refused("method: grid", &["invalid `parameters`"]);
}

#[test]
fn it_serialises_as_the_keys_that_take_effect() {
    let config =
        config("{name: a, metric: {name: m, goal: maximize}, parameters: {x: {value: 1}}}");
    assert_eq!((config.metric(), config.goal()), (Some("m"), Goal::Maximize));
    assert_eq!(
        serde_json::to_value(config).unwrap(),
        json!({"metric": {"name": "m", "goal": "maximize"}, "parameters": {"x": {"value": 1}}})
    );
}

#[test]
fn a_trial_is_laid_over_settings() {
    #[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
    struct Net {
        width: usize,
        depth: u8,
        clip: f32,
    }
    #[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
    struct Settings {
        steps: u64,
        net: Net,
    }
    let preset = Settings { steps: 5, net: Net::default() };
    let load = |text| config(text).init(0).ask().unwrap().load(&preset);
    let text =
        "{net.depth: {value: 3}, net: {parameters: {width: {value: 1e2}, clip: {value: .inf}}}}";
    let net = Net { width: 100, depth: 3, clip: f32::INFINITY };
    assert_eq!(load(text).unwrap(), Settings { steps: 5, net });
    let message = load("net.widht: {value: 1}").unwrap_err().to_string();
    assert!(message.contains("unknown key `net.widht`"), "{message}");
}
