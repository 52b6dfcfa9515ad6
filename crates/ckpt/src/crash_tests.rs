//! A save that fails or is killed at each of its steps.

use std::fs;
use std::path::Path;

use stoke_files::replace::backup_path;

use crate::faulty::Faulty;
use crate::{Checkpoint, DType, Result, Writer};

fn save(disk: &Faulty, path: &Path, generation: u8) -> Result<()> {
    let bytes = [generation; 300];
    let mut writer = Writer::new();
    writer.part("state", 1)?.value(&generation)?.array("bytes", DType::U8, &[300], &bytes)?;
    writer.save_on(disk, path)
}

fn generation(path: &Path) -> u8 {
    Checkpoint::open_strict(path).unwrap().part("state", 1).unwrap().value().unwrap()
}

#[test]
fn data_is_synced_before_it_is_renamed_and_folders_after() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new/state");
    let calls = |no_links| {
        let disk = Faulty { no_links, ..Faulty::default() };
        save(&disk, &path, 1).unwrap();
        let mut calls = disk.calls.into_inner();
        calls.retain(|&call| call != "remove");
        calls.dedup_by(|a, b| a == b && *a == "write");
        calls.join(" ")
    };
    assert_eq!(calls(false), "create_folder sync_folder create write sync rename sync_folder");
    assert_eq!(calls(false), "create write sync link rename rename sync_folder");
    assert_eq!(calls(true), "create write sync link create write sync rename rename sync_folder");
}

#[test]
fn two_failures_in_a_row_at_any_operation_lose_nothing() {
    for (fatal, no_links) in [(false, false), (false, true), (true, false), (true, true)] {
        for fail_at in 0.. {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("state");
            let backup = backup_path(&path);
            save(&Faulty::default(), &path, 1).unwrap();
            save(&Faulty::default(), &path, 2).unwrap();

            let mut injected = false;
            for new in [3, 4] {
                let (old, older) = (generation(&path), generation(&backup));
                let disk = Faulty { fail_at: Some(fail_at), fatal, no_links, ..Faulty::default() };
                match save(&disk, &path, new) {
                    Ok(()) => {
                        assert!(matches!(disk.failed.get(), None | Some("link" | "remove")));
                        assert_eq!((generation(&path), generation(&backup)), (new, old));
                    }
                    Err(error) => {
                        assert!(error.to_string().contains("injected"), "{error}");
                        assert!([old, new].contains(&generation(&path)));
                        assert!([older, old].contains(&generation(&backup)));
                        assert!(fatal || fs::read_dir(&folder).unwrap().count() == 2);
                    }
                }
                injected |= disk.failed.get().is_some();
            }

            let old = generation(&path);
            save(&Faulty::default(), &path, 5).unwrap();
            assert_eq!((generation(&path), generation(&backup)), (5, old));
            assert_eq!(fs::read_dir(&folder).unwrap().count(), 2, "temporary files are left");
            if !injected {
                assert!(fail_at >= 8);
                break;
            }
        }
    }
}
