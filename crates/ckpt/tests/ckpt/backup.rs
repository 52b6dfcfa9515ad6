use std::{fs, io};

use stoke_ckpt::{Checkpoint, DType, Writer, write_atomic};
use tempfile::tempdir;

use crate::{assert_says, generation, listing, save};

#[test]
fn names_that_differ_after_a_dot_have_their_own_backups() {
    let folder = tempdir().unwrap();
    for (name, generation) in [("lr0.001", 1), ("lr0.003", 2), ("lr0.001", 3), ("lr0.003", 4)] {
        save(&folder.path().join(name), generation);
    }
    assert_eq!(listing(&folder), ["lr0.001", "lr0.001.bk", "lr0.003", "lr0.003.bk"]);
    let open = |name| generation(Checkpoint::open_strict(folder.path().join(name)).unwrap());
    assert_eq!(listing(&folder).into_iter().map(open).collect::<Vec<_>>(), [3, 1, 4, 2]);
}

#[test]
fn a_damaged_file_gives_way_to_its_backup_with_a_warning() {
    let folder = tempdir().unwrap();
    let (path, log) = (folder.path().join("state"), folder.path().join("log"));
    save(&path, 1);
    save(&path, 2);
    fs::write(&path, "cut").unwrap();

    let subscriber = tracing_subscriber::fmt().with_writer(fs::File::create(&log).unwrap());
    let checkpoint = tracing::subscriber::with_default(subscriber.finish(), || {
        assert_says(Checkpoint::open_strict(&path), "only 3 bytes");
        let checkpoint = Checkpoint::open(&path).unwrap();
        fs::remove_file(&path).unwrap();
        assert_eq!(generation(Checkpoint::open(&path).unwrap()), 1);
        checkpoint
    });
    assert_eq!(checkpoint.path(), folder.path().join("state.bk"));
    assert_eq!(generation(checkpoint), 1);
    let log = fs::read_to_string(log).unwrap();
    assert!(log.contains("WARN") && log.contains("3 bytes; using the backup"), "{log}");

    fs::write(folder.path().join("state.bk"), "").unwrap();
    assert_says(Checkpoint::open(&path), "state.bk is damaged");
}

#[test]
fn a_damaged_file_never_replaces_a_good_backup() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("state");
    save(&path, 1);
    save(&path, 2);
    let mut bytes = fs::read(&path).unwrap();
    let in_the_data = bytes.len() - 12;
    bytes[in_the_data] ^= 1;
    fs::write(&path, bytes).unwrap();

    save(&path, 3);
    assert_eq!(generation(Checkpoint::open_strict(&path).unwrap()), 3);
    assert_eq!(generation(Checkpoint::open_strict(folder.path().join("state.bk")).unwrap()), 1);
}

#[test]
fn a_foreign_file_is_kept_when_there_is_no_backup() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("state"), "notes").unwrap();
    save(&folder.path().join("state"), 1);
    assert_eq!(fs::read_to_string(folder.path().join("state.bk")).unwrap(), "notes");
}

#[test]
fn a_lazy_array_that_fails_or_miscounts_changes_nothing() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("state");
    save(&path, 1);
    for (len, expected) in [(None, "device lost"), (Some(7), "but 7 were"), (Some(9), "but 9 were")]
    {
        let mut writer = Writer::new();
        let fill = |out: &mut dyn io::Write| match len {
            Some(len) => out.write_all(&vec![0; len]),
            None => Err(io::Error::other("device lost")),
        };
        writer.part("model", 1).unwrap().lazy_array("w", DType::F32, &[2], fill).unwrap();
        let message = writer.save(&path).unwrap_err().to_string();
        assert!(message.contains("`model.w`") && message.contains(expected), "{message}");
        assert_eq!(listing(&folder), ["state"]);
        assert_eq!(generation(Checkpoint::open_strict(&path).unwrap()), 1);
    }
}

#[test]
fn an_open_checkpoint_outlives_later_saves() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("state");
    save(&path, 1);
    let checkpoint = Checkpoint::open(&path).unwrap();
    save(&path, 2);
    save(&path, 3);
    let mut bytes = [0; 24];
    checkpoint.part("state", 1).unwrap().array("layer.w").unwrap().read_into(&mut bytes).unwrap();
    assert_eq!(bytes, [1; 24]);
}

#[test]
fn an_atomic_write_keeps_no_backup_and_clears_only_its_own_leftovers() {
    let folder = tempdir().unwrap();
    let run = folder.path().join("a/b");
    write_atomic(run.join("summary.json"), "old").unwrap();
    for name in [".summary.json.stoke-tmp-1-0", ".other.stoke-tmp-1-0", "summary.json.tmp"] {
        fs::write(run.join(name), "").unwrap();
    }
    write_atomic(run.join("summary.json"), "new").unwrap();
    assert_eq!(fs::read_to_string(run.join("summary.json")).unwrap(), "new");
    assert_eq!(listing(&run), [".other.stoke-tmp-1-0", "summary.json", "summary.json.tmp"]);

    assert_says(write_atomic(&run, ""), "not a regular file");
    assert_says(write_atomic(run.join("summary.json/x"), ""), "cannot create the folder");
    assert_says(Checkpoint::open(&run), "not a regular file");
    assert_says(Checkpoint::open(run.join("absent")), "cannot open");
}

#[test]
fn a_writer_of_finite_numbers_leaves_the_last_good_file() {
    let folder = tempfile::tempdir().unwrap();
    let save = |last: f32, piece: usize| {
        let bytes: Vec<u8> = [1.0, 2.0, last].into_iter().flat_map(f32::to_le_bytes).collect();
        let fill =
            |out: &mut dyn std::io::Write| bytes.chunks(piece).try_for_each(|it| out.write_all(it));
        let mut writer = stoke_ckpt::Writer::new().finite_only();
        writer.part("model", 1)?.lazy_array("weight", stoke_ckpt::DType::F32, &[3], fill)?;
        writer.save(folder.path().join("state"))
    };
    save(f32::MAX, 5).unwrap();
    let good = fs::read(folder.path().join("state")).unwrap();
    for piece in [1, 3, 5, 12] {
        assert_says(save(f32::NAN, piece), "`model.weight` holds NaN");
        assert_says(save(f32::NEG_INFINITY, piece), "`model.weight` holds -inf");
    }
    assert_eq!(listing(&folder), ["state"]);
    assert_eq!(fs::read(folder.path().join("state")).unwrap(), good);
}
