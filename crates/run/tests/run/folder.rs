use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use stoke_run::{Error, RunFolder};
use tempfile::tempdir;

use crate::assert_says;

fn contents(folder: impl AsRef<Path>) -> BTreeMap<String, String> {
    let entry = |e: fs::DirEntry| {
        (e.file_name().into_string().unwrap(), fs::read_to_string(e.path()).unwrap())
    };
    fs::read_dir(folder).unwrap().map(Result::unwrap).map(entry).collect()
}

#[test]
fn a_run_is_created_once_and_opened_by_one_at_a_time() {
    let root = tempdir().unwrap();
    let path = root.path().join("a/b");
    let run = RunFolder::create(&path, "seed: 1\n").unwrap();
    assert_eq!((run.path(), run.config_path()), (&*path, path.join("config.yaml")));
    let expected = [(".format", "1\n"), (".lock", ""), ("config.yaml", "seed: 1\n")];
    assert_eq!(contents(&path), expected.map(|(a, b)| (a.into(), b.into())).into());
    assert_says(RunFolder::create(&path, ""), "already holds a run; resume");
    assert_says(RunFolder::open(&path), "locked by another process");
    drop(run);
    RunFolder::open(&path).unwrap().set_config("seed: 2\n").unwrap();
    assert_eq!(contents(&path)["config.yaml"], "seed: 2\n");
}

#[test]
fn refusals_change_nothing() {
    let root = tempdir().unwrap();
    assert_says(RunFolder::open(root.path().join("absent")), "holds no run");
    assert_says(RunFolder::open(&root), "holds no run");
    assert!(contents(&root).is_empty());

    let config = root.path().join("config.yaml");
    fs::write(&config, "mine").unwrap();
    assert_says(RunFolder::create(&root, ""), "already holds a run");
    assert_says(RunFolder::open(&config), "holds no run");
    assert_says(RunFolder::create(&config, ""), "cannot create the folder");
    assert_eq!(contents(&root), [("config.yaml".into(), "mine".into())].into());

    for (format, expected) in [
        ("2\n", "format version 2, and this release reads up to version 1"),
        ("0", "expected a format version"),
        ("", "expected a format version"),
    ] {
        fs::write(root.path().join(".format"), format).unwrap();
        assert_says(RunFolder::open(&root), expected);
        assert_eq!(contents(&root).len(), 2);
    }
}

#[test]
fn a_folder_without_a_config_can_be_created_again() {
    let root = tempdir().unwrap();
    for name in [".lock", ".format", ".config.yaml.stoke-tmp-1-0", ".run_is_over"] {
        fs::write(root.path().join(name), "1").unwrap();
    }
    assert!(!RunFolder::create(&root, "seed: 1\n").unwrap().is_over());
    assert!(contents(&root).keys().eq([".format", ".lock", "config.yaml"]));
}

#[test]
fn a_finished_run_says_so_and_how_to_unmark_it() {
    let root = tempdir().unwrap();
    drop(RunFolder::create(&root, "").unwrap());
    let run = RunFolder::open(&root).unwrap();
    run.ensure_not_over().unwrap();
    run.mark_over().unwrap();
    let marker = root.path().join(".run_is_over");
    assert!(marker.is_file() && matches!(run.ensure_not_over(), Err(Error::RunIsOver { .. })));
    let advice = format!("is finished; to unmark it, delete {}", marker.display());
    assert_says(run.ensure_not_over(), &advice);
    for _ in 0..2 {
        run.unmark_over().unwrap();
        assert!(!run.is_over());
    }
}
