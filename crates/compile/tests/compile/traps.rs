//! Each way in which a recording could be silently wrong.

use std::cell::{Cell, RefCell};
use std::sync::Mutex;

use burn::module::{Module, Param};
use burn::nn::{
    BatchNorm, BatchNormConfig, Dropout, DropoutConfig, Linear, LinearConfig, PositionalEncoding,
    PositionalEncodingConfig,
};
use burn::tensor::activation::relu;
use burn::tensor::{DType, Device, Int, Tensor};
use stoke_backend::{Stateful, deep_clone};
use stoke_compile::{Compiled, Status, stop_gradient};

use crate::net::{COMPILED, Net, assert_eager, batch, call};
use crate::{assert_close, device, floats, rerun_alone};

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
        "`last.weight`",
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

#[test]
fn dropout_is_caught_and_draws_as_it_does_eagerly() {
    // The device's generator is shared by the process.
    let None = rerun_alone() else { return };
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

    // A layer that no module holds, on an input or behind a weight, however little it does.
    for (probability, weight) in [(0.1, 1.0), (1e-9, 1.0), (0.5, 0.0)] {
        let dropout = DropoutConfig::new(probability).init();
        let functions: [&dyn Fn(&Net, Tensor<2>) -> _; 2] =
            [&|net, x| net.loss(x.clone()) + net.loss(dropout.forward(x)) * weight, &|net, x| {
                net.loss(x.clone()) + dropout.forward(net.first.forward(x)).mean() * weight
            }];
        for function in functions {
            let mut compiled = Compiled::new(function);
            compiled.loss(&mut Net::new(0), batch(8));
            assert!(compiled.status().to_string().contains("`Dropout`"), "{}", compiled.status());
        }
    }

    // No gradient flows through this one, so only the outputs show it.
    let mut compiled = Compiled::new(|net: &Net, x: Tensor<2>| {
        net.loss(stop_gradient(DropoutConfig::new(0.01).init().forward(x)))
    });
    compiled.loss(&mut Net::new(0), batch(8));
    assert!(compiled.status().to_string().contains("`Dropout`"), "{}", compiled.status());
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
    let odd = |net: &Net, x: Tensor<2>| net.loss(x.int().bitwise_and_scalar(1).float());
    assert_eager(odd, Net::new(0), "`BitwiseAndScalar`");
    assert_eager(|net, x| net.loss(x.cast(DType::F64).cast(DType::F32)), Net::new(0), "f64");
}

#[test]
fn each_shape_gets_a_plan() {
    let (mut net, mut compiled) = (Net::new(0), Compiled::new(Net::loss));
    for rows in (1..17).chain([1, 16, 7]) {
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

#[test]
fn a_detach_is_caught_however_little_it_does() {
    // The advantage's gradient is a thousandth of the critic's own.
    let actor_critic = |net: &Net, x: Tensor<2>| {
        let advantage = net.last.forward(x.clone()) + 1000.0;
        (net.first.forward(x) * advantage.clone().detach()).mean() + advantage.square().mean()
    };
    assert_eager(actor_critic, Net::new(0), "stop_gradient");
    for weight in [0.0, 1e-30, f32::NAN] {
        let mut compiled = Compiled::new(|net: &Net, x: Tensor<2>| {
            let hidden = net.first.forward(x);
            hidden.clone().mean() + net.last.forward(hidden.detach()).mean() * weight
        });
        compiled.loss(&mut Net::new(0), batch(8));
        assert!(compiled.status().to_string().contains("`first.weight`"), "{}", compiled.status());
    }
}

#[test]
fn a_detach_that_cuts_no_gradient_compiles() {
    let loss = |net: &Net, x: Tensor<2>| {
        let best = net.last.forward(x.clone()).detach().argmax(1);
        net.first.forward((x * 2.0).detach()).gather(1, best).mean()
    };
    assert_eq!(call(&mut Compiled::new(loss), loss, &mut Net::new(0), batch(8)), COMPILED);
}

#[test]
fn a_first_batch_of_nan_spoils_no_later_call() {
    let (mut compiled, mut net) = (Compiled::new(Net::loss), Net::new(0));
    assert!(floats(compiled.loss(&mut net, batch(8) * f32::NAN).0)[0].is_nan());
    assert_eq!(call(&mut compiled, Net::loss, &mut net, batch(8)), COMPILED);
}

#[test]
fn a_tensor_that_the_function_keeps_is_the_calls_own_or_unreadable() {
    let (kept, mut net) = (RefCell::new(None), Net::new(0));
    let mut compiled = Compiled::new(|net: &Net, (x, noise): (Tensor<2>, bool)| {
        let loss = net.loss(if noise { x.random_like(Default::default()) } else { x });
        kept.replace(Some(loss.clone()));
        loss
    });
    for calls in 0..40 {
        let (loss, _) = compiled.loss(&mut net, (batch(8) + calls, calls >= 20));
        assert_eq!(*compiled.status(), Status::Compiled);
        if let Ok(kept) = kept.take().unwrap().try_into_scalar::<f32>() {
            assert!((kept / floats(loss)[0] - 1.0).abs() < 1e-5, "call {calls}");
        }
    }
}

#[test]
fn a_tensor_that_the_function_carries_in_a_cell_runs_eagerly() {
    let function = |last: RefCell<Option<Tensor<2>>>| {
        move |net: &Net, x: Tensor<2>| {
            let before = last.borrow().clone().unwrap_or_else(|| x.zeros_like());
            let sum = before + x;
            last.replace(Some(sum.clone()));
            net.loss(sum)
        }
    };
    let (mut compiled, eager) = (Compiled::new(function(None.into())), function(None.into()));
    for _ in 0..3 {
        assert!(call(&mut compiled, &eager, &mut Net::new(0), batch(8)).contains("captured"));
    }
}

#[test]
fn a_read_back_under_a_lock_gives_the_first_calls_result() {
    let log = Mutex::new(Vec::<f32>::new());
    let mut compiled = Compiled::new(|net: &Net, x| {
        let loss = net.loss(x);
        log.lock().unwrap().push(loss.clone().into_scalar());
        loss
    });
    let status = call(&mut compiled, Net::loss, &mut Net::new(0), batch(8));
    assert!(status.contains("Return the value as an output"), "{status}");
}

#[test]
fn a_module_that_changes_its_own_cell_runs_eagerly() {
    #[derive(Module, Debug)]
    struct Counting {
        net: Net,
        #[module(skip)]
        calls: Cell<u32>,
    }
    let mut module = Counting { net: Net::new(0), calls: Cell::new(0) };
    let mut compiled = Compiled::new(|it: &Counting, x| {
        it.calls.set(it.calls.get() + 1);
        it.net.loss(x) * it.calls.get()
    });
    for calls in 1..4 {
        assert_close(
            "loss",
            compiled.loss(&mut module, batch(8)).0,
            module.net.loss(batch(8)) * calls,
        );
    }
    assert!(compiled.status().to_string().contains("cell"), "{}", compiled.status());
}

#[test]
fn a_move_to_the_same_device_compiles() {
    let loss = |net: &Net, x: Tensor<2>| {
        let device = net.first.weight.device();
        net.loss(net.first.forward(x.to_device(&device)).to_device(&device))
    };
    assert_eq!(call(&mut Compiled::new(loss), loss, &mut Net::new(0), batch(8)), COMPILED);
}

#[test]
fn a_branch_on_autodiff_is_caught_behind_a_zero_and_beside_a_draw() {
    let shift = |x: &Tensor<2>| if x.is_autodiff() { x.ones_like() } else { x.zeros_like() };
    let mut zeroed = Net::new(0);
    zeroed.first.weight = zeroed.first.weight.map(|weight| weight.zeros_like().require_grad());
    assert_eager(move |net, x| net.first.forward(shift(&x)).mean(), zeroed, "is_autodiff");

    let mut compiled = Compiled::new(|net: &Net, x: Tensor<2>| {
        net.loss(shift(&x) + x.random_like(Default::default()))
    });
    compiled.loss(&mut Net::new(0), batch(8));
    assert!(compiled.status().to_string().contains("is_autodiff"), "{}", compiled.status());
}

#[test]
fn a_compiled_function_may_call_another() {
    let inner = RefCell::new(Compiled::new(|net: &Net, x: Tensor<2>| net.last.forward(x)));
    let loss = |net: &Net, x| net.loss(stop_gradient(inner.borrow_mut().forward(net, x)));
    assert_eq!(call(&mut Compiled::new(loss), loss, &mut Net::new(0), batch(8)), COMPILED);
}

#[test]
fn a_table_that_costs_more_to_copy_than_to_use_runs_eagerly_unless_it_is_pure() {
    let encoding = PositionalEncodingConfig::new(16).init(&device());
    for is_pure in [false, true] {
        let mut compiled = Compiled::new(PositionalEncoding::forward).assume_pure(is_pure);
        let x = batch(8).reshape([1, 2, 16]);
        assert_close("encoded", compiled.forward(&encoding, x.clone()), encoding.forward(x));
        let expected = if is_pure { COMPILED } else { "large tensor" };
        assert!(compiled.status().to_string().contains(expected), "{}", compiled.status());
    }
}
