//! Each way in which a recording could be silently wrong.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

use burn::module::{Module, Param};
use burn::nn::{BatchNorm, BatchNormConfig, Dropout, DropoutConfig, Linear, LinearConfig};
use burn::tensor::activation::relu;
use burn::tensor::{DType, Device, Int, Tensor};
use stoke_backend::{Stateful, deep_clone};
use stoke_compile::{Compiled, Grads, Status, stop_gradient};
use stoke_rng::Rng;

use crate::{assert_close, assert_same_grads, device, floats, normal};

#[derive(Module, Debug)]
struct Net {
    first: Linear,
    last: Linear,
    temperature: f64,
}

impl Net {
    fn new(seed: u64) -> Self {
        let rng = &mut Rng::new(seed);
        let mut layer = || Linear {
            weight: Param::from_tensor(normal([4, 4], rng) * 0.5),
            bias: Some(Param::from_tensor(normal([4], rng))),
        };
        Self { first: layer(), last: layer(), temperature: 1.0 }
    }

    fn loss(&self, x: Tensor<2>) -> Tensor<1> {
        (self.last.forward(self.first.forward(x).tanh()) / self.temperature).square().mean()
    }
}

fn batch(rows: usize) -> Tensor<2> {
    normal([rows, 4], &mut Rng::new(rows as u64))
}

/// Calls `compiled`, requires the result of `eager`, and returns how the call ran.
#[track_caller]
fn call<M: Module, F: Fn(&M, Tensor<2>) -> Tensor<1>>(
    compiled: &mut Compiled<F>,
    eager: impl Fn(&M, Tensor<2>) -> Tensor<1>,
    module: &mut M,
    x: Tensor<2>,
) -> String {
    let (loss, grads) = compiled.loss(&mut *module, x.clone());
    let expected = eager(module, x);
    assert_same_grads("gradient", &grads, &Grads::of(module, &expected.backward()));
    assert_close("loss", loss, expected);
    compiled.status().to_string()
}

#[track_caller]
fn assert_eager(
    function: impl Fn(&Net, Tensor<2>) -> Tensor<1> + Clone,
    mut net: Net,
    reason: &str,
) {
    let mut compiled = Compiled::new(function.clone());
    for rows in [8, 8, 5] {
        let status = call(&mut compiled, &function, &mut net, batch(rows));
        assert!(status.contains("runs eagerly") && status.contains(reason), "{status}");
    }
}

const COMPILED: &str = "is compiled";

#[test]
fn a_detach_is_caught_and_stop_gradient_compiles() {
    fn loss(net: &Net, x: Tensor<2>, stop: fn(Tensor<2>) -> Tensor<2>) -> Tensor<1> {
        let hidden = net.first.forward(x);
        (net.last.forward(stop(hidden.clone())) - hidden).square().mean()
    }
    let zeroed = || {
        let mut net = Net::new(0);
        net.last.weight = net.last.weight.map(|weight| weight.zeros_like().require_grad());
        net
    };
    for stop in [Tensor::detach, Tensor::without_autodiff] {
        // Behind the zeroed layer, the first call's gradient is the same with and without the detach.
        for net in [Net::new(0), zeroed()] {
            assert_eager(move |net, x| loss(net, x, stop), net, "stop_gradient");
        }
    }
    assert_eager(
        |net, x| net.last.valid().forward(net.first.forward(x)).mean(),
        Net::new(0),
        "`last.bias`",
    );

    let mut compiled = Compiled::new(|net: &Net, x| loss(net, x, stop_gradient));
    let eager = |net: &Net, x| loss(net, x, Tensor::detach);
    assert_eq!(call(&mut compiled, eager, &mut Net::new(0), batch(8)), COMPILED);
}

#[test]
fn a_detach_behind_a_zeroed_layer_of_a_module_that_is_only_read_is_caught() {
    let (mut actor, mut critic) = (Net::new(0), Net::new(1));
    critic.first.weight = critic.first.weight.map(|weight| weight.zeros_like());
    let mut compiled = Compiled::new(|actor: &Net, critic: &Net, x: Tensor<2>| {
        let actions = actor.first.forward(x);
        critic.loss(actions.clone().detach()) + actions.mean()
    });
    compiled.loss((&mut actor, &critic), batch(8));
    assert!(compiled.status().to_string().contains("stop_gradient"), "{}", compiled.status());
}

/// One test, because the device's generator is shared by the process.
#[test]
fn dropout_is_caught_and_draws_as_it_does_eagerly() {
    let loss = |(net, dropout): &(Net, Dropout), x: Tensor<2>| net.loss(dropout.forward(x));
    for probability in [0.5, 1e-6, 0.0] {
        let mut module = (Net::new(0), DropoutConfig::new(probability).init());
        let mut compiled = Compiled::new(loss);
        device().seed(7);
        let found = [(); 2].map(|()| floats(compiled.loss(&mut module, batch(8)).0));
        assert_eq!(
            *compiled.status() == Status::Compiled,
            probability == 0.0,
            "{}",
            compiled.status()
        );
        if probability > 0.0 {
            assert!(compiled.status().to_string().contains("`Dropout`"));
            device().seed(7);
            assert_eq!(found, [(); 2].map(|()| floats(loss(&module, batch(8)))));
        }
        // In its `valid()` form it does nothing.
        let mut forward = Compiled::new(loss);
        assert_close("valid", forward.forward(&module, batch(8)), module.0.loss(batch(8)));
        assert_eq!(*forward.status(), Status::Compiled);
    }

    let mut unseen =
        Compiled::new(|net: &Net, x| net.loss(DropoutConfig::new(0.1).init().forward(x)));
    unseen.loss(&mut Net::new(0), batch(8));
    assert!(unseen.status().to_string().contains("`Dropout`"), "{}", unseen.status());

    let mut random =
        Compiled::new(|net: &Net, x: Tensor<2>| net.loss(x.random_like(Default::default())));
    random.loss(&mut Net::new(0), batch(8));
    assert!(random.status().to_string().contains("`Random`"), "{}", random.status());
}

#[test]
fn batch_norm_trains_as_it_does_eagerly() {
    let loss = |(net, norm): &(Net, BatchNorm), x: Tensor<2>| net.loss(norm.forward(x));
    let mut module = (Net::new(0), BatchNormConfig::new(4).init(&device()));
    let (twin, mut compiled) = (deep_clone(&module), Compiled::new(loss));
    for rows in [8, 5] {
        assert_close("loss", compiled.loss(&mut module, batch(rows)).0, loss(&twin, batch(rows)));
        assert!(matches!(compiled.status(), Status::Eager(_)));
    }
    for ((path, found), (_, expected)) in module.state_dict().iter().zip(twin.state_dict().iter()) {
        assert_eq!(
            floats(found.as_tensor().unwrap().clone()),
            floats(expected.as_tensor().unwrap().clone()),
            "{path}"
        );
    }
}

#[test]
fn running_statistics_are_read_up_to_date() {
    let norm: BatchNorm = BatchNormConfig::new(4).init(&device());
    let mut compiled =
        Compiled::new(|norm: &BatchNorm, x: Tensor<2>| x - norm.running_mean.value().unsqueeze());
    for rows in [3, 4, 5] {
        norm.forward(batch(rows) + 5.0);
        let found = compiled.forward(&norm, batch(8));
        assert_eq!(*compiled.status(), Status::Compiled);
        assert_close("centred", found, batch(8) - norm.running_mean.value_sync().unsqueeze());
    }
}

#[test]
fn a_value_that_is_read_back_is_not_taken_for_a_constant() {
    let reason = "reads a value back";
    assert_eager(|net, x| net.loss(x.clone()) * x.sum().into_scalar::<f32>(), Net::new(0), reason);
    assert_eager(|net, x| net.loss(x.clone()) * floats(x)[0], Net::new(0), reason);
    assert_eager(|net, x| net.loss(x) * floats(net.last.weight.val())[0], Net::new(0), reason);

    let mut fallible = Compiled::new(|net: &Net, x: Tensor<2>| {
        x.clone().try_into_data().map(|data| net.loss(x) * data.num_elements() as f64)
    });
    fallible.try_loss(&mut Net::new(0), batch(8)).unwrap();
    assert!(fallible.status().to_string().contains(reason), "{}", fallible.status());
}

#[test]
fn a_captured_tensor_runs_eagerly() {
    let shift = batch(1);
    assert_eager(move |net, x| net.loss(x + shift.clone()), Net::new(0), "captured");
}

#[test]
fn an_operation_without_a_kernel_is_named() {
    assert_eager(|net, x| net.loss(x.cumsum(1)), Net::new(0), "`CumSum`");
    assert_eager(|net, x| net.loss(x.cast(DType::F64).cast(DType::F32)), Net::new(0), "f64");
}

#[test]
fn each_shape_gets_a_plan_however_many_there_are() {
    let (mut net, mut compiled) = (Net::new(0), Compiled::new(Net::loss));
    for rows in (1..20).chain([1, 19, 7]) {
        assert_eq!(call(&mut compiled, Net::loss, &mut net, batch(rows)), COMPILED);
    }
    let mut forward = Compiled::new(|net: &Net, x: Tensor<2>| net.first.forward(x));
    assert_eq!(forward.forward(&net, batch(0)).dims(), [0, 4]);
    assert_close(
        "after an empty batch",
        forward.forward(&net, batch(2)),
        net.first.forward(batch(2)),
    );
    assert_eq!(*forward.status(), Status::Compiled);
}

#[test]
fn a_plain_number_is_never_stale() {
    let mut compiled =
        Compiled::new(|net: &Net, (x, factor): (Tensor<2>, f64)| net.loss(x) * factor);
    let net = Net::new(0);
    for factor in [1.0, 2.0, 1.0] {
        assert_close(
            "loss",
            compiled.forward(&net, (batch(8), factor)),
            net.loss(batch(8)) * factor,
        );
    }
}

#[test]
fn tied_and_frozen_parameters_get_the_gradients_of_eager_burn() {
    let (mut net, mut compiled) = (Net::new(0), Compiled::new(Net::loss));
    let changes: [fn(Net) -> Net; 5] = [
        |net| net,
        |net| Net { first: net.first.no_grad(), ..net },
        |net| Net { first: net.last.clone(), ..net },
        // The tied weights are now two leaves of Burn's graph.
        |net| net.fork(&device()),
        |net| Net { last: Net::new(1).last.no_grad(), ..net },
    ];
    for change in changes {
        net = change(net);
        assert_eq!(call(&mut compiled, Net::loss, &mut net, batch(8)), COMPILED);
    }
    assert!(compiled.loss(&mut net.no_grad(), batch(8)).1.is_empty());
}

#[test]
fn weights_that_were_loaded_or_moved_are_the_ones_used() {
    let (mut net, mut compiled) = (Net::new(0), Compiled::new(Net::loss));
    let changes: [fn(Net) -> Net; 6] = [
        |net| net,
        |mut net| net.load_state_dict(&Net::new(1).state_dict()).map(|()| net).unwrap(),
        |net| net.load_record(Net::new(2).into_record()),
        |net| net.fork(&Device::flex()).train(),
        |mut net| {
            net.last.weight = net.last.weight.map(|it| it.transpose().detach().require_grad());
            net
        },
        |_| Net { temperature: 3.0, ..Net::new(3) },
    ];
    for change in changes {
        net = change(net);
        assert_eq!(call(&mut compiled, Net::loss, &mut net, batch(8)), COMPILED);
    }
}

#[test]
fn other_precisions_and_large_integers_run_eagerly() {
    let mut compiled =
        Compiled::new(|layer: &Linear, x: Tensor<2>| x + layer.weight.dims()[0] as f64);
    let layer = LinearConfig::new(4, 4).init(&device());
    let found = compiled.forward(&layer, Tensor::full([1, 1], 1e-12, (&device(), DType::F64)));
    assert_eq!(found.into_scalar::<f64>(), 4.0 + 1e-12);

    let mut compiled = Compiled::new(|_: &Linear, x: Tensor<1, Int>| x.clone() * x + 1);
    for (x, is_compiled) in [(3, true), (4097, false), (5, true)] {
        let found = compiled.forward(&layer, Tensor::from_data([x], &device()));
        assert_eq!(found.into_scalar::<i32>(), x * x + 1);
        assert_eq!(*compiled.status() == Status::Compiled, is_compiled);
    }
}

#[test]
fn a_change_behind_the_plans_back_is_noticed() {
    let (mut net, mut compiled) = (Net::new(0), Compiled::new(Net::loss));
    compiled.loss(&mut net, batch(8));
    net.temperature = 2.0;
    assert!(call(&mut compiled, Net::loss, &mut net, batch(8)).contains("has changed"));

    let factor = AtomicU32::new(1);
    let mut compiled = Compiled::new(|net: &Net, x| net.loss(x) * factor.load(Relaxed));
    for calls in 1..=16 {
        factor.store(if calls < 5 { 1 } else { 2 }, Relaxed);
        compiled.loss(&mut net, batch(8));
    }
    assert!(compiled.status().to_string().contains("has changed"), "{}", compiled.status());
}

#[test]
fn a_gradient_of_pure_rounding_does_not_fail_the_check() {
    // A softmax ignores a shift of all its logits, so the gradient of that is zero but for rounding.
    let function = |(net, shift): &(Net, Param<Tensor<2>>), x: Tensor<2>| {
        let logits = net.last.forward(relu(net.first.forward(x))) + shift.val();
        burn::tensor::activation::log_softmax(logits * 30.0, 1).narrow(1, 0, 1).mean()
    };
    for seed in 0..30 {
        let mut module = (Net::new(seed), Param::from_tensor(Tensor::ones([1, 1], &device())));
        let mut compiled = Compiled::new(function);
        compiled.loss(&mut module, batch(1 + seed as usize));
        assert_eq!(*compiled.status(), Status::Compiled);
    }
}

#[test]
fn the_first_call_gives_the_bits_of_later_ones_and_changes_no_weight() {
    let (mut net, mut compiled) = (Net::new(0), Compiled::new(Net::loss));
    let [first, second] = [(); 2].map(|()| {
        let (loss, grads) = compiled.loss(&mut net, batch(8));
        (floats(loss), floats(grads.get("first.weight").unwrap().clone()))
    });
    assert_eq!(first, second);
    assert_eq!(floats(net.first.weight.val()), floats(Net::new(0).first.weight.val()));
}

#[test]
fn an_error_is_the_functions_own_and_spoils_no_later_call() {
    let mut compiled = Compiled::new(|net: &Net, x: Tensor<2>| match x.dims() {
        [1, _] => Err("too few rows"),
        _ => Ok(net.loss(x)),
    });
    assert_eq!(compiled.try_loss(&mut Net::new(0), batch(1)).unwrap_err(), "too few rows");
    compiled.try_loss(&mut Net::new(0), batch(2)).unwrap();
    assert_eq!(*compiled.status(), Status::Compiled);
}

fn count_warnings(work: impl FnOnce()) -> usize {
    // The subscriber asks for a writer once for each event.
    let warnings = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&warnings);
    let writer = move || (counter.fetch_add(1, Relaxed), std::io::sink()).1;
    tracing::subscriber::with_default(tracing_subscriber::fmt().with_writer(writer).finish(), work);
    warnings.load(Relaxed)
}

#[test]
fn a_loss_without_autodiff_warns_once() {
    for (device, expected) in [(device(), 0), (Device::flex(), 1)] {
        let mut layer = LinearConfig::new(4, 1).init(&device);
        let mut compiled = Compiled::new(|layer: &Linear, x: Tensor<2>| layer.forward(x).mean());
        let train = |_| drop(compiled.loss(&mut layer, Tensor::ones([2, 4], &device)));
        assert_eq!(count_warnings(|| (0..3).for_each(train)), expected);
    }
}

#[test]
fn a_trap_warns_once_and_turning_off_never() {
    for is_on in [true, false] {
        let warnings = count_warnings(|| {
            let function = |net: &Net, x| net.loss(net.first.forward(x).detach());
            let mut compiled = Compiled::new(function).with_compiling(is_on);
            (1..5).for_each(|rows| drop(compiled.loss(&mut Net::new(0), batch(rows))));
            assert!(compiled.plan().is_none());
            assert!(matches!(compiled.status(), Status::Eager(it) if it.is_expected() != is_on));
        });
        assert_eq!(warnings, usize::from(is_on));
    }
}

#[test]
fn a_detach_that_the_first_inputs_hide_is_caught_by_the_second_check() {
    let loss = |net: &Net, x: Tensor<2>| {
        let hidden = net.first.forward(x.clone());
        (net.last.forward(hidden.clone().detach()) * x).mean() + hidden.mean()
    };
    let (mut compiled, mut net) = (Compiled::new(loss), Net::new(0));
    assert_eq!(call(&mut compiled, loss, &mut net, batch(8).zeros_like()), COMPILED);
    for _ in 2..256 {
        compiled.loss(&mut net, batch(8));
    }
    assert!(call(&mut compiled, loss, &mut net, batch(8)).contains("stop_gradient"));
}

#[test]
fn one_batch_of_nan_does_not_end_compiling() {
    let (mut compiled, mut net) = (Compiled::new(Net::loss), Net::new(0));
    compiled.loss(&mut net, batch(8) * f32::NAN);
    assert!(compiled.status().to_string().contains("NaN"), "{}", compiled.status());
    assert_eq!(call(&mut compiled, Net::loss, &mut net, batch(8)), COMPILED);
}
