use std::collections::BTreeMap;
use std::fs;

use serde_json::{Value, json};
use stoke_ckpt::{load_value, read_value, save_import_info, save_value, write_value};
use tempfile::tempdir;

use crate::{assert_says, listing};

#[test]
fn non_finite_floats_survive_files_and_streams() {
    let folder = tempdir().unwrap();
    let value = BTreeMap::from([(7u8, [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0, 0.1])]);
    let path = save_value(folder.path().join("a/b/c"), &value).unwrap();
    let mut bytes = Vec::new();
    write_value(&mut bytes, &value).unwrap();
    for loaded in [load_value::<BTreeMap<u8, [f64; 5]>>(path), read_value(&bytes[..])] {
        assert_eq!(format!("{:?}", loaded.unwrap()), "{7: [NaN, inf, -inf, -0.0, 0.1]}");
    }
}

#[test]
fn the_suffix_is_added_when_writing_and_tried_when_reading() {
    let folder = tempdir().unwrap();
    let at = |name| folder.path().join(name);
    fs::write(at("a"), "0").unwrap();
    assert_eq!(load_value::<u8>(at("a")).unwrap(), 0);
    for (name, value) in [("a", 1), ("lr0.001", 2), ("lr0.003", 3), ("b.x.json", 4)] {
        save_value(at(name), &value).unwrap();
    }
    assert_eq!(listing(&folder), ["a", "a.json", "b.x.json", "lr0.001", "lr0.003"]);
    let names = ["a", "a.json", "lr0.001", "lr0.003", "b.x"];
    assert_eq!(names.map(|name| load_value::<u8>(at(name)).unwrap()), [1, 1, 2, 3, 4]);
}

#[test]
fn errors_name_the_file_and_lose_nothing() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("a");
    assert_says(load_value::<u8>(&path), "a.json");
    let nested = |levels| (0..levels).fold(json!("\"[["), |inner, _| json!([inner]));
    let file = save_value(&path, &nested(127)).unwrap();
    assert_says(save_value(&path, &nested(128)), "a.json: more than 127 levels");
    assert_says(save_value(&path, &BTreeMap::from([((1, 2), 3)])), "a.json: key must be");
    assert_says(save_value(file.join("b"), &1), "cannot create the folder");
    assert_says(load_value::<u8>(&path), "a.json: invalid type");
    assert_eq!(load_value::<Value>(&path).unwrap(), nested(127));

    fs::File::create(&file).unwrap().set_len((1 << 30) + 1).unwrap();
    assert_says(load_value::<u8>(&path), "larger than 1 GiB");
    assert_says(write_value(&mut [0u8; 2][..], "long"), "cannot write the stream");
    assert_says(read_value::<u8>(&b"1 2"[..]), "trailing characters");
}

#[test]
fn the_import_info_has_the_epoch_and_the_name() {
    let folder = tempdir().unwrap();
    let checkpoints = folder.path().join("checkpoints");
    save_import_info(&checkpoints, 11, "old").unwrap();
    save_import_info(&checkpoints, 12, "a \"b\"").unwrap();
    assert_eq!(listing(&checkpoints), ["info_for_import_script.json"]);
    let bytes = fs::read(checkpoints.join("info_for_import_script.json")).unwrap();
    let info: Value = serde_json::from_slice(&bytes).unwrap();
    assert_eq!(info, json!({"epoch": 12, "name": "a \"b\""}));
}
