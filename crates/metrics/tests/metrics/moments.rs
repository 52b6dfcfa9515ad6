use stoke_metrics::{FeatureMoments, RunningMoments};

use crate::assert_close;

fn pushed(values: &[f64]) -> RunningMoments {
    values.iter().copied().collect()
}

#[test]
fn one_to_four_has_the_textbook_moments() {
    let moments = pushed(&[1.0, 2.0, 3.0, 4.0]);
    assert_eq!((moments.count(), moments.mean()), (4, Some(2.5)));
    assert_close(moments.std(), 1.2909944, 1e-7);
    assert_close(moments.population_std(), 1.25_f64.sqrt(), 1e-12);
}

#[test]
fn one_sample_has_no_std_and_none_has_no_mean() {
    for none in [RunningMoments::new(), RunningMoments::of(&[])] {
        assert_eq!((none.mean(), none.std(), none.population_std()), (None, None, None));
    }
    for one in [pushed(&[3.0]), RunningMoments::of(&[3.0])] {
        assert_eq!((one.mean(), one.std(), one.population_std()), (Some(3.0), None, Some(0.0)));
    }
}

#[test]
fn a_small_spread_around_a_huge_mean_is_accurate() {
    let alternating: Vec<f64> = (0..10_000).map(|i| 1e9 + [-1.0, 1.0][i % 2]).collect();
    let sorted: Vec<f64> = (0..10_000).map(|i| 1e9 + [-1.0, 1.0][i / 5000]).collect();
    for values in [alternating, sorted] {
        assert_close(pushed(&values).population_std(), 1.0, 1e-6);
        let mut merged = RunningMoments::new();
        values.chunks(37).for_each(|chunk| merged.merge(&pushed(chunk)));
        assert_close(merged.population_std(), 1.0, 1e-6);
    }
}

#[test]
fn any_split_of_a_run_of_integers_merges_to_its_moments() {
    for n in 2..40_u8 {
        let values: Vec<f32> = (1..=n).map(f32::from).collect();
        for split in 0..=values.len() {
            let mut moments = RunningMoments::of(&values[..split]);
            moments.merge(&RunningMoments::of(&values[split..]));
            assert_eq!(moments.count(), u64::from(n));
            let n = f64::from(n);
            assert_close(moments.mean(), (n + 1.0) / 2.0, 1e-12);
            assert_close(moments.variance(), n * (n + 1.0) / 12.0, 1e-11);
        }
    }
}

#[test]
fn a_nan_is_not_hidden() {
    let moments = pushed(&[1.0, f64::NAN, 2.0]);
    assert!(moments.mean().unwrap().is_nan() && moments.std().unwrap().is_nan());
}

#[test]
fn features_are_kept_apart_and_mismatches_change_nothing() {
    let (mut moments, mut more) = (FeatureMoments::new(2), FeatureMoments::new(2));
    moments.push_rows(&[1_u8, 10, 2, 20]).unwrap();
    more.push_rows(&[3.0, 30.0]).unwrap();
    moments.merge(&more).unwrap();
    assert!(moments.push_rows(&[1.0, 2.0, 3.0]).is_err());
    assert!(moments.merge(&FeatureMoments::new(3)).is_err());
    for (feature, scale) in moments.features().iter().zip([1.0, 10.0]) {
        assert_close(feature.mean(), 2.0 * scale, 1e-12);
        assert_close(feature.std(), scale, 1e-12);
    }
    assert!(FeatureMoments::new(0).push_rows::<f32>(&[]).is_ok());
    assert!(FeatureMoments::new(0).push_rows(&[1.0]).is_err());
}

#[test]
fn saved_moments_come_back_exactly_and_impossible_ones_are_refused() {
    let mut moments = FeatureMoments::new(2);
    moments.push_rows(&[0.1, 1e9, 0.7, -3.3, 1.0 / 3.0, 2e-9]).unwrap();
    let json = serde_json::to_string(&moments).unwrap();
    assert_eq!(serde_json::from_str::<FeatureMoments>(&json).unwrap(), moments);
    for json in [
        r#"{"count":2,"origin":0,"offset":0,"m2":-1}"#,
        r#"{"count":0,"origin":0,"offset":5,"m2":0}"#,
    ] {
        let error = serde_json::from_str::<RunningMoments>(json).unwrap_err();
        assert!(error.to_string().contains("samples have mean"), "{error}");
    }
}
