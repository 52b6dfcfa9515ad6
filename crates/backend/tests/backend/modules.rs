//! Paths, counts, state and copies of a user's module, and the traps that Burn sets for them.

use burn::module::{Module, Param, RunningState};
use burn::nn::{BatchNorm, BatchNormConfig, Linear, LinearConfig};
use burn::tensor::{DType, Device, Int, Tensor, TensorData};
use stoke_backend::{
    AnyTensor, Entry, Error, Grads, Role, StateDict, Stateful, count_parameters, declare_buffer,
    deep_clone, members,
};

#[derive(Module, Debug)]
#[allow(clippy::large_enum_variant)]
enum Head {
    Plain(Linear),
    Normed(BatchNorm),
}

#[derive(Module, Debug)]
struct Nested {
    layers: Vec<Option<Linear>>,
    head: Head,
    tied: Linear,
    visits: RunningState<Tensor<1>>,
}

fn device() -> Device {
    Device::flex().autodiff()
}

fn nested() -> Nested {
    declare_buffer::<Nested>("visits");
    let layer = LinearConfig::new(2, 2).with_bias(false).init(&device());
    Nested {
        layers: vec![None, Some(layer.clone())],
        head: Head::Normed(BatchNormConfig::new(2).init(&device())),
        tied: layer,
        visits: RunningState::new(Tensor::zeros([5], &device())),
    }
}

fn values(source: &impl Stateful, path: &str) -> Vec<f32> {
    source.state_dict().get(path).unwrap().as_tensor().unwrap().to_data().unwrap().iter().collect()
}

fn tensor(data: impl Into<TensorData>) -> Entry {
    Entry::Tensor(AnyTensor::from_data(data.into(), &device()).unwrap())
}

#[test]
fn members_have_a_path_an_owner_and_a_role() {
    let found = members(&nested());
    let describe = |path: &str| {
        let member = found.iter().find(|member| member.path == path).unwrap();
        (member.owner.as_str(), member.role)
    };
    assert_eq!(describe("layers.1"), ("Nested", Role::Module));
    assert_eq!(describe("layers.1.weight"), ("Linear", Role::Trainable));
    assert_eq!(describe("head.Normed.gamma"), ("BatchNorm", Role::Trainable));
    assert_eq!(describe("head.Normed.running_var"), ("BatchNorm", Role::Buffer));
    assert_eq!(describe("visits"), ("Nested", Role::Buffer));
    // One weight of four, tied, and the norm's scale and shift.
    assert_eq!(count_parameters(&nested()), 8);
}

#[test]
fn saved_statistics_are_current_and_a_deep_clone_has_its_own() {
    let norm = BatchNormConfig::new(1).init(&device());
    let mut copy = deep_clone(&norm);
    norm.forward(Tensor::<2>::from_floats([[4.0], [6.0]], &device()));
    assert_eq!(values(&norm, "running_mean"), [0.5]);
    assert_eq!(values(&copy, "running_mean"), [0.0]);

    copy.load_partial(&StateDict::from_iter([("running_mean".into(), tensor([9f32]))])).unwrap();
    assert_eq!(values(&norm, "running_mean"), [0.5]);
    assert_ne!(copy.gamma.id, norm.gamma.id);
}

#[test]
fn freezing_a_deep_clone_of_a_lazy_module_leaves_the_source_trainable() {
    let online = LinearConfig::new(2, 1).init(&device());
    let frozen = deep_clone(&online).no_grad();
    assert!(online.weight.is_require_grad() && !frozen.weight.is_require_grad());
    assert_eq!(values(&frozen, "weight"), values(&online, "weight"));
}

#[test]
fn tied_weights_have_one_gradient_after_a_clone_a_fork_and_a_load() {
    let mut loaded = nested();
    loaded.load_state_dict(&nested().state_dict()).unwrap();
    for model in [
        nested(),
        deep_clone(&nested()),
        nested().fork(&device()),
        nested().valid().train(),
        loaded,
    ] {
        let first = model.layers[1].as_ref().unwrap();
        let loss = first.weight.val().sum() + model.tied.weight.val().sum() * 2.0;
        let grads = Grads::of(&model, &loss.backward());
        let listed: Vec<_> =
            grads.iter().map(|(path, grad)| (path, grad.to_data().unwrap())).collect();
        assert_eq!(listed, [("layers.1.weight", [[3f32; 2]; 2].into())]);
    }
}

#[test]
fn a_state_that_does_not_fit_lists_every_fault_and_changes_nothing() {
    let mut layer = LinearConfig::new(1, 2).init(&device());
    let before = values(&layer, "weight");
    let state = StateDict::from_iter([
        ("weight".into(), tensor([[1f32], [2.0]])),
        ("extra".into(), Entry::Int(1)),
    ]);
    assert_eq!(
        layer.load_state_dict(&state).unwrap_err().to_string(),
        "`bias` is missing; `extra` is unexpected; `weight` is f32 [2, 1], expected f32 [1, 2]"
    );
    assert_eq!(values(&layer, "weight"), before);
}

#[test]
fn a_subtree_takes_whole_segments() {
    let paths = ["actor.w", "actor_critic.w", "a.b.c", "actor"];
    let state: StateDict = paths.map(|path| (path.to_owned(), Entry::Int(0))).into_iter().collect();
    let under =
        |prefix| state.subtree(prefix).into_iter().map(|(path, _)| path).collect::<Vec<_>>();
    assert_eq!((under("actor"), under("a.b")), (vec!["w".to_owned()], vec!["c".to_owned()]));
}

#[test]
fn host_data_keeps_its_dtype_and_a_wrong_rank_or_kind_is_an_error() {
    let wide = AnyTensor::from_data([0.1f64, 0.2].into(), &device()).unwrap();
    assert_eq!(wide.to_data().unwrap(), [0.1f64, 0.2].into());
    let bytes = AnyTensor::from_data([[7u8]].into(), &device()).unwrap();
    assert_eq!(bytes.to_tensor::<2, Int>().unwrap().dtype(), DType::U8);
    assert!(bytes.to_tensor::<1, Int>().is_err() && wide.to_tensor::<1, Int>().is_err());
}

#[test]
fn gradients_accumulate_and_none_have_no_norm() {
    let param = |len| Param::<Tensor<1>>::from_tensor(Tensor::ones([len], &device()));
    let grads = |param: &Param<Tensor<1>>| Grads::of(param, &param.val().sum().backward());
    let mut sum = Grads::default();
    assert_eq!(sum.norm().to_bits(), 0);
    (0..3).for_each(|_| sum.accumulate(grads(&param(4))).unwrap());
    assert!(sum.accumulate(grads(&param(5))).is_err());
    assert_eq!(sum.norm(), 6.0);
}

#[test]
fn devices_are_found_by_name_or_refused_with_the_reason() {
    assert_eq!(
        stoke_backend::device_name(&stoke_backend::device(" CPU ").unwrap().autodiff()),
        "cpu"
    );
    for name in ["gpu", "cpu:1", "wgpu:x", ""] {
        assert_eq!(stoke_backend::device(name), Err(Error::UnknownDevice(name.into())));
    }
    assert!(stoke_backend::device("cuda:99").unwrap_err().to_string().contains("`cuda`"));
}

#[test]
fn a_cpu_is_the_only_device_of_its_kind() {
    assert_eq!(stoke_backend::devices("cpu"), Ok(vec![Device::flex()]));
    assert_eq!(stoke_backend::devices("gpu"), Err(Error::UnknownDevice("gpu".into())));
}

#[test]
fn only_floats_are_inserted_as_gradients() {
    let mut grads = Grads::default();
    grads.insert("w", Tensor::<1>::from_floats([3.0, 4.0], &device()).into()).unwrap();
    let counts = Tensor::<1, burn::tensor::Int>::zeros([2], &device());
    assert!(grads.insert("w", counts.into()).unwrap_err().to_string().contains("`w`"));
    assert_eq!(grads.norm(), 5.0);
}

#[test]
fn a_drawn_seed_repeats_the_run() {
    let (rng, seed) = stoke_backend::seed_randomly(&device());
    assert_eq!(stoke_backend::seed(&device(), seed), rng);
}
