//! Whatever a function reads counts at every call.

use std::cell::{Cell, RefCell};

use burn::module::Module;
use burn::tensor::{Int, Tensor};
use rand::RngExt;
use stoke_compile::{Compiled, Status};
use stoke_rng::Rng;

use crate::net::{COMPILED, Net, batch, call};
use crate::{assert_close, device, floats, normal};

/// Counts the runs of a function in eager Burn, as a check makes them, and those on placeholders.
#[derive(Default)]
struct Runs {
    eager: Cell<usize>,
    recorded: Cell<usize>,
}

impl Runs {
    fn count(&self, input: &Tensor<2>) {
        let runs = if input.is_autodiff() { &self.eager } else { &self.recorded };
        runs.set(runs.get() + 1);
    }
}

#[derive(Module, Debug)]
struct Normalized {
    net: Net,
    mean: Tensor<2>,
    detaches_from: f64,
    step: usize,
}

impl Normalized {
    fn new() -> Self {
        let mean = Tensor::zeros([1, 4], &device());
        Self { net: Net::new(0), mean, detaches_from: f64::INFINITY, step: 0 }
    }

    fn loss(&self, x: Tensor<2>) -> Tensor<1> {
        let hidden = self.net.first.forward(x - self.mean.clone());
        let is_cut = self.step as f64 >= self.detaches_from;
        self.net.loss(if is_cut { hidden.detach() } else { hidden })
    }
}

#[test]
fn numbers_that_change_at_every_call_need_no_new_plan_and_few_checks() {
    let (runs, captured) = (Runs::default(), Cell::new(1.0));
    let loss = |it: &Normalized, x: Tensor<2>| {
        let x = x.clamp(-captured.get(), captured.get()).abs().powf_scalar(captured.get());
        let shift = Tensor::<2>::from_floats([[captured.get(); 4]], &x.device());
        it.loss(x + shift)
    };
    let mut compiled = Compiled::new(|it: &Normalized, (x, weight): (Tensor<2>, f64)| {
        runs.count(&x);
        loss(it, x) * weight
    });
    let mut module = Normalized::new();
    for step in 1..=200 {
        let progress = f64::from(step) / 201.0;
        module.net.temperature = 1.0 + progress;
        module.mean = module.mean.full_like(progress);
        captured.set(2.0 - progress);
        let (found, _) = compiled.loss(&mut module, (batch(8), progress));
        assert_close("loss", found, loss(&module, batch(8)) * progress);
        assert_eq!(*compiled.status(), Status::Compiled);
    }
    assert!(runs.eager.get() <= 20, "{} checks", runs.eager.get());
}

#[test]
fn an_integer_that_changes_stays_exact() {
    let mut compiled = Compiled::new(|_: &Net, (x, step): (Tensor<1, Int>, usize)| x - step as i64);
    for (step, is_compiled) in [(1, true), (16_777_217, false), (7, true)] {
        let found = compiled.forward(&Net::new(0), (Tensor::from_ints([10], &device()), step));
        assert_eq!(found.into_scalar::<i64>(), 10 - step as i64);
        assert_eq!(*compiled.status() == Status::Compiled, is_compiled);
    }
}

#[test]
fn a_field_that_switches_a_detach_on_is_seen_beside_one_that_keeps_changing() {
    let (mut module, mut compiled) = (Normalized::new(), Compiled::new(Normalized::loss));
    for step in 0..50 {
        module.step = step;
        assert_eq!(call(&mut compiled, Normalized::loss, &mut module, batch(8)), COMPILED);
    }
    module.detaches_from = 20.0;
    assert!(call(&mut compiled, Normalized::loss, &mut module, batch(8)).contains("stop_gradient"));
}

#[test]
fn a_count_of_epochs_that_switches_a_detach_on_is_seen_at_once() {
    let mut module = Normalized { detaches_from: 30.0, ..Normalized::new() };
    let mut compiled = Compiled::new(Normalized::loss);
    for calls in 0..=300 {
        module.step = calls / 10;
        let status = call(&mut compiled, Normalized::loss, &mut module, batch(2));
        assert_eq!(status == COMPILED, calls < 300, "{status}");
    }
}

#[test]
fn a_history_in_a_plain_field_needs_few_checks() {
    #[derive(Module, Debug)]
    struct Logging {
        net: Net,
        #[module(skip)]
        returns: Vec<f32>,
    }
    let (runs, mut module) = (Runs::default(), Logging { net: Net::new(0), returns: Vec::new() });
    let mut compiled = Compiled::new(|it: &Logging, x: Tensor<2>| {
        runs.count(&x);
        it.net.loss(x)
    });
    for calls in 0..200 {
        module.returns.push(calls as f32 - 0.5);
        compiled.loss(&mut module, batch(2));
        assert_eq!(*compiled.status(), Status::Compiled);
    }
    assert!(runs.eager.get() <= 20, "{} checks", runs.eager.get());
}

#[test]
#[should_panic(expected = "some results since then were wrong: a `detach`")]
fn a_detach_that_nothing_announces_is_an_error_at_the_next_check() {
    let (is_cut, mut net) = (Cell::new(false), Net::new(0));
    let mut compiled = Compiled::new(|net: &Net, x| {
        let hidden = net.first.forward(x);
        net.loss(if is_cut.get() { hidden.detach() } else { hidden })
    });
    for calls in 0..=4096 {
        is_cut.set(calls > 300);
        compiled.loss(&mut net, batch(2));
    }
}

#[test]
fn a_random_branch_compiles_and_is_taken_as_often_as_it_is_drawn() {
    let (coin, mut net) = (RefCell::new(Rng::new(0)), Net::new(0));
    let branch = |net: &Net, x, is_deep| net.loss(if is_deep { net.first.forward(x) } else { x });
    let mut compiled = Compiled::new(|net: &Net, x| {
        let is_deep = coin.borrow_mut().random_bool(0.25);
        (branch(net, x, is_deep), is_deep)
    });
    let mut deep = 0;
    for _ in 0..400 {
        let ((loss, is_deep), _) = compiled.loss(&mut net, batch(8));
        assert_close("loss", loss, branch(&net, batch(8), is_deep));
        assert_eq!(*compiled.status(), Status::Compiled);
        deep += i32::from(is_deep);
    }
    // Four deviations of the binomial distribution.
    assert!((deep - 100).abs() < 35, "{deep}");
}

#[test]
fn noise_that_is_drawn_on_the_host_compiles() {
    let (rng, mut net) = (RefCell::new(Rng::new(0)), Net::new(0));
    let mut compiled = Compiled::new(|net: &Net, x: Tensor<2>| {
        let noise = normal([8, 4], &mut rng.borrow_mut()).into_data();
        let noise = Tensor::from_data(noise, &x.device());
        (net.loss(x + noise.clone()), noise)
    });
    let mut losses = Vec::new();
    for _ in 0..3 {
        let ((loss, noise), _) = compiled.loss(&mut net, batch(8));
        losses.extend(floats(loss.clone()));
        assert_close("loss", loss, net.loss(batch(8) + noise));
        assert_eq!(*compiled.status(), Status::Compiled);
    }
    assert!(losses[0] != losses[1] && losses[1] != losses[2]);
}

#[test]
fn calls_that_are_never_alike_are_left_to_eager_burn_until_they_settle() {
    let (runs, net) = (Runs::default(), Net::new(0));
    let mut compiled = Compiled::new(|net: &Net, (x, rows): (Tensor<2>, usize)| {
        runs.count(&x);
        net.first.forward(x.narrow(0, 0, rows)).sum()
    });
    let x = batch(1000);
    for rows in 1..=1000 {
        let expected = net.first.forward(x.clone().narrow(0, 0, rows)).sum();
        assert_close("sum", compiled.forward(&net, (x.clone(), rows)), expected);
    }
    assert!(compiled.status().to_string().contains("Pad the batches"), "{}", compiled.status());
    // Two recordings for each of sixteen plans and eight more, and one eager run before the first.
    assert_eq!((runs.recorded.get(), runs.eager.get()), (40, 1001));

    (0..100).for_each(|_| drop(compiled.forward(&net, (x.clone(), 500))));
    assert_eq!(*compiled.status(), Status::Compiled);
}

#[test]
fn a_pure_function_is_recorded_only_for_new_plain_inputs() {
    let (runs, net) = (Runs::default(), Net::new(0));
    let mut compiled = Compiled::new(|net: &Net, (x, factor): (Tensor<2>, f64)| {
        runs.count(&x);
        net.loss(x) * factor
    })
    .assume_pure(true);
    for factor in [1.0, 2.0, 1.0, 1.0, 2.0] {
        assert_close(
            "loss",
            compiled.forward(&net, (batch(8), factor)),
            net.loss(batch(8)) * factor,
        );
    }
    // Each check ends with a recording of its own.
    assert_eq!(runs.recorded.get(), 4);
}

#[test]
#[should_panic(expected = "promised to be pure")]
fn a_broken_promise_is_an_error() {
    let (mut net, mut compiled) = (Net::new(0), Compiled::new(Net::loss).assume_pure(true));
    for _ in 0..=16 {
        compiled.loss(&mut net, batch(2));
        net.temperature = 2.0;
    }
}
