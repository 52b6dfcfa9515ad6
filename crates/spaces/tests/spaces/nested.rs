use stoke_rng::Rng;
use stoke_spaces::{Batch, Error, Sample, Space};

use crate::spaces::{draw, encoded, message};

/// {arm: {grip: Discrete(2), joints: Box(2)}, lights: (MultiBinary(2),)}
pub(crate) fn robot() -> Space {
    let joints = Space::uniform_box(-1.0_f32, 1.0, &[2]).unwrap();
    let arm = Space::dict([("joints", joints), ("grip", Space::discrete(2).unwrap())]).unwrap();
    let lights = Space::tuple([Space::multi_binary(2).unwrap()]).unwrap();
    Space::dict([("lights", lights), ("arm", arm)]).unwrap()
}

fn with_arm(arm: &[(&str, Sample)]) -> Sample {
    let lights = Sample::tuple([Sample::vector(&[1_u8, 0])]).unwrap();
    Sample::dict([("lights", lights), ("arm", Sample::dict(arm.to_vec()).unwrap())]).unwrap()
}

fn pose(grip: i64, joints: &[f32]) -> Sample {
    with_arm(&[("grip", Sample::discrete(grip)), ("joints", Sample::vector(joints))])
}

#[test]
fn keys_are_sorted_by_code_point_unless_the_dict_is_ordered() {
    let keys = ["b", "a2", "Z", "a10"];
    let entries = keys.map(|key| (key, Space::uniform_box(0, 9, &[]).unwrap()));
    let values = (0..4).map(|x| Sample::new(&[x], &[]).unwrap());
    let sample = Sample::dict(keys.into_iter().zip(values)).unwrap();
    assert_eq!(sample.keys(), ["Z", "a10", "a2", "b"]);
    for (space, features) in [
        (Space::dict(entries.clone()).unwrap(), [2.0, 3.0, 1.0, 0.0]),
        (Space::ordered_dict(entries.clone()).unwrap(), [0.0, 1.0, 2.0, 3.0]),
    ] {
        let mut batch = Batch::new(&space);
        batch.push(&sample).unwrap();
        assert!(space.contains(&sample));
        let mut extended = Batch::new(&space);
        extended.extend([&sample]).unwrap();
        assert_eq!(extended, batch);
        assert_eq!(encoded(&space, &batch), features);
        assert_eq!(encoded(&space, &sample.clone().into()), features);
        assert_eq!(batch.squash().unwrap().as_slice(), Ok(&[2.0_f32, 3.0, 1.0, 0.0][..]));
    }
    let misordered = Space::ordered_dict(entries).unwrap().check_batch(&sample.into());
    assert!(matches!(misordered, Err(Error::KeyOrder { .. })));
}

#[test]
fn leaves_line_up_and_give_their_bytes() {
    let (space, mut sample) = (robot(), pose(1, &[0.5, -1.0]));
    let paths = Vec::from_iter(space.leaves().into_iter().map(|(path, _)| path));
    assert_eq!(paths, ["arm.grip", "arm.joints", "lights.0"]);
    let flat = Space::discrete(2).unwrap();
    assert_eq!(flat.leaves(), [(String::new(), &flat)]);
    assert!(space.leaves().iter().zip(sample.leaves()).all(|((_, x), leaf)| x.contains(leaf)));

    let mut batch = Batch::zeros(&space, 1);
    for (column, leaf) in batch.leaves_mut().zip(sample.leaves()) {
        column.as_mut_bytes().unwrap().copy_from_slice(leaf.as_bytes().unwrap());
    }
    assert_eq!(batch.to_sample(0).unwrap(), sample);
    let grip = sample.get_mut("arm").unwrap().get_mut("grip").unwrap();
    grip.set(&[258_i64]).unwrap();
    assert_eq!(grip.as_bytes().unwrap(), 258_i64.to_ne_bytes());
    assert_eq!(message(sample.as_bytes()), "expected an array, found a Dict");
    assert_eq!(message(sample.get("leg")), r#"missing key `leg`; found ["arm", "lights"]"#);
}

#[test]
fn a_misfit_is_named_by_its_path_and_changes_nothing() {
    let (grip, joints) = (("grip", Sample::discrete(0)), ("joints", Sample::vector(&[0_f32; 2])));
    let nested = ("joints", Sample::tuple([joints.1.clone()]).unwrap());
    let (space, good) = (robot(), pose(1, &[0.5, 0.5]));
    for (bad, expected) in [
        (pose(0, &[0.0]), "at `arm.joints`: expected shape [2], found [1]"),
        (with_arm(std::slice::from_ref(&grip)), r#"missing key `arm.joints`; found ["grip"]"#),
        (
            with_arm(&[grip.clone(), joints, ("x", Sample::discrete(0))]),
            r#"unexpected key `arm.x`; expected ["grip", "joints"]"#,
        ),
        (
            with_arm(&[grip.clone(), ("joints", Sample::vector(&[0_f64; 2]))]),
            "at `arm.joints`: expected elements of type f32, found f64",
        ),
        (with_arm(&[grip, nested]), "at `arm.joints`: expected an array, found a Tuple"),
        (Sample::discrete(0), "expected a Dict, found an array"),
        (Sample::tuple([good.clone()]).unwrap(), "expected a Dict, found a Tuple"),
    ] {
        let (mut batch, other) = (Batch::from(good.clone()), Batch::from(bad.clone()));
        let (mut features, mut read) = (vec![9.0], bad.clone());
        for result in [
            space.check(&bad),
            space.check_batch(&other),
            space.encode(&other, &mut features),
            space.clip(&mut other.clone()),
            batch.push(&bad),
            batch.write_row(0, &bad),
            batch.extend([&good, &bad, &good]),
            batch.append(&other),
            batch.append_rows(&other, [0]),
            Batch::stack([&good, &bad]).map(drop),
        ] {
            assert_eq!(message(result), expected);
        }
        assert!(batch.read_row(0, &mut read).is_err());
        assert_eq!((batch, features, read), (good.clone().into(), vec![9.0], bad));
    }
}

#[test]
fn an_index_out_of_range_is_named_by_its_path() {
    let mut batch = Batch::stack(&[pose(0, &[3.0, 0.0]), pose(2, &[0.0, 0.0])]).unwrap();
    let (before, mut features) = (batch.clone(), Vec::new());
    for result in [robot().encode(&batch, &mut features), robot().clip(&mut batch)] {
        assert_eq!(message(result), "at `arm.grip`: 2 in row 1 is outside 0..=1");
    }
    assert_eq!((batch, features), (before, vec![]));
}

#[test]
fn clipping_reaches_nested_boxes() {
    let mut batch = Batch::from(pose(1, &[3.0, -0.5]));
    robot().clip(&mut batch).unwrap();
    assert_eq!(batch, pose(1, &[1.0, -0.5]).into());
}

#[test]
fn rows_are_stacked_in_columns_and_selected_by_index_range_list_or_mask() {
    let samples = Vec::from_iter((0..200).map(|i| pose(i, &[i as f32, 0.5])));
    let batch = Batch::stack(&samples).unwrap();
    let grips = |batch: &Batch| batch.leaves().next().unwrap().as_slice::<i64>().unwrap().to_vec();
    assert_eq!(grips(&batch), Vec::from_iter(0..200));
    assert_eq!(batch.to_sample(7).unwrap(), samples[7]);
    assert_eq!(batch.select(3..150), Batch::stack(&samples[3..150]));
    assert_eq!(grips(&batch.select([9, 2, 9]).unwrap()), [9, 2, 9]);
    let mask = Vec::from_iter((0..200).map(|i| i % 90 == 1));
    assert_eq!(grips(&batch.select_mask(&mask).unwrap()), [1, 91, 181]);
    assert_eq!(message(batch.select_mask(&[true])), "expected 200 rows, found 1");

    let mut copy = batch.clone();
    assert_eq!(message(copy.append_rows(&batch, 0..)), "there is no row 200 in a batch of 200");
    assert_eq!(message(batch.to_sample(200)), "there is no row 200 in a batch of 200");
    assert_eq!(copy, batch);
    copy.clear();
    assert_eq!(copy, Batch::new(&robot()));
}

#[test]
fn an_empty_list_is_an_empty_batch() {
    let (space, mut empty) = (robot(), Batch::stack([]).unwrap());
    assert!(empty.is_empty() && empty.squash().unwrap().is_empty());
    assert!(encoded(&space, &empty).is_empty() && space.check_batch(&empty).is_ok());
    assert!(empty.select([]).unwrap().is_empty() && empty.select([0]).is_err());
    assert_eq!(crate::saving::through_json(&empty), empty);
    let mut batch = draw(&space, 2, 0);
    assert_eq!(batch.select([]), Ok(Batch::new(&space)));
    batch.append(&empty).unwrap();
    assert!(empty.extend(&[Sample::discrete(0), pose(0, &[])]).is_err());
    empty.append(&batch).unwrap();
    assert_eq!(empty, draw(&space, 2, 0));
}

#[test]
fn columns_of_different_lengths_are_refused() {
    let (space, mut batch) = (robot(), draw(&robot(), 2, 0));
    batch.get_mut("lights").unwrap().clear();
    let (before, sample) = (batch.clone(), space.sample(&mut Rng::new(0)));
    for result in [
        space.check_batch(&batch),
        space.encode(&batch, &mut Vec::new()),
        batch.squash().map(drop),
        batch.select([0]).map(drop),
        batch.to_sample(0).map(drop),
        batch.push(&sample),
        batch.extend([&sample]),
        batch.write_row(1, &sample),
    ] {
        assert_eq!(message(result), "at `lights.0`: expected 2 rows, found 0");
    }
    assert_eq!(batch, before);
}

#[test]
fn squashing_joins_leaves_with_or_without_the_batch_dimension() {
    let samples = [1, 4].map(|x| {
        let b = Sample::vector(&[x as u8 + 1, x as u8 + 2]);
        Sample::dict([("b", b), ("a", Sample::discrete(x))]).unwrap()
    });
    assert_eq!(samples[0].squash(), [1.0, 2.0, 3.0]);
    let squashed = Batch::stack(&samples).unwrap().squash().unwrap();
    assert_eq!((squashed.len(), squashed.row_shape()), (2, &[3][..]));
    assert_eq!(squashed.as_slice::<f32>().unwrap(), [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
    // A Tuple's "10" comes after its "9".
    let long = Sample::tuple((0..12).map(Sample::discrete)).unwrap();
    assert_eq!(long.squash(), Vec::from_iter((0..12_u8).map(f32::from)));
}

#[test]
fn nesting_and_size_have_limits() {
    let (mut space, mut sample) = (Space::discrete(1).unwrap(), Sample::discrete(0));
    for _ in 0..Space::MAX_DEPTH {
        space = Space::dict([("a", space)]).unwrap();
        sample = Sample::dict([("a", sample)]).unwrap();
    }
    assert!(crate::saving::through_json(&space).contains(&crate::saving::through_json(&sample)));
    assert_eq!(sample.leaves().count(), 1);
    assert_eq!(Space::tuple([space]), Err(Error::TooDeep));
    assert_eq!(Sample::tuple([sample]), Err(Error::TooDeep));
    assert_eq!(Space::tuple([]), Err(Error::NoParts));
    assert_eq!(message(Space::dict([("a", robot()), ("a", robot())])), "the key `a` appears twice");
    let largest = Space::discrete(Space::MAX_FLAT_SIZE).unwrap();
    assert!(message(Space::tuple([largest, robot()])).contains("more than 268435456 features"));
}
