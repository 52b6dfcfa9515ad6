//! Prioritised replay, against TorchRL and the paper's formula.

use burn::tensor::Device;
use stoke_rng::Rng;
use stoke_rollout::{ReplayBuffer, Transition};
use stoke_spaces::{Sample, Space};

use crate::{assert_close, floats, torchrl};

fn buffer(capacity: usize, envs: usize, alpha: f64) -> ReplayBuffer {
    let space = Space::discrete(2).unwrap();
    let buffer = ReplayBuffer::for_spaces(&space, &space, capacity, &Device::flex()).unwrap();
    buffer.with_priorities(alpha).unwrap().with_envs(envs).unwrap()
}

/// Each one's reward is its index.
fn add(buffer: &mut ReplayBuffer, envs: usize, indices: std::ops::Range<usize>) {
    let seen = Sample::discrete(0);
    for index in indices {
        buffer
            .add(Transition::new(&seen, &[0.0], index as f32, &seen).with_env(index % envs))
            .unwrap();
    }
}

#[test]
fn weights_are_torchrls_and_frequencies_follow_the_priorities() {
    // The buffer has gone round, and holds the indices from 37 on.
    let (mut buffer, mut rng) = (buffer(100, 4, 0.6), Rng::new(0));
    add(&mut buffer, 4, 0..137);
    let (priorities, weights) = (torchrl::<f32>("priorities"), torchrl::<f32>("weights"));
    buffer.set_priorities(&Vec::from_iter(37..137), &priorities).unwrap();

    let mut counts = [0.0; 100];
    for count in [1, 7].repeat(5000) {
        let drawn = buffer.sample_by_priority(count, 0.4, &mut rng).unwrap();
        assert_close(
            &floats(drawn.weights),
            &Vec::from_iter(drawn.indices.iter().map(|index| weights[index - 37])),
        );
        drawn.indices.iter().for_each(|index| counts[index - 37] += 1.0);
    }
    let shares = priorities.iter().map(|priority| priority.powf(0.6));
    let expected = shares.clone().map(|share| 40_000.0 * share / shares.clone().sum::<f32>());
    let chi_square: f32 =
        expected.zip(counts).map(|(expected, found)| (found - expected).powi(2) / expected).sum();
    // SciPy's `chi2.ppf(0.999, 99)`.
    assert!(chi_square < 148.23, "{chi_square}");
}

#[test]
fn a_new_transition_gets_the_greatest_priority_and_a_dropped_one_is_passed_over() {
    let mut buffer = buffer(3, 1, 1.0);
    add(&mut buffer, 1, 0..3);
    buffer.set_priorities(&[0, 1, 2], &[-8.0, 2.0, 4.0]).unwrap();
    add(&mut buffer, 1, 3..4);
    buffer.set_priorities(&[0], &[100.0]).unwrap();
    for (indices, priorities) in [([1, 4], [9.0; 2]), ([1, 2], [9.0, f32::NAN])] {
        assert!(buffer.set_priorities(&indices, &priorities).is_err());
    }
    let drawn = buffer.sample_by_priority(7, 1.0, &mut Rng::new(0)).unwrap();
    assert_eq!(drawn.indices, [3, 3, 3, 3, 1, 2, 2]);
    assert_close(&floats(drawn.weights), &[0.25, 0.25, 0.25, 0.25, 1.0, 0.5, 0.5]);
    let batch = buffer.transitions(&drawn.indices, 2, 0.5).unwrap();
    assert_eq!(floats(batch.rewards), [3.0, 3.0, 3.0, 3.0, 2.0, 3.5, 3.5]);
}

#[test]
fn a_saved_buffer_draws_the_same_and_a_damaged_one_does_no_harm() {
    let (mut saved, mut bytes) = (buffer(10, 2, 0.5), Vec::new());
    add(&mut saved, 2, 0..23);
    saved.set_priorities(&[15, 20, 21], &[9.0, 0.0, 0.3]).unwrap();
    saved.write_to(&mut bytes).unwrap();
    assert_eq!(bytes.len(), saved.saved_len());

    let [mut same, mut smaller] = [10, 4].map(|capacity| buffer(capacity, 2, 0.5));
    [&mut same, &mut smaller].into_iter().for_each(|it| it.read_from(&bytes[..]).unwrap());
    let draw = |buffer: &mut ReplayBuffer| {
        add(buffer, 2, 23..25);
        let drawn = buffer.sample_by_priority(64, 0.5, &mut Rng::new(3)).unwrap();
        (drawn.indices, floats(drawn.weights))
    };
    assert_eq!(draw(&mut same), draw(&mut saved));
    assert!(draw(&mut smaller).0.iter().all(|index| (21..25).contains(index)));

    for at in 0..bytes.len() {
        let mut changed = bytes.clone();
        changed[at] ^= 0x41;
        let _ = same.read_from(&changed[..]);
        let drawn = same.sample_by_priority(8, 0.5, &mut Rng::new(0)).unwrap();
        assert!(drawn.indices.iter().all(|index| same.indices().any(|held| held == *index)));
    }
}
