use serde::Serialize;
use serde::de::DeserializeOwned;
use stoke_rng::Rng;
use stoke_spaces::{Batch, Sample, Space};

use crate::spaces::{assorted, draw};

pub(crate) fn through_json<T: Serialize + DeserializeOwned>(value: &T) -> T {
    serde_json::from_str(&serde_json::to_string(value).unwrap()).unwrap()
}

fn refusal<T: DeserializeOwned + std::fmt::Debug>(json: &str) -> String {
    serde_json::from_str::<T>(json).unwrap_err().to_string()
}

#[test]
fn spaces_samples_and_batches_come_back_exactly() {
    for space in assorted() {
        assert_eq!(through_json(&space), space);
        // A `Value` sorts its maps, and must not reorder a Dict.
        let value = serde_json::to_value(&space).unwrap();
        assert_eq!(serde_json::from_value::<Space>(value).unwrap(), space);
        let sample = space.sample(&mut Rng::new(0));
        assert_eq!(through_json(&sample), sample);
        for batch in [draw(&space, 0, 0), draw(&space, 5, 0)] {
            assert_eq!(through_json(&batch), batch);
        }
    }
}

#[test]
fn non_finite_floats_are_spelled_and_read_back() {
    let sample = Sample::vector(&[f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 0.5]);
    let expected = r#"{"dtype":"f32","shape":[4],"values":["NaN","inf","-inf",0.5]}"#;
    assert_eq!(serde_json::to_string(&sample).unwrap(), expected);
    assert_eq!(serde_json::to_string(&through_json(&sample)).unwrap(), expected);
}

#[test]
fn reading_a_space_validates_it() {
    for (dtype, shape, low, high, cause) in [
        ("f32", "[1]", "1", "0", "no number lies in 1.0..=0.0"),
        ("f32", "[1]", r#""NaN""#, "0", "no number lies in NaN..=0.0"),
        ("f32", "[1]", "null", "0", r#""-inf""#),
        ("f32", "[1]", r#""Infinity""#, "0", r#""-inf""#),
        ("f32", "[1]", "0", "1e300", "high: f32 cannot hold 1e300"),
        ("u8", "[1]", "-1", "0", "low: u8 cannot hold -1"),
        ("u8", "[1]", "0", "0.5", "u8 cannot hold 0.5"),
        ("i64", "[1]", "0", r#""inf""#, "i64 cannot hold inf"),
        ("i64", "[1]", "-9223372036854775809", "0", "i64 cannot hold"),
        ("f32", "[3]", "[0, 0]", "1", "low has 2 values"),
        ("f32", "[1, 1]", "[[0]]", "1", "a nested list"),
        ("f32", "[99999, 99999, 99999]", "0", "1", "has more than"),
        ("f16", "[1]", "0", "1", "unknown variant `f16`"),
    ] {
        let json = format!(
            r#"{{"type":"box","dtype":"{dtype}","shape":{shape},"low":{low},"high":{high}}}"#
        );
        let message = refusal::<Space>(&json);
        assert!(message.contains(cause), "{message}");
    }
    assert!(refusal::<Space>(r#"{"type":"discrete","n":0}"#).contains("not 0"));
    assert!(refusal::<Space>(r#"{"type":"discrete","n":2,"strat":1}"#).contains("strat"));
}

#[test]
fn reading_checks_nested_spaces_and_values() {
    let leaf = r#"{"type":"discrete","n":2}"#;
    let deep = |n| format!("{}{leaf}{}", r#"{"type":"tuple","spaces":["#.repeat(n), "]}".repeat(n));
    for (json, cause) in [
        (r#"{"type":"multi_discrete","nvec":[2,0]}"#.into(), "not 0, at element 1"),
        (r#"{"type":"multi_discrete","nvec":[2],"shape":[3]}"#.into(), "nvec has 1 values"),
        (r#"{"type":"multi_binary","shape":[99999,99999]}"#.into(), "has more than"),
        (r#"{"type":"tuple","spaces":[]}"#.into(), "at least one part"),
        (format!(r#"{{"type":"dict","spaces":[["a",{leaf}],["a",{leaf}]]}}"#), "appears twice"),
        (deep(Space::MAX_DEPTH + 1), "at most 16 deep"),
        (deep(100_000), "recursion limit"),
    ] {
        let message = refusal::<Space>(&json);
        assert!(message.contains(cause), "{message}");
    }
    let [one, none] = [r#"[1],"values":[1]"#, r#"[0],"values":[]"#]
        .map(|rest| format!(r#"{{"dtype":"u8","shape":{rest}}}"#));
    assert!(
        refusal::<Batch>(&format!(r#"{{"tuple":[{one},{none}]}}"#)).contains("expected 1 rows")
    );
    assert!(refusal::<Batch>(r#"{"tuple":[{"tuple":[]}]}"#).contains("at least one part"));
    assert!(refusal::<Sample>(r#"{"tuple":[]}"#).contains("at least one part"));
    assert!(refusal::<Sample>(r#"{"dtype":"u8","dict":[]}"#).contains("or `dict`"));
}

#[test]
fn reading_values_checks_them_against_their_shape() {
    let json = |shape| format!(r#"{{"dtype":"u8","shape":{shape},"values":[1,2]}}"#);
    assert!(refusal::<Sample>(&json("[3]")).contains("do not match shape [3]"));
    assert!(refusal::<Batch>(&json("[2,2]")).contains("do not match shape [2, 2]"));
    assert!(refusal::<Batch>(&json("[9223372036854775809,2]")).contains("do not match"));
    assert!(refusal::<Batch>(&json("[]")).contains("must start with its length"));
}
