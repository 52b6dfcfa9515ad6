use std::fs;

use proptest::prelude::*;
use stoke_ckpt::{Checkpoint, Error};
use tempfile::tempdir;

use crate::{assemble, assert_says, save};

fn open(bytes: &[u8]) -> Result<Checkpoint, Error> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    Checkpoint::open_strict(&file)
}

fn header(metadata: &str, tensors: &str, data_len: u64) -> String {
    let offsets = [data_len, data_len + 8];
    let checksum = format!(r#"{{"dtype":"U8","shape":[8],"data_offsets":{offsets:?}}}"#);
    format!(r#"{{"__metadata__":{{{metadata}}},{tensors}"__checksum__":{checksum}}}"#)
}

#[test]
fn every_truncation_extension_and_flipped_bit_is_damage() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("state");
    save(&path, 1);
    let good = fs::read(&path).unwrap();
    assert!(open(&good).is_ok());

    let is_damage = |bytes: &[u8]| matches!(open(bytes), Err(Error::Damaged { .. }));
    assert!(is_damage(&[&good[..], &[0]].concat()));
    for at in 0..good.len() {
        assert!(is_damage(&good[..at]), "cut at {at}");
        for bit in 0..8 {
            let mut bytes = good.clone();
            bytes[at] ^= 1 << bit;
            assert!(is_damage(&bytes), "bit {bit} of byte {at}");
        }
    }
}

#[test]
fn claims_beyond_the_end_of_the_file_are_refused() {
    for len in [3, 99_000_000, u64::MAX] {
        assert_says(open(&[&len.to_le_bytes()[..], b"{}"].concat()), "of at most 2");
    }
    let huge = 1u64 << 50;
    let tensor = format!(r#""a.w":{{"dtype":"U8","shape":[{huge}],"data_offsets":[0,{huge}]}},"#);
    let header = header(r#""stoke.format":"1","stoke.part.a":"1""#, &tensor, huge);
    assert_says(open(&assemble(&header, &[])), "bytes of data, not 8");
}

#[test]
fn a_newer_format_is_refused_by_name_and_the_backup_is_not_used() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("state");
    save(&path, 1);
    save(&path, 2);
    fs::write(&path, assemble(&header(r#""stoke.format":"2""#, "", 0), &[])).unwrap();
    assert_says(Checkpoint::open(&path), "has format version 2, and this release reads up to");
}

#[test]
fn a_valid_checksum_does_not_excuse_a_wrong_header() {
    let tensor =
        |dtype| format!(r#""a.w":{{"dtype":"{dtype}","shape":[1],"data_offsets":[0,1]}},"#);
    for (metadata, dtype, expected) in [
        (r#""format":"pt""#, "U8", "without `stoke.format`"),
        (r#""stoke.format":"0""#, "U8", "`stoke.format` is not a version"),
        (r#""stoke.format":"1""#, "U8", "`a.w` belongs to no part"),
        (r#""stoke.format":"1","stoke.part.a":"x""#, "U8", "`stoke.part.a` is not a version"),
        (r#""stoke.format":"1","stoke.part.a":"1""#, "F8_E5M2", "unknown type F8_E5M2"),
        (r#""stoke.format":"1","stoke.part.a":"1""#, "F32", "not valid safetensors"),
    ] {
        assert_says(open(&assemble(&header(metadata, &tensor(dtype), 1), &[0])), expected);
    }
}

proptest! {
    #[test]
    fn arbitrary_bytes_are_damage_even_with_a_valid_length_and_checksum(
        bytes in prop::collection::vec(any::<u8>(), 0..200),
        header in r#"[\[\]{}":,0-9a-z_ -]{0,60}"#,
    ) {
        for file in [assemble(&header, &bytes), bytes] {
            prop_assert!(matches!(open(&file), Err(Error::Damaged { .. })), "{file:?}");
        }
    }

    #[test]
    fn only_consistent_shapes_and_offsets_open(
        shape in prop::collection::vec(prop_oneof![0..3u64, Just(1 << 32), Just(u64::MAX)], 0..4),
        offsets in prop::sample::select(vec![[0, 4], [1, 4], [4, 0], [0, u64::MAX]]),
    ) {
        let tensor =
            format!(r#""a.w":{{"dtype":"U16","shape":{shape:?},"data_offsets":{offsets:?}}},"#);
        let header = header(r#""stoke.format":"1","stoke.part.a":"1""#, &tensor, 4);
        let elements = shape.iter().fold(1, |count: u64, &dim| count.saturating_mul(dim));
        let consistent = elements == 2 && offsets == [0, 4];
        prop_assert_eq!(open(&assemble(&header, &[0; 4])).is_ok(), consistent);
    }
}
