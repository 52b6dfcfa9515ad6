//! Measures the all-reduce. Build it with `--release --features mpi`, and run it under `mpirun -n 2`.

#![expect(clippy::print_stdout, reason = "this is a program")]

use std::time::Instant;

use stoke_dist::{Reduction, World};

/// Numbers of floats, and how often to time each.
const CASES: [(usize, usize); 3] = [(1, 2_000), (10_000, 2_000), (2_000_000, 50)];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let world = World::init()?;
    if world.size() == 1 {
        return Err("one process has nothing to measure: start this with `mpirun -n 2`".into());
    }
    for (len, repeats) in CASES {
        let seconds = median_seconds(&world, len, repeats)?;
        if world.is_root() {
            let (ranks, micros) = (world.size(), seconds * 1e6);
            let rate = (len * size_of::<f32>()) as f64 / seconds / 1e9;
            println!("{ranks} ranks, {len:>7} floats: {micros:>9.1} us, {rate:.3} GB/s");
        }
    }
    Ok(world.finish()?)
}

/// The median time of a call, on the rank that it kept longest.
fn median_seconds(world: &World, len: usize, repeats: usize) -> stoke_dist::Result<f64> {
    let mut values = vec![world.rank() as f32; len];
    let mut times = Vec::with_capacity(repeats);
    for _ in 0..repeats {
        let start = Instant::now();
        world.all_reduce(&mut values, Reduction::Mean)?;
        times.push(start.elapsed().as_secs_f64());
    }
    world.all_reduce(&mut times, Reduction::Max)?;
    times.sort_by(f64::total_cmp);
    Ok(times[repeats / 2])
}
