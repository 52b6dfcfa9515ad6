use serde_json::{Value, json};

use crate::{config, trials};

#[test]
fn points_and_their_order_equal_those_of_wandb() {
    let cases: Vec<_> = include_str!("../fixtures/grids.jsonl").lines().collect();
    assert!(cases.len() > 5);
    for case in cases {
        let case: Value = serde_json::from_str(case).unwrap();
        assert_eq!(Value::from(trials(&case["sweep"].to_string(), 1000)), case["points"]);
    }
}

#[test]
fn equal_numbers_are_one_point() {
    let text = "{method: grid, parameters: {x: {values: [1000000, 1e6, [2], [2.0], '1000000']}}}";
    assert_eq!(
        trials(text, 9),
        [json!({"x": 1000000}), json!({"x": [2]}), json!({"x": "1000000"})]
    );
}

#[test]
fn a_huge_grid_is_not_stored() {
    let text = "
        method: grid
        parameters:
          a: {min: 1, max: 1000000000}
          b: {distribution: q_uniform, min: 0, max: 5e8, q: 0.5}";
    assert_eq!(config(text).max_trials(), Some(10u64.pow(18)));
    assert_eq!(trials(text, 2), [json!({"a": 1, "b": 0.0}), json!({"a": 1, "b": 0.5})]);

    let wider = format!("{text}\n          c: {{min: {}, max: {}}}", i64::MIN, i64::MAX);
    assert_eq!(config(&wider).max_trials(), Some(u64::MAX));
    assert_eq!(trials(&wider, 2)[1], json!({"a": 1, "b": 0.0, "c": i64::MIN + 1}));
}

#[test]
fn run_cap_cuts_a_grid_short() {
    assert_eq!(
        trials("{method: grid, run_cap: 3, parameters: {x: {min: 1, max: 9}}}", 99).len(),
        3
    );
    assert_eq!(
        trials("{method: grid, run_cap: 1e2, parameters: {x: {min: 1, max: 9}}}", 99).len(),
        9
    );
}
