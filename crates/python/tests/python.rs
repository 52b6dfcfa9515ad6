//! Runs the package's Python tests, on the module that Cargo has built.
#![cfg(unix)]

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

#[track_caller]
fn pytest(file: &str) {
    let (source, site) = (Path::new(env!("CARGO_MANIFEST_DIR")), tempfile::tempdir().unwrap());
    let package = site.path().join("stoke_rl");
    fs::create_dir(&package).unwrap();
    for entry in fs::read_dir(source.join("stoke_rl")).unwrap().map(Result::unwrap) {
        symlink(entry.path(), package.join(entry.file_name())).unwrap();
    }
    let library = format!("{DLL_PREFIX}stoke_python{DLL_SUFFIX}");
    symlink(env::current_exe().unwrap().with_file_name(library), package.join("_native.abi3.so"))
        .unwrap();

    let output = Command::new(env::var("STOKE_PYTHON").expect("STOKE_PYTHON is not set"))
        .args(["-m", "pytest", "-q", "-p", "no:cacheprovider"])
        .arg(source.join("tests").join(file))
        .env("PYTHONPATH", site.path())
        .current_dir(site.path())
        .output()
        .unwrap();
    let [out, err] =
        [output.stdout, output.stderr].map(|it| String::from_utf8_lossy(&it).into_owned());
    assert!(output.status.success(), "{out}{err}");
}

#[test]
#[ignore = "needs Python"]
fn training() {
    pytest("test_training.py");
}

#[test]
#[ignore = "needs Python"]
fn policies() {
    pytest("test_policy.py");
}

#[test]
#[ignore = "needs Python"]
fn commands() {
    pytest("test_commands.py");
}
