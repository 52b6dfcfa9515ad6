//! Random tensors inside a compiled function.

use burn::tensor::{Distribution, Int, Tensor};
use stoke_backend::with_generator;
use stoke_compile::{Compiled, Grads, Status};
use stoke_rng::Rng;

use crate::net::{Net, batch};
use crate::{assert_close, assert_same_grads, floats};

const COUNT: usize = 40_000;

#[test]
fn draws_have_their_distributions_also_as_those_change() {
    let mut compiled = Compiled::new(|_: &Net, (x, size): (Tensor<2>, f64)| {
        let floats = [
            Distribution::Default,
            Distribution::Uniform(-size, size),
            Distribution::Normal(1.0, size),
            Distribution::Bernoulli(size.recip()),
        ];
        let whole =
            Tensor::<1, Int>::random([COUNT], Distribution::Uniform(0.0, size), &x.device());
        (floats.map(|it| Tensor::<1>::random([COUNT], it, &x.device())), whole)
    });
    let (net, rng) = (Net::new(0), &mut Rng::new(0));
    for size in [2.0, 5.0] {
        let (drawn, whole) = with_generator(rng, || compiled.forward(&net, (batch(1), size)));
        assert_eq!(*compiled.status(), Status::Compiled);
        let moments = [
            (0.5, 1.0 / 12.0),
            (0.0, size * size / 3.0),
            (1.0, size * size),
            (1.0 / size, (size - 1.0) / (size * size)),
            ((size - 1.0) / 2.0, (size * size - 1.0) / 12.0),
        ];
        for (values, (mean, variance)) in drawn.into_iter().chain([whole.float()]).zip(moments) {
            let errors: Vec<_> = floats(values).into_iter().map(|x| f64::from(x) - mean).collect();
            let moment = |power| errors.iter().map(|x| x.powi(power)).sum::<f64>() / COUNT as f64;
            assert!(moment(1).abs() < 4.0 * (variance / COUNT as f64).sqrt(), "mean {mean}");
            assert!((moment(2) / variance - 1.0).abs() < 0.04, "variance {variance}");
        }
    }
}

#[test]
fn the_callers_generator_decides_the_draws_wherever_a_run_starts() {
    let function = |net: &Net, x: Tensor<2>| {
        let noise = x.random_like(Distribution::Normal(0.0, 1.0));
        (net.loss(x * noise.clone()), noise)
    };
    let (mut net, mut rng, mut running) = (Net::new(0), Rng::new(3), Compiled::new(function));
    let mut earlier = Vec::new();
    for _ in 0..20 {
        let mut resumed = || Compiled::new(function).loss(&mut net, batch(8));
        let ((_, expected), _) = with_generator(&mut rng.clone(), &mut resumed);
        let ((loss, noise), grads) = with_generator(&mut rng, || running.loss(&mut net, batch(8)));
        assert_eq!(*running.status(), Status::Compiled);
        assert_eq!(floats(noise.clone()), floats(expected));
        assert_ne!(std::mem::replace(&mut earlier, floats(noise.clone())), earlier);

        let expected = net.loss(batch(8) * noise);
        assert_same_grads("gradient", &grads, &Grads::of(&net, &expected.backward()));
        assert_close("loss", loss, expected);
    }
}
