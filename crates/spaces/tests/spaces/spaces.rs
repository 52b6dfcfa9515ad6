use stoke_rng::Rng;
use stoke_spaces::{Batch, BoxSpace, Discrete, Error, MultiBinary, MultiDiscrete, Sample, Space};

use crate::nested::robot;

const INF: f64 = f64::INFINITY;

/// Spaces of every element type, with awkward shapes and bounds.
pub(crate) fn assorted() -> Vec<Space> {
    [
        Space::discrete(1),
        Discrete::with_start(3, -1).map(Space::from),
        Discrete::with_start(2, i64::MAX - 1).map(Space::from),
        Discrete::with_start(2, i64::MIN).map(Space::from),
        BoxSpace::new(&[-INF, 0.1, -INF, 5.0], &[INF, INF, -0.3, 5.0], &[2, 2]).map(Space::from),
        BoxSpace::new(&[0.1_f32], &[0.2, 7.038531e20], &[2]).map(Space::from),
        Space::uniform_box(f64::MIN, f64::MAX, &[]),
        Space::uniform_box(f32::MIN, f32::MAX, &[3]),
        Space::uniform_box(0.0_f32, 1.0, &[2, 0]),
        Space::uniform_box(0_u8, 255, &[4, 3, 2]),
        Space::uniform_box(7_u16, 7, &[1]),
        Space::uniform_box(0, u32::MAX, &[1]),
        Space::uniform_box(u64::MAX - 2, u64::MAX - 1, &[2]),
        Space::uniform_box(i8::MIN, i8::MAX, &[2]),
        Space::uniform_box(-3_i16, 3, &[2]),
        Space::uniform_box(i32::MIN, 0, &[2]),
        Space::uniform_box(i64::MIN + 1, i64::MAX, &[2]),
        MultiDiscrete::new(&[2, 1], &[i64::MAX - 1, i64::MIN], &[2, 1]).map(Space::from),
        Space::multi_discrete(&[]),
        MultiBinary::new(&[2, 3]).map(Space::from),
        Space::tuple([Space::multi_binary(0).unwrap()]),
        Space::ordered_dict([("b", robot()), ("a", Space::multi_binary(0).unwrap())]),
    ]
    .map(Result::unwrap)
    .into()
}

pub(crate) fn draw(space: &Space, rows: usize, seed: u64) -> Batch {
    let (mut batch, mut rng) = (Batch::new(space), Rng::new(seed));
    (0..rows).for_each(|_| batch.push(&space.sample(&mut rng)).unwrap());
    batch
}

pub(crate) fn message<T: std::fmt::Debug>(result: Result<T, Error>) -> String {
    result.unwrap_err().to_string()
}

pub(crate) fn encoded(space: &Space, batch: &Batch) -> Vec<f32> {
    let mut features = Vec::new();
    space.encode(batch, &mut features).unwrap();
    features
}

#[test]
fn samples_are_seeded_contained_and_encode_to_the_flat_size() {
    for space in assorted() {
        let batch = draw(&space, 200, 3);
        assert_eq!(space.check_batch(&batch), Ok(()), "{space}");
        assert_eq!(batch, draw(&space, 200, 3));
        assert_eq!(encoded(&space, &batch).len(), 200 * space.flat_size());
        assert_eq!(encoded(&space, &Batch::new(&space)), [0.0; 0]);
    }
}

#[test]
fn samples_have_gymnasiums_distributions() {
    let cases = [
        (Space::uniform_box(1.0, 4.0, &[]), 2.5, 0.75),
        (Space::uniform_box(2.0, INF, &[]), 3.0, 1.0),
        (Space::uniform_box(-INF, 2.0, &[]), 1.0, 1.0),
        (Space::uniform_box(-INF, INF, &[]), 0.0, 1.0),
        (Space::uniform_box(253_u8, 255, &[]), 254.0, 2.0 / 3.0),
    ];
    for (space, mean, variance) in cases {
        let space = space.unwrap();
        let values = encoded(&space, &draw(&space, 20_000, 0));
        let moment =
            |power| values.iter().map(|&x| (f64::from(x) - mean).powi(power)).sum::<f64>() / 2e4;
        assert!(moment(1).abs() < 0.03 && (moment(2) - variance).abs() < 0.08, "{space}");
    }
    let batch = draw(&Discrete::with_start(3, -1).unwrap().into(), 9000, 0);
    for value in -1..=1_i64 {
        let count = batch.as_slice::<i64>().unwrap().iter().filter(|&&x| x == value).count();
        assert!(count.abs_diff(3000) < 200);
    }
}

#[test]
fn contains_checks_shape_type_and_each_bound() {
    let space = Space::from(BoxSpace::new(&[0.0, -INF], &[1.0, 5.0], &[2]).unwrap());
    assert!(space.contains(&Sample::vector(&[0.0, 5.0])));
    assert!(space.contains(&Sample::vector(&[1.0, -INF])));
    for (sample, message) in [
        (Sample::vector(&[1.5, 0.0]), "1.5 in element 0 is outside 0.0..=1.0"),
        (Sample::vector(&[0.0, f64::NAN]), "NaN in element 1 is outside -inf..=5.0"),
        (Sample::vector(&[0.0_f32, 0.0]), "expected elements of type f64, found f32"),
        (Sample::new(&[0.0, 0.0], &[1, 2]).unwrap(), "expected shape [2], found [1, 2]"),
    ] {
        assert_eq!(space.check(&sample).unwrap_err().to_string(), message);
    }
    let space = Space::from(Discrete::with_start(3, -1).unwrap());
    let inside = [i64::MIN, -2, -1, 1, 2, i64::MAX].map(|x| space.contains(&Sample::discrete(x)));
    assert_eq!(inside, [false, false, true, true, false, false]);
}

#[test]
fn impossible_spaces_are_errors() {
    let results = [
        Space::discrete(0),
        Space::discrete(usize::MAX),
        Discrete::with_start(2, i64::MAX).map(Space::from),
        Space::uniform_box(1, 0, &[1]),
        Space::uniform_box(f64::NAN, 0.0, &[1]),
        Space::uniform_box(INF, INF, &[1]),
        Space::uniform_box(-INF, -INF, &[1]),
        Space::uniform_box(0, 1, &[usize::MAX, 2]),
        Space::uniform_box(0, 1, &[Space::MAX_FLAT_SIZE + 1]),
        Space::uniform_box(0, 1, &[1; BoxSpace::MAX_RANK + 1]),
        BoxSpace::new(&[0, 0], &[1], &[3]).map(Space::from),
        BoxSpace::new(&[0], &[1, -1], &[2]).map(Space::from),
        Space::multi_discrete(&[2, 0]),
        Space::multi_discrete(&[usize::MAX, 2]),
        Space::multi_discrete(&[Space::MAX_FLAT_SIZE, 1]),
        MultiDiscrete::new(&[2], &[i64::MAX], &[1]).map(Space::from),
        MultiDiscrete::new(&[2, 2], &[0], &[2]).map(Space::from),
        MultiBinary::new(&[usize::MAX, 2]).map(Space::from),
    ];
    for result in results {
        assert!(matches!(result, Err(Error::InvalidSpace(_))), "{result:?}");
    }
}

#[test]
fn encoding_appends_one_hots_and_casts() {
    let mut features = vec![9.0];
    for (space, sample) in [
        (Discrete::with_start(3, -1).unwrap().into(), Sample::discrete(0)),
        (Space::discrete(1).unwrap(), Sample::discrete(0)),
        (Space::uniform_box(0_u8, 255, &[2]).unwrap(), Sample::vector(&[255_u8, 3])),
        (Space::uniform_box(0.0, 1.0, &[]).unwrap(), Sample::new(&[-2.5], &[]).unwrap()),
    ] {
        let mut batch = Batch::new(&space);
        batch.push(&sample).unwrap();
        space.encode(&batch, &mut features).unwrap();
    }
    assert_eq!(features, [9.0, 0.0, 1.0, 0.0, 1.0, 255.0, 3.0, -2.5]);
}

#[test]
fn a_failed_encoding_leaves_the_output_alone() {
    let discrete = Space::discrete(2).unwrap();
    let boxed = |shape| Space::uniform_box(0.0_f32, 1.0, shape).unwrap();
    let mut batch = Batch::zeros(&discrete, 2);
    batch.set(&[1_i64, 2]).unwrap();
    for (space, message) in [
        (discrete, "2 in row 1 is outside 0..=1"),
        (boxed(&[1]), "expected shape [1], found []"),
        (boxed(&[]), "expected elements of type f32, found i64"),
    ] {
        let mut features = vec![9.0];
        assert_eq!(space.encode(&batch, &mut features).unwrap_err().to_string(), message);
        assert_eq!(features, [9.0]);
    }
}

#[test]
fn clipping_uses_each_elements_bounds_and_keeps_nan() {
    let space = Space::from(BoxSpace::new(&[0.0], &[1.0, 5.0], &[2]).unwrap());
    let mut batch = Batch::zeros(&space, 3);
    batch.set(&[3.0, 3.0, -INF, INF, 0.5, f64::NAN]).unwrap();
    space.clip(&mut batch).unwrap();
    assert_eq!(batch.as_slice::<f64>().unwrap()[..5], [1.0, 3.0, 0.0, 5.0, 0.5]);
    let error = space.check_batch(&batch).unwrap_err();
    assert_eq!(error.to_string(), "NaN in row 2, element 1, is outside 0.0..=5.0");
    assert!(Space::uniform_box(0, 1, &[2]).unwrap().clip(&mut batch).is_err());
}

#[test]
fn bounds_read_back_for_every_element() {
    let space = BoxSpace::new(&[-1], &[1, 2], &[2]).unwrap();
    assert_eq!((space.low(), space.high()), (vec![-1.0, -1.0], vec![1.0, 2.0]));
    assert_eq!(space, BoxSpace::new(&[-1, -1], &[1, 2], &[2]).unwrap());
}

#[test]
fn display_is_short_and_readable() {
    assert_eq!(Space::discrete(2).unwrap().to_string(), "Discrete(2)");
    assert_eq!(Discrete::with_start(3, -1).unwrap().to_string(), "Discrete(3, start=-1)");
    let space = BoxSpace::new(&[-4.8_f32], &[4.8, f32::INFINITY], &[2]).unwrap();
    assert_eq!(space.to_string(), "Box(-4.8, [4.8, inf], [2], f32)");
    let space = BoxSpace::new(&[0], &Vec::from_iter(0..100_u8), &[10, 10]).unwrap();
    assert_eq!(space.to_string(), "Box(0, [0, 1, 2, 3, 4, 5, 6, 7, ..], [10, 10], u8)");
    assert_eq!(Space::multi_discrete(&[2, 3]).unwrap().to_string(), "MultiDiscrete([2, 3])");
    let space = MultiDiscrete::new(&[2, 3], &[0, -1], &[1, 2]).unwrap();
    assert_eq!(space.to_string(), "MultiDiscrete([2, 3], start=[0, -1], shape=[1, 2])");
    let arm = r#"Dict("grip": Discrete(2), "joints": Box(-1.0, 1.0, [2], f32))"#;
    assert_eq!(
        robot().to_string(),
        format!(r#"Dict("arm": {arm}, "lights": Tuple(MultiBinary(2)))"#)
    );
}
