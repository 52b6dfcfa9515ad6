use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use proptest::prelude::*;
use safetensors::SafeTensors;
use stoke_ckpt::{Checkpoint, DType, Writer};
use tempfile::tempdir;

use crate::{assert_says, save};

/// Written by `version_1.py` from the format's description. Every release must load it.
const VERSION_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/version_1.safetensors");

#[test]
fn version_1_loads() {
    let checkpoint = Checkpoint::open_strict(VERSION_1).unwrap();
    let parts: Vec<_> = checkpoint.parts().map(|part| (part.name(), part.version())).collect();
    assert_eq!(parts, [("model", 1), ("trainer", 3)]);

    let weight = checkpoint.part("model", 1).unwrap().array("layers.0.weight").unwrap();
    assert_eq!((weight.dtype(), weight.shape()), (DType::F32, &[2, 2][..]));
    let mut bytes = [0; 16];
    weight.read_into(&mut bytes).unwrap();
    assert_eq!(bytes, [1.0, -2.0, 0.5, 4.0].map(f32::to_le_bytes).as_flattened());

    let trainer: BTreeMap<String, f64> = checkpoint.part("trainer", 3).unwrap().value().unwrap();
    assert_eq!((trainer["best"], trainer["steps"]), (f64::NEG_INFINITY, 1000.0));
}

#[test]
fn asking_for_the_wrong_thing_names_it() {
    let checkpoint = Checkpoint::open_strict(VERSION_1).unwrap();
    assert!(checkpoint.has_part("model") && !checkpoint.has_part("optim"));
    assert_says(checkpoint.part("optim", 1), r#"no part `optim`; its parts are ["model", "tr"#);
    assert_says(checkpoint.part("trainer", 2), "has version 3, and this release reads up to");
    let trainer = checkpoint.part("trainer", 4).unwrap();
    assert_says(trainer.value::<BTreeMap<String, u8>>(), "best: invalid type");

    let model = checkpoint.part("model", 1).unwrap();
    assert_says(model.value::<u8>(), "no value in part `model`");
    assert_says(model.array("bias"), "no array `bias` in part `model`");
    let mut short = [7; 12];
    let result = model.array("layers.0.weight").unwrap().read_into(&mut short);
    assert_says(result, "F32[2, 2] takes 16 bytes, not 12");
    assert_eq!(short, [7; 12]);
}

#[test]
fn the_writer_refuses_what_could_not_be_read_back() {
    let mut writer = Writer::new();
    assert_says(writer.part("a.b", 1), "contain a dot");
    assert_says(writer.part("", 1), "must not be empty");
    let part = writer.part("a", 1).unwrap();
    assert_says(part.value(&BTreeMap::from([((1, 2), 3)])), "key must be a string");
    part.value(&1).unwrap().array("w", DType::U8, &[], &[0]).unwrap();
    assert_says(part.value(&2), "already has a value");
    assert_says(part.array("w", DType::U8, &[], &[0]), "`a.w`: there is already");
    assert_says(part.array("v", DType::F32, &[2], &[0; 4]), "8 bytes, but 4");
    assert_says(part.array("v", DType::F32, &[usize::MAX], &[]), "too large");
    assert_says(writer.part("a", 2), "already a part");
}

#[test]
fn metadata_is_as_documented() {
    let folder = tempdir().unwrap();
    save(&folder.path().join("state"), 9);
    let bytes = fs::read(folder.path().join("state")).unwrap();
    let (_, header) = SafeTensors::read_metadata(&bytes).unwrap();
    let expected = [("stoke.format", "1"), ("stoke.part.state", "1"), ("stoke.value.state", "9")];
    assert_eq!(*header.metadata(), Some(expected.map(|(k, v)| (k.into(), v.into())).into()));
}

#[test]
fn an_array_of_many_buffers_comes_back_whole() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("state");
    let bytes: Vec<_> = (0..1_000_003).map(|i| (i % 251) as u8).collect();
    let mut writer = Writer::new();
    writer.part("replay", 1).unwrap().array("x", DType::U8, &[bytes.len()], &bytes).unwrap();
    writer.save(&path).unwrap();

    let mut read = vec![0; bytes.len()];
    let checkpoint = Checkpoint::open(&path).unwrap();
    checkpoint.part("replay", 1).unwrap().array("x").unwrap().read_into(&mut read).unwrap();
    assert!(read == bytes);
}

#[test]
#[ignore = "needs Python"]
fn pythons_safetensors_opens_a_checkpoint() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("state.safetensors");
    let weight = [1.0f32, -2.0, 0.5, 4.0].map(f32::to_le_bytes);
    let mut writer = Writer::new();
    let part = writer.part("model", 1).unwrap().value(&[f64::NEG_INFINITY]).unwrap();
    part.array("a", DType::Bool, &[], &[1]).unwrap().array("b", DType::I64, &[0], &[]).unwrap();
    part.array("w", DType::F32, &[2, 2], weight.as_flattened()).unwrap();
    writer.save(&path).unwrap();

    let script = "import json, sys, safetensors
file = safetensors.safe_open(sys.argv[1], framework='numpy')
print([file.get_tensor('model.' + name).tolist() for name in 'abw'])
print(float(json.loads(file.metadata()['stoke.value.model'])[0]))";
    let python = std::env::var_os("STOKE_PYTHON").unwrap_or("python3".into());
    let output = Command::new(python).args(["-c", script]).arg(path).output().unwrap();
    let lines: Vec<_> = str::from_utf8(&output.stdout).unwrap().lines().collect();
    assert_eq!(lines, ["[True, [], [[1.0, -2.0], [0.5, 4.0]]]", "-inf"], "{output:?}");
}

fn array() -> impl Strategy<Value = (DType, Vec<usize>, Vec<u8>)> {
    use DType::*;
    let dtypes = vec![Bool, U8, I8, U16, I16, U32, I32, U64, I64, F16, BF16, F32, F64];
    let shape = prop::collection::vec(0..4usize, 0..4);
    (prop::sample::select(dtypes), shape).prop_flat_map(|(dtype, shape)| {
        let len = shape.iter().product::<usize>() * dtype.size();
        (Just(dtype), Just(shape), prop::collection::vec(any::<u8>(), len))
    })
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn both_readers_return_what_was_saved(
        parts in prop::collection::btree_map(
            "[a-c\"é ]{1,3}",
            (any::<u32>(), ".*", prop::collection::btree_map("[a-c0.]{0,5}", array(), 0..5)),
            0..4,
        ),
    ) {
        let folder = tempdir()?;
        let path = folder.path().join("state");
        let mut writer = Writer::new();
        for (name, (version, value, arrays)) in parts.iter().rev() {
            let part = writer.part(name, *version)?.value(value)?;
            for (path, (dtype, shape, bytes)) in arrays.iter().rev() {
                part.array(path, *dtype, shape, bytes)?;
            }
        }
        writer.save(&path)?;

        let file = fs::read(&path)?;
        let theirs = SafeTensors::deserialize(&file)?;
        let checkpoint = Checkpoint::open_strict(&path)?;
        let mut loaded = BTreeMap::new();
        for part in checkpoint.parts() {
            let mut arrays = BTreeMap::new();
            for array in part.arrays() {
                let mut bytes = vec![0; array.byte_len()];
                array.read_into(&mut bytes)?;
                let view = theirs.tensor(&format!("{}.{}", part.name(), array.path()))?;
                prop_assert_eq!((view.shape(), view.data()), (array.shape(), &bytes[..]));
                let position = view.data().as_ptr().addr() - file.as_ptr().addr();
                prop_assert_eq!(position % array.dtype().size(), 0);
                arrays.insert(array.path().into(), (array.dtype(), array.shape().into(), bytes));
            }
            loaded.insert(part.name().to_owned(), (part.version(), part.value()?, arrays));
        }
        prop_assert_eq!(loaded, parts);
    }
}
