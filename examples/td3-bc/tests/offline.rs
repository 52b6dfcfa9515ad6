//! The two programs, one after the other.

use std::process::Command;

/// The mean returns of the data and of the policy.
fn returns(updates: &str) -> [f64; 2] {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("pendulum.safetensors");
    assert!(
        Command::new(env!("CARGO_BIN_EXE_record-pendulum")).arg(&path).status().unwrap().success()
    );
    let output =
        Command::new(env!("CARGO_BIN_EXE_stoke-td3-bc")).arg(&path).arg(updates).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let text = String::from_utf8(output.stdout).unwrap();
    let returns = text.lines().map(|line| line.split_once(": ").unwrap().1.parse().unwrap());
    returns.collect::<Vec<_>>().try_into().unwrap()
}

#[test]
fn it_beats_the_data() {
    let [data, policy] = returns("2000");
    assert!(policy > data + 100.0, "{policy} against {data}");
}
