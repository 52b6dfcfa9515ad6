use stoke_spaces::{Batch, Discrete, MultiDiscrete, Sample, Space};

use crate::nested::robot;
use crate::spaces::{assorted, draw, encoded, message};

#[test]
fn flat_sizes_are_gymnasiums() {
    assert_eq!(Space::uniform_box(0.0, 1.0, &[]).unwrap().flat_size(), 1);
    assert_eq!(Space::multi_discrete(&[2, 3]).unwrap().flat_size(), 5);
    assert_eq!(robot().flat_size(), 6);
}

#[test]
fn one_hots_count_from_the_start_both_ways() {
    let multi = MultiDiscrete::new(&[2, 3], &[5, -1], &[2]).unwrap();
    for (space, sample, features) in [
        (Discrete::with_start(3, -1).unwrap().into(), Sample::discrete(0), &[0.0, 1.0, 0.0][..]),
        (Space::discrete(1).unwrap(), Sample::discrete(0), &[1.0]),
        (multi.into(), Sample::vector(&[6_i64, -1]), &[0.0, 1.0, 1.0, 0.0, 0.0]),
    ] {
        assert_eq!(encoded(&space, &sample.clone().into()), features);
        assert_eq!(space.decode(features, 1), Ok(sample.into()));
    }
}

#[test]
fn decoded_rows_encode_to_the_same_features() {
    for space in assorted() {
        for rows in [0, 2 * 3] {
            let features = encoded(&space, &draw(&space, rows, 1));
            let decoded = space.decode(&features, rows).unwrap();
            assert_eq!((decoded.len(), encoded(&space, &decoded)), (rows, features), "{space}");
        }
    }
}

#[test]
fn discrete_and_binary_elements_out_of_range_do_not_encode() {
    for (space, sample, expected) in [
        (
            Space::multi_discrete(&[2, 3]),
            Sample::vector(&[1_i64, 3]),
            "3 in row 0, element 1, is outside 0..=2",
        ),
        (
            Space::multi_binary(2),
            Sample::vector(&[2_u8, 0]),
            "2 in row 0, element 0, is outside 0..=1",
        ),
    ] {
        let space = space.unwrap();
        assert!(!space.contains(&sample));
        assert_eq!(message(space.encode(&Batch::from(sample), &mut Vec::new())), expected);
    }
}

#[test]
fn features_that_stand_for_no_value_do_not_decode() {
    let refusal = |features: &[f32]| message(robot().decode(features, 1));
    assert_eq!(refusal(&[0.0; 5]), "5 elements do not match shape [1, 6]");
    for [a, b] in [[0.0, 0.0], [1.0, 1.0], [0.0, 0.7], [f32::NAN, 1.0]] {
        let expected = "at `arm.grip`: cannot decode row 0: expected one 1 among zeros";
        assert!(refusal(&[a, b, 0.0, 0.0, 0.0, 0.0]).starts_with(expected));
    }
    let expected = "at `lights.0`: cannot decode row 0: expected 0 or 1, found 0.5, at element 1";
    assert_eq!(refusal(&[1.0, 0.0, 0.0, 0.0, 0.0, 0.5]), expected);
    let bytes = Space::uniform_box(0_u8, 9, &[]).unwrap();
    assert_eq!(bytes.decode(&[2.9, 255.0], 2).unwrap().as_slice(), Ok(&[2_u8, 255][..]));
    for x in [256.0, -1.0, f32::NAN, f32::INFINITY] {
        assert!(message(bytes.decode(&[x], 1)).contains("u8 cannot hold"));
    }
    assert!(robot().decode(&[], usize::MAX).is_err());
}

#[test]
fn arrays_of_any_leading_dimensions_become_rows() {
    use stoke_spaces::{Sample, Space};

    let position = Space::uniform_box(0_f32, 9.0, &[2]).unwrap();
    let space = Space::ordered_dict([("z", position), ("a", Space::discrete(2).unwrap())]).unwrap();
    let arrays = |z: &[usize], a: &[usize]| {
        let (z, a) = (Sample::new(&[1_f32, 2.0, 3.0, 4.0], z), Sample::new(&[1_i64, 0], a));
        space.rows_of(&Sample::dict([("z", z.unwrap()), ("a", a.unwrap())]).unwrap())
    };
    let ((batch, leading), mut features) = (arrays(&[2, 1, 2], &[2, 1]).unwrap(), Vec::new());
    space.encode(&batch, &mut features).unwrap();
    assert_eq!((leading, features), (vec![2, 1], vec![1.0, 2.0, 0.0, 1.0, 3.0, 4.0, 1.0, 0.0]));
    assert!(arrays(&[2, 1, 2], &[1, 2]).is_err());
    assert!(arrays(&[2, 2, 1], &[2, 1]).unwrap_err().to_string().starts_with("at `z`"));
}
