//! The two programs, one after the other.

#[path = "../../td3/tests/support/mod.rs"]
mod support;

use std::process::Command;

use safetensors::SafeTensors;
use support::Program;

#[test]
fn it_beats_the_data_and_a_kill_changes_no_bit() {
    let program = Program::new(env!("CARGO_BIN_EXE_stoke-td3-bc"));
    let path = program.folder().join("data.safetensors");
    assert!(
        Command::new(env!("CARGO_BIN_EXE_record-pendulum")).arg(&path).status().unwrap().success()
    );
    let bytes = std::fs::read(path).unwrap();
    let rewards =
        SafeTensors::deserialize(&bytes).unwrap().tensor("rewards").unwrap().data().as_chunks().0;
    let data =
        rewards.iter().map(|bytes| f64::from(f32::from_le_bytes(*bytes))).sum::<f64>() / 250.0;

    let train = "train td3-bc Pendulum-v1 --device cpu --seed 0 --steps 2000 \
                 --set dataset=data.safetensors --set normalize_observations=false";
    let policy = program.train_whole_and_killed(train);
    assert!(policy > data + 100.0, "{policy} against {data}");
}
