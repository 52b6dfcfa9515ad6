use super::*;
use crate::Checkpoint;
use crate::faulty::Faulty;

fn save(versions: &Versions, disk: &Faulty, epoch: u64, metric: f64) -> Result<PathBuf> {
    let mut writer = Writer::new();
    writer.part("metric", 1)?.value(&metric)?;
    versions.save_on(disk, epoch, writer, metric)
}

/// Loads every listed checkpoint.
fn load_all(versions: &Versions) -> Vec<(u64, f64)> {
    let load = |path| Checkpoint::open_strict(path)?.part("metric", 1)?.value();
    versions.list().unwrap().into_iter().map(|(epoch, path)| (epoch, load(path).unwrap())).collect()
}

#[test]
fn a_failure_at_any_operation_is_reported_and_loses_nothing() {
    let before = [(1, 5.0), (2, 1.0), (3, 2.0)];
    // A new epoch that displaces all three, and an old one saved again.
    for (epoch, after) in [(4, &[(4, 9.0)][..]), (2, &[(2, 9.0)])] {
        for fatal in [false, true] {
            let mut reported = Vec::new();
            for fail_at in 0.. {
                let folder = tempfile::tempdir().unwrap();
                let versions = Versions::new(&folder).with_rotation(2, Some(1)).unwrap();
                let versions = versions.with_best(Best::Highest);
                for (epoch, metric) in [before[0], before[0], before[1], before[2]] {
                    save(&versions, &Faulty::default(), epoch, metric).unwrap();
                }

                let disk = Faulty { fail_at: Some(fail_at), fatal, ..Faulty::default() };
                let result = save(&versions, &disk, epoch, 9.0);
                let found = load_all(&versions);
                match &result {
                    Ok(_) => {
                        // A link has a fallback, and a temporary name that stays does no harm.
                        assert!(matches!(disk.failed.get(), None | Some("link" | "remove")));
                        assert_eq!(found, after);
                    }
                    Err(Error::Rotation { .. }) => assert!(found.contains(&after[0])),
                    Err(_) => {
                        let is_there = |old: &(u64, f64)| {
                            found.contains(old) || old.0 == epoch && found.contains(&after[0])
                        };
                        assert!(before.iter().all(is_there), "{found:?}");
                    }
                }
                if let Err(error) = result {
                    assert!(error.to_string().contains("injected"), "{error}");
                    reported.extend(disk.failed.get());
                }
                assert!([Some((1, 5.0)), Some(after[0])].contains(&versions.best().unwrap()));

                save(&versions, &Faulty::default(), epoch, 9.0).unwrap();
                assert_eq!(load_all(&versions), after);
                assert!(!stoke_files::replace::backup_path(&versions.path(1)).exists());
                if disk.failed.get().is_none() {
                    break;
                }
            }
            for call in "create write sync rename sync_folder list_files open remove".split(' ') {
                assert!(reported.contains(&call), "no failure of {call} was reported");
            }
        }
    }
}
