use std::collections::BTreeMap;

use stoke_rng::Rng;
use stoke_spaces::{Discrete, Mask, MultiDiscrete, Space};

use crate::nested::robot;
use crate::spaces::message;

fn allowed(bits: &[u8]) -> Mask {
    Mask::Allowed(bits.iter().map(|&bit| bit == 1).collect())
}

fn part(key: &str, mask: Mask) -> Mask {
    Mask::Parts(vec![(key.into(), mask)])
}

#[test]
fn draws_are_uniform_over_what_is_allowed() {
    let discrete = Space::from(Discrete::with_start(4, -1).unwrap());
    let multi = Space::from(MultiDiscrete::new(&[2, 3], &[5, 0], &[2]).unwrap());
    let binary = |n| Space::multi_binary(n).unwrap();
    let pair = Space::tuple([binary(1), discrete.clone()]).unwrap();
    let cases: [(_, _, &[&[i8]]); 7] = [
        (discrete.clone(), Some(allowed(&[0, 1, 0, 1])), &[&[0], &[2]]),
        (discrete, Some(allowed(&[0; 4])), &[&[-1]]),
        (multi, Some(allowed(&[0, 0, 1, 0, 1])), &[&[5, 0], &[5, 2]]),
        (
            binary(3),
            Some(Mask::Fixed(vec![Some(true), None, Some(false)])),
            &[&[1, 0, 0], &[1, 1, 0]],
        ),
        (pair, Some(part("1", allowed(&[0, 0, 1, 0]))), &[&[0, 1], &[1, 1]]),
        (binary(2), None, &[&[0, 0], &[0, 1], &[1, 0], &[1, 1]]),
        (Space::multi_discrete(&[1, 3]).unwrap(), None, &[&[0, 0], &[0, 1], &[0, 2]]),
    ];
    for (space, mask, outcomes) in cases {
        let (mut counts, mut rng) = (BTreeMap::<Vec<i8>, usize>::new(), Rng::new(0));
        for _ in 0..3000 {
            let sample = match &mask {
                Some(mask) => space.sample_masked(mask, &mut rng).unwrap(),
                None => space.sample(&mut rng),
            };
            assert!(space.contains(&sample));
            *counts.entry(sample.squash().iter().map(|&x| x as i8).collect()).or_default() += 1;
        }
        assert_eq!(Vec::from_iter(counts.keys()), outcomes, "{space}");
        assert!(
            counts.values().all(|count| count.abs_diff(3000 / outcomes.len()) < 120),
            "{space}"
        );
    }
}

#[test]
fn a_mask_that_does_not_fit_is_named_by_its_path() {
    let twice = Mask::Parts(vec![("grip".into(), allowed(&[1, 1])); 2]);
    for (mask, expected) in [
        (
            part("arm", part("grip", allowed(&[1]))),
            "at `arm.grip`: invalid mask: Discrete(2) takes Allowed of 2, found Allowed of 1",
        ),
        (part("arm", part("joints", allowed(&[1, 1]))), "takes no mask"),
        (part("lights", part("0", allowed(&[1, 1]))), "takes Fixed of 2"),
        (part("arm", part("x", allowed(&[]))), "unexpected key `arm.x`"),
        (part("arm", twice), "at `arm`: the key `grip` appears twice"),
        (allowed(&[1; 6]), "takes Parts"),
    ] {
        let mut rng = Rng::new(0);
        let message = message(robot().sample_masked(&mask, &mut rng));
        assert!(message.contains(expected), "{message}");
        assert_eq!(robot().sample(&mut rng), robot().sample(&mut Rng::new(0)));
    }
}

#[test]
fn an_action_mask_must_leave_each_choice_a_value() {
    let dials = MultiDiscrete::new(&[1, 3], &[0, 0], &[2]).unwrap().into();
    let space = Space::tuple([Space::multi_binary(2).unwrap(), dials]).unwrap();
    let allowed = (0..256).map(|bits| Vec::from_iter((0..8).map(|at| bits >> at & 1 == 1)));
    // A choice of n values has 2^n - 1 masks that allow one.
    assert_eq!(allowed.filter(|mask| space.check_mask(mask).is_ok()).count(), 3 * 3 * 7);
    assert!(message(space.check_mask(&[true; 6])).contains("takes 8 entries, found 6"));
}
