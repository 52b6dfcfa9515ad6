//! Evaluations that would not end by themselves.

use std::ops::ControlFlow;

use stoke_rollout::{ActionChoice, evaluate_within};

use crate::{Biased, Corridor, collector};

#[test]
fn long_episodes_are_cut_and_the_others_are_whole() {
    let envs =
        collector([Corridor::new(u64::MAX), Corridor::new(3), Corridor::new(5), Corridor::new(6)]);
    let played =
        evaluate_within(&Biased, envs, ActionChoice::Mode, 8, 5, |_| ControlFlow::Continue(()))
            .unwrap()
            .unwrap();
    let returns: Vec<_> = played.episodes.iter().map(|episode| episode.total_reward).collect();
    assert_eq!((returns, played.cut), (vec![3.0, 5.0, 3.0, 5.0], vec![5.0; 4]));
}

#[test]
fn a_watcher_breaks_it_off() {
    let (endless, mut steps) = (collector([Corridor::new(u64::MAX)]), 0);
    let watch = |_| {
        steps += 1;
        if steps == 3 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    assert_eq!(
        evaluate_within(&Biased, endless, ActionChoice::Mode, 1, u64::MAX, watch).unwrap(),
        None
    );
}

#[test]
fn playing_every_task_ends_at_a_cut() {
    let (endless, go_on) = (collector([Corridor::new(u64::MAX)]), |_| ControlFlow::Continue(()));
    let played = evaluate_within(&Biased, endless, ActionChoice::Mode, usize::MAX, 5, go_on);
    assert_eq!(played.unwrap().unwrap().cut, [5.0]);
}
