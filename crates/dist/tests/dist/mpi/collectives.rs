//! Each collective, on three ranks so that lengths do not divide evenly.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use stoke_dist::{Error, Number, Reduction, World};
use stoke_metrics::{ConfusionMatrices, ConfusionMatrix, FeatureMoments, RunningMoments};

use super::{assert_fails, on_ranks};

fn reduced<T: Number>(world: &World, mut values: Vec<T>, reduction: Reduction) -> Vec<T> {
    world.all_reduce(&mut values, reduction).unwrap();
    values
}

#[test]
#[ignore = "needs MPI"]
fn ranks_know_their_place_and_meet() {
    on_ranks("collectives::ranks_know_their_place_and_meet", &[3], |world| {
        let rank = world.rank();
        assert_eq!(world.all_gather(rank).unwrap(), [0, 1, 2]);
        assert_eq!((world.size(), world.local_rank(), world.is_root()), (3, rank, rank == 0));
        assert_eq!((World::init().unwrap().rank(), World::single().size()), (rank, 1));
        assert_eq!(world.device("cpu").unwrap(), stoke_backend::device("cpu").unwrap());
        assert_eq!((world.any(false), world.any(rank == 2)), (Ok(false), Ok(true)));

        let folder = tempfile::tempdir().unwrap();
        let file: PathBuf = world.broadcast(folder.path().join("late")).unwrap();
        if rank == 1 {
            std::thread::sleep(Duration::from_millis(200));
            std::fs::write(&file, "").unwrap();
        }
        world.barrier().unwrap();
        assert!(file.exists());

        let clone = world.clone();
        let on_thread = std::thread::spawn(move || (clone.any(rank == 0), clone.finish()));
        let (any, finish) = on_thread.join().unwrap();
        assert_eq!(any, Ok(true));
        assert!(finish.unwrap_err().to_string().contains("on the thread that called"));

        world.finish().unwrap();
        assert_eq!(world.barrier(), Err(Error::Finished));
    });
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type")]
enum Tagged {
    Box {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        low: Option<f32>,
        high: f32,
    },
}

#[test]
#[ignore = "needs MPI"]
fn values_keep_every_bit() {
    on_ranks("collectives::values_keep_every_bit", &[3], |world| {
        let payload = f64::from_bits(0xfff8_0000_dead_beef);
        let floats = [payload, f64::INFINITY, f64::NEG_INFINITY, -0.0, 0.1, 5e-324];
        let arrived = world.broadcast(if world.is_root() { floats } else { [0.0; 6] }).unwrap();
        assert_eq!(arrived.map(f64::to_bits), floats.map(f64::to_bits));

        let tagged = || Tagged::Box { low: None, high: f32::INFINITY };
        let mixed = || (u64::MAX, u128::MAX - 1, i128::MIN, BTreeMap::from([((1, 2), tagged())]));
        assert_eq!(world.broadcast(world.is_root().then(mixed)), Ok(Some(mixed())));

        let text = |rank: usize| rank.to_string().repeat(rank * 100_000);
        assert!(world.all_gather(text(world.rank())).unwrap() == [0, 1, 2].map(text));
    });
}

#[test]
#[ignore = "needs MPI"]
fn numbers_are_reduced_in_rank_order() {
    use Reduction::{Max, Mean, Min, Sum};
    on_ranks("collectives::numbers_are_reduced_in_rank_order", &[3], |world| {
        let rank = world.rank();
        let cases = [(Sum, [6, -9]), (Mean, [2, -3]), (Min, [1, -4]), (Max, [3, -2])];
        for (reduction, expected) in cases {
            let own = [[3, -3], [1, -2], [2, -4]][rank];
            assert_eq!(reduced::<i32>(world, own.into(), reduction), expected);
            let floats = reduced(world, own.map(f64::from).into(), reduction);
            assert_eq!(floats, expected.map(f64::from));
            let one_nan = (0..3).map(|i| if i == rank { f32::NAN } else { 1.0 }).collect();
            assert!(reduced(world, one_nan, reduction).iter().all(|x| x.is_nan()));
        }
        assert_eq!(reduced(world, vec![u64::MAX - 1], Sum), [u64::MAX]);
        assert_eq!(reduced(world, vec![u64::MAX - 1], Mean), [u64::MAX - 1]);

        // The last lengths go in shares, with and without a remainder.
        let term = |rank: usize, i: usize| ((i * 3 + rank) as f32).sin() * [1e4, 1.0, 1e-2][rank];
        for len in [0, 1, 1000, 30_000, 30_002] {
            let sums = reduced(world, (0..len).map(|i| term(rank, i)).collect(), Sum);
            assert!(sums.into_iter().eq((0..len).map(|i| term(0, i) + term(1, i) + term(2, i))));
        }
    });
}

#[test]
#[ignore = "needs MPI"]
fn more_than_64_mib_arrive_whole() {
    const BYTES: usize = (64 << 20) + 1000;
    on_ranks("collectives::more_than_64_mib_arrive_whole", &[2], |world| {
        let rank = world.rank();
        let text = |rank: usize| ["0123456".repeat(BYTES / 7), "short".into()][rank].clone();
        assert!(world.broadcast(text(rank)).unwrap() == text(0));
        assert!(world.all_gather(text(rank)).unwrap() == [0, 1].map(text));

        let own = (0..BYTES / 8).map(|i| (i + rank) as f64).collect();
        let sums = reduced(world, own, Reduction::Sum);
        assert!(sums.into_iter().eq((0..BYTES / 8).map(|i| (2 * i + 1) as f64)));
    });
}

#[test]
#[ignore = "needs MPI"]
fn merged_statistics_are_those_of_all_samples() {
    on_ranks("collectives::merged_statistics_are_those_of_all_samples", &[3], |world| {
        let rank = world.rank();
        let samples: &[f32] = [&[][..], &[1.0, 2.0], &[3.0, 4.0, 5.0, 6.0]][rank];
        let moments = world.merge(&RunningMoments::of(samples)).unwrap();
        assert_eq!((moments.count(), moments.mean()), (6, Some(3.5)));
        assert!((moments.variance().unwrap() - 3.5).abs() < 1e-12);

        let mut rows = FeatureMoments::new(2);
        rows.push_rows(samples).unwrap();
        let rows = world.merge(&rows).unwrap();
        for (feature, mean) in rows.features().iter().zip([3.0, 4.0]) {
            assert!((feature.mean().unwrap() - mean).abs() < 1e-12);
            assert!((feature.variance().unwrap() - 4.0).abs() < 1e-12);
        }

        let matrix = ConfusionMatrix::from_counts(2, vec![1, rank as u64, 0, 2]).unwrap();
        assert_eq!(world.merge(&matrix).unwrap().counts(), [3, 3, 0, 6]);

        let mut named = ConfusionMatrices::new();
        named.add(["even", "odd"][rank % 2], &matrix).unwrap();
        let named = world.merge(&named).unwrap();
        assert_eq!(named.get("even").unwrap().counts(), [2, 2, 0, 4]);
        assert_eq!(named.get("odd").unwrap().counts(), [1, 1, 0, 2]);
        (moments, rows)
    });
}

#[derive(Debug, Serialize, Deserialize)]
enum Partly {
    Sendable,
    #[serde(skip)]
    Local,
}

#[test]
#[ignore = "needs MPI"]
fn bad_input_on_one_rank_is_an_error_on_all() {
    on_ranks("collectives::bad_input_on_one_rank_is_an_error_on_all", &[3], |world| {
        let is_odd = world.rank() == 1;
        let mut values = vec![1_f32; 2 + usize::from(is_odd)];
        assert_fails(
            world.all_reduce(&mut values, Reduction::Sum),
            "rank 1 called all_reduce (Sum) of [f32; 3], \
             but rank 0 called all_reduce (Sum) of [f32; 2]",
        );
        assert!(values.iter().all(|&value| value == 1.0));
        assert_fails(
            if is_odd { world.finish() } else { world.barrier() },
            "rank 1 called finish, but rank 0 called barrier",
        );
        assert_fails(
            if is_odd { world.broadcast(1_u8).map(drop) } else { world.broadcast('a').map(drop) },
            "rank 1 called broadcast of u8, but rank 0 called broadcast of char",
        );
        assert_fails(
            world.merge(&FeatureMoments::new(2 + usize::from(is_odd))),
            "expected 2 features, found 3",
        );
        let refused = world.all_gather(if is_odd { Partly::Local } else { Partly::Sendable });
        assert!(matches!(refused, Err(Error::Rank { rank: 1, .. })), "{refused:?}");

        assert_eq!(world.all_gather(is_odd).unwrap(), [false, true, false]);
        refused
    });
}
