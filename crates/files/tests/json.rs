//! JSON with NaN and infinity.

use std::collections::BTreeMap;

use proptest::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stoke_files::json;

#[track_caller]
fn assert_says<T: std::fmt::Debug>(result: stoke_files::Result<T>, expected: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(expected), "{message}");
}

const INF: f64 = f64::INFINITY;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Shape {
    Unit,
    Newtype(f64),
    Tuple(f32, u128),
    Struct { low: Option<f64> },
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type")]
enum Tagged {
    Box { high: Vec<f32> },
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Newtype(f64);

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct All {
    shapes: Vec<Shape>,
    map: BTreeMap<u8, Newtype>,
    tagged: Tagged,
    text: String,
    tree: Value,
}

#[test]
fn infinities_survive_wherever_they_are_and_text_stays_text() {
    let all = All {
        shapes: vec![
            Shape::Unit,
            Shape::Newtype(INF),
            Shape::Tuple(f32::NEG_INFINITY, 7),
            Shape::Struct { low: Some(-INF) },
        ],
        map: [(3, Newtype(INF))].into(),
        tagged: Tagged::Box { high: vec![1.5, f32::INFINITY] },
        text: "inf".into(),
        tree: json!({"x": ["NaN"]}),
    };
    let expected = json!({
        "shapes": ["Unit", {"Newtype": "inf"}, {"Tuple": ["-inf", 7]}, {"Struct": {"low": "-inf"}}],
        "map": {"3": "inf"},
        "tagged": {"type": "Box", "high": [1.5, "inf"]},
        "text": "inf",
        "tree": {"x": ["NaN"]},
    });
    assert_eq!(json::to_value(&all).unwrap(), expected);
    assert_eq!(json::from_value::<All>(&expected).unwrap(), all);
    for text in [json::to_string(&all).unwrap(), json::to_string_pretty(&all).unwrap()] {
        assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), expected);
        assert_eq!(json::from_str::<All>(&format!("\u{feff}{text}")).unwrap(), all);
    }
}

#[test]
fn nan_and_awkward_numbers_survive() {
    assert_eq!(json::to_string(&(f32::NAN, f64::NAN)).unwrap(), r#"["NaN","NaN"]"#);
    let (narrow, wide): (f32, f64) = json::from_str(r#"["NaN","NaN"]"#).unwrap();
    assert!(narrow.is_nan() && wide.is_nan());
    // The first is the one `f32` whose shortest digits change when they pass through an `f64`.
    for value in [7.038531e-26, f32::MAX, -0.0, f32::from_bits(1)] {
        let back: f32 = json::from_str(&json::to_string(&value).unwrap()).unwrap();
        assert_eq!(back.to_bits(), value.to_bits());
    }
    assert_eq!(json::from_str::<u128>(&json::to_string(&u128::MAX).unwrap()).unwrap(), u128::MAX);
}

#[test]
fn bad_text_is_an_error_that_names_the_place() {
    type Map = BTreeMap<String, Vec<f32>>;
    assert_says(json::from_str::<Map>(r#"{"a": [1, "big"]}"#), r#"a[1]: invalid type: string"#);
    assert_says(json::from_str::<Map>(r#"{"a": [null]}"#), "a[0]: invalid type: null");
    assert_says(json::from_str::<Map>(r#"{"a": [1e39]}"#), "too large for an f32");
    assert_says(json::from_str::<Map>("{} {}"), "trailing characters");
    assert_says(json::from_str::<Value>(&"[".repeat(100_000)), "recursion limit");
}

proptest! {
    #[test]
    fn floats_keep_their_bits(narrow: u32, wide: u64) {
        let pair = (f32::from_bits(narrow), f64::from_bits(wide));
        prop_assume!(!pair.0.is_nan() && !pair.1.is_nan());
        let from_text: (f32, f64) = json::from_str(&json::to_string(&pair)?)?;
        let from_tree: (f32, f64) = json::from_value(&json::to_value(&pair)?)?;
        for back in [from_text, from_tree] {
            prop_assert_eq!((back.0.to_bits(), back.1.to_bits()), (narrow, wide));
        }
    }
}
