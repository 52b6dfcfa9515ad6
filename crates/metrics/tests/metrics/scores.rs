use stoke_metrics::{Aggregates, Bootstrap, Error, Estimate, Scores};

use crate::assert_close;

fn scores(tasks: &[(&str, &[f64])]) -> Result<Scores, Error> {
    Scores::new(tasks.iter().map(|&(task, runs)| (task.to_owned(), runs.to_vec())))
}

fn quick(seed: u64) -> Bootstrap {
    Bootstrap::new(seed).with_replicates(500)
}

#[test]
fn with_unequal_runs_means_weigh_tasks_and_the_rest_weigh_runs() {
    let all =
        scores(&[("c", &[0.0, 0.5, 0.5, 1.0, 3.0]), ("a", &[8.0]), ("b", &[-1.0, 1.0])]).unwrap();
    let expected = Aggregates { mean: 3.0, median: 1.0, iqm: 0.75, optimality_gap: 0.5 };
    assert_eq!(all.aggregates(), expected);
    assert!(all.tasks().map(|(task, runs)| (task, runs.len())).eq([("c", 5), ("a", 1), ("b", 2)]));
    let profile = all.profile(&[1.0, f64::NEG_INFINITY, -0.0, 8.0], &quick(0)).unwrap();
    assert!(profile.iter().map(|x| x.value).eq([0.25, 1.0, 0.75, 0.0]));
    assert_eq!(all.profile(&[], &quick(0)), Ok(vec![]));
}

#[test]
fn one_run_a_task_gives_no_interval() {
    let one = scores(&[("a", &[1.0]), ("b", &[3.0])]).unwrap();
    let bare = |value| Estimate { value, interval: None };
    let Aggregates { mean, median, iqm, optimality_gap } = one.estimate(&quick(0)).unwrap();
    assert_eq!([mean, median, iqm, optimality_gap], [2.0, 2.0, 2.0, 0.0].map(bare));
    assert_eq!(one.profile(&[2.0], &quick(0)), Ok(vec![bare(0.5)]));
    assert_eq!(one.probability_of_improvement(&one, &quick(0)), Ok(bare(0.5)));
}

#[test]
fn runs_are_redrawn_only_within_their_task() {
    let all = scores(&[("a", &[0.0; 3]), ("b", &[100.0, 102.0])]).unwrap();
    assert_eq!(all.estimate(&quick(0)).unwrap().mean.interval, Some((50.0, 51.0)));
}

#[test]
fn intervals_depend_on_the_seed_and_not_on_the_order() {
    let (mut a, mut b) = ([0.11, 0.93, 0.47, 2.3, 1.71], [0.05, 3.1, 0.29, 0.67]);
    let forward = scores(&[("a", &a), ("b", &b)]).unwrap();
    a.reverse();
    b.reverse();
    let backward = scores(&[("b", &b), ("a", &a)]).unwrap();
    assert_eq!(forward.estimate(&quick(1)), backward.estimate(&quick(1)));
    assert_ne!(forward.estimate(&quick(1)), forward.estimate(&quick(2)));
    assert_eq!(Bootstrap::new(1), quick(1).with_replicates(50_000).with_confidence(0.95));
}

#[test]
fn a_thresholds_interval_does_not_depend_on_the_others() {
    let runs: Vec<f64> = (0..90).map(f64::from).collect();
    let all = scores(&[("a", &runs)]).unwrap();
    let profile = all.profile(&runs, &Bootstrap::new(0)).unwrap();
    assert_eq!(all.profile(&[85.0], &Bootstrap::new(0)).unwrap(), [profile[85]]);
}

#[test]
fn improvement_matches_tasks_by_name_and_halves_ties() {
    let ours = scores(&[("a", &[1.0, 2.0]), ("b", &[5.0])]).unwrap();
    let theirs = scores(&[("b", &[0.0, 1.0, 2.0]), ("a", &[2.0, 3.0])]).unwrap();
    assert_eq!(ours.probability_of_improvement(&theirs, &quick(0)).unwrap().value, 0.5625);
    assert_eq!(theirs.probability_of_improvement(&ours, &quick(0)).unwrap().value, 0.4375);
    let fewer = scores(&[("a", &[1.0])]).unwrap();
    let unshared = Err(Error::UnsharedTask { task: "b".into() });
    assert_eq!(ours.probability_of_improvement(&fewer, &quick(0)), unshared);
    assert_eq!(fewer.probability_of_improvement(&ours, &quick(0)), unshared);
}

#[test]
fn huge_scores_do_not_overflow() {
    let all = scores(&[("a", &[1e308, 1.5e308]), ("b", &[0.5, 1e308])]).unwrap();
    let found = all.estimate(&quick(0)).unwrap();
    assert_close(Some(found.mean.value), 0.875e308, 1e295);
    assert_close(found.mean.interval.map(|x| x.1), 1.25e308, 1e295);
    assert_eq!((found.iqm.value, found.optimality_gap.value), (1e308, 0.125));
    assert_eq!(all.profile(&[1e308], &quick(0)).unwrap()[0].value, 0.25);
}

#[test]
fn bad_scores_and_settings_are_refused_by_name() {
    assert_eq!(scores(&[]), Err(Error::NoTasks));
    for bad in [
        ("Pong", &[2.0][..]),
        ("Hero", &[]),
        ("Krull", &[1.0, f64::NAN]),
        ("Alien", &[f64::INFINITY]),
    ] {
        assert!(scores(&[("Pong", &[1.0]), bad]).unwrap_err().to_string().contains(bad.0));
    }
    let all = scores(&[("a", &[1.0, 2.0])]).unwrap();
    assert_eq!(all.profile(&[0.0, f64::NAN], &quick(0)), Err(Error::NanThreshold { index: 1 }));
    let replicates = [0, 1, usize::MAX].map(|n| quick(0).with_replicates(n));
    let confidences = [0.0, 1.0, 95.0, f64::NAN].map(|x| quick(0).with_confidence(x));
    for bad in replicates.iter().chain(&confidences) {
        assert!(all.estimate(bad).is_err());
        assert!(all.profile(&[1.0], bad).is_err());
        assert!(all.probability_of_improvement(&all, bad).is_err());
    }
}
